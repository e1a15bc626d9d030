"""From compiled packages in a real environment to findings. Each fault is also shown to be real, by its proof."""

import pytest

from envcheck.checker import assess
from tests.support.binaries import (
    BUILT_HERE,
    SUFFIX,
    add_package,
    binary_alarms,
    for_another_machine,
    library,
    look,
    needs_compiler,
)
from tests.support.snapshots import MATRICES

pytestmark = needs_compiler
OLD_ABI = "_ZN3c105ErrorC2ENS_14SourceLocationESs"
NEW_ABI = "_ZN3c105ErrorC2ENS_14SourceLocationENSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE"
STABLE = "_ZN3c106Device4typeEv"
NUMPY_1 = 'const char *a = "numpy.core._multiarray_umath", *b = "_ARRAY_API";'
NUMPY_2 = NUMPY_1 + 'const char *c = "numpy._core._multiarray_umath";'


def module(path, **options):
    """An extension that Python can really import."""
    init = f"""
        void *PyModule_Create2(void *, int);
        static struct {{ void *head[5]; const char *name, *doc; long size; void *rest[5]; }} definition =
            {{{{(void *)1}}, "{path.stem}", 0, -1}};
        void *PyInit_{path.stem}(void) {{ return PyModule_Create2(&definition, 1013); }}
    """
    return library(path, **{**options, "source": init + options.get("source", "")})


def add_fast(env, extension, name="fast", files=None, **wheel):
    add_package(env, name, {f"{name}/_core{SUFFIX}": extension, **(files or {})}, init="from . import _core\n", **wheel)


def only_alarm(env, **variables):
    """The one finding and its plan, once its proof has failed for real."""
    (alarm,), plan = binary_alarms(env, **variables)
    proof = assess(look(env, **variables), MATRICES).findings[0].proof
    assert env.run(env.python, "-c", proof, **variables).returncode != 0
    return alarm, plan, proof


def add_torch(env, tmp_path):
    """A small torch with the real one's layout. Like the real one, it is what brings its libraries in."""
    core = library(tmp_path / "torch/libc10.so", [STABLE, OLD_ABI])
    extension = module(tmp_path / "torch/_C.so", links=[core], rpath="$ORIGIN/lib")
    files = {"torch/lib/libc10.so": core, f"torch/_C{SUFFIX}": extension}
    add_package(env, "torch", files, "2.1.2", init="from . import _C\n")


def test_what_packages_arrange_for_themselves_is_no_alarm(env, tmp_path):
    add_torch(env, tmp_path)
    names = ("libcuda.so.1", "libplugin.so.3", "libhelper.so.1", "libsaved.so", "libglobal.so")
    driver, plugin, helper, saved, shared = (library(tmp_path / name, [f"f{n}"]) for n, name in enumerate(names))
    files = {
        f"fast/_optional{SUFFIX}": module(tmp_path / "_optional.so", uses=["f1"], links=[plugin]),
        f"fast/_other{SUFFIX}": for_another_machine(plugin.read_bytes()),
        "fast/placeholder.so": b"",
        "fast/lib/libhelper.so.1": helper,
        "fast/lib/libglobal.so": shared,
        "fast.libs/libunused.so": library(tmp_path / "libunused.so", uses=["nothing"], links=[saved]),
    }
    links = [driver, helper, tmp_path / "torch/libc10.so"]
    add_fast(env, module(tmp_path / "_core.so", uses=["f0", "f2", "f4", STABLE], links=links), files=files)
    assert look(env).linkage.checked == 5
    assert binary_alarms(env)[0] == []


def test_a_missing_system_library_is_named_with_its_package(env, tmp_path):
    links = [library(tmp_path / name, ["f"]) for name in ("libportaudio.so.99", "libsox.so.99")]
    add_fast(env, module(tmp_path / "_core.so", links=links))
    alarm, plan, _ = only_alarm(env)
    assert (alarm["id"], alarm["severity"], alarm["packages"]) == ("missing-library", "error", ["fast"])
    assert "libportaudio.so.99, libsox.so.99" in alarm["summary"]
    assert any("libportaudio.so.99" in step for step in plan["manual"])
    assert not look(env).host.package_manager or "sox" in plan["commands"][0]


