"""What a probe is given."""

from __future__ import annotations

import functools
import os
from typing import Mapping

from envcheck.formats.files import read_file
from envcheck.formats.metadata import RecordEntry, parse_record
from envcheck.knowledge.store import Matrices
from envcheck.model.distribution import Distribution, first_copies
from envcheck.model.interpreter import Interpreter
from envcheck.model.text import Text


def read_bytes(path: str, limit: int = -1) -> bytes:
    """A file's content, or nothing where it cannot be read."""
    try:
        return read_file(path, limit)
    except (OSError, ValueError):
        return b""


def read_text(path: str, limit: int = -1) -> str:
    return read_bytes(path, limit).decode("utf-8", "replace")


def list_folder(path: str) -> list[str]:
    """The sorted names in a folder, or none where it cannot be read."""
    try:
        return sorted(os.listdir(path))
    except (OSError, ValueError):
        return []


def modified_at(path: str) -> float:
    """Zero where it cannot be told."""
    try:
        return os.stat(path).st_mtime
    except OSError:
        return 0


def is_forbidden(path: str) -> bool:
    """Whether this user may not read what is there, or may not find out whether anything is."""
    try:
        os.stat(path)
    except PermissionError:
        return True
    except (OSError, ValueError):
        return False
    return not os.access(path, os.R_OK | (os.X_OK if os.path.isdir(path) else 0))


class Target:
    """The environment under inspection, with what several probes need to read only once."""

    def __init__(
        self,
        interpreter: Interpreter,
        environ: Mapping[str, str],
        matrices: Matrices,
        entry: str | None = None,
        root: str = "/",
        expects_gpu: bool = False,
    ) -> None:
        self.interpreter = interpreter
        self.environ = environ
        self.matrices = matrices
        self.entry = entry
        # Where `/sys`, `/proc`, `/dev` and `/etc` are. Tests lay out hardware under another root.
        self.root = root
        # The Snapshot may be judged for a GPU that is not here.
        self.expects_gpu = expects_gpu
        self.distributions: tuple[Distribution, ...] = ()
        # By name, the copy that Python finds first.
        self.installed: dict[str, Distribution] = {}
        # By top-level import name, every copy that ships it.
        self.shippers: dict[str, list[Distribution]] = {}
        # Paths that were passed over because this user may not read them.
        self.forbidden: list[str] = []
        # A probe that could see only part of its section leaves the reason here, under the section's name.
        self.partial: dict[str, Text] = {}
        self._record_texts: dict[str, str] = {}
        self._records: dict[str, list[RecordEntry]] = {}

    def set_distributions(self, distributions: tuple[Distribution, ...]) -> None:
        self.distributions = distributions
        self.installed, self.shippers = first_copies(distributions), {}
        for distribution in distributions:
            for module in distribution.modules:
                self.shippers.setdefault(module, []).append(distribution)

    def is_gone(self, path: str) -> bool:
        """Whether nothing is there. What this user may not look at is not gone, and is noted."""
        if os.path.exists(path):
            return False
        if is_forbidden(path):
            self.forbidden.append(path)
            return False
        return True

    @functools.cached_property
    def conda_records(self) -> dict[str, list[str]]:
        """By conda's name for a package, its records in conda-meta."""
        folder = os.path.join(self.interpreter.base_prefix, "conda-meta")
        records: dict[str, list[str]] = {}
        for name in list_folder(folder):
            records.setdefault(name.rsplit("-", 2)[0], []).append(os.path.join(folder, name))
        return records

    def system_path(self, path: str) -> str:
        return os.path.join(self.root, path.lstrip("/"))

    def record_text(self, metadata_path: str) -> str:
        """RECORD as it stands. Searching this is much cheaper than `record`."""
        if metadata_path not in self._record_texts:
            self._record_texts[metadata_path] = read_text(os.path.join(metadata_path, "RECORD"))
        return self._record_texts[metadata_path]

    def record(self, distribution: Distribution) -> list[RecordEntry]:
        """Its files, relative to its location. Empty for eggs, and for whatever else has no RECORD."""
        path = distribution.metadata_path
        if path not in self._records:
            self._records[path] = parse_record(self.record_text(path))
        return self._records[path]
