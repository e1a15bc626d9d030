"""The dynamic symbols of an ELF file: what it asks for, and by hash look-up what it defines."""

from __future__ import annotations

import operator
import struct
from typing import Container, Iterator

from envcheck.formats.elf import DT_GNU_HASH, DT_HASH, DT_STRSZ, DT_SYMTAB, DT_VERSYM, Elf, ElfError

_SYMBOL = struct.Struct("<IBxH16x")
_GNU_HEADER = struct.Struct("<IIII")
_SYSV_HEADER = struct.Struct("<II")
_HALF, _WORD, _BLOOM = struct.Struct("<H"), struct.Struct("<I"), struct.Struct("<Q")
_LOCAL, _GLOBAL = 0, 1
_HIDDEN = 0x8000
_LONGEST_CHAIN = _LONGEST_NAME = 1 << 16
_POWERS = [1]
PREFIX_LENGTH = 7


def gnu_hash(name: bytes) -> int:
    """Times 33 and add, from 5381, as a sum of products, which keeps the loop out of Python."""
    while len(_POWERS) <= len(name):
        _POWERS.append(_POWERS[-1] * 33 & 0xFFFFFFFF)
    total: int = sum(map(operator.mul, name[::-1], _POWERS), 5381 * _POWERS[len(name)])
    return total & 0xFFFFFFFF


def _sysv_hash(name: bytes) -> int:
    value = 0
    for byte in name:
        value = ((value << 4) + byte) & 0xFFFFFFFF
        value = (value ^ (value >> 24 & 0xF0)) & 0x0FFFFFFF
    return value


class Symbols:
    def __init__(self, elf: Elf) -> None:
        self._elf = elf
        self._symbols_at = elf.table(DT_SYMTAB) or 0
        self._versions_at = elf.table(DT_VERSYM)
        gnu_at = elf.table(DT_GNU_HASH)
        self._is_gnu = gnu_at is not None
        self._buckets = self._count = 0
        if gnu_at is not None:
            # Here `_count` is that of the symbols before the hashed ones, which is where the undefined ones are.
            self._buckets, self._count, self._bloom_words, self._bloom_shift = elf.record(_GNU_HEADER, gnu_at)
            self._bloom_at = gnu_at + _GNU_HEADER.size
            self._buckets_at = self._bloom_at + self._bloom_words * _BLOOM.size
            if not self._bloom_words or self._buckets_at > elf.size:
                raise ElfError("malformed", "hash table")
        else:
            sysv_at = elf.table(DT_HASH)
            if sysv_at is not None:
                self._buckets, self._count = elf.record(_SYSV_HEADER, sysv_at)
            self._buckets_at = (sysv_at or 0) + _SYSV_HEADER.size
        self._chains_at = self._buckets_at + self._buckets * _WORD.size

    def undefined(
        self, skipped_versions: Container[int] = (), skipped_prefixes: Container[bytes] = ()
    ) -> Iterator[tuple[bytes, int]]:
        """The names that must be found, each with its index in `Elf.needed_versions`. Weak ones are left out.

        The prefixes are PREFIX_LENGTH bytes long, and the caller may add to them as it reads.
        """
        elf, count = self._elf, self._count
        if self._is_gnu and count <= 1:
            # A file that defines nothing gets a hash table that says nothing about the rest.
            start, end = elf.section_range(".dynsym") or (0, 0)
            count = (end - start) // _SYMBOL.size
        symbols = elf.records(_SYMBOL, self._symbols_at, count)
        versions = elf.records(_HALF, self._versions_at, count) if self._versions_at else iter([(0,)] * count)
        data, strings_at = elf.data, elf.strings_at
        # Names may overlap in the string table, but not without bound.
        allowance = 4 * min(elf.tags.get(DT_STRSZ, 0), elf.size) + 4096
        for (name_at, info, section), (version,) in zip(symbols, versions):
            if not section and info >> 4 == _GLOBAL and version not in skipped_versions:
                start = strings_at + name_at
                if data[start : start + PREFIX_LENGTH] in skipped_prefixes:
                    continue
                end = data.find(b"\0", start, start + _LONGEST_NAME)
                allowance -= end - start
                if end < start or allowance < 0:
                    raise ElfError("malformed", "symbol names")
                yield data[start:end], version & ~_HIDDEN

    def defines(self, name: bytes, hashed: int, version: str = "") -> bool:
        """Whether the loader would bind a reference to this file. `hashed` is `gnu_hash(name)`."""
        if not self._buckets:
            return False
        if not self._is_gnu:
            return any(self._matches(index, name, version) for index in self._sysv_chain(name))
        record = self._elf.record
        (word,) = _BLOOM.unpack_from(self._elf.data, self._bloom_at + (hashed >> 6) % self._bloom_words * 8)
        if not (word >> (hashed & 63)) & (word >> (hashed >> self._bloom_shift & 63)) & 1:
            return False
        (first,) = record(_WORD, self._buckets_at + hashed % self._buckets * 4)
        if not first or first < self._count:
            return False
        for index in range(first, first + _LONGEST_CHAIN):
            (other,) = record(_WORD, self._chains_at + (index - self._count) * 4)
            if other | 1 == hashed | 1 and self._matches(index, name, version):
                return True
            if other & 1:
                return False
        raise ElfError("malformed", "a hash chain has no end")

    def _sysv_chain(self, name: bytes) -> list[int]:
        chain: list[int] = []
        (index,) = self._elf.record(_WORD, self._buckets_at + _sysv_hash(name) % self._buckets * 4)
        while index:
            if len(chain) > min(self._count, _LONGEST_CHAIN):
                raise ElfError("malformed", "a hash chain has no end")
            chain.append(index)
            (index,) = self._elf.record(_WORD, self._chains_at + index * 4)
        return chain

    def _matches(self, index: int, name: bytes, version: str) -> bool:
        elf = self._elf
        name_at, info, section = elf.record(_SYMBOL, self._symbols_at + index * _SYMBOL.size)
        start = elf.strings_at + name_at
        if not section or info >> 4 == _LOCAL or elf.data[start : start + len(name) + 1] != name + b"\0":
            return False
        if self._versions_at is None:
            return True
        (own,) = elf.record(_HALF, self._versions_at + index * 2)
        if not version:
            # A reference without a version takes the oldest version, or the default one.
            return bool(own & ~_HIDDEN <= 2 or not own & _HIDDEN)
        defined = elf.defined_versions.get(own & ~_HIDDEN)
        return defined == version if defined else not own & _HIDDEN
