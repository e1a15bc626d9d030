"""One module, as the linker sees it."""

from __future__ import annotations

import functools
import os
import re
from typing import Any

from envcheck.formats.python_outline import Import, Outline
from envcheck.formats.python_source import absolute_name
from envcheck.probes.imports.finder import Module
from envcheck.probes.imports.sources import Sources

_REPLACES_MODULE = re.compile(r"""modules\[\s*["']?([\w.]+)["']?\s*\](?:\.__class__)?\s*=\s*([\w.]+)""")
_WRITES_NAMES = re.compile(
    r"""globals\(\)(?<!\bin\ globals\(\))
        (?!\[[^\]\n]*\](?!\s*=[^=])|\[["']\w+["']\]|\.(?:get|keys|items|values|copy|pop)\b)
      | vars\(\)|exec\(|\.f_globals(?!\[["']__|\.get\()|global_enum
      | import_module\(__name__\)|__import__\(__name__\)
      | modules(?:\[|\.get\()\s*__name__(?!\s*\](?:\.__class__)?\s*=[^=]|\]\.__(?:doc|file|path)__)""",
    re.X,
)
_NAMES_ITSELF = re.compile(r"__name__|__package__|locals")
# A helper that is told the module's name or namespace may fill it.
_CALLS_HELPER = re.compile(
    r"(?<![\w.])([\w.]+)\((?:[^()]|\([^()]*\))*?(?:(?<![.\w])__(?:name|package)__\b|\blocals\(\))"
)
# httpx and anyio go through their names to set each one's `__module__`.
_READS_LOCALS = re.compile(r"locals\(\)\.(?:values|items|keys)|(\w+) = locals\(\)\n(?=.*\n.*\n\s*setattr\(\1\[)")
_CHANGES_TABLE = re.compile(r"\s(\w+)(?:\[.*\] *[+|]?=[^=]|\.(?:add|append|extend|insert|setdefault|update)\()")
_HARMLESS_HELPER = re.compile(
    r"log|version|distribution|files|path|resource|attach|getattr|lazy|warn|error|flask|print|test", re.I
)


class Scope:
    def __init__(self, module: Module, finder: Sources, is_main: bool = False) -> None:
        self.module, self.name, self.is_main = module, module.name, is_main
        self._finder = finder
        self._package = self.name if module.folders else self.name.rpartition(".")[0]
        # Its distribution; `python` for the standard library; empty for the user's own code.
        self.owner = finder.owner(module)
        self.is_standard = self.owner == "python"
        # The top-level statement that is running, or None where none is.
        self.position: int | None = None
        # What each statement that has been run has bound.
        self.results: dict[int, Any] = {}
        # What importing it raises. None until it is imported.
        self.faults: list[Any] | None = None
        # It and its parents have been imported to the end, without a fault.
        self.is_sound = False
        # Names that other code assigns in it.
        self.assigned: set[str] = set()
        # For the declarations of a lazy module, that module.
        self.declarer: Scope | None = None
        # It is too large, too deeply nested, not text, or in syntax that envcheck's own Python does not know.
        self.is_skipped = False
        # The module and statement of each plain function that it has defined, or imported from its own package.
        self.functions: dict[str, tuple[Scope, int]] = {}
        # The full name behind each name that it imports from another distribution.
        self.foreign: dict[str, str] = {}

    @functools.cached_property
    def source_file(self) -> str:
        return self._finder.source_file(self.module.file) if self.module.file else ""

    @functools.cached_property
    def content(self) -> bytes:
        content = self._finder.source_content(self.source_file) if self.source_file else b""
        self.is_skipped |= content is None
        return content or b""

    @functools.cached_property
    def outline(self) -> Outline:
        outline = Outline(self.content)
        del self.content
        return outline

    @property
    def code(self) -> str:
        return self.outline.code

    @property
    def is_namespace(self) -> bool:
        return bool(self.module.folders) and not self.module.file

    @property
    def is_readable(self) -> bool:
        return self.outline.is_readable and not self.is_skipped

    @property
    def is_held(self) -> bool:
        return "outline" in vars(self)

    def release(self) -> None:
        self.is_skipped = not self.is_readable
        del self.outline

    def note_foreign(self, item: Import, module: str) -> None:
        self.foreign[item.bound] = f"{module}.{item.name}" if item.name else module if item.alias else item.bound

    def absolute(self, module: str) -> str:
        """The full name of a module that this one imports."""
        return absolute_name(module, self._package)

    @functools.cached_property
    def stub(self) -> Outline | None:
        path = os.path.join(os.path.dirname(self.module.file), os.path.basename(self.module.file).partition(".")[0])
        return Outline(self._finder.text(path + ".pyi")) if self._finder.exists(path + ".pyi") else None

    @functools.cached_property
    def replacement(self) -> str:
        """What it puts in its own place in `sys.modules`, as written."""
        own = ("__name__", "__spec__.name", self.name, "__package__" if self.module.folders else "")
        return next((value for key, value in _REPLACES_MODULE.findall(self.code) if key in own), "")

    @property
    def _attaches_stub(self) -> bool:
        return bool(self.module.folders and "attach_stub(" in self.code and self.stub)

    @functools.cached_property
    def has_lazy_table(self) -> bool:
        """Whether a well-known kind of lazy loader serves the names that it lists, and no others."""
        return "lazy" in self.replacement.lower() or self._attaches_stub

    @functools.cached_property
    def is_lazy(self) -> bool:
        return self.has_lazy_table or ("__getattr__" in self.code and self.outline.binds("__getattr__"))

    @functools.cached_property
    def declared(self) -> Scope:
        """The imports that a lazy module shows to type checkers, and makes when a name is first asked for."""
        scope = Scope(self.module, self._finder)
        scope.outline = self.stub if self._attaches_stub and self.stub else self.outline.declared
        scope.declarer = self
        return scope

    @functools.cached_property
    def postpones_annotations(self) -> bool:
        return any(text.startswith("from __future__") and "annotations" in text for text in self.outline.texts)

    @functools.cached_property
    def rebound(self) -> set[str]:
        """The names that its functions declare global."""
        return set(re.findall(r"\w+", " ".join(re.findall(r"global ((?:[\w, ]|\\\n)+)", self.code))))

    def may_change_table(self, name: str) -> bool:
        """Whether one of its functions may change that list or dict."""
        bodies = (text for text in self.outline.texts if name in text and "def " in text)
        return any(name in _CHANGES_TABLE.findall(text) for text in bodies)

    @functools.cached_property
    def computes_names(self) -> bool:
        """Whether it may have names that none of its statements spells out."""
        if (self.replacement and not self.has_lazy_table) or not self.source_file:
            return not self.is_namespace
        # A `__getattr__` only keeps what it has served, and is asked by itself.
        texts = [text for text in self.outline.texts if not text.startswith(("def __getattr__", "def __dir__"))]
        code = re.sub(r"#.*", "", "\n".join(texts))
        at_import = "\n".join(text for text in texts if not text.startswith(("def ", "class ", "__getattr__")))
        at_import = _READS_LOCALS.sub("", at_import) if "locals()" in at_import else at_import
        helpers = _CALLS_HELPER.findall(at_import) if _NAMES_ITSELF.search(at_import) else []
        is_helped = not all(map(_HARMLESS_HELPER.search, helpers)) or "locals()" in at_import
        return is_helped or _WRITES_NAMES.search(code) is not None
