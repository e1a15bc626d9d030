import hashlib
import sys

import pip
import pytest
from packaging.tags import sys_tags
from packaging.version import Version

from tests.support.environments import make_wheel
from tests.support.projects import project_environment
from tests.support.repairs import hashes

heavy = pytest.mark.heavy
TORCH = {"torch/version.py": "__version__ = '2.1.2+cu121'\ncuda = '12.1'\n"}


@pytest.mark.parametrize("installer", ["uv", pytest.param("pip", marks=heavy)])
def test_the_dependencies_are_those_of_the_pins_day_and_the_script_is_never_run(tmp_path, installer):
    with project_environment(tmp_path, installer) as env:
        env.with_drifted_project().release("pip", "20.3", "2020-11-30")
        project = hashes(env.work)
        answer = env.installed()
        assert (answer["date"], answer["proved"][0]) == ("2023-02-01", "import app")
        assert hashes(env.work) == project and list(env.site.glob("lib/__pycache__/*.pyc"))
        assert env.versions() == {"app": "1.0", "lib": "1.1"} and env.runs()
        assert installer == "uv" or all(path.startswith("/files/") for path in env.server.requests[-3:])
        assert env.run(env.prefix / "bin/app").stderr == ""


@heavy
@pytest.mark.parametrize("installer", ["uv", "pip"])
def test_without_dates_on_the_index_the_wheels_tell_their_days(tmp_path, installer):
    with project_environment(tmp_path, installer, serves_dates=False) as env:
        assert env.with_drifted_project().installed()["date"] == "2023-02-01"
        assert env.versions() == {"app": "1.0", "lib": "1.1"} and env.runs()


def test_without_dates_on_the_index_the_shipped_days_hold_a_library_back(tmp_path):
    with project_environment(tmp_path, serves_dates=False) as env:
        for version in ("0.8.2", "0.14.0"):
            env.release("peft", version, "1980-01-01")
        env.write("requirements.txt", "peft\n")
        env.installed("--date", "2024-03-01")
        assert env.versions() == {"peft": "0.8.2"}


@pytest.mark.parametrize("serves_dates", [True, pytest.param(False, marks=heavy)])
def test_a_pin_that_has_no_wheel_has_a_day_too(tmp_path, serves_dates):
    with project_environment(tmp_path, serves_dates=serves_dates) as env:
        env.source_release("pure", "1.0", "2023-02-03")
        env.write("requirements.txt", "pure==1.0\n")
        assert env.installed()["date"] == "2023-02-03"


@heavy
def test_a_dependency_that_needs_a_compiler_gets_a_later_wheel_rather_than_an_ancient_dependent(env):
    env.source_release("native", "1.0", "2025-05-01", tag=str(next(sys_tags())))
    env.release("native", "1.1", "2025-08-01")
    env.release("lib", "0.1", "2015-01-01")
    env.release("lib", "1.0", "2025-05-01", requires=["native"])
    env.release("app", "1.0", "2025-06-01", requires=["lib"])
    env.write("requirements.txt", "app==1.0\n")
    env.installed()
    assert env.versions() == {"app": "1.0", "lib": "1.0", "native": "1.1"}


def test_the_day_holds_back_no_certificates_and_nothing_that_has_no_wheel_of_that_day(env):
    env.with_drifted_project()
    for version, day in (("2022.12.7", "2022-12-07"), ("2025.1.31", "2025-01-31")):
        env.release("certifi", version, day)
    env.release("native", "1.0", "2022-01-01", tag="cp27-cp27mu-manylinux1_x86_64")
    env.release("native", "1.1", "2023-05-01")
    env.release("native", "2.0", "2025-05-01")
    env.installed("certifi", "native")
    assert env.versions() == {"app": "1.0", "lib": "1.1", "certifi": "2025.1.31", "native": "1.1"}


def test_an_installed_release_goes_back_only_where_a_proof_needs_it_and_a_second_install_changes_nothing(env):
    env.with_drifted_project()
    env.release("other", "1.0", "2022-01-01")
    env.release("other", "3.0", "2025-01-01")
    env.have("lib==2.0", "other==3.0")
    env.installed("--write-constraints", "constraints.txt")
    assert env.versions() == {"app": "1.0", "lib": "1.1", "other": "3.0"}
    assert (env.work / "constraints.txt").read_text().splitlines()[1:] == ["app==1.0", "lib==1.1"]
    assert env.installed()["status"] == "unchanged"


