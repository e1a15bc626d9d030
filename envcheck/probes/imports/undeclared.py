"""What eggs and editables import and nothing provides. Built at home, they often declare no requirements at all."""

from __future__ import annotations

import os
from typing import Iterator, Literal

from envcheck.model.distribution import Distribution
from envcheck.model.layout import UndeclaredImport
from envcheck.probes.imports.finder import Module, ModuleFinder
from envcheck.probes.imports.walk import Context, Walk
from envcheck.probes.target import Target

# A checkout of vllm has thousands of files, and the check must stay quick.
_FILE_LIMIT = 150
_NOT_THE_PRODUCT = ("test", "conftest", "setup", "bench", "example", "doc", "script", "_")

Root = Literal["package", "runnable", "module"]


class _AbsenceWalk(Walk):
    def __init__(self, finder: ModuleFinder, name: str, packages: list[str]) -> None:
        super().__init__(finder, lambda module: False, _FILE_LIMIT)
        self.name, self.packages = name, packages
        self.root: Root = "package"
        self.absent: dict[str, UndeclaredImport] = {}

    def follows(self, module: Module) -> bool:
        return module.name.partition(".")[0] in self.packages

    def on_absent(self, name: str, context: Context) -> None:
        if not context.chain or context.optional or not context.certain:
            return
        top = name.partition(".")[0]
        scope = context.chain[-1].scope
        # A script that is run by its path imports its neighbours by their bare names; others extend `sys.path` first.
        if self.finder.search(top, [os.path.dirname(scope.module.file)]):
            return
        if not any("sys.path" in frame.scope.source for frame in context.chain):
            chain = tuple((frame.scope.module.file, frame.statement.lineno) for frame in context.chain)
            self.absent.setdefault(top, UndeclaredImport(self.name, top, chain, self.root))


def _in_distribution(finder: ModuleFinder, distribution: Distribution) -> Iterator[UndeclaredImport]:
    names = distribution.modules or (distribution.name.replace("-", "_"),)
    packages = [name for name in names if not name.startswith(_NOT_THE_PRODUCT[:-1]) or name == distribution.name]
    modules = [module for module in map(finder.find, packages) if module and not finder.is_standard(module)]
    walk = _AbsenceWalk(finder, distribution.name, [module.name for module in modules])
    main_module = distribution.name.replace("-", "_")
    for module in modules:
        walk.root = "package" if len(modules) == 1 or module.name == main_module else "module"
        walk.start(module.name)
    walk.root = "runnable"
    for command in distribution.scripts.values():
        walk.start(command.partition(":")[0].strip())
    children = [
        f"{module.name}.{file[:-3]}"
        for module in modules
        for folder in module.folders
        for file in sorted(finder.listing(folder))
        if file.endswith(".py") and (file == "__main__.py" or not file.startswith(_NOT_THE_PRODUCT))
    ][:_FILE_LIMIT]
    runnable = [name for name in children if _is_runnable(finder, name)]
    for walk.root, roots in (("runnable", runnable), ("module", children)):
        for name in roots:
            walk.start(name)
    yield from walk.absent.values()


def _is_runnable(finder: ModuleFinder, name: str) -> bool:
    module = finder.find(name)
    return name.endswith(".__main__") or (module is not None and "__main__" in finder.source(module.file))


def find_undeclared_imports(target: Target, finder: ModuleFinder) -> tuple[UndeclaredImport, ...]:
    home_built = (item for item in target.installed.values() if item.is_egg or item.is_editable)
    return tuple(found for item in home_built if item.installer != "conda" for found in _in_distribution(finder, item))
