"""What `fix` chooses, with real installers and a local folder of wheels."""

import io
import os
import subprocess
import sys
import tarfile

import pytest

from tests.support.environments import make_wheel, pyenv_python
from tests.support.repairs import FixEnvironment, hashes


def why_not(answer):
    return "\n".join(obstacle["why"] for obstacle in answer["fix"]["obstacles"])


def test_it_repairs_proves_rests_and_undoes_offline(either_env):
    env = either_env.with_broken_pair()
    before = hashes(env.prefix)
    (repair,) = env.fix()["fix"]["repairs"]
    assert [(change["name"], change["from"], change["to"]) for change in repair["changes"]] == [("lib", "2.0", "1.1.1")]
    assert repair["rehearsed"] and repair["proved"]
    assert env.works("import app") and not (env.site / "lib/new.py").exists()
    assert env.run(env.prefix / "bin/lib").returncode == 0
    assert (env.site / "lib-1.1.1.dist-info/INSTALLER").read_text().strip() == env.installer

    repaired = hashes(env.prefix)
    assert env.fix()["fix"]["status"] == "unchanged"
    assert hashes(env.prefix) == repaired

    env.wheels.rename(env.root / "unreachable")
    assert env.fix("--undo")["fix"] == {"status": "undone", "changes": [{"name": "lib", "from": "1.1.1", "to": "2.0"}]}
    assert hashes(env.prefix) == before


@pytest.mark.heavy
@pytest.mark.parametrize(("minor", "pip"), [("3.6", "20.0.2"), ("3.7", "22.0.4"), ("3.8", "20.3.4"), ("3.9", "")])
def test_old_pythons_and_pips_that_have_no_dry_run(tmp_path, minor, pip):
    python = pyenv_python(minor)
    env = FixEnvironment(tmp_path)
    subprocess.run([python, "-m", "venv", "--clear", *([] if pip else ["--without-pip"]), env.prefix], check=True)
    env.site = next(env.prefix.glob("lib/python*/site-packages"))
    if pip:
        subprocess.run([env.python, "-m", "pip", "install", "-q", f"pip=={pip}"], check=True)
    env.have = lambda *pins: [
        env.run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", env.site, pin) for pin in pins
    ]
    env.with_broken_pair()
    env.fix("--python", env.python, PATH=os.devnull)
    assert env.versions()["lib"] == "1.1.1" and env.works("import app")


def test_an_open_range_ends_near_and_within_what_dependents_accept(either_env):
    env = either_env
    for version in ("1.0", "2.0", "2.1", "2.1.1", "2.2", "3.0"):
        env.publish("lib", version, "def tool(): pass" if version >= "2.1" else "", requires=["helper"])
    env.publish("helper", "1.0")
    env.publish("helper", "9.0")
    env.publish("app", "1.0", "from lib import tool", requires=["lib"])
    env.publish("other", "1.0", requires=["lib!=2.1.1"])
    env.have("app==1.0", "lib==1.0", "other==1.0", "helper==1.0")
    env.know_break("app", "lib", "<2", "lib>=2")
    env.fix()
    assert env.versions() == {"app": "1.0", "lib": "2.1", "other": "1.0", "helper": "1.0"}


def test_a_dependent_moves_along_only_where_it_must(either_env):
    env = either_env.with_broken_pair()
    env.publish("plugin", "1.0", requires=["lib<2"])
    env.publish("plugin", "2.0", requires=["lib>=2"])
    env.have("plugin==2.0")
    assert "plugin" in why_not(env.fix("--keep", "Plugin", status=1))
    assert env.versions() == {"app": "1.0", "lib": "2.0", "plugin": "2.0"}
    env.fix()
    assert env.versions() == {"app": "1.0", "lib": "1.1.1", "plugin": "1.0"}


