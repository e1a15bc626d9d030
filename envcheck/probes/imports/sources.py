"""The files behind modules, and the distributions that they belong to."""

from __future__ import annotations

import mmap
import os
from typing import Iterator, Sequence

from envcheck.formats.files import open_file
from envcheck.formats.python_source import decode_source
from envcheck.formats.versions import normalise_name
from envcheck.probes.imports.finder import Module, ModuleFinder

_LARGEST_SOURCE = 2 << 20
_LARGEST_FILE = 16 << 20
_READ = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)


def _is_word(with_edges: bytes) -> bool:
    return not any(edge.isalnum() or edge == b"_" for edge in (with_edges[:1], with_edges[-1:]))


def is_packed(binary: bytes | mmap.mmap) -> bool:
    """Cython 3.2 and later may compress a module's strings."""
    return binary.find(b"__pyx_") >= 0 and binary.find(b"decompress") >= 0


class Sources(ModuleFinder):
    def exists(self, path: str) -> bool:
        folder, name = os.path.split(path)
        return name in self.listing(folder)

    def content(self, file: str, limit: int = _LARGEST_FILE) -> bytes | None:
        """None where it is over the limit, or cannot be read."""
        archive, inner = self._in_archive(file)
        try:
            if archive:
                return bytes(archive.read(inner[:-1])) if archive.getinfo(inner[:-1]).file_size <= limit else None
            # Without waiting, and only as much as it says it holds: it may be a FIFO or a device.
            descriptor = os.open(file, _READ)
            try:
                size = os.fstat(descriptor).st_size
                return os.read(descriptor, size) if size <= limit else None
            finally:
                os.close(descriptor)
        except Exception:  # a damaged archive raises many kinds
            return None

    def source_content(self, file: str) -> bytes | None:
        """None where it is too large to be a source, or is not text."""
        content = self.content(file, _LARGEST_SOURCE)
        return None if content is None or b"\0" in content else content

    def text(self, file: str) -> str:
        return decode_source(self.source_content(file) or b"")

    def may_spell(self, file: str, name: str) -> bool:
        """Whether a text has the name as a word, or a binary as the end of a string, since strings share their ends."""
        word = name.encode()
        try:
            with open_file(file) as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as content:
                if file.endswith(".so"):
                    return content.find(word + b"\0") >= 0 or is_packed(content)
                start = content.find(word)
                while start >= 0 and not _is_word(content[start - 1 : start + len(word) + 1]):
                    start = content.find(word, start + 1)
                return start >= 0
        except (OSError, ValueError):
            return True

    def sources_below(self, folders: Sequence[str]) -> Iterator[str]:
        """The source files of packages and their subpackages, without tests."""
        for folder in folders:
            for name in self.listing(folder):
                path = os.path.join(folder, name)
                if name.endswith(".py"):
                    yield path
                elif "." not in name and not name.startswith(("test", "__")) and "__init__.py" in self.listing(path):
                    yield from self.sources_below([path])

    def ships(self, owner: str, module: str) -> bool | None:
        """Whether a distribution has such a module in any of its folders. None where its files are not listed."""
        distribution = self._target.installed.get(owner)
        record = self._target.record_text(distribution.metadata_path) if distribution else ""
        if distribution is None or distribution.is_editable or not record:
            return None
        return f"/{module}/" in record or f"/{module}." in record

    def source_file(self, file: str) -> str:
        """Cython and mypyc leave the source beside the compiled module. Empty where there is none."""
        if not file.endswith((".so", ".pyd", ".pyc")):
            return file
        folder, name = os.path.split(file)
        beside = os.path.join(folder, name.partition(".")[0] + ".py")
        return beside if self.exists(beside) else ""

    def owner(self, module: Module) -> str:
        """Its distribution; `python` for the standard library; empty for the user's own code."""
        place = module.file or "".join(module.folders[:1])
        top = module.name.partition(".")[0]
        shippers = self._target.shippers.get(top, [])
        if not place or not (shippers and "-packages" in place):
            if self.is_standard(module):
                return "python"
            shippers = [item for item in shippers if item.is_editable or place.startswith(item.location)]
        if len(shippers) > 1:  # a namespace, such as `google`
            inner = place[len(shippers[0].location) + 1 :]
            shippers = [item for item in shippers if inner in self._target.record_text(item.metadata_path)] or shippers
        return shippers[0].name if shippers else normalise_name(top) if "-packages" in place else ""
