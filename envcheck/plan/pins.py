"""Keeps remedies within the ranges of the user's project."""

from __future__ import annotations

import re
from typing import Collection, Iterable, Sequence

from envcheck.formats.versions import intersect, is_satisfiable, is_valid_name, satisfies
from envcheck.knowledge.families import has_stand_in
from envcheck.knowledge.names import well_known
from envcheck.model.finding import Finding
from envcheck.model.project import ProjectRequirement
from envcheck.model.remedy import Reinstall, Remedy, Remove, Require
from envcheck.model.text import Text, say
from envcheck.rules.facts import Facts


def pinned_range(facts: Facts, name: str) -> str:
    return intersect(*(pin.specifier for pin in facts.pins.get(name, ())))


def pin_constraints(facts: Facts, wanted: Collection[str]) -> list[str]:
    """For a resolver. A range that is unmet already must not stop the repair of another package."""
    ranges = {name: pinned_range(facts, name) for name in facts.pins}
    return [n + each for n, each in ranges.items() if n in wanted or satisfies(facts.version(n), each) is not False]


def pins_against(facts: Facts, option: Sequence[Remedy]) -> list[ProjectRequirement]:
    """The lines of the project that these remedies would break."""
    broken: list[ProjectRequirement] = []
    restored = {remedy.name for remedy in option if isinstance(remedy, (Require, Reinstall))}
    for remedy in option:
        if isinstance(remedy, (Require, Reinstall)):
            wanted = remedy.specifier if isinstance(remedy, Require) else remedy.version and f"=={remedy.version}"
            broken += (pin for pin in facts.pins.get(remedy.name, ()) if not is_satisfiable(wanted, pin.specifier))
        elif isinstance(remedy, Remove) and remedy.name in facts.pins and remedy.name not in restored:
            others = {*facts.installed, *restored} - {remedy.name}
            if not has_stand_in(facts.matrices, remedy.name, others):
                broken += (pin for pin in facts.pins[remedy.name] if not pin.is_constraint)
    return broken


def describe_pins(pins: Iterable[ProjectRequirement]) -> tuple[Text, ...]:
    return tuple(say("project.pin", requirement=pin.name + pin.specifier, where=pin.where) for pin in pins)


def only_by_moving_pins(facts: Facts, finding: Finding) -> Text | None:
    """What to tell the user, where every way out breaks a pin."""
    options = finding.options
    if not options or not all(pins_against(facts, option) for option in options):
        return None
    option = min(options, key=lambda option: len(pins_against(facts, option)))
    needs = [remedy.name + remedy.specifier for remedy in option if isinstance(remedy, Require)]
    needs_words = tuple(needs) or finding.advice
    pins = describe_pins(pins_against(facts, option))
    return say("project.step.move-pin", finding=finding.summary, needs=needs_words, pins=pins)


def pins_at_risk(facts: Facts, moving: Collection[str]) -> dict[str, str]:
    """The ranges to name in a command that installs `moving`, since the installer would else be free to leave them."""
    if not facts.pins:
        return {}
    reached = list(moving)
    needed: dict[str, set[str]] = {}
    for need in facts.needs:
        needed.setdefault(need.dependent.name, set()).add(need.requirement.name)
    for name in reached:  # grows while it is read
        reached += needed.pop(name, ())
    # What a package that is not installed depends on is not known.
    exposed = set(reached) if all(name in facts.installed for name in moving) else facts.pins
    ranges = {name: pinned_range(facts, name) for name in facts.pins if name in exposed and name not in moving}
    known = well_known(facts.matrices)
    # An installer raises a version to suit a newcomer far more often than it lowers one.
    capped = {name: wanted for name, wanted in ranges.items() if not satisfies("99999", wanted)}
    met = (name for name, wanted in capped.items() if satisfies(facts.version(name), wanted))
    # The names and ranges of a saved report are a stranger's choice.
    return {name: name + capped[name] for name in met if facts.snapshot.origin == "live" or name in known}


def with_extras(facts: Facts, requirement: str) -> str:
    """`uvicorn>=0.20` as `uvicorn[standard]>=0.20`, where the project asks for that."""
    name = re.split(r"[<>=!~]", requirement)[0]
    extras = ",".join(filter(is_valid_name, facts.project_extras(name)))
    return f"{name}[{extras}]{requirement[len(name) :]}" if extras else requirement
