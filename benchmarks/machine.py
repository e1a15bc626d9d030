"""A rented machine's environment with a case's project folder, built from real wheels with uv."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Sequence

from benchmarks.cases import Case
from envcheck.formats.versions import normalise_name

PROGRAM = "main.py"
_PYTHON = "3.10"
_TORCH = ("torch==2.5.1", "torchvision==0.20.1", "torchaudio==2.5.1")
# The day on which an image with that torch was built.
_IMAGE_DAY = "2025-01-10"
_TIMEOUT_S = 900
# The programs must not report their use, or look for updates.
_OFFLINE = {
    "BENTOML_DO_NOT_TRACK": "True",
    "DO_NOT_TRACK": "1",
    "DVC_NO_ANALYTICS": "1",
    "HAYSTACK_TELEMETRY_ENABLED": "False",
    "HF_HUB_OFFLINE": "1",
    "MPLBACKEND": "agg",
    "RAGAS_DO_NOT_TRACK": "true",
}


class Unbuildable(Exception):
    """The case's packages cannot be installed here."""


def _base_python() -> str:
    """uv stops at pyenv's shim for a version that is not the active one."""
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    return str(max(pyenv.glob(f"versions/{_PYTHON}.*/bin/python"), default=_PYTHON))


class Machine:
    """Cases take turns at one path, so that the bytecode of the packages that they share is compiled once."""

    def __init__(self, case: Case, scratch: Path, base_python: str = "") -> None:
        self.case = case
        self._base_python = base_python or _base_python()
        self.project = scratch / "project"
        self._prefix = scratch / "venv"
        self.python = str(self._prefix / "bin" / "python")
        dropped = ("PYTHONPATH", "PYTHONDONTWRITEBYTECODE", "LD_LIBRARY_PATH")
        search = [str(self._prefix / "bin"), os.path.dirname(sys.executable), os.environ["PATH"]]
        self.variables = {
            **{name: value for name, value in os.environ.items() if name not in dropped},
            **_OFFLINE,
            "PATH": os.pathsep.join(search),
            "PYTHONPYCACHEPREFIX": str(scratch / "bytecode"),
            "UV_PYTHON_DOWNLOADS": "never",
            "VIRTUAL_ENV": str(self._prefix),
        }

    def run(self, command: Sequence[str]) -> subprocess.CompletedProcess[str]:
        """In the project's folder, with the environment active and no terminal."""
        return subprocess.run(
            ["timeout", str(_TIMEOUT_S), *command],
            cwd=self.project,
            env=self.variables,
            input="",
            capture_output=True,
            text=True,
            errors="replace",
        )

    def _build(self, *arguments: str) -> None:
        done = self.run(["uv", "--quiet", *arguments])
        if done.returncode:
            raise Unbuildable(last_line(done.stderr))

    @property
    def preinstalled(self) -> Sequence[str]:
        return _TORCH if self.case.torch else ()

    def rent(self) -> None:
        """Starts afresh: the project is there, and nothing of it is installed."""
        for folder in (self.project, self._prefix):
            shutil.rmtree(folder, ignore_errors=True)
        self.project.mkdir(parents=True)
        (self.project / "requirements.txt").write_text(f"{self.case.pin}\n", encoding="utf-8")
        (self.project / PROGRAM).write_text(self.case.program, encoding="utf-8")
        self._build("venv", "--python", self._base_python, str(self._prefix))
        day = _IMAGE_DAY if self.case.torch else self.case.day
        self._build("pip", "install", "--exclude-newer", day, "pip", "setuptools", "wheel", *self.preinstalled)

    def install_plainly(self) -> None:
        """What `pip install -r` does on the case's day."""
        self._build("pip", "install", "--exclude-newer", self.case.day, "-r", "requirements.txt", *self.preinstalled)

    def failure(self) -> str:
        """The program's output if it fails, and nothing if it runs."""
        done = self.run([self.python, PROGRAM])
        return f"{done.stdout}{done.stderr}exit status {done.returncode}\n" if done.returncode else ""

    def why_not_repaired(self, pin_may_move: bool = False) -> str:
        """Empty where the program runs, and neither its pin nor the machine's torch has moved."""
        listed = json.loads(self.run(["uv", "pip", "list", "--quiet", "--format", "json"]).stdout)
        installed = {f"{normalise_name(item['name'])}=={item['version']}" for item in listed}
        kept = self.preinstalled if pin_may_move else (self.case.pin, *self.preinstalled)
        lost = [pin for pin in kept if pin not in installed]
        if lost:
            return f"not installed: {', '.join(lost)}"
        failure = self.failure()
        return failure and last_line(failure.rpartition("exit status")[0])


def last_line(output: str) -> str:
    return output.strip().rpartition("\n")[2][:200] or "no output"
