"""Intel GPUs and their runtime."""

from typing import NamedTuple


class Xpu(NamedTuple):
    pass
