"""Whether a command has changed files that a running kernel has loaded, so that it must be restarted."""

from __future__ import annotations

import glob
import os

from envcheck.model.notebook import KernelState
from envcheck.model.text import first_few, say
from envcheck.notebook.files import FileIdentity, identify
from envcheck.probes.target import read_text
from envcheck.report.document import Block, Paragraph

_NAMES_SHOWN = 8


def _mapped_libraries(pid: int) -> dict[str, str]:
    """Those that no module stands for, such as cuDNN, which torch loads."""
    lines = (line.split(None, 5)[-1] for line in read_text(f"/proc/{pid}/maps").splitlines() if "-packages/" in line)
    return {path: path.rpartition("-packages/")[2].partition("/")[0].partition(".")[0] for path in lines}


class RestartWatch:
    """Made before the command runs. `kernel` is None where what the kernel has loaded cannot be known."""

    def __init__(self, python: str, kernel: KernelState | None) -> None:
        self._prefix = glob.escape(os.path.dirname(os.path.dirname(python)))
        self._is_known = kernel is not None
        self._names = {**_mapped_libraries(kernel.pid), **kernel.files} if kernel else {}
        self._loaded = {path: identify(path) for path in self._names}
        self._installed = self._installed_now()

    def _installed_now(self) -> dict[str, FileIdentity]:
        folders = ("lib/python*/site-packages", "local/lib/python*/dist-packages", "Lib/site-packages")
        entries = (f"{self._prefix}/{folder}/*{end}" for folder in folders for end in ("-info", ".pth", ".egg*"))
        return {path: identify(path) for pattern in entries for path in glob.glob(pattern)}

    def advice(self) -> list[Block]:
        """Nothing where nothing has changed."""
        now = self._installed_now()
        changed = {path for path in {*now, *self._installed} if now.get(path) != self._installed.get(path)}
        names = sorted({self._names[path] for path, was in self._loaded.items() if identify(path) != was})
        if names:
            why = say("notebook.restart.loaded", names=first_few(names, _NAMES_SHOWN))
        elif not changed:
            return []
        elif not self._is_known:
            why = say("notebook.restart.unknown")
        elif any(path.endswith(".pth") for path in changed):
            why = say("notebook.restart.path")
        else:
            return [Paragraph(say("notebook.restart.needless"), "dim")]
        return [
            Paragraph(why, "warning", say("notebook.restart.label")),
            Paragraph(say("notebook.restart.how"), indent=2),
        ]
