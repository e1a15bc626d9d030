"""Which releases have each module and each name in it, and where the names that left have gone."""

from __future__ import annotations

import collections
import functools
import re
import types
from typing import Iterable, Iterator

from envcheck.formats.conditional_names import joined
from envcheck.formats.library_names import LibraryNames
from envcheck.knowledge.history import LISTED_DEPTH
from tools.refresh.history.libraries import UNRECORDED, WITHOUT_NAMES
from tools.refresh.history.masks import by_member, continued, has_left, line, mark

_UNRECORDED = re.compile(rf"(?:{UNRECORDED})(?:\.|$)", re.X)
_WITHOUT_NAMES = re.compile(rf"(?:{WITHOUT_NAMES})(?:\.|$)", re.X)
_IN_EVERY_MODULE = frozenset([*dir(types.ModuleType), "__name__", "__file__", "__path__", "__package__"])


class _ModuleRecord:
    def __init__(self) -> None:
        self.releases = 0
        self.is_open = self.is_package = False
        # Its sets of names and of strings, each with its releases. Most releases repeat a set.
        self.names: dict[frozenset[str], int] = {}
        self.quoted: dict[frozenset[str], int] = {}
        # The releases in which it makes names unseen, and those in which a name is in doubt, by name and guards.
        self.opaque = 0
        self.doubts: dict[frozenset[tuple[str, str]], int] = {}
        # What it has ever defined or offered, and what it has only imported from the library for its own use.
        self.offered: set[str] = set()
        self.borrowed: set[str] = set()
        self.moves: dict[str, str] = {}
        self.moved_to = ""


@functools.lru_cache(maxsize=None)
def _is_recorded(module: str) -> bool:
    return not _UNRECORDED.match(module) or module.count(".") <= LISTED_DEPTH


@functools.lru_cache(maxsize=None)
def has_names(module: str) -> bool:
    """Whether what is in the module is recorded."""
    return not (_UNRECORDED.match(module) or _WITHOUT_NAMES.match(module))


def _sources(release: LibraryNames, module: str) -> dict[str, str]:
    imports = release.own(module).imports
    return {name: release.absolute(module, source) for source, names in imports for name in names}


def _from_companions(module: str, sources: dict[str, str]) -> set[str]:
    """What it takes from a library that was split off, as pydantic_core was. Users take that for its own."""
    start = module.partition(".")[0] + "_"
    return {item for item, source in sources.items() if source.startswith(start)}


def _definers(release: LibraryNames, names: frozenset[str]) -> dict[str, list[str]]:
    found = collections.defaultdict(list)
    for module in filter(has_names, release.modules) if names else ():
        for item in release.own(module).defined & names:
            found[item].append(module)
    return found


def _is_wrapped(release: LibraryNames, modules: Iterable[str], target: str) -> bool:
    """A module that is kept for a while after a move takes from the new place, or from that one's package."""
    sources = {release.absolute(module, source) for module in modules for source, _ in release.own(module).imports}
    package = target.rpartition(".")[0]
    return target in sources or ("." in package and package in sources)


def _subject(check: str) -> str:
    """The same for `is_bnb_available` and the `_bnb_available` that it returns."""
    return re.sub(r"^_*(?:is_)?", "", check.lower())


def _with_modules(release: LibraryNames, looked_for: dict[str, str], guards: str) -> str:
    """The guards, with the module that each check looks for in its place, and without the library itself."""
    found = (looked_for.get(_subject(guard), guard) for guard in guards.split("+"))
    return joined(*(guard for guard in found if guard not in release.modules))


