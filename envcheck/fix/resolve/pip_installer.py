"""The installer interface, with pip 20 or newer."""

from __future__ import annotations

import contextlib
import glob
import html
import json
import os
import pathlib
import re
import shutil
import tempfile
from typing import Mapping, Sequence

from packaging.version import Version

from envcheck.fix.resolve.installer import Indexes, Installer, Refused, Source, as_word
from envcheck.fix.resolve.installer_output import pip_outage, with_build_output
from envcheck.fix.resolve.metadata_env import MetadataEnv
from envcheck.formats.installer_settings import lent
from envcheck.formats.versions import normalise_name, numbers, parse_version, satisfies
from envcheck.probes.target import read_text
from envcheck.rules.facts import Facts

_FOUND_WHEEL = re.compile(r"Found link (\S+/([^/\s-]+)-[^/\s]+\.whl\S*?),? .*version: (\S+)")


class Pip(Installer):
    _build_constraint_variables = ("PIP_CONSTRAINT", "PIP_BUILD_CONSTRAINT")

    def __init__(
        self, python: str, environ: Mapping[str, str], program: str, scratch: str, version: str, indexes: Indexes
    ) -> None:
        self._own = indexes.configured.pip
        borrowed = lent(self._own, indexes.configured.uv)
        super().__init__(python, environ, program, scratch, indexes.added_to(borrowed))
        self._optional = [
            *self._own.extra_indexes,
            *self._own.find_links,
            *borrowed.extra_indexes,
            *borrowed.find_links,
        ]
        self._log = os.path.join(scratch, "pip.log")
        self._has_report = numbers(version) >= (22, 2)
        self.can_read_dates = numbers(version) >= (26,)
        self._releases: dict[str, list[str]] = {}
        self._days: dict[str, dict[Version | None, str]] = {}
        # The addresses of the wheels that it has come across, by release.
        self._links: dict[tuple[str, str], set[str]] = {}
        self._source_only: set[tuple[str, str]] = set()

    def keep_bytecode(self) -> None:
        """For a pip that came without any, which each of the many runs would take seconds to compile."""
        del self._environ["PYTHONDONTWRITEBYTECODE"]
        self._environ["PYTHONPYCACHEPREFIX"] = os.path.join(self._scratch, "bytecode")

    def _variables(self) -> dict[str, str]:
        own, added = self._own, self._added

        def joined(mine: Sequence[str], more: Sequence[str]) -> str:
            """A variable takes the place of the list in pip's files."""
            return " ".join(map(as_word, dict.fromkeys([*mine, *more]))) if more else ""

        return {
            "PIP_INDEX_URL": as_word(added.index),
            "PIP_EXTRA_INDEX_URL": joined(own.extra_indexes, added.extra_indexes),
            "PIP_FIND_LINKS": joined(own.find_links, added.find_links),
            "PIP_TRUSTED_HOST": joined(own.trusted_hosts, added.trusted_hosts),
            "PIP_NO_INDEX": "1" * added.no_index,
            "PIP_CERT": added.certificate,
        }

    def _outage(self, output: str) -> str:
        return pip_outage(output, read_text(self._log), self._optional)

    def _in_full(self, output: str) -> str:
        return with_build_output(output, read_text(self._log))

    def _install(self, python: str, arguments: Sequence[str], source: Source) -> str:
        return self._pip(python, ["install", "--no-compile", *arguments], source)

    def _pip(self, python: str, arguments: Sequence[str], source: Source) -> str:
        options = ["--only-binary", ":all:"] if source == "wheels" else ["--prefer-binary"]
        with contextlib.suppress(FileNotFoundError):
            os.unlink(self._log)
        return self._run([python, self._program, arguments[0], "--log", self._log, *options, *arguments[1:]], source)

    def resolve(self, metadata_env: MetadataEnv, arguments: Sequence[str], source: Source) -> dict[str, str]:
        if not self._has_report:
            before = metadata_env.versions()
            self._install(metadata_env.python, ["--prefix", metadata_env.prefix, *arguments], source)
            return {name: version for name, version in metadata_env.versions().items() if before.get(name) != version}
        report = os.path.join(metadata_env.prefix, "report.json")
        self._install(metadata_env.python, ["--dry-run", "--report", report, *arguments], source)
        self._note_links()
        with open(report, encoding="utf-8") as file:
            items = json.load(file)["install"]
        chosen = {(normalise_name(item["metadata"]["name"]), item["metadata"]["version"]): item for item in items}
        self._source_only.update(key for key, item in chosen.items() if ".whl" not in item["download_info"]["url"])
        return dict(chosen.keys())

    def _note_links(self) -> None:
        for address, name, version in _FOUND_WHEEL.findall(read_text(self._log)):
            self._links.setdefault((normalise_name(name), version), set()).add(address)

    def options_to_find(self, versions: Mapping[str, str]) -> list[str]:
        """pip spends most of a run on the index's pages. Without the index it would not send that one's login."""
        has_login = "@" in str((self._own, self._added))
        if has_login or not all(release in self._links for release in versions.items()):
            return []
        page = pathlib.Path(self._scratch, "links.html")
        addresses = sorted(address for release in versions.items() for address in self._links[release])
        page.write_text("<!DOCTYPE html>\n" + "".join(f'<a href="{html.escape(a)}"></a>\n' for a in addresses), "utf-8")
        return ["--no-index", "--find-links", page.as_uri()]

    def lacks_wheel(self, name: str, version: str) -> bool:
        return (name, version) in self._source_only

    def download(self, name: str, version: str) -> str:
        """The path of a release's wheel or, failing that, of its source; empty where it cannot be had."""
        folder = tempfile.mkdtemp(prefix="wheel-", dir=self._scratch)
        with contextlib.suppress(Refused):
            self._pip(self.python, ["download", "--no-deps", "--dest", folder, f"{name}=={version}"], "pure")
        return "".join(glob.glob(os.path.join(glob.escape(folder), "*"))[:1])

    def release_day(self, name: str, version: str) -> str:
        """Told to take nothing that is newer than 1990, pip logs the time of every file that it passes over."""
        if self.can_read_dates and name not in self._days:
            with contextlib.suppress(Refused):
                self.unpack(self._scratch, [f"{name}<0,>0", "--uploaded-prior-to", "1990-01-01"], "pure")
            files = re.findall(
                r"Upload time (\S+) .* not prior to .*/[^/\s]+?-(\d[^-\s]*?)(?:-|\.tar|\.zip)", read_text(self._log)
            )
            self._days[name] = {parse_version(release): day for day, release in sorted(files, reverse=True)}
        return self._days.get(name, {}).get(parse_version(version), "")

    def cutoff_options(self, day: str, own_days: Mapping[str, str]) -> list[str]:
        return ["--uploaded-prior-to", f"{max([day, *own_days.values()])}T23:59:59Z"] if self.can_read_dates else []

    def unpack(self, prefix: str, arguments: Sequence[str], source: Source) -> None:
        self._install(self.python, ["--prefix", prefix, "--ignore-installed", "--no-deps", *arguments], source)

    def release(self, name: str, specifier: str, lowest: bool = False) -> str:
        if name not in self._releases:
            self._releases[name] = self._list(name)
        fitting = [version for version in self._releases[name] if satisfies(version, specifier)]
        return fitting[0 if lowest else -1] if fitting else ""

    def _list(self, name: str) -> list[str]:
        """Every pip lists the releases when asked for one that cannot exist. `pip index` came only with 21.2."""
        listed = None
        try:
            self.unpack(self._scratch, [f"{name}<0,>0"], "wheels")
        except Refused as refusal:
            self._note_links()
            listed = re.search(r"\(from versions: ([^)]*)\)", refusal.output)
        parsed = filter(None, map(parse_version, listed[1].split(", ") if listed else ()))
        return list(dict.fromkeys(version.public for version in sorted(parsed) if not version.is_prerelease))


