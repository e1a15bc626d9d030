"""Closes the open end of each range in a printed plan.

Given `diffusers>=0.29`, an installer takes today's release, which was made for today's torch and transformers. `fix`
tries releases until one works. A printed command has one try, so it ends at the series that was current when the other
side of the fault came out or, where that day is not known, at the nearest one.
"""

from __future__ import annotations

from typing import Collection, Iterable, Iterator, Mapping, Sequence

from envcheck.formats.versions import exact_pin, floor_of, in_range, intersect, is_satisfiable, numbers, satisfies
from envcheck.knowledge.breaks import BREAKS, ranged
from envcheck.knowledge.dates import first_day_of_wheels, tabled_day, tabled_days
from envcheck.knowledge.packages import name_list, name_map
from envcheck.knowledge.releases import Release, ceiling_for_optional, releases
from envcheck.knowledge.runnable import runnable_releases
from envcheck.model.finding import Finding
from envcheck.model.remedy import Remedy, Require
from envcheck.plan.choice import goes_back, merge, reaches_past
from envcheck.plan.dependents import is_free, left_short, may_follow
from envcheck.rules.binaries.torch_stack import machine_of, move_torch, torch_build_for
from envcheck.rules.facts import Facts

_AFTER_THE_TABLES = "9999"


def end_of_series(version: str) -> str:
    major, minor = (*numbers(version), 0, 0)[:2]
    return f"<{major}.{minor + 1}"


def _ending(remedy: Require, end: str) -> Require:
    return remedy._replace(specifier=intersect(remedy.specifier, end))