def test_a_library_that_only_ctypes_loads_is_followed(env, tmp_path):
    wrapped = library(tmp_path / "libboost.so", links=[library(tmp_path / "libabsent.so.1", ["f"])])
    add_package(env, "boost", {"boost/lib/libboost.so": wrapped}, init="import ctypes\n")
    alarm, _, _ = only_alarm(env)
    assert (alarm["id"], alarm["severity"]) == ("missing-library", "warning")


def test_a_deleted_bundled_library_is_reinstalled(env, tmp_path):
    bundled = library(tmp_path / "libjpeg-ab12.so.62", ["f"])
    extension = module(tmp_path / "_core.so", links=[bundled], rpath="$ORIGIN/../fast.libs")
    add_fast(env, extension, files={"fast.libs/libjpeg-ab12.so.62": bundled})
    (env.site / "fast.libs/libjpeg-ab12.so.62").unlink()
    env.offer_only_own_wheels()
    alarm, plan, proof = only_alarm(env)
    assert "fast.libs/libjpeg-ab12.so.62 has been deleted" in alarm["summary"]
    env.follow_plan({"plan": plan})
    assert env.run(env.python, "-c", proof).returncode == 0


@pytest.mark.parametrize(("symbol", "words"), [("_ZN3c104cuda9SetDeviceEi", "another torch"), (NEW_ABI, "CXX11_ABI=1")])
def test_an_extension_for_another_torch_needs_no_metadata(env, tmp_path, symbol, words):
    add_torch(env, tmp_path)
    built_with = library(tmp_path / "other/libc10.so", [STABLE, symbol])
    add_fast(env, module(tmp_path / "_core.so", uses=[STABLE, symbol], links=[built_with]), tag=BUILT_HERE)
    alarm, plan, _ = only_alarm(env)
    assert (alarm["id"], alarm["severity"], alarm["packages"]) == ("undefined-symbol", "error", ["fast", "torch"])
    assert words in alarm["summary"]
    assert symbol in alarm["evidence"][0]
    assert "--no-binary fast" in plan["commands"][0]


def test_a_cuda_extension_beside_a_cpu_torch(env, tmp_path):
    add_torch(env, tmp_path)
    add_fast(env, module(tmp_path / "_core.so", links=[library(tmp_path / "libtorch_cuda.so", ["f"])]))
    alarm, _, _ = only_alarm(env)
    assert "another build of torch" in alarm["summary"]


def test_a_dependency_that_is_too_old_is_one_finding(env, tmp_path):
    add_package(env, "base", {"base/libbase.so": library(tmp_path / "old/libbase.so", ["begin"])})
    built_with = library(tmp_path / "libbase.so", ["begin", "finish"])
    extension = module(tmp_path / "_core.so", uses=["begin", "finish"], links=[built_with], rpath="$ORIGIN/../base")
    add_fast(env, extension, requires=["base>=2"])
    alarm, plan, _ = only_alarm(env)
    assert (alarm["id"], alarm["packages"]) == ("undefined-symbol", ["base", "fast"])
    assert "base>=2" in plan["commands"][0]


@pytest.mark.parametrize("case", ["path", "two entries", "entry is needed", "preload"])
def test_the_corrected_variable_really_works(env, tmp_path, case):
    good = library(tmp_path / "libjit.so.12", versions={"JIT": ["jit_12_1", "jit_12_4"]})
    old, older = (library(tmp_path / name / "libjit.so.12", versions={"JIT": ["jit_12_1"]}) for name in ("a b", "c"))
    links = [good, library(old.with_name("libextra.so"), ["f"])] if case == "entry is needed" else [good]
    extension = module(tmp_path / "_core.so", uses=["jit_12_4"], links=links, runpath="$ORIGIN")
    add_fast(env, extension, files={"fast/libjit.so.12": good})
    variables = {"LD_LIBRARY_PATH": f"/opt/kept:{old.parent}" + (f":{older.parent}" if case == "two entries" else "")}
    if case == "preload":
        variables = {"LD_PRELOAD": str(older), "LD_LIBRARY_PATH": "/opt/kept"}
    alarm, plan, _ = only_alarm(env, **variables)
    assert alarm["id"] == "shadowed-library"
    assert str((older if case == "preload" else old).parent) in alarm["summary"]
    script = "\n".join([*plan["commands"], "python -c 'import fast'", "echo $LD_LIBRARY_PATH"])
    done = env.run("bash", "-ec", script, **variables)
    assert (done.returncode, "/opt/kept" in done.stdout) == (0, True), done.stderr


