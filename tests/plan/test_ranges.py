"""A printed command has one try, so its ranges end where the installed packages do."""

import shlex

import pytest

from envcheck.explainer.log.reader import parse_log
from envcheck.model.bounds import ProvedBound, ProvedBounds
from envcheck.model.finding import Finding
from envcheck.model.remedy import Require, SetVariable
from envcheck.model.text import say
from envcheck.plan.merge import make_plan
from envcheck.rules.facts import Facts
from tests.support.snapshots import MATRICES, alarms, dist, interpreter, report, snapshot


def finding(packages, *options):
    options = [(option,) for option in options]
    return Finding("error", packages, say("fix.clash"), remedies=options[0], alternatives=tuple(options[1:]))


def plan(subject, *findings, **options):
    return make_plan(Facts(subject, MATRICES), findings, **options)


def asked(subject, *findings, **options):
    return [word for line in plan(subject, *findings, **options).commands for word in shlex.split(line)[4:]]


def test_an_upgrade_ends_at_the_day_of_the_other_side():
    subject = snapshot(dist("diffusers", "0.27.2"), dist("huggingface-hub", "0.26.2"))
    behind = finding(("huggingface-hub", "diffusers"), Require("diffusers", ">=0.29"))
    assert asked(subject, behind) == ["diffusers>=0.29,<0.32"]


@pytest.mark.parametrize(("python", "expected"), [("3.10.13", ">=4.33,<4.34"), ("3.12.1", ">=4.33,<4.39")])
def test_with_no_day_it_ends_at_the_nearest_series_that_is_as_new_as_the_python(python, expected):
    subject = snapshot(dist("transformers", "4.30.2"), interpreter=interpreter(python))
    assert asked(subject, finding(("transformers",), Require("transformers", ">=4.33"))) == ["transformers" + expected]


def test_beside_a_release_that_is_newer_than_the_tables_the_range_stays_open():
    subject = snapshot(dist("diffusers", "0.27.2"), dist("huggingface-hub", "99.0"))
    behind = finding(("huggingface-hub", "diffusers"), Require("diffusers", ">=0.29"))
    assert asked(subject, behind) == ["diffusers>=0.29"]


def test_the_nearest_series_is_one_that_takes_the_installed_torch():
    subject = snapshot(dist("torchvision", "0.15.2"), dist("torch", "2.4.1"))
    behind = finding(("torchvision",), Require("torchvision", ">=0.17"))
    assert asked(subject, behind)[0] == "torchvision>=0.17,<0.20"


def test_two_upgrades_leave_each_other_room():
    transformers = dist("transformers", "4.37.2", "tokenizers>=0.14,<0.19")
    subject = snapshot(transformers, dist("tokenizers", "0.15.2"), dist("trl", "0.7.10", "transformers>=4.31"))
    first = finding(("transformers",), Require("transformers", ">=4.40"))
    with_tokenizers = asked(subject, first, finding(("tokenizers",), Require("tokenizers", ">=0.20")))
    assert with_tokenizers == ["transformers>=4.40,<4.46", "tokenizers>=0.20"]
    with_trl = asked(subject, first, finding(("trl",), Require("trl", ">=0.12")))
    assert with_trl == ["transformers>=4.40,<4.47", "trl>=0.12,<0.13"]


def test_a_move_back_leaves_a_major_that_a_dependent_predates_and_takes_along_what_it_would_break():
    hub, transformers = dist("huggingface-hub", "2.8.0"), dist("transformers", "5.20.2")
    trl, datasets = dist("trl", "0.9.6", "transformers", "datasets"), dist("datasets", "5.2.0", "huggingface-hub>=1.31")
    subject = snapshot(hub, transformers, trl, datasets, dist("chosen", "1.0", "huggingface-hub>=2"))
    back = finding(("transformers",), Require("transformers", "<5.15"))
    assert asked(subject, back) == ["transformers<5", "datasets<5.2.0"]
    assert asked(subject, back, keep=["datasets"]) == ["transformers<5"]
    assert asked(snapshot(hub, transformers), back) == ["transformers<5.15"]


def test_a_package_without_a_table_stays_in_the_major_that_has_the_cure():
    assert asked(snapshot(dist("lib", "1.0")), finding(("lib",), Require("lib", ">=2.3"))) == ["lib>=2.3,<3"]


def test_a_missing_package_is_as_old_as_its_neighbours_or_else_left_open():
    missing = finding(("peft",), Require("peft", ">=0.4"))
    assert asked(snapshot(dist("transformers", "4.37.2")), missing) == ["peft>=0.4,<0.8"]
    assert asked(snapshot(), missing) == ["peft>=0.4"]
    assert asked(snapshot(), finding(("lib",), Require("lib", ">=1"))) == ["lib>=1"]


