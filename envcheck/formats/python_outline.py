"""What a Python module defines and imports, from its text, parsing as little of it as possible.

`ast.parse` over everything that vllm imports takes ten seconds, nearly all of it in function bodies, which an import
does not run. So the text is cut into top-level statements by their first column, the plain ones are read by pattern,
and a statement is parsed only when someone asks for it. One in syntax newer than envcheck's own Python is lost alone.
"""

from __future__ import annotations

import ast
import functools
import itertools
import re
from typing import Iterable, Iterator, NamedTuple

from envcheck.formats.python_source import decode_code, parse, without_long_strings

_STATEMENT_END = re.compile(r"\n(?=[^\s#)\]}])(?<!\\\n)(?!(?:else|elif|except|finally)\b)")
_COMMENT = re.compile(r"#.*")
_PLAIN_IMPORT = re.compile(r"(?:from +([\w.]+) +)?import\b([\w\s.,()*\\]+)")
_IMPORTED = re.compile(r"([\w.*]+)(?:[\s\\]+as[\s\\]+(\w+))?")
_DEFINITION = re.compile(r"^(?:async +)?(?:def|class) +(\w+)", re.M)
_ONE_TARGET = re.compile(r"(\w+) *(?::[^=\n]+)?=(?![^\n(]*[=\\])")
_QUOTED_NAME = re.compile(r"""["']([A-Za-z_]\w*)["']""")
_FOR_TYPE_CHECKERS = re.compile(r"if (?:\w+\.)?_?TYPE_CHECKING\b(?: or \w*(?:SLOW|EAGER)\w*)?:.*\n")
# A line of a block, with `?` for the name: a definition, an assignment, or an item of an import's list.
_BINDS = re.compile(r"\s+(?:(?:def|class) \?.*|\? = .*|(?:from \S+ import )?(?:\w+, )*\?,[\w, ]*)")
_MUTATORS = frozenset({"add", "append", "clear", "extend", "insert", "pop", "remove", "setdefault", "update"})
DEFINITIONS = ("def ", "class ", "@", "async def ")
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_NOT_ENTERED = frozenset({*FUNCTIONS, ast.ClassDef, ast.Lambda, ast.Name, ast.Constant, ast.Import, ast.ImportFrom})


class Import(NamedTuple):
    """`from module import name as alias`. `module` keeps its leading dots, and `import module` has no `name`."""

    module: str
    name: str = ""
    alias: str = ""

    @property
    def bound(self) -> str:
        return self.alias or self.name or self.module.partition(".")[0]


class Parameters(NamedTuple):
    keywords: tuple[str, ...]
    # It has `**kwargs`.
    takes_any: bool


def imports_in(node: ast.Import | ast.ImportFrom) -> tuple[Import, ...]:
    if isinstance(node, ast.Import):
        return tuple(Import(alias.name, "", alias.asname or "") for alias in node.names)
    module = "." * node.level + (node.module or "")
    return tuple([Import(module, alias.name, alias.asname or "") for alias in node.names])


@functools.lru_cache(maxsize=4096)
def plain_imports(text: str) -> tuple[Import, ...]:
    match = _PLAIN_IMPORT.fullmatch(_COMMENT.sub("", text) if "#" in text else text)
    if not match:
        return ()
    module, listed = match.groups()
    if module:
        return tuple([Import(module, name, alias) for name, alias in _IMPORTED.findall(listed)])
    return tuple([Import(name, "", alias) for name, alias in _IMPORTED.findall(listed)])


def parameters_of(function: ast.FunctionDef | ast.AsyncFunctionDef) -> Parameters:
    arguments = function.args
    return Parameters(tuple(item.arg for item in (*arguments.args, *arguments.kwonlyargs)), bool(arguments.kwarg))


