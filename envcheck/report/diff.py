"""The differences between environments, as a report and as JSON."""

from __future__ import annotations

from typing import Any, Iterator, Sequence

from envcheck.locales import render
from envcheck.model.text import Message, Text, say
from envcheck.report.differences import Difference, Side, blame, odd_one_out
from envcheck.report.document import Block, Bullets, Gap, Heading, Paragraph
from envcheck.report.json import without_findings

_SHOWN = {"likely": 40, "possible": 15, "unlikely": 5}
_LONGEST_VALUE = 100
_LABELS_SHOWN = 3
_VALUES_SHOWN = 12


def _name(difference: Difference) -> Message:
    if difference.finding:
        return say("diff.finding", id=difference.finding.id, summary=difference.finding.summary)
    return say(f"diff.machine.{difference.name}") if difference.kind == "machine" else difference.name


def _value(difference: Difference, value: str | None) -> Message:
    if value is None:
        return say("diff.unknown")
    if not value:
        return say(f"diff.absent.{difference.kind}")
    if difference.finding:
        return say(f"report.severity.{value}")
    if len(value) <= _LONGEST_VALUE or difference.kind != "variable":
        return value
    # Of a long search path, only the entries that are not on every side.
    everywhere = set.intersection(*(set(other.split(":")) for other in difference.values if other))
    return ":".join(["...", *(entry for entry in value.split(":") if entry not in everywhere)])[: 3 * _LONGEST_VALUE]


def _line(sides: Sequence[Side], difference: Difference) -> Text:
    groups: dict[str | None, list[Message]] = {}
    for side, value in zip(sides, difference.values):
        groups.setdefault(value, []).append(side.label)
    ordered = sorted(groups.items(), key=lambda group: len(group[1]))
    parts = []
    # Of very many values, the rarest and the commonest.
    for value, labels in [*ordered[:-1][: _VALUES_SHOWN - 1], ordered[-1]]:
        where = tuple(labels) if len(labels) <= _LABELS_SHOWN else say("diff.many", count=len(labels))
        parts.append(say("diff.value", value=_value(difference, value), where=where))
    if len(ordered) > _VALUES_SHOWN:
        parts.append(say("report.more", count=len(ordered) - _VALUES_SHOWN))
    return say("diff.line", name=_name(difference), values=tuple(parts))


def _conclusions(sides: Sequence[Side], found: Sequence[Difference]) -> Iterator[Text]:
    odd = odd_one_out(found)
    if odd is not None:
        names = tuple(_name(each) for each in found if each.odd_side == odd and not each.finding)[:3]
        yield say("diff.odd", label=sides[odd].label, names=names or found[0].name)
    elif len(sides) > 2 and found:
        yield say("diff.no-odd")
    facts = [each for each in found if not each.finding and each.likelihood != "unlikely"] or found
    # A finding about the GPU may be all that differs on the system's side.
    of_system = [each for each in facts if each.is_of_system] or [each for each in found if each.is_of_system]
    system = tuple(map(_name, of_system))[:3]
    others = tuple(_name(each) for each in facts if not each.is_of_system)[:3]
    yield say(f"diff.blame.{blame(sides, found)}", system=system, others=others)
    for side in (side for side in sides if not side.snapshot.is_complete("distributions")):
        yield say("diff.partial", label=side.label)


def difference_blocks(sides: Sequence[Side], found: Sequence[Difference], show_all: bool) -> list[Block]:
    blocks: list[Block] = []
    for likelihood, limit in _SHOWN.items():
        lines = [_line(sides, difference) for difference in found if difference.likelihood == likelihood]
        if len(lines) > limit + 1 and not show_all:
            lines[limit:] = [say("diff.more", count=len(lines) - limit)]
        if lines:
            blocks += [Gap(), Heading(say(f"diff.{likelihood}")), Bullets(lines, indent=2)]
    return blocks


def diff_blocks(sides: Sequence[Side], found: Sequence[Difference], show_all: bool) -> list[Block]:
    title = Paragraph(say("diff.title", labels=tuple(side.label for side in sides)), "strong")
    return [title, *difference_blocks(sides, found, show_all), Gap(), *map(Paragraph, _conclusions(sides, found))]


def diff_data(sides: Sequence[Side], found: Sequence[Difference], language: str) -> dict[str, Any]:
    odd = odd_one_out(found)
    listed = [
        {
            "kind": difference.kind,
            "name": difference.name,
            "summary": render(_line(sides, difference), language),
            "values": list(difference.values),
            "likelihood": difference.likelihood,
            "weight": difference.weight,
            "system": difference.is_of_system,
        }
        for difference in found
    ]
    return {
        **without_findings(),
        "sides": [side.label for side in sides],
        "differences": listed,
        "odd_one_out": None if odd is None else sides[odd].label,
        "blame": blame(sides, found),
        "conclusions": [render(line, language) for line in _conclusions(sides, found)],
    }
