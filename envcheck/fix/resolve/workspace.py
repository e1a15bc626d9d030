"""The scratch folder of one run: its installer, its metadata environment, and the releases fetched so far."""

from __future__ import annotations

import contextlib
import functools
import glob
import os
import shutil
import tempfile
from typing import Callable, Collection, Iterable, Iterator, Mapping, NamedTuple, Sequence

from envcheck.fix.apply.moves import with_parents
from envcheck.fix.apply.package_files import recorded_files
from envcheck.fix.apply.scheme import InstallScheme, is_within, is_writable
from envcheck.fix.resolve.installer import Indexes, Installer, Refused, Source, as_word
from envcheck.fix.resolve.installer_output import DISK_FULL, without_wheel
from envcheck.fix.resolve.lent_torch import lend_torch
from envcheck.fix.resolve.metadata_env import MetadataEnv, sites_under
from envcheck.fix.resolve.pip_installer import Pip, find_pip
from envcheck.fix.resolve.uv_installer import Uv
from envcheck.formats.files import read_file, write_lines
from envcheck.formats.installer_settings import read_settings
from envcheck.formats.metadata import RecordEntry, parse_headers, parse_record
from envcheck.formats.versions import normalise_name
from envcheck.model.errors import InputError
from envcheck.model.interpreter import IndexSettings
from envcheck.model.text import Message, say
from envcheck.plan.index_options import OLDEST_UV, has_usable_uv, uses_uv, uv_finds
from envcheck.rules.facts import Facts

_SCRATCH = "scratch-"


class Fetch(NamedTuple):
    """One release to install."""

    name: str
    version: str
    # The build of torch whose index it comes from.
    build: str = ""
    source: Source = "wheels"
    # Compile it here, against the installed packages, even though it has a wheel.
    compile: bool = False
    # The project's own line for it, where that has an address or options.
    line: str = ""

    @property
    def requirement(self) -> str:
        return self.line or f"{self.name}=={self.version}"


_LAST_LENIENT_PIP = Fetch("pip", "24.0")


class Staged(NamedTuple):
    """A release installed under a scratch prefix."""

    prefix: str
    sites: tuple[str, ...]
    metadata_path: str

    def headers(self) -> dict[str, list[str]]:
        files = (os.path.join(self.metadata_path, name) for name in ("METADATA", "WHEEL"))
        return {key: values for file in files for key, values in parse_headers(read_file(file)).items()}

    def record(self) -> list[RecordEntry]:
        return parse_record(read_file(os.path.join(self.metadata_path, "RECORD")).decode("utf-8", "replace"))

    def is_intact(self) -> bool:
        site = os.path.dirname(self.metadata_path)
        sizes = {os.path.join(site, entry.path): entry.size for entry in self.record() if entry.size}
        return all(os.path.isfile(path) and os.path.getsize(path) == size for path, size in sizes.items())


