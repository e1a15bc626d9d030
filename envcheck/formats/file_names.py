"""The names that one source file or stub of a library shows, and how sure each is."""

from __future__ import annotations

import re
from typing import Mapping, NamedTuple

from envcheck.formats.conditional_names import GUARD, Bindings, bindings, joined
from envcheck.formats.python_outline import DEFINITIONS, Outline

_QUOTED = re.compile(r"""["']([A-Za-z_]\w*)["']""")
_ALL_OF = re.compile(r"([\w.]+)\.__all__")
_PLAIN_ALL = re.compile(
    r"""__all__ *(?:(?::[^=]+)?\+?=|\.extend|\.append)(?:[\s\[\](),+]|["']\w+["']|[\w.]+\.__all__(?:\.copy)?)*"""
)
_EXTENDS_ALL = re.compile(r" __all__(?:\.append|\.extend| \+=)")
_REPLACES_ITSELF = re.compile(r"modules\[__name__\] *= *\w*Lazy")
_COMPUTES_NAMES = re.compile(
    r"globals\(\)(?:\.update|\[[^\]\n]*\] *=[^=]|[,)\n])|(?:vars|locals)\(\)(?:\.update|\[)|modules\[__name__\]"
)
# Puts a module into `sys.modules` or a name into what may be a module, redirects `a.module:name`, or hands a table of
# names to a function together with its own `__name__`.
_PLANTS = re.compile(
    r"sys\.modules\[(?!__name__)[^\]\n]+\] *=[^=]|setattr\((?:sys\.modules\[|(?!self)\w+\.[\w.]+, *[\"'])"
    r"""|["']\w+\.[\w.]+:[A-Za-z_]\w+["']: |\n\w+\(\s*__name__,\s*\{"""
)
_ENDING = re.compile(r"""if name\.endswith\(["'](\w+)["']\)""")
_REPLACED = re.compile(r"""\nsys\.modules\[["']([\w.]+)["']\] = """)
_LAST_QUOTED = re.compile(r"""["'.:](\w+)["']""")
_DEFINITION = re.compile(r"(?:@.*?\n)??(?:(?:async +)?def +|class +|(?=\w+ *(?::[^=\n]+)?=))(\w+)", re.S)
# Under a condition, or as a further target of an assignment.
_DEFINED_INSIDE = re.compile(r"(?:\n    (?:def|class) | = (?=\w+ = ))(\w+)")
_IMPORTED_FROM = re.compile(r"from +([\w.]+) +import +(\([^()]*\)|.*)")
# A hook that asks something else for whatever it is asked, under no condition.
_FORWARDS = re.compile(r"^def __getattr__\((\w+).*(?:\n(?: .*)?)*?\n    (?:\w+ =|return) getattr\((\w+), \1\b", re.M)
# A hook that serves nothing but what `__all__` lists.
_GOES_BY_ALL = re.compile(r"def .*(?:not in |=|, )__all__\b", re.S)
_REFUSES_THE_REST = re.compile(r"\n {4,8}raise AttributeError")
# A branch of a hook that names what it refuses.
_REFUSED = re.compile(r"\n( +)(?:el)?if \w+ (?:==|in) ([^:]+):\n\1 +raise ")
# A check for a package, as a variable or a function, up to the first module that it looks for.
_LOOKS_FOR = re.compile(
    r"(?:^def (\w*available)\(.*(?:\n(?: .*)?)*?\n .*?|^ *(\w*available)\b[\w, ]* = .*?)"
    r"""(?:find_spec|package_available|module_available|RequirementCache)\(["']([\w-]+)""",
    re.I | re.M,
)
DECORATED = re.compile(r"\n@(\w+)\ndef (\w+)")


