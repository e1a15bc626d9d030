"""Finds modules the way the inspected interpreter would, from folder listings alone."""

from __future__ import annotations

import functools
import os
import re
from typing import Any, NamedTuple, Sequence

from envcheck.formats.python_source import decode_source
from envcheck.probes.target import Target, list_folder, read_bytes, read_text

_FINDER_MAPPING = re.compile(r"^MAPPING\b[^=\n]*=\s*\{(.*)\}", re.M)
_LARGEST_SOURCE = 2 << 20
# Part of every interpreter, though they have no file and are not listed as built in.
_FROZEN = ("_frozen_importlib", "_frozen_importlib_external")
# By Python, by multiprocessing, and by any module that Cython compiled.
_MADE_AT_RUN_TIME = ("__main__", "__mp_main__", "cython_runtime")


class Module(NamedTuple):
    name: str
    # The source or compiled file; empty for a built-in module or a namespace package.
    file: str = ""
    # Where its submodules are, if it is a package.
    folders: tuple[str, ...] = ()


def finder_mapping(path: str) -> dict[str, str]:
    """Module to path, from the `__editable___*_finder.py` that setuptools writes for a flat project."""
    match = _FINDER_MAPPING.search(read_text(path, 1 << 16))
    pairs = re.findall(r"'([\w.]+)': '([^']*)'", match.group(1)) if match else []
    return {name: place.replace("\\\\", "\\") for name, place in pairs}


class ModuleFinder:
    def __init__(self, target: Target, first_folder: str = "") -> None:
        self._target = target
        self.path = (*filter(None, [first_folder]), *target.interpreter.sys_path)
        self._suffixes = (*target.interpreter.extension_suffixes, ".py", ".pyc")
        self._listings: dict[str, frozenset[str]] = {}
        self._found: dict[str, Module | None] = {}
        self._archives: dict[str, Any] = {}

    @functools.cached_property
    def mapped(self) -> dict[str, str]:
        """The modules of editables that a finder serves, after `sys.path` has been searched."""
        mapping = {}
        for folder in self._target.interpreter.sys_path:
            for name in self.listing(folder):
                if name.startswith("__editable__") and name.endswith("_finder.py"):
                    mapping.update(finder_mapping(os.path.join(folder, name)))
        return mapping

    def _in_archive(self, path: str) -> tuple[Any, str]:
        """The zipped egg that a path leads into, and the path inside it."""
        archive_path, mark, inner = (path + "/").partition(".egg/")
        archive_path += ".egg"
        if mark and archive_path not in self._archives and os.path.isfile(archive_path):
            import zipfile

            try:
                self._archives[archive_path] = zipfile.ZipFile(archive_path)
            except (OSError, zipfile.BadZipFile):
                self._archives[archive_path] = None
        return self._archives.get(archive_path), inner

    def listing(self, folder: str) -> frozenset[str]:
        if folder not in self._listings:
            archive, inner = self._in_archive(folder)
            if archive:
                names = [name[len(inner) :].partition("/")[0] for name in archive.namelist() if name.startswith(inner)]
            else:
                names = list_folder(folder)
            self._listings[folder] = frozenset(names)
        return self._listings[folder]

    def source(self, file: str) -> str:
        if not file.endswith(".py") and os.path.splitext(file)[1]:
            return ""
        archive, inner = self._in_archive(file)
        return decode_source(archive.read(inner[:-1]) if archive else read_bytes(file, _LARGEST_SOURCE))

    def _file(self, folder: str, stem: str) -> str:
        names = self.listing(folder)
        for end in self._suffixes:
            if stem + end in names:
                return os.path.join(folder, stem + end)
        return ""

    def search(self, name: str, folders: Sequence[str]) -> Module | None:
        """A package wins over a module in the same folder, and a namespace package loses to anything."""
        stem = name.rpartition(".")[2]
        portions = []
        for folder in folders:
            inner = os.path.join(folder, stem) if stem in self.listing(folder) else ""
            file = inner and self._file(inner, "__init__")
            if file:
                return Module(name, file, (inner,))
            file = self._file(folder, stem)
            if file:
                return Module(name, file)
            if inner and (self.listing(inner) or os.path.isdir(inner)):
                portions.append(inner)
        return Module(name, "", tuple(portions)) if portions else None

    def find(self, name: str) -> Module | None:
        if name not in self._found:
            self._found[name] = self._find(name)
        return self._found[name]

    def _find(self, name: str) -> Module | None:
        parent_name = name.rpartition(".")[0]
        if parent_name:
            parent = self.find(parent_name)
            found = self.search(name, parent.folders) if parent else None
        elif name in self._target.interpreter.builtin_modules or name in _FROZEN:
            return Module(name)
        elif name == "distutils" and self.find("_distutils_hack"):  # setuptools serves its own copy
            return None
        else:
            found = self.search(name, self.path)
        if found is None and name in self.mapped:
            folder, stem = os.path.split(self.mapped[name])
            found = self.search(stem, [folder])
            return found and found._replace(name=name)
        return found

    def is_absent(self, name: str) -> bool:
        """Whether importing a top-level module surely fails. An import hook may serve what a distribution claims."""
        if name in _MADE_AT_RUN_TIME or self.find(name):
            return False
        installed = self._target.installed
        if name == "distutils" and "setuptools" in installed:
            return False
        return name not in self._target.shippers and name.replace("_", "-") not in installed

    def is_standard(self, module: Module) -> bool:
        place = module.file or "".join(module.folders[:1])
        stdlib = self._target.interpreter.stdlib
        if not place or "-packages" in place:
            return not place
        return place.startswith(stdlib + os.sep) or os.path.realpath(place).startswith(stdlib + os.sep)
