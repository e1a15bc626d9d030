"""From an AMD machine's files to the findings."""

import os
import random
import struct
import subprocess
import sys

import pytest

from envcheck.model.codec import decode, encode
from envcheck.model.snapshot import Snapshot
from envcheck.probes.gpu.assumed import assume
from envcheck.probes.gpu.rocm.gpu_code import read_kernels, torch_targets
from tests.support.binaries import needs_compiler
from tests.support.hardware import TORCH, linux_only, verdicts
from tests.support.rocm import TOPOLOGY, add_gpus, add_rocm, compile_to, package, rocm_dist, rocm_torch
from tests.support.snapshots import MATRICES, alarms, dist, report

pytestmark = linux_only
VLLM = rocm_dist("vllm", "0.18.0+rocm700")
AMDSMI = dist("amdsmi", "7.0.2")


def only(machine, *packages):
    [found] = report(machine.look(*packages))["findings"]
    return found


@pytest.mark.parametrize("targets", [("gfx90a",) * 8, ("gfx942",), ("gfx1100",), ("gfx1030", "gfx1100")])
@pytest.mark.parametrize("system", ["", "5.7.1", "7.2.0"])
def test_a_healthy_machine_has_no_findings_whatever_its_own_rocm(machine, targets, system):
    add_gpus(machine, *targets)
    if system:
        add_rocm(machine, system)
    snapshot = machine.look(rocm_torch(machine))
    assert verdicts(report(snapshot)) == []
    assert [(gpu.capability, gpu.memory_total_mib) for gpu in snapshot.rocm.gpus] == [(one, 24576) for one in targets]
    assert (snapshot.rocm.driver, snapshot.rocm.system.version) == ("6.10.5", system)
    assert decode(Snapshot, encode(snapshot), "report").rocm == snapshot.rocm


def test_a_machine_without_rocm_imports_none_of_its_code(tmp_path):
    code = (
        "import pathlib, sys\nfrom tests.support.hardware import *\nfrom tests.support.snapshots import report\n"
        "report(Machine(pathlib.Path(sys.argv[1])).look(TORCH))\nprint(*sorted(n for n in sys.modules if 'rocm' in n))"
    )
    done = subprocess.run([sys.executable, "-c", code, tmp_path], capture_output=True, text=True, check=True)
    folders = [f"envcheck.{layer}.gpu.rocm{part}" for layer in ("probes", "rules") for part in ("", ".hardware")]
    assert done.stdout.split() == ["envcheck.model.rocm", *folders]


def test_a_processors_small_gpu_makes_no_amd_machine(machine):
    add_gpus(machine, "gfx1036")
    assert verdicts(report(machine.look(TORCH))) == ["note no-gpu"]


def test_a_spoiled_topology_gives_no_more_gpus_than_it_had(machine):
    add_gpus(machine, "gfx942")
    file, generator = machine.root / f"{TOPOLOGY[1:]}/9/properties", random.Random(4)
    whole = file.read_bytes()
    for _ in range(40):
        at = generator.randrange(len(whole))
        file.write_bytes(whole[:at] + bytes(generator.choices(range(256), k=2)) + whole[at + generator.randrange(9) :])
        assert len(machine.look().rocm.gpus) <= 1


@pytest.mark.parametrize(
    ("target", "torch", "cure"),
    [
        ("gfx1031", "2.5.1+rocm6.2", "export HSA_OVERRIDE_GFX_VERSION=10.3.0"),
        ("gfx90c", "2.5.1+rocm6.2", "export HSA_OVERRIDE_GFX_VERSION=9.0.0"),
        ("gfx1201", "2.5.1+rocm6.2", "torch==2.7.1+rocm6.3"),
        ("gfx950", "2.6.0+rocm6.2.4", "torch==2.10.0+rocm7.1"),
        ("gfx1201", "2.7.1+rocm6.2.4", "torch==2.7.1+rocm6.3"),
    ],
)
def test_a_target_that_the_wheel_lacks(machine, target, torch, cure):
    add_gpus(machine, target)
    found = only(machine, rocm_torch(machine, torch))
    assert (found["id"], found["severity"]) == ("rocm-target", "error")
    assert target in found["summary"]
    assert cure in found["commands"][-1]


