"""The Snapshot inside a report: JSON, compressed, in base64 between two marks.

A report is a stranger's file. Its size, its unpacked size and its nesting are bounded, and its types are checked.
"""

from __future__ import annotations

import base64
import binascii
import json
import math
import re
import sys
import zlib
from typing import Any, Dict, Mapping, NamedTuple, Tuple

from envcheck.formats.encoding import decode_text
from envcheck.formats.files import open_input
from envcheck.model.codec import decode, encode
from envcheck.model.errors import InputError
from envcheck.model.log import Log
from envcheck.model.saved import Saved
from envcheck.model.sections import Coverage
from envcheck.model.snapshot import FORMAT_VERSION, Snapshot
from envcheck.model.text import Text, say
from envcheck.report.rewriting import rewritten

BEGIN = "envcheck-snapshot-begin"
END = "envcheck-snapshot-end"
LARGEST_FILE = 8 << 20
LARGEST_UNPACKED = 8 << 20
LONGEST_STRING = 20_000
LONGEST_LOG = 1 << 20
_MOST_FAILURES = 2000
_MOST_VALUES = 400_000
_DEEPEST = 24
_LINE = 120
# Without these there is nothing to judge. Any other section that cannot be read is listed as skipped.
_ESSENTIAL = ("interpreter", "distributions")
# A program's output has lines. Anywhere else, a line end could only pass for a line of envcheck's own.
_MULTILINE = {"log", "trials", "startup_errors", "old", "new", "details"}
_VERSION_FIELDS = {"version", "driver", "glibc", "os_version", "cuda", "build", "built_for_torch", "capability"}
# By its name and its stored form, a section as it was read.
SeenSections = Dict[Tuple[str, str], Any]


class _StoredReport(NamedTuple):
    snapshot: Mapping[str, Any]
    details: Mapping[str, str] = {}
    envcheck: str = ""


def as_data(saved: Saved) -> dict[str, Any]:
    snapshot = encode(saved.snapshot._replace(origin="live"))
    return {
        "format": FORMAT_VERSION,
        "envcheck": saved.written_by,
        "details": dict(saved.details),
        "snapshot": snapshot,
    }


def pack(saved: Saved) -> list[str]:
    """The lines to embed. Whatever is secret must have been taken out already."""
    content = json.dumps(as_data(saved), separators=(",", ":")).encode("ascii")
    text = base64.b64encode(zlib.compress(content, 9)).decode("ascii")
    return [BEGIN, *(text[start : start + _LINE] for start in range(0, len(text), _LINE)), END]


def _payload(text: str, where: str) -> str:
    """Pasting may change line ends, indent the lines, or quote them with `>`."""
    pieces = [piece.partition(END) for piece in text.split(BEGIN)[1:]]
    payloads = {re.sub(r"[\s>]|&gt;", "", payload) for payload, end, _ in pieces if end}
    if len(payloads) > 1:
        raise InputError(say("saved.several", where=where, count=len(payloads)))
    if not payloads:
        raise InputError(say("saved.cut" if pieces or END in text else "saved.no-snapshot", where=where))
    return payloads.pop()


def _unpack(payload: str, where: str) -> bytes:
    stream = zlib.decompressobj()
    try:
        content = stream.decompress(base64.b64decode(payload, validate=True), LARGEST_UNPACKED + 1)
    except (binascii.Error, ValueError, zlib.error):
        raise InputError(say("saved.damaged", where=where)) from None
    if len(content) > LARGEST_UNPACKED:
        raise InputError(say("saved.too-large", where=where, size=LARGEST_UNPACKED >> 20))
    if not stream.eof:
        raise InputError(say("saved.damaged", where=where))
    return content


def _check_bounds(data: Any, where: str) -> None:
    level, seen = [data], 0
    for _ in range(_DEEPEST):
        seen += len(level)
        numbers = (value for value in level if isinstance(value, (int, float)))
        if seen > _MOST_VALUES or not all(abs(value) < 2**63 and math.isfinite(value) for value in numbers):
            break
        lists = [value for value in level if isinstance(value, list)]
        lists += [list(value.values()) for value in level if isinstance(value, dict)]
        level = [item for items in lists for item in items]
    if level:
        raise InputError(say("saved.unbounded", where=where))


def _document(text: str, where: str) -> Any:
    is_json = text.lstrip().startswith("{") and BEGIN not in text
    try:
        document = json.loads(text if is_json else _unpack(_payload(text, where), where))
    except (ValueError, RecursionError):
        raise InputError(say("saved.damaged", where=where)) from None
    if is_json and "saved" not in document:
        raise InputError(say("saved.no-snapshot", where=where))
    return document["saved"] if is_json else document


