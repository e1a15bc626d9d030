"""The body of a report: each finding as what, evidence and what to do; then the plan."""

from __future__ import annotations

from typing import Iterator, Sequence

from envcheck.model.finding import Finding
from envcheck.model.remedy import Require
from envcheck.model.result import Result
from envcheck.model.snapshot import Snapshot
from envcheck.model.text import Text, first_few, say
from envcheck.report.document import Block, Bullets, Code, Gap, Heading, Paragraph
from envcheck.report.overview import overview

_EVIDENCE_SHOWN = 8


def finding_title(finding: Finding) -> Paragraph:
    label = say("report.label", severity=say(f"report.severity.{finding.severity}"), id=finding.id)
    return Paragraph(finding.summary, finding.severity, label, rule_id=finding.id)


def finding_blocks(finding: Finding, commands: Sequence[str] = ()) -> Iterator[Block]:
    yield finding_title(finding)
    yield Bullets(first_few(finding.evidence, _EVIDENCE_SHOWN), "dim", indent=2)
    yield Paragraph(finding.advice, indent=2)
    yield Code(commands, indent=4)


def findings_blocks(result: Result) -> Iterator[Block]:
    has_cause = any(finding.explains for finding in result.findings)
    group = None
    for finding, commands in zip(result.findings, result.plan.commands_by_finding):
        yield Gap()
        if has_cause and finding.explains != group:
            group = finding.explains
            yield Heading(say("report.cause" if group else "report.also-seen"))
        # The commands of errors and warnings are in the plan.
        yield from finding_blocks(finding, () if finding.is_alarm else commands)


def plan_blocks(result: Result) -> Iterator[Block]:
    plan = result.plan
    said_already = {finding.advice for finding in result.findings}
    manual = [step for step in plan.manual if step not in said_already]
    if plan.commands or manual:
        yield from (Gap(), Heading(say("report.plan")), Code(plan.commands, indent=2), Bullets(manual, indent=2))


def skipped_blocks(result: Result) -> Iterator[Block]:
    if result.skipped:
        yield Gap()
    for item in result.skipped:
        yield Paragraph(say("report.skipped", what=item.what, why=item.why), "dim")


def _covered(snapshot: Snapshot) -> Text:
    """That nothing is wrong is a claim, so it says how far it goes."""
    if not snapshot.has("imports"):
        return say("report.healthy")
    entry, is_deep = snapshot.imports.entry, snapshot.has("trials")
    rest = say(f"linked.left.{'entry' if entry else 'no-entry'}{'-deep' if is_deep else ''}", entry=entry)
    if snapshot.imports.unfinished and not entry:
        rest = say("linked.unfinished", names=snapshot.imports.unfinished, rest=rest)
    return say("linked.covered", modules=snapshot.imports.modules, rest=rest)


def count_alarms(findings: Sequence[Finding]) -> dict[str, int]:
    """How many `errors` and `warnings` there are."""
    return {f"{kind}s": sum(finding.severity == kind for finding in findings) for kind in ("error", "warning")}


def tally(result: Result) -> Iterator[Block]:
    counts = count_alarms(result.findings)
    names = tuple(dict.fromkeys(item.what for item in result.skipped))
    if any(counts.values()):
        key = "report.tally-fix" if result.plan.commands and result.snapshot.origin == "live" else "report.tally"
        words = say(key, **counts)
        words = say("report.tally-in-part", tally=words, names=names) if names else words
        yield from (Gap(), Paragraph(words, "error" if counts["errors"] else "warning"))
    elif not result.snapshot.has("log"):
        words = say("report.healthy-in-part", names=names) if names else _covered(result.snapshot)
        yield from (Gap(), Paragraph(words, "warning" if names else "good"))


def result_blocks(result: Result) -> list[Block]:
    parts = (findings_blocks, plan_blocks, skipped_blocks, tally)
    return [*overview(result.snapshot), *(block for part in parts for block in part(result))]


def _mends_a_package(result: Result) -> bool:
    """By installing releases. A package that fails on one of them often fails on the next too."""
    installs = any(isinstance(remedy, Require) for remedy in result.plan.remedies)
    return installs and any(frame.package for failure in result.snapshot.log.failures for frame in failure.frames)


def explanation_blocks(result: Result, unrecognised: Text) -> list[Block]:
    """The usual report, which must not stay silent where nothing explains the text."""
    blocks, snapshot = result_blocks(result), result.snapshot
    if snapshot.origin == "log" and _mends_a_package(result):
        return [*blocks, Gap(), Paragraph(say("logs.first-fault-only"))]
    if any(finding.explains or finding.is_alarm for finding in result.findings):
        return blocks
    if snapshot.origin == "log" and snapshot.distributions:
        verdict = say("logs.list-is-sound", count=len(snapshot.distributions))
    else:
        verdict = say("logs.nothing-wrong") if any(finding.quote for finding in result.findings) else unrecognised
    return [*blocks, Gap(), Paragraph(verdict)]
