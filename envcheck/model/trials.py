"""What really happened when packages were imported."""

from typing import NamedTuple


class Trials(NamedTuple):
    pass
