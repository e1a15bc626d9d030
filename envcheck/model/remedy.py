"""What can be done about a finding. `envcheck.repair` turns these into commands; rules never write shell."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Union

from envcheck.model.text import Text


@dataclass(frozen=True)
class Require:
    """Have a release within `specifier` installed. `build` (`cu118`, `cpu`, `xpu`) asks for that build of it."""

    name: str
    specifier: str = ""
    build: str = ""


@dataclass(frozen=True)
class Reinstall:
    """Install the same release again, without its dependencies. `version` defaults to the installed one."""

    name: str
    version: str = ""
    from_source: bool = False


@dataclass(frozen=True)
class Remove:
    name: str


@dataclass(frozen=True)
class FindRelease:
    """`user` fails against `provider`, and no matrix row says which releases go together.

    It has no command: `fix` rehearses releases of either against the finding's `proof`.
    """

    user: str
    provider: str


@dataclass(frozen=True)
class Quarantine:
    """Move a file or folder out of the environment."""

    path: str


@dataclass(frozen=True)
class DropLine:
    """Take a line out of a `.pth` file."""

    path: str
    line: str


@dataclass(frozen=True)
class RewriteShebang:
    """Point a script's first line at the inspected interpreter."""

    path: str


@dataclass(frozen=True)
class SetVariable:
    """Set a variable, or unset it where `value` is None. With `prepend`, the value goes in front of a path list."""

    name: str
    value: str | None
    prepend: bool = False


@dataclass(frozen=True)
class ChangeFlag:
    """Launch with this option. `spelling` is the whole option as the user's launcher takes it."""

    spelling: str


@dataclass(frozen=True)
class EditSource:
    """In the user's own file, replace the lines `old`, which start at `line` (from 1), with `new`.

    Lines carry no line end. `old` is never empty, so that an edit can tell when the file has changed under it.
    """

    path: str
    line: int
    old: tuple[str, ...]
    new: tuple[str, ...]


@dataclass(frozen=True)
class SystemPackage:
    """Install packages of the operating system, named for each manager. `dnf` serves yum too."""

    apt: tuple[str, ...] = ()
    dnf: tuple[str, ...] = ()
    apk: tuple[str, ...] = ()
    conda: tuple[str, ...] = ()


@dataclass(frozen=True)
class Manual:
    """A step that only the user can take."""

    text: Text


PackageRemedy = Union[Require, Reinstall, Remove]
FileRemedy = Union[Quarantine, DropLine, RewriteShebang]
Remedy = Union[PackageRemedy, FindRelease, FileRemedy, SetVariable, ChangeFlag, EditSource, SystemPackage, Manual]
