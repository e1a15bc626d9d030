"""Finds the nearest release that has a name by reading wheels, which is cheaper than trying each of them."""

from __future__ import annotations

import functools
import os
from typing import Sequence

from envcheck.fix.resolve.installer import Refused
from envcheck.fix.resolve.search import Candidates, Verdict, nearest_working
from envcheck.fix.resolve.workspace import Fetch, Staged, Workspace
from envcheck.formats.file_names import FileNames, read_file_names
from envcheck.formats.files import read_file
from envcheck.formats.library_names import LibraryNames
from envcheck.formats.python_outline import Outline
from envcheck.formats.python_source import decode_source
from envcheck.model.finding import Finding
from envcheck.rules.facts import Facts


def wanted_names(facts: Facts, finding: Finding, provider: str) -> list[str]:
    """The provider's modules and names, dotted, that the finding says are missing."""
    modules = facts.installed[provider].modules
    names = (subject.name for subject in finding.subjects if subject.kind in ("module", "name"))
    return [name for name in names if "." in name and name.partition(".")[0] in modules]


def _names_in(staged: Staged) -> LibraryNames:
    site = os.path.dirname(staged.metadata_path)
    record = staged.record()

    @functools.lru_cache(maxsize=None)
    def read(path: str) -> FileNames:
        return read_file_names(path, Outline(decode_source(read_file(os.path.join(site, path)))))

    return LibraryNames((entry.path for entry in record if entry.path.endswith((".py", ".pyi", ".so", ".pyd"))), read)


def nearest_with_names(workspace: Workspace, candidates: Candidates, names: Sequence[str], start: int) -> str:
    """The nearest candidate whose files show all the names. Empty where none that was looked at does.

    Nothing is installed or run. The wheels stay unpacked in the scratch folder, for the rehearsal that follows.
    """

    def look(version: str) -> Verdict:
        try:
            release = _names_in(workspace.stage(Fetch(candidates.name, version)))
        except Refused:
            return "same"
        return "works" if all(release.has(*name.rsplit(".", 1)) for name in names) else "same"

    return nearest_working(candidates, look, start)
