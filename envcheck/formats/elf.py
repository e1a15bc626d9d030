"""ELF files as the dynamic loader sees them. The file is mapped, so only the pages that are asked about are read.

64-bit little-endian files are read, which covers x86-64 and aarch64. Whatever is wrong with a file's content is an
ElfError. The layouts are those of the System V gABI and of elf(5).
"""

from __future__ import annotations

import contextlib
import functools
import mmap
import os
import stat
import struct
from typing import Any, Iterator, Literal

MACHINES = {3: "i386", 21: "ppc64le", 22: "s390x", 40: "arm", 62: "x86_64", 183: "aarch64", 243: "riscv64"}

DT_NEEDED, DT_HASH, DT_STRTAB, DT_SYMTAB, DT_STRSZ, DT_SONAME, DT_RPATH, DT_RUNPATH = 1, 4, 5, 6, 10, 14, 15, 29
DT_GNU_HASH, DT_VERSYM, DT_FLAGS_1, DT_VERDEF, DT_VERNEED = 0x6FFFFEF5, 0x6FFFFFF0, 0x6FFFFFFB, 0x6FFFFFFC, 0x6FFFFFFE
_PT_LOAD, _PT_DYNAMIC, _PT_INTERP, _PT_GNU_STACK = 1, 2, 3, 0x6474E551
_PF_X = 1
_SHT_NOBITS = 8
_DF_1_NODEFLIB = 0x800
_VER_FLG_BASE, _VER_FLG_WEAK = 1, 2

_HEADER = struct.Struct("<18xH12xQQ6xHHHHH")
_SEGMENT = struct.Struct("<IIQQ8xQ16x")
_SECTION = struct.Struct("<II16xQQ24x")
_DYNAMIC = struct.Struct("<qQ")
_VERNEED = struct.Struct("<4xIII")
_VERNAUX = struct.Struct("<4xHHII")
_VERDEF = struct.Struct("<2xHH6xII")
_WORD = struct.Struct("<I")

# Far beyond any real file. They bound the work that a damaged one can cause.
_MOST_ENTRIES = 4096
_LONGEST_NAME = 4096
_LONGEST_SEARCH_PATH = 1 << 20


class ElfError(ValueError):
    """`foreign` is a sound file of a class or byte order that is not read; `detail` then names its machine."""

    def __init__(self, kind: Literal["not-elf", "truncated", "malformed", "foreign"], detail: str = "") -> None:
        super().__init__(f"{kind}: {detail}" if detail else kind)
        self.kind, self.detail = kind, detail


def open_elf(path: str) -> Elf:
    """Raises OSError where the file cannot be opened. Close the result, or use it in a `with`."""
    descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_NONBLOCK", 0))
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            raise ElfError("not-elf")
        if not status.st_size:
            raise ElfError("truncated")
        data = mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ)
    finally:
        os.close(descriptor)
    try:
        return Elf(data)
    except ElfError:
        data.close()
        raise


