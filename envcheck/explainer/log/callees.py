"""Finds which installed package defines the function or class that an error names, by reading source files."""

from __future__ import annotations

import os
import re
from typing import Iterator, Sequence

from envcheck.formats.metadata import parse_record
from envcheck.formats.requirements import parse_requirement
from envcheck.model.distribution import Distribution, first_copies
from envcheck.model.log import Failure
from envcheck.probes.target import read_text

_NAMED = re.compile(
    r"(?P<path>[A-Za-z_][\w.]{0,160})\(\) (?:got|missing|takes) "
    r"|(?:type object )?'(?P<owner>[A-Z]\w{1,80})'(?: object)? has no"
)
_LARGEST_FILE = 1 << 20
_MOST_BYTES_SEARCHED = 60 << 20
_MOST_FAILURES = 3


def _read(path: str) -> str:
    return read_text(path, _LARGEST_FILE)


def _source(found: Distribution, module: str) -> str:
    """Read from the installed package, never from a path that the log gives."""
    stem = os.path.join(found.location, *module.split("."))
    return _read(stem + ".py") or _read(os.path.join(stem, "__init__.py"))


def _by_imports(source: str, name: str) -> Iterator[str]:
    """The modules from which a file takes this name."""
    for module, names in re.findall(r"^[ \t]*from ([\w.]+) import (\([^()]*\)|.*)", source, re.M):
        if re.search(rf"\b{name}\b", names):
            yield module
    aliases = {alias: module for module, alias in re.findall(r"^[ \t]*import ([\w.]+) as (\w+)", source, re.M)}
    for qualifier in re.findall(rf"(?<![\w.])([A-Za-z_][\w.]{{0,100}})\.{name}\b", source):
        first, dot, rest = qualifier.partition(".")
        module = aliases.get(first, first) + dot + rest
        if first in aliases or re.search(rf"^[ \t]*import {first}\b", source, re.M):
            yield module


def _by_definitions(user: Distribution, name: str, installed: dict[str, Distribution]) -> set[str]:
    """The modules that define this name, among the packages that `user` depends on."""
    definition = re.compile(rf"^(?:class|def|async def) {name}\b", re.M)
    wanted = dict.fromkeys(found.name for found in map(parse_requirement, user.requires) if found)
    modules, searched = set(), 0
    for found in (installed[dependency] for dependency in wanted if dependency in installed):
        for entry in parse_record(_read(os.path.join(found.metadata_path, "RECORD"))):
            if entry.path.endswith(".py") and "tests/" not in entry.path and searched < _MOST_BYTES_SEARCHED:
                source = _read(os.path.join(found.location, entry.path))
                searched += len(source)
                if f" {name}" in source and definition.search(source):
                    modules.add(re.sub(r"(?:/__init__)?\.py$", "", entry.path).replace("/", "."))
    return modules


def _callee(failure: Failure, installed: dict[str, Distribution], shipped: dict[str, Distribution]) -> str:
    named = _NAMED.match(failure.message)
    frames = [frame for frame in failure.frames if frame.package in shipped]
    if not named or not frames or failure.frames[-1].place == "user":
        return ""
    path = named["path"] or named["owner"]
    if path.startswith("__"):
        # Before 3.10 the message has no class, but the line of the call does.
        called = re.search(r"(?:^|[ =(.])([A-Z]\w*)\(", failure.frames[-1].code)
        path = f"{called[1]}.{path}" if called else ""
    name = path.partition(".")[0]
    if not name:
        return ""
    # The innermost frames may be wrappers that only pass the arguments on.
    for frame in frames[:-4:-1]:
        user = shipped[frame.package]
        for module in _by_imports(_source(user, frame.module), name):
            if shipped.get(module.partition(".")[0], user) is not user:
                return f"{module}:{path}"
    modules = _by_definitions(shipped[frames[-1].package], name, installed)
    return f"{modules.pop()}:{path}" if len(modules) == 1 else ""


def with_callees(failures: Sequence[Failure], distributions: Sequence[Distribution]) -> tuple[Failure, ...]:
    installed = first_copies(distributions)
    shipped = {module: found for found in reversed(installed.values()) for module in found.modules}
    callees: dict[str, str] = {}
    for failure in reversed(failures):
        is_refusal = failure.kind in ("TypeError", "AttributeError") and _NAMED.match(failure.message)
        if is_refusal and failure.message not in callees and len(callees) < _MOST_FAILURES:
            callees[failure.message] = _callee(failure, installed, shipped)
    return tuple(failure._replace(callee=callees.get(failure.message, "")) for failure in failures)
