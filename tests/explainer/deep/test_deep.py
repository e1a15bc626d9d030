import os

import pytest

from envcheck.checker import Request, take_snapshot
from envcheck.explainer.deep.trials import run_trials
from envcheck.explainer.log.reader import make_log
from envcheck.rules.facts import Facts
from tests.support.snapshots import MATRICES, alarms


def package(env, name, body, version="1.0", **wheel):
    env.add(name, version, {f"{name}/__init__.py": body}, **wheel)


def test_a_break_that_cannot_be_read_is_found_only_by_importing(env):
    package(env, "back", "globals().update({})\n")
    package(env, "front", "from back import gone\n", requires=["back"])
    assert env.check()["findings"] == []
    (found,) = env.check("--deep")["findings"]
    assert set(found["packages"]) == {"front", "back"}
    assert found["evidence"][0].startswith("ran `import front`: ImportError: cannot import name 'gone'")


def test_a_failure_confirms_the_finding_that_causes_it(env):
    package(env, "back", "")
    for name in ("numpy", "pandas"):
        package(env, name, "from back import new\n", version="9.0", requires=["back>=2"])
    assert [found["severity"] for found in env.check()["findings"]] == ["warning"]
    (found,) = env.check("--deep")["findings"]
    assert (found["id"], found["severity"]) == ("unmet-requirement", "error")


def test_a_crash_is_reported_as_one(env):
    package(env, "front", "import os, signal\nos.kill(os.getpid(), signal.SIGSEGV)\n")
    (found,) = alarms(env.check("--deep"))
    assert found["packages"] == ["front"]
    assert "SIGSEGV" in found["evidence"][0]


@pytest.mark.parametrize(
    ("body", "requires"),
    [
        ("exec('import shortuuid')\n", ['shortuuid; extra == "server"']),
        ("raise ImportError('libcuda.so.1: cannot open shared object file')\n", []),
        ("raise KeyError('DISPLAY')\n", []),
    ],
)
def test_what_says_nothing_against_the_environment_is_a_note(env, body, requires):
    package(env, "front", body, requires=requires)
    assert [found["severity"] for found in env.check("--deep")["findings"]] == ["note"]


def test_a_missing_extra_that_the_linker_also_sees_is_one_finding(env):
    package(env, "front", "import shortuuid\n", requires=['shortuuid; extra == "server"'])
    assert [(found["id"], found["severity"]) for found in env.check("--deep")["findings"]] == [
        ("undeclared-import", "warning")
    ]


def test_the_entrys_imports_are_tried_and_the_entry_is_never_run(env):
    env.add("kit", "1.0", {"kit/__init__.py": "", "kit/lazy.py": "import kit.gone\n"})
    env.write("helper.py", "open('ran', 'w')\nfrom kit import lazy\n")
    env.write("app.py", "open('ran', 'w')\nimport helper\n")
    before = set(env.prefix.rglob("*"))
    assert alarms(env.check("--deep")) == []
    assert alarms(env.check("--deep", "--entry", "app.py"))[0]["packages"][0] == "kit"
    assert not (env.work / "ran").exists()
    assert set(env.prefix.rglob("*")) == before


def test_a_hanging_import_is_ended_and_listed_as_skipped(env):
    package(
        env, "slow", f"import os, time\nopen({str(env.work / 'pid')!r}, 'w').write(str(os.getpid()))\ntime.sleep(99)\n"
    )
    snapshot = take_snapshot(Request(str(env.python)), MATRICES, env.variables, sections=())
    tried = run_trials(Facts(snapshot, MATRICES), env.variables, make_log, timeout=2)
    assert tried.trials.failed == ()
    assert tried.coverage["trials"].reason.values["names"] == ("slow",)
    with pytest.raises(ProcessLookupError):
        os.kill(int((env.work / "pid").read_text()), 0)
