"""Has the installer resolve a project as of a day, which gives way for each package that nothing of that day suits."""

from __future__ import annotations

import contextlib
from typing import Collection, Iterator, Mapping, Sequence

from envcheck.fix.dated.cutoffs import Cutoffs
from envcheck.fix.dated.days import ANY_DAY, ReleaseDays, days_between, shifted, tabled_bound
from envcheck.fix.dated.limits import Limits, Resolution, Wanted, closure
from envcheck.fix.rehearse.draft import Draft
from envcheck.fix.resolve.installer import Refused
from envcheck.fix.resolve.installer_output import failed_build, names_blamed
from envcheck.fix.resolve.metadata_env import met_needs, requirement_line, valid_specifier, valid_version
from envcheck.fix.resolve.resolution import why_immovable
from envcheck.fix.resolve.workspace import Workspace
from envcheck.formats.requirements import Requirement
from envcheck.formats.versions import exact_pin, in_range, is_satisfiable, numbers, satisfies
from envcheck.knowledge.dates import first_day_of_wheels
from envcheck.knowledge.packages import name_list, name_map
from envcheck.knowledge.releases import Release, ceiling_for_optional, releases
from envcheck.plan.choice import is_expensive
from envcheck.plan.ownership import is_built_by_pytorch
from envcheck.rules.facts import Facts

_MOST_REFUSALS = 40
_FIRST_STEP_DAYS = 60
_WAIT_FOR_WHEEL_DAYS = 180


def _series(facts: Facts, name: str, version: str) -> tuple[int, ...]:
    parts = numbers(version)
    return parts[: 2 if parts[:1] == (0,) or name in name_list(facts.matrices, "breaks-at-minor") else 1]


