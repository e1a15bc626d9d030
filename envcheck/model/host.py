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
    # Of the x86 features that wheels are known to need, those that the processor lacks.
    missing_cpu_flags: Tuple[str, ...] = ()
    in_container: bool = False
    is_root: bool = True
    # What this process may use: the machine's memory, or its cgroup's limit where that is lower.
    memory_bytes: Optional[int] = None
    is_memory_limited: bool = False
    # The size of /dev/shm.
    shm_bytes: Optional[int] = None
    # On the file system that holds the environment. None where that is read-only.
    disk_free_bytes: Optional[int] = None
