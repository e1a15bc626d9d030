"""Parses a class without the bodies of its methods. They are most of it, and few of them are ever looked into."""

from __future__ import annotations

import ast
import re

from envcheck.formats.python_source import parse

# The header, on one line or closed on a line of its own; then what is indented further, or is left of a long string.
_METHOD = re.compile(
    r"""(\n    def \w+\((?:[^\n#]*\)[^\n#()]*|\n(?:     .*\n)*    \)[^\n#]*):)((?:\n(?:     .*| ?| ["']{3}.*)$)+)""",
    re.M,
)


def _as_constant(method: re.Match[str]) -> str:
    """The body becomes a bytes constant, with which no real one starts. The lines below keep their numbers."""
    header, body = method.groups()
    if body.endswith("\\"):  # it goes on, less indented
        return method[0]
    return f"{header} {body.encode(errors='replace')!r}" + "\n" * body.count("\n")


def parse_without_bodies(source: str) -> list[ast.stmt] | None:
    """For a source without long strings. `body_of` gives each method's statements."""
    return parse(_METHOD.sub(_as_constant, source))


def body_of(function: ast.FunctionDef | ast.AsyncFunctionDef) -> list[ast.stmt] | None:
    """None where it cannot be parsed."""
    first = function.body[0]
    text = first.value.value if isinstance(first, ast.Expr) and isinstance(first.value, ast.Constant) else None
    if isinstance(text, bytes) and text.startswith(b"\n"):
        block = parse("\n" * (first.lineno - 1) + "if 1:" + text.decode(errors="replace"))
        if not block or not isinstance(block[0], ast.If):
            return None
        function.body = block[0].body
    return function.body
