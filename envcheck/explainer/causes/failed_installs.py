"""A log may be the output of the last plan. What the installer could not do there is not offered again."""

from __future__ import annotations

from typing import Sequence

from envcheck.explainer.causes.no_release import refused_requirements
from envcheck.formats.versions import exact_pin, intersect
from envcheck.model.finding import Finding
from envcheck.model.remedy import Remedy, Require, SystemPackage
from envcheck.rules.facts import Facts


def failed_installs(facts: Facts, findings: Sequence[Finding]) -> list[Require]:
    """A failed build is worth another try where the plan first installs what it lacked."""
    build = facts.snapshot.log.build
    is_supplied = any(isinstance(remedy, SystemPackage) for finding in findings for remedy in finding.remedies)
    unbuilt = [Require(build.name)] if build and build.name and not (build.is_checkout or is_supplied) else []
    return [*refused_requirements(facts), *unbuilt]


def _repeats(remedy: Remedy, failed: Require) -> bool:
    """The printed range is the remedy's, narrowed. One release that failed says nothing of the others in a range."""
    if not isinstance(remedy, Require) or remedy.name != failed.name or remedy.build:
        return False
    shared = set(intersect(remedy.specifier, failed.specifier).split(","))
    is_within_failed = shared == set(intersect(remedy.specifier).split(","))
    is_narrowed = shared == set(intersect(failed.specifier).split(",")) and not exact_pin(failed.specifier)
    return is_within_failed or is_narrowed


def without_failed_installs(finding: Finding, failed: Sequence[Require]) -> Finding:
    """Of a finding about the environment. Those that are read from the log have taken the failure into account."""
    options = finding.options
    left = [option for option in options if not any(_repeats(remedy, each) for remedy in option for each in failed)]
    return finding if len(left) == len(options) else finding.with_options(left)