def test_a_release_that_breaks_an_undeclared_use_gives_way_to_the_alternative(env):
    env.with_broken_pair()
    env.publish("app", "1.1", "from lib import run", requires=["lib"])
    env.publish("other", "1.0", "from lib import run", requires=["lib"])
    env.have("other==1.0")
    (env.matrix / "breaks.toml").unlink()
    env.know_break("app<1.1", "lib", ">=2", "lib<2", "app>=1.1", proof="import app")
    env.fix()
    assert env.versions() == {"app": "1.1", "lib": "2.0", "other": "1.0"}


def test_a_release_that_the_rules_refuse_is_passed_over(env):
    env.with_broken_pair()
    env.know_break("app", "lib", ">=1.1,<2", "lib<1.1", proof="")
    env.fix()
    assert env.versions()["lib"] == "1.0"


def test_torch_is_not_pulled_along(env):
    env.publish("torch", "9.1")
    env.publish("torch", "9.2")
    env.publish("lib", "1.0", requires=["torch"])
    env.publish("lib", "2.0", requires=["torch>=9.2"])
    env.publish("app", "1.0", requires=["lib>=2"])
    env.have("app==1.0", "lib==1.0", "torch==9.1")
    assert "torch" in why_not(env.fix())
    assert env.versions() == {"app": "1.0", "lib": "1.0", "torch": "9.1"}


def test_a_change_that_cannot_be_rehearsed_is_rolled_back_when_it_does_harm(env):
    env.publish("torch", "9.1")
    env.publish("torch", "9.2", "def kernel(): pass")
    env.publish("app", "1.0", requires=["torch==9.1"])
    env.publish("other", "1.0", "from torch import kernel", requires=["torch"])
    env.have("app==1.0", "other==1.0", "torch==9.2")
    env.know_break("app", "torch", ">=9.2", "torch==9.1", proof="")
    before = hashes(env.prefix)
    answer = env.fix(status=1)
    assert "other no longer imports" in why_not(answer)
    assert "torch==9.1" not in "".join(answer["plan"]["commands"])
    assert hashes(env.prefix) == before


@pytest.mark.parametrize("keep", [[], ["--keep", "lib"]])
def test_the_search_repairs_a_break_that_no_row_knows(either_env, keep):
    env = either_env
    for minor in range(12):
        env.publish("lib", f"1.{minor}", "def tool(): pass" if 2 <= minor <= 5 else "")
    env.publish("app", "1.0", "from lib import tool", requires=["lib"])
    env.publish("app", "1.1", "from lib import tool", requires=["lib"])
    env.publish("app", "1.2", "import lib", requires=["lib"])
    env.publish("app", "2.0", "import lib", requires=["lib"])
    env.have("app==1.0", "lib==1.11")
    log = env.log_of("import app")
    env.fix("--log", log, *keep)
    assert env.versions() == ({"app": "1.2", "lib": "1.11"} if keep else {"app": "1.0", "lib": "1.5"})
    again = env.fix("--log", log)
    assert again["fix"]["status"] == "unchanged" and not [f for f in again["findings"] if f["severity"] != "note"]


@pytest.mark.parametrize("source", ["log", "deep"])
def test_the_search_repairs_an_import_whose_error_names_nothing(env, source):
    env.publish("lib", "1.0", "def register(kind): pass")
    env.publish("lib", "2.0", "def register(kind): issubclass(kind, int)")
    env.publish("app", "1.0", "import lib\nlib.register('x')", requires=["lib"])
    env.have("app==1.0", "lib==2.0")
    env.fix(*(["--log", env.log_of("import app")] if source == "log" else ["--deep"]))
    assert env.versions() == {"app": "1.0", "lib": "1.0"}


def test_a_guess_is_not_applied_for_failing_in_another_way(env):
    env.publish("lib", "1.0", "def register(kind): return 0")
    env.publish("lib", "2.0", "def register(kind): issubclass(kind, int)")
    env.publish("app", "1.0", "import lib\n1 / lib.register('x')", requires=["lib"])
    env.have("app==1.0", "lib==2.0")
    assert "(1 tried): app, lib" in why_not(env.fix("--log", env.log_of("import app")))
    assert env.versions() == {"app": "1.0", "lib": "2.0"}


