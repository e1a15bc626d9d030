"""Chooses one way to mend each finding, so that all the choices agree and the expensive packages stay."""

from __future__ import annotations

from collections import ChainMap
from typing import Collection, Iterable, Mapping, Sequence

from envcheck.formats.versions import exact_pin, floor_of, intersect, is_satisfiable, parse_specifier, satisfies
from envcheck.knowledge.breaks import BREAKS, ranged
from envcheck.knowledge.groups import is_in_group
from envcheck.knowledge.runnable import may_have_wheel
from envcheck.knowledge.vendors import owner_of
from envcheck.model.finding import Finding
from envcheck.model.remedy import Reinstall, Remedy, Remove, Require
from envcheck.plan.pins import pinned_range, pins_against
from envcheck.rules.facts import Facts
from envcheck.rules.packages.optional import optional_bounds


def is_expensive(facts: Facts, name: str) -> bool:
    """The big frameworks, and whatever could not be fetched again: vendor builds, eggs and editables."""
    found = facts.installed.get(name)
    return found is not None and (
        is_in_group(facts.matrices, "expensive", name)
        or bool(found.local_version and not found.build)
        or found.is_editable
        or owner_of(facts.matrices, [name]) is not None
    )


def moved_by(remedies: Iterable[Remedy]) -> set[str]:
    """The packages whose release changes, or which go."""
    remedies = list(remedies)
    restored = {remedy.name for remedy in remedies if isinstance(remedy, Reinstall)}
    return {
        remedy.name
        for remedy in remedies
        if isinstance(remedy, Require) or (isinstance(remedy, Remove) and remedy.name not in restored)
    }


def goes_back(facts: Facts, remedy: Require) -> bool:
    """Where the release is not known, any range with a ceiling may."""
    version = facts.version(remedy.name).partition("+")[0]
    return not is_satisfiable(remedy.specifier, f">={version or 99999}")


def _constraints(facts: Facts, name: str, moving: Collection[str]) -> list[str]:
    """What the packages that stay ask of this one. A wish that is unmet already is not the plan's doing."""
    version = facts.version(name)
    return [
        need.requirement.specifier
        for need in facts.needs_on(name)
        if need.dependent.name not in moving and (not version or satisfies(version, need.requirement.specifier))
    ]


class Choices:
    """The remedies chosen so far, kept so that one more choice costs the same however many came before."""

    def __init__(self, facts: Facts, keep: Collection[str] = (), remedies: Iterable[Remedy] = ()) -> None:
        self._facts = facts
        self._kept = {name for name in keep if name in facts.installed}
        self.remedies: list[Remedy] = []
        # As `moved_by` has them, each with the ranges that are required of it.
        self.moving: dict[str, list[str]] = {}
        self._restored: set[str] = set()
        self.add(remedies)

    def add(self, remedies: Iterable[Remedy]) -> None:
        for remedy in remedies:
            self.remedies.append(remedy)
            if isinstance(remedy, Require):
                self.moving.setdefault(remedy.name, []).append(remedy.specifier)
            elif isinstance(remedy, Remove) and remedy.name not in self._restored:
                self.moving.setdefault(remedy.name, [])
            elif isinstance(remedy, Reinstall):
                self._restored.add(remedy.name)
                if not self.moving.get(remedy.name):
                    self.moving.pop(remedy.name, None)

    def _cost(self, option: Sequence[Remedy]) -> tuple[int, ...]:
        """Lower is better; the first figure is nonzero where the option cannot be taken."""
        moving = moved_by(option)
        all_moving: Mapping[str, list[str]] = ChainMap({name: [] for name in moving}, self.moving)
        clashes, broken_dependents = len(moving & self._kept) + len(pins_against(self._facts, option)), 0
        for remedy in option:
            if isinstance(remedy, Require):
                clashes += not is_satisfiable(remedy.specifier, *self.moving.get(remedy.name, ()))
                constraints = _constraints(self._facts, remedy.name, all_moving)
                broken_dependents += not is_satisfiable(remedy.specifier, *constraints)
        expensive = sum(is_expensive(self._facts, name) for name in moving if name not in self.moving)
        return clashes, broken_dependents, expensive

    def options_in_order(self, finding: Finding) -> list[tuple[Remedy, ...]]:
        """A finding's ways out that agree with what is chosen and kept, best first. Ties keep the rule's own order."""
        options = finding.options
        costs = {index: self._cost(option) for index, option in enumerate(options)}
        return [options[index] for index in sorted(costs, key=costs.__getitem__) if not costs[index][0]]


