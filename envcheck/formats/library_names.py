"""The modules of one release of a library and the names in each, from its files alone."""

from __future__ import annotations

import collections
import functools
from typing import Callable, Iterable, Mapping, NamedTuple

from envcheck.formats.conditional_names import joined
from envcheck.formats.file_names import FileNames
from envcheck.formats.python_source import absolute_name


class ModuleContents(NamedTuple):
    """What a module has, or gives to a `*`. The fields are as in `FileNames`."""

    names: frozenset[str] = frozenset()
    doubts: Mapping[str, str] = {}
    is_open: bool = False
    is_opaque: bool = False


_UNREAD = ModuleContents(is_open=True, is_opaque=True)


def _together(parts: list[ModuleContents]) -> ModuleContents:
    """A name is sure if it is sure in any."""
    doubts = {name: guard for part in reversed(parts) for name, guard in part.doubts.items()}
    for part in parts if doubts else ():
        for name in part.names.intersection(doubts).difference(part.doubts):
            del doubts[name]
    names = frozenset().union(*(part.names for part in parts))
    return ModuleContents(names, doubts, any(part.is_open for part in parts), any(part.is_opaque for part in parts))


@functools.lru_cache(maxsize=1 << 14)
def module_of(path: str) -> str:
    """The module of a file in a wheel; empty where it is none that could be imported."""
    *folders, file = path.split("/")
    stem = file.partition(".")[0]
    parts = folders if stem == "__init__" else [*folders, stem]
    return ".".join(parts) if all(part.isidentifier() for part in parts) else ""


