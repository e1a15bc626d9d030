"""Which dependents a move back would leave short of their requirements, and whether they may go back with it."""

from __future__ import annotations

from typing import Collection, Iterator

from envcheck.formats.versions import floor_of, is_satisfiable
from envcheck.model.distribution import Distribution
from envcheck.plan.choice import is_expensive
from envcheck.rules.facts import Facts


def is_free(facts: Facts, name: str, keep: Collection[str]) -> bool:
    """It may be taken along, though no finding asks for that."""
    found = facts.installed.get(name, Distribution(name))
    is_held = found.source or found.installer in ("conda", "os") or is_expensive(facts, name)
    return not (is_held or name in facts.pins or name in keep)


def may_follow(facts: Facts, name: str, keep: Collection[str]) -> bool:
    """Only one that came along with another package: what the user chose is not taken back unasked."""
    return is_free(facts, name, keep) and bool(facts.needs_on(name))


def left_short(facts: Facts, name: str, wanted: str) -> Iterator[Distribution]:
    for need in facts.needs_on(name):
        asked = need.requirement.specifier
        if facts.has(name, asked) and not is_satisfiable(wanted, f">={floor_of(asked) or 0}"):
            yield need.dependent
