"""Where a distribution's metadata leads, and whether this user may follow it there."""

from __future__ import annotations

import os

from envcheck.model.distribution import Kind
from envcheck.probes.target import is_forbidden, read_text


def egg_link_target(path: str) -> str:
    first_line = read_text(path, 4096).partition("\n")[0].strip()
    return os.path.normpath(os.path.join(os.path.dirname(path), first_line))


def forbidden_metadata(kind: Kind, metadata_path: str) -> str:
    """The part of a distribution's metadata that this user may not read, if any."""
    files = ("METADATA", "RECORD") if kind in ("dist-info", "editable") else ("PKG-INFO",)
    first = os.path.dirname(metadata_path) if kind == "egg-zip" else metadata_path
    paths = (first, *(f"{metadata_path}/{name}" for name in files))
    return next((path for path in paths if not os.access(path, os.R_OK) and is_forbidden(path)), "")
