"""sysfs trees on disk, and the real Level Zero loader in front of a stand-in driver."""

import os
import platform

import pytest

from envcheck.model.host import Host
from envcheck.model.xpu import XpuDevice
from envcheck.probes.gpu import devices
from envcheck.probes.gpu.assumed import assume
from tests.support.hardware import TORCH, compiled, level_zero_driver, level_zero_loader, linux_only, verdicts
from tests.support.snapshots import MATRICES, alarms, dist, findings, report, snapshot

pytestmark = linux_only
IPEX = dist("intel-extension-for-pytorch", "2.1.10+xpu", build="xpu")
INTEL_TORCH = dist("torch", "2.1.0a0+cxx11.abi", build="xpu")
IPEX_LLM = (INTEL_TORCH, IPEX, dist("torchvision", "0.16.0a0+cxx11.abi"), dist("ipex-llm", "2.1.0b20240730"))
ONECCL = dist("oneccl-bind-pt", "2.1.100+xpu", build="xpu")
NATIVE = (dist("torch", "2.7.0+xpu", build="xpu"), dist("intel-sycl-rt", "2025.0.4"))


def add_level_zero(machine, count=None):
    (machine.libraries / "libze_loader.so.1").symlink_to(level_zero_loader())
    if count is not None:
        machine.add_library(level_zero_driver(), "libze_intel_gpu.so.1")
        machine.environ["FAKE_XPUS"] = str(count)


def add_oneapi(machine, version, is_sourced):
    machine.write("/opt/intel/oneapi/setvars.sh")
    library = machine.write(f"/opt/intel/oneapi/compiler/{version}/lib/libsycl.so.7", "library")
    if is_sourced:
        latest = library.parents[2] / "latest"
        latest.symlink_to(version)
        machine.put_first_on_path(latest / "lib")


def test_two_a770s_and_an_ipex_llm_stack(machine):
    machine.add_arc("a780", address="0000:00:02.0", bar_mib=256)
    machine.add_arc()
    machine.add_arc(bar_mib=256)
    add_level_zero(machine, 2)
    add_oneapi(machine, "2024.0", is_sourced=False)
    seen = machine.look(*IPEX_LLM).with_section("host", Host(kernel="5.15.0-101-generic"))
    assert seen.xpu.devices[1] == XpuDevice("Arc A770", "arc-a", "i915", "ok", 16384)
    assert seen.xpu.level_zero == "ok"
    answer = report(seen)
    assert verdicts(answer) == ["error oneapi-runtime", "note xpu-device", "note xpu-tensor-parallel"]
    runtime, bar, parallel = answer["findings"]
    assert runtime["advice"].endswith("source /opt/intel/oneapi/setvars.sh")
    assert "Resizable BAR" in bar["summary"]
    assert {"export CCL_WORKER_COUNT=2", "export CCL_ZE_IPC_EXCHANGE=sockets"} < set(parallel["commands"])
    assert ["oneccl_bind_pt 2.1.100" in parallel["evidence"][0], "5.15" in parallel["evidence"][1]] == [True, True]


def test_following_the_advice_leaves_nothing_to_say(machine):
    machine.add_arc()
    machine.add_arc()
    add_level_zero(machine, 2)
    add_oneapi(machine, "2024.0", is_sourced=True)
    (parallel,) = findings(machine.look(*IPEX_LLM, ONECCL))
    machine.environ.update(command.split()[1].split("=") for command in parallel["commands"])
    assert findings(machine.look(*IPEX_LLM, ONECCL)) == []


def test_the_wrong_oneapi_is_active(machine):
    add_oneapi(machine, "2024.0", is_sourced=False)
    add_oneapi(machine, "2024.2", is_sourced=True)
    (found,) = findings(machine.look(*IPEX_LLM), "oneapi-runtime")
    assert found["summary"] == "IPEX 2.1.10 needs oneAPI 2024.0, but 2024.2 is active"
    assert found["advice"].endswith("source /opt/intel/oneapi/2024.0/oneapi-vars.sh")


@pytest.mark.parametrize(("active", "is_harmful"), [(None, False), ("2025.0", False), ("2025.2", True)])
def test_setvars_harms_a_torch_that_brings_its_own_runtime(machine, active, is_harmful):
    if active:
        add_oneapi(machine, active, is_sourced=True)
    found = findings(machine.look(*NATIVE), "oneapi-runtime")
    assert ["Do not source" in one["advice"] for one in found] == [True] * is_harmful


@pytest.mark.parametrize(("setup", "state"), [((), "no-loader"), ((None,), "no-driver"), ((0,), "no-devices")])
def test_level_zero_reaches_no_device(machine, setup, state):
    machine.add_arc()
    if setup:
        add_level_zero(machine, *setup)
    seen = machine.look(*NATIVE)
    assert (seen.xpu.level_zero, verdicts(report(seen))) == (state, ["error xpu-device"])


def test_the_loader_hides_why_a_driver_does_not_load(machine):
    machine.add_arc()
    add_level_zero(machine)
    (machine.libraries / "libze_intel_gpu.so.1").write_text("not a library")
    assert "libze_intel_gpu.so.1: file too short" in findings(machine.look(*NATIVE))[0]["evidence"][0]


