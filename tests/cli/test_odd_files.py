"""Files that cannot be read, never end, or are written in an unusual way."""

import codecs
import json
import os
import shutil
import sys
import threading
from pathlib import Path

import pytest

from envcheck.checker import Request, assess, take_snapshot
from tests.support.environments import Environment, pyenv_python
from tests.support.snapshots import MATRICES, alarms

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs FIFOs, devices and Linux's permissions")
ENVCHECK = str(Path(sys.executable).with_name("envcheck"))
ENDLESS = pytest.mark.parametrize("make", [os.mkfifo, lambda path: os.symlink("/dev/zero", path)], ids=["fifo", "zero"])


def bounded(env, *arguments):
    """With a gigabyte and half a minute, so that a failure harms nothing else."""
    command = ["sh", "-c", 'ulimit -v 1000000; exec timeout 30 "$@"', "sh", ENVCHECK, *arguments]
    return env.run(*command)


@ENDLESS
def test_an_endless_file_in_the_environment_is_passed_over(env, make):
    env.add("sound", "1.0")
    env.add("odd", "1.0")
    names = ("METADATA", "RECORD", "WHEEL", "INSTALLER", "entry_points.txt", "direct_url.json", "top_level.txt")
    paths = [env.site / "odd-1.0.dist-info" / name for name in names]
    for path in (*paths, env.site / "old.egg-link", env.prefix / "pip.conf", env.work / "pyproject.toml"):
        path.unlink(missing_ok=True)
        make(path)
    answer = json.loads(bounded(env, "--format", "json").stdout)
    assert [(found["id"], found["packages"]) for found in alarms(answer)] == [("damaged-metadata", ["odd"])]
    assert answer["skipped"] == []


@ENDLESS
@pytest.mark.parametrize("arguments", [["--matrix", "."], ["--from", "odd.toml"], ["explain", "odd.toml"]])
def test_an_endless_file_that_the_user_names_is_refused(env, make, arguments):
    make(env.work / "odd.toml")
    done = bounded(env, *arguments)
    assert done.returncode == 2 and "odd.toml" in done.stderr


@ENDLESS
def test_python_is_not_started_on_an_endless_pth_file(env, make):
    make(env.site / "odd.pth")
    done = bounded(env)
    assert done.returncode == 2 and "odd.pth is a pipe or a device" in done.stderr


def test_a_log_may_come_through_a_named_pipe(env):
    os.mkfifo(env.work / "log")
    text = "ModuleNotFoundError: No module named 'einops'\n"
    threading.Thread(target=(env.work / "log").write_text, args=(text,), daemon=True).start()
    assert "pip install einops" in bounded(env, "explain", "log").stdout


@pytest.mark.parametrize(
    "closed", ["lib", "lib/inner", "lib/inner/code.py", "lib-1.0.dist-info", "lib-1.0.dist-info/RECORD", "../../../own"]
)
def test_what_cannot_be_read_is_skipped_and_the_last_line_says_so(env, closed):
    # Without these capabilities, root is held to a file's permissions like anyone else.
    as_user = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
    if as_user and not (shutil.which("setpriv") and env.run(*as_user, "true").returncode == 0):
        pytest.skip("root can read everything here")
    env.add("lib", "1.0", {"lib/__init__.py": "", "lib/inner/code.py": ""})
    env.add("app", "1.0", requires=["lib==1.0"])
    (env.prefix / "own/src").mkdir(parents=True)
    env.write(env.site / "own.pth", f"{env.prefix}/own/src\n")
    (env.site / closed).chmod(0)
    done = env.run(*as_user, ENVCHECK, "--fail-on", "warning")
    (env.site / closed).chmod(0o700)
    assert done.returncode == 0, done.stdout + done.stderr
    assert f"may not read {os.path.normpath(env.site / closed)}" in done.stdout
    assert "incomplete" in done.stdout.splitlines()[-1] and "No problems found" not in done.stdout


def steps_to_check(env, count):
    """Calls and lines run: unlike time, the count is the same on a busy machine."""
    for number in range(count):
        metadata = (f"Name: p{number}\nVersion: 1.0\nRequires-Dist: q{number}\n", "")[number % 2]
        env.write(env.site / f"p{number}-1.0.dist-info/METADATA", metadata)
        env.write(env.site / f"p{number}-1.0.dist-info/RECORD", f"p{number}/__init__.py,sha256=x,5000\n")
        env.write(env.site / f"p{number}/left.py", "")
        env.write(env.site / f"~{number}-1.0.dist-info/METADATA", f"Name: r{number}\nVersion: 1.0\n")
    steps = 0

    def trace(*_):
        nonlocal steps
        steps += 1
        return trace

    earlier = sys.gettrace()
    sys.settrace(trace)
    try:
        result = assess(take_snapshot(Request(str(env.python)), MATRICES, env.variables, ["layout"]), MATRICES)
    finally:
        sys.settrace(earlier)
    assert len(result.findings) >= 2 * count
    return steps


def test_work_grows_in_step_with_the_damaged_packages(env, monkeypatch):
    monkeypatch.setattr("envcheck.probes.collect.spare_cores", lambda: 0)
    _, few, some, many = (steps_to_check(env, count) for count in (2, 2, 62, 122))
    assert many - some < 1.03 * (some - few)


@pytest.mark.parametrize("minor", ["3.11", "3.13"])
def test_a_pth_file_with_a_byte_order_mark_is_read_as_its_python_reads_it(tmp_path, minor):
    env = Environment(tmp_path, pyenv_python(minor))
    env.write("source/mine.py", "")
    (env.site / "mine.pth").write_bytes(codecs.BOM_UTF8 + os.fsencode(env.work / "source") + b"\r\n")
    is_read = env.run(env.python, "-c", "import mine").returncode == 0
    assert is_read == (minor == "3.13")
    assert ("mine.pth" in json.dumps(env.check()["findings"])) != is_read
    (env.site / "mine.pth").write_bytes(codecs.BOM_UTF8 + b"/absent\n")
    [found] = [found for found in env.check()["findings"] if "mine.pth" in json.dumps(found)]
    env.follow_plan({"plan": found})
    assert (env.site / "mine.pth").read_bytes() == b""


@pytest.mark.parametrize("folder", ["my env's & 环境", "x" * 130, "plain"])
@pytest.mark.parametrize(
    "start",
    ["#!/gone/bin/python", "#!/gone away/bin/python", "#!/bin/sh\n'''exec' '/go ne/python' \"$0\" \"$@\"\n' '''"],
)
def test_the_printed_repair_of_a_script_works_on_any_path(tmp_path, folder, start):
    env = Environment(tmp_path / folder)
    env.add("tool", "1.0", scripts={"tool": "tool:main"})
    script = env.prefix / "bin/tool"
    script.write_text(f"{start}\nfrom __future__ import annotations\nimport sys; print(sys.prefix)\n")
    env.follow_plan(env.check())
    assert env.run(script).stdout == f"{env.prefix}\n"
    assert alarms(env.check()) == []