def test_an_import_that_wants_a_setting_moves_no_release(env):
    env.publish("app", "1.0")
    env.publish("app", "2.0", "import os\nos.environ['APP_TOKEN']")
    env.have("app==2.0")
    env.fix("--deep", "--log", env.log_of("import app"))
    assert env.versions() == {"app": "2.0"}


def test_a_catalogued_error_with_no_fixed_cure_is_searched_too(env):
    env.publish("protobuf", "3.20.3", "def load(): pass")
    env.publish("protobuf", "4.21.1", "def load(): raise TypeError('Descriptors cannot be created directly.')")
    env.publish("app", "1.0", "import protobuf\nprotobuf.load()", requires=["protobuf"])
    env.publish("app", "1.1", "import protobuf", requires=["protobuf"])
    env.have("app==1.0", "protobuf==4.21.1")
    env.fix("--log", env.log_of("import app"), "--keep", "protobuf")
    assert env.versions() == {"app": "1.1", "protobuf": "4.21.1"}


def test_a_release_published_without_one_of_its_modules_is_left_for_another(env):
    env.publish("lib", "1.0", "import lib.part", files={"lib/part.py": ""})
    env.publish("lib", "1.1", "import lib.part")
    env.have("lib==1.1")
    env.fix("--log", env.log_of("import lib"))
    assert env.versions() == {"lib": "1.0"}


def test_a_release_that_works_through_its_pth_file_is_rehearsed_with_it(env):
    env.publish("lib", "1.0", files={"lib.pth": "import sys, lib; sys.modules['alias'] = lib\n"})
    env.publish("lib", "2.0")
    env.publish("app", "1.0", "import alias", requires=["lib"])
    env.have("app==1.0", "lib==2.0")
    env.know_break("app", "lib", ">=2", "lib<2")
    env.fix()
    assert env.versions() == {"app": "1.0", "lib": "1.0"} and env.works("import app")


REJECTED_BY_PYTHON = """
raise ValueError("mutable default <class 'app.Run'> for field run is not allowed: use default_factory")
"""


@pytest.mark.parametrize("source", ["log", "deep"])
def test_a_package_that_a_newer_python_rejects_is_upgraded(env, source):
    env.publish("app", "1.0", REJECTED_BY_PYTHON)
    env.publish("app", "1.1")
    env.have("app==1.0")
    env.fix(*(["--log", env.log_of("import app")] if source == "log" else ["--deep"]))
    assert env.versions() == {"app": "1.1"}


def test_a_search_goes_on_upwards_from_a_break_that_is_long_cured(env):
    env.publish("lib", "2.0")
    env.publish("app", "3.0", REJECTED_BY_PYTHON, requires=["lib"])
    env.publish("app", "3.1", requires=["lib"])
    env.have("app==3.0", "lib==2.0")
    env.know_break("app>=1,<2", "lib", ">=2", "lib<2", proof="import app")
    env.fix("--log", env.log_of("import app"))
    assert env.versions() == {"app": "3.1", "lib": "2.0"}


def test_a_file_of_zeros_with_the_right_size_is_restored(env):
    env.publish("lib", "1.0", "import lib.part", files={"lib/part.py": "value = 1"})
    env.have("lib==1.0")
    (part,) = env.prefix.rglob("part.py")
    zeros = bytes(part.stat().st_size)
    part.unlink()
    part.write_bytes(zeros)
    env.fix("--log", env.log_of("import lib"))
    assert env.works("from lib.part import value")


