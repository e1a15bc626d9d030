"""Where the linker starts, and which distributions it goes into."""

from __future__ import annotations

import re
from typing import Collection, Dict, Iterator

from envcheck.formats.requirements import extras_named
from envcheck.formats.versions import normalise_name, numbers
from envcheck.knowledge.packages import name_list
from envcheck.model.distribution import Distribution
from envcheck.probes.imports.sources import Sources
from envcheck.probes.target import Target, read_text

_REQUIREMENT = re.compile(r"([\w.-]+) *(?:\[(.*?)\])?")
_DEEPEST_EXTRA = 3
_METADATA_HEAD = 1 << 13
NOT_THE_PRODUCT = ("test", "conftest", "setup", "bench", "example", "doc", "script", "build", "tools", "_")


def _required(
    target: Target, distribution: Distribution, extra: str = "", depth: int = _DEEPEST_EXTRA
) -> Iterator[str]:
    """Whatever their markers say, and with what the extras that it asks for bring."""
    for line in distribution.requires:
        applies = extra in line and extra in extras_named(line) if extra else "extra" not in line.partition(";")[2]
        match = _REQUIREMENT.match(line) if applies else None
        if match:
            name = normalise_name(match[1])
            yield name
            for wanted in re.findall(r"[\w-]+", match[2] or "") if name in target.installed and depth else ():
                yield from _required(target, target.installed[name], wanted, depth - 1)


def is_home_built(distribution: Distribution) -> bool:
    return (distribution.is_egg or distribution.is_editable) and distribution.installer != "conda"


def _find_roots(target: Target) -> list[Distribution]:
    """The distributions that are there for their own sake: nothing requires them, or they were built on the spot."""
    installed = target.installed
    # One without modules only gathers others, which are then what the user wanted.
    needs = {name: set(_required(target, item)) - {name} if item.modules else set() for name, item in installed.items()}
    required = set().union(*needs.values())
    roots = [name for name, item in installed.items() if name not in required or is_home_built(item)]
    reached = set(roots)
    pending = list(roots)
    # Packages that only require each other have no root above them.
    for name in ("", *installed):
        if name and name not in reached:
            roots.append(name)
            pending.append(name)
        while pending:
            new = needs.get(pending.pop(), set()) - reached
            reached |= new
            pending += new
    return [installed[name] for name in roots]


def main_modules(target: Target, finder: Sources, distribution: Distribution) -> list[str]:
    """What its users import. One that has several top-level modules may keep a build helper among them."""
    name = distribution.name.replace("-", "")
    modules = distribution.modules or ((distribution.name.replace("-", "_"),) if is_home_built(distribution) else ())
    named = [module for module in modules if module.lower().replace("_", "") == name]
    others = [module for module in modules if not module.startswith(NOT_THE_PRODUCT)]
    alike = [module for module in others if module.lower().replace("_", "") in name]
    found = []
    for module in filter(None, map(finder.find, named or (others if len(others) == 1 else alike))):
        if module.file and len(target.shippers.get(module.name, ())) < 2:
            found += [module.name] if finder.owner(module) == distribution.name else []
        else:  # a namespace, in which its packages lie deeper
            record = target.record_text(distribution.metadata_path)
            inner = re.findall(rf"^({re.escape(module.name)}(?:/\w+)*)/__init__\.py,", record, re.M)
            found += [min(inner, key=len).replace("/", ".")] if inner else []
    return found


def _declared_minors(distribution: Distribution) -> set[int]:
    """The Pythons that its classifiers name."""
    metadata = read_text(f"{distribution.metadata_path}/METADATA", _METADATA_HEAD)
    return {int(minor) for minor in re.findall(r"Python :: 3\.(\d+)", metadata)}


class Selection(Dict[str, bool]):
    """By a module's owner, whether its imports are followed. The names of any module can be looked up."""

    def __init__(self, target: Target, finder: Sources) -> None:
        self._target = target
        self._minor = numbers(target.interpreter.version)[1]
        self._minors: dict[str, set[int]] = {}
        self._has_pkg_resources = not finder.is_absent("pkg_resources")
        self._never = {"python", *name_list(target.matrices, "not-linked")}
        self.roots = [root for root in _find_roots(target) if root.name not in self._never and root.installer != "os"]
        self._root_names = {root.name for root in self.roots}
        super().__init__({**dict.fromkeys(self._never, False), **{root.name: True for root in self.roots}})

    def __missing__(self, owner: str) -> bool:
        return self.setdefault(owner, not self._is_self_contained(owner))

    def _minors_of(self, owner: str) -> set[int]:
        if owner not in self._minors:
            # With an entry, the user has asked for a closer look, and its calls may lead anywhere.
            found = None if self._target.entry else self._target.installed.get(owner)
            self._minors[owner] = _declared_minors(found) if found and found.kind == "dist-info" else set()
        return self._minors[owner]

    def supports_this_python(self, owner: str) -> bool:
        """It says so, and is then taken to agree with the standard library."""
        return self._minor in self._minors_of(owner)

    def _is_self_contained(self, owner: str) -> bool:
        """It requires nothing and supports this Python, so nothing that it imports can have gone."""
        if not self.supports_this_python(owner) or any(_required(self._target, self._target.installed[owner])):
            return False
        # Since 3.12, a new environment has no setuptools, so a package for it does not count on `pkg_resources`.
        return self._has_pkg_resources or max(self._minors_of(owner)) >= 12

    def chosen_extras(self, root: Distribution, candidates: Collection[str]) -> Iterator[str]:
        """Those that it seems to have been installed with: all their packages are here, some for no other reason."""
        lines = [line for line in root.requires if "extra" in line]
        for extra in sorted({name for line in lines for name in extras_named(line)}.intersection(candidates)):
            # A line with a second marker may not be meant for this machine.
            own = root._replace(requires=tuple(line for line in lines if " and " not in line))
            names = set(_required(self._target, own, extra, depth=0))
            if names <= self._target.installed.keys() and len(names & self._root_names) > 1:
                yield extra

    def admit(self, owner: str) -> bool:
        """Follow it from now on, if it may be. False where that changes nothing."""
        is_new = not self[owner] and owner not in self._never
        self[owner] |= is_new
        return is_new
