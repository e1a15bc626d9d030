"""Which names a module is sure to have once it has run, and what the others depend on."""

from __future__ import annotations

import ast
import re
from typing import Dict, Iterable, Optional, Sequence

from envcheck.formats.python_outline import DEFINITIONS, FUNCTIONS, Import, Outline, imports_in

# Each name with None where it is sure, or else with its guards: the checks such as `is_peft_available`, and the modules
# whose import is tried, joined by `+`. They are empty where the condition is something else. `from a import *` is `*a`.
Bindings = Dict[str, Optional[str]]

_DEFINED = re.compile(r"^(?:async +)?(?:def|class) +(\w+)", re.M)
_WALRUS = re.compile(r"\b(\w+) := ")
GUARD = re.compile(r"\w*available\w*", re.I)


def joined(*guards: str | None) -> str:
    return "+".join(sorted({word for guard in guards if guard for word in guard.split("+")}))


def _word(node: ast.AST) -> str:
    return _word(node.func) if isinstance(node, ast.Call) else getattr(node, "id", "") or getattr(node, "attr", "")


def _guards(test: ast.expr, outcome: bool) -> str:
    """The checks that must have passed for the test to have this outcome."""
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        return _guards(test.operand, not outcome)
    if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And) == outcome:
        return joined(*(_guards(value, outcome) for value in test.values))
    return _word(test) if outcome and GUARD.fullmatch(_word(test)) else ""


def _outcome(test: ast.expr) -> bool | None:
    """Where it is the same at every import."""
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        inner = _outcome(test.operand)
        return None if inner is None else not inner
    if isinstance(test, ast.Constant):
        return bool(test.value)
    is_script = isinstance(test, ast.Compare) and _word(test.left) == "__name__" and isinstance(test.ops[0], ast.Eq)
    return False if is_script or _word(test).endswith("TYPE_CHECKING") else None


def _tried(body: Sequence[ast.stmt]) -> str:
    """What the body of a `try` needs to get through."""
    imports = (item for node in body if isinstance(node, (ast.Import, ast.ImportFrom)) for item in imports_in(node))
    refusals = (node for node in body if isinstance(node, ast.If) and isinstance(node.body[-1], ast.Raise))
    modules = (item.module.partition(".")[0] for item in imports)
    return joined(*modules, *(_guards(node.test, False) for node in refusals))


def _imported(items: Iterable[Import]) -> Bindings:
    return {f"*{item.module}" if item.name == "*" else item.bound: None for item in items}


def _targets(node: ast.AST) -> list[str]:
    if isinstance(node, (ast.Tuple, ast.List)):
        return [name for item in node.elts for name in _targets(item)]
    return _targets(node.value) if isinstance(node, ast.Starred) else [node.id] if isinstance(node, ast.Name) else []


def _either(before: Bindings, *branches: tuple[Sequence[ast.stmt], str]) -> Bindings | None:
    """After one of the branches, each of which is given with its guards."""
    ends = [(after, guard) for body, guard in branches if (after := _run(body, dict(before))) is not None]
    if len(ends) < 2:
        return ends[0][0] if ends else None
    merged: Bindings = {}
    for name in {name for after, _ in ends for name in after}:
        guards = {joined(after[name], guard) for after, guard in ends if name in after}
        if all(name in after and after[name] is None for after, _ in ends):
            merged[name] = None
        elif name in before and all(after.get(name, 0) == before[name] for after, _ in ends):
            merged[name] = before[name]
        else:
            merged[name] = guards.pop() if len(guards) == 1 and name not in before else ""
    return merged


def _after(node: ast.stmt, names: Bindings) -> Bindings | None:
    if isinstance(node, ast.If):
        branches = ((node.body, True), (node.orelse, False))
        possible = ((body, side) for body, side in branches if _outcome(node.test) in (None, side))
        return _either(names, *((body, _guards(node.test, side)) for body, side in possible))
    if isinstance(node, ast.Try):
        handlers = ((handler.body, "") for handler in node.handlers)
        after = _either(names, ([*node.body, *node.orelse], _tried(node.body)), *handlers)
        return None if after is None else _run(node.finalbody, after)
    if isinstance(node, (ast.For, ast.While)):
        start = [ast.Assign([node.target], node.iter)] if isinstance(node, ast.For) else []
        return _either(names, ([*start, *node.body], ""), (node.orelse, ""))
    if isinstance(node, ast.With):
        start = [ast.Assign([item.optional_vars], item.context_expr) for item in node.items if item.optional_vars]
        if any(_word(item.context_expr) == "suppress" for item in node.items):
            return _either(names, (node.body, _tried(node.body)), ([], ""))
        return _run([*start, *node.body], names)
    if isinstance(node, (ast.Import, ast.ImportFrom)):
        names.update(_imported(imports_in(node)))
    elif isinstance(node, (*FUNCTIONS, ast.ClassDef)):
        names[node.name] = None
    elif isinstance(node, ast.Assign):
        names.update(dict.fromkeys(name for target in node.targets for name in _targets(target)))
    elif isinstance(node, ast.AugAssign) or (isinstance(node, ast.AnnAssign) and node.value):
        names.update(dict.fromkeys(_targets(node.target)))
    elif isinstance(node, ast.Delete):
        for name in (name for target in node.targets for name in _targets(target)):
            names.pop(name, None)
    return None if isinstance(node, ast.Raise) else names


def _run(body: Sequence[ast.stmt], names: Bindings) -> Bindings | None:
    """None where it ends in an error."""
    for node in body:
        after = _after(node, names)
        if after is None:
            return None
        names = after
    return names


def bindings(outline: Outline) -> Bindings:
    names: Bindings = {}
    for index, text in enumerate(outline.texts):
        if defined := text.startswith(DEFINITIONS) and _DEFINED.search(text):
            names[defined[1]] = None
        elif imports := outline.imports(index):
            names.update(_imported(imports))
        else:
            after = _run(outline.runtime_nodes(index), names)
            names = names if after is None else after
            names.update({name: "" for name in _WALRUS.findall(text) if name not in names})
    return names
