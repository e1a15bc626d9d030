"""Runs other programs so that none of them can hang envcheck."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
from typing import Callable, Mapping, NamedTuple, Sequence


class Outcome(NamedTuple):
    # None after a time-out; negative where a signal ended it.
    status: int | None
    stdout: str = ""
    stderr: str = ""


_running: set[subprocess.Popen[bytes]] = set()


def end_children() -> None:
    """After Ctrl-C, which reaches neither other threads nor children in sessions of their own."""
    for child in list(_running):
        _signal_group(child)


def run_child(
    argv: Sequence[str],
    timeout: float,
    environ: Mapping[str, str] | None = None,
    cwd: str | None = None,
    meanwhile: Callable[[], object] | None = None,
) -> Outcome:
    """Run to the end or the time-out, which counts from the end of `meanwhile`.

    Raises OSError where the program cannot be started.
    """
    child = subprocess.Popen(
        argv,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=environ,
        cwd=cwd,
        start_new_session=True,
    )
    _running.add(child)
    status: int | None = None
    try:
        if meanwhile:
            meanwhile()
        stdout, stderr = child.communicate(timeout=timeout)
        status = child.returncode
    except subprocess.TimeoutExpired as expired:
        stdout, stderr = expired.stdout or b"", expired.stderr or b""
        # It may have ended and left something behind that holds its pipes open.
        status = child.poll()
        _kill(child)
    except BaseException:
        _kill(child)
        raise
    finally:
        _running.discard(child)
    return Outcome(status, stdout.decode("utf-8", "replace"), stderr.decode("utf-8", "replace"))


def _signal_group(child: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(OSError):
        if hasattr(os, "killpg"):
            os.killpg(child.pid, signal.SIGKILL)
        else:
            child.kill()


def _kill(child: subprocess.Popen[bytes]) -> None:
    _signal_group(child)
    for pipe in filter(None, (child.stdout, child.stderr)):
        pipe.close()
    # A process stuck inside a GPU driver outlives SIGKILL, so do not wait for long.
    with contextlib.suppress(subprocess.TimeoutExpired):
        child.wait(0.2)
