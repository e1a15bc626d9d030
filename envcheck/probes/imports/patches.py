"""Looks through the code that was followed for something that may supply what a fault says is absent.

People cure these very faults with lines such as `np.float = float` or `sys.modules["a.b"] = c`, anywhere before the
failing line. This is done only once there is a fault, so a healthy environment pays nothing for it.
"""

from __future__ import annotations

import functools
import os
import re
from typing import NamedTuple, Sequence

from envcheck.probes.imports.generated import PURE_PROTOBUF
from envcheck.probes.imports.scope import Scope
from envcheck.probes.imports.sources import Sources
from envcheck.probes.imports.values import Fault
from envcheck.probes.target import Target

_HOLDER = r"""([\w.]+|(?:sys\.modules\[|[\w.]*import\w*\()["']?[\w.]+["']?[\])])"""
_SETATTR = re.compile(rf"""setattr\(\s*{_HOLDER},\s*(?:["'](\w+)["'](?=\s*,))?""")
_SETS_ON_LOOKED_UP = re.compile(r"setattr\(\s*(?:sys\.modules\[|getattr\(|[\w.]*import_module\()")
# These are matched against one line, from its start.
_ASSIGNMENT = re.compile(rf"{_HOLDER}\.(\w+) *=(?!=)")
_THROUGH_DICT = re.compile(rf"{_HOLDER}\.__dict__(?:\[.*\] *=[^=]|\.update|\.setdefault)()")
_DOTTED_TARGET = re.compile(r"\n[ \t]*(?:\w+ = )?(?!self\.|cls\.|#)(\w+[.\[(].*[=(].*)")
_EDITS_PATH = re.compile(r"sys\.path(?:\.(?:insert|append|extend)|(?:\[.*\])? *\+?= )|sys import path|addsitedir")
# Any other use of `sys.modules` may write to it.
_READS_MODULES = re.compile(
    r"sys\.modules(?:(?<= in sys\.modules)|\.(?:get|items|keys|values|copy)\(|\[(?!.*\] *=[^=]|[^\]]*$))", re.M
)
_RUNS_PIP = re.compile(r"""pip3?(?: |["'], *\[?["']|\.main\(\[["'])install""")
_FOLDERS_TRIED = 100
_GONE_FOR_GOOD = ("pkg_resources", "distutils", "imp")


class _Tricks(NamedTuple):
    """What one module may do to others."""

    scope: Scope
    edits_path: bool
    has_hook: bool
    # Its text, where it has a hook or may write to `sys.modules`.
    registering_code: str


def _last(name: str) -> str:
    return name.rpartition(".")[2]


def _top(name: str) -> str:
    return name.partition(".")[0]


def _sees_import_system(scope: Scope) -> bool:
    return any(_top(name) in ("sys", "site") for name in scope.foreign.values())


