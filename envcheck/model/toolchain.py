"""Compilers and headers for code that is built at run time."""

from typing import NamedTuple


class Toolchain(NamedTuple):
    pass
