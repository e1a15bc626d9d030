"""What a distribution imports and nothing provides.

Eggs and editables are built at home, and often declare no requirements at all. Old wheels take for granted what Python
and setuptools have since removed.
"""

from __future__ import annotations

import os
import re
from typing import Iterator, Literal

from envcheck.model.distribution import Distribution
from envcheck.model.layout import UndeclaredImport
from envcheck.probes.imports.finder import Module, ModuleFinder
from envcheck.probes.imports.walk import Context, Walk
from envcheck.probes.target import Target, read_bytes

# A checkout of vllm has thousands of files, and the check must stay quick.
_FILE_LIMIT = 150
_SMALL_WHEEL_FILES = 60
_WHEEL_FILES_IN_ALL = 1000
_REMOVED_MODULES = ("distutils", "pkg_resources", "imp", "asyncore", "asynchat", "cgi", "audioop", "imghdr", "pipes")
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
        top = name.partition(".")[0]
        # A script that is run by its path imports its neighbours by their bare names.
        if context.will_raise and not self.finder.search(top, [os.path.dirname(context.chain[-1].scope.module.file)]):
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


def _wheels_naming(target: Target, modules: list[str]) -> Iterator[Distribution]:
    """The small wheels that have a line which imports one of the modules. Searching is far cheaper than walking."""
    statement = re.compile(rf"\n(?:from|import) (?:{'|'.join(modules)})\b".encode())
    sizes = {
        name: target.record_text(item.metadata_path).count(".py,")
        for name, item in target.installed.items()
        if item.kind == "dist-info" and item.installer not in ("conda", "os")
    }
    budget = _WHEEL_FILES_IN_ALL
    for name in sorted(sizes, key=sizes.__getitem__):
        budget -= sizes[name]
        if budget < 0 or sizes[name] > _SMALL_WHEEL_FILES:
            return
        wheel = target.installed[name]
        paths = (f"{wheel.location}/{entry.path}" for entry in target.record(wheel) if entry.path.endswith(".py"))
        if any(statement.search(b"\n" + read_bytes(path)) for path in paths):
            yield wheel


def _removed_imports(target: Target, finder: ModuleFinder) -> Iterator[UndeclaredImport]:
    removed = [module for module in _REMOVED_MODULES if finder.is_absent(module)]
    for wheel in _wheels_naming(target, removed) if removed else ():
        walk = _AbsenceWalk(finder, wheel.name, list(wheel.modules))
        # One that has several top-level modules may keep a build helper among them.
        main = [module for module in wheel.modules if module.lower() == wheel.name.replace("-", "_")]
        for module in wheel.modules if len(wheel.modules) == 1 else main:
            walk.start(module)
        yield from (found for module, found in walk.absent.items() if module in removed)


def find_undeclared_imports(target: Target, finder: ModuleFinder) -> tuple[UndeclaredImport, ...]:
    home_built = (item for item in target.installed.values() if item.is_egg or item.is_editable)
    found = [absent for item in home_built if item.installer != "conda" for absent in _in_distribution(finder, item)]
    return (*found, *_removed_imports(target, finder))
