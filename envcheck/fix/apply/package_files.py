"""Which files belong to a distribution, and which paths leave the environment with it."""

from __future__ import annotations

import functools
import os
import re
from typing import Collection, Iterable, Iterator

from envcheck.fix.apply.moves import files_under, is_folder
from envcheck.fix.apply.scheme import InstallScheme, is_within, resolved
from envcheck.formats.metadata import parse_record
from envcheck.model.distribution import Distribution
from envcheck.model.remedy import DropLine
from envcheck.probes.target import read_bytes

_BYTECODE = re.compile(r"(.*[/\\])__pycache__[/\\]([^/\\]+?)\.(?:cpython|pypy)[^/\\]*\.pyc")


def is_metadata(path: str) -> bool:
    return path.endswith((".dist-info", ".egg-info", ".egg"))


def source_of(path: str) -> str:
    """The module that Python compiled this file from; for any other file, the file itself."""
    match = _BYTECODE.fullmatch(path) if path.endswith(".pyc") else None
    return f"{match[1]}{match[2]}.py" if match else path


def bytecode_in(folder: str) -> dict[str, list[str]]:
    """The compiled files of a folder's modules, by module."""
    found: dict[str, list[str]] = {}
    for file in files_under(os.path.join(folder, "__pycache__")):
        found.setdefault(source_of(file), []).append(file)
    return found


def _text(path: str) -> str:
    return read_bytes(path).decode("utf-8", "surrogateescape")


def recorded_files(metadata: str, moved_to: str = "") -> dict[str, str]:
    """The files that a metadata folder lists, with the digests that it gives. It may be read where it was moved."""
    site, folder = os.path.dirname(metadata), moved_to or metadata
    files = {os.path.join(site, entry.path): entry.digest for entry in parse_record(_text(f"{folder}/RECORD"))}
    files.update(
        (os.path.join(metadata, line), "") for line in _text(f"{folder}/installed-files.txt").splitlines() if line
    )
    return {os.path.normpath(path): digest for path, digest in files.items()}


def _files(distribution: Distribution) -> Collection[str]:
    """Without a list of files, the top-level modules stand in for one."""
    site = os.path.realpath(distribution.location)
    modules = (os.path.join(site, module + ending) for module in distribution.modules for ending in ("", ".py"))
    recorded = recorded_files(resolved(distribution.metadata_path))
    return recorded or [file for module in modules for file in files_under(module)]


def egg_lines(egg: str) -> Iterator[DropLine]:
    """The lines that put an egg on `sys.path`."""
    site = os.path.dirname(egg)
    path = os.path.join(site, "easy-install.pth")
    for line in _text(path).splitlines():
        if line.strip() and resolved(os.path.join(site, line.strip())) == resolved(egg):
            yield DropLine(path, line.strip())


def leaving_paths(
    leaving: Collection[Distribution], staying: Iterable[Distribution], scheme: InstallScheme
) -> list[str]:
    """As few paths as cover their files. A file stays if another distribution lists it too, or if nobody does."""
    whole = {resolved(found.own_path) for found in leaving}
    files = {file for found in leaving if not found.is_egg for file in _files(found)}
    for found in staying if files else ():
        files.difference_update(recorded_files(resolved(found.metadata_path)))
    tops = set()
    for file in files:
        site = next((site for site in scheme.sites if is_within(file, site)), None)
        if site:
            tops.add(os.path.join(site, file[len(site) + 1 :].split(os.sep)[0]))
        elif not is_folder(file):
            whole.add(resolved(file))
    bytecode = functools.lru_cache(maxsize=None)(bytecode_in)
    for path in [path for top in tops - whole for path in _covering(top, files)]:
        whole.update([path, *bytecode(os.path.dirname(path)).get(path, ())])
    return sorted(path for path in whole if os.path.lexists(path) and scheme.holds(path))


def _covering(path: str, files: Collection[str]) -> list[str]:
    """The path itself where everything in it goes, else those of its parts that go."""
    if not is_folder(path):
        return [path] if path in files else []
    children = [os.path.join(path, name) for name in os.listdir(path) if name != "__pycache__"]
    parts = [part for child in children for part in _covering(child, files)]
    is_shared_cache = os.path.basename(path) == "__pycache__" and not children
    return [path] if set(children) <= set(parts) and not is_shared_cache else parts
