"""Opens files so that a FIFO or a device in place of one cannot hang envcheck."""

from __future__ import annotations

import errno
import os
import stat
from typing import BinaryIO, Iterable

_WITHOUT_WAITING = getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_NOCTTY", 0)
# The other end of a named pipe may be started just after envcheck.
_WRITER_SECONDS = 2.0


def _open(path: str) -> BinaryIO:
    return open(path, "rb", opener=lambda name, flags: os.open(name, flags | _WITHOUT_WAITING))


def _is_endless(status: os.stat_result) -> bool:
    return not (stat.S_ISREG(status.st_mode) or os.path.samestat(status, os.stat(os.devnull)))


def _refuse(file: BinaryIO) -> OSError:
    file.close()
    return OSError(errno.EINVAL, "Not a regular file", file.name)


def open_file(path: str) -> BinaryIO:
    """A file that envcheck looks for by itself. Raises OSError for anything but a regular file or the null device."""
    file = _open(path)
    if _is_endless(os.fstat(file.fileno())):
        raise _refuse(file)
    return file


def read_file(path: str, limit: int = -1) -> bytes:
    """Raises as `open_file` does."""
    with open_file(path) as file:
        return file.read(limit)


def write_lines(path: str, lines: Iterable[str]) -> None:
    with open(path, "w", encoding="utf-8") as file:
        file.writelines(f"{line}\n" for line in lines)


def open_input(path: str) -> BinaryIO:
    """A file that the user names, which may also be a terminal or a pipe. A pipe that nobody writes to is empty."""
    file = _open(path)
    status = os.fstat(file.fileno())
    if _WITHOUT_WAITING and _is_endless(status):
        if stat.S_ISFIFO(status.st_mode):
            import select

            select.select([file], [], [], _WRITER_SECONDS)
        elif not file.isatty():
            raise _refuse(file)
        os.set_blocking(file.fileno(), True)
    return file


def would_hang(path: str) -> bool:
    """Whether a program that reads this path as a file might never finish."""
    try:
        status = os.stat(path)
    except OSError:
        return False
    return not stat.S_ISDIR(status.st_mode) and _is_endless(status)
