"""Real virtual environments and real wheels, and the real command run on them."""

import base64
import hashlib
import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from uv import find_uv_bin

UV = find_uv_bin()
_INHERITED_NOT = ("PYTHONPATH", "LD_LIBRARY_PATH", "CONDA_PREFIX", "PYTEST_CURRENT_TEST")


def make_wheel(folder, name, version, files=None, requires=(), scripts=None, tag="py3-none-any", headers=()):
    """Build a valid wheel. `files` maps paths to text or bytes, and defaults to one package of the same name."""
    stem = f"{name.replace('-', '_')}-{version}"
    contents = dict(
        {f"{name.replace('-', '_')}/__init__.py": f"__version__ = '{version}'\n"} if files is None else files
    )
    metadata = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}", *headers]
    contents[f"{stem}.dist-info/METADATA"] = "\n".join([*metadata, *(f"Requires-Dist: {r}" for r in requires), ""])
    contents[f"{stem}.dist-info/WHEEL"] = f"Wheel-Version: 1.0\nGenerator: test\nRoot-Is-Purelib: true\nTag: {tag}\n"
    if scripts:
        lines = "".join(f"{command} = {target}\n" for command, target in scripts.items())
        contents[f"{stem}.dist-info/entry_points.txt"] = "[console_scripts]\n" + lines
    path = Path(folder) / f"{stem}-{tag}.whl"
    path.parent.mkdir(parents=True, exist_ok=True)
    record = ""
    with zipfile.ZipFile(path, "w") as archive:
        for member, content in contents.items():
            data = content.encode() if isinstance(content, str) else content
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
            record += f"{member},sha256={digest},{len(data)}\n"
            archive.writestr(member, data)
        archive.writestr(f"{stem}.dist-info/RECORD", record + f"{stem}.dist-info/RECORD,,\n")
    return path


def pyenv_python(minor):
    found = sorted(Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv")).glob(f"versions/{minor}.*/bin/python"))
    return str(found[-1]) if found else pytest.skip(f"pyenv has no Python {minor}")


def run_envcheck(*arguments, **options):
    """The installed command, as a user runs it."""
    command = [str(Path(sys.executable).with_name("envcheck")), *map(str, arguments)]
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=300, **options)


class Environment:
    def __init__(self, root, python=sys.executable):
        self.prefix, self.work, self.wheels = root / "venv", root / "work", root / "wheels"
        self.python = self.prefix / "bin" / "python"
        self.work.mkdir(parents=True)
        subprocess.run([UV, "venv", "-q", "--no-project", "-p", python, self.prefix], check=True)
        self.site = next(self.prefix.glob("lib/python*/site-packages"))
        self.variables = {name: value for name, value in os.environ.items() if name not in _INHERITED_NOT}
        self.variables.update(
            VIRTUAL_ENV=str(self.prefix),
            PATH=os.pathsep.join([str(self.prefix / "bin"), str(root / "tools"), os.environ["PATH"]]),
            XDG_STATE_HOME=str(root / "state"),
            # Copies, so that a test may damage a file without reaching uv's cache.
            UV_LINK_MODE="copy",
        )
        (root / "tools").mkdir()
        (root / "tools" / "uv").symlink_to(UV)

    def install(self, *arguments):
        """`uv pip install`, from the configured index."""
        done = self.run(UV, "pip", "install", "-q", *arguments)
        assert done.returncode == 0, done.stderr

    def add(self, name, version, files=None, **wheel):
        """Build a wheel and install it, without its dependencies."""
        make_wheel(self.wheels, name, version, files, **wheel)
        self.install("--no-cache", "--no-deps", "--no-index", "--find-links", self.wheels, f"{name}=={version}")

    def offer_only_own_wheels(self):
        """For a plan that reinstalls what `add` built."""
        self.variables.update(UV_FIND_LINKS=str(self.wheels), UV_OFFLINE="1", UV_NO_CACHE="1")

    def write(self, path, text):
        """Write a file under the work folder, or at an absolute path."""
        file = self.work / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, encoding="utf-8")
        return file

    def run(self, *command, **variables):
        options = {"cwd": self.work, "env": {**self.variables, **variables}, "stdin": subprocess.DEVNULL}
        return subprocess.run(list(map(str, command)), capture_output=True, encoding="utf-8", timeout=300, **options)

    def envcheck(self, *arguments, **variables):
        return run_envcheck(*arguments, cwd=self.work, env={**self.variables, **variables})

    def check(self, *arguments, **variables):
        """The JSON answer of `envcheck check`."""
        done = self.envcheck("check", "--format", "json", *arguments, **variables)
        assert done.returncode in (0, 1), done.stderr
        assert not done.stderr
        return json.loads(done.stdout)

    def follow_plan(self, answer):
        """Paste the plan's commands into a shell."""
        done = self.run("bash", "-ec", "\n".join(answer["plan"]["commands"]))
        assert done.returncode == 0, done.stderr


def place_distribution(env, name, files, requires=(), version="1.0", scripts=None, headers=()):
    """Unpack a wheel into the environment, for tests that need too many to start an installer for each."""
    with zipfile.ZipFile(make_wheel(env.wheels, name, version, files, requires, scripts, headers=headers)) as wheel:
        wheel.extractall(env.site)