def test_an_old_drivers_own_libcuda_is_no_shadow(env, tmp_path):
    """Taking its folder off the path would hide the fault from the model, and the GPU from everything."""
    for name in ("new", "driver"):
        (tmp_path / name).mkdir()
    new = library(tmp_path / "new/libcuda.so.1", source="void cuTensorMapEncodeTiled(void) {}")
    library(tmp_path / "driver/libcuda.so.1", source="void cuInit(void) {}")
    add_fast(env, module(tmp_path / "_core.so", uses=["cuTensorMapEncodeTiled"], links=[new]))
    alarm, plan, _ = only_alarm(env, LD_LIBRARY_PATH=str(tmp_path / "driver"))
    assert (alarm["id"], plan["commands"]) == ("undefined-symbol", [])


@pytest.mark.parametrize(
    ("name", "version", "rule"),
    [("libm.so.6", "GLIBC_2.99", "glibc-too-old"), ("libstdc++.so.6", "GLIBCXX_3.4.99", "libstdcxx-too-old")],
)
def test_a_runtime_that_is_too_old(env, tmp_path, name, version, rule):
    future = library(tmp_path / name, versions={version: ["future"]})
    add_fast(env, module(tmp_path / "_core.so", uses=["future"], links=[future]))
    alarm, _, _ = only_alarm(env)
    assert (alarm["id"], alarm["severity"], alarm["packages"]) == (rule, "error", ["fast"])
    assert version.partition("_")[2] in alarm["summary"]


@pytest.mark.parametrize("case", ["python", "machine", "cut", "symbol"])
def test_a_file_that_is_wrong_in_itself(env, tmp_path, case):
    content = module(tmp_path / "_core.so", uses=["_PyGone_Away"] if case == "symbol" else []).read_bytes()
    suffix = ".cpython-35m-x86_64-linux-gnu.so" if case == "python" else SUFFIX
    content = {"machine": for_another_machine(content), "cut": content[:3000]}.get(case, content)
    add_package(env, "fast", {f"fast/_core{suffix}": content}, init="from . import _core\n")
    alarm, plan, _ = only_alarm(env)
    expected = {"cut": "truncated-binary", "symbol": "undefined-symbol"}.get(case, "wrong-binary")
    assert (alarm["id"], alarm["severity"], alarm["packages"]) == (expected, "error", ["fast"])
    assert "fast" in plan["commands"][0]


@pytest.mark.parametrize("name", ["libc.so", "libc.musl-x86_64.so.1"])
def test_a_wheel_for_musl_is_blamed_and_not_the_systems_libc(env, tmp_path, name):
    add_fast(env, module(tmp_path / "_core.so", links=[library(tmp_path / name)]))
    alarm, plan, _ = only_alarm(env)
    assert (alarm["id"], alarm["severity"], alarm["packages"]) == ("wrong-binary", "error", ["fast"])
    assert "built for musl" in alarm["summary"]
    assert "fast" in plan["commands"][0] and not plan["manual"]


def test_an_executable_stack_under_a_glibc_that_refuses_it(env, tmp_path, monkeypatch):
    monkeypatch.setattr("envcheck.probes.binaries.process.NO_EXECUTABLE_STACK_FROM", (2, 0))
    add_fast(env, module(tmp_path / "_core.so", flags=["-Wl,-z,execstack"]))
    (alarm,), plan = binary_alarms(env)
    assert (alarm["id"], "fast>1.0" in plan["commands"][0]) == ("executable-stack", True)
    assert binary_alarms(env, GLIBC_TUNABLES="glibc.rtld.execstack=2")[0] == []


