"""The GPU code inside the installed binaries."""

from typing import NamedTuple


class Kernels(NamedTuple):
    pass
