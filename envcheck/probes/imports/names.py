"""Whether a module has a name, and what asking a lazy module for it imports."""

from __future__ import annotations

import abc
import os
import re
from typing import Any

from envcheck.formats.python_outline import is_plainly_bound
from envcheck.knowledge.packages import name_list, name_map
from envcheck.knowledge.store import Matrices
from envcheck.probes.imports.calls import Arguments
from envcheck.probes.imports.expressions import MAY_RAISE
from envcheck.probes.imports.global_values import UNBOUND, GlobalValues
from envcheck.probes.imports.natives import OUTSIDE_STANDARD
from envcheck.probes.imports.scope import Scope
from envcheck.probes.imports.sources import Sources, is_packed
from envcheck.probes.imports.values import (
    UNKNOWN,
    Abstract,
    Class,
    Fault,
    Globals,
    Imported,
    Native,
    Raised,
)

_AFFIX = re.compile(r"""name\.(?:starts|ends)with\(\(?["'](\w{3,})["']|["'](\w{3,})["'] in name\b""")
# Or by a compiled module, for others of its kind.
_ADDED_BY_PYTHON = re.compile(r"__(?!version)|_\w+_C_?API$")
_ALWAYS_COMPUTED = ("os", "socket", "signal")


class Names(GlobalValues):
    def __init__(self, finder: Sources, matrices: Matrices) -> None:
        super().__init__(finder)
        self.name_files = name_map(matrices, "names-listed-in")
        self.added_names = name_list(matrices, "added-by-plug-ins")
        self.filled_modules = name_list(matrices, "filled-from-c")
        self._presence: dict[tuple[Scope, str], bool | None] = {}
        # A lazy module's names that need no import, or no further one.
        self._at_hand: set[tuple[Scope, str]] = set()
        self._asked: tuple[Scope, str] | None = None
        # What a module's `__getattr__` lists as removed; and what it raises the usual AttributeError for.
        self._refused: set[tuple[Scope, str]] = set()
        self._plainly_refused: set[tuple[Scope, str]] = set()

    @abc.abstractmethod
    def load_lazily(self, module: str, name: str) -> None: ...

    @abc.abstractmethod
    def is_followed(self, scope: Scope) -> bool: ...

    @abc.abstractmethod
    def is_judged(self, user: Scope, provider: Scope) -> bool: ...

    @abc.abstractmethod
    def version_of(self, scope: Scope) -> str: ...

    def has(self, scope: Scope, name: str) -> bool | None:
        """True where it is bound or served by name, False where it surely is not there, and otherwise None."""
        if (scope, name) not in self._presence:
            self._presence[scope, name] = None
            self._presence[scope, name] = self._has(scope, name)
        return name in scope.assigned or self._presence[scope, name]

    def lacks(self, scope: Scope, name: str) -> bool:
        """Whether `has` is False, without the work of telling True from None."""
        if scope.is_standard and (name[:2].isupper() or scope.name in _ALWAYS_COMPUTED):
            return False
        return self.has(scope, name) is False

    def _has(self, scope: Scope, name: str) -> bool | None:
        if not scope.is_held and is_plainly_bound(name, scope.content):
            return True
        if scope.module.folders and self.scope(f"{scope.name}.{name}"):
            return True
        if scope.name in self.filled_modules:
            return False if self._is_unlisted(scope, name) else None
        if scope.outline.seems_to_bind(name):
            return True
        if self._is_unlisted(scope, name):
            if scope.is_lazy:  # to learn whether it lists the name as removed
                self.quietly(self._refuses, scope, name)
            return False
        if _ADDED_BY_PYTHON.match(name) or name in scope.rebound or not (scope.source_file or self._is_bare(scope)):
            return None
        if scope.outline.declared.binds(name):
            return scope.is_lazy or None
        if self.star_source(scope, name, set()):
            return True
        if scope.has_lazy_table:
            if name in scope.outline.quoted_names or scope.declared.outline.binds(name):
                return True
            if self.star_source(scope.declared, name, set()):
                return True
            if self._is_made_up(scope, name):
                return None
        elif "\nclass __getattr__:" in scope.code:  # matplotlib's, whose members are the names that it serves
            if name in scope.code:
                return None
        elif scope.is_lazy and self.quietly(self._refuses, scope, name) is not True:
            return None
        if (scope, name) in self._refused:
            return False
        # The outline can be misled by odd quotes, so the text as it stands has the last word.
        is_written = scope.source_file and is_plainly_bound(name, self.finder.text(scope.source_file).encode())
        return None if is_written or self._may_have(scope, name, set()) else False

    def _is_bare(self, scope: Scope) -> bool:
        """A folder inside a package may only hold the stubs of a module that C++ makes, as `cv2/dnn` does."""
        parent = self.scope(scope.name.rpartition(".")[0])
        return scope.is_namespace and (parent is None or self._is_bare(parent))

    def _is_unlisted(self, scope: Scope, name: str) -> bool:
        """For a module that computes its names or takes them from C++, and spells them all in certain files."""
        if scope.name not in self.name_files or name.startswith("_") or name in self.added_names:
            return False
        # Code may add a short ending, as matplotlib does for `viridis_r`.
        stem = re.sub(r"_[a-z]$", "", name)
        folder = os.path.dirname(scope.module.file)
        files = (os.path.join(folder, path) for path in self.name_files[scope.name].split())
        return not any(self.finder.may_spell(file, word) for file in files for word in {name, stem})

    def _is_made_up(self, scope: Scope, name: str) -> bool:
        """Whether a lazy module's class serves names of this shape, as transformers does those ending in `Fast`."""
        kind = self.quietly(self.global_value, scope, scope.replacement, None)
        if not isinstance(kind, Class):
            return bool(scope.replacement)
        text = kind.frame.scope.outline.texts[kind.frame.index]
        is_named = f'"{name}"' in text or f"self.{name}" in text
        return is_named or any(start + middle in name for start, middle in _AFFIX.findall(text))

    def subscript(self, value: Abstract, key: Any) -> Any:
        """A `__getattr__` may end by looking in `globals()`, where a name that it was asked for is not."""
        if self.is_left_out(key, value):
            self.stop("KeyError")
        if isinstance(value, Native) and value.name == "sys.modules" and self._asked and key == self._asked[0].name:
            return self._asked[0]
        return super().subscript(value, key)

    def is_left_out(self, key: Any, table: Any) -> bool:
        return isinstance(table, Globals) and self._asked == (table.scope, key)

    def _refuses(self, scope: Scope, name: str) -> bool:
        """Whether the module's `__getattr__` surely raises for the name."""
        was_guess, self.is_guess = self.is_guess, False
        self._asked = scope, name
        try:
            self.apply(self.global_value(scope, "__getattr__", None), Arguments([name], {}))
        except Raised as raised:
            if raised.is_by_name and not self.is_guess:
                self._refused.add((scope, name))
            if [fault.error for fault in self.faults] == ["AttributeError"]:
                self._plainly_refused.add((scope, name))
            return not self.is_guess and [fault.kind for fault in self.faults] == ["raise"]
        finally:
            self.is_guess, self._asked = was_guess, None
        return False

    def _may_have(self, scope: Scope, name: str, seen: set[Scope]) -> bool:
        """Whether a name that no statement binds may be there all the same."""
        seen.add(scope)
        if scope.stub and scope.stub.binds(name):
            return True
        if scope.module.file and not scope.source_file:
            # Cython keeps the names of functions and classes as C strings. It may compress those of other values.
            content = self.finder.content(scope.module.file) or b""
            is_hidden = b"__pyx_" not in content or name.isupper() or is_packed(content)
            return is_hidden or name.encode() + b"\0" in content
        if scope.module.file != scope.source_file and self.finder.may_spell(scope.module.file, name):
            return True
        if scope.is_standard and scope.source_file:
            # The names that the standard library computes are constants, or are spelt out in a string.
            is_spelt = name[:2].isupper() or name in scope.outline.quoted_names
            if "globals().update" in scope.code or scope.replacement or (is_spelt and scope.computes_names):
                return True
        elif scope.computes_names or (name in scope.outline.quoted_names and not scope.is_lazy):
            return True
        if re.search(rf"""\[["']{name}["']\] *=""", scope.code) or not scope.is_readable:
            return True
        for source in self.star_sources(scope, name):
            if source is None:
                return True
            is_exported = source not in seen and self.exports(source, name)
            if is_exported and (source.is_lazy or source.outline.binds(name) or self._may_have(source, name, seen)):
                return True
            if is_exported and source.module.folders and self.scope(f"{source.name}.{name}"):
                return True
        return False

    def require(self, scope: Scope, name: str, error: str) -> bool:
        """Use a module's name. A lazy module then imports what defines it."""
        if scope.is_standard and not self.guards and not self.lacks(scope, name):
            return True
        is_there = self.has(scope, name)
        if is_there is False:
            is_refused = (scope, name) in self._refused
            is_usual = not scope.is_lazy or (scope, name) in self._plainly_refused
            self.fail(Fault("name", error if is_usual else "", scope.name, name, is_refused=is_refused))
            return False
        if is_there is None:
            self.doubt = MAY_RAISE
        if not self.is_quiet and self.is_served(scope, name):
            self._serve(scope, name)
        return True

    def is_served(self, scope: Scope, name: str) -> bool:
        """Whether asking for the name makes a lazy module import something that is followed."""
        if not (self.is_followed(scope) and scope.is_lazy) or (scope, name) in self._at_hand:
            return False
        if scope.outline.seems_to_bind(name) or (not scope.has_lazy_table and self.star_source(scope, name, set())):
            self._at_hand.add((scope, name))
        return (scope, name) not in self._at_hand

    def _declaration(self, scope: Scope, name: str) -> Imported | None:
        value, is_guess = self.binding(scope.declared, name, None)
        self.is_guess |= is_guess
        if isinstance(value, Imported):
            return value
        if value is not UNBOUND or not scope.has_lazy_table:
            return None
        if self.scope(f"{scope.name}.{name}"):
            return Imported(f"{scope.name}.{name}")
        source = None if scope.declared.outline.binds(name) else self.star_source(scope.declared, name, set())
        # A `*` is served from a table that also says which packages each name needs.
        self.is_guess |= source is not None
        return Imported(source.name, name) if source else None

    def _serve(self, scope: Scope, name: str) -> None:
        was_guess = self.is_guess
        count = len(self.faults)
        declaration = self._declaration(scope, name)
        if declaration:
            self.load_lazily(declaration.module, declaration.name)
        elif not scope.has_lazy_table:
            hook = self.global_value(scope, "__getattr__", None)
            try:
                self.apply(hook, Arguments([name], {}))
            except Raised:
                self.doubt = MAY_RAISE
        if len(self.faults) == count and not self.guards and scope.is_sound:
            self._at_hand.add((scope, name))
        # The loader may raise the error again as another.
        self.faults[count:] = [fault._replace(error="") for fault in self.faults[count:] if fault.kind != "raise"]
        self.is_guess = was_guess

    def module_attribute(self, scope: Scope, name: str) -> Any:
        full_name = f"{scope.name}.{name}"
        if full_name in OUTSIDE_STANDARD:
            return self.native(full_name)
        if name == "__dict__":
            return Globals(scope)
        if scope.is_standard:
            native = self.native(full_name)
            is_there = (
                not isinstance(native, Native) or not scope.source_file or self.require(scope, name, "AttributeError")
            )
            return (self.scope(full_name) or native) if is_there else UNKNOWN
        if not self.require(scope, name, "AttributeError"):
            return UNKNOWN
        value = self.global_value(scope, name, scope.position)
        if value is UNBOUND and scope.is_lazy:
            declaration = self._declaration(scope, name)
            value = self.use(declaration, False) if declaration else value
        if name == "__version__" and not isinstance(value, str) and self.version_of(scope):
            self.is_guess = True
            return self.version_of(scope)
        if scope.replacement and not scope.has_lazy_table:
            return UNKNOWN
        return (self.scope(full_name) or UNKNOWN) if value is UNBOUND else value
