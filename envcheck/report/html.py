"""Draws blocks as HTML for a notebook, in which users' text stays text.

A notebook that is not trusted loses the style sheet and the buttons, so the markup must read well without them.
"""

from __future__ import annotations

import html
import re
from typing import Iterable, Iterator, Sequence

from envcheck.formats.resources import read_resource
from envcheck.locales import render
from envcheck.model.text import Message, Text, say
from envcheck.report.document import Bar, Block, Bullets, Code, Gap, Heading, Paragraph, Table, printable

# Stands for a backtick in a value, which is no markup. `printable` lets none of these through.
_PLAIN_BACKTICK = "\0"
# `navigator.clipboard` is missing where Jupyter is served over plain HTTP.
_COPY = (
    "var b=this,t=document.createElement('textarea');"
    "t.value=b.dataset.before+b.closest('.ec-code').querySelector('pre').textContent;"
    "t.style.cssText='position:fixed;opacity:0';b.after(t);t.select();"
    "if(document.execCommand('copy')){b.classList.add('ec-copied');"
    "setTimeout(function(){b.classList.remove('ec-copied')},1500)}t.remove()"
)
# In a cell's own shell these would have no effect on the kernel, or reach another Python. `%` and `!` need no shell.
_NOT_FOR_A_CELL_SHELL = re.compile(r"^(?:(?:export|unset|source|python|pip) |[%!])", re.M)
# They stay apart on white and on black, and for the colour-blind.
_BAR_COLOURS = ("#cc79a7", "#3b7ddd", "#e69f00", "#9d8cd6", "#12a37f")
_FREE_COLOUR = "rgba(128,128,128,0.2)"


def _protected(value: object) -> object:
    if isinstance(value, Text):
        return value._replace(values={name: _protected(each) for name, each in value.values.items()})
    if isinstance(value, (tuple, list)):
        return tuple(map(_protected, value))
    return printable(str(value)).replace("`", _PLAIN_BACKTICK)


def _inline(text: str) -> str:
    marked = re.sub(r"`([^`\n]+)`", r"<code>\1</code>", html.escape(text))
    return marked.replace(_PLAIN_BACKTICK, "`").replace("\n", "<br>")