def same_scope(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """The nodes and all below them, without the insides of functions and classes."""
    pending = list(nodes)
    while pending:
        node = pending.pop()
        yield node
        if type(node) not in _NOT_ENTERED:
            for field in node._fields:
                value = getattr(node, field, None)
                if type(value) is list:
                    pending += [item for item in value if isinstance(item, ast.AST)]
                elif isinstance(value, ast.AST) and field != "ctx":
                    pending.append(value)


def root_name(node: ast.AST) -> str:
    """`a`, for `a[b][c]`."""
    while isinstance(node, ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""


def names_written(nodes: Iterable[ast.AST]) -> tuple[set[str], set[str]]:
    """The names that the statements bind or delete, and those whose list or table they change."""
    bound, changed = set(), set()
    for node in same_scope(nodes):
        if isinstance(node, ast.Name):
            if not isinstance(node.ctx, ast.Load):
                bound.add(node.id)
        elif isinstance(node, (*FUNCTIONS, ast.ClassDef)):
            bound.add(node.name)
        elif isinstance(node, (ast.Import, ast.ImportFrom)):
            bound.update([alias.asname or alias.name.partition(".")[0] for alias in node.names])
        elif isinstance(node, ast.Subscript) and not isinstance(node.ctx, ast.Load):
            changed.add(root_name(node))
        elif isinstance(node, ast.Attribute) and node.attr in _MUTATORS:
            changed.add(root_name(node.value))
    return bound, changed


def _occurrences(name: str, text: str) -> Iterator[tuple[str, str]]:
    """Where a name stands as a word, and not after a dot or a quote: the rest of its line before it, and after it."""
    start = text.find(name) if name else -1
    while start >= 0:
        end = start + len(name)
        before, after = text[start - 1 : start] if start else " ", text[end : end + 1]
        if not (before.isalnum() or before in "_.\"'" or after.isalnum() or after == "_"):
            line_end = text.find("\n", end)
            yield text[text.rfind("\n", 0, start) + 1 : start], text[end : line_end if line_end >= 0 else None]
        start = text.find(name, end)


def _may_write(before: str, after: str) -> bool:
    """False for a name that is only called, tested or caught."""
    is_call = after.startswith("(") and not before.endswith(("def ", "class "))
    return not (is_call or before.lstrip().startswith("#") or before.endswith(("except ", "not ", "raise ", "return ")))


def is_plainly_bound(name: str, source: bytes) -> bool:
    """Whether some line looks like a top-level definition, assignment or import of it. For a quick first look."""
    start = source.find(name.encode()) if name else -1
    while start >= 0:
        line_start, line_end = source.rfind(b"\n", 0, start) + 1, source.find(b"\n", start) % (len(source) + 1)
        line = source[line_start:line_end].decode("utf-8", "replace") if source[line_start] not in b" \t" else ""
        for before, after in _occurrences(name, line) if line else ():
            if before in ("def ", "class ", "async def ") or (not before and after.startswith((" =", ": "))):
                return True
            if before.startswith("from ") and " import " in before and "#" not in before and after[:4] != " as ":
                return True
        start = source.find(name.encode(), line_end)
    return False


class Outline:
    """One module. Its top-level statements are known by their index in `texts`."""

    def __init__(self, source: str | bytes, first_line: int = 1) -> None:
        self.texts: list[str] = []
        decorators = ""
        code = decode_code(source) if isinstance(source, bytes) else without_long_strings(source)
        self.size = len(code)
        for text in _STATEMENT_END.split(code):
            if text[:1] == "@":
                decorators += text + "\n"
            else:
                self.texts.append(decorators + text)
                decorators = ""
        # Whether every statement that was asked for could be parsed.
        self.is_readable = True
        self._first_line = first_line
        self._nodes: dict[int, list[ast.stmt]] = {}
        self._else_texts: dict[int, str] = {}
        self._written: dict[int, tuple[set[str], set[str]]] = {}

    @property
    def code(self) -> str:
        """The source, with its long strings emptied. To join it again costs less than to hold it twice."""
        return "\n".join(self.texts)

    @functools.cached_property
    def lines(self) -> list[int]:
        """Where each statement starts, and where one more would."""
        return list(itertools.accumulate((text.count("\n") + 1 for text in self.texts), initial=self._first_line))

    def imports(self, index: int) -> tuple[Import, ...]:
        """Empty unless the statement is a plain import."""
        text = self.texts[index]
        return plain_imports(text) if text.startswith(("from ", "import ")) else ()

    def nodes(self, index: int) -> list[ast.stmt]:
        """The statement, parsed. Line 1 is `lines[index]`."""
        if index not in self._nodes:
            nodes = parse(self.texts[index])
            if nodes is None:  # brackets may hold anything in their first column, so the cut may be wrong
                start, end = (line - self._first_line for line in self.lines[index : index + 2])
                nodes = [node for node in self._whole if start < node.lineno <= end]
                self._whole = [node for node in self._whole if node not in nodes]
                nodes = [ast.increment_lineno(node, -start) for node in nodes]
            self._nodes[index] = nodes
        return self._nodes[index]

    @functools.cached_property
    def _whole(self) -> list[ast.stmt]:
        nodes = parse(self.code)
        self.is_readable = nodes is not None
        return nodes or []

    @functools.cached_property
    def _index(self) -> tuple[dict[str, list[int]], list[int]]:
        """The statements that plainly bind each name, and those that must be parsed to tell."""
        plain: dict[str, list[int]] = {}
        others = []
        for index, text in enumerate(self.texts):
            if text.startswith(("from ", "import ")) and plain_imports(text):
                for item in plain_imports(text):
                    plain.setdefault(item.bound, []).append(index)
                continue
            is_definition = text.startswith(DEFINITIONS)
            match = _DEFINITION.search(text) if is_definition else _ONE_TARGET.match(text)
            if match and (is_definition or not (";" in text or ":=" in text)):
                plain.setdefault(match[1], []).append(index)
            elif self.runtime_text(index) and not text.startswith("#"):
                others.append(index)
        return plain, others

    @functools.cached_property
    def _other_text(self) -> str:
        return "\n".join(map(self.runtime_text, self._index[1]))

    def runtime_text(self, index: int) -> str:
        text = self.texts[index]
        if not _FOR_TYPE_CHECKERS.match(text):
            return text
        if index not in self._else_texts:
            self._else_texts[index] = "".join(text.partition("\nel")[1:])
        return self._else_texts[index]

    def _writes(self, index: int) -> tuple[set[str], set[str]]:
        if index not in self._written:
            self._written[index] = names_written(self.runtime_nodes(index))
        return self._written[index]

    def runtime_nodes(self, index: int) -> list[ast.stmt]:
        """As `nodes`, without what only a type checker reads."""
        text = self.texts[index]
        if not _FOR_TYPE_CHECKERS.match(text):
            return self.nodes(index)
        rest = self.runtime_text(index)
        padding = "\n" * (text.count("\n") - rest.count("\n"))
        return (parse(f"if 0: pass{padding}{rest}") or self.nodes(index)) if rest else []

    def writers(self, name: str, with_changes: bool = False) -> list[int]:
        """The statements that may bind the name, in order; `with_changes`, also those that change its table."""
        plain, others = self._index
        found = [
            index
            for index in (others if name in self._other_text else ())
            if name in self.texts[index]
            and any(_may_write(*around) for around in _occurrences(name, self.runtime_text(index)))
            and (name in self._writes(index)[0] or (with_changes and name in self._writes(index)[1]))
        ]
        return sorted([*plain.get(name, ()), *found]) if found else plain.get(name, [])

    def has_star_after(self, name: str) -> bool:
        plain = self._index[0]
        return "*" in plain and name in plain and plain["*"][-1] > plain[name][-1]

    def binds(self, name: str) -> bool:
        return name in self._index[0] or bool(self.writers(name))

    def seems_to_bind(self, name: str) -> bool:
        """As `binds`, but by the look of the lines, which spares parsing a block of a thousand. It may err to True."""
        if name in self._index[0]:
            return True
        places = list(_occurrences(name, self._other_text))
        if any(_BINDS.fullmatch(f"{before}?{after}") for before, after in places):
            return True
        return bool(places and self.writers(name))

    @functools.cached_property
    def names(self) -> frozenset[str]:
        """All that its statements may bind, under any condition, imported names included."""
        plain, others = self._index
        return frozenset(plain).union(*(self._writes(index)[0] for index in others)) - {"*"}

    @functools.cached_property
    def stars(self) -> tuple[str, ...]:
        """The modules that it may import `*` from."""
        plain, others = self._index
        found = [item for index in plain.get("*", ()) for item in self.imports(index)]
        for index in others:
            if re.search(r"import\s*\*", self.runtime_text(index)):
                nodes = same_scope(self.runtime_nodes(index))
                found += (item for node in nodes if isinstance(node, ast.ImportFrom) for item in imports_in(node))
        return tuple(dict.fromkeys(item.module for item in found if item.name == "*"))

    @functools.cached_property
    def declared(self) -> Outline:
        """What it shows to type checkers only. A lazy module says there where each of its names comes from."""
        blocks = []
        for text in self.texts:
            header = _FOR_TYPE_CHECKERS.match(text)
            body = text[header.end() - 1 :].partition("\nel")[0] if header else ""
            indent = re.search(r"\n[ \t]+(?=[^\s#])", body)
            blocks += [body.replace(indent[0], "\n")] if indent else []
        return Outline("".join(blocks))

    @functools.cached_property
    def quoted_names(self) -> frozenset[str]:
        """Every name that stands alone in a string, as in `__all__` and in a lazy module's table."""
        return frozenset(_QUOTED_NAME.findall(self.code))

    def parameters(self, name: str) -> Parameters | None:
        """Of `function`, `Class` (its own constructor) or `Class.method`, as last defined. Decorators are ignored."""
        first, _, method = name.partition(".")
        nodes = [node for index in self.writers(first) for node in self.runtime_nodes(index)]
        for wanted in (first, method or "__init__"):
            found = [
                node
                for node in same_scope(nodes)
                if isinstance(node, (*FUNCTIONS, ast.ClassDef)) and node.name == wanted
            ]
            if not found:
                break
            # `same_scope` goes backwards.
            if not isinstance(found[0], ast.ClassDef):
                return parameters_of(found[0])
            nodes = found[0].body
        return None
