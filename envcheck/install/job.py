"""Reads the project, finds releases that work, asks, and makes the change in one step that can be taken back."""

from __future__ import annotations

import contextlib
import os
from typing import Collection, Iterator, Mapping, NamedTuple

from envcheck.checker import Request, assess, take_snapshot, with_assumed_hardware
from envcheck.fix.apply.scheme import locked
from envcheck.fix.apply.transaction import prepare, require_room
from envcheck.fix.bounds import record_bounds
from envcheck.fix.dated.days import ANY_DAY, ReleaseDays
from envcheck.fix.dated.entry_code import Use, find_entries, script_of, uses_of
from envcheck.fix.dated.limits import Resolution, Wanted, closure
from envcheck.fix.dated.needed_bounds import of_known_breaks
from envcheck.fix.dated.resolution import DatedResolver
from envcheck.fix.dated.search import Found, Goal, ProjectSearch
from envcheck.fix.dated.staging import drafted, with_metadata
from envcheck.fix.dated.trial_env import keep_bytecode
from envcheck.fix.dialogue import Dialogue, agrees
from envcheck.fix.recovery import finish_or_undo_interrupted, locate
from envcheck.fix.rehearse.draft import Draft
from envcheck.fix.rehearse.trial import is_heavy
from envcheck.fix.resolve.installer import Refused
from envcheck.fix.resolve.installer_output import with_invalid_metadata
from envcheck.fix.resolve.resolution import owned_by_conda
from envcheck.fix.resolve.workspace import Fetch, Workspace, open_workspace
from envcheck.fix.safeguards import all_or_nothing, import_own_dependencies
from envcheck.formats.requirements import Requirement
from envcheck.formats.versions import exact_pin, satisfies
from envcheck.install import refusals
from envcheck.install.display import plan_blocks, project_blocks
from envcheck.install.outcome import InstallOutcome, InstallPlan
from envcheck.install.project_day import project_day
from envcheck.install.requirements import Asked, ask_for, indexes_of, read_requirements
from envcheck.install.torch_choice import TorchChoice, choose_torch, with_torch_that_cures
from envcheck.knowledge.modules import distribution_for
from envcheck.knowledge.store import Matrices
from envcheck.model.bounds import ProvedBound
from envcheck.model.errors import InputError
from envcheck.model.project import Project
from envcheck.model.result import Result
from envcheck.model.text import Message, say
from envcheck.plan.ownership import is_built_by_pytorch, is_closed_by_os
from envcheck.probes.packages.project import with_project
from envcheck.report.overview import title
from envcheck.rules.facts import Facts

_MOST_USERS = 3


class InstallJob(NamedTuple):
    request: Request
    matrices: Matrices
    words: tuple[str, ...] = ()
    # Empty: that of the pins.
    day: str = ""
    ignore: tuple[str, ...] = ()
    dry_run: bool = False
    may_build: bool = False
    accepts_failure: bool = False


def run_install(job: InstallJob, dialogue: Dialogue, environ: Mapping[str, str] = os.environ) -> InstallOutcome:
    if job.request.saved is not None:
        raise InputError(say("install.usage.from"))
    project = read_requirements(job.words, job.request.requirements, job.matrices, environ)
    scripts = _scripts(job)
    indexes, torch_index = indexes_of(project)
    environ = {"ENVCHECK_TORCH_INDEX": torch_index, **environ} if torch_index else environ
    _, scheme = locate(job.request, environ)
    import_own_dependencies()
    with locked(scheme):
        finish_or_undo_interrupted(scheme, dialogue, job.dry_run)
        # The entry may be a command that is not installed yet.
        facts = _look(job.request._replace(entry=None, deep=False), job.matrices, project, environ)
        dialogue.show([title(facts.snapshot), *project_blocks(facts, scripts, bool(job.request.entry))])
        if is_closed_by_os(facts):
            raise InputError(say("install.usage.managed"))
        if not job.dry_run:
            scheme.require_writable()
        with open_workspace(facts, scheme, environ, dialogue.tell, in_home=not job.dry_run) as workspace:
            workspace.project_indexes, workspace.prefers_uv = indexes, True
            installation = _Installation(job, dialogue, workspace, project, scripts)
            try:
                return installation.run()
            except Refused as refusal:
                return InstallOutcome("refused", installation.result(), impasse=refusals.of_refusal(workspace, refusal))


