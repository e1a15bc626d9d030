"""Tries sets of releases in the trial environment until the project's proofs pass."""

from __future__ import annotations

import contextlib
import functools
import itertools
from typing import Iterator, Mapping, NamedTuple, Sequence

from envcheck.checker import Request, take_snapshot
from envcheck.fix.dated import needed_bounds
from envcheck.fix.dated.entry_code import Use, script_of
from envcheck.fix.dated.guesses import Guesser, with_undeclared
from envcheck.fix.dated.limits import Limits, Resolution, closure
from envcheck.fix.dated.proofs import FailedProof, Proof, command_proof, diagnose, module_proof, project_proofs
from envcheck.fix.dated.resolution import DatedResolver
from envcheck.fix.dated.staging import NeedsWheel, drafted, staged
from envcheck.fix.dated.trial_env import TrialEnv
from envcheck.fix.rehearse.draft import Draft, alarms, is_among
from envcheck.fix.rehearse.rehearsal import Prover
from envcheck.fix.rehearse.trial import is_heavy
from envcheck.fix.resolve.installer import Refused
from envcheck.fix.resolve.workspace import Workspace
from envcheck.model.finding import Finding
from envcheck.model.remedy import Require
from envcheck.model.sections import VENDOR_SECTIONS
from envcheck.model.text import say
from envcheck.rules.facts import Facts

# The rest would speak of the trial environment's links, or of what no release changes.
_SECTIONS = ("variables", "imports", "host", "linkage", *VENDOR_SECTIONS)
_TRIES_FOR_REQUIRED = 14
_TRIES_FOR_OTHERS = 4
_MOST_TRIES = 40
_MOST_BYSTANDERS = 12


class Goal(NamedTuple):
    """What must run, beside what the resolver is asked for."""

    uses: tuple[Use, ...] = ()
    # As `--entry` has it, for the linker.
    entry: str | None = None
    is_entry_named: bool = False
    proofs: tuple[Proof, ...] = ()
    ignore: tuple[str, ...] = ()
    # By name, the project's lines that carry hashes.
    lines: Mapping[str, str] = {}
    # Go on where a required proof cannot be made to pass.
    accepts_failure: bool = False


class Tried(NamedTuple):
    resolution: Resolution
    draft: Draft
    # The trial environment's.
    facts: Facts
    passed: tuple[Proof, ...] = ()
    fault: FailedProof | None = None


class Found(NamedTuple):
    best: Tried
    # The proofs that no release made pass, and that the project may do without.
    given_up: tuple[FailedProof, ...] = ()
    tries: int = 1
    # The ranges outside which a rule or a proof fails.
    needed: tuple[Require, ...] = ()