class _Page:
    def __init__(self, language: str) -> None:
        self.language = language

    def text(self, message: Message) -> str:
        return render(_protected(message), self.language)

    def words(self, message: Message) -> str:
        return _inline(self.text(message))

    def sections(self, blocks: Iterable[Block]) -> Iterator[str]:
        """A labelled paragraph makes a card, together with what is indented below it."""
        is_in_card = False
        for block in blocks:
            if is_in_card and not getattr(block, "indent", 0):
                is_in_card = False
                yield "</div>"
            if isinstance(block, Paragraph) and block.label and not is_in_card:
                is_in_card = True
                yield f'<div class="ec-card ec-{block.style}">'
            yield self.draw(block)
        yield "</div>" * is_in_card

    def draw(self, block: Block) -> str:
        if isinstance(block, Gap):
            return ""
        if isinstance(block, Heading):
            return f'<div class="ec-heading" role="heading" aria-level="4"><b>{self.words(block.text)}</b></div>'
        if isinstance(block, Paragraph):
            return self.paragraph(block)
        if isinstance(block, Bullets):
            items = "".join(map(self.item, dict.fromkeys(map(self.text, block.items))))
            return items and f'<ul class="ec-{block.style}">{items}</ul>'
        if isinstance(block, Code):
            return self.code(block.lines, block.language)
        return self.bar(block) if isinstance(block, Bar) else self.table(block)

    def paragraph(self, block: Paragraph) -> str:
        words, label = self.words(block.text), block.label
        if not label:
            return words and f'<p class="ec-{block.style}">{words}</p>'
        # What is not a finding may be a long message.
        title = f"<span>{words}</span>" if block.style == "error" else f"<b>{words}</b>"
        if block.rule_id:
            title = f'<b>{words}</b> <span class="ec-rule">{self.words(block.rule_id)}</span>'
            label = say(f"report.severity.{block.style}")
        badge = f'<span class="ec-badge">{self.words(label).rstrip(":：")}</span>'
        return f'<p class="ec-title">{badge} {title}</p>'

    def item(self, text: str) -> str:
        head, *verbatim = text.split("\n")
        return f"<li>{_inline(head)}{self.code([line.replace(_PLAIN_BACKTICK, '`') for line in verbatim])}</li>"

    def code(self, lines: Sequence[str], language: str = "text") -> str:
        content = printable("\n".join(lines))
        if not content:
            return ""
        ways = {"copy": ""}
        if language == "sh" and not _NOT_FOR_A_CELL_SHELL.search(content):
            ways["copy-as-cell"] = "%%bash&#10;"
        buttons = "".join(
            f'<button hidden type="button" data-before="{before}" data-label="{self.words(say(f"notebook.{way}"))}" '
            f'onclick="{_COPY}"></button>'
            for way, before in ways.items()
        )
        return f'<div class="ec-code"><pre>{html.escape(content)}</pre><div class="ec-buttons">{buttons}</div></div>'

    def table(self, block: Table) -> str:
        def row(tag: str, cells: Sequence[Message]) -> str:
            return "<tr>" + "".join(f"<{tag}>{self.words(cell)}</{tag}>" for cell in cells) + "</tr>"

        header = row("th", block.header) if block.header else ""
        rows = "".join(row("td", cells) for cells in block.rows)
        return rows and f'<table class="{"ec-grid" if header else "ec-facts"}">{header}{rows}</table>'

    def bar(self, block: Bar) -> str:
        total = max(sum(part.size for part in block.parts), block.capacity, 1)
        segments, rows = "", ""
        for part in block.parts:
            colour = _FREE_COLOUR if part.colour is None else _BAR_COLOURS[part.colour % len(_BAR_COLOURS)]
            name, amount, about = map(self.words, (part.name, part.amount, part.about))
            paint = f"display:inline-block;background-color:{colour}"
            segments += f'<span style="{paint};height:26px;width:{100 * part.size / total - 0.005:.2f}%"></span>'
            swatch = f'<span class="ec-swatch" style="{paint};width:11px;height:11px"></span>'
            rows += f"<tr><td>{swatch} {name}</td><td>{amount}</td><td>{about}</td></tr>"
        if total > block.capacity:
            place = f"left:{100 * block.capacity / total:.2f}%"
            segments += f'<span class="ec-excess" style="{place}" title="{self.words(say("notebook.excess"))}"></span>'
        return f'<div class="ec-bar" aria-hidden="true">{segments}</div><table class="ec-legend">{rows}</table>'


def _framed(content: str, language: str) -> str:
    style = re.sub(r"/\*.*?\*/|\n\s*", "", (read_resource("envcheck.report", "html.css") or b"").decode(), flags=re.S)
    # The other classes keep MathJax from typesetting what stands between two dollar signs.
    opening = f'<div class="envcheck tex2jax_ignore mathjax_ignore" lang="{"zh-CN" if language == "zh" else "en"}">'
    return f"{opening}<style>{style}</style>{content}</div>"


def as_html(blocks: Iterable[Block], language: str) -> str:
    return _framed("".join(_Page(language).sections(blocks)), language)


def steps_as_html(steps: Sequence[str], language: str, is_running: bool) -> str:
    """Progress: the latest step, or at the end their number, which opens to show them all."""
    page = _Page(language)
    summary = page.words(steps[-1] if is_running else say("notebook.steps", count=len(steps)))
    opening = f'<details class="ec-steps{" ec-running" * is_running}"><summary>{summary}</summary>'
    return _framed(f"{opening}{'<br>'.join(map(page.words, steps))}</details>", language)