class Elf:
    def __init__(self, data: bytes | mmap.mmap) -> None:
        self.data = data
        self.size = len(data)
        if not b"\x7fELF".startswith(data[:4]):
            raise ElfError("not-elf")
        if self.size < _HEADER.size:
            raise ElfError("truncated")
        machine, segments_at, self._sections_at, segment_size, segments, *section_fields = _HEADER.unpack_from(data)
        self._section_size, self._section_count, self._names_section = section_fields
        if data[4:6] != b"\x02\x01":
            machine = int.from_bytes(data[18:20], "big" if data[5] == 2 else "little")
            raise ElfError("foreign", MACHINES.get(machine, f"machine {machine}"))
        self.machine = MACHINES.get(machine, f"machine {machine}")
        if segments and segment_size != _SEGMENT.size:
            raise ElfError("malformed", "program headers")
        if segments_at + segments * _SEGMENT.size > self.size:
            raise ElfError("truncated")
        self._segments = list(self.records(_SEGMENT, segments_at, segments))
        self._loads = [segment[2:] for segment in self._segments if segment[0] == _PT_LOAD]
        # The loader maps these without a look at the file's size, and the process dies when it touches them.
        if any(size and offset + size > self.size for offset, _, size in self._loads):
            raise ElfError("truncated")
        self._read_dynamic()

    def __enter__(self) -> Elf:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if isinstance(self.data, mmap.mmap):
            # While a section's view lives, the mapping stays, and goes with the view.
            with contextlib.suppress(BufferError):
                self.data.close()

    def record(self, layout: struct.Struct, offset: int) -> tuple[Any, ...]:
        if offset + layout.size > self.size:
            raise ElfError("malformed", "an offset points outside the file")
        return layout.unpack_from(self.data, offset)

    def records(self, layout: struct.Struct, offset: int, count: int) -> Iterator[tuple[Any, ...]]:
        end = offset + count * layout.size
        if end > self.size:
            raise ElfError("malformed", "a table reaches outside the file")
        return layout.iter_unpack(self.data[offset:end])

    def table(self, tag: int) -> int | None:
        """Where in the file the table lies that a dynamic tag points to."""
        address = self.tags.get(tag)
        if address is None:
            return None
        for offset, start, size in self._loads:
            if start <= address < start + size:
                return int(offset + address - start)
        raise ElfError("malformed", "an address lies in no segment")

    def _text(self, start: int, longest: int = _LONGEST_NAME) -> str:
        end = self.data.find(b"\0", start, start + longest) if start < self.size else -1
        if end < 0:
            raise ElfError("malformed", "a name has no end")
        return self.data[start:end].decode("utf-8", "surrogateescape")

    def _read_dynamic(self) -> None:
        self.tags: dict[int, int] = {}
        needed = []
        offset, _, size = next((segment[2:] for segment in self._segments if segment[0] == _PT_DYNAMIC), (0, 0, 0))
        for tag, value in self.records(_DYNAMIC, offset, min(size // _DYNAMIC.size, _MOST_ENTRIES)):
            if tag == DT_NEEDED:
                needed.append(value)
            elif tag:
                self.tags[tag] = value
            else:
                break
        self.strings_at = self.table(DT_STRTAB) or 0
        if (needed or self.tags) and not self.strings_at:
            raise ElfError("malformed", "no string table")
        self.needed = tuple(self._text(self.strings_at + name) for name in needed)
        self.soname = self._tag_text(DT_SONAME) or ""
        # None where the tag is absent: even an empty RUNPATH switches RPATH off.
        self.rpath, self.runpath = self._tag_text(DT_RPATH), self._tag_text(DT_RUNPATH)
        self.skips_default_folders = bool(self.tags.get(DT_FLAGS_1, 0) & _DF_1_NODEFLIB)

    def _tag_text(self, tag: int) -> str | None:
        return self._text(self.strings_at + self.tags[tag], _LONGEST_SEARCH_PATH) if tag in self.tags else None

    @property
    def interpreter(self) -> str:
        """The dynamic loader that an executable asks for."""
        return next((self._text(segment[2]) for segment in self._segments if segment[0] == _PT_INTERP), "")

    @property
    def wants_executable_stack(self) -> bool:
        return any(segment[0] == _PT_GNU_STACK and segment[1] & _PF_X for segment in self._segments)

    def _chain(self, layout: struct.Struct, offset: int | None) -> Iterator[tuple[int, tuple[Any, ...]]]:
        """Version records, each of which ends with the distance to the next."""
        for _ in range(_MOST_ENTRIES):
            if offset is None:
                return
            fields = self.record(layout, offset)
            yield offset, fields
            offset = offset + fields[-1] if fields[-1] else None
        raise ElfError("malformed", "a version list has no end")

    @functools.cached_property
    def needed_versions(self) -> dict[int, tuple[str, str, bool]]:
        """By the index that symbols carry: the library, the version, and whether the need is weak."""
        found = {}
        count = 0
        for offset, (file, first, _) in self._chain(_VERNEED, self.table(DT_VERNEED)):
            library = self._text(self.strings_at + file)
            for _, (flags, index, name, _) in self._chain(_VERNAUX, offset + first):
                found[index & 0x7FFF] = (library, self._text(self.strings_at + name), bool(flags & _VER_FLG_WEAK))
                count += 1
            if count > _MOST_ENTRIES:
                raise ElfError("malformed", "a version list has no end")
        return found

    @functools.cached_property
    def defined_versions(self) -> dict[int, str]:
        """By the index that symbols carry. The entry that only names the file is left out."""
        return {
            index & 0x7FFF: self._text(self.strings_at + self.record(_WORD, offset + first)[0])
            for offset, (flags, index, first, _) in self._chain(_VERDEF, self.table(DT_VERDEF))
            if not flags & _VER_FLG_BASE
        }

    def section_range(self, name: str) -> tuple[int, int] | None:
        """The start and end in `data` of a named section; None where there is none."""
        if not self._sections_at or not self._section_count:
            return None
        if self._sections_at + self._section_count * _SECTION.size > self.size:
            raise ElfError("truncated")
        if self._section_size != _SECTION.size or self._names_section >= self._section_count:
            raise ElfError("malformed", "section headers")
        sections = list(self.records(_SECTION, self._sections_at, self._section_count))
        names_at, wanted = sections[self._names_section][2], name.encode() + b"\0"
        for name_at, kind, offset, size in sections:
            start = names_at + name_at
            if kind != _SHT_NOBITS and start < self.size and self.data[start : start + len(wanted)] == wanted:
                if offset + size > self.size:
                    raise ElfError("truncated")
                return offset, offset + size
        return None

    def section(self, name: str) -> memoryview | None:
        """A named section's bytes, such as `.nv_fatbin`, without a copy; None where there is none."""
        found = self.section_range(name)
        return memoryview(self.data)[found[0] : found[1]] if found else None
