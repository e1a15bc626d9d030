"""Scratch environments of real wheels, each as it would have been resolved on a given day."""

from __future__ import annotations

import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from typing import Callable, Sequence

from packaging.utils import canonicalize_name
from packaging.version import Version

PROOF_TIMEOUT_S = 600


class Uninstallable(Exception):
    """uv cannot resolve or install what was asked for."""


@dataclass(frozen=True)
class Outcome:
    passed: bool
    output: str

    @property
    def last_line(self) -> str:
        lines = self.output.strip().splitlines() or [""]
        errors = [line for line in lines if re.match(r"[\w.]*(Error|Exception)\b", line)]
        return (errors or lines)[-1]


def _call(command: Sequence[str], stdin: str = "") -> str:
    variables = {**os.environ, "UV_PYTHON_DOWNLOADS": "never", "DS_BUILD_OPS": "0"}
    done = subprocess.run(command, input=stdin, env=variables, capture_output=True, text=True, check=False)
    if done.returncode:
        raise Uninstallable(" ".join(done.stderr.split()))
    return done.stdout


def pins_of(lock: str) -> dict[str, str]:
    found = re.findall(r"^([\w.-]+)==(\S+)", lock, re.MULTILINE)
    return {canonicalize_name(name): version for name, version in found}


class Scratch:
    """Resolves with uv and runs code in the result. Answers are kept in `folder` for later runs."""

    def __init__(self, folder: Path, sdists: Sequence[str]) -> None:
        self._folder = folder
        (folder / "answers").mkdir(parents=True, exist_ok=True)
        self._sdists = set(sdists)

    def _compile(self, arguments: Sequence[str], requirements: str) -> str:
        """Wheels only, so that nothing compiles for an hour, but for those of `sdists` that have none."""
        command = ["uv", "pip", "compile", "-q", "-", "--only-binary", ":all:", *arguments]
        allowed = set(self._sdists)
        while True:
            try:
                return _call(command, requirements)
            except Uninstallable as error:
                lacking = allowed.intersection(re.findall(r"([\w-]+)\S* ha(?:s|ve) no usable wheels", str(error)))
                if not lacking:
                    raise
                allowed -= lacking
                command += [f"--no-binary={name}" for name in sorted(lacking)]

    def _remember(self, question: object, compute: Callable[[], str]) -> str:
        digest = hashlib.sha256(repr(question).encode()).hexdigest()
        path = self._folder / "answers" / digest
        if not path.exists():
            path.write_text(compute(), encoding="utf-8")
        return path.read_text(encoding="utf-8")

    def releases(self, name: str) -> list[Version]:
        """Final releases, oldest first."""

        def ask() -> str:
            command = [sys.executable, "-m", "pip", "index", "versions", name]
            # pip hides releases with no file for the interpreter, so ask for an old and a new one.
            answers = []
            for python in ("3.8", "3.12"):
                try:
                    flags = ["--ignore-requires-python", "--python-version", python]
                    answers.append(_call(command + flags))
                except Uninstallable:
                    continue
            if not answers:
                raise Uninstallable(f"pip finds no release of {name}")
            return ", ".join(re.findall(r"Available versions: (.*)", "\n".join(answers)))

        listed = self._remember(("releases", name, date.today()), ask).split(", ")
        return sorted({Version(text) for text in listed if re.fullmatch(r"[\d.]+(post\d+)?", text)})

    def published(self, pin: str, python: str) -> date | None:
        """The day by which `pin` had a file for this Python, or None if it never had."""

        def ask() -> str:
            try:
                return self._compile(["--no-deps", "--format", "pylock.toml", "-p", python], pin)
            except Uninstallable as error:
                if "No solution found" in str(error):
                    return ""
                raise

        answer = self._remember(("published", pin, python, pin.split("==")[0] in self._sdists), ask)
        days = re.findall(r"upload-time = (\d{4}-\d\d-\d\d)", answer)
        return date.fromisoformat(max(days)) if days else None

    def resolve(
        self,
        requirements: Sequence[str],
        python: str,
        day: date,
        *,
        forced: Sequence[str] = (),
        keeping: str = "",
        flags: Sequence[str] = (),
    ) -> str:
        """Pins as of `day`. `forced` overrules metadata; the pins in `keeping` move only if they must."""
        with tempfile.TemporaryDirectory() as folder:
            lock, overrides = Path(folder, "lock.txt"), Path(folder, "overrides.txt")
            lock.write_text(keeping, encoding="utf-8")
            overrides.write_text("\n".join(forced), encoding="utf-8")
            command = ["--no-header", "--no-annotate"]
            command += ["-p", python, "-o", str(lock), "--overrides", str(overrides)]
            command += ["--exclude-newer", str(day + timedelta(days=1))]
            self._compile([*command, *flags], "\n".join(requirements))
            return lock.read_text(encoding="utf-8")

    def run(self, lock: str, python: str, code: str, flags: Sequence[str] = ()) -> Outcome:
        answer = self._remember(("run", lock, python, code), lambda: json.dumps(self._run(lock, python, code, flags)))
        return Outcome(*json.loads(answer))

    def _run(self, lock: str, python: str, code: str, flags: Sequence[str]) -> tuple[bool, str]:
        # One environment for each torch build: relinking and recompiling torch is the main cost.
        venv = self._folder / f"py{python}-torch{pins_of(lock).get('torch', '')}"
        if not venv.exists():
            _call(["uv", "venv", "-q", "-p", python, str(venv)])
        _call(["uv", "pip", "sync", "-q", "-", "-p", str(venv), *flags], lock)
        with tempfile.TemporaryDirectory() as home:
            variables = {
                "PATH": f"{venv / 'bin'}{os.pathsep}{os.defpath}",
                "HOME": home,
                "TMPDIR": home,
                "LANG": "C.UTF-8",
                "HF_HUB_OFFLINE": "1",
                "GRADIO_ANALYTICS_ENABLED": "False",
                "NO_ALBUMENTATIONS_UPDATE": "1",
                "OMP_NUM_THREADS": "1",
                "PYTHONPYCACHEPREFIX": str(self._folder / "bytecode"),
            }
            try:
                done = subprocess.run(
                    [str(venv / "bin" / "python"), "-c", code],
                    cwd=home,
                    env=variables,
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    text=True,
                    errors="replace",
                    timeout=PROOF_TIMEOUT_S,
                    check=False,
                )
            except subprocess.TimeoutExpired as error:
                raise Uninstallable(f"the proof ran past {PROOF_TIMEOUT_S} s") from error
        return done.returncode == 0, done.stdout