class Workspace:
    def __init__(
        self,
        facts: Facts,
        scheme: InstallScheme,
        environ: Mapping[str, str],
        tell: Callable[[Message], None],
        in_home: bool,
    ) -> None:
        self.facts = facts
        self.scheme = scheme
        self.environ = environ
        self.tell = tell
        self._in_home = in_home
        self._installers: dict[str, Installer] = {}
        self._staged: dict[Fetch, Staged] = {}
        # The wheels that share one prefix.
        self._together: set[Fetch] = set()
        self._source_only: set[tuple[str, str]] = set()
        # These two are set before the first use of an installer.
        self.project_indexes = IndexSettings()
        self.prefers_uv = False

    @functools.cached_property
    def scratch(self) -> str:
        """Beside the packages where it may be, so that installing is a rename. A container's /tmp is often small."""
        if not (self._in_home and is_writable(self.scheme.home)):
            return os.path.realpath(tempfile.mkdtemp(prefix="envcheck-"))
        os.makedirs(self.scheme.home, exist_ok=True)
        return tempfile.mkdtemp(prefix=_SCRATCH, dir=self.scheme.home)

    @property
    def bytecode(self) -> str:
        """Where the proofs keep what they compile, under each source's full path."""
        return os.path.join(self.scratch, "bytecode")

    @functools.cached_property
    def metadata_env(self) -> MetadataEnv:
        return MetadataEnv(self.facts.snapshot.interpreter, os.path.join(self.scratch, "metadata-env"), self.environ)

    def installer(self, build: str = "") -> Installer:
        """With a `build`, one that also looks where that build of torch is published."""
        if build not in self._installers:
            self._installers[build] = self._new_installer(build)
            if torch := self.facts.installed.get("torch"):
                self._installers[build].lent_torch = lend_torch(torch, self.scratch)
        return self._installers[build]

    def _indexes(self, build: str = "") -> Indexes:
        return Indexes(read_settings(self.environ, self.facts.snapshot.interpreter.prefix), build, self.project_indexes)

    @functools.cached_property
    def pip(self) -> Pip | None:
        """For what uv cannot do: keeping a wheel as a file."""
        return find_pip(self.facts, self.environ, self.scratch, self._indexes())

    def _new_installer(self, build: str) -> Installer:
        installers, interpreter = self.facts.snapshot.installers, self.facts.snapshot.interpreter
        indexes = self._indexes(build)
        needs_uv = bool(build) and not indexes.configured.torch_index
        if needs_uv and not uv_finds(installers, build):
            key = "fix.uv-lacks-build" if installers.uv else "fix.no-torch-index"
            raise Refused(say(key, build=build, version=installers.uv_version))
        wants_uv = has_usable_uv(installers) and (needs_uv or self.prefers_uv or uses_uv(self.facts))
        pip = None if wants_uv else find_pip(self.facts, self.environ, self.scratch, indexes)
        if not (pip or has_usable_uv(installers)):
            raise InputError(say("fix.no-installer", uv=OLDEST_UV))
        return pip or Uv(
            interpreter.executable, self.environ, installers.uv, self.scratch, installers.uv_version, indexes
        )

    def download_size(self, fetch: Fetch) -> int:
        """Zero where it is not known."""
        return self.download_sizes([fetch]).get(fetch.name, 0)

    def download_sizes(self, fetches: Collection[Fetch]) -> dict[str, int]:
        known = (fetch for fetch in fetches if not (fetch.build or fetch.compile or fetch.line))
        versions = {fetch.name: fetch.version for fetch in known if not self._lacks_wheel(fetch)}
        return {name: item.size for name, item in self.installer().published_all(versions).items()} if versions else {}

    def _lacks_wheel(self, fetch: Fetch) -> bool:
        return (fetch.name, fetch.version) in self._source_only or self.installer().lacks_wheel(*fetch[:2])

    def is_staged(self, fetch: Fetch) -> bool:
        return fetch in self._staged

    def shares_prefix(self, fetch: Fetch) -> bool:
        return fetch in self._together

    def stage(self, fetch: Fetch) -> Staged:
        if fetch not in self._staged:
            self._staged[fetch] = self._wheel_or_pure(fetch) if fetch.source == "pure" else self._intact(fetch)
        return self._staged[fetch]

    def stage_address(self, line: str, source: Source) -> Fetch:
        """Only the package itself can tell its name and release."""
        staged = self._unpack(Fetch("", "", source=source, line=line))
        name, version = (staged.headers()[key][0] for key in ("name", "version"))
        fetch = Fetch(normalise_name(name), version, source=source, line=line)
        self._staged[fetch] = staged
        return fetch

    def stage_with_invalid_metadata(self, fetch: Fetch) -> Staged:
        """uv unpacks such a wheel when it need not resolve it. Today's pip does not, so it fetches one that does."""
        installer = self.installer()
        if isinstance(installer, Pip):
            program = os.path.join(self.stage(_LAST_LENIENT_PIP).sites[0], "pip")
            installer = Pip(
                installer.python, self.environ, program, self.scratch, _LAST_LENIENT_PIP.version, self._indexes()
            )
        self._staged[fetch] = self._unpack(fetch, installer=installer)
        return self._staged[fetch]

    def stage_together(self, fetches: Collection[Fetch]) -> list[Fetch]:
        """Have one prefix hold these wheels and no others, with few runs of the installer. Returns those with none."""
        prefix = os.path.join(self.scratch, "together")
        for fetch in self._together - set(fetches):
            self._together.remove(fetch)
            _uninstall(self._staged.pop(fetch))
        groups: dict[tuple[str, bool], list[Fetch]] = {}
        for fetch in (fetch for fetch in fetches if fetch not in self._staged):
            groups.setdefault((fetch.build, bool(fetch.line)), []).append(fetch)  # one hash makes pip want them all
        for (build, _), group in groups.items():
            while group := [fetch for fetch in group if not self._lacks_wheel(fetch)]:
                try:
                    options = self.installer(build).options_to_find({fetch.name: fetch.version for fetch in group})
                    self.installer(build).unpack(prefix, [*self._as_file(group), *options], "wheels")
                    break
                except Refused as refusal:
                    lacking = {fetch[:2] for fetch in group if fetch.name == without_wheel(refusal.output)}
                    if not lacking:
                        raise
                    self._source_only |= lacking
            found = _staged_under(prefix)
            self._staged.update((fetch, found[fetch.name]) for fetch in group)
            self._together.update(group)
        return [fetch for fetch in fetches if fetch not in self._staged]

    def file_option(self, option: str, lines: Iterable[str]) -> list[str]:
        """The installer's `--requirement` or `--constraint` for these lines. It holds until the next of its kind."""
        path = os.path.join(self.scratch, f"{option}s.txt")
        write_lines(path, lines)
        return [f"--{option}", as_word(path)]

    def _as_file(self, fetches: Sequence[Fetch]) -> list[str]:
        return self.file_option("requirement", (fetch.requirement for fetch in fetches))

    def _wheel_or_pure(self, fetch: Fetch) -> Staged:
        with contextlib.suppress(Refused):
            if not self._lacks_wheel(fetch):
                return self._intact(fetch._replace(source="wheels"))
        staged = self._unpack(fetch)
        # Built with no compiler, anything else may silently lack its compiled parts.
        if not any(tag.endswith("-any") for tag in staged.headers().get("tag", ())):
            raise Refused(say("fix.needs-build", name=fetch.name))
        return staged

    def _intact(self, fetch: Fetch) -> Staged:
        """A file that was damaged in place is damaged in uv's cache too: they are one file."""
        staged = self._unpack(fetch)
        return (
            staged if fetch.source in ("quick", "any") or staged.is_intact() else self._unpack(fetch, "--no-cache-dir")
        )

    def _unpack(self, fetch: Fetch, *options: str, installer: Installer | None = None) -> Staged:
        prefix = tempfile.mkdtemp(prefix=f"{fetch.name}-", dir=self.scratch)
        if fetch.compile:
            options = ("--no-cache-dir", "--no-build-isolation", "--no-binary", fetch.name)
        elif fetch.source == "quick":  # the cache may hold what was built with no compiler
            options = ("--no-cache-dir",)
        installer = installer or self.installer(fetch.build)
        installer.unpack(prefix, [*self._as_file([fetch]), *options], fetch.source)
        found = list(_staged_under(prefix).values())
        if not found:
            raise Refused(say("fix.needs-build", name=fetch.name or fetch.line))
        return found[0]

    def discard_staged(self) -> None:
        for staged in self._staged.values():
            shutil.rmtree(staged.prefix, ignore_errors=True)
        self._staged.clear()
        self._together.clear()


