"""Repairs in rounds, since one fault can hide the next. A round that does harm, or no good, is taken back."""

from __future__ import annotations

import os
from typing import Mapping, NamedTuple, Sequence

from envcheck.checker import Request, take_snapshot, with_assumed_hardware
from envcheck.explainer.causes.guesses import OF_MISMATCH
from envcheck.explainer.run.last_run import forget_last_failure, load_last_failure
from envcheck.fix.apply.journal import Journal
from envcheck.fix.apply.scheme import locked
from envcheck.fix.apply.transaction import fetch_all, prepare, require_room
from envcheck.fix.bounds import bounds_of, record_bounds
from envcheck.fix.dated.entry_code import script_of
from envcheck.fix.dated.proofs import import_proofs
from envcheck.fix.dated.repair import DatedRepairs
from envcheck.fix.dated.trial_env import keep_bytecode
from envcheck.fix.dialogue import Dialogue, FixOutcome, Status, agrees
from envcheck.fix.display import plan_blocks
from envcheck.fix.evidence import Evidence, EvidenceCollector
from envcheck.fix.pins import ProjectPins
from envcheck.fix.recovery import finish_or_undo_interrupted, locate
from envcheck.fix.rehearse.draft import Draft, Repair
from envcheck.fix.rehearse.permission import Permission
from envcheck.fix.rehearse.proposal import History, Proposal, Proposer, RepairObstacle
from envcheck.fix.rehearse.rehearsal import ProofFailure, Prover, watched_modules
from envcheck.fix.resolve.installer import Refused
from envcheck.fix.resolve.resolution import owned_by_conda
from envcheck.fix.resolve.workspace import Workspace, open_workspace
from envcheck.fix.safeguards import all_or_nothing, import_own_dependencies
from envcheck.knowledge.store import Matrices
from envcheck.model.bounds import ProvedBounds
from envcheck.model.errors import EnvcheckError, InputError
from envcheck.model.finding import Finding
from envcheck.model.remedy import Require
from envcheck.model.snapshot import Snapshot
from envcheck.model.text import Message, say
from envcheck.plan.ownership import is_closed_by_os
from envcheck.report.overview import title
from envcheck.rules.facts import Facts

_MOST_ROUNDS = 20


class FixJob(NamedTuple):
    request: Request
    matrices: Matrices
    permission: Permission = Permission()
    # None: use the last failure that `envcheck run` kept.
    log: str | None = None
    dry_run: bool = False
    # The packages that may leave the project's ranges.
    movable_pins: frozenset[str] = frozenset()


def run_fix(job: FixJob, dialogue: Dialogue, environ: Mapping[str, str] = os.environ) -> FixOutcome:
    interpreter, scheme = locate(job.request, environ)
    import_own_dependencies()
    pins = ProjectPins(job.request, job.matrices, environ, job.movable_pins)
    with locked(scheme):
        finish_or_undo_interrupted(scheme, dialogue, job.dry_run)
        facts = Facts(pins.attach(_look(job, dialogue, environ)), job.matrices)
        dialogue.show([title(facts.snapshot), *pins.blocks(facts)])
        absent = sorted(job.permission.keep - set(facts.installed))
        if absent:
            raise InputError(say("fix.keep-absent", names=tuple(absent)))
        log = load_last_failure(interpreter.prefix, environ) if job.log is None else job.log
        with open_workspace(facts, scheme, environ, dialogue.tell, in_home=not job.dry_run) as workspace:
            outcome = _Rounds(job, dialogue, workspace, log or "", pins).run()
    if outcome.status == "changed" and job.log is None and not outcome.result.fails("warning"):
        forget_last_failure(interpreter.prefix, environ)
    return outcome


def _look(job: FixJob, dialogue: Dialogue, environ: Mapping[str, str]) -> Snapshot:
    if job.request.deep:
        dialogue.tell(say("fix.importing"))
    return take_snapshot(job.request.of_real_machine(), job.matrices, environ)