class NameTimeline:
    """Is given the releases oldest first."""

    def __init__(self) -> None:
        self._modules: dict[str, _ModuleRecord] = {}
        self._previous: LibraryNames | None = None
        self._planted: dict[str, int] = {}
        self._endings: dict[str, int] = {}

    def add(self, release: LibraryNames, bit: int) -> None:
        for name in filter(_is_recorded, release.modules):
            if name not in self._modules:
                self._modules[name] = _ModuleRecord()
            self._modules[name].releases |= bit
        checks = (check for name in filter(has_names, release.modules) for check in release.own(name).checks)
        looked_for = {_subject(check): module for check, module in sorted(checks)}
        for name in filter(has_names, release.modules):
            module, own, found = self._modules[name], release.own(name), release.contents(name)
            names = found.names
            if names not in module.names:
                sources = _sources(release, name)
                borrowed = {item for item, source in sources.items() if source in release.modules}
                module.is_package |= "/__init__." in release.modules[name]
                module.borrowed |= borrowed | _from_companions(name, sources)
                module.offered |= own.defined | own.listed | (names - own.names)
                if module.is_package:
                    module.offered |= borrowed | (names - sources.keys())
            mark(module.names, names, bit)
            mark(module.quoted, own.quoted, bit)
            guards = {text: _with_modules(release, looked_for, text) for text in set(found.doubts.values())}
            mark(module.doubts, frozenset((item, guards[text]) for item, text in found.doubts.items()), bit)
            module.is_open |= found.is_open
            module.opaque |= bit * found.is_opaque
            starred = (release.own(release.absolute(name, star)).planted for star in own.stars)
            for item in own.planted.union(*starred):
                mark(self._planted, item, bit)
            for ending in own.served_endings:
                mark(self._endings, ending, bit)
        if self._previous:
            self._find_moves(self._previous, release)
        self._previous = release

    def _find_moves(self, before: LibraryNames, after: LibraryNames) -> None:
        """A name has moved if one module now defines it, and did not have a name of its own like it before."""
        lost = {}
        for name in filter(has_names, before.modules):
            if before.names(name) is not after.names(name):
                module = self._modules[name]
                lost[name] = (before.names(name) - after.names(name)) & (module.offered | module.borrowed)
        wanted = frozenset().union(*lost.values())
        earlier, definers = _definers(before, wanted), _definers(after, wanted)
        for name, items in lost.items():
            own, moves = before.own(name).defined, {}
            for item in items & definers.keys():
                target, *others = definers[item]
                homes = [name] if item in own else [home for home in earlier[item] if home != target]
                is_namesake = target in earlier[item] and homes and not _is_wrapped(before, (name, *homes), target)
                if not others and target != name and not is_namesake:
                    moves[item] = target
            if name in after.modules:
                self._modules[name].moves.update(moves)
            elif moves:
                counted = own & items or items
                targets = collections.Counter(moves[item] for item in sorted(counted) if item in moves)
                self._modules[name].moved_to = next((to for to, n in targets.items() if 2 * n > len(counted)), "")

    def offered(self, depth: int) -> set[str]:
        """What a public package, or a module with at most this many dots in its name, offers."""
        return {
            item
            for name, module in self._modules.items()
            if "._" not in name and (module.is_package or name.count(".") <= depth or ".modeling_" in name)
            for item in module.offered
        }

    def _doubts(self, module: _ModuleRecord, having: dict[str, int]) -> dict[str, dict[str, int]]:
        """By name and guards. `having` has the releases of its names and submodules."""
        found: dict[str, dict[str, int]] = collections.defaultdict(dict)
        for doubts, releases in module.doubts.items():
            for item, guards in doubts:
                mark(found[item], guards, releases)
        # A name that has left may be put back from another file, for old code's sake.
        for item in having:
            possible = self._planted.get(item, 0)
            for ending, releases in self._endings.items() if module.is_package else ():
                possible |= releases * item.endswith(ending)
            if planted := continued(having[item], possible) & module.releases & ~having[item]:
                mark(found[item], "", planted)
        return found

    def lines(self, count: int) -> Iterator[str]:
        submodules: dict[str, dict[str, int]] = collections.defaultdict(dict)
        for name, module in self._modules.items():
            submodules[name.rpartition(".")[0]][name.rpartition(".")[2]] = module.releases
        for name, module in sorted(self._modules.items()):
            is_public = "._" not in name
            is_whole = has_names(name) and is_public and name.count(".") < 1 + module.is_package
            quoted, kept = by_member(module.quoted.items()), {}
            own = by_member((names - _IN_EVERY_MODULE, releases) for names, releases in module.names.items())
            having = {item: continued(releases, quoted.get(item, 0)) for item, releases in own.items()}
            inside = submodules[name]
            doubts = self._doubts(module, {**inside, **{item: having[item] | inside.get(item, 0) for item in having}})
            recorded = set(inside)
            for item, releases in having.items():
                left = has_left(releases, module.releases)
                if item in module.offered:
                    is_kept = left or (releases != module.releases and (item[0] != "_" or name.count(".") < 2))
                else:
                    is_kept = left and is_public and item in module.borrowed
                # A name may outlive the submodule that it was.
                is_kept |= bool(item in inside and releases & ~inside[item])
                is_optional = is_public and item in module.offered and item[0] != "_" and any(doubts.get(item, ()))
                if is_whole or is_kept or is_optional:
                    recorded.add(item)
                    kept[f"{item}>{module.moves[item]}" if left and item in module.moves else item] = releases
            for item in doubts.keys() - _IN_EVERY_MODULE if is_whole else doubts.keys() & recorded:
                for guards, releases in doubts[item].items():
                    if releases := releases & ~inside.get(item, 0):
                        kept[f"?{item}{'>' * bool(guards)}{guards}"] = releases
            if module.opaque and (kept or inside):
                kept["*"] = module.opaque
            notes = ["whole"] * (is_whole and not module.is_open) + [f">{module.moved_to}"] * bool(module.moved_to)
            yield line(name, module.releases, notes, kept, count)
