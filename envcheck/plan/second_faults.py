"""Adds to a move back the cures of the faults that the one at hand may hide.

Code that fails on one new release is old, and Python stops at its first failing line. A printed command has one try.
"""

from __future__ import annotations

import re
from typing import Collection, Iterator, Sequence

from envcheck.formats.versions import floor_of, is_satisfiable, satisfies
from envcheck.knowledge.breaks import BREAKS, Break, ranged
from envcheck.knowledge.dates import tabled_days
from envcheck.knowledge.history import history, lifetime
from envcheck.knowledge.packages import name_list, name_map
from envcheck.knowledge.releases import releases
from envcheck.knowledge.runnable import Machine, last_release, may_have_wheel
from envcheck.model.finding import Finding, Subject
from envcheck.model.remedy import Require
from envcheck.plan.choice import goes_back, reaches_past
from envcheck.plan.ranges import end_of_series
from envcheck.plan.sides import Option
from envcheck.rules.boundaries import is_tied_to_torch
from envcheck.rules.facts import Facts

_FROM_IMPORT = re.compile(r"from ([\w.]+) import \(?([\w, ]+)")


def _has_ceiling(specifier: str) -> bool:
    return satisfies("99999", specifier) is False


def _first_day_past(facts: Facts, name: str, specifier: str) -> str:
    """When the first release above the range came out; empty where that is not known."""
    table = tabled_days(facts.matrices, name)
    return min((day for version, day in table.items() if not is_satisfiable(specifier, f">={version}")), default="")


def _has_wheels(facts: Facts, cure: Require) -> bool:
    """For this Python, as far as the tables tell. An old transformers has one, but its tokenizers may not."""
    matrices, python = facts.matrices, facts.version("python")
    if table := releases(matrices, cure.name):
        last = last_release(matrices, cure.name, Machine(python), cure.specifier)
        return bool(last) and all(may_have_wheel(matrices, name, python, pin) for name, pin in table[last].pins.items())
    library = history(cure.name)
    if not (library and python):
        return True
    within = sum(1 << position for position, version in enumerate(library.read) if satisfies(version, cure.specifier))
    return ".".join(python.split(".")[:2]) in library.pythons_of(within)


