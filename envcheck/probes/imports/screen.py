"""Picks out the few statements of a module that are worth parsing.

Patterns find the names of other distributions in the text that runs on import. Nearly all of them are plainly there. A
statement is run only where one is not, so a mistake here costs time or hides a break, and never makes an accusation.
"""

from __future__ import annotations

import re
import string
from typing import Iterator

from envcheck.formats.python_outline import DEFINITIONS, Import, plain_imports
from envcheck.probes.imports.names import Names
from envcheck.probes.imports.scope import Scope

# A line, with those that follow an open bracket or a comma.
_LINE = r".*(?:(?<=[(\[{,])\n.*)*"
_HEADER = re.compile(rf"(?:@{_LINE}\n(?:[)\]].*\n)?)*{_LINE}(?:\n\).*)?")
# A method's header; or any other statement of a class, with the lines below it.
_CLASS_LEVEL = re.compile(rf"\n(?:    |  |\t)(?:(?:def |async |\)){_LINE}|[^\s#].*(?:\n(?:     |\t\t).*)*)")
_NOT_A_START = frozenset(string.ascii_letters + string.digits + "_.'\"")
_DOTTED = re.compile(r"[\w.]+")
# What follows a name that is called with a keyword.
_CALL = re.compile(r"((?:\.\w+)*)\(([^()=]*=[^()]*(?:\([^()]*\)[^()]*)*)")
_IMPORT = re.compile(r"import(?:(?<!\wimport) (?:\([^()]*\)|.*)|_module\(|__\()")
_KEYWORD = re.compile(r"(\w+)=(?!=)")
_CALLED = re.compile(r"[ (\n](\w+)\(")
_LONGEST_STATEMENT = 20000
_FURTHEST_REEXPORT = 6


def text_run_on_import(text: str) -> str:
    """A definition without the bodies of its functions."""
    header = _HEADER.match(text)
    assert header
    is_class = text.startswith("class ") or (text[0] == "@" and "\nclass " in header[0])
    return header[0] + "".join(_CLASS_LEVEL.findall(text, header.end())) if is_class else header[0]


