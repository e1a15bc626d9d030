"""The `.nv_fatbin` section that nvcc writes: one container for each source file, with one entry for each target.

NVIDIA does not document the entries. The offsets here are checked against nvcc's output and published wheels.
"""

from __future__ import annotations

import struct
from collections import Counter
from typing import Iterator, NamedTuple

SECTION = ".nv_fatbin"

_MAGIC = 0xBA55ED50
# Magic, header size, size of the entries.
_CONTAINER = struct.Struct("<I2xHQ")
# Kind, header size, payload size, minor and major version, architecture, flags.
_ENTRY = struct.Struct("<H2xIQ8xHHI8xQ")
_PREFIXES = {1: "compute", 2: "sm"}
_ARCHITECTURE_SPECIFIC, _FAMILY_SPECIFIC = 1 << 20, 1 << 21
_LONGEST_PADDING = 4096
# Each entry is on another page of a file that may be a gigabyte on a network disk, and a sample says as much.
_MOST_CONTAINERS = 64


class Fatbin(NamedTuple):
    # How many of the sampled containers have each set of targets, named as nvcc names them.
    targets: Counter[str]
    # The newest PTX instruction set in them, as (8, 1).
    ptx_version: tuple[int, ...] = ()


def _containers(data: bytes | memoryview) -> Iterator[tuple[int, int]]:
    offset = padding = 0
    while offset + _CONTAINER.size <= len(data) and padding <= _LONGEST_PADDING:
        magic, header_size, size = _CONTAINER.unpack_from(data, offset)
        end = offset + header_size + size
        if magic == _MAGIC and header_size >= _CONTAINER.size and end <= len(data):
            yield offset + header_size, end
            offset, padding = end, 0
        else:
            offset, padding = offset + 4, padding + 4


def _entries(data: bytes | memoryview, offset: int, end: int) -> Iterator[tuple[str, tuple[int, ...]]]:
    while offset + _ENTRY.size <= end:
        kind, header_size, size, minor, major, architecture, flags = _ENTRY.unpack_from(data, offset)
        offset += header_size + size
        if header_size < _ENTRY.size or offset > end:
            return
        if kind in _PREFIXES and 10 <= architecture < 1000:
            suffix = "a" if flags & _ARCHITECTURE_SPECIFIC else "f" if flags & _FAMILY_SPECIFIC else ""
            yield f"{_PREFIXES[kind]}_{architecture}{suffix}", (major, minor) if kind == 1 else ()


def read_fatbin(data: bytes | memoryview) -> Fatbin:
    """What can be read of a section. Whatever is damaged or unknown in it is passed over."""
    containers = list(_containers(data))
    targets: Counter[str] = Counter()
    ptx_version: tuple[int, ...] = ()
    for start, end in containers[:: len(containers) // _MOST_CONTAINERS + 1]:
        entries = dict(_entries(data, start, end))
        if entries:
            targets[" ".join(sorted(entries, key=parse_targets))] += 1
            ptx_version = max(ptx_version, *entries.values())
    return Fatbin(targets, ptx_version)


class CodeTarget(NamedTuple):
    is_ptx: bool
    # The compute capability times ten.
    sm: int
    # `a`: for that architecture alone. `f`: for its family.
    suffix: str = ""

    def runs_on(self, sm: int) -> bool:
        """Machine code for X.y runs on X.z where z is at least y. PTX can be compiled for anything later."""
        if self.suffix == "a":
            return sm == self.sm
        return sm >= self.sm and (sm // 10 == self.sm // 10 or (self.is_ptx and not self.suffix))


def parse_targets(names: str) -> list[CodeTarget]:
    """The targets in `sm_80 sm_90a compute_90`."""
    found = []
    for name in names.split():
        prefix, _, rest = name.partition("_")
        digits = rest.rstrip("af")
        if digits.isdecimal() and len(digits) < 4:
            found.append(CodeTarget(prefix == "compute", int(digits), rest[len(digits) :]))
    return found


def cuda_of_ptx(version: tuple[int, ...]) -> str:
    """The first CUDA release that knows a PTX instruction set: 7.0 is CUDA 11.0, and 9.2 is 13.2."""
    if len(version) < 2 or version[0] < 7:
        return ""
    major, minor = version[:2]
    # 8.5 served both 12.5 and 12.6.
    return f"{major + 4}.{minor + 1 if major == 8 and minor > 5 else minor}"
