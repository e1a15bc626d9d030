"""Follows calls into functions, constructors and methods, and checks their keywords."""

from __future__ import annotations

import abc
import ast
import re
from typing import Any, NamedTuple

from envcheck.formats.python_methods import body_of
from envcheck.formats.python_outline import FUNCTIONS, names_written, parameters_of, same_scope
from envcheck.probes.imports.natives import call_constant_method, constant_attribute
from envcheck.probes.imports.scope import Scope
from envcheck.probes.imports.statements import Statements
from envcheck.probes.imports.values import (
    UNKNOWN,
    Abstract,
    Class,
    Definition,
    Fault,
    Function,
    Globals,
    Instance,
    Lost,
    Method,
    Native,
    Returned,
    RunningCode,
    Super,
    dotted,
)

_DEEPEST_CALL = 12
# By their last name, decorators that leave a function's keywords as they are.
_TRANSPARENT = {"cache", "lru_cache", "wraps", "final", "override", "no_type_check", "abstractmethod", "total_ordering"}
_EMPTY_BASES = {"builtins.object", "abc.ABC", "typing.Generic", "typing_extensions.Generic"}
_MAY_CHANGE_IMPORTS = re.compile("import|lazy|patch|path|mock|suppress|raises|stack|optional", re.I)
_ASKS_FOR_PACKAGE = re.compile(r"is_(\w+)_available$")
_MISSING = Abstract()


class Arguments(NamedTuple):
    values: list[Any]
    # With UNKNOWN as a key where there may be others.
    keywords: dict[Any, Any]
    # No `*` of unknown length follows the values.
    is_whole: bool = True

    def after(self, first: Any) -> Arguments:
        return self._replace(values=[first, *self.values])


def _linearise(bases: list[Any]) -> list[Any]:
    """The order in which Python looks through these bases, where each class comes after all that derive from it."""
    orders = [base.order if isinstance(base, Class) else [UNKNOWN] for base in bases]
    merged = [kind for order in orders for kind in order]
    return [kind for index, kind in enumerate(merged) if kind is UNKNOWN or kind not in merged[index + 1 :]]


def _may_rewrite_class(decorator: Any) -> bool:
    """It may return the very class that it is given, with another constructor."""
    code = decorator.frame.scope.code if isinstance(decorator, Function) else None
    return code is None or "setattr(" in code or "__init__ =" in code or "__new__ =" in code


