"""A report before it has a medium. `terminal.py`, `markdown.py` and `html.py` draw these blocks."""

from __future__ import annotations

from typing import Literal, NamedTuple, Sequence, Union

from envcheck.model.text import Message

Style = Literal["", "error", "warning", "note", "good", "dim", "strong"]
_BAR_CELLS = 64


class Heading(NamedTuple):
    text: Message


class Paragraph(NamedTuple):
    """Wrapped to the width. Only `label`, where there is one, takes the style."""

    text: Message
    style: Style = ""
    label: Message = ""
    indent: int = 0
    # For the title of a finding, whose severity is the style.
    rule_id: str = ""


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


class BarPart(NamedTuple):
    size: int
    # The character that draws it in text, and the number of its colour: None for room that is free.
    mark: str
    colour: int | None
    name: Message
    amount: str
    about: Message


class Bar(NamedTuple):
    """How a capacity is shared out, with a legend. The parts may add up to more."""

    parts: Sequence[BarPart]
    capacity: int

    def as_text(self) -> tuple[Code, Table]:
        """What does not fit is drawn past the closing bracket."""
        total = max(sum(part.size for part in self.parts), 1)
        cells, reached = "", 0
        for part in self.parts:
            reached += part.size
            cells += part.mark * (round(_BAR_CELLS * reached / total) - len(cells))
        edge = round(_BAR_CELLS * self.capacity / total)
        legend = [(part.mark, part.name, part.amount.rjust(10), part.about) for part in self.parts]
        return Code([f"[{cells[:edge]}]{cells[edge:]}"], indent=2, language="text"), Table(legend)


Block = Union[Heading, Paragraph, Bullets, Code, Table, Bar, Gap]


def printable(text: str) -> str:
    """The text with every character that a terminal would act on spelled out. Line ends stay."""
    if text.isprintable():
        return text
    return "".join(_spelled(char) for char in text)


def _spelled(char: str) -> str:
    if char == "\n" or char.isprintable():
        return char
    return " " if char in "\t\u00a0\u3000" else ascii(char)[1:-1]