def test_a_fault_that_the_first_one_hid_is_repaired_too_and_one_undo_takes_back_both(env):
    for name in ("first", "second"):
        env.publish(name, "1.0", "def tool(): pass")
        env.publish(name, "2.0")
    env.publish("app", "1.0", "from first import tool\nfrom second import tool", requires=["first", "second"])
    env.have("app==1.0", "first==2.0", "second==2.0")
    before = hashes(env.prefix)
    env.fix("--log", env.log_of("import app"))
    assert env.versions() == {"app": "1.0", "first": "1.0", "second": "1.0"}
    env.fix("--undo")
    assert hashes(env.prefix) == before


def test_a_module_is_not_installed_on_its_name_alone(env):
    env.publish("lookalike", "1.0")
    env.fix("--log", env.log_of("import lookalike"), "--fail-on", "never")
    assert env.versions() == {}


def test_a_reinstall_keeps_the_users_own_files_and_spares_the_cache(either_env):
    env = either_env
    env.publish("lib", "1.0", "from lib import part", files={"lib/part.py": "x = 1\n"})
    env.have("lib==1.0")
    (env.site / "lib/__init__.py").unlink()
    (env.site / "lib/weights.bin").write_bytes(b"mine")
    cached = {path: path.read_bytes() for path in (env.root / "cache").rglob("*.py")}
    env.fix()
    assert env.works("from lib import part") and (env.site / "lib/weights.bin").read_bytes() == b"mine"
    assert cached and {path: path.read_bytes() for path in cached} == cached


def test_a_file_damaged_in_the_cache_too_is_fetched_afresh(env):
    env.publish("lib", "1.0", files={"lib/core.so": bytes(5004)})
    env.have("lib==1.0")
    os.truncate(env.site / "lib/core.so", 4096)
    env.fix("--fail-on", "never")
    assert (env.site / "lib/core.so").stat().st_size == 5004


def test_of_overlapping_distributions_the_right_one_is_left_whole(env):
    for name in ("onnxruntime-gpu", "onnxruntime"):
        files = {"onnxruntime/__init__.py": f"NAME = {name!r}\n" * 100, f"onnxruntime/{name.replace('-', '_')}.py": ""}
        make_wheel(env.wheels, name, "1.16.3", files)
        env.have(name)
    before = hashes(env.prefix)
    env.fix()
    assert env.versions() == {"onnxruntime_gpu": "1.16.3"}
    assert sorted(os.listdir(env.site / "onnxruntime")) == ["__init__.py", "onnxruntime_gpu.py"]
    assert env.works("import onnxruntime; assert onnxruntime.NAME == 'onnxruntime-gpu'")
    env.fix("--undo")
    assert hashes(env.prefix) == before


def test_an_egg_makes_way_with_its_line_and_comes_back(env):
    env.with_broken_pair()
    env.run("uv", "pip", "uninstall", "lib")
    egg = env.site / "lib-2.0-py3.egg"
    env.write(egg / "lib/__init__.py", "")
    env.write(egg / "EGG-INFO/PKG-INFO", "Metadata-Version: 1.1\nName: lib\nVersion: 2.0\n")
    env.write(env.site / "easy-install.pth", f"# mine\n./{egg.name}\n")
    before = hashes(env.prefix)
    env.fix()
    assert env.works("import app") and not egg.exists()
    assert (env.site / "easy-install.pth").read_text() == "# mine\n"
    env.fix("--undo")
    assert hashes(env.prefix) == before


def _source_release(env, name, tag):
    """A source release whose own backend hands over a ready wheel with this tag."""
    wheel = make_wheel(env.root / "built", name, "1.0", tag=tag)
    backend = f"""import shutil
def build_wheel(folder, *more, **named):
    shutil.copy({str(wheel)!r}, folder)
    return {wheel.name!r}
"""
    project = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    with tarfile.open(env.wheels / f"{name}-1.0.tar.gz", "w:gz") as archive:
        for member, text in {"backend.py": backend, "pyproject.toml": project}.items():
            entry = tarfile.TarInfo(f"{name}-1.0/{member}")
            entry.size = len(text.encode())
            archive.addfile(entry, io.BytesIO(text.encode()))