@heavy
def test_a_script_that_needs_a_later_release_than_the_pins_day_gets_it(env):
    env.with_drifted_project()
    env.release("late", "1.0", "2022-01-01")
    env.release("late", "1.1", "2023-06-01", "def feature(): pass")
    env.write("main.py", "import app\nfrom late import feature\n")
    env.installed("late")
    assert "late>=1.1 " in (env.prefix / ".envcheck/constraints.txt").read_text()
    assert env.versions() == {"app": "1.0", "lib": "1.1", "late": "1.1"}


def test_an_undeclared_import_is_added_only_from_the_reviewed_table(env):
    env.with_drifted_project()
    for name in ("six", "lookalike"):
        env.release(name, "1.0", "2021-01-01")
    env.write("main.py", "import app, helper\n")
    env.write("helper.py", "import six\nimport lookalike\n")
    answer = env.installed()
    assert answer["added"] == ["six"] and [item["proof"] for item in answer["unproved"]] == ["import lookalike"]
    assert "lookalike" not in env.versions() and not any("lookalike" in path for path in env.server.requests)


def test_the_machines_torch_and_gpu_build_stay(env):
    env.release("torch", "2.1.2", "2023-12-14", files=TORCH)
    env.release("torch", "2.0.0", "2023-03-15")
    make_wheel(env.wheels, "onnxruntime_gpu", "1.16.3", {"onnxruntime/__init__.py": "GPU = 1"})
    env.have("torch==2.1.2", next(env.wheels.glob("onnxruntime_gpu*")))
    env.release("onnxruntime", "1.14.0", "2023-02-10")
    env.release(
        "app", "1.0", "2023-04-01", "import torch\nfrom onnxruntime import GPU", requires=["torch", "onnxruntime"]
    )
    env.write("requirements.txt", "app==1.0\n")
    assert [change["name"] for change in env.installed("--fail-on", "never")["changes"]] == ["app"]


def test_a_companion_that_the_tables_do_not_list_is_left_to_the_installer(env):
    env.release("torch", "2.1.2", "2023-12-14", files=TORCH)
    env.release("torchvision", "0.2.2", "2019-02-28", requires=["torch"])
    env.write("requirements.txt", "torch==2.1.2\ntorchvision==0.2.2\n")
    changes = env.installed("--dry-run")["changes"]
    assert {change["name"]: change["to"] for change in changes} == {"torch": "2.1.2", "torchvision": "0.2.2"}


@heavy
def test_another_torch_is_shown_before_anything_is_fetched_and_brings_its_companion(env):
    for torch, vision, day in (("2.1.2", "0.16.2", "2023-12-14"), ("2.4.1", "0.19.1", "2024-09-04")):
        env.release("torch", torch, day, files={"torch/version.py": f"__version__ = '{torch}+cu121'\ncuda = '12.1'\n"})
        env.release("torchvision", vision, day, requires=[f"torch=={torch}"])
    env.have("torch==2.1.2", "torchvision==0.16.2")
    env.release("app", "1.0", "2024-09-20", "import torch", requires=["torch>=2.4"])
    env.write("requirements.txt", "app==1.0\n")
    planned = env.command("-r", "requirements.txt", "--dry-run")
    assert "cannot run with torch 2.1.2" in planned.stdout and "not proved yet" in planned.stdout, planned.stdout
    env.installed("--fail-on", "never")
    assert env.versions() == {"app": "1.0", "torch": "2.4.1", "torchvision": "0.19.1"}


@heavy
def test_torch_goes_back_where_only_that_cures_a_known_break(env):
    for torch, vision, day in (("2.1.2", "0.16.2", "2023-12-14"), ("2.4.1", "0.19.1", "2024-09-04")):
        env.release("torch", torch, day, files={"torch/version.py": f"__version__ = '{torch}+cu121'\ncuda = '12.1'\n"})
        env.release("torchvision", vision, day, "tool = 1" * (vision < "0.17"), requires=[f"torch=={torch}"])
    env.have("torch==2.4.1", "torchvision==0.19.1")
    env.release("app", "1.0", "2024-01-20", "from torchvision import tool", requires=["torchvision", "other"])
    for version, day in (("1.0", "2023-01-01"), ("1.1", "2023-12-01"), ("1.2", "2024-05-01")):
        env.release("other", version, day)
    env.know_break("app", "torchvision", ">=0.17", "torchvision<0.17")
    env.write("requirements.txt", "app==1.0\ntorchvision>=0.17\n")
    assert env.installed(status=1)["status"] == "refused"
    env.write("requirements.txt", "app==1.0\n")
    planned = env.command("-r", "requirements.txt", "--dry-run")
    assert "cannot run with torch 2.4.1" in planned.stdout, planned.stdout
    assert planned.stderr.count("Proving them") == 2, planned.stderr
    env.installed("--fail-on", "never")
    assert env.versions() == {"app": "1.0", "other": "1.1", "torch": "2.1.2", "torchvision": "0.16.2"}