class DatedResolver:
    """`base` is the environment with what has been settled already, such as its torch."""

    def __init__(
        self, workspace: Workspace, base: Draft, wanted: Wanted, days: ReleaseDays, free: Collection[str] = ()
    ):
        self._workspace = workspace
        self.base = base
        self._facts = facts = base.facts
        self.wanted = wanted
        self.days = days
        self._cutoffs = Cutoffs(workspace.installer(), facts, wanted, days)
        self.held = frozenset(name for name in facts.installed if name in base.fetches or self._is_held(name)) - {*free}
        roots = closure(facts, (item.name for item in wanted.requirements))
        tools = name_list(facts.matrices, "not-libraries")
        others = closure(facts, [*(facts.installed.keys() - roots), *self.held, *tools])
        # The installed packages that only the project needs.
        self._own = roots - others
        # Those whose source releases are not to be built.
        self.wheels_only = set() if wanted.may_build else set(name_list(facts.matrices, "wheels-only"))
        self._first_wheels = shifted(first_day_of_wheels(facts.version("python")), 0)
        self._answers: dict[tuple[str, ...], dict[str, str] | Refused] = {}

    def _is_held(self, name: str) -> bool:
        facts = self._facts
        is_asked_otherwise = satisfies(facts.version(name), self.wanted.range_of(name)) is False
        is_immovable = why_immovable(facts, self._workspace.scheme, name, self.wanted.keep) is not None
        return is_immovable or (is_expensive(facts, name) and not is_asked_otherwise)

    def may_move(self, name: str) -> bool:
        """Whether another day could give it another release. torch's companions go with a torch that is held."""
        follows_torch = "torch" in self.held and is_built_by_pytorch(self._facts, name)
        return not (name in self.held or follows_torch or exact_pin(self.wanted.range_of(name)))

    def first_limits(self, day: str) -> Limits:
        facts, matrices = self._facts, self._facts.matrices
        limits = Limits(day, dict.fromkeys(name_map(matrices, "used-undeclared"), ANY_DAY))
        if day == ANY_DAY:
            return limits
        for name in sorted(self.wheels_only) if day < self._first_wheels else ():
            limits = limits.with_day(name, self._first_wheels)
        for name, bound in name_map(matrices, "used-undeclared").items():
            is_old = day < name_map(matrices, "used-undeclared-until")[name]
            is_ours = name in facts.installed and facts.installed[name].installer not in ("conda", "os")
            if is_old and is_ours and self._allows(name, bound):
                limits = limits.with_bound(name, bound)
        followers = [
            *self._own,
            *(name for name in name_list(matrices, "follows-the-project") if self._has_moved_on(name, limits)),
        ]
        movable = (name for name in followers if self.may_move(name) and facts.installed[name].installer != "conda")
        return limits._replace(followers=frozenset(movable))

    def _allows(self, name: str, bound: str) -> bool:
        asked = (need.requirement.specifier for need in self._facts.needs_on(name))
        return name not in self.held and is_satisfiable(bound, self.wanted.range_of(name), *asked)

    def _has_moved_on(self, name: str, limits: Limits) -> bool:
        facts = self._facts
        then = tabled_bound(facts.matrices, name, limits.day_of(name))[2:]
        return bool(then and facts.has(name)) and _series(facts, name, then) < _series(facts, name, facts.version(name))

    def resolve(self, limits: Limits) -> Resolution:
        """Raises Refused where no day would do."""
        for _ in range(_MOST_REFUSALS):
            try:
                versions = self._ask(limits)
            except Refused as refusal:
                limits = self._after_refusal(limits, refusal)
                continue
            resolution = self._as_resolution(limits, versions)
            # A follower only goes back, and only where the other packages agree.
            staying = {name for name in versions if satisfies(versions[name], f">{self._version(name)}")}
            staying = (staying | {need.requirement.name for need in resolution.broken}) & limits.followers
            if not staying:
                resolution = self._protecting(resolution)
                return resolution._replace(versions=self._cutoffs.with_newest(limits, resolution.versions))
            limits = limits._replace(followers=limits.followers - staying)
        return self._as_resolution(limits.without_days(), self._ask(limits.without_days()))

    def resolve_on(self, day: str) -> Resolution:
        return self.resolve(self.first_limits(day))

    def _version(self, name: str) -> str:
        return valid_version(self._facts.version(name))

    def with_wheel_of(self, name: str, limits: Limits) -> Limits:
        """It is given longer to have one, or the installer would go back to a dependent so old as not to need it."""
        self.wheels_only.add(name)
        return limits.with_day(name, shifted(max(limits.day_of(name), self._first_wheels), _WAIT_FOR_WHEEL_DAYS))

    def _after_refusal(self, limits: Limits, refusal: Refused) -> Limits:
        unbuilt = failed_build(refusal.output)
        if unbuilt and unbuilt not in self.wheels_only and not exact_pin(self.wanted.range_of(unbuilt)):
            return self.with_wheel_of(unbuilt, limits)
        if "not provide upload-time" in refusal.output and self.days.index_has_dates():
            self.days.forget_index_dates()
            return limits
        if limits == limits.without_days():
            raise refusal
        # Raises where the day is not at fault.
        undated = self.resolve(limits.without_days()).versions
        known = {*undated, *self._facts.installed, *self.wheels_only}
        named = (name for name in names_blamed(refusal.output) if name in known or f"`{name}`" in refusal.output)
        blamed = [name for name in named if name not in self.held and self._cutoffs.holds_back(name, limits)]
        if not blamed:
            return limits.without_days() if limits.day == ANY_DAY else limits._replace(day=_later(limits, limits.day))
        return limits._replace(
            own_days={**limits.own_days, **{name: _later(limits, limits.day_of(name)) for name in blamed}}
        )

    def _as_resolution(self, limits: Limits, versions: Mapping[str, str]) -> Resolution:
        changed = {name: version for name, version in versions.items() if not self._is_installed(name, version)}
        unused = (limits.followers & self._own) - set(versions)
        outside = [need for need in met_needs(self._facts) if need.dependent.name not in versions]
        obsolete: set[str] = set()

        def is_lost(needed: Requirement) -> bool:
            return needed.name in obsolete or (
                needed.name in changed and not satisfies(changed[needed.name], needed.specifier)
            )

        while True:
            broken = [need for need in outside if need.dependent.name not in obsolete and is_lost(need.requirement)]
            more = {need.dependent.name for need in broken} & unused
            if not more:
                return Resolution(limits, changed, frozenset(obsolete), tuple(broken))
            obsolete |= more

    def _is_installed(self, name: str, version: str) -> bool:
        return name in self._facts.installed and self._version(name) == valid_version(version)

    def _protecting(self, resolution: Resolution) -> Resolution:
        """Keep to what the other packages require; failing that, move them too; failing that, leave them short."""
        limits = resolution.limits
        ranges: list[str] = []
        moving: list[str] = []
        while resolution.broken:
            needs = [need.requirement.name + valid_specifier(need.requirement.specifier) for need in resolution.broken]
            dependents = sorted({need.dependent.name for need in resolution.broken} - self.held - {*moving})
            ways = [([*ranges, *needs], moving)] if {*needs} - {*ranges} else []
            ways += [(ranges, [*moving, *dependents])] if dependents else []
            for way in ways:
                with contextlib.suppress(Refused):
                    resolution, (ranges, moving) = self._as_resolution(limits, self._ask(limits, *way)), way
                    break
            else:
                break
        return resolution

    def _optional_bounds(self) -> Iterator[str]:
        """So that transformers does not ignore torch. It gives way where the project's ranges allow that."""
        matrices, range_of = self._facts.matrices, self.wanted.range_of
        for user, name in name_map(matrices, "ignores-older").items():
            version = self._version(name) if name in self.held else exact_pin(range_of(name))
            ceiling = ceiling_for_optional(matrices, user, name, version)
            allowed = (row for own, row in releases(matrices, user).items() if in_range(own, range_of(user)))
            floor = next(allowed, Release()).optional.get(name, "") if range_of(user) else ""
            if user not in self.held and ceiling and is_satisfiable(ceiling, range_of(user)):
                yield user + ceiling
            elif not satisfies(version, floor) and is_satisfiable(floor, range_of(name)):
                yield name + floor

    def _ask(self, limits: Limits, ranges: Sequence[str] = (), more: Sequence[str] = ()) -> dict[str, str]:
        facts, workspace = self._facts, self._workspace
        crossed = (name for name, bound in limits.bounds.items() if satisfies(facts.version(name), bound) is False)
        requests = [
            *(
                requirement_line(item._replace(specifier="") if item.name in self.held else item)
                for item in self.wanted.requirements
            ),
            *sorted({*limits.added, *limits.taken_back, *crossed, *more, *self.base.fetches}),
        ]
        constraints = [
            *(f"{name}=={self._version(name)}" for name in sorted(self.held)),
            *(
                item.name + valid_specifier(item.specifier)
                for item in self.wanted.constraints
                if item.name not in self.held
            ),
            *(name + bound for name, bound in limits.bounds.items()),
            *self._cutoffs.ranges(limits, self.held, self.wheels_only),
            *self._optional_bounds(),
            *ranges,
        ]
        options = [*self._cutoffs.options(limits), *self.wanted.options]
        options += [f"--only-binary={','.join(sorted(self.wheels_only))}"] if self.wheels_only else []
        hidden = limits.followers | limits.taken_back
        question = (*requests, "", *constraints, "", *options, "", *sorted(hidden))
        if requests and question not in self._answers:
            for option, lines in (("requirement", requests), ("constraint", constraints)):
                options += workspace.file_option(option, lines) if lines else []
            workspace.metadata_env.describe(
                facts, hidden, in_full=(facts.installed.keys() - self.held) | set(self.base.fetches)
            )
            try:
                self._answers[question] = workspace.installer().resolve(
                    workspace.metadata_env, options, "any" if self.wanted.may_build else "mixed"
                )
            except Refused as refusal:
                self._answers[question] = refusal
        answer = self._answers.get(question, {})
        if isinstance(answer, Refused):
            raise answer
        return answer


def _later(limits: Limits, day: str) -> str:
    """Each step is as long as all before it."""
    so_far = 365 if limits.day == ANY_DAY else days_between(limits.day, day)
    return shifted(day, max(_FIRST_STEP_DAYS, so_far))