def _with_messages(value: Any) -> Any:
    """A message's values have no declared type, so a message among them comes back from JSON as a plain object."""
    if isinstance(value, list):
        return tuple(map(_with_messages, value))
    if not isinstance(value, dict):
        return value
    values = value.get("values")
    inner = {name: _with_messages(item) for name, item in values.items()} if isinstance(values, dict) else {}
    return Text(str(value.get("key", ""))[:100], inner)


def _sanitised(text: str, path: tuple[str, ...]) -> str:
    if path[-1] in _VERSION_FIELDS:
        return re.sub(r"[^\w.+!~:-]", "_", text[:100], flags=re.ASCII).lstrip("-")
    text = text[:LONGEST_STRING]
    return text if _MULTILINE & set(path) else text.replace("\n", " ")


def _consistent(log: Log) -> Log:
    text = log.text[:LONGEST_LOG]
    inside = (failure for failure in log.failures if 0 <= failure.start <= failure.end <= len(text))
    return log._replace(text=text, failures=tuple(inside)[:_MOST_FAILURES])


def _snapshot(data: Mapping[str, Any], where: str) -> Snapshot:
    def part(name: str) -> Any:
        given = {name: data[name]} if name in data else {}
        return getattr(decode(Snapshot, given, f"{where}: snapshot", allow_unknown_keys=True), name)

    sections = [name for name in Snapshot._fields if name not in ("origin", "coverage")]
    snapshot = Snapshot("report")
    for name, coverage in part("coverage").items():
        if name not in sections:
            continue
        try:
            reason = coverage.reason and _with_messages({"key": coverage.reason.key, "values": coverage.reason.values})
            snapshot = snapshot.with_section(name, part(name), coverage._replace(reason=reason))
        except InputError as error:
            if name in _ESSENTIAL:
                raise
            unreadable = Coverage("unavailable", say("saved.unreadable-section", cause=error.text))
            snapshot = snapshot.with_section(name, getattr(snapshot, name), unreadable)
    if not any(map(snapshot.has, sections)):
        raise InputError(say("saved.no-snapshot", where=where))
    return snapshot


def parse_saved(text: str, where: str, seen: SeenSections | None = None) -> Saved:
    """From a report in any of its formats, with any text around it.

    The reports of like machines have most sections in common. Given one `seen`, each is read and kept only once.
    """
    document = _document(text, where)
    _check_bounds(document, where)
    version = document.get("format") if isinstance(document, dict) else None
    if type(version) is not int or version < 1:
        raise InputError(say("saved.damaged", where=where))
    if version > FORMAT_VERSION:
        raise InputError(say("saved.newer", where=where, found=version, known=FORMAT_VERSION))
    stored = decode(_StoredReport, document, where, allow_unknown_keys=True)
    keys = {} if seen is None else {name: (name, repr(data)) for name, data in stored.snapshot.items()}
    known = {name: seen[key] for name, key in keys.items() if seen and key in seen}
    unread = {name: data for name, data in stored.snapshot.items() if name not in known}
    saved = rewritten(Saved(_snapshot(unread, where), stored.details, stored.envcheck), _sanitised, _consistent)
    snapshot = saved.snapshot._replace(**{name: known[name] for name in known if saved.snapshot.has(name)})
    if seen is not None:
        seen.update({key: getattr(snapshot, name) for name, key in keys.items() if snapshot.has(name)})
    return saved._replace(snapshot=snapshot)


def holds_snapshot(text: str) -> bool:
    return BEGIN in text or END in text or (text.lstrip().startswith("{") and '"saved"' in text)


def read_text(path: str) -> str:
    """Of a file, or of standard input for `-`."""
    try:
        if path == "-" and sys.stdin is not None:
            content = sys.stdin.buffer.read(LARGEST_FILE + 1)
        else:
            with open_input(path) as file:
                content = file.read(LARGEST_FILE + 1)
    except (OSError, ValueError) as error:
        raise InputError(say("input.unreadable", where=path, cause=getattr(error, "strerror", error))) from None
    if len(content) > LARGEST_FILE:
        raise InputError(say("saved.too-large", where=path, size=LARGEST_FILE >> 20))
    return decode_text(content)


def load_saved(path: str) -> Saved:
    return parse_saved(read_text(path), path)


def load_snapshot(path: str) -> Snapshot:
    return load_saved(path).snapshot
