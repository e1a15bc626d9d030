"""`envcheck run`: run a command, and explain it against the live environment if it fails."""

from __future__ import annotations

import argparse
import contextlib
import os
import re
import shutil
import signal
import sys
from typing import Iterator, Sequence

from envcheck.checker import Request, assess, take_snapshot
from envcheck.cli.options import JudgeOptions, add_environment_options, add_language_option, read_policy, read_request
from envcheck.cli.output import tell
from envcheck.cli.parser import Parser
from envcheck.explainer.run.capture import Capture, run_captured
from envcheck.explainer.run.last_run import forget_success, save_last_failure
from envcheck.explainer.run.signals import end_by_interrupt
from envcheck.fit.from_log import with_calibrated_log
from envcheck.formats.files import open_file
from envcheck.formats.shell import command_line
from envcheck.model.errors import EnvcheckError, InputError
from envcheck.model.snapshot import Snapshot
from envcheck.model.text import Message, say
from envcheck.report.findings import explanation_blocks
from envcheck.report.terminal import show

_CANNOT_EXECUTE, _NOT_FOUND, _BY_SIGNAL = 126, 127, 128
_PYTHON = re.compile(r"python[\d.]*t?(?:\.exe)?")
# What a shell would print. The signatures know these words.
_SHELL_WORDS = {
    "SIGSEGV": "Segmentation fault (core dumped)",
    "SIGBUS": "Bus error (core dumped)",
    "SIGILL": "Illegal instruction (core dumped)",
    "SIGABRT": "Aborted (core dumped)",
    "SIGFPE": "Floating point exception (core dumped)",
    "SIGKILL": "Killed",
}


def add_arguments(parser: Parser) -> None:
    add_environment_options(parser)
    add_language_option(parser)
    parser.option("command", help="logs.option.command", metavar="-- COMMAND", nargs=argparse.REMAINDER)


def _shebang(program: str) -> str:
    """The Python that a console script names, on its first line or, for a long path, on its second."""
    try:
        with open_file(program) as file:
            head = os.fsdecode(file.read(1024))
    except OSError:
        return ""
    named = re.match(r"#!(?:/bin/sh\n'''exec' [\"']([^\"']+)|/bin/sh\n'''exec' (\S+)| ?(\S+))", head)
    path = next(filter(None, named.groups())) if named else ""
    return path if _PYTHON.fullmatch(os.path.basename(path)) else ""


def _python_entry(words: Sequence[str]) -> str | None:
    """The script or module among Python's own arguments."""
    for before, word in zip(("", *words), words):
        if word in ("-c", "-"):
            return None
        if not word.startswith("-") and before not in ("-W", "-X"):
            return word
    return None


def _request_for(command: Sequence[str], arguments: argparse.Namespace) -> Request:
    """Unless the options say otherwise, the environment is that of the command's own Python."""
    request, program = read_request(arguments), shutil.which(command[0]) or ""
    if _PYTHON.fullmatch(os.path.basename(program)):
        python, entry = program, _python_entry(command[1:])
    else:
        python = _shebang(program)
        entry = command[0] if python else None
    if arguments.python is None and os.path.isfile(python):
        request = request._replace(python=python)
    return request._replace(entry=request.entry or entry)


def _snapshot(command: Sequence[str], arguments: argparse.Namespace, policy: JudgeOptions) -> Snapshot:
    request = _request_for(command, arguments)
    try:
        return take_snapshot(request, policy.matrices)
    except InputError:
        if request.entry == arguments.entry:
            raise
        # The entry was a guess, and may be the very thing that is missing.
        return take_snapshot(request._replace(entry=None), policy.matrices)


@contextlib.contextmanager
def _ignoring_a_failed_write() -> Iterator[None]:
    try:
        yield
    except OSError:
        # Python flushes standard error again as it ends, and a failure there would replace the status.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())


def _tell(message: Message, arguments: argparse.Namespace) -> None:
    with _ignoring_a_failed_write():
        tell(message, arguments.language)


def _explain(command: Sequence[str], output: str, arguments: argparse.Namespace, policy: JudgeOptions) -> None:
    # The command line shows the launcher and its options.
    text = f"$ {command_line(command)}\n{output}"
    snapshot = _snapshot(command, arguments, policy)
    try:
        save_last_failure(snapshot.interpreter.prefix, os.environ, command, text)
    except OSError as error:
        _tell(say("logs.not-saved", cause=str(error)), arguments)
    snapshot = with_calibrated_log(snapshot, text, policy.matrices)
    blocks = explanation_blocks(assess(snapshot, policy.matrices, policy.ignore), say("logs.run-unrecognised"))
    with _ignoring_a_failed_write():
        show(blocks, arguments.language, sys.stderr)


def _start(command: Sequence[str], arguments: argparse.Namespace) -> Capture:
    try:
        return run_captured(command)
    except OSError as error:
        program = shutil.which(command[0])
        if isinstance(error, FileNotFoundError) and program and _shebang(program):
            words = f"{program}: {_shebang(program)}: bad interpreter: No such file or directory"
            _tell(words, arguments)
            return Capture(_CANNOT_EXECUTE, words, was_stopped=False)
        is_absent = isinstance(error, FileNotFoundError) and not program
        cause = error.strerror or str(error)
        _tell(say("logs.not-found" if is_absent else "logs.cannot-start", command=command[0], cause=cause), arguments)
        return Capture(_NOT_FOUND if is_absent else _CANNOT_EXECUTE, "", was_stopped=True)


def run(arguments: argparse.Namespace) -> int:
    command = arguments.command[1:] if arguments.command[:1] == ["--"] else arguments.command
    if not command or not command[0]:
        raise InputError(say("logs.no-command"))
    if arguments.saved is not None:
        raise InputError(say("logs.run-is-live"))
    policy = read_policy(arguments)
    capture = _start(command, arguments)
    if capture.lost_output:
        _tell(say("logs.output-lost", cause=capture.lost_output), arguments)
        # The command would have had this error itself, not the broken pipe that it was given instead.
        return max(capture.status, 1)
    if capture.status == -signal.SIGINT:
        end_by_interrupt()
    if capture.status == 0:
        forget_success(os.environ, command)
        return 0
    status = capture.status if capture.status > 0 else _BY_SIGNAL - capture.status
    fatal = next((words for name, words in _SHELL_WORDS.items() if getattr(signal, name, 0) == -capture.status), "")
    if capture.was_stopped or (capture.status < 0 and not fatal):
        return status
    # Whatever goes wrong from here on, the status stays the command's.
    try:
        _tell("", arguments)
        _tell(say("logs.failed", status=f"{status} ({fatal.partition(' (')[0]})" if fatal else status), arguments)
        _explain(command, f"{capture.text}\n{fatal}", arguments, policy)
    except KeyboardInterrupt:
        end_by_interrupt()
    except Exception as error:
        if os.environ.get("ENVCHECK_DEBUG") and not isinstance(error, EnvcheckError):
            raise
        _tell(
            say("logs.not-explained", cause=error.text if isinstance(error, EnvcheckError) else repr(error)), arguments
        )
    return status
