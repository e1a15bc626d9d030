"""`fix` and the project's pins, and the bounds that it leaves behind, with real installers."""

import json
import sys

import pytest

from envcheck.cli.console import Console


@pytest.fixture
def project(tmp_path, monkeypatch):
    folder = tmp_path / "project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


def why_not(answer):
    return "\n".join(obstacle["why"] for obstacle in answer["fix"]["obstacles"])


def undone(env):
    found = json.loads(env.envcheck("--format", "json").stdout)["findings"]
    return [finding for finding in found if finding["id"] == "repair-undone"]


def test_a_found_file_decides_which_side_moves_and_gives_no_index(env, project):
    env.with_broken_pair()
    env.publish("app", "2.0", "from lib import run", requires=["lib"])
    (env.matrix / "breaks.toml").unlink()
    env.know_break("app<2", "lib", ">=2", "lib<2", "app>=2", proof="import app")
    (env.root / "elsewhere").mkdir()
    env.publish("app", "2.0.1", "from lib import run").rename(env.root / "elsewhere/app-2.0.1-py3-none-any.whl")
    (project / "requirements.txt").write_text(f"-f {env.root / 'elsewhere'}\nLib==2.0\nabsent==1\nwhat is this\n")
    done = env.command("--yes")
    assert done.returncode == 0, done.stdout
    assert env.versions() == {"app": "2.0", "lib": "2.0"}
    assert "Keeping the pins in requirements.txt" in done.stdout and "requirements.txt:4: what is this" in done.stdout


@pytest.mark.heavy
def test_a_missing_package_comes_at_the_pin_of_the_file_beside_the_entry(env, project):
    for version in ("0.27.8", "3.0"):
        env.publish("openai", version)
    (project / "src").mkdir()
    (project / "src/requirements.txt").write_text("openai==0.27.8\n")
    (project / "src/main.py").write_text("import openai\n")
    answer = env.fix("--entry", "src/main.py")
    assert env.versions() == {"openai": "0.27.8"}
    assert answer["fix"]["project_files"] == ["src/requirements.txt"]


def test_yes_alone_moves_no_pin_and_says_which_would_have_to(env, project):
    env.with_broken_pair()
    (project / "requirements.txt").write_text("app==1.0\nlib==2.0\n")
    answer = env.fix("-r", "requirements.txt", status=1)
    assert "lib==2.0 (requirements.txt:2) to 1.1.1" in why_not(answer) and "--move-pin lib" in why_not(answer)
    assert env.versions()["lib"] == "2.0" and answer["plan"]["commands"] == []

    answer = env.fix("-r", "requirements.txt", "--move-pin", "LIB")
    moved = {"name": "lib", "range": "==2.0", "file": "requirements.txt", "line": 2, "to": "1.1.1"}
    assert answer["fix"]["moved_pins"] == [moved] and env.works("import app")
    assert (project / "requirements.txt").read_text() == "app==1.0\nlib==2.0\n"

    again = env.fix("-r", "requirements.txt")
    assert again["fix"]["status"] == "unchanged"
    assert "Change that line to lib<2" in again["findings"][0]["advice"]


@pytest.mark.heavy
@pytest.mark.parametrize(("answer", "version"), [("yes", "1.0"), ("no", "2.0")])
def test_it_asks_before_a_pinned_dependent_moves_along(env, project, monkeypatch, answer, version):
    env.with_broken_pair()
    env.publish("plugin", "1.0", requires=["lib<2"])
    env.publish("plugin", "2.0", requires=["lib>=2"])
    env.have("plugin==2.0")
    (project / "requirements.txt").write_text("plugin>=2\n")
    monkeypatch.setattr(Console, "choose", lambda *arguments, **keywords: answer)
    assert "plugin>=2 (requirements.txt:1) to 1.0" in env.command().stdout
    assert env.versions()["plugin"] == version


@pytest.mark.heavy
def test_a_range_that_is_broken_already_binds_only_where_the_file_is_named(env, project):
    env.with_broken_pair()
    env.publish("extra", "1.0")
    (project / "requirements.txt").write_text("lib==1.0\nextra\n")
    assert "does not meet them now" in env.command("--yes").stdout
    assert env.versions() == {"app": "1.0", "lib": "1.1.1"}
    env.fix("-r", "requirements.txt")
    assert env.versions() == {"app": "1.0", "lib": "1.0", "extra": "1.0"}


def test_a_bound_holds_pip_back_warns_when_crossed_and_lapses_with_its_user(env, project):
    env.with_broken_pair()
    kept = env.fix()["fix"]
    assert kept["bounds"] == ["lib<2"]
    upgrade = (sys.executable, "-m", "pip", "--python", env.python, "install", "--upgrade", "lib")
    assert env.run(*upgrade, "-c", kept["bounds_file"]).returncode == 0
    assert env.versions()["lib"] == "1.1.1" and undone(env) == []

    env.have("lib==2.0")
    (finding,) = undone(env)
    # It takes the severity of the broken import that it folds.
    assert (finding["id"], finding["severity"], finding["packages"]) == ("repair-undone", "error", ["lib", "app"])
    assert "'lib<2'" in finding["commands"][-1]

    env.publish("app", "2.0", "from lib import run")
    env.have("app==2.0")
    assert undone(env) == []


def test_undo_forgets_the_bounds_and_leaves_the_file_for_a_pip_that_reads_it(env, project):
    file = env.with_broken_pair().fix()["fix"]["bounds_file"]
    env.fix("--undo", PIP_CONSTRAINT=file)
    with open(file) as lines:
        assert [line for line in lines if not line.startswith("#")] == []
    assert undone(env) == []
