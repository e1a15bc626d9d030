"""The options that commands share, and their defaults from `[tool.envcheck]`."""

from __future__ import annotations

import argparse
import os
import sys
from typing import NamedTuple

from envcheck.checker import Request
from envcheck.cli.output import ask
from envcheck.cli.parser import Parser
from envcheck.formats.files import read_file
from envcheck.formats.shell import command_line
from envcheck.formats.toml import read_toml
from envcheck.knowledge.store import Matrices
from envcheck.locales import LANGUAGES
from envcheck.model.errors import InputError
from envcheck.model.result import Skipped
from envcheck.model.text import Text, say

_FAIL_ON = ("error", "warning", "never")
_PROJECT_FILE = "pyproject.toml"


class JudgeOptions(NamedTuple):
    """How to judge."""

    matrices: Matrices
    fail_on: str = "error"
    ignore: tuple[str, ...] = ()


def add_language_option(parser: Parser) -> None:
    parser.option("--lang", help="cli.option.lang", choices=LANGUAGES)


def add_matrix_option(parser: Parser) -> None:
    parser.option("--matrix", help="cli.option.matrix", metavar="DIR", action="append", default=[])


def add_output_options(parser: Parser) -> None:
    parser.option("--format", help="cli.option.format", choices=("text", "json", "markdown"), default="text")
    add_language_option(parser)


def add_policy_options(parser: Parser) -> None:
    parser.option("--fail-on", help="cli.option.fail-on", choices=_FAIL_ON)
    parser.option("--ignore", help="cli.option.ignore", metavar="ID[:PACKAGE]", action="append", default=[])
    add_matrix_option(parser)


def add_target_options(parser: Parser) -> None:
    parser.option("--python", help="cli.option.python", metavar="PATH")
    parser.option("--entry", help="cli.option.entry", metavar="X")
    parser.option("--deep", help="cli.option.deep", action="store_true")
    parser.option("--driver", help="cli.option.driver", metavar="V")
    parser.option("--gpu", help="cli.option.gpu", metavar="NAME", action="append", default=[])


def add_environment_options(parser: Parser) -> None:
    """Everything that a command which looks at an environment takes, but for the output options."""
    add_target_options(parser)
    parser.option("--from", help="cli.option.from", metavar="FILE", dest="saved")
    add_policy_options(parser)


def add_project_option(parser: Parser) -> None:
    names = ("-r", "--requirement")
    parser.option(*names, help="project.option.requirement", metavar="FILE", action="append", dest="requirements")


def read_request(arguments: argparse.Namespace) -> Request:
    if arguments.saved is not None and (arguments.python or arguments.entry or arguments.deep):
        raise InputError(say("cli.usage.from-alone"))
    python = arguments.default_python if arguments.python is None else arguments.python
    request = Request(python, arguments.entry, arguments.deep, arguments.driver, tuple(arguments.gpu), arguments.saved)
    return request._replace(requirements=tuple(getattr(arguments, "requirements", None) or ()))


def read_policy(arguments: argparse.Namespace) -> JudgeOptions:
    """`--fail-on` replaces the project's setting; `--ignore` and `--matrix` add to it."""
    project = _project_settings()
    ignore = [
        entry.strip() for listed in (*project.get("ignore", ()), *arguments.ignore) for entry in listed.split(",")
    ]
    fail_on = arguments.fail_on or project.get("fail-on", ["error"])[0]
    return JudgeOptions(_matrices(arguments, project.get("matrix", [])), fail_on, tuple(ignore))


def _matrices(arguments: argparse.Namespace, offered: list[str]) -> Matrices:
    """The code in the project's rows runs only if the user agrees at a terminal. `--yes` does not agree to it."""
    matrices = Matrices(arguments.matrix, offered)
    # The commands that take `--dry-run` are those that rehearse.
    runs_code = getattr(arguments, "deep", False) or hasattr(arguments, "dry_run")
    files = tuple(matrices.files_with_withheld_code()) if runs_code else ()
    if files and not getattr(arguments, "yes", False) and _agrees(say("cli.matrix.question", files=files), arguments):
        return Matrices([*offered, *arguments.matrix])
    if files:
        option = command_line(word for folder in offered for word in ("--matrix", folder))
        matrices.skipped = (Skipped("matrix-code", say("cli.matrix.passed-over", files=files, option=option)),)
    return matrices


def _agrees(question: Text, arguments: argparse.Namespace) -> bool:
    if not all(stream and stream.isatty() for stream in (sys.stdin, sys.stderr)):
        return False
    return ask(question, arguments.language) in ("y", "yes")


def _project_settings() -> dict[str, list[str]]:
    if not os.path.isfile(_PROJECT_FILE):
        return {}
    try:
        tools = read_toml(_PROJECT_FILE).get("tool")
    except InputError:
        # A broken file that has nothing for envcheck is not its business.
        if not os.access(_PROJECT_FILE, os.R_OK):
            return {}
        if b"envcheck" in read_file(_PROJECT_FILE):
            raise
        return {}
    table = tools.get("envcheck", {}) if isinstance(tools, dict) else {}
    where = f"{_PROJECT_FILE}: tool.envcheck"
    if not isinstance(table, dict):
        raise InputError(say("input.wrong-type", where=where, expected="{...}", found=repr(table)))
    settings = {}
    for key, value in table.items():
        name, values = key.replace("_", "-"), value if isinstance(value, list) else [value]
        if name not in ("fail-on", "ignore", "matrix"):
            raise InputError(say("input.unknown-key", where=where, name=key, known=("fail-on", "ignore", "matrix")))
        if not all(isinstance(item, str) for item in values) or (name == "fail-on" and value not in _FAIL_ON):
            expected = " | ".join(_FAIL_ON) if name == "fail-on" else '["..."]'
            raise InputError(say("input.wrong-type", where=f"{where}.{key}", expected=expected, found=repr(value)))
        settings[name] = values
    return settings
