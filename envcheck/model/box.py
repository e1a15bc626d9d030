"""The kind of machine: DSW, AutoDL, Docker, Kubernetes or WSL."""

from typing import Literal, NamedTuple, Optional, Tuple

Provider = Literal["", "dsw", "autodl"]
Runtime = Literal["", "docker", "podman", "kubernetes", "container", "wsl"]


class Box(NamedTuple):
    provider: Provider = ""
    runtime: Runtime = ""
    # An AutoDL instance that was started without its GPU.
    no_gpu_mode: bool = False
    # Where the provider means large files to go.
    data_disk: str = ""
    system_free_bytes: Optional[int] = None
    # The variables, such as HF_HOME, of the caches that lie on the system disk instead.
    caches_on_system_disk: Tuple[str, ...] = ()