@heavy
def test_another_packages_range_is_kept_where_it_can_be_and_named_where_not(env):
    env.with_drifted_project()
    env.release("neighbour", "1.0", "2025-02-01", requires=["lib>=2"])
    env.have("neighbour", "lib==2.0")
    env.write("requirements.txt", "app==1.0\nlib<2\n")
    assert env.installed("--fail-on", "never")["unmet"] == [{"package": "neighbour", "requirement": "lib>=2"}]
    env.repair("--undo")
    env.release("neighbour", "0.9", "2022-09-01", requires=["lib"])
    assert env.installed()["unmet"] == [] and env.versions()["neighbour"] == "0.9"


@heavy
@pytest.mark.parametrize("installer", ["uv", "pip"])
def test_extras_hashes_addresses_and_source_releases_are_installed(tmp_path, installer):
    with project_environment(tmp_path, installer) as env:
        env.with_drifted_project()
        env.release("more", "1.0", "2022-01-01")
        env.release("base", "1.0", "2022-01-01", requires=["more; extra == 'all'"], headers=["Provides-Extra: all"])
        direct = make_wheel(env.work / "vendor", "direct", "3.0", requires=["base[all]"])
        env.source_release("pure", "1.0", "2022-01-01")
        digest = hashlib.sha256(next(env.wheels.glob("app-1.0*")).read_bytes()).hexdigest()
        lines = f"app==1.0 --hash=sha256:{{}}\nvendor/{direct.name}\npure\nabsent; python_version < '3'\n"
        env.write("requirements.txt", lines.format("0" * 64))
        assert "ash" in env.installed(status=1)["refusal"]["why"] and env.versions() == {}
        env.write("requirements.txt", lines.format(digest))
        env.installed()
        assert set(env.versions()) == {"app", "lib", "direct", "base", "more", "pure"}


@pytest.mark.parametrize("installer", ["uv", pytest.param("pip", marks=heavy)])
def test_a_pin_without_a_wheel_for_this_python_is_named_with_the_python_that_would_do(tmp_path, installer):
    with project_environment(tmp_path, installer) as env:
        minor = sys.version_info[1] + (1 if sys.version_info[1] < 10 else -1)
        env.with_drifted_project().release("native", "1.0", "2022-01-01", tag=f"cp3{minor}-none-any")
        env.write("requirements.txt", "app==1.0\nnative==1.0\n")
        before = hashes(env.prefix)
        refusal = env.installed(status=1)["refusal"]
        assert refusal["requirements"] == [{"name": "native", "where": "requirements.txt:2"}]
        assert f"installs on Python 3.{minor}" in refusal["ways"][0] and hashes(env.prefix) == before


def test_a_release_whose_metadata_todays_installers_refuse_is_installed_with_its_needs(env):
    env.with_drifted_project().release("old", "1.0", "2023-02-01", "import lib", requires=["lib (>=1.0.*)"])
    env.write("requirements.txt", "old==1.0\n")
    env.write("main.py", "import old\n")
    env.installed()
    assert env.versions() == {"old": "1.0", "lib": "1.1"}


def test_a_package_that_the_index_lacks_is_named(env):
    env.with_drifted_project().write("requirements.txt", "app==1.0\nmisspelt\n")
    refusal = env.installed(status=1)["refusal"]
    assert refusal["requirements"][0]["where"] == "requirements.txt:2" and "spelling" in refusal["ways"][0]


@heavy
@pytest.mark.parametrize("installer", ["uv", "pip"])
def test_a_source_release_that_todays_setuptools_refuses_is_built_with_an_older_one(tmp_path, installer):
    with project_environment(tmp_path, installer) as env:
        env.release("setuptools", "57.5.0", "2021-09-05")
        env.release("setuptools", "75.0.0", "2024-09-15", "raise SystemExit('use_2to3 is invalid.')")
        env.source_release("old", "1.0", "2020-01-01", built_with="setuptools")
        env.write("requirements.txt", "old==1.0\n")
        env.installed()
        assert env.versions() == {"old": "1.0"}


