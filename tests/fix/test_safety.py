"""Asking, refusing, being killed and taking back."""

import fcntl
import json
import os
import pty
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from envcheck.cli.main import main
from tests.support.environments import Environment
from tests.support.kills import interrupted
from tests.support.repairs import FixEnvironment, hashes


def on_a_terminal(env, typed, *arguments):
    ours, theirs = pty.openpty()
    os.write(ours, typed.encode())
    command = [Path(sys.executable).with_name("envcheck"), *env.arguments(*arguments)]
    try:
        options = {"stdin": theirs, "capture_output": True, "encoding": "utf-8", "timeout": 120}
        return subprocess.run(command, cwd=env.work, env=env.variables, **options)
    finally:
        os.close(ours)
        os.close(theirs)


@pytest.fixture
def broken(env):
    return env.with_broken_pair()


def test_nothing_changes_without_a_yes(broken):
    before = hashes(broken.prefix)
    planned = broken.command("--dry-run", "--lang", "zh")
    assert planned.returncode == 1 and "lib 2.0 -> 1.1.1" in planned.stdout and "预演" in planned.stdout
    refused = broken.command()
    assert refused.returncode == 2 and "--yes" in refused.stderr
    assert on_a_terminal(broken, "\n").returncode == 1
    assert hashes(broken.prefix) == before
    assert on_a_terminal(broken, "y\n").returncode == 0
    assert broken.works("import app")


def test_after_a_kill_the_next_run_offers_to_finish(broken):
    assert interrupted(broken, "SIGKILL", 4).returncode == -signal.SIGKILL
    broken.wheels.rename(broken.root / "unreachable")
    unattended = broken.command()
    assert unattended.returncode == 2 and "cut short" in unattended.stdout
    assert on_a_terminal(broken, "f\n").returncode == 0
    assert broken.works("import app")
    assert os.listdir(broken.prefix / ".envcheck") == ["fix-1"]


def test_a_second_fix_is_kept_out(broken):
    descriptor = os.open(broken.prefix, os.O_RDONLY)
    fcntl.flock(descriptor, fcntl.LOCK_EX)
    done = broken.command("--yes")
    os.close(descriptor)
    assert done.returncode == 2 and "another `envcheck fix`" in done.stderr


def test_an_unreachable_index_changes_nothing(either_env):
    env = either_env.with_broken_pair()
    before = hashes(env.prefix)
    with socket.socket() as closed:  # bound and not listening, so every connection is refused
        closed.bind(("127.0.0.1", 0))
        index = f"http://user:secret@127.0.0.1:{closed.getsockname()[1]}/simple"
        (env.root / "uv.toml").write_text(f"index-url = {json.dumps(index)}\n")
        settings = {"PIP_NO_INDEX": "0", "PIP_FIND_LINKS": "", "PIP_INDEX_URL": index, "PIP_RETRIES": "1"}
        done = env.command("--yes", UV_HTTP_RETRIES="0", NO_PROXY="127.0.0.1", **settings)
    assert done.returncode == 2 and "could not be reached" in done.stderr and "secret" not in done.stderr
    assert hashes(env.prefix) == before


@pytest.mark.parametrize(
    ("function", "replacement", "words"),
    [
        ("os.access", lambda path, mode, **_: mode != os.W_OK and os.path.exists(path), "cannot write to"),
        ("shutil.disk_usage", lambda path, real=shutil.disk_usage: real(path)._replace(free=1000), "Free some room"),
    ],
)
def test_a_read_only_or_full_environment_is_refused_at_the_start(broken, monkeypatch, function, replacement, words):
    before = hashes(broken.prefix)
    with monkeypatch.context() as patch:
        patch.setattr(function, replacement)
        done = broken.command("--yes")
    assert done.returncode == 2 and words in done.stderr
    assert hashes(broken.prefix) == before


@pytest.mark.parametrize(
    ("arguments", "words"),
    [(["--from", "report.md"], "--from"), (["--undo", "--keep", "x"], "--undo"), (["--log", "absent"], "absent")],
)
def test_bad_usage_is_named(capsys, arguments, words):
    assert main(["fix", *arguments]) == 2
    assert words in capsys.readouterr().err


@pytest.mark.heavy
def test_a_path_with_spaces_and_chinese(tmp_path):
    env = FixEnvironment(tmp_path / "我的 环境").with_broken_pair()
    env.fix()
    assert env.run(env.prefix / "bin/lib").returncode == 0


@pytest.mark.heavy
def test_it_can_replace_its_own_dependency(tmp_path):
    env = Environment(tmp_path)  # with the configured index
    env.install(Path(__file__).parents[2], "packaging==24.0")
    env.add("app", "1.0", requires=["packaging<23.2"])
    done = env.run(env.python, "-m", "envcheck", "fix", "--yes")
    assert done.returncode == 0, done.stderr
    assert list(env.site.glob("packaging-23.1.dist-info"))
    assert env.run(env.python, "-m", "envcheck", "fix", "--undo", "--yes").returncode == 0
    assert list(env.site.glob("packaging-24.0.dist-info"))
