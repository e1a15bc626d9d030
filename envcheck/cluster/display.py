"""The answer of `envcheck cluster`, as a report and as JSON."""

from __future__ import annotations

from typing import Any, Iterator, Sequence

from envcheck.cluster.gather import Gathered
from envcheck.cluster.member import Member
from envcheck.cluster.merge import Merged, SharedRepair
from envcheck.locales import render
from envcheck.model.result import Result
from envcheck.model.text import Message, say
from envcheck.report.diff import diff_data, difference_blocks
from envcheck.report.document import Block, Bullets, Code, Gap, Heading, Paragraph, Table
from envcheck.report.findings import count_alarms, finding_blocks
from envcheck.report.json import SCHEMA, environment_data, finding_data
from envcheck.report.overview import gpu_words

_NAMES_SHOWN, _ROWS_SHOWN, _REPAIRS_SHOWN = 8, 16, 16


def _where(merged: Merged, nodes: Sequence[str], show_all: bool = True) -> Message:
    if len(nodes) == len(merged.members) > 2:
        return say("cluster.show.every-node", count=len(nodes))
    if show_all or len(nodes) <= _NAMES_SHOWN:
        return say("report.list", items=tuple(nodes))
    return say("cluster.show.some-nodes", names=tuple(nodes[:_NAMES_SHOWN]), count=len(nodes) - _NAMES_SHOWN)


def _row(member: Member, result: Result) -> list[Message]:
    node, interpreter = member.node, member.snapshot.interpreter
    roles = [say(f"cluster.show.{role}") for role, has in (("head", node.is_head), ("here", node.shell)) if has]
    host = say("report.list", items=(*filter(None, [node.hostname]), *roles))
    if not member.has_answered:
        return [member.name, host, say(f"cluster.state.{node.state}"), ""]
    counts = count_alarms(result.findings)
    state = say("cluster.state.faults", **counts) if any(counts.values()) else say("cluster.state.answered")
    gpus = gpu_words(member.snapshot)
    about = (f"{interpreter.executable} ({interpreter.version})", *(gpus if gpus != [say("report.no-gpu")] else ()))
    return [member.name, host, state, say("report.list", items=about)]


def _head(gathered: Gathered, merged: Merged, show_all: bool) -> Iterator[Block]:
    count, python = len(merged.members), gathered.driver.interpreter.executable
    key = "cluster.show.checking" if gathered.address else "cluster.show.from-reports"
    yield Paragraph(say(key, address=gathered.address, count=count, python=python), "strong")
    pairs = list(zip(merged.members, merged.results))
    if count > _ROWS_SHOWN and not show_all:
        pairs = sorted(pairs, key=lambda pair: (not pair[1].fails("error"), not pair[1].fails("warning")))[:_ROWS_SHOWN]
    header = [say(f"cluster.column.{name}") for name in ("node", "host", "state", "environment")]
    yield Table([_row(*pair) for pair in pairs], header)
    if len(pairs) < count:
        yield Paragraph(say("diff.more", count=count - len(pairs)), "dim", indent=2)


def _findings(merged: Merged, show_all: bool) -> Iterator[Block]:
    for finding, nodes, commands in merged.findings:
        title, *rest = finding_blocks(finding, () if finding.is_alarm else commands)
        where = Paragraph(say("cluster.show.on", nodes=_where(merged, nodes, show_all)), "strong", indent=2)
        yield from (Gap(), title, where, *rest)


def _manual(repair: SharedRepair) -> tuple[Message, ...]:
    return (*repair.manual, *([say("cluster.show.restart")] if repair.sets_variables else ()))