def test_a_hung_level_zero(machine, monkeypatch):
    monkeypatch.setattr(devices, "DRIVER_TIMEOUT", 0.5)
    machine.add_arc()
    add_level_zero(machine, "hang")
    answer = report(machine.look(*NATIVE))
    assert (verdicts(answer), answer["skipped"][0]["what"]) == (["warning xpu-device"], "xpu")


def test_a_render_node_that_may_not_be_opened(machine, monkeypatch):
    node = machine.add_arc()
    node.chmod(0)
    if os.access(node, os.R_OK):  # root opens anything
        monkeypatch.setattr(os, "access", lambda path, mode: os.stat(path).st_mode & 0o600 == 0o600)
    (found,) = findings(machine.look(*NATIVE))
    assert (found["severity"], "gpasswd" in found["advice"]) == ("error", True)


def test_a_card_with_no_kernel_driver(machine):
    machine.add_arc("e20b", driver="")
    assert findings(machine.look(*NATIVE))[0]["summary"] == "No kernel driver is bound to Arc B580"


def test_xe_needs_resizable_bar(machine):
    machine.add_arc("e20b", driver="xe", bar_mib=256)
    add_level_zero(machine, 1)
    assert verdicts(report(machine.look(*NATIVE))) == ["warning xpu-device"]


def test_an_image_that_is_being_built_gets_notes(machine):
    machine.write("/.dockerenv")
    assert verdicts(report(machine.look(*NATIVE))) == ["note xpu-device"]
    machine.add_arc(node=False)
    assert "--device /dev/dri" in findings(machine.look(*NATIVE))[0]["advice"]
    assert verdicts(report(assume(machine.look(*NATIVE), MATRICES, None, ("A770",)))) == []


def test_named_cards_get_the_block_to_paste(machine):
    seen = assume(machine.look(*IPEX_LLM), MATRICES, None, ("2x Intel(R) Arc(TM) Pro B60 Graphics",))
    assert "export CCL_WORKER_COUNT=1" in findings(seen, "xpu-tensor-parallel")[0]["commands"]


def test_integrated_graphics_are_nothing_to_a_cuda_stack(machine):
    machine.add_arc("a780", address="0000:00:02.0")
    seen = machine.look(TORCH)
    assert (seen.xpu.devices, verdicts(report(seen))) == ((), ["note no-gpu"])


@pytest.mark.parametrize(
    ("packages", "severity", "words"),
    [
        ((dist("torch", "2.3.0", build="cu121"), IPEX), "error", "needs torch 2.1, but 2.3.0"),
        ((TORCH, IPEX), "error", "needs an XPU build"),
        ((TORCH, dist("intel-extension-for-pytorch", "2.2.0")), "error", "needs torch 2.2"),
        ((INTEL_TORCH, IPEX, dist("torchvision", "0.18.0", "torch==2.3.0", build="cu121")), "error", "0.16.0a0"),
        ((INTEL_TORCH, IPEX, ONECCL._replace(version="2.1.300+xpu")), "warning", "goes with 2.1.100"),
        ((*NATIVE, dist("ipex-llm", "2.2.0"), dist("bigdl-core-xe-21", "2.6.0")), "warning", "are for torch 2.1"),
    ],
)
def test_intels_packages_against_each_other(packages, severity, words):
    answer = report(snapshot(*packages))
    (found,) = answer["findings"]
    assert (found["id"], found["severity"]) == ("xpu-pairing", severity)
    assert words in found["summary"]
    assert answer["plan"]["commands"] == []


def test_a_matching_stack_is_quiet():
    assert findings(snapshot(*IPEX_LLM, ONECCL, dist("bigdl-core-xe-21", "2.5.0"))) == []
    assert findings(snapshot(TORCH, dist("intel-extension-for-pytorch", "2.1.100"))) == []


def test_the_loaders_finding_folds_into_the_one_about_oneapi(env):
    mkl = compiled("cuda.c", "libmkl_sycl_blas.so.4")
    extension = compiled("cuda.c", "_C.so", "-Wl,--no-as-needed", mkl).read_bytes()
    files = {
        "intel_extension_for_pytorch/__init__.py": "from . import _C\n",
        "intel_extension_for_pytorch/_C.so": extension,
    }
    env.add("intel-extension-for-pytorch", "2.1.10+xpu", files, tag=f"py3-none-linux_{platform.machine()}")
    answer = env.check()
    (found,) = alarms(answer)
    assert (found["id"], "libmkl_sycl_blas" in " ".join(found["evidence"])) == ("oneapi-runtime", True)
    assert answer["plan"]["commands"] == []


@pytest.mark.parametrize(("minor", "vision", "oneapi"), [("2.9", "0.24", "2025.2"), ("2.10", "0.25", "2025.3")])
def test_the_last_two_ipex_releases(machine, minor, vision, oneapi):
    ipex = dist("intel-extension-for-pytorch", f"{minor}.10.post1+xpu", build="xpu")
    runtime = (dist("intel-sycl-rt", f"{oneapi}.1"), dist("oneccl-bind-pt", "2.8.0+xpu", build="xpu"))
    add_oneapi(machine, oneapi, is_sourced=True)
    assert alarms(report(machine.look(dist("torch", f"{minor}.0+xpu", build="xpu"), ipex, *runtime))) == []
    (found,) = findings(snapshot(NATIVE[0], ipex), "xpu-pairing")
    assert f"torch=={minor}.0 torchvision=={vision}.0" in found["advice"]
