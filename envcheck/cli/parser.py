"""argparse, with help and errors in the user's language."""

from __future__ import annotations

import argparse
import re
from typing import Any, NoReturn, Sequence

from envcheck.locales import render
from envcheck.model.errors import InputError
from envcheck.model.text import Message, say

# argparse words its errors in English only. These are the ones that a user can meet.
_ARGPARSE_ERRORS = {
    "cli.usage.unrecognized": r"unrecognized arguments: (?P<words>.*)",
    "cli.usage.required": r"the following arguments are required: (?P<words>.*)",
    "cli.usage.no-value": r"argument (?P<option>\S+): expected (?:one|at least one) argument",
    "cli.usage.choice": r"argument (?P<option>\S+): invalid choice: (?P<value>.*) \(choose from (?P<choices>.*)\)",
    "cli.usage.value": r"argument (?P<option>\S+): invalid \w+ value: (?P<value>.*)",
}


class _Formatter(argparse.HelpFormatter):
    def _split_lines(self, text: str, width: int) -> list[str]:
        """argparse counts a Chinese character as one column, and breaks only at spaces."""
        if text.isascii():
            return super()._split_lines(text, width)
        from envcheck.report.terminal import wrap

        return wrap(text, width)


class Parser(argparse.ArgumentParser):
    def __init__(self, command: str, language: str) -> None:
        self.language = language
        description = self.words(f"cli.command.{command}")
        super().__init__(prog=f"envcheck {command}", description=description, add_help=False, allow_abbrev=False)
        self.formatter_class = _Formatter
        self._arguments = self.add_argument_group(self.words("cli.arguments"))
        self.option("-h", "--help", help="cli.option.help", action="help")

    def words(self, key: str) -> str:
        return render(say(key), self.language).replace("%", "%%")

    def option(self, *names: str, help: str, **settings: Any) -> None:
        """`add_argument`, where `help` is a locale key."""
        self._arguments.add_argument(*names, help=self.words(help), **settings)

    def format_help(self) -> str:
        return super().format_help().replace("usage: ", self.words("cli.usage.prefix"), 1)

    def error(self, message: str) -> NoReturn:
        problem: Message = message
        for key, pattern in _ARGPARSE_ERRORS.items():
            match = re.fullmatch(pattern, message, re.S)
            if match:
                problem = say(key, **match.groupdict())
        raise InputError(say("cli.usage.see-help", problem=problem, command=self.prog))


def overview_help(commands: Sequence[str], language: str) -> str:
    lines = (f"  {command:9}{render(say(f'cli.command.{command}'), language)}" for command in commands)
    return render(say("cli.overview", commands="\n".join(lines)), language)


def unknown_command(word: str, commands: Sequence[str]) -> InputError:
    return InputError(say("cli.usage.unknown-command", word=word, commands=tuple(commands)))
