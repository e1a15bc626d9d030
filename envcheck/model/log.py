"""What a pasted log says, apart from versions and hardware."""

from typing import NamedTuple


class Log(NamedTuple):
    pass
