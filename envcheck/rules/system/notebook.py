"""What only a notebook shows: its kernel and its shell have different Pythons, or it has outlived an install."""

from __future__ import annotations

import re
from typing import Iterator

from envcheck.formats.shell import command_line, quote
from envcheck.model.finding import Finding, Fold
from envcheck.model.log import Failure
from envcheck.model.notebook import StalePackage
from envcheck.model.text import Text, first_few, say
from envcheck.rules.facts import Facts
from envcheck.rules.registry import rule

# What a mixture of two releases raises.
_MISMATCH_ERRORS = ("ImportError", "ModuleNotFoundError", "AttributeError", "TypeError")
_PINS_SHOWN = 5


def _is_behind(package: StalePackage, failure: Failure) -> bool:
    is_named = re.search(rf"(?<![\w-]){re.escape(package.module)}(?![\w-])", failure.message)
    is_inside = any(frame.package == package.module for frame in failure.frames[-1:])
    if failure.kind in _MISMATCH_ERRORS:
        return bool(is_named or is_inside)
    return bool(is_named and re.search(r"(?i)version|binary|already|requires", failure.message))


def _describe(package: StalePackage) -> Text:
    key = "removed" if not package.on_disk else "moved" if package.loaded else "replaced"
    return say(f"notebook.stale-line.{key}", **package._asdict())


@rule("stale-kernel", "install", needs=("notebook",), rank=9)
def stale_kernel(facts: Facts) -> Iterator[Finding]:
    stale, failures = facts.snapshot.notebook.stale, facts.snapshot.log.failures
    if not stale:
        return
    causes = [package.name for package in stale if any(_is_behind(package, failure) for failure in failures)]
    lines = tuple(map(_describe, stale))
    yield Finding(
        "warning",
        (*causes, *(package.name for package in stale)),
        say("notebook.stale", what=lines[0] if len(stale) == 1 else say("notebook.stale-line.many", count=len(stale))),
        lines if len(stale) > 1 else (),
        # The error came from code that is no longer on disk, so it is no reason to change what is.
        folds=tuple(Fold("*", (name,)) for name in causes),
        explains=bool(causes),
    )


@rule("notebook-pip", "install", needs=("notebook", "interpreter"), rank=11)
def notebook_pip(facts: Facts) -> Iterator[Finding]:
    notebook = facts.snapshot.notebook
    missed = notebook.installed_there
    # Where `python` is the kernel's and only `pip` is not, foreign-pip has said as much.
    if not notebook.other_pip or (facts.snapshot.layout.foreign_pip and not missed):
        return
    values = {"path": notebook.other_pip, "python": facts.snapshot.interpreter.executable}
    evidence = [say("notebook.pip-belongs-to", python=notebook.other_pip_python)] * bool(notebook.other_pip_python)
    installer = "%pip install" if "pip" in facts.installed else "%envcheck install"
    if not missed:
        yield Finding("note", ("pip",), say("notebook.pip", installer=installer, **values), tuple(evidence))
        return
    names = tuple(pin.partition("==")[0] for pin in missed)
    command = f"{installer} {command_line(missed)}"
    wording = say("notebook.pip-missed", pins=first_few(missed, _PINS_SHOWN), command=command, installer=installer)
    yield Finding("warning", (*names, "pip"), wording, (say("notebook.pip.summary", **values), *evidence))


@rule("other-kernel", "install", needs=("notebook",), rank=8)
def other_kernel(facts: Facts) -> Iterator[Finding]:
    python = facts.snapshot.notebook.other_python
    if python:
        yield Finding("note", (), say("notebook.other-kernel", python=python, quoted=quote(python)))
