"""Finds the command, runs it, and turns failures into a message and an exit status.

Each command is a module here with `add_arguments(parser)` and `run(arguments) -> int`. Only the chosen one is imported.
"""

from __future__ import annotations

import io
import os
import sys
from typing import TYPE_CHECKING, Callable, Sequence

import envcheck

if TYPE_CHECKING:
    import argparse

    from envcheck.model.errors import EnvcheckError

COMMANDS = ("check", "fix", "install", "explain", "run", "fit", "suggest", "report", "diff", "cluster", "rules")
_INTERRUPTED = 130
_BROKEN_PIPE = 141


def _own_words(argv: Sequence[str]) -> Sequence[str]:
    return argv[: argv.index("--")] if "--" in argv else argv


def language_of(argv: Sequence[str]) -> str:
    """`--lang` is read ahead of the parser, whose help and errors need it."""
    from envcheck.locales import choose_language

    words = [part for word in _own_words(argv) for part in word.split("=", 1)]
    return choose_language(next((value for flag, value in zip(words, words[1:]) if flag == "--lang"), None))


def _command_first(argv: Sequence[str]) -> list[str]:
    """The order that argparse wants. A user may put options before the command, or leave `check` out."""
    is_value = False
    for index, word in enumerate(_own_words(argv)):
        if not is_value and not word.startswith("-"):
            others = [*argv[:index], *argv[index + 1 :]]
            return _command_first(["--help", *others]) if word == "help" else [word, *others]
        is_value = not is_value and "=" not in word and word not in ("--deep", "-h", "--help")
    return ["--help"] if {"-h", "--help"} & set(argv) else ["check", *argv]


def _prepare_streams() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Under LANG=C the terminal is UTF-8 all the same, far more often than not.
            is_ascii = stream.encoding.lower() in ("ascii", "ansi_x3.4-1968", "us-ascii")
            stream.reconfigure(encoding="utf-8" if is_ascii else stream.encoding, errors="backslashreplace")


def parse(argv: Sequence[str], language: str, default_python: str | None) -> argparse.Namespace:
    from envcheck.cli.parser import main_parser

    parser = main_parser(COMMANDS, language)
    parser.set_defaults(language=language, default_python=default_python)
    return parser.parse_args(_command_first(argv))


def main(
    argv: Sequence[str], default_python: str | None = None, on_problem: Callable[[EnvcheckError], None] | None = None
) -> int:
    """`on_problem` is told of a failure in place of standard error."""
    if "--version" in argv[:1]:
        print(f"envcheck {envcheck.__version__}")
        return 0
    from envcheck.locales import render
    from envcheck.model.errors import EnvcheckError
    from envcheck.model.text import say

    _prepare_streams()
    language = language_of(argv)
    try:
        arguments = parse(argv, language, default_python)
        status: int = arguments.run_command(arguments)
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        # Python flushes standard output again as it ends.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _BROKEN_PIPE
    except EnvcheckError as error:
        problem = error
    except Exception as error:
        if os.environ.get("ENVCHECK_DEBUG"):
            raise
        problem = EnvcheckError(say("input.internal", cause=repr(error)))
    from envcheck.report.document import printable

    if on_problem:
        on_problem(problem)
    else:
        print(f"envcheck: {printable(render(problem.text, language))}", file=sys.stderr)
    return 2
