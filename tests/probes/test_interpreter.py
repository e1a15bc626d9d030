import os
import sys

import pytest

from envcheck.checker import Request, take_snapshot
from envcheck.model.errors import InputError
from envcheck.probes.interpreter import find_python, probe_interpreter
from tests.support.eggs import add_egg
from tests.support.environments import Environment, pyenv_python
from tests.support.snapshots import MATRICES


@pytest.mark.parametrize("minor", ["3.6", "3.7", "3.9", "3.13"])
def test_other_pythons_describe_themselves(minor):
    snapshot = take_snapshot(Request(pyenv_python(minor)), MATRICES, sections=("layout",))
    assert snapshot.interpreter.markers["python_version"] == minor
    assert snapshot.interpreter.kind == "system"
    assert "pip" in {distribution.name for distribution in snapshot.distributions}


def test_a_pth_file_that_prints_does_not_spoil_the_answer(env):
    env.write(env.site / "loud.pth", "import sys; print('envcheck:{'); sys.stdout.flush()\n")
    found = probe_interpreter(str(env.python), env.variables)
    assert (found.kind, found.site_packages[0]) == ("venv", str(env.site))


def test_a_hanging_interpreter_is_given_up_on(env):
    env.write(env.site / "hang.pth", "import time; time.sleep(60)\n")
    with pytest.raises(InputError, match=r"did not answer within 0\.3 s"):
        probe_interpreter(str(env.python), env.variables, timeout=0.3)


def test_an_interpreter_that_a_variable_stops_is_still_inspected(env):
    assert probe_interpreter(str(env.python), {**env.variables, "PYTHONHOME": "/no/such"}).broken_by_variables


def test_the_default_is_the_active_environment_and_never_a_private_one(env, tmp_path):
    private = Environment(tmp_path / "private")
    (private.prefix / "pipx_metadata.json").touch()
    assert find_python(None, {"VIRTUAL_ENV": str(env.prefix), "PATH": os.path.dirname(sys.executable)}) == str(
        env.python
    )
    assert find_python(None, {"PATH": f"{private.prefix}/bin:{env.prefix}/bin"}) == str(env.python)
    assert find_python(str(env.prefix), {}) == str(env.python)


def test_distributions_come_in_path_order_with_their_kind_and_owner(env):
    env.add("My.Wheel", "1.0", {"mine/__init__.py": "", "solo.py": ""}, scripts={"go": "mine:main"})
    env.write(env.site / "old-0.1-py3.egg-info", "Name: old\nVersion: 0.1\n")
    add_egg(env, "folder", "2.0", requires="a>=1\n")
    add_egg(env, "zipped", "3.0", zipped=True)
    found = take_snapshot(Request(str(env.python)), MATRICES, env.variables, sections=()).distributions
    assert [(item.name, item.kind, item.installer) for item in found] == [
        ("my-wheel", "dist-info", "uv"),
        ("old", "egg-info", "setuptools"),
        ("folder", "egg", "setuptools"),
        ("zipped", "egg-zip", "setuptools"),
    ]
    assert (found[0].modules, found[0].scripts, found[2].requires) == (("mine", "solo"), {"go": "mine:main"}, ("a>=1",))


def test_torchs_build_is_read_from_its_files_without_importing_it(env):
    version = "__version__ = '2.1.2+cu121'\ncuda: Optional[str] = '12.1'\nhip = None\n"
    env.add("torch", "2.1.2", {"torch/__init__.py": "raise SystemExit\n", "torch/version.py": version})
    (torch,) = take_snapshot(Request(str(env.python)), MATRICES, env.variables, sections=()).distributions
    assert (torch.version, torch.build, torch.cuda) == ("2.1.2", "cu121", "12.1")