class RangeCloser:
    def __init__(
        self, facts: Facts, findings: Sequence[Finding], moving: Mapping[str, Sequence[str]], keep: Collection[str]
    ) -> None:
        """`moving` has the ranges that the whole plan asks for."""
        self._facts = facts
        self._moving = moving
        self._kept = keep
        # By package, the findings that name it.
        self._findings: dict[str, list[Finding]] = {}
        for finding in findings:
            for name in finding.packages:
                self._findings.setdefault(name, []).append(finding)

    def closed(self, remedies: Sequence[Remedy]) -> tuple[Remedy, ...]:
        """Merged and narrowed first."""
        facts = self._facts
        # Otherwise a move back is narrowed to below a known break, where older releases seldom do better.
        back = {each.name: each.specifier for each in remedies if isinstance(each, Require) and goes_back(facts, each)}
        merged = merge(facts, [*remedies, *self._outgrown(back)], self._moving)
        result = [each for remedy in merged for each in self._closed(remedy)]
        for more in (self._followers, self._left_behind, self._outgrown):
            result += more({remedy.name: remedy.specifier for remedy in result if isinstance(remedy, Require)})
        return tuple(result)

    def _day(self, name: str) -> str:
        """Of a package that stays; empty where it is not known."""
        facts, version = self._facts, "" if name in self._moving else self._facts.version(name)
        newest = list(tabled_days(facts.matrices, name))[-1:] if version else []
        if newest and satisfies(version, f">{newest[0]}"):
            return _AFTER_THE_TABLES
        return tabled_day(facts.matrices, name, version) if newest else ""

    def _suits_the_rest(self, known: Release) -> bool:
        """The torch that stays, and what else the plan asks for."""
        torch = "" if "torch" in self._moving else self._facts.version("torch")
        agrees = (is_satisfiable(pin, *self._moving[name]) for name, pin in known.pins.items() if name in self._moving)
        return satisfies(torch, known.pins.get("torch", "")) is not False and all(agrees)

    def _installable(self, remedy: Require) -> Mapping[str, str]:
        """The known releases in the range, each with its day, oldest first."""
        matrices, name = self._facts.matrices, remedy.name
        known = releases(matrices, name)
        runnable = runnable_releases(matrices, name, machine_of(self._facts), remedy.specifier) if known else ()
        fitting = {version for version in runnable if self._suits_the_rest(known[version])}
        return {
            version: day
            for version, day in tabled_days(matrices, name).items()
            if (version in fitting if known else in_range(version, remedy.specifier))
        }

    def _closed(self, remedy: Remedy) -> Iterable[Remedy]:
        if not isinstance(remedy, Require) or remedy.build or exact_pin(remedy.specifier):
            return [remedy]
        facts, name, wanted = self._facts, remedy.name, remedy.specifier
        installed, major = facts.version(name).partition("+")[0], (*numbers(floor_of(wanted)), 0)[0]
        goes_up = bool(installed and floor_of(wanted)) and not is_satisfiable(wanted, f"<={installed}")
        if installed and not goes_up:
            return [self._before_major(remedy)]
        # A dependent that moves too, and sets its own ceiling, chooses for it.
        choosers = (need for need in facts.needs_on(name) if need.dependent.name in self._moving)
        if not all(satisfies("99999", need.requirement.specifier) for need in choosers):
            return [remedy]
        target = self._upgrade(remedy) if goes_up else self._newcomer(remedy)
        if target and list(self._moving) == [name] == ["torch"] and (build := torch_build_for(facts, target)):
            # By itself, torch would leave behind what was built for it.
            return move_torch(facts, target, build.tag) or [_ending(remedy, end_of_series(target))]
        if target:
            return [_ending(remedy, end_of_series(target))]
        # Nothing is known of its releases, and a new major is the likeliest to break.
        is_untabled = goes_up and major and satisfies("99999", wanted) and not tabled_days(facts.matrices, name)
        return [_ending(remedy, f"<{major + 1}") if is_untabled else remedy]

    def _before_major(self, remedy: Require) -> Require:
        """Where it must go back anyway, it leaves a major that came out after a dependent, if the range allows."""
        facts, name = self._facts, remedy.name
        if name not in name_list(facts.matrices, "breaks-at-minor") or facts.has(name, remedy.specifier):
            return remedy
        days = list(filter(None, (self._day(need.dependent.name) for need in facts.needs_on(name))))
        table = self._installable(remedy) if days else {}
        earlier = [version for version, released in table.items() if released <= min(days)]
        return _ending(remedy, f"<{numbers(earlier[-1])[0] + 1}") if earlier else remedy

    def _upgrade(self, remedy: Require) -> str:
        others = {name for finding in self._findings.get(remedy.name, ()) for name in finding.packages}
        # A dependent that goes up too asks for releases of its own new day.
        rising = {need.dependent.name for need in self._facts.needs_on(remedy.name)}.intersection(self._moving)
        arrivals = (self._installable(Require(name, intersect(*self._moving[name]))).values() for name in rising)
        days = [*map(self._day, others), *(next(iter(each), "") for each in arrivals)]
        return self._current(remedy, max(days, default=""))

    def _newcomer(self, remedy: Require) -> str:
        """Absent, or of an unknown release. Most stay open: an old one would fail on today's dependencies."""
        matrices = self._facts.matrices
        if day := self._day(name_map(matrices, "released-in-step").get(remedy.name, "")):
            return self._current(remedy, day)
        is_too_old = floor_of(remedy.specifier) and not self._facts.lacks(remedy.name)
        return self._upgrade(remedy) if is_too_old and remedy.name in name_list(matrices, "breaks-at-minor") else ""

    def _current(self, remedy: Require, day: str) -> str:
        """The last release of the series that was current on that day, or else of the range's first."""
        table = self._installable(remedy) if day != _AFTER_THE_TABLES else {}
        day = max(day, first_day_of_wheels(self._facts.version("python")))
        earlier = [version for version, released in table.items() if released <= day] or list(table)[:1]
        return [version for version in table if satisfies(version, end_of_series(earlier[-1]))][-1] if table else ""

    def _followers(self, required: Mapping[str, str]) -> Iterator[Require]:
        """A package that would ignore the release which the plan installs goes back with it."""
        facts = self._facts
        for user, dependency in name_map(facts.matrices, "ignores-older").items():
            version = (
                exact_pin(required.get(dependency, "")) if facts.version(user) and user not in self._moving else ""
            )
            ceiling = ceiling_for_optional(facts.matrices, user, dependency, version)
            safer = ceiling_for_optional(facts.matrices, user, dependency, version, margin=True)
            staying = (need for need in facts.needs_on(user) if need.dependent.name not in self._moving)
            asked = [need.requirement.specifier for need in staying]
            if ceiling and not facts.has(user, ceiling) and is_satisfiable(ceiling, *asked):
                yield Require(user, safer if is_satisfiable(safer, *asked) else ceiling)

    def _left_behind(self, required: Mapping[str, str]) -> Iterator[Require]:
        """Dependents that a move back would leave short. An installer minds them only where they are named."""
        facts, ranges = self._facts, dict(required)
        for name, wanted in required.items():
            taken = list(self._installable(Require(name, wanted)))[-1:] if facts.version(name) else []
            pins = releases(facts.matrices, name).get("".join(taken), Release()).pins
            ranges.update({other: pin for other, pin in pins.items() if other not in required})
        short = {found.name: found for name, wanted in ranges.items() for found in left_short(facts, name, wanted)}
        for name, found in short.items():
            if name not in self._moving and name not in required and may_follow(facts, name, self._kept):
                yield Require(name, f"<{found.public_version}")

    def _outgrown(self, required: Mapping[str, str]) -> Iterator[Require]:
        """What a move back would make too new, as numpy 2 is for the pandas that was built before it."""
        facts, cures = self._facts, {}
        moved = {name: wanted for name, wanted in required.items() if not facts.has(name, wanted)}
        for row in facts.matrices.rows(BREAKS) if moved else ():
            user, provider = ranged(row.user), ranged(row.provider)
            is_sure = row.confirmed and row.when in ("import", "use") and not (row.also or row.unless)
            is_reached = user.name in moved and self._lands_in(Require(user.name, moved[user.name]), user.specifier)
            # Where a log gives no version, the bound costs nothing if it holds already.
            is_unseen = facts.snapshot.origin == "log" and not facts.version(provider.name)
            has_run_so = facts.has(user.name, user.specifier)
            is_too_new = is_unseen and not has_run_so and satisfies("99999", provider.specifier)
            if is_sure and is_reached and (is_too_new or facts.has(provider.name, provider.specifier)):
                cures.update({fix.name: fix.specifier for fix in map(ranged, row.fixes) if fix.name == provider.name})
        for name, specifier in cures.items():
            if name not in required and name not in ("python", *self._moving) and is_free(facts, name, self._kept):
                yield Require(name, specifier)

    def _lands_in(self, remedy: Require, specifier: str) -> bool:
        """Whether the newest release that the remedy allows is in that range."""
        if tabled_days(self._facts.matrices, remedy.name):
            return any(in_range(version, specifier) for version in list(self._installable(remedy))[-1:])
        has_ceiling = not satisfies("99999", remedy.specifier)
        return (
            has_ceiling
            and is_satisfiable(remedy.specifier, specifier)
            and not reaches_past(remedy.specifier, specifier)
        )
