"""Refresh matrices/history/ from the libraries' wheels.

Only releases that the cache lacks are fetched, so a run that was stopped goes on where it was. Needs uv on PATH and
pip 25.3 or later; both use the index that they are configured with.
"""

from __future__ import annotations

import argparse
import bisect
import functools
import sys
from pathlib import Path
from typing import Iterator, Sequence

from packaging.version import Version

from envcheck.formats.file_names import DECORATED, FileNames, read_file_names
from envcheck.formats.library_names import LibraryNames, module_of
from envcheck.formats.python_outline import Outline
from tools.refresh.history.definitions import Interface, definitions
from tools.refresh.history.libraries import LIBRARIES, TrackedLibrary, releases_to_read
from tools.refresh.history.masks import by_member, line, mark
from tools.refresh.history.members import MemberTimeline
from tools.refresh.history.names import NameTimeline, has_names
from tools.refresh.history.wheels import WheelCache
from tools.refresh.index import IndexProblem

ROOT = Path(__file__).resolve().parents[3]
_NOTICE = "# From the wheels. Written by `make matrices`: do not edit. envcheck/knowledge/history.py has the format."

# Folders that some wheels ship by mistake. A module of such a name is the user's.
_STRAYS = ("benchmarks", "doc", "examples", "integrations", "scripts", "test", "tests")


def fetch(cache: WheelCache, library: TrackedLibrary, problems: list[str]) -> None:
    try:
        cache.list_releases(library.oldest, problems)
    except IndexProblem as problem:
        problems.append(f"{cache.package}: {problem}")
    if not library.has_names:
        return
    published = {release.version: release for release in cache.releases() if release.url}
    dates = {version: release.date for version, release in published.items()}
    while wanted := set(releases_to_read(library, dates)) - cache.fetched():
        version = min(wanted, key=Version)
        try:
            cache.fetch(published[version])
        except IndexProblem as problem:
            # No installer of today takes such a release, so the next is read in its place.
            if "has invalid metadata" not in str(problem):
                problems.append(f"{cache.package} {version}: {problem}")
                return
            del dates[version]


def _with_cuts(library: TrackedLibrary, published: Sequence[str], read: Sequence[str]) -> Iterator[str]:
    """Each release that was read, with the first unread one before it that may already be like it."""
    for before, version in zip(["", *read], read):
        unread = published[published.index(before) + 1 : published.index(version)] if before else []
        series = Version(before or version).release[: library.series]
        if not library.has_loose_patches and Version(version).release[: library.series] != series:
            unread = [item for item in unread if Version(item).release[: library.series] != series]
        yield f"{unread[0]}..{version}" if unread else version


def timelines(cache: WheelCache, versions: Sequence[str]) -> tuple[NameTimeline, MemberTimeline]:
    """A source that several releases share is read once."""
    names, members = NameTimeline(), MemberTimeline()
    known: dict[tuple[str, str], tuple[FileNames, list[Interface]]] = {}
    having: dict[tuple[str, str], int] = {}

    def read(files: dict[str, str], path: str) -> FileNames:
        if (path, files[path]) not in known:
            source, is_recorded = cache.source(files[path]), has_names(module_of(path))
            is_only_starred = not is_recorded and "/__init__." not in path
            if is_only_starred and source.count("\n__all__") == 1 and not DECORATED.search(source):
                source = source[source.index("\n__all__") :]  # all that another module's `*` takes from it
            outline = Outline(source)
            found = read_file_names(path, outline)
            known[path, files[path]] = found, list(definitions(outline)) if is_recorded else []
        return known[path, files[path]][0]

    for position, version in enumerate(versions):
        files = cache.files(version)
        release = LibraryNames(files, functools.partial(read, files))
        names.add(release, 1 << position)
        for path in filter(None, map(release.source_of, filter(has_names, release.modules))):
            mark(having, (path, files[path]), 1 << position)
    for key, releases in having.items():
        members.add(known[key][1], releases)
    return names, members


def history_lines(cache: WheelCache, library: TrackedLibrary) -> Iterator[str]:
    published, read = cache.releases(), sorted(cache.fetched(), key=Version)
    names, members = timelines(cache, read)
    ends = list(map(Version, read))
    yield _NOTICE
    yield "\t".join(["=dates", *(f"{release.version} {release.date}" for release in published)])
    yield "\t".join(["=read", *_with_cuts(library, [release.version for release in published], read)])
    pythons = cache.pythons()
    # A release that was not read is installed in place of the one before it, so its Pythons count for that one.
    groups = ((pythons[version], 1 << bisect.bisect(ends, Version(version)) >> 1) for version in pythons)
    yield line("=pythons", (1 << len(read)) - 1, [], by_member(groups), len(read))
    yield from names.lines(len(read))
    if library.has_members:
        yield from members.lines(names.offered(2), names.offered(3), len(read))


def write_index(folder: Path) -> None:
    lines = [_NOTICE]
    for path in sorted(folder.glob("[!_]*.txt")):
        heads = (row.partition("\t")[0] for row in path.read_text(encoding="utf-8").splitlines())
        own = LIBRARIES[path.stem].module
        tops = [own] if own else (head for head in heads if head.isidentifier() and head not in _STRAYS)
        lines.append("\t".join([path.stem, *tops]))
    (folder / "_modules.txt").write_text("\n".join([*lines, ""]), encoding="utf-8")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("packages", nargs="*", metavar="PACKAGE", help="default: every library with a history")
    parser.add_argument("--offline", action="store_true", help="write from the cache, and fetch nothing")
    parser.add_argument("--cache", type=Path, default=ROOT / ".cache" / "history", help="where sources are kept")
    parser.add_argument("--folder", type=Path, default=ROOT / "matrices" / "history", help="where the histories are")
    args = parser.parse_args()
    if unknown := [name for name in args.packages if name not in LIBRARIES]:
        parser.error(f"no history: {', '.join(unknown)}. The list is in tools/refresh/history/libraries.py.")
    args.folder.mkdir(parents=True, exist_ok=True)
    problems: list[str] = []
    for package in args.packages or LIBRARIES:
        cache, earlier = WheelCache(package, args.cache), len(problems)
        if not args.offline:
            fetch(cache, LIBRARIES[package], problems)
        if len(problems) == earlier and cache.releases():
            text = "\n".join([*history_lines(cache, LIBRARIES[package]), ""])
            (args.folder / f"{package}.txt").write_text(text, encoding="utf-8")
            print(f"{package}: {len(cache.fetched())} releases read, {len(text) // 1000} kB", flush=True)
    write_index(args.folder)
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
