"""Follows each compiled package's entry points through the model of the loader."""

from __future__ import annotations

import contextlib
import re
from typing import Iterator, Sequence

from envcheck.formats.versions import numbers
from envcheck.model.errors import Unavailable
from envcheck.model.linkage import Linkage, LoadFailure, NumpyBuild, Override, is_torch_library
from envcheck.model.text import say
from envcheck.probes.binaries.files import Binary, Unreadable
from envcheck.probes.binaries.inventory import Inventory, SharedObject
from envcheck.probes.binaries.numpy_abi import numpy_major
from envcheck.probes.binaries.preloads import Attempt, Importer, find_executable
from envcheck.probes.binaries.search import SystemLibraries
from envcheck.probes.target import Target

# Where a package's sample gives cause to look further, this many of its entry points are followed.
_WIDER_SAMPLE = 16
# For numpy's marks, in a file of a package that does not name numpy among its requirements.
_MOST_BYTES_SEARCHED = 4 << 20


def start_importer(target: Target, inventory: Inventory) -> Importer:
    executable = find_executable(inventory, target.interpreter)
    if executable is None:
        raise Unavailable(say("linkage.no-executable"))
    system = SystemLibraries(executable.elf.machine, target.system_path("/etc"))
    return Importer(inventory, system, executable, target.environ, target.interpreter.loaded_libraries)


def probe(target: Target) -> Linkage:
    inventory = Inventory(target)
    if not inventory.objects:
        return Linkage()
    with contextlib.closing(inventory.files):
        survey = _LinkageSurvey(target, start_importer(target, inventory))
        for package in inventory.objects:
            try:
                survey.look_at(package)
            except Unreadable as error:
                target.partial["linkage"] = say("linkage.unreadable", cause=str(error))
        return survey.result()


class _LinkageSurvey:
    def __init__(self, target: Target, importer: Importer) -> None:
        self._target, self._importer, self._inventory = target, importer, importer.inventory
        self._checked = 0
        self._failures: list[LoadFailure] = []
        self._numpy_builds: list[NumpyBuild] = []
        numpy = target.installed.get("numpy")
        self._has_numpy_2 = numpy is not None and numbers(numpy.version) >= (2,)
        self._is_musl = "musl" in importer.search.executable.elf.interpreter
        if self._is_musl:
            target.partial["linkage"] = say("linkage.musl")

    def result(self) -> Linkage:
        overrides: tuple[Override, ...] = ()
        if self._target.environ.get("LD_LIBRARY_PATH"):
            from envcheck.probes.binaries.other_copies import cudnn_overrides

            overrides = tuple(cudnn_overrides(self._importer, self._target.installed))
        return Linkage(self._checked, tuple(self._failures), tuple(self._numpy_builds), overrides, self._torch_abi())

    def look_at(self, package: str) -> None:
        foreign = self._inventory.for_other_python(package)
        if foreign:
            own = next(iter(self._target.interpreter.extension_suffixes), "")
            wanted, found = foreign.suffix[1:-3], own[1:-3]
            self._failures.append(LoadFailure("other-python", package, foreign.path, wanted=wanted, found=found))
            return
        entries = self._inventory.entry_points(package)
        sample = self._inventory.sample(package, entries)
        if self._is_musl:
            self._failures += list(self._built_for_glibc(package, sample))[:1]
            return
        attempts = self._follow(package, sample)
        if package != "torch" and self._deserves_more(package, attempts):
            sample = list(dict.fromkeys((*sample, *entries)))[:_WIDER_SAMPLE]
            attempts.update(self._follow(package, [item for item in sample if item not in attempts], sample))
        if any(attempt.faults for attempt in attempts.values()):
            from envcheck.probes.binaries.failures import describe_failures

            self._failures += describe_failures(self._target, self._importer, package, attempts)
        if self._has_numpy_2 and package != "numpy":
            self._read_numpy_build(package, entries, attempts)
        for item in attempts:
            self._inventory.files.release(item.path)

    def _follow(
        self, package: str, items: Sequence[SharedObject], siblings: Sequence[SharedObject] = ()
    ) -> dict[SharedObject, Attempt]:
        # An entry point that is gone from the disk is a damaged install, which has its own rule.
        present = [item for item in items if self._inventory.files.get(item.path)]
        self._checked += len(present)
        paths = [item.path for item in siblings or items]
        return {item: self._importer.attempt(package, item.path, paths) for item in present}

    def _deserves_more(self, package: str, attempts: dict[SharedObject, Attempt]) -> bool:
        """Something failed; or each module uses a different part of torch; or the wheel is for a newer glibc."""
        if any(attempt.faults or any(map(is_torch_library, attempt.process.by_name)) for attempt in attempts.values()):
            return True
        floors = [re.search(r"manylinux_(\d+)_(\d+)", tag) for tag in self._target.installed[package].tags]
        glibc = self._importer.started.glibc
        return bool(floors) and all(floor and (int(floor[1]), int(floor[2])) > glibc for floor in floors)

    def _built_for_glibc(self, package: str, sample: Sequence[SharedObject]) -> Iterator[LoadFailure]:
        for item in sample:
            binary = self._inventory.files.get(item.path)
            if isinstance(binary, Binary) and any(name.startswith("ld-linux") for name in binary.elf.needed):
                yield LoadFailure("other-libc", package, item.path, "every", wanted="glibc", found="musl")

    def _read_numpy_build(
        self, package: str, entries: Sequence[SharedObject], attempts: dict[SharedObject, Attempt]
    ) -> None:
        """The first binary that uses numpy's C interface speaks for the package."""
        paths = [item.path for item in sorted(attempts, key=lambda item: item.size)]
        # The Python half of a large package is often a library under a thin module: libtorch_python, libarrow_python.
        loaded = (binary for attempt in attempts.values() for binary in attempt.process.links)
        paths += (binary.path for binary in loaded if binary.package == package and "python." in binary.name)
        names_numpy = any(re.match(r"numpy\b(?!-)", line) for line in self._target.installed[package].requires)
        most_bytes = None if names_numpy else _MOST_BYTES_SEARCHED
        if names_numpy:
            paths += (item.path for item in entries[:_WIDER_SAMPLE])
        for path in dict.fromkeys(paths):
            binary = self._inventory.files.get(path)
            major = numpy_major(binary.elf, most_bytes) if isinstance(binary, Binary) else None
            if major == 1:
                self._numpy_builds.append(NumpyBuild(package, path, major))
            if major:
                return

    def _torch_abi(self) -> str:
        paths = (path for owner, path in self._inventory.copies.get("libc10.so", ()) if owner == "torch")
        core = next(map(self._inventory.files.get, paths), None) if self._failures else None
        if not isinstance(core, Binary):
            return ""
        return "cxx11" if core.elf.data.find(b"torchCheckFailEPKcS2_jRKNSt7__cxx11") >= 0 else "old"