def find_pip(facts: Facts, environ: Mapping[str, str], scratch: str, indexes: Indexes) -> Pip | None:
    """The environment's own pip or, where it has none from 20 up, the one that came with its Python."""
    interpreter = facts.snapshot.interpreter
    # pip puts the folder that holds it on `sys.path`, where it must not find the other packages.
    program = os.path.join(scratch, "pip-alone", "pip")
    own = facts.installed.get("pip")
    if own and numbers(own.version) >= (20,) and os.path.isfile(os.path.join(own.location, "pip", "__main__.py")):
        version = own.version
        if not os.path.exists(program):
            shutil.copytree(os.path.join(own.location, "pip"), program)
    else:
        wheels = glob.glob(os.path.join(glob.escape(interpreter.stdlib), "ensurepip", "_bundled", "pip-*.whl"))
        version = os.path.basename(wheels[0]).split("-")[1] if wheels else "0"
        if numbers(version) < (20,):
            return None
        if not os.path.exists(program):
            shutil.unpack_archive(wheels[0], os.path.dirname(program), "zip")
    pip = Pip(interpreter.executable, environ, program, scratch, version, indexes)
    if numbers(interpreter.version) >= (3, 8) and not os.path.isdir(os.path.join(program, "__pycache__")):
        pip.keep_bytecode()
    return pip
