"""No command is printed that is known to leave its package broken."""

import pytest

from envcheck.model.remedy import FindRelease, Require
from tests.plan.test_ranges import asked, finding, plan
from tests.support.snapshots import dist, snapshot

SUBJECT = snapshot(
    dist("app", "1.0", "lib", "helper"),
    dist("other", "1.0", "base"),
    dist("helper", "1.0", "base"),
    dist("lib", "3.0"),
    dist("base", "2.0"),
)
SEARCH = finding(("lib", "app"), FindRelease("app", "lib"))
BACK = finding(("base", "helper"), Require("base", "<2"))


def test_the_other_faults_of_a_package_are_left_to_its_search():
    made = plan(SUBJECT, SEARCH, BACK)
    assert (made.commands, [step.key for step in made.manual]) == ((), ["plan.find-release", "plan.all-by-search"])
    assert "base<2" in made.commands_by_finding[1][0]


@pytest.mark.parametrize(
    "findings",
    [
        (SEARCH, BACK._replace(packages=("base", "other"))),
        (SEARCH, BACK._replace(packages=("base", "app", "other"))),
        (SEARCH._replace(severity="warning"), BACK),
        (SEARCH._replace(remedies=(FindRelease("app", "lib", is_guess=True),)), BACK),
        (finding(("other", "lib"), FindRelease("other", "lib")), BACK),
    ],
    ids=["another package", "another too", "a likely fault", "a guess", "the same provider"],
)
def test_a_command_that_may_be_enough_for_some_package_stays(findings):
    assert asked(SUBJECT, *findings) == ["base<2"]