def _scripts(job: InstallJob) -> list[str]:
    entry = job.request.entry
    if entry is None:
        folders = [os.path.dirname(file) for file in job.request.requirements if os.path.isfile(file)]
        # `requirements/base.txt` lies below the scripts.
        folders += [os.path.dirname(folder) for folder in folders if folder.endswith("requirements")]
        return next(filter(None, (find_entries([folder], job.matrices) for folder in folders)), [])
    if not script_of(entry) and (entry.endswith(".py") or os.sep in entry):
        raise InputError(say("probes.no-entry", name=entry))
    return list(filter(None, [script_of(entry)]))


def _look(request: Request, matrices: Matrices, project: Project, environ: Mapping[str, str]) -> Facts:
    return Facts(with_project(take_snapshot(request.of_real_machine(), matrices, environ), project), matrices)


class _Installation:
    def __init__(
        self, job: InstallJob, dialogue: Dialogue, workspace: Workspace, project: Project, scripts: list[str]
    ) -> None:
        self._job = job
        self._dialogue = dialogue
        self._workspace = workspace
        self._project = project
        self._scripts = scripts
        self._days = ReleaseDays(workspace)
        self._torch: Message = ""

    def result(self) -> Result:
        job, snapshot = self._job, self._workspace.facts.snapshot
        return assess(with_assumed_hardware(snapshot, job.request, job.matrices), job.matrices, job.ignore)

    def run(self) -> InstallOutcome:
        job, workspace = self._job, self._workspace
        uses = tuple(uses_of(self._scripts))
        asked = _with_undeclared_torch(ask_for(self._project, workspace, job.may_build), uses)
        ignore = (*job.ignore, *(f"unmet-requirement:{name}" for name in asked.without_dependencies))
        entry = job.request.entry or next(iter(self._scripts), None)
        goal = Goal(uses, entry, bool(job.request.entry), (), ignore, asked.lines, job.accepts_failure)
        found = None if job.day else self._as_it_is(asked, goal)
        if found:
            return self._finish(found, asked.wanted)
        workspace.tell(say("install.resolving"))
        day = job.day or project_day(asked, self._project.files, self._days, workspace.environ)
        searched = self._search(asked, goal, day)
        if isinstance(searched, Found) and (
            wanted := with_torch_that_cures(searched.best.fault, asked.wanted, workspace)
        ):
            # Where no such torch can be had, the first failure is the one to report.
            with contextlib.suppress(Refused):
                searched = self._search(asked._replace(wanted=wanted), goal, day)
        return self._finish(searched, asked.wanted) if isinstance(searched, Found) else searched

    def _search(self, asked: Asked, goal: Goal, day: str) -> Found | InstallOutcome:
        """An outcome, where it stops before the large downloads."""
        workspace = self._workspace
        resolver, self._torch = self._choose_torch(asked, day)
        ended = self._agree_to_large_downloads(resolver, goal, day)
        if ended:
            return ended
        if self._torch:
            resolver = DatedResolver(workspace, with_metadata(resolver.base, workspace), asked.wanted, self._days)
        return ProjectSearch(workspace, resolver, goal).run(resolver.first_limits(day))

    def _choose_torch(self, asked: Asked, day: str) -> TorchChoice:
        """This is the first resolution. A release whose metadata the installer cannot read is read here instead."""
        workspace, base = self._workspace, asked.base
        while True:
            try:
                return choose_torch(workspace, base, asked.wanted, self._days, day)
            except Refused as refusal:
                unread = [pair for pair in with_invalid_metadata(refusal.output) if pair[0] not in base.fetches]
                if not unread or is_heavy(base.facts, unread[0][0]):
                    raise
            name, version = unread[0]
            fetch = Fetch(name, version, line=asked.lines.get(name, ""))
            base = base.with_release(fetch, workspace.stage_with_invalid_metadata(fetch).headers())

    def _as_it_is(self, asked: Asked, goal: Goal) -> Found | None:
        """Where the project is installed and runs, no release is changed for its age."""
        facts = self._workspace.facts
        if asked.base.fetches or not all(
            facts.has(item.name) and satisfies(facts.version(item.name), item.specifier)
            for item in asked.wanted.requirements
        ):
            return None
        resolver = DatedResolver(self._workspace, asked.base, asked.wanted, self._days)
        return ProjectSearch(self._workspace, resolver, goal).without_changes()

    def _agree_to_large_downloads(self, resolver: DatedResolver, goal: Goal, day: str) -> InstallOutcome | None:
        resolution = resolver.resolve_on(day)
        draft = drafted(resolver.base, resolution, resolver.wanted, goal.lines)
        if not any(
            is_heavy(draft.facts, name) and not self._workspace.is_staged(fetch)
            for name, fetch in draft.fetches.items()
        ):
            return None
        return self._stop_unless_agreed(self._plan(resolution, draft), draft, say("install.ask.download"))

    def _stop_unless_agreed(self, plan: InstallPlan, draft: Draft, question: Message) -> InstallOutcome | None:
        self._dialogue.show(plan_blocks(plan))
        require_room(draft, self._workspace)
        if self._job.dry_run:
            return InstallOutcome("planned", self.result(), plan)
        return None if agrees(self._dialogue, question) else InstallOutcome("declined", self.result(), plan)

    def _plan(self, resolution: Resolution, draft: Draft) -> InstallPlan:
        limits = resolution.limits
        return InstallPlan(
            draft.changes_since(self._workspace.facts, sorted(draft.touched)),
            self._workspace.download_sizes([f for f in draft.fetches.values() if not self._workspace.is_staged(f)]),
            "" if limits.day == ANY_DAY else limits.day,
            {name: bound for name, bound in limits.bounds.items() if name in draft.fetches},
            tuple(sorted(limits.added & draft.touched)),
            owned_by_conda(self._workspace.facts),
            self._torch,
            resolution.broken,
            versions={name: draft.facts.version(name) for name in sorted(draft.fetches)},
        )

    def _finish(self, found: Found, wanted: Wanted) -> InstallOutcome:
        best, workspace = found.best, self._workspace
        if best.fault:
            return InstallOutcome(
                "refused", self.result(), impasse=refusals.of_fault(best.facts, best.fault, found.tries)
            )
        limits = best.resolution.limits
        names = closure(best.facts, [*(item.name for item in wanted.requirements), *limits.added, *limits.bounds])
        versions = {name: best.facts.version(name) for name in sorted(names) if not best.facts.installed[name].source}
        plan = self._plan(best.resolution, best.draft)._replace(
            is_tried=True, passed=best.passed, failed=found.given_up, versions=versions
        )
        if not plan.changes:
            return InstallOutcome("unchanged", self.result(), plan)
        if stopped := self._stop_unless_agreed(plan, best.draft, say("fix.ask.apply")):
            return stopped
        with all_or_nothing(workspace.scheme, None, self._dialogue) as journal:
            workspace.tell(say("fix.applying"))
            journal.apply(plan.changes, prepare(best.draft, workspace, journal))
            workspace.tell(say("fix.checking-again"))
            workspace.facts = _look(self._job.request, self._job.matrices, self._project, workspace.environ)
        keep_bytecode(workspace, journal.record.steps)
        kept = record_bounds(journal, _bounds_to_keep(found, wanted, names, workspace.facts), workspace.facts)
        return InstallOutcome("changed", self.result(), plan, None, journal.folder, kept)


def _bounds_to_keep(found: Found, wanted: Wanted, names: Collection[str], facts: Facts) -> Iterator[ProvedBound]:
    """`names` are the project's packages. Its own bounds lapse once one of its first requirements changes."""
    known = list(of_known_breaks(facts, names))
    yield from known
    leading = sorted(wanted.requirements, key=lambda item: not exact_pin(item.specifier))
    for bound in found.needed:
        users = [item.name for item in leading if item.name != bound.name and item.name in facts.installed]
        if (bound.name, bound.specifier) not in ((other.name, other.specifier) for other in known):
            yield ProvedBound(bound.name, bound.specifier, {name: facts.version(name) for name in users[:_MOST_USERS]})


def _with_undeclared_torch(asked: Asked, uses: tuple[Use, ...]) -> Asked:
    """Many a project leaves torch out, for the user to choose its build."""
    facts = asked.base.facts
    names = {distribution_for(facts.matrices, use.module) for use in uses if use.is_certain}
    names -= {*facts.installed, *(item.name for item in asked.wanted.requirements)}
    more = (Requirement(name) for name in sorted(names) if is_built_by_pytorch(facts, name))
    return asked._replace(wanted=asked.wanted._replace(requirements=(*asked.wanted.requirements, *more)))
