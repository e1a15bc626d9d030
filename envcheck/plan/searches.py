"""Keeps out of the printed plan the commands that are known to leave their package broken.

Where one fault of a package needs a search for releases, mending its other faults first gains nothing, and the search
may well choose other releases for them.
"""

from __future__ import annotations

from typing import Sequence

from envcheck.model.finding import Finding
from envcheck.model.remedy import FindRelease, Require
from envcheck.model.text import Text, say
from envcheck.plan.sides import Option
from envcheck.rules.facts import Facts


def _roots(facts: Facts, finding: Finding) -> set[str]:
    """What the failing packages were installed for. The first package that a finding names is the one to move."""
    names = [name for name in finding.packages[1:] if name in facts.installed]
    for name in names:  # grows while it is read
        names += {need.dependent.name for need in facts.needs_on(name)}.difference(names)
    return {name for name in names if not facts.needs_on(name)}


def _is_sure_search(finding: Finding, choice: Option) -> bool:
    is_search = any(isinstance(remedy, FindRelease) and not remedy.is_guess for remedy in choice)
    return is_search and finding.severity == "error"


def left_to_the_search(
    facts: Facts, alarms: Sequence[tuple[Finding, Option]]
) -> tuple[list[tuple[Finding, Option]], list[Text]]:
    """The alarms whose choices stay in the plan, and what to say of the others."""
    searched = {name for alarm in alarms if _is_sure_search(*alarm) for name in _roots(facts, alarm[0])}
    kept, withheld = [], []
    for finding, choice in alarms:
        roots = _roots(facts, finding) if searched else set()
        if roots and roots <= searched and choice and all(isinstance(remedy, Require) for remedy in choice):
            withheld += sorted(roots)
        else:
            kept.append((finding, choice))
    return kept, [say("plan.all-by-search", names=tuple(dict.fromkeys(withheld)))] if withheld else []