class Screen:
    def __init__(self, names: Names) -> None:
        self._names = names
        self._plain: set[str] = set()
        self._definitions: dict[str, str] = {}

    def has_doubtful_import(self, scope: Scope, text: str) -> bool:
        """Whether a block may import something that has yet to be gone through, or that may not be there."""
        for match in _IMPORT.finditer(text):
            line = text[text.rfind("\n", 0, match.start()) + 1 : match.end()].strip()
            if line[0] == "#":
                continue
            imports = plain_imports(line) if line.startswith(("from ", "import ")) else ()
            if not imports or not all(self._is_settled(scope, item) for item in imports):
                return True
        return False

    def _is_settled(self, importer: Scope, item: Import) -> bool:
        module = importer.absolute(item.module)
        scope = self._names.scope(module)
        if scope is None or not (
            scope.is_sound or scope.is_standard or ("." not in module and not self._names.is_followed(scope))
        ):
            return False
        is_asked = item.name and (not scope.is_standard or self._names.is_judged(importer, scope))
        if is_asked and (self._names.lacks(scope, item.name) or self._names.is_served(scope, item.name)):
            return False
        inner = self._names.scope(f"{module}.{item.name}") if item.name and scope.module.folders else None
        if scope.owner != importer.owner:
            importer.note_foreign(item, module)
        return inner is None or inner.is_sound or not self._names.is_followed(inner)

    def doubtful(self, scope: Scope, texts: dict[int, str]) -> list[int]:
        """Of these statements, those that use something doubtful when the module is imported."""
        foreign = {alias: name for alias, name in scope.foreign.items() if self._may_be_misused(scope, name)}
        if not foreign:
            return []
        texts = {
            index: text_run_on_import(text) if text.startswith(DEFINITIONS) else text for index, text in texts.items()
        }
        whole = "\n" + "\n".join(text for text in texts.values() if len(text) < _LONGEST_STATEMENT)
        words = [*self._doubtful_names(foreign, whole), *self._doubtful_keywords(foreign, whole)]
        return [index for index, text in texts.items() if any(word in text for word in words)] if words else []

    def _may_be_misused(self, user: Scope, name: str) -> bool:
        """A module may lack an attribute, and what a followed package defines may refuse a keyword."""
        package = self._names.scope(name.partition(".")[0])
        if package is None or (package.is_standard and not self._names.is_judged(user, package)):
            return False
        return self._names.is_followed(package) or self._names.scope(name) is not None

    def _doubtful_names(self, foreign: dict[str, str], text: str) -> Iterator[str]:
        for alias, full_name in foreign.items():
            if self._names.scope(full_name) is None:  # only a module's attributes are judged
                continue
            pieces = text.split(alias + ".")
            # `np.` also ends `jnp.`, and `os.` may be `self.os.`.
            after = [two for one, two in zip(pieces, pieces[1:]) if one[-1:] not in _NOT_A_START] if pieces[1:] else ()
            for rest in {match[0] for match in map(_DOTTED.match, after) if match}:
                name = f"{full_name}.{rest}"
                if name in self._plain or self._is_plainly_there(name):
                    self._plain.add(name)
                else:
                    yield f"{alias}.{rest}"

    def _last_module(self, name: str) -> tuple[Scope | None, list[str]]:
        """The longest start of a dotted name that is a module, and the rest."""
        first, *rest = name.split(".")
        scope = self._names.scope(first)
        while scope and rest and scope.module.folders and self._names.scope(f"{scope.name}.{rest[0]}"):
            scope = self._names.scope(f"{scope.name}.{rest.pop(0)}")
        return scope, rest

    def _is_plainly_there(self, name: str) -> bool:
        scope, rest = self._last_module(name)
        if scope is None or not rest or not rest[0]:
            return True
        return not self._names.lacks(scope, rest[0]) and not self._names.is_served(scope, rest[0])

    def _doubtful_keywords(self, foreign: dict[str, str], text: str) -> Iterator[str]:
        for alias, full_name in foreign.items():
            package = self._names.scope(full_name.partition(".")[0])
            start = text.find(alias) if package and self._names.is_followed(package) else -1
            while start >= 0:
                end = start + len(alias)
                call = _CALL.match(text, end)
                definition = self._definition(full_name + call[1]) if call else ""
                if call and definition and not all(keyword in definition for keyword in _KEYWORD.findall(call[2])):
                    yield f"{alias}{call[1]}("
                start = text.find(alias, end)

    def _definition(self, name: str) -> str:
        """The text that names all the keywords of a function or class. Empty where it may take others."""
        if name not in self._definitions:
            self._definitions[name] = ""
            scope, rest = self._last_module(name)
            if scope and len(rest) == 1 and self._names.is_followed(scope):
                writers = scope.outline.writers(rest[0])
                imports = (
                    [item for item in scope.outline.imports(writers[-1]) if item.bound == rest[0]] if writers else []
                )
                if imports:
                    self._definitions[name] = self._definition(f"{scope.absolute(imports[0].module)}.{imports[0].name}")
                elif writers and scope.outline.texts[writers[-1]].startswith(("def ", "class ", "@")):
                    text = text_run_on_import(scope.outline.texts[writers[-1]])
                    start = re.search(rf"def (?:__init__|{rest[0]})\({_LINE}", text)
                    self._definitions[name] = start[0] if start and "**" not in start[0] else ""
        return self._definitions[name]


def with_called_functions(scope: Scope, text: str) -> str:
    """A statement's text, and that of the package's own functions which it calls."""
    bodies = [text]
    may_call = len(text) < _LONGEST_STATEMENT and any(map(text.__contains__, scope.functions))
    for name in set(_CALLED.findall("\n" + text)) if may_call else ():
        home, index = scope.functions.get(name, (None, 0))
        # Another module's function counts only where it is called for its effect.
        if home and (home is scope or text.startswith(name)):
            bodies.append(home.outline.texts[index])
    return "\n".join(bodies)
