"""A scratch virtual environment that holds only metadata, for the installer to resolve against.

The real one may be too damaged for that, its unmet requirements would fail every resolution, and pip before 22.2 can
answer only by installing.
"""

from __future__ import annotations

import contextlib
import glob
import os
import shutil
from typing import Collection, Iterator, Mapping

from packaging.markers import InvalidMarker, Marker

from envcheck.children import run_child
from envcheck.fix.resolve.installer_output import DISK_FULL
from envcheck.formats.files import write_lines
from envcheck.formats.requirements import Requirement, extras_named, parse_requirement
from envcheck.formats.versions import is_valid_name, normalise_name, parse_specifier, parse_version, satisfies
from envcheck.model.distribution import Distribution
from envcheck.model.errors import EnvcheckError
from envcheck.model.interpreter import Interpreter
from envcheck.model.text import say
from envcheck.rules.facts import Facts, Need

_TIMEOUT_SECONDS = 60


def valid_version(version: str) -> str:
    return str(parse_version(version) or "0")


def valid_specifier(specifier: str) -> str:
    return ",".join(map(str, parse_specifier(specifier) or ()))


def met_needs(facts: Facts) -> list[Need]:
    """The requirements that hold today, as strictly as an installer reads them."""

    def is_met(need: Need) -> bool:
        name, specifier = need.requirement.name, need.requirement.specifier
        if name not in facts.installed or name == need.dependent.name or not satisfies(facts.version(name), specifier):
            return False
        version = valid_version(facts.version(name))
        return all(clause.contains(version, prereleases=True) for clause in parse_specifier(specifier) or ())

    return [need for need in facts.needs if is_met(need)]


def requirement_line(requirement: Requirement) -> str:
    """Without its marker, and in a spelling that every installer takes."""
    extras = f"[{','.join(requirement.extras)}]" if requirement.extras else ""
    return requirement.name + extras + valid_specifier(requirement.specifier)


def _all_requirements(distribution: Distribution) -> Iterator[str]:
    extras = {normalise_name(extra) for line in distribution.requires for extra in extras_named(line)}
    yield from (f"Provides-Extra: {extra}" for extra in sorted(extras) if is_valid_name(extra))
    for requirement in filter(None, map(parse_requirement, distribution.requires)):
        with contextlib.suppress(InvalidMarker):
            marker = f" ; {Marker(requirement.marker)}" if requirement.marker else ""
            yield f"Requires-Dist: {requirement_line(requirement)}{marker}"


class MetadataEnv:
    def __init__(self, interpreter: Interpreter, folder: str, environ: Mapping[str, str]) -> None:
        self.prefix = folder
        command = [interpreter.executable, "-I", "-B", "-m", "venv", "--without-pip", folder]
        outcome = run_child(command, _TIMEOUT_SECONDS, environ)
        sites = sites_under(folder)
        if outcome.status != 0 or not sites:
            cause = (outcome.stderr or outcome.stdout).strip()[-300:]
            raise EnvcheckError(say("fix.disk-full" if DISK_FULL.search(cause) else "fix.no-metadata-env", cause=cause))
        self.site = sites[0]
        self.python = os.path.join(folder, *(("Scripts", "python.exe") if os.name == "nt" else ("bin", "python")))
        # pip looks under its prefix for the environment's own settings and, on Debian, for its libraries.
        for name in ("pip.conf", "pip.ini"):
            if os.path.isfile(os.path.join(interpreter.prefix, name)):
                shutil.copy(os.path.join(interpreter.prefix, name), folder)
        if os.path.isdir(os.path.join(interpreter.prefix, "share", "python-wheels")):
            shutil.copytree(f"{interpreter.prefix}/share/python-wheels", f"{folder}/share/python-wheels")

    def describe(self, facts: Facts, without: Collection[str] = (), in_full: Collection[str] = ()) -> None:
        """Make it look as if these distributions were installed. Only those `in_full` have extras and unmet needs."""
        shutil.rmtree(self.site)
        os.mkdir(self.site)
        lines: dict[str, list[str]] = {}
        for need in met_needs(facts):
            line = f"Requires-Dist: {need.requirement.name}{valid_specifier(need.requirement.specifier)}"
            lines.setdefault(need.dependent.name, []).append(line)
        lines.update((name, list(_all_requirements(facts.installed[name]))) for name in in_full)
        for name, found in facts.installed.items():
            if name not in without and is_valid_name(name):
                self._write(name, valid_version(found.version), lines.get(name, []))

    def _write(self, name: str, version: str, requirements: list[str]) -> None:
        stem = f"{name.replace('-', '_')}-{version}.dist-info"
        files = {
            "METADATA": ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}", *requirements],
            "WHEEL": ["Wheel-Version: 1.0", "Root-Is-Purelib: true", "Tag: py3-none-any"],
            "RECORD": [f"{stem}/{file},," for file in ("METADATA", "WHEEL", "RECORD")],
        }
        os.mkdir(os.path.join(self.site, stem))
        for file, content in files.items():
            write_lines(os.path.join(self.site, stem, file), content)

    def versions(self) -> dict[str, str]:
        stems = (name.rpartition(".")[0] for name in os.listdir(self.site) if name.endswith(("dist-info", "egg-info")))
        return {normalise_name(stem.split("-")[0]): stem.split("-")[1] for stem in stems if "-" in stem}


def sites_under(prefix: str) -> list[str]:
    """The package folders that an installer has made under a prefix, whichever scheme it followed."""
    patterns = ("[Ll]ib/*-packages", "lib*/*/*-packages", "local/lib*/*/*-packages")
    found = (path for pattern in patterns for path in sorted(glob.glob(os.path.join(glob.escape(prefix), pattern))))
    return list(dict.fromkeys(map(os.path.realpath, found)))
