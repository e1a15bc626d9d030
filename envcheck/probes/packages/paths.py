"""`.pth` lines, egg-links and editables that point at nothing."""

from __future__ import annotations

import codecs
import os
import re
from typing import Iterator, Mapping

from envcheck.formats.versions import normalise_name, numbers
from envcheck.model.distribution import Distribution
from envcheck.model.layout import DeadPath
from envcheck.probes.imports.finder import ModuleFinder, finder_mapping
from envcheck.probes.packages.metadata_paths import egg_link_target
from envcheck.probes.target import Target, is_forbidden, list_folder, read_bytes, read_text

_FIRST_TO_SKIP_A_BOM = (3, 12, 4)
_EMPTY_TABLE = re.compile(r"^(?:MAPPING|NAMESPACES)\b[^=\n]*=\s*\{\}$", re.M)


def _site_files(target: Target, suffix: str) -> Iterator[str]:
    for folder in target.interpreter.package_folders:
        yield from (os.path.join(folder, name) for name in list_folder(folder) if name.endswith(suffix))


def path_lines(target: Target) -> Iterator[tuple[str, str, str]]:
    """Each `.pth` file, a line in it that names a path as it is written, and that path."""
    skips_mark = numbers(target.interpreter.version) >= _FIRST_TO_SKIP_A_BOM
    for file in _site_files(target, ".pth"):
        for number, raw in enumerate(map(bytes.rstrip, read_bytes(file, 1 << 20).splitlines())):
            has_mark = skips_mark and number == 0 and raw.startswith(codecs.BOM_UTF8)
            line = os.fsdecode(raw[len(codecs.BOM_UTF8) :] if has_mark else raw)
            if line and "\0" not in line and not line.startswith(("#", "import ", "import\t")):
                yield file, os.fsdecode(raw), os.path.normpath(os.path.join(os.path.dirname(file), line))


def _is_lost(target: Target, place: str) -> bool:
    """Gone, or left as an empty mount point, or as the `__pycache__` that git does not remove."""
    if target.is_gone(place):
        return not os.path.exists(place + ".py")
    return os.path.isdir(place) and not is_forbidden(place) and set(list_folder(place)) <= {"__pycache__"}


def _package_in(distribution: Distribution) -> str:
    """Where the checkout has code under the project's own name."""
    stem = distribution.name.replace("-", "_")
    folders = (distribution.source, os.path.join(distribution.source, "src"))
    named = (os.path.join(folder, name) for folder in folders for name in list_folder(folder) if name.lower() == stem)
    return next((path for path in named if any(name.endswith(".py") for name in list_folder(path))), "")


def _dead_editable(
    target: Target, finder: ModuleFinder, distribution: Distribution, named: Mapping[str, list[str]]
) -> DeadPath | None:
    name = distribution.name
    files = [os.path.join(distribution.location, entry.path) for entry in target.record(distribution)]
    finders = [file for file in files if file.endswith("_finder.py")]
    on_path = [(file, place) for file in files for place in named.get(file, ())]
    mapped = [(file, place) for file in finders for place in finder_mapping(file).values()]
    # A build backend of another kind leaves only the checkout's address to go by.
    places = [*on_path, *mapped] or [(distribution.metadata_path, distribution.source)]
    lost = [(file, place) for file, place in places if _is_lost(target, place)]
    if len(lost) == len(places) and (not distribution.source or _is_lost(target, distribution.source)):
        return DeadPath("editable", *lost[0], name=name)
    if finders and not (on_path or mapped) and len(_EMPTY_TABLE.findall(read_text(finders[0], 1 << 16))) == 2:
        package = _package_in(distribution)
        is_reached = package and finder.find(os.path.basename(package))
        return None if is_reached else DeadPath("unmapped", finders[0], package, name=name)
    # setuptools maps whatever looks like a package, such as a folder of old builds. Only the project's own counts.
    own = name.replace("-", "_")
    lost_own = [(file, place) for file, place in lost if os.path.basename(place).lower() == own]
    if len(lost) == len(places) or lost_own:
        return DeadPath("moved", *(lost_own or lost)[0], name=name)
    # top_level.txt says what the folder on the path held. Any other file of the install may be an import hook.
    has_hook = any(file.endswith(".py") for file in files)
    if on_path and distribution.modules and not has_hook and not any(map(finder.find, distribution.modules)):
        return DeadPath("moved", on_path[0][0], os.path.join(on_path[0][1], distribution.modules[0]), name=name)
    return None


def _dead_editables(target: Target, finder: ModuleFinder, lines: list[tuple[str, str, str]]) -> Iterator[DeadPath]:
    named: dict[str, list[str]] = {}
    for file, _, place in lines:
        named.setdefault(file, []).append(place)
    editables = (distribution for distribution in target.distributions if distribution.kind == "editable")
    return filter(None, (_dead_editable(target, finder, distribution, named) for distribution in editables))


def _is_condas(target: Target, file: str) -> bool:
    """conda's Python ships a line for a folder that only some packages will make."""
    listed = f'/{os.path.basename(file)}"'
    return any(listed in read_text(path) for path in target.conda_records.get("python", ()))


def find_dead_paths(target: Target, finder: ModuleFinder) -> Iterator[DeadPath]:
    lines = list(path_lines(target))
    editables = list(_dead_editables(target, finder, lines))
    yield from editables
    links = {egg_link_target(file): file for file in _site_files(target, ".egg-link")}
    links = {place: file for place, file in links.items() if target.is_gone(place)}
    for place, file in links.items():
        yield DeadPath("editable", file, place, name=normalise_name(os.path.basename(file)[: -len(".egg-link")]))
    reported = {editable.file for editable in editables}
    for file, line, place in lines:
        if file in reported or not target.is_gone(place):
            continue
        if place.endswith(".egg"):
            yield DeadPath("egg", file, place, line, normalise_name(os.path.basename(place).partition("-")[0]))
        elif not _is_condas(target, file):
            yield DeadPath("line", file, place, line)