def reaches_past(wanted: str, broken: str) -> bool:
    """Whether the wanted range has room above the broken one."""
    above = {"<": ">=", "<=": ">"}
    ends = (clause for clause in parse_specifier(broken) or () if clause.operator in above)
    return any(is_satisfiable(wanted, above[end.operator] + end.version) for end in ends)


def ceilings(facts: Facts, name: str, moving: Collection[str], wanted: str = "") -> Iterable[str]:
    """Bounds that keep a move short of a break, known or repaired earlier, with a package that stays.

    A break that later releases cured bounds only a package that is still short of it, or must go below the cure.
    """
    for bound in facts.proved_bounds:
        if bound.name == name and not any(user in moving for user in bound.needed_by):
            yield bound.specifier
    yield from optional_bounds(facts, name, moving)
    yield from optional_bounds(facts, name, moving, margin=True) if wanted else ()
    for row in facts.matrices.rows(BREAKS):
        sides = [ranged(text) for text in (row.user, row.provider, *row.also)]
        own = next((side for side in sides if side.name == name), None)
        if row.when == "feature" or own is None or not own.specifier.startswith(">="):
            continue
        # Older wheels were compiled no better, so going below such a range cures nothing.
        if row.wheels_only and own is sides[0] and not facts.has(name, "<" + floor_of(own.specifier)):
            continue
        others = [side for side in sides if side is not own]
        if all(side.name not in moving and facts.has(side.name, side.specifier) for side in others):
            ceiling = "<" + own.specifier[2:].partition(",")[0]
            if facts.has(name, ceiling) or (
                not reaches_past(wanted, own.specifier)
                and may_have_wheel(facts.matrices, name, facts.version("python"), ceiling)
            ):
                yield ceiling


def _within(specifier: str, bounds: Iterable[str]) -> str:
    """Narrowed by each bound that leaves it any room."""
    for bound in bounds:
        if is_satisfiable(specifier, bound):
            specifier = intersect(specifier, bound)
    return specifier


def _narrowed(facts: Facts, remedy: Require, moving: Collection[str]) -> Require:
    if exact_pin(remedy.specifier):
        return remedy
    pinned = pinned_range(facts, remedy.name)
    accepted = _within(remedy.specifier, [*filter(None, [pinned]), *_constraints(facts, remedy.name, moving)])
    return remedy._replace(specifier=_within(accepted, ceilings(facts, remedy.name, moving, accepted)))


def merge(facts: Facts, remedies: Sequence[Remedy], moving: Collection[str] = ()) -> tuple[Remedy, ...]:
    """One Require for each package, narrowed by what its dependents accept; nothing twice."""
    # Merged, a range that cannot be read would become no range at all.
    remedies = [
        item for item in remedies if not isinstance(item, Require) or parse_specifier(item.specifier) is not None
    ]
    required: dict[str, Require] = {}
    for remedy in remedies:
        if isinstance(remedy, Require):
            earlier = required.get(remedy.name, remedy)
            specifier = intersect(earlier.specifier, remedy.specifier)
            required[remedy.name] = Require(remedy.name, specifier, earlier.build or remedy.build)
    further = [name for name in moved_by(remedies) if name not in moving]
    moving = {*moving, *further} if further else moving
    # By spelling, since not every remedy can be hashed.
    merged: dict[str, Remedy] = {}
    for remedy in remedies:
        if isinstance(remedy, Require):
            remedy = _narrowed(facts, required[remedy.name], moving)
        elif isinstance(remedy, Reinstall) and remedy.name in required and _moves(facts, required[remedy.name]):
            continue  # installing another release replaces the files anyway
        merged.setdefault(repr(remedy), remedy)
    return tuple(merged.values())


def _moves(facts: Facts, remedy: Require) -> bool:
    return satisfies(facts.version(remedy.name), remedy.specifier) is False
