"""Goes through imports in the order that Python would, and collects what they would raise.

A module's body runs once, at its first import, after those of its parents. What it raises is kept, and raised again
wherever it is imported, so that a `try` in one importer does not hide a fault from the next. Only a use that crosses
from one distribution to another is judged: a release is taken to agree with itself.
"""

from __future__ import annotations

import contextlib
import importlib.util
import re
from typing import Any, Callable, Sequence

from envcheck.formats.python_outline import DEFINITIONS, Import, plain_imports
from envcheck.probes.imports.calls import Arguments
from envcheck.probes.imports.expressions import IMPORT_MAY_FAIL, MAY_RAISE, NO_DOUBT, attempt
from envcheck.probes.imports.generated import refused_statement
from envcheck.probes.imports.hooks import may_serve_submodule
from envcheck.probes.imports.names import Names
from envcheck.probes.imports.natives import NativeError, Natives
from envcheck.probes.imports.patches import Patches
from envcheck.probes.imports.roots import Selection
from envcheck.probes.imports.scope import Scope
from envcheck.probes.imports.screen import Screen, text_run_on_import, with_called_functions
from envcheck.probes.imports.sources import Sources
from envcheck.probes.imports.values import (
    PRESENT,
    UNKNOWN,
    Fault,
    Function,
    Imported,
    Lost,
    Native,
    Raised,
    Returned,
    RunningCode,
    truth,
)
from envcheck.probes.target import Target

# Each import takes several of Python's frames, and the walk must stay under the recursion limit.
_DEEPEST_CHAIN = 150
_FAULTS_OF_A_MODULE = 24
_MODULES_FOR_HOOKS = 100
# A statement that imports more of its package's own parts than this is a register of them: transformers' models.
_LARGEST_IMPORT = 150
# What Hugging Face's libraries, and those modelled on them, fill with hundreds of lines of strings.
_LAZY_TABLE = "_import_structure"
_LAZY_MODULES = re.compile(r"__lazy_modules__[^=]*=[^\]})]*")
_SETS_FLAG = re.compile(r"""\.(\w+) = (?:True|False|None|["'])""")
_STEPS_IN_A_PACKAGE = 1000
_STEPS_IN_THE_PROJECT = 20000
# Characters of source that are held at one time.
_SOURCE_HELD = 16 << 20


def _has_class_import(text: str) -> bool:
    return "import " in text and ("\n    from " in text or "\n    import " in text)


