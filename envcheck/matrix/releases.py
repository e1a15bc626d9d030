"""The release tables: what published metadata says about each release of a tracked package."""

from typing import Dict, Mapping, NamedTuple, Tuple

from envcheck.formats.versions import is_valid_name
from envcheck.matrix.store import Matrices
from envcheck.model.codec import decode


class Release(NamedTuple):
    date: str = ""
    python: str = ""
    wheels: Tuple[str, ...] = ()
    glibc: str = ""
    # Of the build that the main index serves.
    cuda: str = ""
    pins: Mapping[str, str] = {}


def releases(matrices: Matrices, name: str) -> Dict[str, Release]:
    """A package's releases by version; empty where it is not tracked."""
    table = {}
    for file, document in matrices.layers(f"releases/{name}.toml") if is_valid_name(name) else ():
        for version, entry in document.get("releases", {}).items():
            table[version] = decode(Release, entry, f"{file}: {version}", allow_unknown_keys=True)
    return table
