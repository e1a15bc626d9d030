"""The operating system and its limits. Empty or None means unknown."""

from typing import NamedTuple, Optional, Tuple


class Host(NamedTuple):
    # As `sys.platform` has it.
    platform: str = ""
    # From os-release: `centos`, (`rhel`, `fedora`), `7`, `CentOS Linux 7 (Core)`.
    os_id: str = ""
    os_like: Tuple[str, ...] = ()
    os_version: str = ""
    os_name: str = ""
    # `apt`, `dnf`, `yum`, `apk` or `zypper`.
    package_manager: str = ""
    glibc: str = ""
    kernel: str = ""
    machine: str = ""
    in_container: bool = False
    is_root: bool = True
    memory_bytes: Optional[int] = None
    # On the file system that holds the environment.
    disk_free_bytes: Optional[int] = None
