"""The kind of machine: DSW, AutoDL, Docker, Kubernetes or WSL."""

from typing import NamedTuple


class Box(NamedTuple):
    pass
