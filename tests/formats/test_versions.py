import pytest
from hypothesis import given
from hypothesis import strategies as st

from envcheck.formats.builds import cuda_of_build, split_local_version
from envcheck.formats.versions import intersect, is_satisfiable, numbers, parse_version, satisfies

versions = st.lists(st.integers(0, 3), min_size=1, max_size=3).map(lambda parts: ".".join(map(str, parts)))
clauses = st.builds(str.__add__, st.sampled_from(["<", "<=", ">", ">=", "==", "!="]), versions) | st.builds(
    "=={}.*".format, versions
)


@given(st.lists(clauses, min_size=1, max_size=4), versions)
def test_an_intersection_admits_exactly_what_all_its_ranges_do(ranges, version):
    admitted = all(satisfies(version, item) for item in ranges)
    assert satisfies(version, intersect(*ranges)) == admitted
    assert is_satisfiable(*ranges) or not admitted


@given(st.text(), st.text())
def test_any_text_gets_an_answer(version, specifier):
    assert satisfies(version, specifier) in (True, False, None)


def test_known_values():
    assert intersect("<2", ">=1", ">=1.5,<3") == ">=1.5,<2"
    assert not is_satisfiable("==2.1.2", ">=2.2")
    assert numbers("535.104.05") == (535, 104, 5)
    assert str(parse_version("0.23ubuntu1")) == "0.23"
    assert satisfies("dev", ">=1") is None


@pytest.mark.parametrize(
    ("local", "build", "torch", "cuda"),
    [
        ("cu118", "cu118", "", "11.8"),
        ("cu12torch2.4cxx11abiFALSE", "cu12", "2.4", "12"),
        ("pt21cu121", "cu121", "", "12.1"),
        ("rocm6.2.4", "rocm6.2.4", "", ""),
        ("cpu.cxx11.abi", "cpu", "", ""),
        ("81ea7a4", "", "", ""),
    ],
)
def test_build_tags(local, build, torch, cuda):
    assert split_local_version(local) == (build, torch)
    assert cuda_of_build(build) == cuda
