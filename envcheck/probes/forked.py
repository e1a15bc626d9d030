"""Runs a function in a forked copy of this process, so that the probes which read many files use a core each."""

from __future__ import annotations

import contextlib
import gc
import os
import pickle
import select
import signal
import sys
from typing import Callable, Generic, TypeVar

T = TypeVar("T")


def spare_cores() -> int:
    """How many copies are worth making. Forking is safe only while there is one thread."""
    if sys.platform != "linux":
        return 0
    try:
        return len(os.sched_getaffinity(0)) - 1 if len(os.listdir("/proc/self/task")) == 1 else 0
    except OSError:
        return 0


class Forked(Generic[T]):
    """Where the copy cannot be made or gives no answer, the function runs here instead, and raises here."""

    def __init__(self, function: Callable[[], T]) -> None:
        self._function = function
        self._pid = 0
        self._reader, writer = os.pipe()
        try:
            self._pid = os.fork()
        except OSError:  # a container's limit on processes or memory
            pass
        else:
            if self._pid == 0:
                self._answer(writer)
        os.close(writer)

    def _answer(self, writer: int) -> None:
        try:
            gc.disable()  # the copy ends at once, and a pass would copy every page that it shares
            os.close(self._reader)
            with open(writer, "wb") as pipe:
                pipe.write(pickle.dumps(self._function()))
        finally:
            os._exit(0)

    @property
    def has_answer(self) -> bool:
        poll = select.poll()
        poll.register(self._reader)
        return bool(poll.poll(0))

    def result(self) -> T:
        with open(self._reader, "rb", closefd=False) as pipe:
            answer = pipe.read()
        try:
            value: T = pickle.loads(answer)
        except (EOFError, pickle.UnpicklingError):
            return self._function()
        return value

    def close(self) -> None:
        os.close(self._reader)
        if self._pid:
            with contextlib.suppress(OSError):
                os.kill(self._pid, signal.SIGKILL)
                os.waitpid(self._pid, 0)
