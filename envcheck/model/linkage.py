"""What the dynamic loader would do with the installed binaries."""

from typing import NamedTuple


class Linkage(NamedTuple):
    pass