class LibraryNames:
    """`paths` are those of a wheel's sources, stubs and compiled modules. `read` is given a source or a stub."""

    def __init__(self, paths: Iterable[str], read: Callable[[str], FileNames]) -> None:
        self._read = read
        # A package without an `__init__.py` has an empty path.
        self.modules: dict[str, str] = {}
        self._stubs: dict[str, str] = {}
        self._found: dict[str, ModuleContents] = {}
        for path in sorted(paths, key=lambda path: ("/__init__." in path, path.endswith(".py"))):
            (self._stubs if path.endswith(".pyi") else self.modules)[module_of(path)] = path
        self.modules.pop("", None)
        for module in list(self.modules):
            while "." in module and (module := module.rpartition(".")[0]) not in self.modules:
                self.modules[module] = ""

    def source_of(self, module: str) -> str:
        """The path of the module's source, or for a compiled one of its stub; empty where it has neither."""
        path = self.modules.get(module, "")
        return path if path.endswith(".py") else self._stubs.get(module, "")

    def own(self, module: str) -> FileNames:
        path = self.source_of(module)
        found = self._read(path) if path else FileNames()
        if module in found.replaces:
            return found._replace(is_open=True, is_opaque=True)
        if path.endswith(".py") or self.modules.get(module) == "":
            return found
        return found._replace(is_open=True, is_opaque=not path)

    def absolute(self, module: str, imported: str) -> str:
        """The full name of what `module` imports as `imported`."""
        path = self.modules.get(module) or self._stubs.get(module, "")
        return absolute_name(imported, module if "/__init__." in path else module.rpartition(".")[0])

    def _registered(self, module: str) -> frozenset[str]:
        """The functions that a decorator adds to the module's `__all__`."""
        own = self.own(module)
        used = {decorator for decorator, _ in own.decorated}
        sources = ((self.absolute(module, source), names) for source, names in own.imports if names & used)
        exporters = {name for source, names in sources for name in names & self.own(source).exporters}
        return frozenset(function for decorator, function in own.decorated if decorator in exporters)

    @functools.cached_property
    def children(self) -> Mapping[str, list[str]]:
        """The modules directly in each package."""
        found = collections.defaultdict(list)
        for module in self.modules:
            found[module.rpartition(".")[0]].append(module)
        return found

    def _exported(self, module: str) -> ModuleContents:
        if module not in self.modules and module not in self._stubs:
            return _UNREAD
        own, registered = self.own(module), self._registered(module)
        listed = ModuleContents(own.listed | registered)
        sources = [f"{module}.{name}" for name in own.listed_from]
        is_followed = all(source in self.modules for source in sources)
        if (own.is_all_listed and is_followed) or (registered and "__all__" not in own.names):
            return _together([listed, *map(self._exported, sources)])
        found = self._resolve(module)
        names = frozenset(name for name in found.names if name[0] != "_")
        doubts = {name: guard for name, guard in found.doubts.items() if name[0] != "_"}
        if own.is_all_computed or own.is_all_listed:
            # Code that picks a module's names leaves out what it has only imported from other libraries.
            foreign = (taken for source, taken in own.imports if self.absolute(module, source) not in self.modules)
            unlisted = frozenset().union(*foreign)
            names -= unlisted
            doubts = {name: doubts.get(name, "") for name in names.union(doubts) - unlisted}
        known = (self._exported(source) for source in sources if source in self.modules)
        return _together([found._replace(names=names, doubts=doubts), listed, *known])

    def _starred(self, module: str, star: str) -> ModuleContents:
        source, guard = self.absolute(module, star), self.own(module).doubts.get(f"*{star}")
        # transformers names some modules that it does not ship, in lines that only a type checker reads.
        if star[0] == "." and source not in self.modules:
            return ModuleContents()
        found = self._exported(source)
        if guard is None:
            return found
        doubts = {name: joined(guard, found.doubts.get(name)) for name in (*found.names, *found.doubts)}
        if ".dummy_" not in source:
            return found._replace(doubts=doubts)
        # While a package is missing, dummies stand in for the names that need it. The rest of them bound nothing.
        replaced = found.names & self.own(module).names
        return ModuleContents(replaced, dict.fromkeys(found.names - replaced, ""))

    def _gathered(self, module: str) -> Iterable[ModuleContents]:
        for child in self.children.get(module, ()):
            if child in self.children:
                yield self._exported(child)._replace(is_open=False, is_opaque=False)
            elif not child.rpartition(".")[2].startswith(("convert_", "modular_")):
                yield ModuleContents(self.own(child).listed)

    def _resolve(self, module: str) -> ModuleContents:
        if module not in self._found:
            own = self.own(module)
            doubts = {name: guard for name, guard in own.doubts.items() if name[0] != "*"}
            found = self._found[module] = ModuleContents(own.names, doubts, own.is_open, own.is_opaque)
            if own.stars or own.gathers:
                starred = (self._starred(module, star) for star in own.stars)
                found = _together([found, *starred, *(self._gathered(module) if own.gathers else ())])
            # `__all__` may be stale, or list what an unread source or compiled code puts there.
            if unbound := own.listed - found.names:
                is_likely = own.stars and found.is_open
                rest = ModuleContents(unbound) if is_likely else ModuleContents(doubts=dict.fromkeys(unbound, ""))
                found = _together([found, rest])
            if found.is_open and module in self._stubs and not self._is_compiled(module):
                stub = self._read(self._stubs[module])
                shown = stub.defined.union(*(names for source, names in stub.imports if source[0] == "."))
                names = stub.listed.union(name for name in shown if name[0] != "_")
                found = _together([found, ModuleContents(names)])
                # A top-level stub is kept whole, for type checkers. A deeper one often is not.
                found = found._replace(is_opaque=found.is_opaque and "." in module)
            self._found[module] = found
        return self._found[module]

    def _is_compiled(self, module: str) -> bool:
        return self.modules.get(module, "").endswith((".so", ".pyd"))

    def contents(self, module: str) -> ModuleContents:
        """With the names that come through `*` or are forwarded, and without its submodules."""
        found, target = self._resolve(module), self.own(module).forwards_to
        if target:
            target = self.absolute(module, target)
            there = self._resolve(target) if target in self.modules else _UNREAD
            # A submodule is passed on only once something has imported it.
            inside = {child.rpartition(".")[2]: "" for child in self.children.get(target, ())}
            found = _together([found, there, ModuleContents(doubts=inside)])
        # A stub is trusted for what other modules take from it, but leaves out much that they do not.
        return found._replace(is_opaque=True) if self._is_compiled(module) else found

    def names(self, module: str) -> frozenset[str]:
        return self.contents(module).names

    def has(self, module: str, name: str = "") -> bool:
        """Whether the files show the module, or the name in it."""
        if module not in self.modules or not name:
            return module in self.modules
        return f"{module}.{name}" in self.modules or name in self.names(module)
