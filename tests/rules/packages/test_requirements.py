import pytest

from envcheck.model.sections import PARTIAL
from tests.support.snapshots import dist, findings, interpreter, snapshot


def unmet(*distributions, **sections):
    return findings(snapshot(*distributions, **sections), "unmet-requirement")


def test_a_missing_requirement_is_an_error_with_the_range_that_suits_all():
    (found,) = unmet(dist("app", "1", "left>=1"), dist("tool", "1", "Left (<3)"))
    assert (found["severity"], found["packages"]) == ("error", ["left", "app", "tool"])
    assert found["commands"] == ["/srv/venv/bin/python -m pip install 'left>=1,<3'"]


def test_a_version_outside_the_range_is_a_warning():
    (found,) = unmet(dist("app", "1", "left>=2"), dist("left", "1.5"))
    assert found["severity"] == "warning"
    assert found["evidence"] == ["app 1 requires left>=2"]


def test_a_conflict_names_both_sides():
    (found,) = unmet(
        dist("old", "1", "left<2"), dist("new", "1", "left>=2"), dist("any", "1", "left"), dist("left", "2")
    )
    assert found["summary"] == "No release of left suits all of old, new"


def test_what_only_wheel_minds_is_a_note_and_takes_no_side_in_a_conflict():
    pair = (dist("wheel", "0.46.3", "packaging>=24"), dist("chains", "1", "packaging<24"))
    assert [found["severity"] for found in unmet(*pair, dist("packaging", "23.2"))] == ["note"]
    (found,) = unmet(*pair, dist("packaging", "25.0"))
    assert (found["severity"], found["packages"]) == ("warning", ["packaging", "chains"])


@pytest.mark.parametrize(("python", "count"), [("3.7.16", 1), ("3.12.1", 0)])
def test_markers_are_evaluated_for_the_target(python, count):
    assert len(unmet(dist("app", "1", 'backport; python_version < "3.8"'), interpreter=interpreter(python))) == count


def test_an_extra_counts_only_when_someone_asks_for_it():
    server = dist("server", "1", 'loop; extra == "Stan_dard"', 'docs; extra == "doc"')
    assert unmet(server) == []
    (found,) = unmet(server, dist("app", "1", "server[stan-dard]"))
    assert (found["severity"], found["packages"]) == ("warning", ["loop", "server"])


@pytest.mark.parametrize(
    ("requirement", "name", "version"),
    [
        ("left (>=1.9.*)", "left", "2.0"),
        ("left>=2.1", "left", "2.1.0a0+cxx11.abi"),
        ("left==2.1.2", "left", "2.1.2+cu118"),
        ("left>=0.20", "left", "0.23ubuntu1"),
        ("left @ git+https://example.org/left.git", "left", "0.1"),
        ("left>=1; nonsense(", "other", "1"),
        ("onnxruntime>=1.10", "onnxruntime-gpu", "1.16.3"),
        ("opencv-python", "opencv-python-headless", "4.9.0.80"),
    ],
)
def test_what_real_environments_hold_is_no_alarm(requirement, name, version):
    assert unmet(dist("app", "1", requirement), dist(name, version)) == []


def test_conda_is_left_to_judge_its_own_packages():
    app = dist("app", "1", "left>=2", "absent", installer="conda")
    assert unmet(app, dist("left", "1", installer="conda")) == []
    assert [found["packages"][0] for found in unmet(app, dist("left", "1"))] == ["left"]


@pytest.mark.parametrize(("version", "severity"), [("2.21.5", "note"), ("2.17.1", "warning")])
def test_nccl_raised_past_its_pin_is_only_a_note(version, severity):
    (found,) = unmet(dist("app", "1", "nvidia-nccl-cu12==2.18.1"), dist("nvidia-nccl-cu12", version))
    assert found["severity"] == severity


def test_a_partial_list_does_not_say_that_a_package_is_missing():
    subject = snapshot()
    assert findings(subject.with_section("distributions", (dist("app", "1", "left"),), PARTIAL)) == []


@pytest.mark.parametrize(("wanted", "count"), [(">=3.11", 1), (">=3.8", 0), (">=3.6.*", 0), ("nonsense", 0)])
def test_requires_python(wanted, count):
    assert len(findings(snapshot(dist("app", "1", requires_python=wanted)), "python-version")) == count
