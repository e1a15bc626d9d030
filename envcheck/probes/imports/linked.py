"""Links the Python imports of the entry, and of each distribution that nothing requires."""

from __future__ import annotations

import collections
import functools
import gc
import itertools
import sys
from typing import Iterator, NamedTuple, Sequence, get_args

from envcheck.formats.python_outline import Outline
from envcheck.model.distribution import Distribution
from envcheck.model.imports import ImportBreak, Imports, Reach
from envcheck.model.text import say
from envcheck.probes.imports.calls import Arguments
from envcheck.probes.imports.entry import Entry, resolve_entry
from envcheck.probes.imports.examples import example_of
from envcheck.probes.imports.finder import Module
from envcheck.probes.imports.linker import Linker
from envcheck.probes.imports.roots import NOT_THE_PRODUCT, Selection, is_home_built, main_modules
from envcheck.probes.imports.scope import Scope
from envcheck.probes.imports.sources import Sources
from envcheck.probes.imports.values import Fault
from envcheck.probes.target import Target

_MODULE_LIMIT = 30000
# For a distribution's example and extras, for the rest of what it loads on demand, and for all that of all of them.
_MODULES_FOR_EXAMPLE = 1000
_MODULES_ON_DEMAND = 500
_MODULES_ON_DEMAND_IN_ALL = 2000
_PARTS_TRIED = 8
# A package whose import runs no more of its modules than this leaves its work to its parts.
_THIN_PACKAGE = 12
_BREAKS_KEPT = 60
_CHAIN_END = 4
_UNREAD_NAMED = 5
_RECURSION_LIMIT = 6000


class _Reached(NamedTuple):
    fault: Fault
    reach: Reach
    root: str = ""
    start: tuple[str, ...] = ()


def _run_entry(linker: Linker, entry: Entry) -> None:
    module: Module | None = Module("__main__", entry.script)
    if entry.function:
        scope = linker.import_module(entry.module)
        value = linker.quietly(linker.module_attribute, scope, entry.function) if scope else None
        # `app:server` names an object for a server to call, and a command's function takes nothing.
        if linker.target.entry != f"{entry.module}:{entry.function}":
            linker.apply(value, Arguments([], {}))
        return
    if not entry.script:
        module = linker.finder.find(entry.module)
        linker.import_module(entry.module if module and module.folders else entry.module.rpartition(".")[0])
        module = linker.finder.find(f"{entry.module}.__main__") if module and module.folders else module
    if module:
        main = Scope(module, linker.finder, is_main=True)
        linker.run_module(main)
        linker.faults += main.faults or ()


def _try(linker: Linker, module: str, name: str = "") -> list[Fault]:
    return linker.faults_of(functools.partial(linker.load_lazily, module, name))


def _submodules(linker: Linker, package: Scope) -> list[str]:
    files = sorted(file for folder in package.module.folders for file in linker.finder.listing(folder))
    names = (file.partition(".")[0] for file in files if file.endswith(".py") or "." not in file)
    found = (linker.scope(f"{package.name}.{name}") for name in names if not name.startswith(NOT_THE_PRODUCT))
    return [scope.name for scope in found if scope and scope.module.file]


