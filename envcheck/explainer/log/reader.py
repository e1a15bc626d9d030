"""From a file or a pipe to text, and from text to a Snapshot."""

from __future__ import annotations

import codecs
import itertools
import re
import sys
from typing import BinaryIO, Iterator

from envcheck.explainer.log.callees import with_callees
from envcheck.explainer.log.cleaning import clean
from envcheck.explainer.log.excerpt import CUT_MARK, WHOLE_BYTES, Excerpt, bounded
from envcheck.explainer.log.failed_build import find_failed_build
from envcheck.explainer.log.machine import find_host, find_interpreter, find_nvidia, find_vendor
from envcheck.explainer.log.packages import find_distributions
from envcheck.explainer.log.server_start import find_launch
from envcheck.explainer.log.tracebacks import find_failures
from envcheck.formats.encoding import WIDE, find_encoding
from envcheck.formats.files import open_input
from envcheck.knowledge.store import Matrices
from envcheck.model.errors import InputError
from envcheck.model.log import Log
from envcheck.model.sections import COMPLETE, PARTIAL, Coverage
from envcheck.model.snapshot import Snapshot
from envcheck.model.text import Message, say
from envcheck.probes.gpu.ascend.text import find_ascend
from envcheck.probes.gpu.rocm.text import find_rocm

_CHUNK = 1 << 20
_SAMPLE = 8192
_PACKED = (b"\x1f\x8b", b"PK\x03\x04", b"\x28\xb5\x2f\xfd", b"\xfd7zXZ", b"BZh91AY")
_PICTURES = (b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"%PDF-")
_CONTROL = re.compile(rb"\0+|[\x01-\x06\x0e-\x1a\x1c-\x1f]")
# In the heading of a failed task, or before a worker's error. A prefix has it only where it is not the driver's.
_ERROR_OF_OTHER_NODE = re.compile(
    r"\(pid=\d{1,9}, ip=(?!127\.)([\d.]{7,15})(?=, (?:actor_id|repr)=|\)(?:\x1b\[\d{1,2}m)?\r?$)"
    r"|, ip=(?!127\.)([\d.]{7,15})\)[^\n]{0,200}?Error: ",
    re.M,
)
_MOST_NODES = 20


def _is_binary(content: bytes) -> bool:
    # A log that was rotated while open begins with zeros, so those alone do not make it binary.
    sample = content[:_SAMPLE].strip(b"\0")
    return len(_CONTROL.findall(sample)) > max(1, len(sample) // 30)


def _chunks(stream: BinaryIO, where: Message) -> Iterator[bytes]:
    """The stream without zero bytes. UTF-16 becomes UTF-8, so that it can be searched and cut as bytes."""
    first = stream.read(_CHUNK)
    if first.startswith(_PACKED + _PICTURES):
        raise InputError(say("logs.packed" if first.startswith(_PACKED) else "logs.binary", where=where))
    chunks: Iterator[bytes] = itertools.chain([first], iter(lambda: stream.read(_CHUNK), b""))
    if _is_binary(first):
        encoding = find_encoding(first[:_SAMPLE], WIDE)
        if _is_binary(first[:_SAMPLE].decode(encoding, "replace").encode()):
            raise InputError(say("logs.binary", where=where))
        chunks = (text.encode() for text in codecs.iterdecode(chunks, encoding, "replace"))
    return (chunk.replace(b"\0", b"") for chunk in chunks)


def _read(stream: BinaryIO, where: Message) -> str:
    excerpt = Excerpt()
    for chunk in _chunks(stream, where):
        excerpt.feed(chunk)
    text = excerpt.text()
    if not text.strip():
        raise InputError(say("logs.empty", where=where))
    return text


def read_log(path_or_dash: str) -> str:
    """The text of a file, or of standard input for `-`. Of a long one: its head, its errors and its tail."""
    where: Message = say("logs.standard-input") if path_or_dash == "-" else path_or_dash
    try:
        if path_or_dash != "-":
            with open_input(path_or_dash) as file:
                return _read(file, where)
        if sys.stdin is None:
            raise InputError(say("logs.empty", where=where))
        return _read(sys.stdin.buffer, where)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or str(error)
        raise InputError(say("input.unreadable", where=where, cause=cause)) from error


def make_log(text: str) -> Log:
    """The `log` section for some output."""
    text = bounded(text)
    cleaned = clean(text)
    log = Log(cleaned, find_failures(cleaned), find_launch(cleaned), find_vendor(cleaned), find_failed_build(cleaned))
    nodes = map("".join, _ERROR_OF_OTHER_NODE.findall(text)) if ", ip=" in text else ()
    return log._replace(failing_nodes=tuple(dict.fromkeys(nodes))[:_MOST_NODES])


def _with_log(snapshot: Snapshot, log: Log) -> Snapshot:
    cut = Coverage("partial", say("logs.cut", size=WHOLE_BYTES >> 20))
    return snapshot.with_section("log", log, cut if CUT_MARK in log.text else COMPLETE)


def parse_log(text: str, matrices: Matrices) -> Snapshot:
    """What the text alone tells. Every section but the log itself is partial."""
    log = make_log(text)
    snapshot = _with_log(Snapshot(origin="log"), log)
    sections = {
        "distributions": find_distributions(matrices, log.text),
        "interpreter": find_interpreter(log.text, log.failures),
        "host": find_host(log.text),
        "nvidia": find_nvidia(log.text, matrices),
        "ascend": find_ascend(log.text, matrices) if log.vendor == "ascend" else None,
        "rocm": find_rocm(log.text, matrices) if log.vendor == "rocm" else None,
    }
    for name, value in sections.items():
        if value:
            snapshot = snapshot.with_section(name, value, PARTIAL)
    return snapshot


def attach_log(snapshot: Snapshot, text: str, matrices: Matrices) -> Snapshot:
    """An environment's Snapshot with a log of its own. Versions and hardware stay those of the environment."""
    log = make_log(text)
    if snapshot.origin == "live":
        log = log._replace(failures=with_callees(log.failures, snapshot.distributions))
    return _with_log(snapshot, log)
