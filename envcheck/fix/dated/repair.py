"""For `fix`: takes the dependencies of a project, or of one package, back to its day together."""

from __future__ import annotations

import contextlib
from typing import Iterable, Sequence

from envcheck.explainer.causes.guesses import OF_MISMATCH
from envcheck.explainer.log.reader import attach_log
from envcheck.fix.dated.days import ReleaseDays, shifted
from envcheck.fix.dated.entry_code import find_entries, script_of, uses_of
from envcheck.fix.dated.limits import Wanted, closure
from envcheck.fix.dated.proofs import Proof, import_proofs
from envcheck.fix.dated.resolution import DatedResolver
from envcheck.fix.dated.search import Found, Goal, ProjectSearch, Tried
from envcheck.fix.rehearse.draft import Draft, Repair
from envcheck.fix.rehearse.permission import Permission
from envcheck.fix.rehearse.proposal import Proposal
from envcheck.fix.rehearse.rehearsal import Prover
from envcheck.fix.rehearse.trial import is_heavy
from envcheck.fix.resolve.installer import Refused
from envcheck.fix.resolve.metadata_env import met_needs
from envcheck.fix.resolve.workspace import Workspace
from envcheck.formats.requirements import Requirement
from envcheck.formats.versions import exact_pin, satisfies
from envcheck.model.finding import Finding
from envcheck.model.log import Failure
from envcheck.model.remedy import FindRelease, Remedy, Require, SetVariable, SystemPackage
from envcheck.model.text import say
from envcheck.plan.ownership import is_closed_by_os
from envcheck.plan.pins import pinned_range
from envcheck.probes.target import modified_at
from envcheck.rules.facts import Facts

# Releases closer together than this have not drifted apart.
_DRIFT_DAYS = 90
# Packages that arrived within this time were one install.
_ONE_INSTALL_SECONDS = 3600
# Each may cost a download.
_MOST_DATED = 8
_AREAS = ("packages", "install", "binary")


class DatedRepairs:
    """Each way is tried once in a run."""

    def __init__(self, workspace: Workspace, permission: Permission, entry: str | None, log: str) -> None:
        self._workspace = workspace
        self._permission = permission
        self._entry = entry
        self._log = log
        self._days = ReleaseDays(workspace)
        self._is_project_tried = False
        self._tried_users: set[str] = set()

    def before_smaller_repairs(self, findings: Sequence[Finding], prover: Prover) -> Proposal | None:
        """For a project that has never run here. In such a one, the fault that shows is seldom the only one."""
        facts = self._workspace.facts
        arrived = max((_installed_at(facts, name) for name in facts.pins), default=0)
        blamed = (name for finding in findings for name in finding.packages[:2])
        if any(_installed_at(facts, name) > arrived + _ONE_INSTALL_SECONDS for name in blamed):
            return None
        return self._for_project(item for item in findings if _is_shown_mismatch(item, prover))

    def as_last_resort(self, findings: Sequence[Finding], prover: Prover) -> Proposal | None:
        """Where no single move works, as in a family of packages that set ranges on each other, or none is known."""
        facts = self._workspace.facts
        proposal = self._for_project(filter(None, (self._as_failure(finding, prover) for finding in findings)))
        for finding in findings:
            searches = (item for item in finding.all_remedies if isinstance(item, FindRelease))
            user = next((item.user for item in searches if item.user != item.provider), "")
            is_untried = not proposal and user in facts.installed and user not in self._tried_users
            if is_untried and finding.is_alarm and finding.proof and prover.failure(finding.proof):
                self._tried_users.add(user)
                proposal = self._propose(facts, [Requirement(user, f"=={facts.version(user)}")], [finding])
        return proposal

    def _as_failure(self, finding: Finding, prover: Prover) -> Finding | None:
        """If other releases may cure it. One that has no proof is given the entry's import, where that fails."""
        is_of_machine = any(isinstance(item, (SystemPackage, SetVariable)) for item in finding.all_remedies)
        if is_of_machine or finding.area not in _AREAS or not (finding.is_alarm or finding.explains):
            return None
        if finding.proof or not finding.explains:
            return finding if finding.proof and prover.failure(finding.proof) else None
        facts = self._workspace.facts
        codes = import_proofs(facts, self._scripts())
        if codes and (failed := prover.first_failing(codes)):
            return finding._replace(proof=codes[failed[0]])
        failures = attach_log(facts.snapshot, self._log, facts.matrices).log.failures if self._log else ()
        return finding if _is_shown_mismatch(finding, prover, failures) else None

    def _scripts(self) -> list[str]:
        facts = self._workspace.facts
        if self._entry:
            return list(filter(None, [script_of(self._entry)]))
        return find_entries([""], facts.matrices) if facts.pins else []

    def _for_project(self, failing: Iterable[Finding]) -> Proposal | None:
        """`failing` is read only where there is a project to take back, since that may run imports."""
        facts = _with_met_extras(self._workspace.facts)
        asked = (item for item in facts.project_requirements if item.name in facts.installed and not item.is_constraint)
        requirements = [Requirement(item.name, pinned_range(facts, item.name), item.extras) for item in asked]
        is_met = all(satisfies(facts.version(item.name), item.specifier) for item in requirements)
        if self._is_project_tried or not is_met or not any(exact_pin(item.specifier) for item in requirements):
            return None
        names = closure(facts, (item.name for item in requirements))
        findings = [item for item in failing if names & set(item.packages)]
        self._is_project_tried = bool(findings)
        return self._propose(facts, requirements, findings) if findings else None

    def _propose(
        self, facts: Facts, requirements: Sequence[Requirement], findings: Sequence[Finding]
    ) -> Proposal | None:
        workspace, permission, days = self._workspace, self._permission, self._days
        day = "" if is_closed_by_os(facts) else days.of_project(requirements)
        constraints = tuple(Requirement(name, pinned_range(facts, name)) for name in facts.pins)
        wanted = Wanted(tuple(requirements), constraints, keep=permission.keep, may_build=permission.may_build)
        resolver = DatedResolver(workspace, Draft(facts), wanted, days)
        named = [name for finding in findings for name in finding.packages[:2] if name in facts.installed]
        blamed = list(filter(resolver.may_move, named))
        # A traceback may end in the caller, and never name the package that changed.
        needed = (need.requirement.name for need in met_needs(facts) if need.dependent.name in named)
        suspects = list(dict.fromkeys([*blamed, *filter(resolver.may_move, needed)]))
        released = (days.of_release(name, facts.version(name)) for name in suspects[:_MOST_DATED])
        if not day or not any(later > shifted(day, _DRIFT_DAYS) for later in released):
            return None
        workspace.tell(say("fix.dated.trying", day=day))
        proofs = tuple(Proof(item.proof, item.proof.partition("\n")[0], True) for item in findings if item.proof)
        goal = Goal(tuple(uses_of(self._scripts())), self._entry, False, proofs, permission.ignore)
        limits = resolver.first_limits(day)
        # With no proof to tell, what the log blames must go back whoever else uses it.
        unproved = {name for item in findings if not item.proof for name in item.packages[:2] if name in blamed}
        limits = limits._replace(taken_back=frozenset(unproved), followers=limits.followers - unproved)
        with contextlib.suppress(Refused):
            if not any(is_heavy(facts, name) for name in resolver.resolve(limits).versions):
                found = ProjectSearch(workspace, resolver, goal).run(limits)
                if _is_repair(found.best, proofs, suspects):
                    return _as_proposal(found, facts, findings, blamed if findings[0].is_alarm or proofs else ())
        workspace.discard_staged()
        return None


