"""What importlib_metadata reads of a dist-info or egg-info folder: all but the headers and RECORD."""

from __future__ import annotations

import json
import re
from types import SimpleNamespace
from typing import Callable, NoReturn
from urllib.parse import unquote

import importlib_metadata


class MetadataFolder(importlib_metadata.Distribution):
    """Read through a function, since the folder may be inside a zipped egg. A damaged file counts as absent."""

    def __init__(self, read: Callable[[str], bytes]) -> None:
        self._read = read

    def read_text(self, filename: str) -> str | None:
        return self._read(filename).decode("utf-8", "replace") or None

    def locate_file(self, path: object) -> NoReturn:
        raise NotImplementedError

    def console_scripts(self) -> dict[str, str]:
        try:
            scripts = [point for point in self.entry_points if point.group == "console_scripts"]
        except (TypeError, ValueError):
            return {}
        return {script.name: script.value.partition("[")[0].strip() for script in scripts}

    def egg_requirements(self) -> list[str]:
        """requires.txt, with its `[extra:marker]` sections, as Requires-Dist lines."""
        return (self.requires or []) if self._read("PKG-INFO") else []

    def direct_source(self) -> tuple[str, bool]:
        """Where a direct install came from (PEP 610), without credentials, and whether it is editable."""
        text = self.read_text("direct_url.json")
        if not text:
            return "", False
        try:
            # Not `self.origin`: a cluster's node may have only the standard library's class, which gained it in 3.13.
            origin = json.loads(text, object_hook=lambda d: SimpleNamespace(**d))
            if origin.url.startswith("file://"):
                is_editable = getattr(getattr(origin, "dir_info", None), "editable", None) is True
                return re.sub(r"^/(?=[A-Za-z]:)", "", unquote(origin.url[len("file://") :])), is_editable
            return re.sub(r"(?<=//)[^/]*@|[?#].*", "", origin.url), False
        except (ValueError, TypeError, AttributeError, RecursionError):
            return "", False
