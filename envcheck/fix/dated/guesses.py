"""From a failed proof to other limits worth trying, the best founded first."""

from __future__ import annotations

from typing import Iterator, Sequence

from envcheck.fix.dated.days import ANY_DAY, shifted
from envcheck.fix.dated.entry_code import Use
from envcheck.fix.dated.limits import Limits
from envcheck.fix.dated.proofs import FailedProof
from envcheck.fix.dated.resolution import DatedResolver
from envcheck.fix.rehearse.trial import is_heavy
from envcheck.formats.versions import is_satisfiable, satisfies
from envcheck.knowledge.modules import distribution_for
from envcheck.knowledge.packages import name_map
from envcheck.model.finding import Finding
from envcheck.model.remedy import Remedy, Require
from envcheck.rules.facts import Facts

# In days. A pin may be older than the rest of its project, and a release may have been broken on the day it came out.
_OWN_STEPS = (-120, 180, 540, 9999)
_PROJECT_STEPS = (180, -180, 540, 9999)
_STEPS_WITHOUT_A_DAY = (-365, -730, -1095)


def with_undeclared(facts: Facts, limits: Limits, uses: Sequence[Use]) -> Iterator[Limits]:
    """With all that the entry imports and nothing provides, as far as the reviewed table names it."""
    absent = {use.module for use in uses if use.is_certain and use.module not in facts.providers}
    names = {distribution_for(facts.matrices, module) for module in absent} - {"", *facts.installed}
    if names := {name for name in names if not is_heavy(facts, name)}:
        yield limits._replace(added=limits.added | names)


class Guesser:
    def __init__(self, resolver: DatedResolver) -> None:
        self._resolver = resolver

    def from_remedies(self, facts: Facts, limits: Limits, findings: Sequence[Finding]) -> Iterator[Limits]:
        """`facts` is the environment that `limits` gave."""
        for option in (option for finding in findings for option in finding.options):
            changed = self._with_remedies(facts, limits, option)
            if changed and changed != limits:
                yield changed

    def _with_remedies(self, facts: Facts, limits: Limits, option: Sequence[Remedy]) -> Limits | None:
        for remedy in option:
            if not isinstance(remedy, Require) or remedy.build:
                return None
            name = remedy.name
            specifier = remedy.specifier or name_map(facts.matrices, "used-undeclared").get(name, "")
            if name not in facts.installed:
                limits = limits._replace(added=limits.added | {name})
            elif satisfies(facts.version(name), specifier):
                continue
            if name in self._resolver.held or not is_satisfiable(
                specifier, self._resolver.wanted.range_of(name), limits.bounds.get(name, "")
            ):
                return None
            limits = limits.with_bound(name, specifier) if specifier else limits
        return limits

    def _is_beyond_days(self, cause: Finding) -> bool:
        """It surely lies in the releases of packages that are all pinned or held."""
        asks_for_release = any(isinstance(remedy, Require) and remedy.specifier for remedy in cause.remedies)
        return cause.severity == "error" and asks_for_release and not any(map(self._resolver.may_move, cause.packages))

    def from_suspects(self, facts: Facts, limits: Limits, fault: FailedProof) -> Iterator[Limits]:
        movable = list(filter(self._resolver.may_move, fault.suspects))
        # Another day for the whole project is a long shot, and worth its downloads only for a proof that must pass.
        if any(map(self._is_beyond_days, fault.causes[:1])) or not (movable or fault.proof.is_required):
            return
        for name, bound in name_map(facts.matrices, "used-undeclared").items():
            if name in movable and not satisfies(facts.version(name), bound):
                yield limits.with_bound(name, bound)
        # Installed earlier, or beyond the reach of the tables, a suspect may not be of the project's day yet.
        for name in movable if limits.day != ANY_DAY else ():
            yield self._on_day(limits, name, limits.day_of(name))
        if len(movable) > 1 and limits.day != ANY_DAY:
            together = limits
            for name in movable:
                together = self._on_day(together, name, limits.day_of(name))
            yield together
        # Two packages that meet agreed on the day that one of them came out.
        released = {name: self._resolver.days.of_release(name, facts.version(name)) for name in fault.suspects[:3]}
        for name in movable[:2]:
            for day in sorted(filter(None, released.values())):
                if day < released.get(name, ""):
                    yield self._on_day(limits, name, day)
        if limits.day == ANY_DAY:
            days = (
                *sorted(filter(None, released.values()))[:1],
                *(shifted(ANY_DAY, step) for step in _STEPS_WITHOUT_A_DAY),
            )
            yield from (self._with_project_day(limits, day) for day in days if fault.suspects)
            return
        for own_step, project_step in zip(_OWN_STEPS, _PROJECT_STEPS) if fault.suspects else ():
            yield from (self._on_day(limits, name, shifted(limits.day_of(name), own_step)) for name in movable[:2])
            yield self._with_project_day(limits, shifted(limits.day, project_step))

    def _on_day(self, limits: Limits, name: str, day: str) -> Limits:
        taken_back = limits.taken_back | ({name} & self._resolver.base.facts.installed.keys())
        return limits.with_day(name, day)._replace(taken_back=taken_back, followers=limits.followers - {name})

    def _with_project_day(self, limits: Limits, day: str) -> Limits:
        first = self._resolver.first_limits(day)
        return first._replace(
            bounds={**first.bounds, **limits.bounds}, added=limits.added, taken_back=limits.taken_back
        )
