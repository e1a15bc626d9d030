"""A report before it has a medium. `report/terminal.py` and `report/markdown.py` draw these blocks."""

from __future__ import annotations

from typing import Literal, NamedTuple, Sequence, Union

from envcheck.model.text import Message

Style = Literal["", "error", "warning", "note", "good", "dim", "strong"]


class Heading(NamedTuple):
    text: Message


class Paragraph(NamedTuple):
    """Wrapped to the width. Only `label`, where there is one, takes the style."""

    text: Message
    style: Style = ""
    label: Message = ""
    indent: int = 0


class Bullets(NamedTuple):
    """The lines after an item's first are kept as they are, like Code. Items that read the same are shown once."""

    items: Sequence[Message]
    style: Style = ""
    indent: int = 0


class Code(NamedTuple):
    """Never wrapped or boxed, so that it can be copied."""

    lines: Sequence[str]
    indent: int = 0
    language: str = "sh"


class Table(NamedTuple):
    rows: Sequence[Sequence[Message]]
    header: Sequence[Message] = ()


class Gap(NamedTuple):
    """An empty line."""


Block = Union[Heading, Paragraph, Bullets, Code, Table, Gap]


def printable(text: str) -> str:
    """The text with every character that a terminal would act on spelled out. Line ends stay."""
    if text.isprintable():
        return text
    return "".join(_spelled(char) for char in text)


def _spelled(char: str) -> str:
    if char == "\n" or char.isprintable():
        return char
    return " " if char in "\t\u00a0\u3000" else ascii(char)[1:-1]