def test_amds_own_torch_is_not_swapped_for_pytorchs(machine):
    add_gpus(machine, "gfx1201")
    answer = report(machine.look(rocm_torch(machine, "2.4.0+rocm6.3.4.git7cecbf6d")))
    assert verdicts(answer) == ["error rocm-target"]
    assert answer["findings"][0]["commands"] == []


@pytest.mark.parametrize(
    ("target", "value", "verdict", "commands"),
    [
        ("gfx1031", "10.3.0", None, None),
        ("gfx1151", "11.0.0", None, None),
        ("gfx1100", "11.0.0", None, None),
        ("gfx90a", "9.0.8", "note", []),
        ("gfx1100", "10.3.0", "warning", ["unset HSA_OVERRIDE_GFX_VERSION"]),
        ("gfx1100", "11.0.1", "warning", ["unset HSA_OVERRIDE_GFX_VERSION"]),
        ("gfx1102", "11.0.2", "warning", ["export HSA_OVERRIDE_GFX_VERSION=11.0.0"]),
        ("gfx1031", "gfx1030", "error", ["export HSA_OVERRIDE_GFX_VERSION=10.3.0"]),
        ("gfx1100", "", "error", ["unset HSA_OVERRIDE_GFX_VERSION"]),
    ],
)
def test_the_override(machine, target, value, verdict, commands):
    add_gpus(machine, target)
    machine.environ["HSA_OVERRIDE_GFX_VERSION"] = value
    found = report(machine.look(rocm_torch(machine)))["findings"]
    assert [(one["severity"], one["commands"]) for one in found] == ([(verdict, commands)] if verdict else [])


def test_an_override_for_one_node_is_not_guessed_at(machine):
    add_gpus(machine, "gfx1031")
    machine.environ["HSA_OVERRIDE_GFX_VERSION_1"] = "10.3.0"
    assert verdicts(report(machine.look(rocm_torch(machine)))) == []


@pytest.mark.parametrize(
    ("targets", "severity", "mask"), [(("gfx1100", "gfx1036"), "note", "0"), (("gfx1036", "gfx1100"), "warning", "1")]
)
def test_the_processors_gpu_beside_a_card(machine, targets, severity, mask):
    add_gpus(machine, *targets)
    torch = rocm_torch(machine)
    found = only(machine, torch)
    assert (found["severity"], found["commands"]) == (severity, [f"export HIP_VISIBLE_DEVICES={mask}"])
    machine.environ["HIP_VISIBLE_DEVICES"] = mask
    assert verdicts(report(machine.look(torch))) == []


def test_kernels_in_a_wheel_for_each_target(machine):
    add_gpus(machine, "gfx1151")
    extra = 'amd-torch-device-gfx1151==2.13.0; extra == "device-gfx1151"'
    torch = rocm_torch(machine, "2.13.0+rocm10.0.0", targets="", requires=[extra])
    answer = report(machine.look(torch, dist("amd-torch-device-gfx11", "2.13.0")))
    assert verdicts(answer) == ["error rocm-target"]
    assert "torch[device-gfx1151]==2.13.0+rocm10.0.0" in str(answer["plan"])
    assert verdicts(report(machine.look(torch, dist("amd-torch-device-gfx1151", "2.13.0")))) == []


@needs_compiler
def test_torch_needs_both_its_own_kernels_and_rocblass(machine):
    rocm_torch(machine, targets="gfx908 gfx90a-xnack- gfx1151 gfx1201")
    source = 'const char *one = "gfx950", *all = "gfx900 gfx908 gfx90a:xnack- gfx11-generic";'
    compile_to(machine.site / "torch/lib/libtorch_python.so", source)
    assert torch_targets(str(machine.site / "torch"), True) == ("gfx1151", "gfx908", "gfx90a")
    assert torch_targets(str(machine.site / "torch"), False) == ("gfx11??", "gfx900", "gfx908", "gfx90a")


