"""The plan and the outcome of `fix`, as blocks to print and as JSON."""

from __future__ import annotations

from typing import Any, Collection, Iterator, Mapping, Sequence

from envcheck import invocation
from envcheck.fix.apply.steps import Change, JournalRecord
from envcheck.fix.apply.transaction import megabytes
from envcheck.fix.bounds import bounds_blocks
from envcheck.fix.dialogue import FixOutcome
from envcheck.fix.rehearse.draft import Repair
from envcheck.fix.rehearse.proposal import RepairObstacle
from envcheck.formats.shell import command_line
from envcheck.locales import render
from envcheck.model.finding import Finding
from envcheck.model.remedy import DropLine, EditSource, FindRelease, Quarantine, Remedy, Require, RewriteShebang
from envcheck.model.text import Message, Text, first_few, say
from envcheck.plan.commands import unified_diff
from envcheck.report import findings as report
from envcheck.report.document import Block, Bullets, Gap, Heading, Paragraph

_FILE_ACTIONS = {Quarantine: "quarantine", DropLine: "drop-line", RewriteShebang: "rewrite-shebang", EditSource: "edit"}
_FILES_SHOWN = 12


def describe_change(change: Change, size: int = 0, from_conda: Collection[str] = ()) -> Text:
    kind = "reinstall" if change.old == change.new else "move" if change.old and change.new else ""
    text = say(f"fix.change.{kind or ('install' if change.new else 'remove')}", **change._asdict())
    text = say("fix.change.from-conda", change=text) if change.name in from_conda else text
    return say("fix.change.sized", change=text, size=megabytes(size)) if size and change.new else text


def _file_step(remedy: Remedy) -> Text | None:
    if isinstance(remedy, EditSource):
        return say("plan.edit", path=remedy.path, diff=unified_diff(remedy))
    if isinstance(remedy, DropLine):
        return say("fix.change.drop-line", path=remedy.path, line=remedy.line)
    if isinstance(remedy, (Quarantine, RewriteShebang)):
        return say(f"fix.change.{_FILE_ACTIONS[type(remedy)]}", path=remedy.path)
    return None


def _steps(repair: Repair, sizes: Mapping[str, int], from_conda: Collection[str]) -> list[Message]:
    files = list(filter(None, map(_file_step, repair.remedies)))
    return [
        *first_few(files, _FILES_SHOWN),
        *(describe_change(change, sizes.get(change.name, 0), from_conda) for change in repair.changes),
    ]


def plan_blocks(
    repairs: Sequence[Repair], sizes: Mapping[str, int], deferred: Sequence[Finding], from_conda: Collection[str]
) -> list[Block]:
    blocks: list[Block] = [Gap(), Heading(say("fix.heading.plan"))]
    for repair in repairs:
        blocks += [report.finding_title(repair.finding), Bullets(_steps(repair, sizes, from_conda), indent=2)]
        if repair.day:
            key = "fix.dated.plan" if repair.finding.proof else "fix.dated.unproved"
            blocks.append(Paragraph(say(key, day=repair.day), "dim", indent=2))
        blocks += [Paragraph(say("fix.rehearsed"), "dim", indent=2)] if repair.rehearsed else []
    if deferred:
        blocks += [Paragraph(say("fix.deferred"), "dim"), Bullets([item.summary for item in deferred], "dim", indent=2)]
    return [*blocks, Gap()]


def undo_blocks(record: JournalRecord, changes: Sequence[Change]) -> list[Block]:
    steps = [describe_change(change) for change in changes]
    paths = [step.path for step in record.steps if step.action == "replace" or not changes]
    steps += (say("fix.change.restore", path=path) for path in dict.fromkeys(paths))
    return [Heading(say("fix.heading.undo", started=record.started)), Bullets(steps, indent=2), Gap()]


def _obstacle(obstacle: RepairObstacle) -> Message:
    wanted = tuple(remedy.name + remedy.specifier for remedy in obstacle.remedies if isinstance(remedy, Require))
    is_search = any(isinstance(remedy, FindRelease) for remedy in obstacle.remedies)
    return say("fix.obstacle", choice=wanted, why=obstacle.why) if wanted and not is_search else obstacle.why


def _obstacle_blocks(obstacles: Sequence[RepairObstacle]) -> Iterator[Block]:
    if obstacles:
        yield from (Gap(), Heading(say("fix.heading.obstacles")))
    for index, obstacle in enumerate(obstacles):
        if not index or obstacles[index - 1].finding != obstacle.finding:
            yield report.finding_title(obstacle.finding)
        yield Bullets([_obstacle(obstacle)], indent=2)


