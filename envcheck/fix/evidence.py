"""What is known to be wrong at one moment. A log describes the past, so only a proof keeps its findings alive."""

from __future__ import annotations

from typing import Iterable, Mapping, NamedTuple, Sequence

from envcheck.checker import findings_of, with_plan
from envcheck.explainer.log.reader import attach_log
from envcheck.fix.rehearse.draft import Draft, is_among
from envcheck.fix.rehearse.permission import Permission
from envcheck.fix.rehearse.rehearsal import ProofFailure, Prover
from envcheck.judge import judge
from envcheck.knowledge.store import Matrices
from envcheck.model.finding import Finding
from envcheck.model.remedy import Remedy, Require
from envcheck.model.result import Result
from envcheck.model.snapshot import Snapshot
from envcheck.rules.engine import in_order
from envcheck.rules.facts import Facts


class Evidence(NamedTuple):
    snapshot: Snapshot
    findings: tuple[Finding, ...]
    # Those of the findings that only a log reports.
    log_only: tuple[Finding, ...] = ()


class EvidenceCollector:
    def __init__(self, matrices: Matrices, permission: Permission) -> None:
        self._matrices = matrices
        self._permission = permission

    def _findings(self, snapshot: Snapshot, log: str = "") -> tuple[Finding, ...]:
        subject = attach_log(snapshot, log, self._matrices) if log else snapshot
        return findings_of(subject, self._matrices, self._permission.ignore)

    def first(self, snapshot: Snapshot, log: str, prover: Prover) -> Evidence:
        return self._combine(snapshot, [log] if log else [], (), prover)

    def after(
        self,
        snapshot: Snapshot,
        earlier: Evidence,
        draft: Draft,
        failed: Mapping[str, ProofFailure],
        prover: Prover,
        log: str,
    ) -> Evidence:
        """`failed` is how each proof failed before the draft was applied. One that still fails is a log too."""
        repaired = [repair.finding for repair in draft.repairs]
        logs, pending = [log], []
        for finding in (*repaired, *earlier.log_only):
            now = prover.failure(finding.proof) if finding.proof in failed else None
            if now and (finding in repaired or now.gist != failed[finding.proof].gist):
                logs.append(now.output)
            elif now or not (finding.proof or _may_be_repaired(finding, draft)):
                pending.append(finding)
        return self._combine(snapshot, dict.fromkeys(filter(None, logs)), pending, prover)

    def _combine(self, snapshot: Snapshot, logs: Iterable[str], pending: Sequence[Finding], prover: Prover) -> Evidence:
        live = self._findings(snapshot)
        facts = Facts(snapshot, self._matrices)
        findings: list[Finding] = []
        for finding in (*(found for log in logs for found in self._findings(snapshot, log)), *pending, *live):
            if not any(_is_same(finding, other) for other in findings):
                findings.append(finding)
        log_only = [finding for finding in findings if not any(_is_same(finding, other) for other in live)]
        past = [finding for finding in log_only if finding.is_alarm and _is_past(facts, finding, prover)]
        current = in_order(finding for finding in findings if finding not in past)
        return Evidence(snapshot, current, tuple(finding for finding in log_only if finding not in past))

    def result(self, evidence: Evidence, shown: Snapshot, failed: Sequence[tuple[Remedy, ...]] = ()) -> Result:
        """`shown` is the evidence's Snapshot with the hardware that the user gave. `failed` stay out of the plan."""
        facts = Facts(shown, self._matrices)
        own, failed_rules = judge(facts, self._permission.ignore)
        findings = in_order((*evidence.log_only, *(f for f in own if not is_among(f, evidence.log_only))))
        return with_plan(facts, findings, failed_rules, self._permission.keep, failed)


def _is_same(one: Finding, other: Finding) -> bool:
    return (one.id, one.packages, one.wording) == (other.id, other.packages, other.wording)


def _may_be_repaired(finding: Finding, draft: Draft) -> bool:
    """For a log's finding that has no proof: nothing can show it again once its kind of fault has been repaired."""
    repaired = (repair.finding for repair in draft.repairs)
    is_of_its_kind = any(other.area == finding.area or other.explains for other in repaired)
    return is_of_its_kind or bool(draft.touched & set(finding.packages))


def _is_past(facts: Facts, finding: Finding, prover: Prover) -> bool:
    if finding.proof:
        return prover.failure(finding.proof) is None
    cures = [remedy for remedy in finding.remedies if isinstance(remedy, Require) and not remedy.build]
    return len(cures) == len(finding.remedies) > 0 and all(facts.has(cure.name, cure.specifier) for cure in cures)
