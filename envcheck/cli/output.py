"""Prints a command's answer in the chosen format, and its progress, remarks and questions."""

from __future__ import annotations

import argparse
import contextlib
import sys
from typing import TYPE_CHECKING, Any, Iterator, Mapping, Sequence

from envcheck.checker import Progress, Request, take_snapshot
from envcheck.knowledge.store import Matrices
from envcheck.locales import render
from envcheck.model.result import Result
from envcheck.model.text import Message, Text, say
from envcheck.report.document import Block, printable
from envcheck.report.terminal import Display, is_interactive, show

if TYPE_CHECKING:
    from envcheck.model.snapshot import Snapshot


def is_ascii_only() -> bool:
    """Whether standard output may be unable to show other characters."""
    return (sys.stdout.encoding or "").lower().replace("-", "") != "utf8"


def tell(message: Message, language: str, end: str = "\n") -> None:
    """A remark on standard error."""
    print(printable(render(message, language)), end=end, file=sys.stderr, flush=True)


def ask(question: Message, language: str) -> str:
    """What the user types, in lower case."""
    tell(question, language, end=" ")
    return sys.stdin.readline().strip().lower()


def print_blocks(arguments: argparse.Namespace, blocks: Sequence[Block]) -> None:
    if arguments.format == "markdown":
        from envcheck.report.markdown import as_markdown

        sys.stdout.write(as_markdown(blocks, arguments.language))
    else:
        show(blocks, arguments.language, sys.stdout)


def print_json(data: Mapping[str, Any]) -> None:
    from envcheck.report.json import dump

    sys.stdout.write(dump(data, ascii_only=is_ascii_only()))


def print_result(
    arguments: argparse.Namespace,
    result: Result,
    blocks: Sequence[Block] | None = None,
    extra: Mapping[str, Any] | None = None,
) -> None:
    """`blocks` replaces the usual text or Markdown; `extra` adds keys to the JSON."""
    if arguments.format == "json":
        from envcheck.report.json import as_data

        print_json({**as_data(result, arguments.language), **(extra or {})})
    else:
        from envcheck.report.findings import result_blocks

        print_blocks(arguments, result_blocks(result) if blocks is None else blocks)


@contextlib.contextmanager
def progress_bar(title: Text, language: str, wanted: bool = True) -> Iterator[Progress | None]:
    """A bar on standard error while the block runs, where that is a terminal or a notebook's cell."""
    words, stream = render(title, language), sys.stderr
    if wanted and isinstance(stream, Display):
        yield lambda done, total, name: stream.step(f"{words} {name} ({done}/{total})")
        return
    try:
        bar = _rich_bar() if wanted and is_interactive(sys.stderr) else None
    except Exception:  # the rich at hand may be one of the broken packages
        bar = None
    if bar is None:
        yield None
        return
    with bar:
        task = bar.add_task(words, total=None)
        yield lambda done, total, name: bar.update(
            task, completed=done, total=total, description=f"{words} {printable(name)}"
        )


def snapshot_with_progress(request: Request, matrices: Matrices, language: str) -> Snapshot:
    with progress_bar(say("cli.importing"), language, wanted=request.deep) as progress:
        return take_snapshot(request, matrices, progress=progress)


def _rich_bar() -> Any:
    from rich import progress
    from rich.console import Console

    columns = (
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TextColumn("{task.description}", markup=False),
    )
    return progress.Progress(*columns, console=Console(stderr=True), transient=True)
