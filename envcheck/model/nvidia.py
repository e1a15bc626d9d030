"""The NVIDIA driver and GPUs. Empty or None means unknown."""

from typing import NamedTuple, Optional, Tuple


class Gpu(NamedTuple):
    name: str = ""
    # As `8.6`.
    capability: str = ""
    memory_total_mib: Optional[int] = None
    memory_free_mib: Optional[int] = None


class Nvidia(NamedTuple):
    # Raw, as `535.104.05`.
    driver: str = ""
    gpus: Tuple[Gpu, ...] = ()
    # Given by `--driver` or `--gpu` rather than detected.
    assumed: bool = False