def bundle(*targets):
    names = [b"host-x86_64-unknown-linux-gnu-", *(f"hipv4-amdgcn-amd-amdhsa--{one}".encode() for one in targets)]
    entries = b"".join(struct.pack("<QQQ", 4096, 0, len(name)) + name for name in names)
    return b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", len(names)) + entries + bytes(64)


def with_bundle(path, content):
    compile_to(path, f'__attribute__((section(".hip_fatbin"))) const char code[] = {{{str(list(content))[1:-1]}}};')


@needs_compiler
def test_vllm_for_other_targets_than_its_torch(machine):
    add_gpus(machine, "gfx1100")
    vllm, extension = package(machine, "vllm", "0.9.2.dev7+g1a2b3c"), machine.site / "vllm/_rocm_C.abi3.so"
    with_bundle(extension, bundle("gfx90a:xnack-", "gfx942"))
    found = only(machine, rocm_torch(machine), vllm, AMDSMI)
    assert (found["id"], found["packages"]) == ("rocm-target", ["vllm"])
    assert found["evidence"] == ["Its files have code for gfx90a, gfx942"]
    for spoiled in (b"CCOB" + bytes(99), bundle("gfx90a", "gfx942")[:100]):
        with_bundle(extension, spoiled)
        assert read_kernels(str(extension)) == ("rocm", ())


@pytest.mark.parametrize(
    ("variables", "commands"),
    [
        ({"HIP_VISIBLE_DEVICES": "1"}, None),
        ({"CUDA_VISIBLE_DEVICES": "0,1,2,3"}, None),
        ({"ROCR_VISIBLE_DEVICES": "1", "HIP_VISIBLE_DEVICES": "0"}, None),
        ({"ROCR_VISIBLE_DEVICES": "GPU-deadbeef"}, None),
        ({"HIP_VISIBLE_DEVICES": "0", "CUDA_VISIBLE_DEVICES": "5"}, None),
        ({"HIP_VISIBLE_DEVICES": ""}, ["unset HIP_VISIBLE_DEVICES"]),
        ({"CUDA_VISIBLE_DEVICES": "2,0"}, ["unset CUDA_VISIBLE_DEVICES"]),
        ({"ROCR_VISIBLE_DEVICES": "-1"}, ["unset ROCR_VISIBLE_DEVICES"]),
        ({"ROCR_VISIBLE_DEVICES": "1", "HIP_VISIBLE_DEVICES": "1"}, ["unset HIP_VISIBLE_DEVICES"]),
        ({"ROCR_VISIBLE_DEVICES": "1", "HIP_VISIBLE_DEVICES": "0,1"}, ["unset ROCR_VISIBLE_DEVICES"]),
    ],
)
def test_masks(machine, variables, commands):
    add_gpus(machine, "gfx942", "gfx942")
    machine.environ.update(variables)
    found = report(machine.look(rocm_torch(machine)))["findings"]
    assert [(one["id"], one["commands"]) for one in found] == ([("rocm-masks", commands)] if commands else [])


def test_masks_that_vllm_and_ray_refuse(machine):
    add_gpus(machine, "gfx942", "gfx942")
    torch = rocm_torch(machine)
    refusal = {"_private/accelerators/amd_gpu.py": "f'Please use {HIP} instead of ROCR_VISIBLE_DEVICES'"}
    machine.environ["ROCR_VISIBLE_DEVICES"] = "1"
    assert verdicts(report(machine.look(torch, package(machine, "ray", "2.40.0")))) == []
    found = only(machine, torch, package(machine, "ray", "2.50.0", files=refusal))
    assert (found["severity"], found["commands"]) == ("warning", ["export HIP_VISIBLE_DEVICES=0"])
    machine.environ.update(HIP_VISIBLE_DEVICES="0", CUDA_VISIBLE_DEVICES="1")
    assert only(machine, torch, VLLM, AMDSMI)["commands"] == ["unset CUDA_VISIBLE_DEVICES"]