def test_a_missing_system_library_is_named_and_nothing_changes_unless_the_user_insists(env):
    error = "libGL.so.1: cannot open shared object file: No such file or directory"
    env.release("viewer", "1.0", "2023-01-01", f"raise ImportError({error!r})")
    env.write("requirements.txt", "viewer==1.0\n")
    before = hashes(env.prefix)
    refusal = env.installed(status=1)["refusal"]
    assert refusal["requirements"][0]["name"] == "viewer" and "libgl1" in "".join(refusal["ways"])
    assert hashes(env.prefix) == before
    assert env.installed("--allow-unproved")["unproved"][0]["proof"] == "import viewer"


def test_a_sure_break_between_two_pins_tries_no_other_days(env):
    for version, day in (("1.0", "2022-01-01"), ("1.1", "2022-12-01"), ("1.2", "2023-05-01")):
        env.release("other", version, day)
    env.release("lib", "2.0", "2023-01-01")
    env.release("app", "1.0", "2023-01-01", "from lib import tool", requires=["lib", "other"])
    env.know_break("app", "lib", ">=2", "lib<2")
    env.write("requirements.txt", "app==1.0\nlib==2.0\n")
    done = env.command("-r", "requirements.txt", "--yes")
    # The project's day, and the newest releases, which a plain install would get.
    assert (done.returncode, done.stderr.count("Proving them")) == (1, 2), done.stderr


def test_a_name_that_a_pin_lacks_in_a_function_is_listed_without_a_search(env):
    for version, day in (("1.0", "2022-01-01"), ("1.1", "2022-12-01"), ("1.2", "2023-05-01")):
        env.release("other", version, day)
    env.release("app", "1.0", "2023-01-01", requires=["other"])
    env.write("requirements.txt", "app==1.0\n")
    env.write("main.py", "import app\ndef never_called():\n    app.gone()\n")
    done = env.command("-r", "requirements.txt", "--yes")
    assert "app.gone" in done.stdout and done.stderr.count("Fetching") == 1, done.stderr


def test_an_import_that_only_lacks_a_gpu_starts_no_search(env):
    failure = "raise RuntimeError('CUDA Runtime Error: CUDA driver version is insufficient for CUDA runtime version')"
    env.release("kernels", "1.0", "2023-01-01", failure)
    env.write("requirements.txt", "kernels==1.0\n")
    assert [item["proof"] for item in env.installed()["unproved"]] == ["import kernels"]


@pytest.mark.parametrize("installer", ["uv", pytest.param("pip", marks=heavy)])
def test_a_build_that_asks_for_torch_is_lent_the_installed_one(tmp_path, installer):
    if installer == "pip" and Version(pip.__version__) < Version("25.3"):
        pytest.skip("an older pip has no constraints that hold for builds alone")
    with project_environment(tmp_path, installer) as env:
        env.have(make_wheel(tmp_path / "box", "torch", "2.1.2", {"torch/__init__.py": "", **TORCH}))
        env.source_release("restorer", "1.0", "2023-02-03", built_with="torch")
        env.write("requirements.txt", "restorer==1.0\n")
        assert [change["name"] for change in env.installed("--fail-on", "never")["changes"]] == ["restorer"]


def test_a_new_cuda_library_finds_its_neighbour_that_stays(env):
    env.have(make_wheel(env.wheels, "nvidia-link", "1.0", {"nvidia/link/lib/link.so": ""}))
    code = "import os\nos.stat(os.path.join(os.path.dirname(__file__), 'lib/../../link/lib/link.so'))"
    files = {"nvidia/sparse/__init__.py": code, "nvidia/sparse/lib/sparse.so": ""}
    env.release("nvidia-sparse", "1.0", "2023-01-01", files=files)
    env.release("app", "1.0", "2023-02-01", "import nvidia.sparse", requires=["nvidia-sparse"])
    env.write("requirements.txt", "app==1.0\n")
    assert env.installed("--fail-on", "never")["unproved"] == []


def test_a_module_that_the_project_puts_on_its_own_path_is_no_package(env):
    env.with_drifted_project()
    env.write("main.py", "import app\nimport pose.run\n")
    env.write("pose/run.py", "import os, sys\nsys.path.insert(0, os.path.dirname(__file__))\nimport annotator\n")
    env.write("pose/annotator.py", "")
    assert env.installed("--entry", "main.py")["unproved"] == []
