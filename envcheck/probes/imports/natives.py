"""The parts of Python that packages use to ask where they are running, answered for the inspected interpreter."""

from __future__ import annotations

import re
from typing import Any, Callable, NamedTuple

from packaging.version import Version

from envcheck.formats.versions import normalise_name, numbers
from envcheck.probes.imports.expressions import attempt
from envcheck.probes.imports.values import UNKNOWN, Method, is_constant
from envcheck.probes.target import Target

_PURE: dict[str, Callable[..., Any]] = {
    **{f"builtins.{kind.__name__}": kind for kind in (bool, int, len, list, tuple, set, sorted, any, all)},
    "builtins.frozenset": set,
    "packaging.version.parse": Version,
    "packaging.version.Version": Version,
}
_METHODS: dict[type, set[str]] = {
    str: {"startswith", "endswith", "lower", "upper", "strip", "lstrip", "rstrip", "split", "rsplit", "partition"}
    | {"rpartition", "replace", "join", "isdigit", "isupper", "islower"},
    dict: {"get", "keys", "items", "values", "copy", "pop", "setdefault", "update"},
    list: {"copy", "append", "extend", "insert", "pop", "remove"},
    set: {"copy", "union", "add", "update", "remove"},
}
_FIELDS = ("major", "minor", "micro", "release", "base_version")
_VERSION_OF = ("importlib.metadata.version", "importlib_metadata.version")
_VARIABLE = ("os.getenv", "os.environ.get")
# It starts with plain letters, which `re` finds much faster than a choice of words.
_SETS_VARIABLE = re.compile(
    r"""env(?:iron\[(?=.*\] *=[^=])|iron\.(?:setdefault|update|pop)\(|(?<=putenv|dotenv)\()\s*(?:["'](\w+)["'])?"""
)
_ANY = "*"
# Known by name, though they are not in the standard library.
OUTSIDE_STANDARD = {"packaging.version.parse", "packaging.version.Version", "importlib_metadata.version"} | {
    f"typing_extensions.{name}" for name in ("Generic", "final", "override", "TYPE_CHECKING")
}


class _VersionInfo(NamedTuple):
    major: int
    minor: int
    micro: int
    releaselevel: str = "final"


class NativeError(Exception):
    """The call raises the exception that is named."""


def constant_attribute(value: Any, name: str) -> Any:
    if isinstance(value, (Version, _VersionInfo)) and name in _FIELDS:
        return getattr(value, name, UNKNOWN)
    return Method(name, value) if name in _METHODS.get(type(value), ()) else UNKNOWN


def call_constant_method(receiver: Any, name: str, arguments: list[Any]) -> tuple[Any, Any]:
    """The result, and what the receiver then is."""
    if isinstance(receiver, str):
        return attempt(getattr(receiver, name), *arguments) if is_constant(arguments) else UNKNOWN, receiver
    is_open = isinstance(receiver, dict) and UNKNOWN in receiver
    looks_up = name in ("get", "pop", "setdefault")
    if arguments and not is_constant(arguments[0]) and name != "append":
        return UNKNOWN, receiver if name == "get" else UNKNOWN
    if is_open and not (looks_up and arguments and isinstance(arguments[0], str) and arguments[0] in receiver):
        return UNKNOWN, UNKNOWN if name == "update" else receiver
    after = receiver if name in ("get", "keys", "items", "values") else receiver.copy()
    value = attempt(getattr(after, name), *arguments)
    return list(value) if name in ("keys", "items", "values") and value is not UNKNOWN else value, after


class Natives:
    def __init__(self, target: Target) -> None:
        self._target = target
        # Environment variables that the code sets for itself.
        self._variables_set: set[str] = set()
        markers = target.interpreter.markers
        known = {
            "sys.platform": markers.get("sys_platform"),
            "os.name": markers.get("os_name"),
            "sys.implementation.name": markers.get("implementation_name"),
            "sys.version_info": _VersionInfo(*(*numbers(target.interpreter.version), 0, 0, 0)[:3]),  # type: ignore[arg-type]
            "typing.TYPE_CHECKING": False,
            "typing_extensions.TYPE_CHECKING": False,
        }
        self.constants: dict[str, Any] = {name: value for name, value in known.items() if value is not None}
        self._answers = {
            "platform.system": markers.get("platform_system"),
            "platform.machine": markers.get("platform_machine"),
            "platform.python_implementation": markers.get("platform_python_implementation"),
            "platform.python_version": markers.get("python_full_version"),
        }

    def note_variables(self, code: str, is_project: bool) -> None:
        """A variable that some module assigns may hold anything. So may all, where the project loads a file of them."""
        for name in _SETS_VARIABLE.findall(code) if "environ" in code or "tenv(" in code else ():
            self._variables_set.add(name or (_ANY if is_project else ""))

    def _is_settled(self, variable: str) -> bool:
        # A key is given to the program when it is started, and seldom to a check.
        return not (self._variables_set & {variable, _ANY} or variable.endswith(("KEY", "TOKEN", "SECRET")))

    def call(self, name: str, arguments: list[Any]) -> Any:
        first = arguments[0] if arguments else UNKNOWN
        if name in ("sys.exit", "builtins.exit"):
            raise NativeError("SystemExit")
        if name == "typing.cast" and len(arguments) == 2:
            return arguments[1]
        if name in _PURE:
            is_open = isinstance(first, dict) and UNKNOWN in first
            return attempt(_PURE[name], *arguments) if is_constant(arguments) and not is_open else UNKNOWN
        if name == "builtins.str" and isinstance(first, (str, int, Version)):
            return str(first)
        if not isinstance(first, str):
            return self._answers.get(name) or UNKNOWN
        if name in _VARIABLE and self._is_settled(first):
            return self._target.environ.get(first, arguments[1] if arguments[1:] else None)
        if name in _VERSION_OF:
            if normalise_name(first) not in self._target.installed:
                raise NativeError("PackageNotFoundError")
            return self._target.installed[normalise_name(first)].version or UNKNOWN
        return UNKNOWN
