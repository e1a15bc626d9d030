"""Makes a Snapshot smaller while keeping what the rules read."""

from __future__ import annotations

import functools
import re
from typing import Any, Collection, Iterable, Iterator, Mapping

from envcheck.formats.requirements import extras_named
from envcheck.formats.versions import normalise_name
from envcheck.model.distribution import Distribution
from envcheck.model.log import Log
from envcheck.model.sections import Coverage
from envcheck.model.snapshot import Snapshot
from envcheck.model.text import say
from envcheck.report.rewriting import Replacement, replaced_in_log, rewritten
from envcheck.rules.facts import Facts

GAP = "[...]\n"
_ALARMING = re.compile(r"Error|Exception|ERROR|error:|WARN|Warning|Fatal|fault|Killed|failed")
_HEAD_LINES = 20
# Leaving out a package or one of its requirements would change the findings, and a log is cut by its own method.
_KEPT_WHOLE = ("distributions", "log")


def without_unused_extras(facts: Facts) -> Snapshot:
    """Most requirement lines belong to extras that nothing installed asks for."""
    asked = {(need.requirement.name, extra) for need in facts.needs for extra in need.requirement.extras}
    asked |= {(name, extra) for name in facts.installed for extra in facts.project_extras(name)}
    failing = {frame.package for failure in facts.snapshot.log.failures for frame in failure.frames}

    def trimmed(distribution: Distribution) -> Distribution:
        # For these, rules ask whether an import is declared at all.
        if distribution.is_egg or distribution.is_editable or failing & set(distribution.modules):
            return distribution
        unused = [line for line in distribution.requires if _is_unused(distribution.name, line, asked)]
        # One stays, to show that it has extras.
        dropped = set(unused[1:]) - set(unused[:1])
        return distribution._replace(requires=tuple(line for line in distribution.requires if line not in dropped))

    return facts.snapshot._replace(distributions=tuple(map(trimmed, facts.snapshot.distributions)))


def _is_unused(name: str, line: str, asked: Collection[tuple[str, str]]) -> bool:
    extras = extras_named(line)
    return bool(extras) and not any((name, normalise_name(extra)) in asked for extra in extras)


def _spans_by_priority(log: Log, quoted: Collection[str]) -> Iterator[tuple[int, int]]:
    """Ranges of the text: what findings quote, the failures, other alarming lines, the head, then from the end."""
    lines = [match.span() for match in re.finditer(r".*\n|.+", log.text)]
    for words in quoted:
        position = log.text.find(words)
        if position >= 0:
            yield position, position + len(words)
    distinct = {(failure.kind, re.sub(r"\d+", "", failure.message)): failure for failure in reversed(log.failures)}
    failures = sorted(distinct.values())
    yield from ((failure.start, failure.end) for failure in (*failures[:3], *failures[:2:-1]))
    alarming = {re.sub(r"\d+", "", log.text[start:end]): (start, end) for start, end in lines[::-1]}
    yield from (span for words, span in alarming.items() if _ALARMING.search(words))
    yield from (*lines[:_HEAD_LINES], *reversed(lines))


def shortened_log(log: Log, size: int, quoted: Collection[str] = ()) -> Log:
    """About `size` characters of it, in whole lines unless they are very long."""
    text = log.text
    if len(text) <= size:
        return log
    kept = bytearray(len(text))
    room = size
    for start, end in _spans_by_priority(log, quoted):
        line_end = text.find("\n", max(end - 1, start), end + 300)
        start = max(text.rfind("\n", max(start - 300, 0), start) + 1, start - 300)
        end = line_end + 1 if line_end >= 0 else min(end + 300, len(text))
        cost = kept.count(0, start, end)
        if 0 < cost <= room - len(GAP):
            kept[start:end] = b"\1" * (end - start)
            room -= cost + len(GAP)
    return with_only(log, [match.span() for match in re.finditer(rb"\x01+", kept)])


def with_only(log: Log, spans: Iterable[tuple[int, int]]) -> Log:
    """A gap takes the place of all other text, and a failure that loses any of its own goes."""
    kept = bytearray(len(log.text))
    for start, end in spans:
        kept[start:end] = b"\1" * (end - start)
    whole = tuple(failure for failure in log.failures if not kept.count(0, failure.start, failure.end))
    gaps = [Replacement(*match.span(), GAP) for match in re.finditer(rb"\0+", kept)]
    return replaced_in_log(log._replace(failures=whole), gaps)


def _first_items(value: Any, count: int) -> Any:
    if isinstance(value, Log):
        return value
    if hasattr(value, "_fields"):
        return type(value)(*(_first_items(item, count) for item in value))
    if isinstance(value, tuple):
        return tuple(_first_items(item, count) for item in value[:count])
    if isinstance(value, Mapping):
        return {key: _first_items(value[key], count) for key in list(value)[: 10 * count]}
    return value


def within_limits(snapshot: Snapshot, characters: int, items: int, log_size: int, quoted: Collection[str]) -> Snapshot:
    """Cut every string, list and the log to a size. A section that loses anything is marked as partial."""

    def shortened(text: str, path: tuple[str, ...]) -> str:
        if len(text) <= characters:
            return text
        # Paths differ at their ends, and a traceback ends in its error.
        return f"{text[: characters // 2]} [...] {text[-characters // 2 :]}"

    for section in (name for name in Snapshot._fields if snapshot.has(name)):
        before = getattr(snapshot, section)
        shorten_log = functools.partial(shortened_log, size=log_size if section == "log" else characters, quoted=quoted)
        after = rewritten(before if section in _KEPT_WHOLE else _first_items(before, items), shortened, shorten_log)
        if after != before:
            # The list of packages is still complete, and rules depend on knowing that.
            state = snapshot.coverage[section].state if section == "distributions" else "partial"
            snapshot = snapshot.with_section(section, after, Coverage(state, say("saved.shortened")))
    return snapshot