def test_a_log_alone_gets_a_closed_range():
    subject = parse_log("KeyError: 'x'", MATRICES)
    assert asked(subject, finding(("transformers",), Require("transformers", ">=4.43"))) == ["transformers>=4.43,<4.44"]
    assert asked(subject, finding(("pydantic",), Require("pydantic", ">=2.4"))) == ["pydantic>=2.4"]


def test_torch_takes_its_companions_along():
    torch = dist("torch", "2.5.1", build="cu124", cuda="12.4")
    subject = snapshot(torch, dist("torchvision", "0.20.1", "torch==2.5.1", build="cu124"))
    assert asked(subject, finding(("torch",), Require("torch", ">=2.6"))) == ["torch==2.6.0", "torchvision==0.21.0"]


def test_transformers_goes_back_with_a_torch_that_it_would_ignore():
    subject = snapshot(dist("torch", "2.6.0"), dist("transformers", "5.20.2"))
    assert asked(subject, finding(("torch",), Require("torch", "==2.5.1")))[:2] == ["torch==2.5.1", "transformers<5.15"]


@pytest.mark.parametrize("order", [1, -1])
def test_a_pair_is_mended_from_one_side(order):
    subject = snapshot(dist("app", "1.0"), dist("lib", "3.0"))
    either = finding(("lib", "app"), Require("lib", "<3"), Require("app", ">=2.5"))
    forward = finding(("app",), Require("app", ">=2"))
    assert asked(subject, *[either, forward][::order]) == ["app>=2.5,<3"]
    assert asked(subject, *[either, forward._replace(severity="note")][::order]) == ["lib<3"]


def test_of_two_findings_that_prefer_opposite_sides_the_first_decides():
    back, forward = Require("lib", "<3"), Require("app", ">=2")
    both = finding(("lib", "app"), back, forward), finding(("lib", "app"), forward, back)
    assert asked(snapshot(dist("app", "1.0"), dist("lib", "3.0")), *both) == ["lib<3"]


def test_what_has_failed_or_is_so_already_is_not_offered():
    subject = snapshot(dist("app", "1.0"), dist("lib", "3.0"), variables={"SAFE": "1"})
    back, forward = Require("lib", "<3"), Require("app", "==2")
    either = finding(("lib", "app"), back, forward)
    assert asked(subject, either, failed=[(back,)]) == ["app==2"]
    given_up = plan(subject, either, failed=[(back,), (forward,)])
    assert not given_up.commands and [step.key for step in given_up.manual] == ["plan.failed"]
    for done in (Require("lib", ">=3"), SetVariable("SAFE", "1")):
        repeated = plan(subject, finding(("lib",), done))
        assert not repeated.commands and [step.key for step in repeated.manual] == ["plan.so-already"]


def test_an_undone_repair_and_its_fault_are_one_finding():
    kept = ProvedBounds("/srv/constraints.txt", (ProvedBound("httpx", "<0.28", {"openai": "1.30.1"}),))
    installed = dist("openai", "1.30.1"), dist("httpx", "0.28.1")
    assert [found["id"] for found in alarms(report(snapshot(*installed)))] == ["known-break"]
    answer = report(snapshot(*installed, bounds=kept))
    assert [(found["id"], found["severity"]) for found in alarms(answer)] == [("repair-undone", "error")]
    assert [shlex.split(line)[4:] for line in answer["plan"]["commands"]] == [["httpx<0.28"]]


@pytest.mark.parametrize(("wanted", "has_numpy"), [("<1.5", True), ("<2.3", False)])
def test_a_move_back_takes_along_what_the_old_release_is_known_to_break_on(wanted, has_numpy):
    subject = snapshot(dist("pandas", "2.3.3"), dist("numpy", "2.2.6"), interpreter=interpreter("3.10.13"))
    assert ("numpy<2" in asked(subject, finding(("pandas",), Require("pandas", wanted)))) == has_numpy


@pytest.mark.parametrize(("wanted", "has_numpy"), [("<3.9", True), ("<3.12", False), ("<3", False)])
def test_so_does_the_move_back_of_a_package_without_a_table(wanted, has_numpy):
    subject = snapshot(dist("h5py", "3.14.0"), dist("numpy", "2.2.6"))
    assert ("numpy<2" in asked(subject, finding(("h5py",), Require("h5py", wanted)))) == has_numpy


def test_a_move_back_into_a_known_break_takes_the_provider_along_and_goes_no_further():
    subject = snapshot(dist("flask", "3.1.3"), dist("werkzeug", "3.1.3"))
    assert asked(subject, finding(("flask",), Require("flask", "<2.2"))) == ["flask<2.2", "werkzeug<3"]
