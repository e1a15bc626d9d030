"""Draws blocks on a terminal with rich, or as plain text where output is piped or NO_COLOR is set."""

from __future__ import annotations

import io
import os
import re
import shutil
import unicodedata
from typing import Iterable, Iterator, TextIO, Tuple

from envcheck.locales import render
from envcheck.model.text import Message
from envcheck.report.document import Bar, Block, Bullets, Code, Gap, Heading, Paragraph, Table, printable

# A line is a row of (text, style).
Line = Tuple[Tuple[str, str], ...]

_RICH_STYLES = {
    "error": "bold red",
    "warning": "bold yellow",
    "note": "bold blue",
    "good": "bold green",
    "dim": "dim",
    "strong": "bold",
    "code": "cyan",
}
# Chinese breaks between any two characters, but not before punctuation. Other text breaks only at spaces.
_WORD = re.compile(r"[^\s\u3000-\u9fff\uff00-\uffef]+[，。、；：？！）”]*\s*|[（“]*\S[，。、；：？！）”]*\s*|\s+")
_WIDEST = 120


class Display(io.TextIOBase):
    """A standard stream that draws blocks by itself, as a notebook's cell does."""

    encoding = "utf-8"

    def show(self, blocks: Iterable[Block]) -> None:
        raise NotImplementedError

    def step(self, message: Message) -> None:
        """Progress."""
        raise NotImplementedError


def is_interactive(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def cell_width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in text)


def wrap(text: str, width: int | None, used: int = 0) -> list[str]:
    """`used` cells of the first line are taken. A word is never split, so paths and pins can be copied."""
    lines = []
    for paragraph in text.split("\n"):
        line = ""
        for word in _WORD.findall(paragraph) if width else [paragraph]:
            if width and line and used + cell_width(line + word.rstrip()) > width:
                lines.append(line.rstrip())
                line, used = "", 0
            line += word
        lines.append(line.rstrip())
        used = 0
    return lines


class _Typesetter:
    def __init__(self, language: str, width: int | None) -> None:
        self.language, self.width = language, width

    def words(self, message: Message) -> str:
        return printable(render(message, self.language))

    def room(self, used: int) -> int | None:
        return max(self.width - used, 20) if self.width else None

    def lines(self, block: Block) -> Iterator[Line]:
        if isinstance(block, Gap):
            yield ()
        elif isinstance(block, Heading):
            yield from self.paragraph(Paragraph(block.text, "strong"))
        elif isinstance(block, Paragraph):
            yield from self.paragraph(block)
        elif isinstance(block, Bullets):
            yield from self.bullets(block)
        elif isinstance(block, Code):
            for line in printable("\n".join(block.lines)).splitlines():
                yield ((" " * block.indent + line, "code"),)
        elif isinstance(block, Bar):
            for part in block.as_text():
                yield from self.lines(part)
        else:
            yield from self.table(block)

    def paragraph(self, block: Paragraph) -> Iterator[Line]:
        margin = " " * block.indent
        if not block.label:
            for line in wrap(self.words(block.text), self.room(block.indent)):
                yield ((margin + line, block.style),)
            return
        label = self.words(block.label) + " "
        first, *rest = wrap(self.words(block.text), self.room(block.indent + 2), cell_width(label) - 2)
        yield (margin + label, block.style), (first, "strong")
        for line in rest:
            yield ((f"{margin}  {line}", "strong"),)

    def bullets(self, block: Bullets) -> Iterator[Line]:
        margin = " " * block.indent
        for item in dict.fromkeys(map(self.words, block.items)):
            head, *verbatim = item.split("\n")
            for number, line in enumerate(wrap(head, self.room(block.indent + 2))):
                yield ((f"{margin}{'  ' if number else '- '}{line}", block.style),)
            for line in verbatim:
                yield ((f"{margin}    {line}", "code"),)

    def table(self, block: Table) -> Iterator[Line]:
        rows = [[self.words(cell) for cell in row] for row in (block.header, *block.rows) if row]
        widths = [max(map(cell_width, column)) + 2 for column in zip(*rows)][:-1]
        for number, row in enumerate(rows):
            is_header = bool(block.header) and number == 0
            lead = "  " + "".join(cell + " " * (width - cell_width(cell)) for cell, width in zip(row, widths))
            for line in wrap(row[-1], self.room(cell_width(lead))):
                yield (lead, "strong" if is_header else "" if block.header else "dim"), (line, "strong" * is_header)
                lead = " " * cell_width(lead)


def as_plain_text(blocks: Iterable[Block], language: str, width: int | None = None) -> str:
    layout = _Typesetter(language, width)
    return "".join(
        "".join(text for text, _ in line).rstrip() + "\n" for block in blocks for line in layout.lines(block)
    )


def show(blocks: Iterable[Block], language: str, stream: TextIO) -> None:
    """Piped text is not wrapped, so that it can be searched."""
    if isinstance(stream, Display):
        stream.show(blocks)
        return
    width = min(shutil.get_terminal_size().columns, _WIDEST) if stream.isatty() else None
    if not (is_interactive(stream) and _show_with_rich(blocks, _Typesetter(language, width), stream)):
        stream.write(as_plain_text(blocks, language, width))
    stream.flush()


def _show_with_rich(blocks: Iterable[Block], layout: _Typesetter, stream: TextIO) -> bool:
    try:
        from rich.console import Console
        from rich.text import Text
    except Exception:  # the rich at hand may be one of the broken packages
        return False
    text = Text()
    for block in blocks:
        for line in layout.lines(block):
            for words, style in line:
                text.append(words, _RICH_STYLES.get(style))
            text.append("\n")
    Console(file=stream, highlight=False).print(text, soft_wrap=True, end="")
    return True