def _proof_state(repair: Repair, outcome: FixOutcome) -> str:
    if repair.finding.proof in outcome.proved:
        return "proved"
    remaining = (
        finding.id == repair.finding.id and finding.packages == repair.finding.packages
        for finding in outcome.result.findings
    )
    return "unproved" if repair.finding.proof in outcome.disproved or any(remaining) else "checked"


def _repair_blocks(outcome: FixOutcome) -> Iterator[Block]:
    yield from (Gap(), Heading(say("fix.heading.done")))
    for repair in outcome.repairs:
        state = _proof_state(repair, outcome)
        yield Paragraph(repair.finding.summary, "warning" if state == "unproved" else "good", say(f"fix.state.{state}"))
        first, *rest = repair.finding.proof.strip().splitlines() or [""]
        proof = [say("fix.proof", code=first + " ..." * bool(rest))] if state == "proved" else []
        yield Bullets([*(describe_change(change) for change in repair.changes), *proof], "dim", indent=2)


def outcome_blocks(outcome: FixOutcome) -> list[Block]:
    """The plan has been shown already, so a dry run adds only what the plan leaves out."""
    result = outcome.result
    blocks = list(_repair_blocks(outcome)) if outcome.status == "changed" else []
    if outcome.status in ("planned", "declined"):
        by_hand = [say("fix.by-hand")] * (len([f for f in result.findings if f.is_alarm]) > len(outcome.repairs))
        words = [say(f"fix.{outcome.status}"), *(by_hand if outcome.status == "planned" else [])]
        return [*_obstacle_blocks(outcome.obstacles), *map(Paragraph, words)]
    if result.fails("warning"):
        blocks += [Gap(), Heading(say("fix.heading.remaining")), *report.findings_blocks(result)]
        blocks += [*report.plan_blocks(result), *_obstacle_blocks(outcome.obstacles)]
        if any(isinstance(remedy, EditSource) for remedy in result.plan.remedies):
            blocks += [Gap(), Paragraph(say("fix.edit-hint"))]
    blocks += [*report.skipped_blocks(result), Gap()]
    if outcome.moved_pins:
        blocks.append(Bullets([say("project.fix.moved", moves=tuple(pin.description for pin in outcome.moved_pins))]))
    blocks += bounds_blocks(outcome.bounds)
    if outcome.saved:
        blocks.append(Bullets(undo_hint(result.snapshot.interpreter.executable, outcome.saved)))
    return [*blocks, _verdict(outcome)]


def undo_hint(python: str, saved: str) -> list[Message]:
    undo = f"{invocation.command()} {command_line(['fix', '--undo', '--python', python])}"
    return [say("fix.how-to-undo", command=undo), say("fix.how-to-drop", command=command_line(["rm", "-r", saved]))]


def _verdict(outcome: FixOutcome) -> Paragraph:
    counts = report.count_alarms(outcome.result.findings)
    if any(counts.values()):
        key = "fix.verdict.partly" if outcome.status == "changed" else "fix.verdict.not-repaired"
        return Paragraph(say(key, **counts), "error" if counts["errors"] else "warning")
    return Paragraph(say("fix.verdict.repaired" if outcome.status == "changed" else "fix.verdict.healthy"), "good")


def change_data(change: Change) -> dict[str, Any]:
    return {"name": change.name, "from": change.old or None, "to": change.new or None}


def outcome_data(outcome: FixOutcome, language: str) -> dict[str, Any]:
    def about(finding: Finding) -> dict[str, Any]:
        return {"id": finding.id, "packages": list(finding.packages), "summary": render(finding.summary, language)}

    repairs = [
        {
            **about(repair.finding),
            "changes": [
                {**change_data(change), "download_bytes": outcome.sizes.get(change.name) or None}
                for change in repair.changes
            ],
            "files": [
                {"action": _FILE_ACTIONS[type(remedy)], "path": remedy.path}
                for remedy in repair.remedies
                if isinstance(remedy, (Quarantine, DropLine, RewriteShebang, EditSource))
            ],
            "date": repair.day or None,
            "rehearsed": repair.rehearsed,
            "proved": repair.finding.proof in outcome.proved,
        }
        for repair in outcome.repairs
    ]
    obstacles = [{**about(item.finding), "why": render(_obstacle(item), language)} for item in outcome.obstacles]
    return {
        "status": outcome.status,
        "repairs": repairs,
        "obstacles": obstacles,
        "saved": outcome.saved or None,
        "project_files": list(outcome.result.snapshot.project.files),
        "moved_pins": [
            {"name": pin.name, "range": pin.specifier, "file": pin.file, "line": pin.line, "to": version or None}
            for pin, version in outcome.moved_pins
        ],
        "bounds": [bound.name + bound.specifier for bound in outcome.bounds.bounds],
        "bounds_file": outcome.bounds.file if outcome.bounds.bounds else None,
    }