class ProjectSearch:
    def __init__(self, workspace: Workspace, resolver: DatedResolver, goal: Goal) -> None:
        self._workspace = workspace
        self._base = resolver.base
        self._goal = goal
        self._resolver = resolver
        self._guesser = Guesser(resolver)
        self._compiled: set[str] = set()
        self._agreed: Mapping[str, str] = {}
        self._seen: list[Mapping[str, str]] = []
        self._given_up: dict[str, FailedProof] = {}
        self._today = Prover(workspace)
        # That of the last try.
        self._prover = self._today

    @functools.cached_property
    def _trial(self) -> TrialEnv:
        return TrialEnv(self._workspace)

    @functools.cached_property
    def _alarms_today(self) -> list[Finding]:
        return alarms(self._workspace.facts, self._goal.ignore)

    def run(self, limits: Limits) -> Found:
        """Raises Refused where the project cannot be resolved or fetched at all."""
        first = self._resolver.resolve(limits)
        self._agreed = first.versions
        best = self._try(first)
        needed: list[Require] = []
        while best.fault:
            better = self._improve(best) or self._with_newest(best)
            if better is None:
                if best.fault.proof.is_required and not (best.fault.lacks_device or self._goal.accepts_failure):
                    break
                self._given_up[best.fault.proof.code] = best.fault
                better = self._try(best.resolution)
            unbounded = [name for name in best.fault.suspects if name not in better.resolution.limits.bounds]
            needed += needed_bounds.of_cure(best.facts, better.facts, unbounded)
            best = better
        needed += needed_bounds.added_by_guesses(limits, best.resolution.limits)
        needed += () if best.fault else needed_bounds.of_undeclared_use(best.facts, self._prover, best.passed)
        return Found(best, tuple(self._given_up.values()), len(self._seen), tuple(dict.fromkeys(needed)))

    def without_changes(self) -> Found | None:
        """None where anything is missing, or a proof fails."""
        with contextlib.suppress(Refused):
            resolution = self._resolver.resolve(Limits())
            tried = None if resolution.versions else self._try(resolution, may_change=False)
            return Found(tried) if tried and not tried.fault else None
        return None

    def _resolve(self, limits: Limits) -> Resolution:
        """A guess is no reason for a download that the user has not agreed to."""
        resolution = self._resolver.resolve(limits)
        for name, version in resolution.versions.items():
            if is_heavy(self._base.facts, name) and self._agreed.get(name) != version:
                raise Refused(say("install.refused.large", name=name))
        return resolution

    def _with_newest(self, start: Tried) -> Tried | None:
        """Whatever a plain install would get to run must not be refused for its day."""
        assert start.fault
        if start.fault.proof.is_required and start.fault.suspects:
            with contextlib.suppress(Refused):
                resolution = self._resolve(start.resolution.limits.without_days())
                tried = None if resolution.versions in self._seen else self._try(resolution)
                return tried if tried and _is_further(tried, start) else None
        return None

    def _improve(self, start: Tried) -> Tried | None:
        """A set with which this proof passes too. One that only changes the error is built on, if a rule chose it."""
        assert start.fault
        proof = start.fault.proof
        self._workspace.tell(say("install.failed", proof=proof.text, error=start.fault.failure.gist))
        errors = {start.fault.failure.gist}
        waiting = [self._guesses(start)]
        tries = _TRIES_FOR_REQUIRED if proof.is_required else _TRIES_FOR_OTHERS
        while waiting and tries and len(self._seen) < _MOST_TRIES:
            limits, is_founded = next(waiting[-1], (None, False))
            if limits is None:
                waiting.pop()
                continue
            with contextlib.suppress(Refused):
                resolution = self._resolve(limits)
                if resolution.versions in self._seen:
                    continue
                tries -= 1
                tried = self._try(resolution)
                if tried.fault is None or _is_further(tried, start):
                    return tried
                if tried.fault.proof == proof and tried.fault.failure.gist not in errors:
                    errors.add(tried.fault.failure.gist)
                    waiting.insert(len(waiting) if is_founded else 0, self._guesses(tried))
                    tries += is_founded
        return None

    def _guesses(self, tried: Tried) -> Iterator[tuple[Limits, bool]]:
        assert tried.fault
        facts, limits = tried.facts, tried.resolution.limits
        founded = self._guesser.from_remedies(facts, limits, tried.fault.causes)
        # A suspect that is brought to the project's day is as good as a rule's word.
        others = self._guesser.from_suspects(facts, limits, tried.fault)
        return itertools.chain(
            ((item, True) for item in founded), ((item, _keeps_days(item, limits)) for item in others)
        )

    def _fetch(self, resolution: Resolution) -> tuple[Resolution, Draft]:
        while True:
            try:
                draft = drafted(self._base, resolution, self._resolver.wanted, self._goal.lines)
                return resolution, staged(draft, self._workspace, self._resolver.wanted, self._compiled)
            except NeedsWheel as lack:
                try:
                    resolution = self._resolver.resolve(self._resolver.with_wheel_of(lack.output, resolution.limits))
                except Refused:
                    self._resolver.wheels_only.discard(lack.output)

    def _try(self, resolution: Resolution, may_change: bool = True) -> Tried:
        """The linker and the other rules speak first, since they take a fraction of the time that imports do."""
        workspace, goal = self._workspace, self._goal
        resolution, draft = self._fetch(resolution)
        is_new = resolution.versions not in self._seen
        if is_new:
            self._seen.append(resolution.versions)
        workspace.tell(say("install.proving"))
        self._trial.show(draft)
        snapshot = take_snapshot(
            Request(self._trial.python, goal.entry), draft.facts.matrices, workspace.environ, _SECTIONS
        )
        facts = Facts(snapshot.with_section("project", workspace.facts.snapshot.project), draft.facts.matrices)
        names = list(dict.fromkeys(item.name for item in self._resolver.wanted.requirements))
        involved = closure(facts, names) | draft.touched
        found = [item for item in alarms(facts, goal.ignore) if involved & set(item.packages[:3])]
        certain = [
            item
            for item in found
            if (item.severity == "error" or not item.proof) and not is_among(item, self._alarms_today)
        ]
        guesses = self._guesser.from_remedies(facts, resolution.limits, certain)
        for limits in (
            (*with_undeclared(facts, resolution.limits, goal.uses), *guesses) if is_new and may_change else ()
        ):
            try:
                other = self._resolve(limits)
            except Refused:
                continue
            if other.versions not in self._seen and len(other.broken) <= len(resolution.broken):
                try:
                    return self._try(other)
                except Refused:
                    return self._try(resolution)
        proofs = [
            *project_proofs(facts, goal.uses, names, goal.is_entry_named),
            *(command_proof(facts, goal.entry) if goal.entry and not script_of(goal.entry) else ()),
            *goal.proofs,
            *(Proof(item.proof, item.proof.partition("\n")[0]) for item in found if item.proof),
            *self._bystanders(draft, resolution),
        ]
        return self._prove(Tried(resolution, draft, facts), proofs)

    def _bystanders(self, draft: Draft, resolution: Resolution) -> list[Proof]:
        """The packages that depend on what changes, but for those whose requirements are known to be left unmet."""
        facts = self._workspace.facts
        dependents = {need.dependent.name for name in draft.touched for need in facts.needs_on(name)}
        project = closure(facts, (item.name for item in self._resolver.wanted.requirements)) - self._resolver.held
        names = sorted(dependents - draft.touched - project - {need.dependent.name for need in resolution.broken})
        return [proof for name in names[:_MOST_BYSTANDERS] for proof in module_proof(facts, name, is_bystander=True)]

    def _prove(self, tried: Tried, proofs: Sequence[Proof]) -> Tried:
        distinct: dict[str, Proof] = {}
        for proof in proofs:
            distinct.setdefault(proof.code, proof)
        waiting = [proof for proof in distinct.values() if proof.code not in self._given_up]
        prover = self._prover = Prover(self._workspace, self._trial.python)
        passed: list[Proof] = []
        while waiting and (failed := prover.first_failing([proof.code for proof in waiting])):
            index, failure = failed
            proof = waiting[index]
            passed += waiting[:index]
            is_alone = proof.where or index == 0
            fails_today = proof.is_bystander and self._today.failure(proof.code)
            if not fails_today and (is_alone or prover.failure(proof.code)):
                fault = diagnose(tried.facts, proof, failure, self._goal.ignore)
                return tried._replace(passed=tuple(passed), fault=fault)
            waiting = waiting[index + 1 :]
        return tried._replace(passed=(*passed, *waiting))


def _is_further(tried: Tried, start: Tried) -> bool:
    assert start.fault
    return tried.fault is None or tried.fault.proof not in (*start.passed, start.fault.proof)


def _keeps_days(new: Limits, old: Limits) -> bool:
    return new.day == old.day and all(old.day_of(name) == day for name, day in new.own_days.items())
