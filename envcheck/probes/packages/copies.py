"""Distributions that are installed more than once, and what pip left behind when it was interrupted."""

from __future__ import annotations

import os
from collections import Counter
from typing import Iterator

from envcheck.formats.metadata import parse_headers
from envcheck.formats.versions import is_valid_name, normalise_name
from envcheck.model.distribution import Distribution
from envcheck.model.layout import Copy, Leftover
from envcheck.probes.packages.damage import is_binary
from envcheck.probes.packages.paths import path_lines
from envcheck.probes.target import Target, list_folder, modified_at, read_bytes

_OWN_MODULES_KEPT = 20


def _top_levels(target: Target, distribution: Distribution) -> set[str]:
    names = {entry.path.partition("/")[0] for entry in target.record(distribution)}
    if not names:
        names = {module + suffix for module in distribution.modules for suffix in ("", ".py")}
    return names - {"..", ".", "", "__pycache__"}


def _sharing_a_module(target: Target, distribution: Distribution) -> Iterator[Distribution]:
    """The others in its folder that ship one of its top-level names."""
    shippers = (item for module in distribution.modules for item in target.shippers[module])
    return (item for item in shippers if item is not distribution and item.location == distribution.location)


def _own_paths(target: Target, distribution: Distribution) -> tuple[str, ...]:
    """Empty where a folder is shared with another distribution, and so cannot be moved."""
    if distribution.is_egg:
        return (distribution.location,)
    if distribution.is_editable:
        return ()
    if any(item.name != distribution.name for item in _sharing_a_module(target, distribution)):
        return ()
    paths = {os.path.join(distribution.location, name) for name in _top_levels(target, distribution)}
    return tuple(sorted(filter(os.path.lexists, {*paths, distribution.metadata_path})))


def _own_modules(target: Target, distribution: Distribution) -> tuple[str, ...]:
    others = _sharing_a_module(target, distribution)
    listed_elsewhere = {entry.path for item in others for entry in target.record(item)}
    paths = (entry.path for entry in target.record(distribution) if entry.path not in listed_elsewhere)
    modules = [path for path in paths if (path.endswith(".py") or is_binary(path)) and not path.startswith("..")]
    modules = [path for path in modules if listed_elsewhere and os.path.exists(f"{distribution.location}/{path}")]
    return tuple(sorted(modules, key=lambda path: not is_binary(path))[:_OWN_MODULES_KEPT])


def find_copies(target: Target) -> Iterator[Copy]:
    counts = Counter(distribution.name for distribution in target.distributions)
    repeated = [item for item in target.distributions if counts[item.name] > 1]
    lines = {place: (file, line) for file, line, place in path_lines(target)} if repeated else {}
    for distribution in repeated:
        yield Copy(
            distribution.metadata_path,
            modified_at(distribution.own_path),
            _own_paths(target, distribution),
            _own_modules(target, distribution),
            *lines.get(distribution.location, ()),
        )


def find_leftovers(target: Target) -> Iterator[Leftover]:
    """pip moves a package aside by replacing the first letters of each of its names with `~` (once, `-`)."""
    for folder in target.interpreter.package_folders:
        # By its length and the letters that are left of it, each name that no distribution has claimed yet.
        renamed: dict[tuple[int, str], list[str]] = {}
        names = [name for name in list_folder(folder) if name.startswith(("~", "-"))]
        for item in names:
            if not item.endswith(".dist-info"):
                renamed.setdefault((len(item), item.lstrip("~-.=%0123456789")), []).append(item)
        claimed: set[str] = set()
        for metadata in [name for name in names if name.endswith(".dist-info")]:
            path = os.path.join(folder, metadata)
            headers = parse_headers(read_bytes(os.path.join(path, "METADATA")))
            name, version = (headers.get(key, [""])[0] for key in ("name", "version"))
            if not is_valid_name(name):
                continue
            originals = _top_levels(target, Distribution(name, metadata_path=path))
            endings = ((len(old), old[start:]) for old in originals for start in range(len(old) + 1))
            own = sorted([metadata, *(item for ending in endings for item in renamed.pop(ending, ()))])
            claimed.update(own)
            yield Leftover(tuple(os.path.join(folder, item) for item in own), normalise_name(name), version)
        if len(claimed) < len(names):
            yield Leftover(tuple(os.path.join(folder, name) for name in names if name not in claimed))
