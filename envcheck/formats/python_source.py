"""The statements of a Python file that bear on its imports, without parsing all of it.

`ast.parse` over everything that vllm imports takes seconds, nearly all of it in function bodies, which an import does
not run. So the file is cut into top-level statements by their first column, and only those that matter are parsed. A
statement in syntax newer than envcheck's own Python is lost alone, rather than with the whole file.
"""

from __future__ import annotations

import ast
import codecs
import functools
import importlib.util
import re
import warnings

_COMMENT_OR_STRING = re.compile(
    r"""#[^\n]*|\"\"\"(?:[^"\\]+|\\.|"(?!""))*(?:\"\"\"|\\?\Z)|'''(?:[^'\\]+|\\.|'(?!''))*(?:'''|\\?\Z)"""
    r"""|"(?:[^"\\\n]|\\.)*"?|'(?:[^'\\\n]|\\.)*'?""",
    re.S,
)
# What stands in a long string for its content.
EMPTIED = "<emptied>"
_STATEMENT_START = re.compile(r"^(?!(?:else|elif|except|finally)\b)[^\s#)\]}]", re.M)
_DEFINITION = ("def ", "async def ", "class ", "@")
_MATTERS = re.compile(r"\bimport\b|patch")


def without_long_strings(source: str) -> str:
    """A docstring may hold anything in its first column. Its lines stay, empty, so that line numbers hold.

    Strings are looked at only on the lines that have three quotes, which is ten times as quick as reading them all.
    """
    pieces: list[str] = []
    copied, position, size = 0, 0, len(source)
    double = single = -1
    while True:
        # `find` gives -1 for none, which the remainder turns into the end.
        if double < position:
            double = source.find('"""', position) % (size + 1)
        if single < position:
            single = source.find("'''", position) % (size + 1)
        start = min(double, single)
        if start == size:
            return "".join([*pieces, source[copied:]])
        line_start = max(source.rfind("\n", position, start), position)
        earlier = _COMMENT_OR_STRING.search(source, line_start) if source[line_start:start].strip("\n r") else None
        if earlier and earlier.start() < start:
            position = earlier.end()
            continue
        quotes = source[start : start + 3]
        end = source.find(quotes, start + 3)
        if end < 0 or source[end - 1] == "\\":
            string = next(_COMMENT_OR_STRING.finditer(source, start))
            end = string.end() - 3 if string[0].endswith(quotes, 3) else size  # or it is never closed
        pieces += (source[copied : start + 3], EMPTIED, "\n " * source.count("\n", start, end))
        copied, position = end, end + 3


def parse(source: str) -> list[ast.stmt] | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # invalid escapes in someone else's code
            return ast.parse(source).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def parses(source: str) -> bool:
    return parse(source) is not None


def import_statements(source: str) -> list[ast.stmt]:
    """The top-level statements that import or patch, with their true line numbers."""
    source = without_long_strings(source)
    starts = [match.start() for match in _STATEMENT_START.finditer(source)]
    pieces = []
    for start, end in zip([0, *starts], [*starts, len(source)]):
        text = source[start:end]
        matters = not text.startswith(_DEFINITION) and _MATTERS.search(text)
        pieces.append(text if matters else "\n" * text.count("\n"))
    statements = parse("".join(pieces))
    if statements is not None:
        return statements
    statements, line = [], 0
    for text in pieces:
        if text.strip():
            statements += [ast.increment_lineno(statement, line) for statement in parse(text) or ()]
        line += text.count("\n")
    return statements


def all_statements(source: str) -> list[ast.stmt]:
    """The whole file; where that does not parse, its import statements."""
    statements = parse(source)
    return import_statements(source) if statements is None else statements


@functools.lru_cache(maxsize=4096)
def absolute_name(module: str, package: str) -> str:
    """The full name of what code in `package` imports as `module`. Empty where the dots lead above the top."""
    try:
        return importlib.util.resolve_name(module, package)
    except (ImportError, ValueError):
        return ""


def _is_plain_utf8(content: bytes) -> bool:
    is_declared_otherwise = b"coding" in content[:200] and b"utf-8" not in content[:40]
    return not (is_declared_otherwise or content.startswith(codecs.BOM_UTF8) or b"\r" in content)


def decode_code(content: bytes) -> str:
    """The source without its long strings.

    They go before it is decoded, since one emoji in a docstring makes Python hold four bytes for every character.
    """
    if content.isascii() or not _is_plain_utf8(content):
        return without_long_strings(decode_source(content))
    return without_long_strings(content.decode("latin-1")).encode("latin-1").decode("utf-8", "replace")


def decode_source(content: bytes) -> str:
    """By its coding line or byte-order mark, with plain line ends."""
    if _is_plain_utf8(content):
        return content.decode("utf-8", "replace")
    try:
        return importlib.util.decode_source(content)
    except (SyntaxError, UnicodeDecodeError, LookupError):
        return content.decode("utf-8-sig", "replace").replace("\r\n", "\n")