class Patches:
    def __init__(
        self, target: Target, finder: Sources, followed: Sequence[Scope], passed_over: Sequence[Scope]
    ) -> None:
        self._target, self._finder, self._followed = target, finder, followed
        self._passed_over = passed_over
        self._assignments: dict[Scope, list[tuple[str, str]]] = {}

    def may_supply(self, fault: Fault) -> bool:
        if fault.kind == "module":
            return ("." in fault.module and self._has_hook(fault.module)) or self._may_add_module(fault.module)
        if fault.kind == "generated":
            return any(PURE_PROTOBUF in self._code(scope) for scope in self._followed if _top(scope.name) != "google")
        if fault.kind == "keyword":
            return self._may_replace(fault.module, fault.callee)
        if self._is_filled_by_hook(fault.module) or self._may_add_module(f"{fault.module}.{fault.name}"):
            return True
        if self._is_set_by_own_package(fault.module, fault.name) or self._is_set_from_table(fault.module, fault.name):
            return True
        # A module may be held under any name, so an assignment of the very name counts whatever it is made on.
        return any(
            name == fault.name or (not name and _last(holder) == _last(fault.module))
            for holder, name in self._assignments_in(fault.module)
        )

    def _is_set_by_own_package(self, module: str, name: str) -> bool:
        """A package that is not followed may fill one of its modules from any other, as torchaudio 2.1 does."""
        top = self._finder.find(_top(module))
        if top is None or self._finder.is_standard(top) or any(scope.name == top.name for scope in self._followed):
            return False
        holder = re.escape(_last(module))
        sets = re.compile(rf"""{holder}\.{name} *=[^=]|setattr\({holder}, (?:\w|["']{name}["'])""".encode())
        contents = (self._finder.content(file) or b"" for file in self._finder.sources_below(top.folders))
        word = name.encode()
        return any(word in content and sets.search(content) for content in contents)

    def _is_set_from_table(self, module: str, name: str) -> bool:
        """Lightning keeps its old names in a table, and sets each on the module that it looks up."""
        codes = (self._code(scope) for scope in self._followed if _top(scope.name) == _top(module))
        return any(_SETS_ON_LOOKED_UP.search(code) and re.search(rf"""["']{name}["']""", code) for code in codes)

    def _may_replace(self, module: str, callee: str) -> bool:
        """A function is mostly replaced under the name that its package exports, so only its own name is compared."""
        written = (f".{holder}.{name}" for holder, name in self._assignments_in(module))
        endings = (f".{callee}", f".{callee}.__init__", f".{callee}.__new__", f".{callee.partition('.')[0]}.")
        return any(name.endswith(endings) for name in written)

    def _assignments_in(self, module: str) -> list[tuple[str, str]]:
        """Each `holder.name = ...` in the code that can see a package. The name is empty where it is computed."""
        top = _top(module)
        found = []
        for scope in self._followed:
            if not scope.owner or _top(scope.name) == top or top in map(_top, scope.foreign.values()):
                if scope not in self._assignments:
                    self._assignments[scope] = self._read_assignments(scope)
                found += self._assignments[scope]
        return found

    def _read_assignments(self, scope: Scope) -> list[tuple[str, str]]:
        code = self._code(scope)
        pairs = _SETATTR.findall(code)
        for line in _DOTTED_TARGET.findall("\n" + code):
            if _ASSIGNMENT.match(line) or "__dict__" in line:
                pairs += _ASSIGNMENT.findall(line[:300]) + _THROUGH_DICT.findall(line[:300])
        found = []
        for written, name in pairs:
            written = re.sub(r".*\W__package__\W", scope.absolute("."), written)
            first, dot, rest = re.sub(r""".*["']([\w.]+)["'].*""", r"\1", written).partition(".")
            found.append((scope.foreign.get(first, first) + dot + rest, name))
        return found

    def _code(self, scope: Scope) -> str:
        return scope.code if scope.is_held else self._finder.text(scope.source_file)

    @functools.cached_property
    def _tricks(self) -> list[_Tricks]:
        found = []
        seeing = (scope for scope in self._followed if not scope.owner or _sees_import_system(scope))
        for scope in (*seeing, *self._passed_over):
            code = self._code(scope)
            edits_path, has_hook = "path" in code and _EDITS_PATH.search(code) is not None, "meta_path" in code
            registers = has_hook or "sys.modules" in _READS_MODULES.sub("", code)
            if edits_path or registers:
                found.append(_Tricks(scope, edits_path, has_hook, code if registers else ""))
        return found

    def _has_hook(self, module: str) -> bool:
        return any(tricks.has_hook and _top(tricks.scope.name) == _top(module) for tricks in self._tricks)

    def _is_filled_by_hook(self, module: str) -> bool:
        """A module that defines nothing, in a package with an import hook, stands for another: `tlz` for `toolz`."""
        scopes = (scope for scope in self._followed if scope.name == module)
        return self._has_hook(module) and any(not re.search("def |class | = ", scope.code) for scope in scopes)

    def _may_add_module(self, name: str) -> bool:
        quoted = re.compile(rf"""["']{re.escape(name)}["'.]""")
        for tricks in self._tricks:
            if quoted.search(tricks.registering_code):
                return True
            # A package's own hook may serve any part of it that it names.
            is_own_hook = tricks.has_hook and _top(tricks.scope.name) == _top(name)
            if is_own_hook and re.search(rf"""["'.]{re.escape(_last(name))}["'.]""", tricks.registering_code):
                return True
            if tricks.edits_path and "." not in name and tricks.scope.owner and self._ships(tricks.scope, name):
                return True
        return False

    def _ships(self, scope: Scope, module: str) -> bool:
        """Whether a distribution that adds to `sys.path` may have such a module anywhere inside it."""
        is_shipped = self._finder.ships(scope.owner, module)
        return module not in _GONE_FOR_GOOD if is_shipped is None else is_shipped

    @functools.cached_property
    def _project_edits_path(self) -> bool:
        return any(tricks.edits_path and not tricks.scope.owner for tricks in self._tricks)

    def _is_near(self, module: str, entry_folder: str) -> bool:
        above = os.path.dirname(entry_folder)
        folders = [os.getcwd(), os.path.join(os.getcwd(), "src"), above]
        if self._project_edits_path:
            folders.append(os.path.dirname(above))
            for folder in (entry_folder, above):
                folders += (
                    os.path.join(folder, name) for name in sorted(self._finder.listing(folder))[:_FOLDERS_TRIED]
                )
        return self._finder.search(module, folders) is not None

    def may_be_the_users(self, module: str, entry_folder: str) -> bool:
        """Whether an absent module may be the project's own, found through a path that is set later."""
        return self._project_edits_path or self._is_near(module, entry_folder)

    def may_be_hidden(self, module: str, entry_folder: str) -> bool:
        """Whether the project may put a `utils` or `datasets` of its own ahead of the installed one."""
        return self._project_edits_path and self._is_near(_top(module), entry_folder)

    @functools.cached_property
    def project_installs_packages(self) -> bool:
        """A script for a hosted demo often begins by running pip."""
        return any(not scope.owner and _RUNS_PIP.search(self._code(scope)) for scope in self._followed)