class FileNames(NamedTuple):
    """What one file says."""

    # All that it may bind or serve lazily, and of those, what it defines itself.
    names: frozenset[str] = frozenset()
    defined: frozenset[str] = frozenset()
    # The names, among those or not, that only running it would settle, with their guards as in `Bindings`.
    doubts: Mapping[str, str] = {}
    # The modules that it takes names from with `*`, and by name. Both keep their leading dots.
    stars: tuple[str, ...] = ()
    imports: tuple[tuple[str, frozenset[str]], ...] = ()
    # The strings in `__all__`, and the modules whose own it takes in, as the file calls them.
    listed: frozenset[str] = frozenset()
    listed_from: tuple[str, ...] = ()
    # Whether those are the whole of it, and whether code picks the rest. One that is made from `dir()` is neither.
    is_all_listed: bool = False
    is_all_computed: bool = False
    # The strings in a module with a `__getattr__`, which may go on serving them.
    quoted: frozenset[str] = frozenset()
    # It may have names that it does not spell out; and it does make some, of which it tells type checkers nothing.
    is_open: bool = False
    is_opaque: bool = False
    # It serves the `__all__` of each file in its folder.
    gathers: bool = False
    # The module that its `__getattr__` passes every name on to.
    forwards_to: str = ""
    # The strings in a file that puts names or modules into other modules.
    planted: frozenset[str] = frozenset()
    # The modules that it replaces by their full names, which may include its own.
    replaces: tuple[str, ...] = ()
    # The endings by which a lazy module's class in it serves names that are in no table.
    served_endings: tuple[str, ...] = ()
    # Its checks for packages, such as `is_bnb_available`, each with the module that it looks for.
    checks: tuple[tuple[str, str], ...] = ()
    # Its decorators that add a function to the `__all__` of that function's module, as a registry of models does.
    exporters: frozenset[str] = frozenset()
    # Each plain decorator with the function that it is put on.
    decorated: tuple[tuple[str, str], ...] = ()


def _forwarding_target(code: str) -> str:
    hook = _FORWARDS.search(code)
    source = hook and re.search(rf"from +([\w.]+) +import +{hook[2]}$", code, re.M)
    return f"{source[1]}{'.' * (source[1][-1] != '.')}{hook[2]}" if hook and source else ""


def _exporters(outline: Outline) -> frozenset[str]:
    texts = outline.texts if ".__all__.append(" in outline.code else ()
    found = (_DEFINITION.match(text) for text in texts if ".__all__.append(" in text and ".__module__]" in text)
    return frozenset(match[1] for match in found if match)


def _with_all(found: FileNames, outline: Outline) -> FileNames:
    writers = outline.writers("__all__", with_changes=True)
    texts = [re.sub("#.*", "", outline.texts[index]) for index in writers]
    plain = list(filter(_PLAIN_ALL.fullmatch, texts))
    if texts and _EXTENDS_ALL.search(outline.code):
        texts += (text for text in outline.texts if text.startswith(DEFINITIONS) and _EXTENDS_ALL.search(text))
    is_computed = any("dir()" not in text for text in texts if text not in plain)
    return found._replace(
        listed=frozenset(_QUOTED.findall("\n".join(plain))),
        listed_from=tuple(_ALL_OF.findall("\n".join(plain))),
        is_all_listed=bool(texts) and plain == texts,
        is_all_computed=is_computed,
    )


def _of_lazy_table(outline: Outline, statements: list[str]) -> tuple[Bindings, set[str]]:
    """With the names that only type checkers are told of. Their copy of the table shows its conditions as imports."""
    table = _QUOTED.findall("\n".join(text for text in statements if "import_structure" in text))
    declared = bindings(outline.declared)
    if "define_import_structure(" in outline.code:
        return {**dict.fromkeys(table), **declared}, set()
    names: Bindings = {name: declared.get(name, "" if declared else None) for name in table}
    names.update((name, guard) for name, guard in declared.items() if name[0] == "*")
    return names, declared.keys() - names.keys()


def _served(outline: Outline, hook: str) -> Bindings:
    """What a module with a hook or with computed names tells type checkers of, and what its hook checks for."""
    declared = bindings(outline.declared).items()
    # A name that is never spelt in a string may be there only for annotations.
    names = {name: guard if name in outline.quoted_names or name[0] == "*" else "" for name, guard in declared}
    for line in re.findall(r"\n +(?:el)?if .*", hook):
        if guards := joined(*GUARD.findall(line)):
            names.update(dict.fromkeys(_QUOTED.findall(line), guards))
    return names


def _still_quoted(outline: Outline, hook: str) -> frozenset[str]:
    if not hook or _GOES_BY_ALL.match(hook):
        return frozenset()
    # numpy lists its former names there only to refuse them in better words. Those that it serves it enters singly,
    # or lists with the object that each stands for.
    if "__future_scalars__" in outline.code:
        return frozenset(re.findall(r"""[\[(]["'](\w+)["'](?:\] = |, \w+,\s+["'])""", outline.code))
    return outline.quoted_names.difference(*(_QUOTED.findall(test) for _, test in _REFUSED.findall(hook)))