class Calls(Statements):
    def __init__(self) -> None:
        super().__init__()
        self._running: list[ast.AST] = []
        # The local names of each function that was entered; None for a generator, whose body a call does not run.
        self._locals: dict[ast.AST, set[str] | None] = {}

    @abc.abstractmethod
    def module_attribute(self, scope: Scope, name: str) -> Any: ...

    @abc.abstractmethod
    def native(self, name: str) -> Any: ...

    @abc.abstractmethod
    def call_native(self, name: str, arguments: Arguments) -> Any: ...

    @abc.abstractmethod
    def quietly(self, function: Any, *arguments: Any) -> Any: ...

    @abc.abstractmethod
    def enters(self, function: Function) -> bool: ...

    @abc.abstractmethod
    def availability(self, function: Any, package: str) -> Any: ...

    def define(self, definition: Definition, owner: Class | None = None) -> Any:
        if definition.value is None:
            definition.value = UNKNOWN
            definition.value = self.quietly(self._define, definition, owner)
        return definition.value

    def _define(self, definition: Definition, owner: Class | None) -> Any:
        node, frame = definition.node, definition.frame
        value: Any
        if isinstance(node, ast.ClassDef):
            bases = [self.evaluate(base, frame) for base in node.bases]
            bases = [base for base in bases if not (isinstance(base, Native) and base.name in _EMPTY_BASES)]
            if any(item.arg == "metaclass" and not dotted(item.value).endswith("ABCMeta") for item in node.keywords):
                return UNKNOWN
            value = Class(node, frame, _linearise(bases))
        else:
            value = Function(node, frame, owner)
        for decorator in reversed(node.decorator_list):
            name = dotted(getattr(decorator, "func", decorator)).rpartition(".")[2]
            if name in ("staticmethod", "classmethod") and isinstance(value, Function):
                value = Function(value.node, value.frame, value.owner)
                value.binding = name
            elif name == "dataclass" and isinstance(value, Class) and self._is_standard(decorator, frame):
                value.is_dataclass = not any(item.arg == "init" for item in getattr(decorator, "keywords", ()))
            elif name not in _TRANSPARENT:
                wrapper = self.evaluate(decorator, frame)
                if isinstance(value, Class) and _may_rewrite_class(wrapper):
                    return UNKNOWN
                value = self.apply(wrapper, Arguments([value], {}))
        return value

    def _is_standard(self, decorator: ast.expr, frame: RunningCode) -> bool:
        return isinstance(self.evaluate(getattr(decorator, "func", decorator), frame), Native)

    def _own_member(self, kind: Class, name: str) -> Any:
        if name not in kind.members:
            writers = [node for node in kind.node.body if name in names_written([node])[0]]
            kind.members[name] = UNKNOWN if writers else _MISSING
            if writers and isinstance(writers[-1], FUNCTIONS):
                kind.members[name] = self.define(Definition(writers[-1], kind.frame), kind)
        return kind.members[name]

    def _member(self, order: list[Any], name: str) -> Any:
        found = (UNKNOWN if kind is UNKNOWN else self._own_member(kind, name) for kind in order)
        return next((value for value in found if value is not _MISSING), _MISSING)

    def attribute(self, value: Any, name: str) -> Any:
        if isinstance(value, Scope):
            return self.module_attribute(value, name)
        if isinstance(value, Native):
            return self.native(f"{value.name}.{name}")
        if not isinstance(value, (Class, Instance, Super)):
            return constant_attribute(value, name)
        receiver = value.receiver if isinstance(value, Super) else value
        kind = receiver.kind if isinstance(receiver, Instance) else receiver
        order = kind.order
        if isinstance(value, Super):
            order = order[order.index(value.owner) + 1 :] if value.owner in order else [UNKNOWN]
        member = self._member(order, name)
        if not isinstance(member, Function):
            return UNKNOWN
        if member.binding == "classmethod":
            return Method(member, kind)
        return member if member.binding or receiver is kind else Method(member, receiver)

    def subscript(self, value: Abstract, key: Any) -> Any:
        is_generic = isinstance(value, Class) or (isinstance(value, Native) and value.name in _EMPTY_BASES)
        return value if is_generic else UNKNOWN

    def lets_errors_through(self, manager: Any, name: str) -> bool:
        if _MAY_CHANGE_IMPORTS.search(name):
            return False
        if not isinstance(manager, Instance):
            return name.rpartition(".")[2] in ("open", "catch_warnings", "no_grad", "inference_mode")
        leave = self._member(manager.kind.order, "__exit__")
        body = body_of(leave.node) if isinstance(leave, Function) else None
        return body is not None and not any(isinstance(node, ast.Return) and node.value for node in same_scope(body))

    def call(self, node: ast.Call, frame: RunningCode) -> Any:
        callee = self.evaluate(node.func, frame)
        values, is_whole = self.sequence(node.args, frame)
        keywords: dict[Any, Any] = {}
        for keyword in node.keywords:
            value = self.evaluate(keyword.value, frame)
            spread = value if isinstance(value, dict) else {UNKNOWN: UNKNOWN}
            keywords.update({keyword.arg: value} if keyword.arg else spread)
        frame.line = node.lineno
        if isinstance(callee, Method) and isinstance(callee.function, str):
            value, after = UNKNOWN, UNKNOWN
            if is_whole and not keywords:
                value, after = call_constant_method(callee.receiver, callee.function, values)
            if after is not callee.receiver and isinstance(node.func, ast.Attribute):
                self.replace(node.func.value, after, frame)
            return value
        if isinstance(callee, Native) and callee.name == "builtins.super":
            return self._super(values, frame)
        if isinstance(callee, Native) and callee.name == "builtins.globals":
            return Globals(frame.scope)
        if not isinstance(callee, Native):
            for argument in (*node.args, *(keyword.value for keyword in node.keywords if keyword.arg)):
                if isinstance(argument, ast.Name) and isinstance(self.load(argument.id, frame), (dict, list, set)):
                    self.replace(argument, UNKNOWN, frame)
        asked = None if node.args or node.keywords else _ASKS_FOR_PACKAGE.search(dotted(node.func))
        if asked:
            return self.availability(callee, asked[1])
        return self.apply(callee, Arguments(values, keywords, is_whole))

    def _super(self, values: list[Any], frame: RunningCode) -> Any:
        function = frame.function
        if not values and function and function.node.args.args:
            values = [function.owner, self.load(function.node.args.args[0].arg, frame)]
        is_known = len(values) == 2 and isinstance(values[0], Class) and isinstance(values[1], Instance)
        return Super(*values) if is_known else UNKNOWN

    def apply(self, callee: Any, arguments: Arguments) -> Any:
        if isinstance(callee, Method):
            return self.apply(callee.function, arguments.after(callee.receiver))
        if isinstance(callee, Native):
            return self.call_native(callee.name, arguments)
        if isinstance(callee, Class):
            return self._construct(callee, arguments)
        return self._enter(callee, arguments) if isinstance(callee, Function) else UNKNOWN

    def _construct(self, kind: Class, arguments: Arguments) -> Any:
        hooks = (self._own_member(base, "__new__") for base in kind.order if base is not UNKNOWN)
        if any(hook is not _MISSING for hook in hooks):
            return UNKNOWN
        instance = Instance(kind)
        was_guess = self.is_guess
        # A base that could not be read may bring a metaclass, or rewrite its subclasses.
        self.is_guess |= UNKNOWN in kind.order or self._member(kind.order, "__init_subclass__") is not _MISSING
        for base in kind.order:
            constructor = UNKNOWN if base is UNKNOWN else self._own_member(base, "__init__")
            if constructor is not _MISSING:
                self.apply(constructor, arguments.after(instance))
                break
            if base.is_dataclass:
                bodies = [item.node.body for item in base.order if item is not UNKNOWN]
                fields = [
                    dotted(node.target)
                    for body in bodies
                    for node in same_scope(body)
                    if isinstance(node, ast.AnnAssign)
                ]
                if UNKNOWN in base.order or self._takes(fields, arguments, base.frame.scope, base.node.name):
                    self.apply(self._member(kind.order, "__post_init__"), Arguments([instance], {}, False))
                break
        self.is_guess = was_guess
        return instance

    def _takes(self, accepted: Any, arguments: Arguments, scope: Scope, callee: str) -> bool:
        refused = [name for name in arguments.keywords if isinstance(name, str) and name not in accepted]
        for name in refused:
            self.fail(Fault("keyword", "TypeError", scope.name, name, callee))
        return not refused

    def _enter(self, function: Function, arguments: Arguments) -> Any:
        node, home = function.node, function.frame
        parameters = parameters_of(node)
        owner = function.owner.node.name if function.owner else ""
        name = owner if node.name == "__init__" else f"{owner}.{node.name}".lstrip(".")
        if not parameters.takes_any and not self._takes(parameters.keywords, arguments, home.scope, name):
            return UNKNOWN
        if node in self._running or len(self._running) > _DEEPEST_CALL or not self.enters(function):
            return UNKNOWN
        body = body_of(node)
        if body is None:
            home.scope.is_skipped = True
            return UNKNOWN
        if node not in self._locals:
            parts = same_scope(body) if "yield" in home.scope.outline.texts[home.index] else ()
            is_generator = any(isinstance(part, (ast.Yield, ast.YieldFrom)) for part in parts)
            self._locals[node] = None if is_generator else names_written(body)[0]
        bound = self._locals[node]
        if bound is None:
            return UNKNOWN
        frame = RunningCode(home.scope, home.index, home if home.function else None, function)
        frame.names = dict.fromkeys(bound, (UNKNOWN, False))
        frame.names.update((name, (value, False)) for name, value in self._bind(function, arguments).items())
        self._running.append(node)
        self.frames.append(frame)
        try:
            self.run(body, frame)
        except Returned as returned:
            return returned.value if isinstance(node, ast.FunctionDef) else UNKNOWN
        except Lost:
            return UNKNOWN
        finally:
            self.frames.pop()
            self._running.pop()
        return None if isinstance(node, ast.FunctionDef) else UNKNOWN

    def _bind(self, function: Function, arguments: Arguments) -> dict[str, Any]:
        declared = function.node.args
        positional = [item.arg for item in (*declared.posonlyargs, *declared.args)]
        defaults: dict[str, Any] = dict(zip(reversed(positional), reversed(declared.defaults)))
        defaults.update(zip((item.arg for item in declared.kwonlyargs), declared.kw_defaults))
        given = dict(zip(positional, arguments.values))
        rest = dict(arguments.keywords)
        is_all_given = arguments.is_whole and UNKNOWN not in rest
        for name in (*positional[len(given) :], *(item.arg for item in declared.kwonlyargs)):
            default = defaults.get(name) if is_all_given else None
            given[name] = rest.pop(name, default.value if isinstance(default, ast.Constant) else UNKNOWN)
        if declared.vararg:
            given[declared.vararg.arg] = tuple(arguments.values[len(positional) :]) if arguments.is_whole else UNKNOWN
        if declared.kwarg:
            given[declared.kwarg.arg] = rest
        return given
