"""A scratch virtual environment whose packages are links: to those that stay, and to those that a draft has fetched.

Unlike an overlay it lacks what the draft removes, so both the check and real imports see what the user would get.
"""

from __future__ import annotations

import contextlib
import glob
import os
import shutil
from typing import Collection, Iterable, Sequence

from envcheck.fix.apply.moves import files_under, with_parents
from envcheck.fix.apply.scheme import is_within
from envcheck.fix.apply.steps import FileStep
from envcheck.fix.apply.transaction import outgoing
from envcheck.fix.rehearse.draft import Draft
from envcheck.fix.resolve.metadata_env import MetadataEnv, sites_under
from envcheck.fix.resolve.workspace import Workspace
from envcheck.formats.files import write_lines
from envcheck.probes.target import list_folder

_FOLDER = "trial-env"
# Packages reach these by paths relative to their own.
_SHARED_FOLDERS = ("lib", "share", "include")
_FOUND_BY_PATH = ("torch", "torch/lib", "nvidia", "nvidia/*", "nvidia/*/lib")


class TrialEnv:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        interpreter = workspace.facts.snapshot.interpreter
        env = MetadataEnv(interpreter, os.path.join(workspace.scratch, _FOLDER), workspace.environ)
        self.python, self.prefix, self._site = env.python, env.prefix, env.site
        for name in _SHARED_FOLDERS:
            os.makedirs(os.path.join(env.prefix, name), exist_ok=True)
            for entry in list_folder(os.path.join(interpreter.prefix, name)):
                if not os.path.lexists(link := os.path.join(env.prefix, name, entry)):
                    os.symlink(os.path.join(interpreter.prefix, name, entry), link)

    def show(self, draft: Draft) -> None:
        """Its releases must have been fetched."""
        workspace = self._workspace
        staged = dict.fromkeys(site for fetch in draft.fetches.values() for site in workspace.stage(fetch).sites)
        leaving = set(outgoing(draft, workspace))
        shutil.rmtree(self._site)
        sites = [*staged, *workspace.scheme.sites]
        spread = _folders_of_libraries(sites) if _folders_of_libraries(staged) else []
        _link(sites, self._site, leaving, {*with_parents(leaving), *spread})
        # Such as the OS's packages, behind a system Python's own.
        interpreter = workspace.facts.snapshot.interpreter
        others = (
            entry for entry in interpreter.sys_path if entry.endswith("-packages") and not is_within(entry, self.prefix)
        )
        unlinked = (entry for entry in others if os.path.realpath(entry) not in workspace.scheme.sites)
        write_lines(os.path.join(self._site, "~rest.pth"), unlinked)


def keep_bytecode(workspace: Workspace, steps: Iterable[FileStep]) -> None:
    """Give the packages that these steps added what their proofs compiled, so that the first start need not."""
    added = {step.path for step in steps if step.action == "add"}
    for site in sites_under(workspace.bytecode + os.path.join(workspace.scratch, _FOLDER)):
        for file in files_under(site):
            folder, name = os.path.split(os.path.join(workspace.scheme.site_for(""), os.path.relpath(file, site)))
            # A release that was tried earlier may have had other modules.
            source = os.path.join(folder, name.partition(".")[0] + ".py")
            if os.path.isfile(source) and not added.isdisjoint(with_parents([folder])):
                with contextlib.suppress(OSError):
                    os.makedirs(os.path.join(folder, "__pycache__"), exist_ok=True)
                    os.rename(file, os.path.join(folder, "__pycache__", name))


def _folders_of_libraries(sites: Iterable[str]) -> list[str]:
    """Through a link to one of these, `..` would lead to the fetched wheels alone, and miss those that stay."""
    return [path for site in sites for name in _FOUND_BY_PATH for path in glob.glob(f"{glob.escape(site)}/{name}")]


def _link(folders: Sequence[str], target: str, leaving: Collection[str], merged: Collection[str]) -> None:
    """The first folder that has a file wins. Folders that several have, and the `merged`, are linked file by file."""
    os.mkdir(target)
    entries: dict[str, list[str]] = {}
    for folder in folders:
        for name in list_folder(folder):
            if name != "__pycache__" and os.path.join(folder, name) not in leaving:
                entries.setdefault(name, []).append(os.path.join(folder, name))
    for name, paths in entries.items():
        if os.path.isdir(paths[0]) and (len(paths) > 1 or paths[0] in merged):
            _link(list(filter(os.path.isdir, paths)), os.path.join(target, name), leaving, merged)
        else:
            os.symlink(paths[0], os.path.join(target, name))
