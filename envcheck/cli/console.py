"""How `fix` and `install` speak to the user on a terminal."""

from __future__ import annotations

import argparse
import sys
from typing import Sequence

from envcheck.cli.output import ask, print_blocks
from envcheck.model.errors import NobodyToAsk
from envcheck.model.text import Message, say
from envcheck.report.document import Block, Paragraph
from envcheck.report.terminal import Display, show


class Console:
    """Progress and questions go to standard error. So does the plan, where standard output is for JSON."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self._arguments = arguments

    def show(self, blocks: Sequence[Block]) -> None:
        if self._arguments.format == "json":
            show(blocks, self._arguments.language, sys.stderr)
        else:
            print_blocks(self._arguments, blocks)
            sys.stdout.flush()

    def tell(self, message: Message) -> None:
        if isinstance(sys.stderr, Display):
            sys.stderr.step(message)
        else:
            show([Paragraph(message, "dim")], self._arguments.language, sys.stderr)

    def choose(self, question: Message, answers: Sequence[str], unasked: str) -> str:
        if self._arguments.yes:
            return unasked
        if sys.stdin is None or not sys.stdin.isatty():
            raise NobodyToAsk(say("fix.no-terminal"))
        typed = ask(question, self._arguments.language)
        return next((answer for answer in answers if typed and answer.startswith(typed)), "")