class Linker(Names):
    def __init__(self, target: Target, finder: Sources, selection: Selection) -> None:
        super().__init__(finder, target.matrices)
        self.target = target
        self.selection = selection
        self._natives = Natives(target)
        self._has_lazy_imports = self._natives.constants["sys.version_info"] >= (3, 15)
        self._screen = Screen(self)
        self._available: dict[Any, tuple[Any, bool]] = {}
        # By absent package, the distribution whose answer made a test take it for installed.
        self.misled_by: dict[str, str] = {}
        # The modules whose bodies were gone through, and how many more may be.
        self.followed: list[Scope] = []
        self.modules_left = 0
        # So many of those are only for the distribution `root`, so that one large dependency cannot take them all.
        self.root, self.kept_for_root = "", 0
        self.is_cut_short = False
        # The roots whose parts on demand were too many to follow.
        self.unfinished: list[str] = []
        # An object's fields are not kept, so a constructor matters only for the faults in it.
        self._enters_constructors = True
        self._held: list[Scope] = []
        self._held_size = 0

    def is_followed(self, scope: Scope) -> bool:
        return self.selection[scope.owner]

    def is_judged(self, user: Scope, provider: Scope) -> bool:
        """Whether the names that one module takes from another are looked up."""
        if provider.is_standard:
            return not self.selection.supports_this_python(user.owner)
        return provider.owner != user.owner

    def allow(self, modules: int, root: str = "") -> None:
        self.modules_left, self.root, self.kept_for_root = modules, root, modules // 2 if root else 0

    def follow_after_all(self, package: str) -> None:
        """Go through a package that was passed over, since it may have a hook that serves what seems absent."""
        top = self.scope(package)
        if top and self.selection.admit(top.owner):
            for scope in self.scopes.values():
                if scope and scope.owner == top.owner:
                    scope.faults, scope.is_sound = None, False
            self.allow(_MODULES_FOR_HOOKS)
            self.faults_of(lambda: self.import_module(package))

    def patches(self) -> Patches:
        """Of the packages that were imported and not followed, the top module is looked through too."""
        tops = (scope for name, scope in self.scopes.items() if scope and "." not in name and scope.faults is not None)
        passed_over = [scope for scope in tops if scope.source_file and not self.is_followed(scope)]
        return Patches(self.target, self.finder, self.followed, passed_over)

    def enters(self, function: Function) -> bool:
        if function.owner and function.node.name == "__init__" and (self.is_quiet or not self._enters_constructors):
            return False
        return self.is_followed(function.frame.scope) or (self.is_quiet and not function.frame.scope.is_standard)

    def is_project_code(self, frame: RunningCode) -> bool:
        return not frame.scope.owner

    def evaluates_annotations(self, frame: RunningCode) -> bool:
        is_deferred = self._natives.constants["sys.version_info"] >= (3, 14)
        return not is_deferred and not frame.scope.postpones_annotations

    def version_of(self, scope: Scope) -> str:
        found = self.target.installed.get(scope.owner)
        return found.version if found and "." not in scope.name else ""

    def faults_of(self, action: Callable[[], object]) -> list[Fault]:
        """What an import or a call would raise, from a fresh start."""
        self.faults, self.is_guess, self.steps_left = [], False, _STEPS_IN_THE_PROJECT
        with contextlib.suppress(Raised, Lost, Returned):
            action()
        return self.faults

    def import_module(self, name: str) -> Scope | None:
        """Import it and its parents. None where it is absent, or may be."""
        scope = self.scope(name)
        parent = name.rpartition(".")[0]
        if scope and scope.is_standard:
            return scope
        self.doubt = max(self.doubt, IMPORT_MAY_FAIL)
        if scope is None:
            if name and (not parent or self.import_module(parent)):
                self._miss(name, parent)
            return None
        if scope.is_sound:
            return scope
        is_sound = not parent or getattr(self.import_module(parent), "is_sound", False)
        if scope.faults is None and not self.is_quiet:
            self.run_module(scope)
        for fault in scope.faults or ():
            self.fail(fault)
        scope.is_sound = is_sound and scope.faults == [] and scope.position is None
        return scope

    def _miss(self, name: str, parent: str) -> None:
        if not parent:
            is_absent = self.finder.is_absent(name) and not self._is_bundled(name)
        else:
            lineage = [self.scope(name.rsplit(".", count)[0]) for count in range(1, name.count(".") + 1)]
            is_absent = not any(
                scope is None or may_serve_submodule(scope, name, self.is_followed(scope)) for scope in lineage
            )
        if is_absent:
            self.fail(Fault("module", "ModuleNotFoundError", name))
        else:
            self.doubt = MAY_RAISE

    def _is_bundled(self, name: str) -> bool:
        """Whether the importing package puts its own copy on `sys.path`, as ray does with psutil."""
        top = self.scope(self.frames[-1].scope.name.partition(".")[0]) if self.frames else None
        return bool(top and top.owner and "sys.path" in top.code and self.finder.ships(top.owner, name))

    def import_name(self, scope: Scope, name: str, is_judged: bool = True) -> None:
        """`from scope import name`, once the module itself is imported."""
        if scope.module.folders and self.scope(f"{scope.name}.{name}"):
            if not self.is_followed(scope):
                return
            if all(scope.position is not None and index >= scope.position for index in scope.outline.writers(name)):
                self.import_module(f"{scope.name}.{name}")
        elif is_judged or self.guards or (self.is_served(scope, name) and self.has(scope, name) is not False):
            self.require(scope, name, "ImportError")

    def load_lazily(self, module: str, name: str) -> None:
        scope = self.import_module(module)
        if scope and name:
            self.import_name(scope, name, is_judged=False)

    def _import(self, imports: Sequence[Import], importer: Scope) -> None:
        written, scope, module, is_judged = None, None, "", False
        if len(imports) > _LARGEST_IMPORT and imports[0].module == ".":
            return
        for item in imports:
            if item.module != written:
                written, module = item.module, importer.absolute(item.module)
                # The source beside a compiled module still has the imports that only Cython itself reads.
                is_compiled_away = module.partition(".")[0] == "cython" and importer.source_file != importer.module.file
                scope = None if is_compiled_away else self.import_module(module)
                is_judged = scope is not None and self.is_judged(importer, scope)
            if scope is None or item.name == "*":
                continue
            if item.name:
                self.import_name(scope, item.name, is_judged)
            if scope.owner != importer.owner:
                importer.note_foreign(item, module)
            elif item.name in scope.foreign:
                importer.foreign[item.bound] = scope.foreign[item.name]
            elif item.name in scope.functions:
                importer.functions[item.bound] = scope.functions[item.name]

    def run_imports(self, imports: Sequence[Import], frame: RunningCode) -> None:
        if self.guards or not self.is_quiet:
            self._import(imports, frame.scope)
        for item in imports:
            module = frame.scope.absolute(item.module) if item.name or item.alias else item.bound
            frame.names[item.bound] = Imported(module, item.name), self.is_guess

    def run_module(self, scope: Scope) -> None:
        scope.faults = []
        if not scope.source_file or not self.is_followed(scope) or len(self.frames) > _DEEPEST_CHAIN:
            return
        if self.modules_left <= (0 if scope.owner == self.root else self.kept_for_root):
            self.is_cut_short = True
            return
        self.modules_left -= 1
        self.followed.append(scope)
        saved = self.faults, self.first_frame, self.guards, self.is_guess, self.doubt, self.steps_left, self._running
        self.faults, self.first_frame, self.guards, self.is_guess, self._running = [], len(self.frames), 0, False, []
        self.frames.append(RunningCode(scope, 0))
        try:
            self._run_body(scope)
        except Raised:
            pass
        except RecursionError:
            scope.is_skipped = True
        finally:
            del self.frames[self.first_frame :]
            distinct = {(fault.identity, fault.error, fault.is_guess): fault for fault in reversed(self.faults)}
            scope.faults = sorted(distinct.values(), key=self.faults.index)[:_FAULTS_OF_A_MODULE]
            scope.position = None
            self.faults, self.first_frame, self.guards, self.is_guess, self.doubt, self.steps_left, self._running = (
                saved
            )
        self._hold(scope)

    def run_example(self, example: Scope) -> None:
        """Its statements are tried one by one, since a README may hold anything between them."""
        self.frames.append(RunningCode(example, 0))
        for index in range(len(example.outline.texts)):
            with contextlib.suppress(Raised, RecursionError):
                self._run_whole(example, index, is_thorough=True)
        del self.frames[:]

    def _is_deferred(self, imports: Sequence[Import], scope: Scope) -> bool:
        """From Python 3.15 on, a module may list those of its imports that wait for their first use."""
        listed = self._has_lazy_imports and _LAZY_MODULES.search(scope.code)
        return bool(listed and any(item.module.lstrip(".") in listed[0] for item in imports))

    def _run_body(self, scope: Scope) -> None:
        outline, frame = scope.outline, self.frames[-1]
        screened: dict[int, str] = {}
        scope.position = 0
        self._natives.note_variables(scope.code, not scope.owner)
        for index, text in enumerate(outline.texts):
            imports = plain_imports(text) if text.startswith(("from ", "import ")) else ()
            if imports:
                scope.position = frame.index = index
                if not self._is_deferred(imports, scope):
                    self._import(imports, scope)
            elif scope.is_main or not scope.owner:
                self._run_whole(scope, index, is_thorough=True)
            elif text.startswith(DEFINITIONS):
                screened[index] = text
                if text[0] == "d":
                    scope.functions[text[4 : text.find("(")]] = scope, index
                elif _has_class_import(text) and self._screen.has_doubtful_import(scope, text_run_on_import(text)):
                    self._run_whole(scope, index, is_thorough=False)
            elif not text.startswith(("#", '"', "'", "if __name__")) and _LAZY_TABLE not in text:
                text = outline.runtime_text(index) if text.startswith("if ") else text
                self.set_elsewhere.update(_SETS_FLAG.findall(text) if " = " in text else ())
                screened[index] = text = with_called_functions(scope, text) if scope.functions and "(" in text else text
                if "import" in text and self._screen.has_doubtful_import(scope, text):
                    self._run_whole(scope, index, is_thorough=False)
                    del screened[index]
        refused = refused_statement(self.target, scope) if scope.name.endswith("_pb2") else None
        if refused is not None:
            frame.index = refused
            self.fail(Fault("generated", "TypeError", "google.protobuf.descriptor"))
        for index in self._screen.doubtful(scope, screened):
            self._run_whole(scope, index, is_thorough=True)

    def _run_whole(self, scope: Scope, index: int, is_thorough: bool) -> None:
        saved = self.frames[-1], self._enters_constructors
        self.frames[-1], self._enters_constructors = RunningCode(scope, index), is_thorough
        self.steps_left = _STEPS_IN_A_PACKAGE if scope.owner and not scope.is_main else _STEPS_IN_THE_PROJECT
        self.doubt = NO_DOUBT
        try:
            with contextlib.suppress(Lost, Returned):
                self.run_statement(self.frames[-1])
        finally:
            self.frames[-1], self._enters_constructors = saved

    def _hold(self, scope: Scope) -> None:
        """A module's text is read again if it is needed after it has made room for others."""
        self._held.append(scope)
        self._held_size += scope.outline.size
        if self._held_size > _SOURCE_HELD:
            for held in self._held:
                held.release()
            self._held, self._held_size = [], 0

    def native(self, name: str) -> Any:
        return self._natives.constants.get(name, Native(name))

    def call_native(self, name: str, arguments: Arguments) -> Any:
        values = arguments.values
        first, second = (*values, UNKNOWN, UNKNOWN)[:2]
        if not arguments.is_whole:
            return UNKNOWN
        if name == "importlib.import_module" and isinstance(first, str):
            package = arguments.keywords.get("package", second)
            module = attempt(importlib.util.resolve_name, first, package)
            return UNKNOWN if module is UNKNOWN else self.import_module(module) or UNKNOWN
        if name == "builtins.__import__" and isinstance(first, str) and len(values) == 1 and not arguments.keywords:
            return (self.import_module(first) and self.scope(first.partition(".")[0])) or UNKNOWN
        if name == "importlib.util.find_spec" and isinstance(first, str) and "." not in first:
            return PRESENT if self.scope(first) else None if self.finder.is_absent(first) else UNKNOWN
        if isinstance(first, Scope) and isinstance(second, str):
            if name == "builtins.hasattr":
                return False if self.has(first, second) is False else UNKNOWN
            if name == "builtins.getattr" and len(values) == 2:
                return self.module_attribute(first, second)
            if name == "builtins.setattr":
                first.assigned.add(second)
        if arguments.keywords:
            return UNKNOWN
        try:
            return self._natives.call(name, values)
        except NativeError as error:
            return self.stop(str(error))

    def _asked_for_availability(self, scope: Scope) -> str:
        """The distribution from which a module takes its test, as trl takes transformers' `_is_package_available`."""
        helpers = (name.partition(".")[0] for name in scope.foreign.values() if "available" in name)
        return next((helper.owner for helper in map(self.scope, helpers) if helper), "")

    def availability(self, function: Any, package: str) -> Any:
        """What `is_<package>_available()` returns. Where its code does not tell, an installed package likely is."""
        key = function if isinstance(function, Function) else package
        if key not in self._available:
            was_guess, self.is_guess = self.is_guess, False
            value = self.quietly(self.apply, function, Arguments([], {}))
            is_installed = value is UNKNOWN and package in self.target.shippers
            self._available[key] = (True, True) if is_installed else (value, self.is_guess)
            self.is_guess = was_guess
            if isinstance(function, Function) and truth(value) and self.finder.is_absent(package):
                self.misled_by[package] = self._asked_for_availability(function.frame.scope)
        value, is_guess = self._available[key]
        self.is_guess |= is_guess
        return value