def _staged_under(prefix: str) -> dict[str, Staged]:
    sites = tuple(sites_under(prefix))
    found = (path for site in sites for path in glob.glob(os.path.join(glob.escape(site), "*.dist-info")))
    return {normalise_name(os.path.basename(path).partition("-")[0]): Staged(prefix, sites, path) for path in found}


def _uninstall(staged: Staged) -> None:
    files = [file for file in recorded_files(staged.metadata_path) if is_within(file, staged.prefix)]
    for file in filter(os.path.lexists, files):
        os.unlink(file)
    shutil.rmtree(staged.metadata_path, ignore_errors=True)
    # An empty folder would import as a namespace package.
    for folder in sorted(with_parents(map(os.path.dirname, files)), reverse=True):
        if any(is_within(folder, site) for site in staged.sites):
            with contextlib.suppress(OSError):
                os.rmdir(folder)


def clear_scratch(scheme: InstallScheme) -> None:
    """For the holder of the lock, to whom any scratch folder is its own or a killed run's."""
    for stale in glob.glob(os.path.join(glob.escape(scheme.home), _SCRATCH + "*")):
        shutil.rmtree(stale, ignore_errors=True)
    with contextlib.suppress(OSError):
        os.rmdir(scheme.home)


@contextlib.contextmanager
def open_workspace(
    facts: Facts, scheme: InstallScheme, environ: Mapping[str, str], tell: Callable[[Message], None], in_home: bool
) -> Iterator[Workspace]:
    """With `in_home`, the caller holds the lock."""
    workspace = Workspace(facts, scheme, environ, tell, in_home)
    if in_home:
        clear_scratch(scheme)
    try:
        yield workspace
    except OSError as error:
        if not DISK_FULL.search(str(error)):
            raise
        raise InputError(say("fix.disk-full", cause=str(error)[:300])) from None
    finally:
        if "scratch" in vars(workspace):
            shutil.rmtree(workspace.scratch, ignore_errors=True)
        if in_home:
            clear_scratch(scheme)