def _checks(code: str) -> tuple[tuple[str, str], ...]:
    has_any = any(word in code for word in ("find_spec(", "package_available(", "module_available(", "Cache("))
    found = _LOOKS_FOR.findall(code) if has_any else ()
    return tuple((function or variable, module.replace("-", "_")) for function, variable, module in found)


def read_names(outline: Outline) -> FileNames:
    code, found = outline.code, _with_all(FileNames(), outline)
    has_table = "modules[__name__]" in code and _REPLACES_ITSELF.search(code) is not None
    has_hook = "__getattr__" in code and outline.binds("__getattr__")
    hook = outline.texts[outline.writers("__getattr__")[-1]] if has_hook else ""
    computes = not has_table and any(word in code for word in ("globals()", "vars()", "locals()", "[__name__]"))
    computes = computes and _COMPUTES_NAMES.search(code) is not None
    statements = [text for text in outline.texts if not text.startswith(DEFINITIONS)]
    bound, unlikely = _of_lazy_table(outline, statements) if has_table else (bindings(outline), set())
    # The `attach` of lazy_loader and its copies is given its names, or the place of a stub that has them.
    attached = next((text for text in statements if text.startswith("__getattr__, ") and "attach(" in text), "")
    is_lazy = has_hook or computes
    if is_lazy:
        bound = {**dict.fromkeys(found.listed), **_served(outline, hook), **bound}
    bound.update(dict.fromkeys(_QUOTED.findall(attached)))
    names = frozenset(name for name in bound if name[0] != "*")
    doubts = {name: guard for name, guard in bound.items() if guard is not None}
    imports = _IMPORTED_FROM.findall("\n".join(statements))
    defined = (match[1] for match in map(_DEFINITION.match, outline.texts) if match)
    is_untold = has_hook and not (outline.declared.names or attached)
    forwards_to = _forwarding_target(code) if has_hook else ""
    serves_any = is_untold and not (forwards_to or _GOES_BY_ALL.match(hook) or _REFUSES_THE_REST.search(hook))
    return found._replace(
        names=names,
        defined=names.intersection([*defined, *_DEFINED_INSIDE.findall("\n".join(statements))]),
        doubts={**dict.fromkeys(unlikely, ""), **doubts},
        stars=tuple(sorted(name[1:] for name in bound if name[0] == "*")),
        imports=tuple((module, names.intersection(re.findall(r"\w+", text))) for module, text in imports),
        quoted=_still_quoted(outline, hook),
        is_open=computes or is_untold or not outline.is_readable,
        is_opaque=(computes and not (attached or outline.declared.stars)) or serves_any or not outline.is_readable,
        gathers=has_table and "define_import_structure(_file" in code,
        forwards_to=forwards_to,
        planted=frozenset(_LAST_QUOTED.findall(code) if _PLANTS.search(code) else ()),
        served_endings=tuple(_ENDING.findall(code) if "\nclass _LazyModule" in code else ()),
        replaces=tuple(_REPLACED.findall(code)),
        checks=_checks(code),
        exporters=_exporters(outline),
        decorated=tuple(DECORATED.findall(code)),
    )


def read_stub(outline: Outline) -> FileNames:
    """A stub declares without binding, and offers an import only as `a as a` or through `__all__`."""
    found = read_names(outline)
    imports = [item for index in range(len(outline.texts)) for item in outline.imports(index)]
    private = {item.bound for item in imports if not item.alias or item.alias != item.name} - found.listed
    own = {item.bound for item in imports if item.module[0] == "."}
    names = outline.names - (private - own) - {"__getattr__"}
    # Compiled code often keeps its classes to itself, and the rest may be there only for annotations.
    classes = re.findall(r"^class (\w+)|^(\w+)(?:: *[\w.]*TypeAlias)? = (?!\.\.\.)", outline.code, re.M)
    unsure = {*map("".join, classes), *(name for name in names if name[0] == "_"), *private, *found.doubts}
    return found._replace(names=names, defined=found.defined & names, doubts=dict.fromkeys(unsure & names, ""))


def read_file_names(path: str, outline: Outline) -> FileNames:
    return read_stub(outline) if path.endswith(".pyi") else read_names(outline)