def _parts(linker: Linker, package: Scope) -> list[tuple[str, ...]]:
    """An even sample of what a package offers without loading it: its lazy names, or else its submodules."""
    names = sorted(name for name in package.declared.outline.names if name[0] != "_") if package.is_lazy else []
    parts: list[tuple[str, ...]] = [(package.name, name) for name in names]
    parts = parts or [(name,) for name in _submodules(linker, package)]
    count = min(len(parts), _PARTS_TRIED)
    return [parts[(2 * index + 1) * len(parts) // (2 * count)] for index in range(count)]


def _neighbours(linker: Linker, package: Scope) -> list[str]:
    """The other packages that its distribution has in the same namespace, as optimum has a dozen."""
    namespace = linker.scope(package.name.rpartition(".")[0])
    scopes = map(linker.scope, _submodules(linker, namespace)) if namespace else ()
    return [scope.name for scope in scopes if scope and scope.owner == package.owner and scope is not package]


def _commands(linker: Linker, distribution: Distribution, packages: Sequence[Scope]) -> Iterator[str]:
    yield from (command.partition(":")[0].strip() for command in distribution.scripts.values())
    for package in packages if is_home_built(distribution) else ():
        for scope in filter(None, map(linker.scope, (f"{package.name}.__main__", *_submodules(linker, package)))):
            if scope.name.endswith(".__main__") or b"__main__" in (linker.finder.content(scope.source_file) or b""):
                yield scope.name


def _example(linker: Linker, distribution: Distribution, packages: Sequence[Scope]) -> Iterator[_Reached]:
    example = Scope(Module("__main__"), linker.finder, is_main=True)
    example.owner = distribution.name
    example.outline = Outline(example_of(distribution, [package.name.partition(".")[0] for package in packages]))
    for fault in linker.faults_of(lambda: linker.run_example(example)):
        # A mistake in the example itself says nothing of this environment.
        if fault.chain[1:]:
            yield _Reached(fault._replace(chain=fault.chain[1:]), "example", distribution.name)


def _extras(linker: Linker, distribution: Distribution, package: Scope) -> Iterator[_Reached]:
    """`ray.serve`, for those who installed `ray[serve]`."""
    files = {file.partition(".")[0] for folder in package.module.folders for file in linker.finder.listing(folder)}
    for extra in linker.selection.chosen_extras(distribution, files):
        module = f"{package.name}.{extra}"
        yield from (_Reached(fault, "extra", distribution.name, (module,)) for fault in _try(linker, module))


def _has_own_class(package: Scope) -> bool:
    """Then it is of use without any of its parts, as sentencepiece is."""
    return any(text.startswith("class ") and not text.startswith("class _") for text in package.outline.texts)


def _on_demand(
    linker: Linker, distribution: Distribution, packages: Sequence[Scope], is_thin: bool
) -> Iterator[_Reached]:
    for package in packages:
        is_mostly_lazy = package.is_lazy and len(package.declared.outline.names) > len(package.outline.names)
        if not (is_thin or is_mostly_lazy or package.has_lazy_table):
            continue
        parts = _parts(linker, package)
        found = [_Reached(fault, "part", distribution.name, part) for part in parts for fault in _try(linker, *part)]
        failing = collections.Counter(key for key, _ in {(item.fault.identity, item.start) for item in found})
        needs_parts = is_mostly_lazy or package.has_lazy_table or not _has_own_class(package)
        for item in found:
            is_most = needs_parts and 2 * failing[item.fault.identity] > max(len(parts), 2)
            yield item._replace(reach="most") if is_most else item
    for module in dict.fromkeys(_commands(linker, distribution, packages)):
        is_named = distribution.scripts.get(distribution.name, "").partition(":")[0].strip() == module
        reach: Reach = "command" if is_home_built(distribution) or (is_thin and is_named) else "part"
        yield from (_Reached(fault, reach, distribution.name, (module,)) for fault in _try(linker, module))
    for module in (name for package in packages for name in _neighbours(linker, package)[:_PARTS_TRIED]):
        yield from (_Reached(fault, "part", distribution.name, (module,)) for fault in _try(linker, module))


def _walk(linker: Linker, entry: Entry | None) -> Iterator[_Reached]:
    linker.allow(_MODULE_LIMIT)
    _try(linker, "sitecustomize")
    if entry:
        yield from (_Reached(fault, "entry") for fault in linker.faults_of(lambda: _run_entry(linker, entry)))
    roots = [(root, main_modules(linker.target, linker.finder, root)) for root in linker.selection.roots]
    for root, modules in roots:
        for module in modules:
            yield from (_Reached(fault, "package", root.name, (module,)) for fault in _try(linker, module))
    if linker.is_cut_short:
        linker.target.partial["imports"] = say("probes.import-limit", count=_MODULE_LIMIT)
    sizes = collections.Counter(scope.owner for scope in linker.followed)
    limit = len(linker.followed) + _MODULES_ON_DEMAND_IN_ALL
    for root, modules in sorted(roots, key=lambda pair: not is_home_built(pair[0])):
        packages = [scope for scope in map(linker.scope, modules) if scope]
        linker.is_cut_short = False
        linker.allow(min(_MODULES_FOR_EXAMPLE, limit - len(linker.followed)))
        yield from _example(linker, root, packages) if packages else ()
        for package in packages:
            yield from _extras(linker, root, package)
        linker.allow(min(_MODULES_ON_DEMAND, limit - len(linker.followed)), root.name)
        yield from _on_demand(linker, root, packages, sizes[root.name] <= _THIN_PACKAGE)
        if linker.is_cut_short:
            linker.unfinished.append(root.name)


def _record(linker: Linker, reached: _Reached) -> ImportBreak | None:
    fault = reached.fault
    if fault.kind == "raise" or not fault.chain:
        return None
    holder = linker.scope(fault.module.rpartition(".")[0] if fault.kind == "module" else fault.module)
    user = fault.chain[-1].scope.owner
    # A package that lacks a part of itself is damaged, and one that the user's file hides is shadowed: other rules.
    if holder and holder.owner in ("", user) and not (holder.is_namespace and holder.owner):
        return None
    chain = [(site.scope.module.file, site.line) for site in fault.chain]
    start = reached.start
    if reached.reach in ("entry", "example"):
        installed = next((site for site in fault.chain if site.scope.owner and not site.in_function), None)
        start = (installed.scope.name,) if installed and not installed.scope.is_main else ()
    return ImportBreak(
        fault.kind,
        fault.module,
        fault.name,
        fault.callee,
        holder.owner if holder and not holder.is_namespace else "",
        user,
        reached.root,
        reached.reach,
        tuple(chain if len(chain) <= 2 * _CHAIN_END else chain[:_CHAIN_END] + chain[-_CHAIN_END:]),
        start,
        fault.is_guess,
        fault.is_refused or fault.kind == "generated",
        linker.misled_by.get(fault.module, "") if fault.kind == "module" else "",
        tuple((first.module, first.name) for first in fault.follows if first.kind in ("module", "name")),
    )


def _breaks(linker: Linker, entry: Entry | None) -> Iterator[ImportBreak]:
    ranks = get_args(Reach)
    found = sorted(_walk(linker, entry), key=lambda item: (max(ranks.index(item.reach), 1), item.fault.is_guess))
    for module in {item.fault.module for item in found if item.fault.kind != "raise"}:
        linker.follow_after_all(module.partition(".")[0])
    patches = linker.patches()
    seen = set()
    for reached in found:
        fault = reached.fault
        item = None if fault.identity in seen else _record(linker, reached)
        seen.add(fault.identity)
        if item and not any(map(patches.may_supply, (fault, *fault.follows))):
            if not entry:
                yield item
            elif item.user or not item.provider or not patches.may_be_hidden(item.module, entry.folder):
                is_loose = item.kind == "module" and not item.provider and not item.user
                is_guess = item.is_guess or (is_loose and patches.may_be_the_users(item.module, entry.folder))
                yield item._replace(is_guess=is_guess or patches.project_installs_packages)


def open_linker(target: Target, folder: str = "") -> Linker:
    finder = Sources(target, folder)
    return Linker(target, finder, Selection(target, finder))


def probe(target: Target) -> Imports:
    entry = resolve_entry(target)
    linker = open_linker(target, entry.folder if entry else "")
    limit, collects = sys.getrecursionlimit(), gc.isenabled()
    sys.setrecursionlimit(max(limit, _RECURSION_LIMIT))
    gc.disable()  # nearly all that is made is kept, so looking for cycles only costs time
    try:
        breaks = tuple(itertools.islice(_breaks(linker, entry), _BREAKS_KEPT))
    finally:
        sys.setrecursionlimit(limit)
        if collects:
            gc.enable()
    unread = [
        scope.module.file for scope in linker.followed if scope.is_skipped or (scope.is_held and not scope.is_readable)
    ]
    if unread:
        target.partial.setdefault(
            "imports", say("linked.unread", count=len(unread), paths=tuple(unread[:_UNREAD_NAMED]))
        )
    return Imports(breaks, target.entry or "", len(linker.followed), tuple(linker.unfinished[:_UNREAD_NAMED]))