@pytest.mark.parametrize(("closed", "in_container"), [("kfd", False), ("renderD128", True)])
def test_device_files_that_are_closed(machine, monkeypatch, closed, in_container):
    add_gpus(machine, "gfx1100")
    if in_container:
        machine.write("/.dockerenv")
    monkeypatch.setattr(os, "access", lambda path, mode: not str(path).endswith(closed))
    snapshot = machine.look(rocm_torch(machine))
    [path] = snapshot.rocm.denied
    rocm = snapshot.rocm._replace(denied={path: 110}, group_names=("render",))
    [found] = report(snapshot._replace(rocm=rocm))["findings"]
    assert (found["id"], found["severity"]) == ("rocm-device", "error")
    assert closed in found["summary"]
    assert ("--group-add 110" if in_container else "usermod -aG render") in found["advice"]


def test_no_gpu_in_reach(machine):
    torch = rocm_torch(machine)
    assert verdicts(report(machine.look(torch))) == ["note rocm-device"]
    add_gpus(machine, "gfx942", has_nodes=False)
    assert "--device /dev/dri" in only(machine, torch)["advice"]
    (machine.root / "dev/kfd").unlink()
    assert "modprobe amdgpu" in only(machine, torch)["advice"]
    machine.write("/.dockerenv")
    assert verdicts(report(machine.look(torch))) == ["note rocm-device"]


@pytest.mark.parametrize(("runtime", "expected"), [("/dev/kfd", ["warning rocm-device"]), ("librocdxg.so", [])])
def test_torchs_own_runtime_under_wsl(machine, runtime, expected):
    machine.write("/dev/dxg")
    torch = rocm_torch(machine)
    (machine.site / "torch/lib/libhsa-runtime64.so").write_text(runtime)
    assert verdicts(report(machine.look(torch, VLLM))) == expected


@pytest.mark.parametrize(
    ("name", "target"),
    [("MI300X", "gfx942"), ("AMD Radeon RX 7900 XTX", "gfx1100"), ("6750gre", "gfx1031"), ("GFX90A", "gfx90a")],
)
def test_an_image_is_judged_for_the_gpu_that_is_named(machine, name, target):
    machine.environ["HIP_VISIBLE_DEVICES"] = ""
    snapshot = assume(machine.look(rocm_torch(machine)), MATRICES, None, (f"2x{name}",))
    assert [gpu.capability for gpu in snapshot.rocm.gpus] == [target] * 2
    assert verdicts(report(snapshot)) == ["error rocm-target"] * (target == "gfx1031")


@pytest.mark.parametrize(("target", "severity"), [("gfx1100", "warning"), ("gfx1151", "note")])
def test_a_cuda_torch(machine, target, severity):
    add_gpus(machine, target)
    found = only(machine, TORCH, dist("torchvision", "0.16.2", "torch==2.1.2", build="cu121"), dist("triton", "2.1.0"))
    assert (found["id"], found["severity"]) == ("rocm-build", severity)
    if severity == "warning":
        assert "uninstall -y triton" in found["commands"][0]
        assert "torch==2.1.2+rocm5.6 torchvision==0.16.2+rocm5.6" in found["commands"][-1]


def test_beside_an_nvidia_card_cuda_builds_are_right(machine):
    add_gpus(machine, "gfx1100")
    snapshot = assume(machine.look(TORCH), MATRICES, "535.104.05", ("A10",))
    assert alarms(report(snapshot._replace(rocm=machine.look(TORCH).rocm))) == []


def test_an_old_triton_has_no_amd_back_end(machine):
    add_gpus(machine, "gfx942")
    torch = rocm_torch(machine)
    assert only(machine, torch, package(machine, "triton", "2.3.0"))["packages"] == ["triton"]
    new = package(machine, "triton", "3.1.0", files={"backends/amd/driver.py": ""})
    assert verdicts(report(machine.look(torch, new))) == []


@pytest.mark.parametrize(("system", "commands"), [("6.4.3", ["amdsmi==6.4.3"]), ("7.2.0", [])])
def test_vllm_without_amdsmi(machine, system, commands):
    add_gpus(machine, "gfx942")
    add_rocm(machine, system)
    answer = report(machine.look(rocm_torch(machine), VLLM))
    assert verdicts(answer) == ["error rocm-amdsmi"]
    assert [command.split()[-1] for command in answer["findings"][0]["commands"]] == commands
    assert commands or "/opt/rocm/share/amd_smi" in str(answer["plan"])
