"""The child process behind `%envcheck`, and behind the Python API in a kernel. `notebook/child.py` is its other end."""

from __future__ import annotations

import argparse
import contextlib
import io
import json
import os
import shlex
import sys
from typing import Any, Iterable, Iterator, Sequence

from envcheck import invocation
from envcheck.cli.cell_shell import CHANGING_COMMANDS, forget_kernel_variables, peek
from envcheck.cli.main import language_of, main
from envcheck.cli.restart import RestartWatch
from envcheck.formats.shell import command_line
from envcheck.invocation import Spelling, spelled
from envcheck.locales import render
from envcheck.model.errors import EnvcheckError, InputError, NobodyToAsk
from envcheck.model.notebook import KernelState, LoadedPackage
from envcheck.model.text import Message, say
from envcheck.report.document import Block, Code, Paragraph, printable
from envcheck.report.html import as_html, steps_as_html
from envcheck.report.terminal import Display, as_plain_text

_MAGIC = "%envcheck"
_STEPS_KEPT = 200


class _Cell:
    """Sends the cell's outputs to the kernel."""

    def __init__(self, mark: str) -> None:
        self.language = "en"
        self._mark = mark
        self._pipe = sys.stdout.buffer
        self._steps: list[str] = []

    def send(self, kind: str, **values: Any) -> None:
        # A repair goes on to its end even if the kernel has been shut down.
        with contextlib.suppress(OSError):
            self._pipe.write(f"{self._mark}{json.dumps({'kind': kind, **values})}\n".encode())
            self._pipe.flush()

    def _send_steps(self, kind: str) -> None:
        html = steps_as_html(self._steps, self.language, is_running=kind == "step")
        self.send(kind, text=self._steps[-1] + "\n", data={"text/plain": "\n".join(self._steps), "text/html": html})

    def step(self, message: Message) -> None:
        self._steps = [*self._steps[-_STEPS_KEPT:], printable(render(message, self.language))]
        self._send_steps("step")

    def end_steps(self) -> None:
        if self._steps:
            self._send_steps("steps-done")
        self._steps = []

    def show(self, blocks: Sequence[Block]) -> None:
        text = as_plain_text(blocks, self.language).strip("\n")
        if text:
            self.end_steps()
            self.send("answer", data={"text/plain": text, "text/html": as_html(blocks, self.language)})


class _CellStream(Display):
    """Standard output, whose text is shown to be copied; or standard error, whose text is a remark."""

    def __init__(self, cell: _Cell, is_stderr: bool, is_for_programs: bool = False) -> None:
        self._cell, self._is_stderr, self._is_for_programs = cell, is_stderr, is_for_programs
        self._pending = ""

    def write(self, text: str) -> int:
        self._pending += text
        if self._pending.endswith("\n"):
            written, self._pending = self._pending, ""
            if self._is_for_programs:
                self._cell.send("text", text=written)
            else:
                self._cell.show(
                    [Paragraph(written.strip()) if self._is_stderr else Code([written.rstrip()], 0, "text")]
                )
        return len(text)

    def show(self, blocks: Iterable[Block]) -> None:
        self._cell.show(list(blocks))

    def step(self, message: Message) -> None:
        self._cell.step(message)


def split_line(line: str) -> Iterator[str]:
    """As a shell would. shlex's own comments would also cut `URL#egg=name` short."""
    source = io.StringIO(line)
    lexer = shlex.shlex(source, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    lexer.whitespace += "\u00a0\u3000"
    lexer.escape = "" if os.name == "nt" else lexer.escape
    while not line[source.tell() :].lstrip().startswith("#"):
        is_home = line[source.tell() :].lstrip().startswith("~")
        try:
            word = lexer.get_token()
        except ValueError:
            raise InputError(say("notebook.open-quote")) from None
        if word is None:
            return
        yield os.path.expanduser(word) if is_home else word


def _problem_blocks(problem: EnvcheckError, argv: Sequence[str]) -> list[Block]:
    if isinstance(problem, NobodyToAsk):
        return [Paragraph(say("notebook.go-ahead")), Code([f"{_MAGIC} {command_line([*argv, '--yes'])}"])]
    return [Paragraph(problem.text, "error", "envcheck:")]


def _with_log(argv: list[str], arguments: argparse.Namespace, request: dict[str, Any]) -> list[str]:
    """Puts the pasted log or the kernel's error on standard input, and adds the options that read it."""
    text, options = request["cell"] or "", []
    if arguments.command_name == "explain" and arguments.file == "-" and request["cell"] is None:
        text = request["explained"] = request["error"]
        if not text:
            raise InputError(say("notebook.no-error"))
        options = ["--here"] * (arguments.saved is None)
    elif getattr(arguments, "log", "") is None and not getattr(arguments, "undo", False):
        is_about_kernel = arguments.python is None and arguments.saved is None
        text = text or (request["explained"] if is_about_kernel else "")
        options = ["--log", "-"] * bool(text)
        # The line that goes ahead with the plan has no log below it.
        if is_about_kernel and arguments.command_name == "fix":
            request["explained"] = text
    sys.stdin = io.TextIOWrapper(io.BytesIO(text.encode("utf-8", "replace")), encoding="utf-8")
    return [*argv, *options]


def _run_magic(request: dict[str, Any], cell: _Cell, kernel: KernelState) -> int:
    cell.language = language_of(request["line"].split())
    sys.stdout, sys.stderr = _CellStream(cell, is_stderr=False), _CellStream(cell, is_stderr=True)
    try:
        argv = list(split_line(request["line"]))
        arguments = peek(argv)
        whole = _with_log(argv, arguments, request) if arguments else argv
    except InputError as error:
        cell.show(_problem_blocks(error, ()))
        return 2
    is_json = getattr(arguments, "format", "") == "json"
    sys.stdout = _CellStream(cell, is_stderr=False, is_for_programs=is_json)
    name = arguments.command_name if arguments else ""
    forget_kernel_variables(name)
    if name == "run":
        os.environ.setdefault("PYTHONUNBUFFERED", "1")
    # To a repair, what the kernel has loaded is no fault of the environment.
    watch = RestartWatch(kernel.python, kernel) if name in CHANGING_COMMANDS else None
    invocation.kernel_state = None if watch else kernel
    try:
        return main(whole, kernel.python, lambda problem: cell.show(_problem_blocks(problem, argv)))
    finally:
        advice = watch.advice() if watch else []
        if advice:
            request["explained"] = ""
            cell.show(advice)


def _call_api(request: dict[str, Any]) -> dict[str, Any]:
    from envcheck.cli.api_answer import answer

    try:
        return {"status": 0, "answer": answer(request["options"])}
    except EnvcheckError as error:
        return {"status": 2, "problem": str(error)}


def serve(mark: str, shell_command: str) -> int:
    request, cell = json.load(sys.stdin), _Cell(mark)
    kernel = request["kernel"] and KernelState(**request["kernel"])
    if kernel:
        kernel = kernel._replace(packages=tuple(LoadedPackage(**each) for each in request["kernel"]["packages"]))
    if "options" in request:
        invocation.kernel_state = kernel
        with spelled(Spelling(_MAGIC if request["has_magic"] else shell_command, shell_command)):
            cell.send("end", **_call_api(request))
        return 0
    try:
        with spelled(Spelling(_MAGIC, shell_command)):
            status = _run_magic(request, cell, kernel)
    except SystemExit as ended:  # after --help
        status = int(ended.code or 0)
    cell.end_steps()
    cell.send("end", status=status, explained=request["explained"])
    return 0
