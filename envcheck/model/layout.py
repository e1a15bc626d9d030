"""What lies on disk beside the distributions' metadata."""

from typing import NamedTuple


class Layout(NamedTuple):
    pass
