"""The operating system and its limits."""

from __future__ import annotations

import os
import shutil
import sys

from envcheck.model.host import Host
from envcheck.probes.target import Target, read_text

_PACKAGE_MANAGERS = {"apt-get": "apt", "dnf": "dnf", "yum": "yum", "apk": "apk", "zypper": "zypper"}


def _glibc() -> str:
    try:
        return (os.confstr("CS_GNU_LIBC_VERSION") or "").partition(" ")[2]
    except (AttributeError, ValueError, OSError):  # not glibc
        return ""


def _memory_bytes() -> int | None:
    try:
        import psutil

        return int(psutil.virtual_memory().total)
    except (ImportError, OSError):  # psutil's compiled part does not load from a zip
        return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else None


def _in_container(target: Target) -> bool:
    if any(os.path.exists(target.system_path(mark)) for mark in ("/.dockerenv", "/run/.containerenv")):
        return True
    groups = read_text(target.system_path("/proc/1/cgroup"))
    return "KUBERNETES_SERVICE_HOST" in target.environ or any(word in groups for word in ("docker", "kubepods", "lxc"))


def _with_distribution(host: Host, target: Target) -> Host:
    import distro

    release = distro.LinuxDistribution(
        include_lsb=False, include_uname=False, os_release_file=target.system_path("/etc/os-release")
    )
    folders = os.pathsep.join(target.system_path(folder) for folder in ("/usr/bin", "/bin", "/sbin"))
    managers = (name for program, name in _PACKAGE_MANAGERS.items() if shutil.which(program, path=folders))
    return host._replace(
        os_id=release.id(),
        os_like=tuple(release.like().split()),
        os_version=release.version(),
        os_name=release.name(pretty=True),
        package_manager=next(managers, ""),
        glibc=_glibc(),
        in_container=_in_container(target),
    )


def probe(target: Target) -> Host:
    markers = target.interpreter.markers
    host = Host(
        platform=sys.platform,
        os_name=markers.get("platform_system", ""),
        kernel=markers.get("platform_release", ""),
        machine=markers.get("platform_machine", ""),
        is_root=not hasattr(os, "geteuid") or os.geteuid() == 0,
        memory_bytes=_memory_bytes(),
        disk_free_bytes=shutil.disk_usage(target.interpreter.prefix).free,
    )
    return _with_distribution(host, target) if sys.platform == "linux" else host
