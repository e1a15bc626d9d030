"""The installer interface, with uv."""

from __future__ import annotations

import os
import pathlib
import re
from typing import Any, Mapping, Sequence

from envcheck.fix.resolve.installer import Indexes, Installer, Published, Refused, Source, as_word
from envcheck.fix.resolve.installer_output import bare, uv_outage
from envcheck.fix.resolve.metadata_env import MetadataEnv
from envcheck.formats.files import write_lines
from envcheck.formats.installer_settings import lent
from envcheck.formats.toml import parse_toml
from envcheck.formats.versions import normalise_name, numbers
from envcheck.model.interpreter import IndexSettings

# uv runs in another folder, so the paths in these, parted as given, are made absolute.
_UV_PATHS = {
    **dict.fromkeys(("UV_CONFIG_FILE", "UV_CACHE_DIR", "SSL_CERT_FILE", "SSL_CERT_DIR", "SSL_CLIENT_CERT"), "\n"),
    **dict.fromkeys(("UV_CONSTRAINT", "UV_BUILD_CONSTRAINT", "UV_OVERRIDE", "UV_EXCLUDE"), " "),
    **dict.fromkeys(("UV_INDEX", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL"), " "),
    "UV_FIND_LINKS": ",",
}


def _with_absolute_paths(name: str, value: str) -> str:
    if name not in _UV_PATHS:
        return value
    words = filter(None, value.split(_UV_PATHS[name]))
    return _UV_PATHS[name].join(word if re.search("://|=", word) else os.path.abspath(word) for word in words)


class Uv(Installer):
    _build_constraint_variables = ("UV_BUILD_CONSTRAINT",)

    def __init__(
        self, python: str, environ: Mapping[str, str], program: str, scratch: str, version: str, indexes: Indexes
    ) -> None:
        self.has_days_by_package = numbers(version) >= (0, 8, 4)
        borrowed = lent(indexes.configured.uv, indexes.configured.pip)
        environ = {name: _with_absolute_paths(name, value) for name, value in environ.items()}
        super().__init__(python, environ, program, scratch, indexes.added_to(borrowed))
        self._needed = indexes.added_to(IndexSettings())
        self._backend = (
            ["--torch-backend", indexes.build] if indexes.build and not indexes.configured.torch_index else []
        )
        # uv takes the settings of the nearest project, which may be a stranger's. These two end its search.
        self._folder = os.path.join(scratch, "uv")
        os.makedirs(self._folder, exist_ok=True)
        for name in ("pyproject.toml", "uv.toml"):
            pathlib.Path(self._folder, name).touch()
        self._environ.update(UV_PROJECT=self._folder, UV_WORKING_DIR=self._folder)
        self._answers: dict[tuple[str, ...], str] = {}
        # By name: whether uv's cache holds the list of its files, so that the index need not be asked again.
        self._is_cached: dict[str, bool] = {}
        self._published: dict[tuple[str, str], Published] = {}

    def _variables(self) -> dict[str, str]:
        added = self._added

        def extended(name: str, more: Sequence[str], separator: str = " ") -> dict[str, str]:
            return {name: separator.join(filter(None, [self._environ.get(name), *map(as_word, more)]))}

        return {
            "UV_INDEX_URL": as_word(added.index),
            **extended("UV_EXTRA_INDEX_URL", added.extra_indexes),
            **extended("UV_FIND_LINKS", added.find_links, ","),
            **extended("UV_INSECURE_HOST", added.trusted_hosts),
            "UV_INDEX_STRATEGY": "unsafe-best-match" * added.best_match,
            "SSL_CERT_FILE": added.certificate,
            "ALL_PROXY": added.proxy,
        }

    def _outage(self, output: str) -> str:
        return uv_outage(output)

    def _do_without(self, outage: str) -> bool:
        """pip goes on without an extra address that is down, so one that came from its settings must not stop uv."""
        added = self._added
        if "Unauthorized" in outage:
            return False
        needed = (*self._needed.extra_indexes, *self._needed.find_links)
        down = {address for address in (*added.extra_indexes, *added.find_links) if bare(address) in outage} - {*needed}
        self._added = added._replace(
            extra_indexes=tuple(address for address in added.extra_indexes if address not in down),
            find_links=tuple(address for address in added.find_links if address not in down),
        )
        return bool(down)

    def _pip(self, verb: str, python: str, arguments: Sequence[str], source: Source = "wheels") -> str:
        options = ["--only-binary", ":all:"] * (source == "wheels") + ["--no-index"] * self._added.no_index
        return self._run([self._program, "pip", verb, "--python", python, *options, *self._backend, *arguments], source)

    def resolve(self, metadata_env: MetadataEnv, arguments: Sequence[str], source: Source) -> dict[str, str]:
        output = self._pip("install", metadata_env.python, ["--dry-run", *arguments], source)
        return {normalise_name(name): version for name, version in re.findall(r"^ [+~] (\S+)==(\S+)", output, re.M)}

    def unpack(self, prefix: str, arguments: Sequence[str], source: Source) -> None:
        self._pip("install", self.python, ["--prefix", prefix, "--no-deps", *arguments], source)

    def _compile(self, name: str, specifier: str, *options: str, source: Source = "wheels") -> str:
        """uv has no command that lists releases, so it is asked which one it would take."""
        question = (name, specifier, source, *options)
        if question not in self._answers:
            request = os.path.join(self._scratch, "request.in")
            write_lines(request, [name + specifier])
            arguments = [request, "--no-deps", "--no-header", *options]
            try:
                self._answers[question] = self._pip("compile", self.python, arguments, source)
            except Refused:
                self._answers[question] = ""
        return self._answers[question]

    def _choose(self, name: str, specifier: str, *options: str) -> str:
        options = ("--prerelease", "disallow", *options)
        offline = ["--offline"] if self._is_cached.get(name) else []
        answer = self._compile(name, specifier, *options, *offline)
        if answer and name not in self._is_cached:
            self._is_cached[name] = bool(self._compile(name, specifier, *options, "--offline"))
        match = re.search(r"^[\w.-]+==([\w.!]+)", answer, re.M)
        return match[1] if match else ""

    def release(self, name: str, specifier: str, lowest: bool = False) -> str:
        return self._choose(name, specifier, "--resolution", "lowest" if lowest else "highest")

    def current_on(self, name: str, date: str) -> str:
        return self._choose(name, "", *self.no_later_than(date))

    def no_later_than(self, date: str) -> list[str]:
        return ["--exclude-newer", date]

    def cutoff_options(self, day: str, own_days: Mapping[str, str]) -> list[str]:
        if not self.has_days_by_package:
            return super().cutoff_options(day, own_days)
        own = (f"--exclude-newer-package={name}={own_day}" for name, own_day in own_days.items())
        return [*self.no_later_than(day), *own]

    def published(self, name: str, version: str) -> Published:
        return self.published_all({name: version})[name]

    def release_day(self, name: str, version: str) -> str:
        """Only a release with no wheel has its source read."""
        self.published(name, version)
        if (name, version) in self._published:
            return self._published[name, version].date
        lock = self._compile(name, f"=={version}", "--format", "pylock.toml", source="pure")
        return min(re.findall(r"upload-time = (\d{4}-\d\d-\d\d)", lock), default="")

    def published_all(self, versions: Mapping[str, str]) -> dict[str, Published]:
        self._look_up([item for item in versions.items() if item not in self._published])
        return {name: self._published.get((name, version), Published()) for name, version in versions.items()}

    def _look_up(self, releases: Sequence[tuple[str, str]]) -> None:
        """One that has no wheel fails the request for all, which is then made again in halves."""
        lines = "\n".join(f"{name}=={version}" for name, version in releases)
        _, heading, lock = (lines and self._compile(lines, "", "--format", "pylock.toml")).partition("[[packages]]")
        if not heading and len(releases) > 1:
            self._look_up(releases[::2])
            self._look_up(releases[1::2])
        for package in parse_toml(heading + lock, "uv").get("packages", ()):
            wheels: list[dict[str, Any]] = package.get("wheels", [])
            dates = [str(wheel["upload-time"])[:10] for wheel in wheels if "upload-time" in wheel]
            size = max((wheel.get("size", 0) for wheel in wheels), default=0)
            self._published[package["name"], dict(releases)[package["name"]]] = Published(min(dates, default=""), size)