def _is_repair(tried: Tried, proofs: Sequence[Proof], suspects: Sequence[str]) -> bool:
    """With no proof to tell, a suspect must at least have moved."""
    passed, touched = {proof.code for proof in tried.passed}, tried.draft.touched
    is_sound = not (tried.fault or tried.resolution.broken) and all(proof.code in passed for proof in proofs)
    return is_sound and bool(touched if proofs else touched & set(suspects))


def _as_proposal(found: Found, facts: Facts, findings: Sequence[Finding], blamed: Sequence[str]) -> Proposal:
    draft, first = found.best.draft, findings[0]
    remedies: tuple[Remedy, ...] = (*found.needed, *(FindRelease(name, name) for name in dict.fromkeys(blamed)))
    changes = draft.changes_since(facts, sorted(draft.touched))
    repair = Repair(first, remedies, changes, bool(first.proof), found.best.resolution.limits.day)
    return Proposal(draft._replace(repairs=(repair,)), deferred=tuple(findings[1:]))


def _installed_at(facts: Facts, name: str) -> float:
    return modified_at(facts.installed[name].metadata_path) if name in facts.installed else 0


def _is_shown_mismatch(finding: Finding, prover: Prover, logged: Sequence[Failure] = ()) -> bool:
    """It has been seen to fail, and other releases are its cure. For a note, only the `logged` failures can say so."""
    cures = finding.all_remedies
    if not (
        any(isinstance(item, (Require, FindRelease)) for item in cures) or (finding.area == "packages" and not cures)
    ):
        return False
    if finding.proof:
        return prover.failure(finding.proof) is not None
    return finding.explains and (finding.is_alarm or any(map(_is_between_libraries, logged)))


def _is_between_libraries(failure: Failure) -> bool:
    """A name or an argument is amiss, and not in a call that the user's own code made."""
    frames = [frame for frame in failure.frames if frame.place != "stdlib"][-2:]
    return failure.kind in OF_MISMATCH and [frame.place for frame in frames] == ["site", "site"]


def _with_met_extras(facts: Facts) -> Facts:
    """A file that was only found brings in nothing, but what its extras have brought in belongs to the project."""
    project = facts.snapshot.project
    if project.is_named:
        return facts
    met = [item for item in project.requirements if satisfies(facts.version(item.name), item.specifier) is not False]

    def with_requirements(*dropped: str) -> Facts:
        items = tuple(item._replace(extras=()) if item.name in dropped else item for item in met)
        return Facts(
            facts.snapshot._replace(project=project._replace(is_named=True, requirements=items)), facts.matrices
        )

    needs = with_requirements().needs
    return with_requirements(
        *(need.dependent.name for need in needs if need.extra and facts.lacks(need.requirement.name))
    )