class _Precautions:
    def __init__(self, facts: Facts, notes: Sequence[Finding], chosen: Sequence[Option], keep: Collection[str]) -> None:
        self._facts = facts
        self._notes = notes
        self._kept = keep
        self._ranges: dict[str, list[str]] = {}
        for remedy in (remedy for option in chosen for remedy in option if isinstance(remedy, Require)):
            self._ranges.setdefault(remedy.name, []).append(remedy.specifier)

    def added_to(self, finding: Finding, option: Option) -> Option:
        more: list[Require] = []
        for back in (remedy for remedy in option if isinstance(remedy, Require) and goes_back(self._facts, remedy)):
            own = (*self._noted(back.name), *self._on_the_stack(back.name))
            for cure in (*own, *self._known(finding, back), *self._in_step(back)):
                if self._fits(cure):
                    self._ranges.setdefault(cure.name, []).append(cure.specifier)
                    more.append(cure)
        return (*option, *more)

    def _fits(self, cure: Require) -> bool:
        """It is only a precaution, so it gives way to all else."""
        facts, name = self._facts, cure.name
        if name in self._kept or is_tied_to_torch(facts, name):
            return False
        staying = (need.requirement for need in facts.needs_on(name) if need.dependent.name not in self._ranges)
        asked = [pin.specifier for pin in facts.pins.get(name, ())] + [item.specifier for item in staying]
        return is_satisfiable(cure.specifier, *asked, *self._ranges.get(name, ())) and _has_wheels(facts, cure)

    def _noted(self, name: str) -> Iterator[Require]:
        """A broken part of a package is too little to move another for, but enough to choose where that one lands."""
        cures = (remedy for note in self._notes for remedy in note.remedies if isinstance(remedy, Require))
        return (cure for cure in cures if cure.name == name and goes_back(self._facts, cure))

    def _on_the_stack(self, name: str) -> Iterator[Require]:
        """The imports that were under way have yet to find their names."""
        failures = self._facts.snapshot.log.failures
        # An import whose error was handled may have been optional.
        handled = [failure.chained for failure in failures[1:]] + [False]
        for frame in (frame for failure, was in zip(failures, handled) if not was for frame in failure.frames):
            statement = _FROM_IMPORT.match(frame.code)
            if not statement or statement[1].partition(".")[0] == frame.package:
                continue
            for found in (lifetime(statement[1], word) for word in ("", *re.findall(r"(?:^|, *)(\w+)", statement[2]))):
                if found and found.history.package == name and found.spans and found.spans[-1].cut:
                    yield Require(name, f"<{found.spans[-1].cut}")

    def _in_step(self, back: Require) -> Iterator[Require]:
        """Beside an environment, the linker has looked for the companion's names too."""
        facts = self._facts
        name = name_map(facts.matrices, "goes-back-with").get(back.name, "")
        day = _first_day_past(facts, back.name, back.specifier) if name and facts.snapshot.origin == "log" else ""
        earlier = [version for version, released in tabled_days(facts.matrices, name).items() if released < day]
        if earlier:
            yield Require(name, end_of_series(earlier[-1]))

    def _known(self, finding: Finding, back: Require) -> Iterator[Require]:
        """The other known breaks of the failing package, where a log does not give the versions to look them up by."""
        facts = self._facts
        users = [name for name in finding.packages if name not in self._ranges and not facts.version(name)]
        if facts.snapshot.origin != "log" or not users:
            return
        rows = [row for row in facts.matrices.rows(BREAKS) if ranged(row.user).name == users[0]]
        own = next((ranged(row.user).specifier for row in rows if Subject("break", row.id) in finding.subjects), "")
        for row in (row for row in rows if self._may_strike(row, back.name, own)):
            cures = [Require(fix.name, fix.specifier) for fix in map(ranged, row.fixes)]
            # A floor changes nothing for a release that has the cure. A ceiling might harm one.
            if cures[0].name == users[0] and not own:
                yield cures[0]
            elif self._is_too_old_for(row, back, own):
                yield from (cure for cure in cures if cure.name == ranged(row.provider).name)

    def _may_strike(self, row: Break, mended: str, own: str) -> bool:
        user, provider = ranged(row.user), ranged(row.provider)
        is_sure = row.confirmed and row.when in ("import", "use") and row.fixes and not row.also
        is_of_age = _has_ceiling(user.specifier) and not _has_ceiling(provider.specifier)
        may_be_here = satisfies(self._facts.version(provider.name), provider.specifier) is not False
        is_other = provider.name not in (mended, "python")
        return bool(is_sure) and is_of_age and is_other and may_be_here and is_satisfiable(user.specifier, own)

    def _is_too_old_for(self, row: Break, back: Require, own: str) -> bool:
        """By the range of the break that the log shows, or since this one came later than that."""
        user, provider = ranged(row.user), ranged(row.provider)
        if own and not reaches_past(own, user.specifier):
            return True
        # Too much else depends on these to take them back for a break that may not be there.
        if provider.name in name_list(self._facts.matrices, "model-stack"):
            return False
        came = _first_day_past(self._facts, provider.name, f"<{floor_of(provider.specifier) or 0}")
        return "" < _first_day_past(self._facts, back.name, back.specifier) <= came


def with_second_faults(
    facts: Facts, findings: Sequence[Finding], choices: Sequence[Option], keep: Collection[str]
) -> list[Option]:
    """Each finding's choice, with what is added to it."""
    pairs = list(zip(findings, choices))
    notes = [finding for finding in findings if finding.id == "broken-import" and not finding.is_alarm]
    precautions = _Precautions(facts, notes, [choice for finding, choice in pairs if finding.is_alarm], keep)
    return [precautions.added_to(finding, choice) if finding.is_alarm else choice for finding, choice in pairs]
