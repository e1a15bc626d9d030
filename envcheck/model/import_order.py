"""What the entry point imports, and when."""

from typing import NamedTuple


class ImportOrder(NamedTuple):
    pass