def test_an_editable_is_rebuilt_from_its_checkout_not_from_an_index(env, tmp_path):
    checkout = tmp_path / "checkout"
    module(checkout / "fast/_core.so").rename(checkout / "fast/_core.cpython-35m-x86_64-linux-gnu.so")
    env.write(env.site / "fast.pth", f"{checkout}\n")
    env.write(env.site / "fast-1.0.dist-info/METADATA", "Name: fast\nVersion: 1.0\n")
    origin = f'{{"url": "{checkout.as_uri()}", "dir_info": {{"editable": true}}}}'
    env.write(env.site / "fast-1.0.dist-info/direct_url.json", origin)
    (alarm,), plan = binary_alarms(env)
    assert (alarm["id"], plan["commands"]) == ("wrong-binary", [])
    assert str(checkout) in plan["manual"][0]


def test_the_numpy_major_is_read_from_each_package(env, tmp_path):
    pickles = 'const char *a = "numpy.core._multiarray_umath";'
    for name, source in (("old", NUMPY_1), ("new", NUMPY_2), ("reader", pickles)):
        extension = module(tmp_path / name / "_core.so", source=source, uses=["PyImport_ImportModule"])
        add_fast(env, extension, name, requires=["numpy"])
    env.add("numpy", "1.26.4")
    assert binary_alarms(env)[0] == []
    env.add("numpy", "2.0.2")
    (alarm,), plan = binary_alarms(env)
    assert (alarm["id"], alarm["severity"], alarm["packages"]) == ("numpy-abi", "error", ["numpy", "old"])
    assert "numpy<2" in plan["commands"][0]


@pytest.mark.parametrize(("held", "expected"), [("old<1.1", "numpy<2"), ("old", "old>1.0")])
def test_no_upgrade_for_numpy_2_is_asked_of_a_package_that_is_held_to_its_series(env, tmp_path, held, expected):
    extension = module(tmp_path / "_core.so", source=NUMPY_1, uses=["PyImport_ImportModule"])
    add_fast(env, extension, "old", requires=["numpy"])
    env.add("numpy", "2.0.2")
    add_package(env, "app", {}, requires=[held, "numpy>=2"])
    assert expected in binary_alarms(env)[1]["commands"][0]


@pytest.mark.parametrize(
    ("requires", "folder", "severity"),
    [
        (["numpy; extra == 'fast'"], "old/fast", "note"),
        (["numpy; extra == 'fast'"], "old", "warning"),
        ([], "old/fast", "warning"),
    ],
)
def test_an_optional_part_that_was_built_for_numpy_1_is_only_a_note(env, tmp_path, requires, folder, severity):
    extension = module(tmp_path / "_core.so", source=NUMPY_1, uses=["PyImport_ImportModule"])
    add_package(env, "old", {f"{folder}/_core{SUFFIX}": extension}, requires=requires)
    env.add("numpy", "2.0.2")
    findings = assess(look(env), MATRICES).findings
    assert [finding.severity for finding in findings if finding.id == "numpy-abi"] == [severity]


def test_an_older_cudnn_on_the_path_is_found_though_everything_loads(env, tmp_path):
    files = {
        f"nvidia/cudnn/lib/{name}": library(tmp_path / name, ["f"], runpath="$ORIGIN")
        for name in ("libcudnn.so.8", "libcudnn_ops_infer.so.8")
    }
    add_package(env, "nvidia-cudnn-cu12", files, "8.9.2.26")
    for version, expected in (("8.6.0", ["8.6.0"]), ("8.9.7", [])):
        real = library(tmp_path / version / f"libcudnn_ops_infer.so.{version}", ["f"])
        real.with_name("libcudnn_ops_infer.so.8").symlink_to(real)
        overrides = look(env, LD_LIBRARY_PATH=str(real.parent)).linkage.overrides
        assert [override.version for override in overrides] == expected
