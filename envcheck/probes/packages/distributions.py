"""Lists every distribution on the target's `sys.path`, in order, without importing any."""

from __future__ import annotations

import os
import re
from typing import Callable, Iterator

from envcheck.formats.metadata import parse_headers
from envcheck.formats.metadata_folder import MetadataFolder
from envcheck.formats.versions import is_valid_name, normalise_name
from envcheck.model.distribution import Distribution, Kind
from envcheck.model.text import say
from envcheck.probes.packages.builds import with_build
from envcheck.probes.packages.metadata_paths import egg_link_target, forbidden_metadata
from envcheck.probes.packages.owners import Owners
from envcheck.probes.target import Target, modified_at, read_bytes

# Reads one file of a metadata folder, wherever that is kept.
Reader = Callable[[str], bytes]

# One match takes a whole run of lines in the same top-level folder, which keeps the loop over files out of Python.
_TOP_LEVEL_RUN = re.compile(r"^([^/,\n]+)([/,])[^\n]*(?:\n\1/[^\n]*)*", re.M)
_CODE_SUFFIXES = (".py", ".so", ".pyd")


def probe(target: Target) -> tuple[Distribution, ...]:
    owners = Owners(target.interpreter)
    found: list[Distribution] = []
    links: set[str] = set()
    seen = set()
    for location in target.interpreter.sys_path:
        # `lib64` is often a link to `lib`, and both are on the path.
        real = os.path.realpath(location)
        if real not in seen:
            seen.add(real)
            found += _in_location(target, location, links)
    checkouts = {(item.name, item.source) for item in found if item.kind == "editable"}
    return tuple(
        with_build(owners.assign(_as_link(item, links))) for item in found if not _is_build_product(item, checkouts)
    )


def _as_link(distribution: Distribution, links: set[str]) -> Distribution:
    if distribution.kind == "egg-info" and os.path.realpath(distribution.location) in links:
        return distribution._replace(kind="egg-link", source=distribution.location)
    return distribution


def _is_build_product(distribution: Distribution, checkouts: set[tuple[str, str]]) -> bool:
    """setuptools leaves an egg-info in the checkout of an editable. It is not a second install."""
    return distribution.kind == "egg-info" and any(
        name == distribution.name and (distribution.location + os.sep).startswith(source.rstrip(os.sep) + os.sep)
        for name, source in checkouts
    )


def _in_location(target: Target, location: str, links: set[str]) -> Iterator[Distribution]:
    if location.endswith(".egg"):
        yield from _egg(target, location)
        return
    try:
        names = sorted(os.listdir(location))
    except (FileNotFoundError, NotADirectoryError):
        return
    except OSError as error:
        target.partial["distributions"] = say("input.unreadable", where=location, cause=error.strerror)
        return
    found = []
    for name in names:
        path = os.path.join(location, name)
        if name.endswith(".egg-link"):
            links.add(os.path.realpath(egg_link_target(path)))
        elif name.endswith((".dist-info", ".egg-info")) and name[0].isalnum():
            kind: Kind = "dist-info" if name.endswith(".dist-info") else "egg-info"
            found.append(_read(target, kind, location, path, _folder_reader(path)))
    if len({item.name for item in found}) < len(found):
        # Of two in one folder, the files on disk are those of the later install.
        found.sort(key=lambda item: (item.name, not item.version, -modified_at(item.metadata_path)))
    yield from found


def _folder_reader(path: str) -> Reader:
    if os.path.isfile(path):  # distutils wrote the egg-info as one file
        return lambda name: read_bytes(path) if name == "PKG-INFO" else b""
    return lambda name: read_bytes(f"{path}/{name}")


def _egg(target: Target, location: str) -> Iterator[Distribution]:
    metadata_path = os.path.join(location, "EGG-INFO")
    if os.path.isdir(location):
        yield _read(target, "egg", location, metadata_path, _folder_reader(metadata_path))
    elif os.path.isfile(location):
        import zipfile
        import zlib

        files = {}
        try:
            with zipfile.ZipFile(location) as archive:
                files = {name: archive.read(name) for name in archive.namelist() if name.startswith("EGG-INFO/")}
        except (OSError, zipfile.BadZipFile, zlib.error, EOFError):
            pass  # it is listed without a version, and reported as damaged
        yield _read(target, "egg-zip", location, metadata_path, lambda name: files.get(f"EGG-INFO/{name}", b""))


def _read(target: Target, kind: Kind, location: str, metadata_path: str, read: Reader) -> Distribution:
    def text(name: str) -> str:
        return read(name).decode("utf-8", "replace")

    folder, is_wheel = MetadataFolder(read), kind == "dist-info"
    headers = parse_headers(read("METADATA" if is_wheel else "PKG-INFO"))
    name, version, python = (headers.get(key, [""])[0] for key in ("name", "version", "requires-python"))
    if not is_valid_name(name):
        path = location if kind in ("egg", "egg-zip") else metadata_path
        name, named_version, *_ = *os.path.basename(path).rpartition(".")[0].split("-"), ""
        # What this user may not read is not damaged, and its name still gives the release.
        version = named_version if forbidden_metadata(kind, metadata_path) else ""
    source, is_editable = folder.direct_source() if is_wheel else ("", False)
    modules = _modules_in_record(target.record_text(metadata_path)) if is_wheel and not is_editable else ()
    return Distribution(
        name=normalise_name(name),
        version=version,
        kind="editable" if is_editable else kind,
        installer=text("INSTALLER").strip().lower()[:40] if is_wheel else "",
        location=location,
        metadata_path=metadata_path,
        requires=tuple(headers.get("requires-dist") or (() if is_wheel else folder.egg_requirements())),
        requires_python=python,
        modules=modules or tuple(module for module in text("top_level.txt").split() if module.isidentifier()),
        tags=tuple(parse_headers(read("WHEEL")).get("tag", ())) if is_wheel else (),
        scripts=folder.console_scripts(),
        source=source,
    )


def _modules_in_record(record: str) -> tuple[str, ...]:
    modules = set()
    for run in _TOP_LEVEL_RUN.finditer(record):
        name, separator = run.groups()
        if separator == ",":
            modules.add(name.partition(".")[0] if name.endswith(_CODE_SUFFIXES) else "")
        elif any(record.find(suffix + ",", *run.span()) >= 0 for suffix in _CODE_SUFFIXES):
            modules.add(name)
    return tuple(sorted(name for name in modules if name.isidentifier()))