class _Rounds:
    def __init__(self, job: FixJob, dialogue: Dialogue, workspace: Workspace, log: str, pins: ProjectPins) -> None:
        self._pins = pins
        self._job = job
        self._dialogue = dialogue
        self._workspace = workspace
        self._collector = EvidenceCollector(job.matrices, job.permission)
        self._prover = Prover(workspace)
        self._evidence = self._collector.first(workspace.facts.snapshot, log, self._prover)
        self._dated = DatedRepairs(workspace, job.permission, job.request.entry, log)
        self._history = History()
        self._journal: Journal | None = None
        self._repairs: list[Repair] = []
        self._failed: dict[str, ProofFailure] = {}
        self._sizes: dict[str, int] = {}
        self._obstacles: list[RepairObstacle] = []
        self._failed_repairs: list[RepairObstacle] = []
        # After a round of several repairs has failed, they are made one at a time, to find which.
        self._singly = False

    def run(self) -> FixOutcome:
        try:
            for _ in range(_MOST_ROUNDS):
                ended = self._round()
                if ended:
                    return ended
            return self._outcome("unchanged")
        except EnvcheckError as error:
            if not self._repairs:
                raise
            raise InputError(say("fix.stopped-part-way", cause=error.text)) from None

    def _round(self) -> FixOutcome | None:
        job, workspace = self._job, self._workspace
        findings = [finding for finding in self._evidence.findings if self._is_worth_repairing(finding)]
        if not job.dry_run and any(self._has_automatic_remedy(finding) for finding in findings):
            workspace.scheme.require_writable()
        proposal = self._dated.before_smaller_repairs(findings, self._prover) or self._propose(findings)
        if not proposal.draft.repairs:
            proposal = self._dated.as_last_resort(self._evidence.findings, self._prover) or proposal
        draft, self._obstacles = proposal.draft, list(proposal.obstacles)
        if not draft.repairs:
            return None if self._release_pins() else self._outcome("unchanged")
        self._sizes.update(workspace.download_sizes(draft.fetches.values()))
        self._dialogue.show(plan_blocks(draft.repairs, self._sizes, proposal.deferred, owned_by_conda(workspace.facts)))
        require_room(draft, workspace)
        if job.dry_run:
            return self._outcome("planned")._replace(repairs=draft.repairs)
        if not agrees(self._dialogue, say("fix.ask.apply")):
            return self._outcome("declined")
        try:
            self._carry_out(draft)
        except Refused as refusal:
            self._note_failed(draft, refusal.text)
        finally:
            workspace.discard_staged()
        return None

    def _propose(self, findings: Sequence[Finding]) -> Proposal:
        proposer = Proposer(self._workspace, self._prover, self._job.permission, self._history)
        return proposer.propose(findings, self._evidence.log_only, self._singly)

    def _release_pins(self) -> bool:
        """Whether the user has let go of a pin that stood in a repair's way."""
        workspace, job = self._workspace, self._job
        stuck = [finding for finding in self._evidence.findings if any(o.finding == finding for o in self._obstacles)]
        declined = self._pins.release_if_agreed(workspace, stuck, self._propose, self._dialogue, not job.dry_run)
        for obstacle in declined or ():
            self._obstacles.insert([other.finding for other in self._obstacles].index(obstacle.finding), obstacle)
        if declined is None:
            workspace.facts = Facts(self._pins.attach(workspace.facts.snapshot), job.matrices)
        return declined is None

    def _has_automatic_remedy(self, finding: Finding) -> bool:
        is_closed = is_closed_by_os(self._workspace.facts)
        return not is_closed and any(map(self._job.permission.is_automatic, finding.remedies))

    def _is_worth_repairing(self, finding: Finding) -> bool:
        """A reported break whose own proof passes is not happening here."""
        is_testable = finding.id == "known-break" and finding.severity == "warning" and finding.proof
        return finding.is_alarm and not (is_testable and self._prover.failure(finding.proof) is None)

    def _carry_out(self, draft: Draft) -> None:
        workspace = self._workspace
        fetch_all(draft, workspace)
        require_room(draft, workspace)
        findings = (*(repair.finding for repair in draft.repairs), *self._evidence.log_only)
        tried = {finding.proof: self._prover.failure(finding.proof) for finding in findings if finding.proof}
        failed = {proof: failure for proof, failure in tried.items() if failure}
        working = self._prover.working(watched_modules(workspace.facts, draft.touched, but=draft.removals))
        with all_or_nothing(workspace.scheme, self._journal, self._dialogue) as journal:
            self._dialogue.tell(say("fix.applying"))
            changes = draft.changes_since(workspace.facts, sorted(draft.touched))
            journal.apply(changes, prepare(draft, workspace, journal))
            self._dialogue.tell(say("fix.checking-again"))
            prover = Prover(workspace)
            broken = prover.first_broken(working)
            if broken:
                raise Refused(say("fix.would-break", module=broken[0], error=broken[1].gist))
            snapshot = self._pins.attach(_look(self._job, self._dialogue, workspace.environ))
            evidence = self._collector.after(
                snapshot, self._evidence, draft, failed, prover, self._next_failure(snapshot, draft, prover)
            )
            for repair in draft.repairs:
                self._require_effect(repair.finding, evidence, failed, prover)
        keep_bytecode(workspace, journal.record.steps)
        self._journal, self._evidence, self._prover = journal, evidence, prover
        workspace.facts = Facts(snapshot, self._job.matrices)
        self._failed.update(failed)
        self._repairs += draft.repairs
        required = (remedy for repair in draft.repairs for remedy in repair.remedies if isinstance(remedy, Require))
        self._history = History(
            (*self._history.required, *required),
            self._history.tried | {repair.remedies for repair in draft.repairs if not repair.rehearsed},
            self._history.removed | draft.removals,
        )

    def _next_failure(self, snapshot: Snapshot, draft: Draft, prover: Prover) -> str:
        """What the entry's imports fail on now, which the fault just repaired may have hidden."""
        script = script_of(self._job.request.entry or "") if not any(repair.day for repair in draft.repairs) else ""
        codes = import_proofs(Facts(snapshot, self._job.matrices), [script] if script and draft.fetches else [])
        failed = prover.first_failing(codes) if codes else None
        return failed[1].output if failed and any(kind in failed[1].output for kind in OF_MISMATCH) else ""

    def _require_effect(
        self, finding: Finding, now: Evidence, failed: Mapping[str, ProofFailure], prover: Prover
    ) -> None:
        is_reported = any(
            (other.id, other.wording, other.remedies) == (finding.id, finding.wording, finding.remedies)
            for other in now.findings
        )
        if finding.proof in failed:
            failure = prover.failure(finding.proof)
            is_same = failure is not None and failure.gist == failed[finding.proof].gist
            if is_same and (is_reported or finding in self._evidence.log_only):
                raise Refused(say("fix.still-fails", error=failed[finding.proof].gist))
        elif finding.proof:
            failure = prover.failure(finding.proof)
            if failure:
                raise Refused(say("fix.still-fails", error=failure.gist))
        elif is_reported:
            raise Refused(say("fix.would-remain"))

    def _note_failed(self, draft: Draft, why: Message) -> None:
        self._dialogue.tell(why)
        if len(draft.repairs) > 1:
            self._singly = True
            return
        (repair,) = draft.repairs
        self._failed_repairs.append(RepairObstacle(repair.finding, repair.remedies, why, has_failed=True))
        self._history = self._history._replace(tried=self._history.tried | {repair.remedies})

    def _outcome(self, status: Status) -> FixOutcome:
        job, evidence = self._job, self._evidence
        shown = with_assumed_hardware(evidence.snapshot, job.request, job.matrices)
        remaining = {(finding.id, finding.packages) for finding in evidence.findings}
        failed_repairs = [
            item for item in self._failed_repairs if (item.finding.id, item.finding.packages) in remaining
        ]
        proved = frozenset(proof for proof in self._failed if self._prover.failure(proof) is None)
        facts = self._workspace.facts
        sound = (repair for repair in self._repairs if repair.finding.proof not in self._failed.keys() - proved)
        obstacles = (*failed_repairs, *self._obstacles)
        return FixOutcome(
            "changed" if self._repairs else status,
            self._collector.result(evidence, shown, [item.remedies for item in obstacles if item.has_failed]),
            tuple(self._repairs),
            proved,
            frozenset(self._failed) - proved,
            obstacles,
            self._sizes,
            self._journal.folder if self._journal else "",
            record_bounds(self._journal, bounds_of(sound, facts), facts) if self._journal else ProvedBounds(),
            self._pins.moved(facts),
        )
