"""Fetches a draft's releases, and turns the draft into the steps of a journal. The environment is not touched here."""

from __future__ import annotations

import os
import shutil
from typing import Collection, Iterator

from envcheck.fix.apply.edits import Rewrite, rewritten
from envcheck.fix.apply.journal import Journal
from envcheck.fix.apply.moves import files_under, is_folder, nested_in, size_of
from envcheck.fix.apply.package_files import egg_lines, is_metadata, leaving_paths
from envcheck.fix.apply.scheme import InstallScheme, is_within, is_writable, nearest_existing, resolved
from envcheck.fix.apply.steps import FileStep
from envcheck.fix.rehearse.draft import Draft
from envcheck.fix.resolve.installer import Refused
from envcheck.fix.resolve.workspace import Staged, Workspace
from envcheck.formats.files import read_file
from envcheck.model.distribution import Distribution
from envcheck.model.errors import InputError
from envcheck.model.remedy import EditSource, Quarantine
from envcheck.model.text import say
from envcheck.probes.target import read_text

# A wheel of compiled code unpacks to between two and three times its size.
_UNPACKED_FOR_EACH_BYTE = 3
_SPARE_BYTES = 1 << 20


def megabytes(size: int) -> str:
    return f"{size / 1e6:,.0f} MB" if size >= 1e7 else f"{max(size / 1e6, 0.1):.1f} MB"


def _leaving(draft: Draft, workspace: Workspace) -> list[Distribution]:
    """Every copy of a touched package, and of nothing else: a dist-info that is only set aside keeps its files."""
    return [
        found
        for found in workspace.facts.snapshot.distributions
        if found.name in draft.touched and found.installer != "os" and workspace.scheme.holds(found.own_path)
    ]


def outgoing(draft: Draft, workspace: Workspace) -> list[str]:
    leaving = _leaving(draft, workspace)
    quarantined = [resolved(remedy.path) for remedy in draft.files if isinstance(remedy, Quarantine)]
    not_staying = {"", *(found.metadata_path for found in leaving)}
    staying = [found for found in workspace.facts.snapshot.distributions if found.metadata_path not in not_staying]
    paths = sorted({*leaving_paths(leaving, staying, workspace.scheme), *quarantined})
    folders = set(filter(is_folder, paths))
    return [path for path in paths if not _is_under(os.path.dirname(path), folders)]


def _is_under(path: str, folders: Collection[str]) -> bool:
    """Whether it is one of the folders, or inside one."""
    while path not in folders:
        path, name = os.path.split(path)
        if not name:
            return False
    return True


def _saving_is_copying(path: str, scheme: InstallScheme) -> bool:
    """Across file systems, and out of a container image's layers, a move takes room."""
    home = nearest_existing(scheme.home)
    if os.stat(os.path.dirname(path)).st_dev != os.stat(home).st_dev:
        return True
    mounts = read_text("/proc/self/mounts")
    kinds = {fields[1]: fields[2] for fields in map(str.split, mounts.splitlines()) if len(fields) > 2}
    point = max((point for point in kinds if point == home or is_within(home, point)), key=len, default="")
    return "overlay" in kinds.get(point, "")


def require_room(draft: Draft, workspace: Workspace) -> None:
    scheme = workspace.scheme
    waiting = [fetch for fetch in draft.fetches.values() if not workspace.is_staged(fetch)]
    incoming = sum(workspace.download_sizes(waiting).values()) * _UNPACKED_FOR_EACH_BYTE
    paths = outgoing(draft, workspace)
    saved = sum(map(size_of, paths)) if paths and _saving_is_copying(paths[0], scheme) else 0
    free = shutil.disk_usage(nearest_existing(scheme.home)).free
    if incoming + saved + _SPARE_BYTES > free:
        sizes = {"incoming": megabytes(incoming), "saved": megabytes(saved), "free": megabytes(free)}
        raise InputError(say("fix.no-room", path=os.path.dirname(scheme.home), **sizes))


def fetch_all(draft: Draft, workspace: Workspace) -> None:
    for number, fetch in enumerate(draft.fetches.values(), 1):
        if not workspace.is_staged(fetch):
            workspace.tell(
                say("fix.fetching", name=fetch.name, version=fetch.version, number=number, total=len(draft.fetches))
            )
        staged = workspace.stage(fetch)
        version = staged.headers().get("version", [""])[0]
        if "+cpu" in version and "+cpu" not in fetch.version and fetch.build != "cpu":
            raise Refused(say("fix.cpu-build", name=fetch.name, version=version))


