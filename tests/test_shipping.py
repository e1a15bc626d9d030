"""The built products, used outside the checkout as a user gets them."""

import contextlib
import json
import shutil
import subprocess
import sys

import importlib_metadata
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.environments import UV, Environment, pyenv_python
from tests.support.jupyter import Kernel
from tools.build_dist import build_wheel_and_sdist
from tools.build_pyz import ROOT, build_pyz


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return build_wheel_and_sdist(tmp_path_factory.mktemp("dist"))


@pytest.fixture(scope="module")
def pyz(tmp_path_factory):
    return build_pyz(tmp_path_factory.mktemp("pyz") / "envcheck.pyz")


@pytest.fixture(scope="module")
def git_url(tmp_path_factory):
    if not shutil.which("git"):
        pytest.skip("needs git")
    copy = tmp_path_factory.mktemp("git") / "envcheck"
    shutil.copytree(
        ROOT, copy, ignore=shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "tests", "dist", "build")
    )
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    for command in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "copy"]):
        subprocess.run(["git", *command], cwd=copy, check=True)
    return f"git+{copy.as_uri()}"


@pytest.fixture
def broken(env):
    """Needs the matrices and the locale files, as well as the code."""
    env.add("jinja2", "2.11.3")
    env.add("markupsafe", "2.1.5")
    return env


def findings(env, *command, **variables):
    done = env.run(*command, "--format", "json", "--lang", "zh", **variables)
    assert (done.returncode, done.stderr) == (1, "")
    return json.loads(done.stdout)["findings"]


def expected(env):
    found = env.check("--lang", "zh")["findings"]
    assert found[0]["id"] == "known-break"
    return found


def test_from_the_wheel(broken, wheel, tmp_path):
    home = Environment(tmp_path / "home")
    home.install(wheel)
    assert findings(broken, home.prefix / "bin/envcheck") == expected(broken)


def test_from_a_git_url_with_pip(broken, git_url, tmp_path):
    home = Environment(tmp_path / "home")
    home.install("pip")
    assert home.run(home.python, "-m", "pip", "install", "-q", "--no-compile", git_url).returncode == 0
    assert findings(broken, home.python, "-m", "envcheck", "--python", broken.python) == expected(broken)


def test_from_a_git_url_with_uv_tool(broken, git_url, tmp_path):
    places = {"UV_TOOL_DIR": str(tmp_path / "uv-tools"), "UV_TOOL_BIN_DIR": str(tmp_path / "bin")}
    assert broken.run(UV, "tool", "install", "-q", "-p", broken.python, git_url, **places).returncode == 0
    assert findings(broken, tmp_path / "bin/envcheck") == expected(broken)


def test_the_pyz_is_small_and_needs_nothing_of_the_environment_or_a_home(broken, pyz):
    assert pyz.stat().st_size < 4e6
    for name in ("packaging", "rich", "setuptools", "distro", "psutil", "importlib_metadata", "zipp"):
        broken.write(broken.site / name / "__init__.py", "raise SystemError\n" if name != "packaging" else "")
    broken.write(broken.site / "early.pth", "import packaging\n")
    broken.write(broken.site / "charset_normalizer.py", "")
    broken.write(broken.site / "early2.pth", "import charset_normalizer\n")
    (broken.work / "pyproject.toml").write_bytes("# 项目设置\n[tool.envcheck]\n".encode("gbk"))
    # The installers' settings at home shape the plan, so both runs go without one.
    broken.variables.update(dict.fromkeys(("HOME", "XDG_CACHE_HOME", "XDG_STATE_HOME"), "/dev/null"))
    wanted = expected(broken)
    before = set(broken.prefix.parent.rglob("*"))
    assert findings(broken, broken.python, pyz, PYTHONDONTWRITEBYTECODE="1") == wanted
    assert set(broken.prefix.parent.rglob("*")) == before


