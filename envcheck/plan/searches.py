"""Keeps out of the printed plan the commands that are known to leave their package broken.

Where one fault of a package needs a search for releases, mending its other faults first gains nothing, and the search
may well choose other releases for them.
"""

from __future__ import annotations

from typing import Iterable, Sequence

from envcheck.model.finding import Finding
from envcheck.model.remedy import FindRelease, Require
from envcheck.model.text import Text, say
from envcheck.plan.sides import Option
from envcheck.rules.facts import Facts


def _roots(facts: Facts, failing: Iterable[str]) -> set[str]:
    """What these packages were installed for."""
    names = [name for name in failing if name in facts.installed]
    for name in names:  # grows while it is read
        names += {need.dependent.name for need in facts.needs_on(name)}.difference(names)
    return {name for name in names if not facts.needs_on(name)}


def left_to_the_search(
    facts: Facts, alarms: Sequence[tuple[Finding, Option]]
) -> tuple[list[tuple[Finding, Option]], list[Text]]:
    """The alarms whose choices stay in the plan, and what to say of the others."""
    cures = (remedy for finding, choice in alarms if finding.severity == "error" for remedy in choice)
    searched = _roots(facts, (cure.user for cure in cures if isinstance(cure, FindRelease) and not cure.is_guess))
    kept, withheld = [], []
    for finding, choice in alarms:
        # The first package that a finding names is the one to move.
        roots = _roots(facts, finding.packages[1:]) if searched else set()
        if roots and roots <= searched and choice and all(isinstance(remedy, Require) for remedy in choice):
            withheld += sorted(roots)
        else:
            kept.append((finding, choice))
    return kept, [say("plan.all-by-search", names=tuple(dict.fromkeys(withheld)))] if withheld else []
