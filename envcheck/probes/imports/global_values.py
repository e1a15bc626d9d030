"""What a module's names hold, whether its own statements bind them or an `import *` does."""

from __future__ import annotations

import builtins
import re
from typing import Any

from envcheck.formats.python_methods import parse_without_bodies
from envcheck.probes.imports.calls import Calls
from envcheck.probes.imports.scope import Scope
from envcheck.probes.imports.sources import Sources
from envcheck.probes.imports.values import (
    UNKNOWN,
    Abstract,
    Class,
    Definition,
    Function,
    Imported,
    Lost,
    Native,
    Raised,
    Returned,
    RunningCode,
    is_constant,
)

_STEPS_FOR_A_VALUE = 3000
UNBOUND = Abstract()


def _squashed(name: str) -> str:
    return name.replace("_", "").lower()


class GlobalValues(Calls):
    def __init__(self, finder: Sources) -> None:
        super().__init__()
        self.finder = finder
        self.scopes: dict[str, Scope | None] = {}
        # Attributes that some module gives a constant, as in `config.USE_GPU = False`.
        self.set_elsewhere: set[str] = set()
        self._resolving: set[tuple[Scope, str]] = set()

    def scope(self, name: str) -> Scope | None:
        if name not in self.scopes:
            module = self.finder.find(name) if name else None
            self.scopes[name] = module and Scope(module, self.finder)
        return self.scopes[name]

    def quietly(self, function: Any, *arguments: Any) -> Any:
        saved = self.is_quiet, self.faults, self.doubt, self.guards, self.steps_left, self._running
        self.is_quiet, self.faults, self.guards, self.steps_left, self._running = True, [], 0, _STEPS_FOR_A_VALUE, []
        try:
            return function(*arguments)
        except (Raised, Lost, Returned):
            return UNKNOWN
        finally:
            self.is_quiet, self.faults, self.doubt, self.guards, self.steps_left, self._running = saved

    def run_statement(self, frame: RunningCode) -> None:
        """Run a top-level statement, and keep what it binds."""
        scope, index = frame.scope, frame.index
        saved = scope.position, self.is_guess
        scope.position, self.is_guess = index, False
        scope.results[index] = frame.names
        imports = scope.outline.imports(index)
        try:
            if imports:
                self.run_imports(imports, frame)
            else:
                text = scope.outline.texts[index]
                outlined = parse_without_bodies(text) if text.startswith(("class ", "@")) else None
                self.run(outlined or scope.outline.runtime_nodes(index), frame)
        except (Raised, Lost, Returned):
            self.forget(scope.outline.runtime_nodes(index), frame)
            raise
        finally:
            scope.position, self.is_guess = saved

    def load(self, name: str, frame: RunningCode) -> Any:
        holder: RunningCode | None = frame
        while holder and name not in holder.names:
            holder = holder.parent
        if holder:
            return self.use(*holder.names[name])
        scope = frame.scope
        if name in ("__name__", "__package__"):
            return "__main__" if scope.is_main else scope.name if name == "__name__" else scope.absolute(".")
        value = self.global_value(scope, name, scope.position if frame.function else frame.index - 1)
        if value is UNBOUND and scope.declarer:
            value = self.global_value(scope.declarer, name, None)
        if value is not UNBOUND:
            return value
        if hasattr(builtins, name):
            return Native(f"builtins.{name}")
        # `try: NAME` is how some packages ask whether they are being built.
        if self.guards and re.fullmatch("__[A-Z_]+__", name):
            self.stop("NameError")
        return UNKNOWN

    def use(self, value: Any, is_guess: bool) -> Any:
        self.is_guess |= is_guess
        if isinstance(value, Imported):
            scope = self.scope(value.module)
            if scope is None:
                return UNKNOWN
            return self._imported_name(scope, value.name) if value.name else scope
        return self.define(value) if isinstance(value, Definition) else value

    def _imported_name(self, scope: Scope, name: str) -> Any:
        if (scope, name) in self._resolving:  # `from . import name`, or modules that import it from each other
            return self.scope(f"{scope.name}.{name}") or UNKNOWN
        self._resolving.add((scope, name))
        try:
            return self.quietly(self.module_attribute, scope, name)
        finally:
            self._resolving.remove((scope, name))

    def binding(self, scope: Scope, name: str, last: int | None) -> tuple[Any, bool]:
        for index in reversed(scope.outline.writers(name, with_changes=True)):
            if last is None or index <= last:
                if index not in scope.results:
                    self.quietly(self.run_statement, RunningCode(scope, index))
                if name in scope.results[index]:
                    found: tuple[Any, bool] = scope.results[index][name]
                    return found
        return UNBOUND, False

    def global_value(self, scope: Scope, name: str, last: int | None) -> Any:
        """As it is after the statement `last`, or after all of them."""
        if name in scope.assigned or name in scope.rebound:
            return UNKNOWN
        value, is_guess = self.binding(scope, name, last)
        if value is UNBOUND:
            source = None if hasattr(builtins, name) else self.star_source(scope, name, set())
            return self.use(Imported(source.name, name), False) if source else UNBOUND
        # An empty table with a public name is there for other modules to fill.
        if isinstance(value, (dict, list, set)) and (not (value or name[0] == "_") or scope.may_change_table(name)):
            return UNKNOWN
        if name in self.set_elsewhere and is_constant(value):
            return UNKNOWN
        value = self.use(value, is_guess)
        return UNKNOWN if isinstance(value, (Scope, Class, Function)) and self._is_hidden(scope, name, value) else value

    def _is_hidden(self, scope: Scope, name: str, value: Any) -> bool:
        """Whether a later `import *` brings something else by that name."""
        if not scope.outline.has_star_after(name):
            return False
        source = self.star_source(scope, name, set())
        return source is not None and self._imported_name(source, name) is not value

    def star_sources(self, scope: Scope, name: str) -> list[Scope | None]:
        """The modules whose `*` may bring the name, the likeliest first."""
        modules = [scope.absolute(module) for module in reversed(scope.outline.stars)]
        modules.sort(
            key=lambda module: -len(stem) if (stem := _squashed(module.rpartition(".")[2])) in _squashed(name) else 0
        )
        return [self.scope(module) for module in modules]

    def exports(self, scope: Scope, name: str) -> bool:
        if not scope.outline.binds("__all__"):
            return not name.startswith("_") or not scope.source_file
        listed = self.quietly(self.global_value, scope, "__all__", None)
        if not (isinstance(listed, (list, tuple)) and is_constant(listed)) or name in listed:
            return True
        # A decorator may add to `__all__`, as timm's `register_model` does.
        return any(scope.outline.texts[index].startswith("@") for index in scope.outline.writers(name))

    def star_source(self, scope: Scope, name: str, seen: set[Scope]) -> Scope | None:
        """The module that plainly defines a name which comes through `*`."""
        for source in self.star_sources(scope, name):
            if source and source not in seen and (source.module.folders or self._may_hold(source, name)):
                seen.add(source)
                is_own = source.outline.seems_to_bind(name) or (source.is_lazy and source.declared.outline.binds(name))
                found = (
                    source if is_own else self.star_source(source.declared if source.is_lazy else source, name, seen)
                )
                if found and self.exports(source, name):
                    return found
        return None

    def _may_hold(self, scope: Scope, name: str) -> bool:
        """A look at the bytes, since a lazy package may declare `*` from thousands of files."""
        content = self.finder.content(scope.source_file) if not scope.is_held else None
        return content is None or name.encode() in content or b"import *" in content