def test_the_pyz_has_the_data_of_every_command(env, pyz):
    log = env.write("error.log", "RuntimeError: Error 802: system not yet initialized\n")
    assert "cuda-error-802" in env.run(env.python, pyz, "explain", log).stdout
    assert "pillow==" in env.run(env.python, pyz, "suggest", "pillow").stdout
    assert "hidden-copy" in env.run(env.python, pyz, "rules").stdout


def test_the_pyz_has_every_library_that_python_3_8_needs(pyz, tmp_path):
    shutil.unpack_archive(pyz, tmp_path, "zip")
    libraries = list(importlib_metadata.distributions(path=[str(tmp_path), str(tmp_path / "libraries")]))
    old = {"python_version": "3.8", "python_full_version": "3.8.0", "extra": ""}
    required = (Requirement(line) for library in libraries for line in library.requires or ())
    needed = {canonicalize_name(each.name) for each in required if not each.marker or each.marker.evaluate(old)}
    assert needed - {canonicalize_name(library.name) for library in libraries} == {
        "markdown-it-py",
        "psutil",
        "pygments",
    }


def test_the_pyz_on_the_path_is_the_command(broken, pyz):
    shutil.copy(pyz, broken.prefix / "bin/envcheck")
    output = broken.run("envcheck").stdout
    assert str(broken.prefix) in output.splitlines()[0]
    assert "`envcheck fix`" in output


def test_hints_name_the_form_that_was_run_but_a_report_does_not(broken, pyz):
    assert f"`python {pyz} fix`" in broken.run("python", pyz).stdout
    by_module = (sys.executable, "-m", "envcheck", "--python", broken.python)
    assert f"`{sys.executable} -m envcheck fix`" in broken.run(*by_module).stdout
    report = broken.run(*by_module, "report").stdout
    assert "envcheck fix" in report and "-m envcheck" not in report


def test_the_pyz_in_a_kernel_offers_it_none_of_its_libraries(broken, pyz):
    with contextlib.closing(Kernel(broken.work, broken.variables)) as kernel:
        assert kernel.run(f"import runpy; runpy.run_path({str(pyz)!r})").error == "RuntimeError"
        kernel.run(f"import sys, importlib.util; sys.path.insert(0, {str(pyz)!r})\n%load_ext envcheck")
        assert kernel.value("__import__('envcheck').__file__").startswith(str(pyz))
        assert str(pyz) not in kernel.value("importlib.util.find_spec('rich').origin")
        assert "known-break" in kernel.run(f"%envcheck --python {broken.python}").html
        assert kernel.run("__import__('envcheck').check('/no/such')").error.endswith("InputError")
        assert "no interpreter at /no/such" in kernel.value("str(sys.last_value)")


def test_a_docker_build_step_fails_only_for_a_real_fault(env, pyz):
    """The step of docs/docker.md: no GPU here, and the target machine named."""
    env.add(
        "torch", "2.5.1", {"torch/__init__.py": "", "torch/version.py": "__version__ = '2.5.1+cu124'\ncuda = '12.4'\n"}
    )

    def step(*options):
        return env.run(env.python, pyz, *options)

    assert step().returncode == 0
    assert step("--driver", "535.104.05", "--gpu", "A10").returncode == 0
    too_old = ("--driver", "470.82.01", "--gpu", "T4")
    assert step(*too_old).returncode == 1
    rule = json.loads(step(*too_old, "--format", "json").stdout)["findings"][0]["id"]
    env.write("pyproject.toml", f'[tool.envcheck]\nignore = ["{rule}:torch"]\n')
    assert step(*too_old).returncode == 0


@pytest.mark.parametrize("minor", ["2.7", "3.7", "3.8", "3.13"])
def test_the_pyz_on_other_pythons(broken, pyz, minor):
    python = pyenv_python(minor)
    if minor in ("2.7", "3.7"):
        done = broken.run(python, pyz)
        assert (done.returncode, done.stderr.count("\n")) == (2, 1)
        assert "needs Python 3.8" in done.stderr
    else:
        (broken.work / "pyproject.toml").write_bytes("# 项目设置\n[tool.envcheck]\n".encode("gbk"))
        assert findings(broken, python, pyz, "--python", broken.python) == expected(broken)