@pytest.mark.heavy
def test_only_pure_python_is_built_from_source_unasked(either_env):
    env = either_env
    _source_release(env, "pure", "py3-none-any")
    _source_release(env, "native", f"py3-none-linux_{os.uname().machine}")
    env.publish("app", "1.0", requires=["pure", "native"])
    env.have("app==1.0")
    assert "--allow-build" in why_not(env.fix(status=1))
    assert set(env.versions()) == {"app", "pure"}
    env.fix("--allow-build")
    assert set(env.versions()) == {"app", "pure", "native"}


def test_the_users_file_is_edited_only_when_asked(env):
    env.publish("eventlet", "0.36.1", "def monkey_patch(): pass")
    env.publish("trio", "0.24.0")
    env.have("eventlet", "trio")
    original = b'#!/usr/bin/env python\r\n"""Doc."""\r\nimport eventlet\r\neventlet.monkey_patch()\r\nimport trio\r\n'
    app = env.work / "app.py"
    app.write_bytes(original)
    done = env.command("--yes", "--entry", app)
    assert done.returncode == 1 and "+import trio" in done.stdout and "--edit-source" in done.stdout
    assert app.read_bytes() == original
    env.fix("--entry", app, "--edit-source")
    edited = app.read_bytes()
    assert edited.startswith(b'#!/usr/bin/env python\r\n"""Doc."""\r\n') and edited.count(b"\n") == edited.count(
        b"\r\n"
    )
    assert edited.index(b"import trio") < edited.index(b"eventlet.monkey_patch()")
    env.fix("--undo")
    assert app.read_bytes() == original


def _simple_index(folder, *wheels):
    for wheel in wheels:
        page = folder / wheel.name.partition("-")[0] / "index.html"
        page.parent.mkdir(parents=True, exist_ok=True)
        with open(page, "a") as file:
            file.write(f'<a href="{wheel.as_uri()}">{wheel.name}</a>\n')
    return folder.as_uri()


@pytest.mark.skipif(sys.version_info >= (3, 12), reason="torch 2.1 was not built for this Python")
def test_a_companion_comes_from_the_index_of_torchs_own_build(either_env):
    env = either_env
    env.publish("torch", "2.1.2+cu118", files={"torch/version.py": "__version__ = '2.1.2+cu118'\ncuda = '11.8'\n"})
    env.publish("torchvision", "0.15.1+cu118", requires=["torch==2.0.0"])
    env.have("torch", "torchvision")
    ops = {"torchvision/__init__.py": ""}
    main = _simple_index(env.root / "main", make_wheel(env.root, "torchvision", "0.16.2", ops, ["torch==2.1.2"]))
    _simple_index(env.root / "whl/cu118", make_wheel(env.root, "torchvision", "0.16.2+cu118", ops, ["torch==2.1.2"]))
    (env.root / "uv.toml").write_text(f'index-url = "{main}"\n')
    settings = {"PIP_NO_INDEX": "0", "PIP_FIND_LINKS": "", "PIP_INDEX_URL": main}
    env.fix(ENVCHECK_TORCH_INDEX=(env.root / "whl").as_uri(), **settings)
    assert env.versions() == {"torch": "2.1.2+cu118", "torchvision": "0.16.2+cu118"}


def test_a_cpu_torch_is_never_swapped_in(env):
    env.publish("torch", "9.1+cpu")
    env.publish("torch", "9.2", files={"torch/version.py": "__version__ = '9.2+cu121'\ncuda = '12.1'\n"})
    env.publish("app", "1.0", requires=["torch==9.1"])
    env.have("app", "torch==9.2")
    assert "CPU build" in why_not(env.fix())
    assert env.versions()["torch"] == "9.2"
