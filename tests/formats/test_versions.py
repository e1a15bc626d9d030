import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from envcheck.formats.builds import cuda_of_build, split_local_version
from envcheck.formats.versions import intersect, is_satisfiable, normalise_name, numbers, parse_version, satisfies

releases = st.builds(
    str.__add__,
    st.sampled_from(["", "", "", "1!"]),
    st.lists(st.sampled_from("0011"), min_size=1, max_size=4).map(".".join) | st.just("20240101"),
)
suffixes = st.sampled_from(["", "", "", "a1", "a2", "rc1", ".post0", ".post1", ".dev0", ".dev1", "a1.post1.dev1"])
versions = st.builds(str.__add__, releases, suffixes)
clauses = st.one_of(
    st.builds(str.__add__, st.sampled_from(["<", "<=", ">", ">=", "==", "!="]), versions),
    st.builds("{}{}.*".format, st.sampled_from(["==", "!="]), releases),
    st.builds("{}{}+cu118".format, st.sampled_from(["==", "!="]), versions),
    st.builds("~={}.0".format, releases),
)


@settings(max_examples=500)
@given(st.lists(clauses, min_size=1, max_size=4))
def test_satisfiable_is_what_packaging_says(ranges):
    assert is_satisfiable(*ranges) != SpecifierSet(",".join(ranges)).is_unsatisfiable()


@pytest.mark.parametrize("ranges", [">20240101", ">1.2.3,<1.2.3.1", ">1.0a1,<1.0b1", ">1!1,<1!2", ">1.post1,<=1.post2"])
def test_narrow_and_unusual_ranges_are_satisfiable(ranges):
    assert is_satisfiable(ranges)


@given(st.lists(clauses, min_size=1, max_size=4), versions)
def test_an_intersection_admits_exactly_what_all_its_ranges_do(ranges, version):
    admitted = SpecifierSet(",".join(ranges)).contains(version, prereleases=True)
    assert SpecifierSet(intersect(*ranges)).contains(version, prereleases=True) == admitted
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


@given(st.text("aB1-_."))
def test_a_name_is_normalised_as_packaging_does_it(name):
    assert normalise_name(name) == canonicalize_name(name)