def _repairs(merged: Merged, show_all: bool) -> Iterator[Block]:
    said_already = {shared.finding.advice for shared in merged.findings}
    steps = ((each, [step for step in _manual(each) if step not in said_already]) for each in merged.repairs)
    repairs = [(repair, manual) for repair, manual in steps if repair.commands or manual]
    for repair, manual in repairs if show_all else repairs[:_REPAIRS_SHOWN]:
        heading = Heading(say("cluster.show.repair", nodes=_where(merged, repair.nodes)))
        yield from (Gap(), heading, Code(repair.commands, indent=2), Bullets(manual, indent=2))
    if len(repairs) > _REPAIRS_SHOWN and not show_all:
        yield from (Gap(), Paragraph(say("diff.more", count=len(repairs) - _REPAIRS_SHOWN), "dim"))


def _tally(merged: Merged) -> Paragraph:
    counts, total = count_alarms([shared.finding for shared in merged.findings]), len(merged.members)
    names = tuple(dict.fromkeys(gap.skipped.what for gap in merged.gaps))
    if any(counts.values()):
        faulty = sum(result.fails("warning") for result in merged.results)
        words = say("cluster.show.tally", faulty=faulty, total=total, **counts)
        words = say("report.tally-in-part", tally=words, names=names) if names else words
        return Paragraph(words, "error" if counts["errors"] else "warning")
    if names:
        return Paragraph(say("report.healthy-in-part", names=names), "warning")
    return Paragraph(say("cluster.show.healthy", count=len(merged.sides)), "good")


def cluster_blocks(gathered: Gathered, merged: Merged, show_all: bool) -> list[Block]:
    blocks = [*_head(gathered, merged, show_all), *_findings(merged, show_all)]
    if len(merged.sides) > 1:
        key = "cluster.show.differences" if merged.differences else "cluster.show.alike"
        blocks += [Gap(), Paragraph(say(key)), *difference_blocks(merged.sides, merged.differences, show_all)]
    blocks += [*_repairs(merged, show_all), *([Gap()] if merged.gaps else ())]
    for skipped, nodes in merged.gaps:
        what = say("cluster.show.skipped", what=skipped.what, nodes=_where(merged, nodes, show_all))
        blocks.append(Paragraph(say("report.skipped", what=what, why=skipped.why), "dim"))
    return [*blocks, Gap(), _tally(merged)]


def _node_data(member: Member) -> dict[str, Any]:
    node, interpreter = member.node, member.snapshot.interpreter
    return {
        "name": member.name,
        "address": node.address,
        "hostname": node.hostname,
        "head": node.is_head,
        "state": node.state,
        "python": interpreter.executable,
        "python_version": interpreter.version,
    }


def _plan_data(merged: Merged, language: str) -> dict[str, Any]:
    """`commands` may be run anywhere, so it holds only a repair that every node needs. Any other is a manual step."""
    commands: Sequence[str] = ()
    manual: list[Message] = []
    for repair in merged.repairs:
        if len(repair.nodes) == len(merged.members):
            commands, manual = repair.commands, list(_manual(repair))
        else:
            steps = (*repair.commands, *_manual(repair))
            manual += (say("cluster.show.step", nodes=repair.nodes, step=step) for step in steps)
    groups = [
        {
            "nodes": list(repair.nodes),
            "commands": list(repair.commands),
            "manual": [render(step, language) for step in _manual(repair)],
        }
        for repair in merged.repairs
    ]
    return {"commands": list(commands), "manual": [render(step, language) for step in manual], "groups": groups}


def cluster_data(gathered: Gathered, merged: Merged, language: str) -> dict[str, Any]:
    compared = diff_data(merged.sides, merged.differences, language)
    return {
        "schema": SCHEMA,
        "environment": {**environment_data(gathered.driver), "address": gathered.address},
        "nodes": [_node_data(member) for member in merged.members],
        "findings": [
            {**finding_data(finding, commands, language), "nodes": list(nodes)}
            for finding, nodes, commands in merged.findings
        ],
        "plan": _plan_data(merged, language),
        "skipped": [
            {"what": skipped.what, "why": render(skipped.why, language), "nodes": list(nodes)}
            for skipped, nodes in merged.gaps
        ],
        **{key: compared[key] for key in ("sides", "differences", "odd_one_out")},
    }