def _destinations(staged: Staged, site: str) -> Iterator[tuple[str, str]]:
    """Each staged file and where it belongs. RECORD names scripts relative to the package folder, so that is kept."""
    own_site = os.path.dirname(staged.metadata_path)
    for file in list(files_under(staged.prefix)):
        is_installers_own = os.path.dirname(file) == staged.prefix and (os.path.islink(file) or file.endswith(".lock"))
        if not is_installers_own:
            base = next((folder for folder in staged.sites if is_within(file, folder)), "")
            relative = file[len(base) + 1 :] if base else os.path.relpath(file, own_site)
            yield file, os.path.normpath(os.path.join(site, relative))


def prepare(draft: Draft, workspace: Workspace, journal: Journal) -> list[FileStep]:
    """Put everything new into the journal's folder, and list the steps: out with the old, then in with the new."""
    scheme = workspace.scheme
    # Later rounds may save the same path again, so each has its own folders.
    saved, new = (os.path.join(name, str(len(journal.record.steps))) for name in ("saved", "new"))
    for folder in (saved, new):
        shutil.rmtree(journal.inside(folder), ignore_errors=True)
    incoming: dict[str, str] = {}
    for fetch in {workspace.stage(fetch).prefix: fetch for fetch in draft.fetches.values()}.values():
        old = None if workspace.shares_prefix(fetch) else workspace.facts.installed.get(fetch.name)
        site = scheme.site_for(old.location if old else "")
        incoming.update((path, file) for file, path in _destinations(workspace.stage(fetch), site))
    removed = dict.fromkeys(outgoing(draft, workspace))
    tops = {folder: highest_missing(folder, removed, scheme) for folder in set(map(os.path.dirname, incoming))}
    added = dict.fromkeys(tops[os.path.dirname(path)] or path for path in incoming)
    # What is in their way belongs to no package, or to one that overlaps.
    removed.update(dict.fromkeys(path for path in added if os.path.lexists(path) and not _is_under(path, removed)))
    for path in (*removed, *added):
        if not scheme.holds(path) and not _is_under(os.path.dirname(path), removed):
            raise Refused(say("fix.outside", path=resolved(path)))
        if not is_writable(os.path.dirname(path)):
            raise InputError(say("fix.read-only", path=os.path.dirname(path)))
    for folder in tops:
        os.makedirs(journal.inside(nested_in(new, folder)), exist_ok=True)
    for path, file in incoming.items():
        shutil.move(file, journal.inside(nested_in(new, path)))
    # Metadata leaves first and comes last, so that after a kill no installer takes half a package for a whole one.
    return [
        *_rewrites(draft, workspace, journal, saved, new, removed),
        *(FileStep("remove", path, nested_in(saved, path)) for path in sorted(removed, key=is_metadata, reverse=True)),
        *(FileStep("add", path, new=nested_in(new, path)) for path in sorted(added, key=is_metadata)),
    ]


def highest_missing(folder: str, removed: Collection[str], scheme: InstallScheme) -> str:
    """Of this folder and those above it, so that one rename brings in all below. Empty where the folder stays."""
    missing = ""
    while folder not in scheme.roots and (not os.path.isdir(folder) or _is_under(folder, removed)):
        missing, folder = folder, os.path.dirname(folder)
    return missing


def _rewrites(
    draft: Draft, workspace: Workspace, journal: Journal, saved: str, new: str, removed: Collection[str]
) -> Iterator[FileStep]:
    remedies: list[Rewrite] = [remedy for remedy in draft.files if not isinstance(remedy, Quarantine)]
    remedies += (line for found in _leaving(draft, workspace) if found.is_egg for line in egg_lines(found.location))
    # From the bottom of a file up, so that an edit does not move the lines of the next.
    remedies.sort(key=lambda remedy: -remedy.line if isinstance(remedy, EditSource) else 0)
    python = workspace.facts.snapshot.interpreter.executable
    contents: dict[str, bytes] = {}
    for remedy in remedies:
        path = os.path.realpath(remedy.path)
        if not _is_under(path, removed):
            contents[path] = rewritten(contents[path] if path in contents else read_file(path), remedy, python)
    for path, content in contents.items():
        step = FileStep("replace", path, nested_in(saved, path), nested_in(new, path))
        for kept, data in ((step.saved, read_file(path)), (step.new, content)):
            os.makedirs(os.path.dirname(journal.inside(kept)), exist_ok=True)
            with open(journal.inside(kept), "xb") as file:
                file.write(data)
            shutil.copymode(path, journal.inside(kept))  # a private file stays private
        yield step
