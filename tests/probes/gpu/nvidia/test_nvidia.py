"""The real pynvml, in the real child, against a stand-in for the driver's library."""

import json
import subprocess
import sys

import pytest

from envcheck.model.codec import decode, encode
from envcheck.model.gpu import Gpu
from envcheck.model.snapshot import Snapshot
from envcheck.probes.gpu import devices
from envcheck.probes.gpu.nvidia.nvml import Device, visible
from tests.support.hardware import TORCH, card, linux_only, unpacked, verdicts
from tests.support.snapshots import dist, report

pytestmark = linux_only
A100 = card("NVIDIA A100-SXM4-80GB", "8.0", 81920)


def test_a_healthy_machine_has_no_findings_and_no_ids(machine):
    machine.add_driver(card(), card(), cuinit=999)
    machine.environ["CUDA_VISIBLE_DEVICES"] = "GPU-1abc"
    seen = machine.look(TORCH)
    assert seen.nvidia.gpus == (Gpu("NVIDIA A10", "8.6", 23028, 22728),)
    assert (seen.nvidia.driver, seen.nvidia.hidden, seen.nvidia.cuda_status) == ("535.104.05", 1, None)
    assert (verdicts(report(seen)), report(seen)["skipped"]) == ([], [])
    saved = json.dumps(encode(seen))
    assert "1abc" not in saved
    assert decode(Snapshot, json.loads(saved), "saved") == seen


def test_without_a_library_no_child_starts(machine, monkeypatch):
    monkeypatch.setattr(subprocess, "Popen", None)
    assert verdicts(report(machine.look(TORCH))) == ["note no-gpu"]
    assert verdicts(report(machine.look())) == []


@pytest.mark.parametrize(
    ("code", "state", "advice"),
    [
        (18, "mismatch", "Reboot"),
        (9, "not-loaded", "modprobe"),
        (4, "no-permission", "group"),
        (999, "failed", "dmesg"),
    ],
)
def test_a_driver_that_does_not_start(machine, code, state, advice):
    machine.add_driver(card(), init=code)
    machine.add_pci("10de", "2236")
    seen = machine.look(TORCH)
    assert (seen.nvidia.state, seen.nvidia.gpus) == (state, (Gpu("A10", "8.6", 23028),))
    (found,) = report(seen)["findings"]
    assert (found["severity"], found["id"]) == ("error", "nvidia-driver")
    assert advice in found["advice"]


def test_a_mismatch_shows_both_versions_and_what_a_renter_can_do(machine):
    machine.add_driver(card(), version="535.161.07", init=18)
    machine.load_module("535.104.05")
    machine.environ["DSW_INSTANCE_ID"] = "x"
    (found,) = report(machine.look(TORCH))["findings"]
    assert all(version in " ".join(found["evidence"]) for version in ("535.161.07", "535.104.05"))
    assert "console" in found["advice"]
    assert "reinstall" not in found["advice"]


def test_libraries_on_a_machine_with_no_card_are_no_fault(machine):
    machine.add_driver(init=9)
    (machine.root / "proc/driver/nvidia/version").unlink()
    machine.add_pci("10de", "2236", driver="vfio-pci")
    assert verdicts(report(machine.look(TORCH))) == ["note no-gpu"]


def test_a_card_without_a_driver_is_named(machine):
    machine.add_pci("10de", "1eb8")
    assert "Tesla T4 is on the PCI bus" in report(machine.look(TORCH))["findings"][0]["summary"]


def test_an_image_is_not_judged_for_the_host_that_builds_it(machine):
    machine.write("/proc/self/mounts", "overlay / overlay rw 0 0\n")
    machine.load_module("470.82.01")
    machine.add_pci("10de", "1eb8")
    (found,) = report(machine.look(TORCH))["findings"]
    assert found["severity"] == "note"
    assert "--gpus all" in found["advice"]


@pytest.mark.parametrize(("fault", "severity"), [({"handle": "15@1"}, "warning"), ({"memory": 999}, "error")])
def test_a_lost_gpu_leaves_the_others(machine, fault, severity):
    machine.add_driver(card(), card(), **fault)
    seen = machine.look(TORCH)
    assert len(seen.nvidia.gpus) == (severity == "warning")
    assert verdicts(report(seen)) == [f"{severity} nvidia-driver"]


def test_another_jobs_gpu_is_not_lost(machine):
    machine.add_driver(card(), card(), handle="4@0")
    seen = machine.look(TORCH)
    assert (len(seen.nvidia.gpus), verdicts(report(seen))) == (1, [])


def test_mig_instances_stand_for_their_parent(machine):
    machine.add_driver(card("NVIDIA A100-SXM4-80GB", "8.0", 81920, instances=2))
    machine.environ["CUDA_VISIBLE_DEVICES"] = "MIG-01def000-0000"
    seen = machine.look(TORCH)
    assert seen.nvidia.gpus == (Gpu("NVIDIA A100-SXM4-80GB MIG 1g.10gb", "8.0", 10240, 9940),)
    assert verdicts(report(seen)) == []


def test_mig_without_an_instance(machine):
    machine.add_driver(card("NVIDIA A100-SXM4-80GB", "8.0", 81920, instances=0))
    (found,) = report(machine.look(TORCH))["findings"]
    assert (found["severity"], "MIG" in found["summary"]) == ("error", True)


def test_unified_memory_is_the_systems(machine):
    machine.add_driver(card("NVIDIA GB10", "12.1"), version="580.95.05", memory=3)
    machine.write("/proc/meminfo", "MemTotal:       125829120 kB\nMemFree: 1 kB\nMemAvailable:   104857600 kB\n")
    assert machine.look().nvidia.gpus == (Gpu("NVIDIA GB10", "12.1", 122880, 102400, unified_memory=True),)


def test_an_old_driver_lacks_some_calls(machine):
    machine.add_driver(card("Tesla T4", "7.5"), version="470.82.01", options=("-DOLD_DRIVER",), capability=25)
    seen = machine.look()
    assert seen.nvidia.gpus[0].capability == "7.5"
    assert report(seen)["skipped"] == []


@pytest.mark.parametrize(
    "binding", ["pynvml==11.5.0", pytest.param("nvidia-ml-py==11.450.51", marks=pytest.mark.heavy)]
)
def test_the_bindings_that_old_environments_pin(machine, monkeypatch, binding):
    monkeypatch.setattr(sys, "path", [str(unpacked(binding)), *sys.path])
    machine.add_driver(card())
    seen = machine.look()
    assert (seen.nvidia.driver, seen.nvidia.gpus) == ("535.104.05", (Gpu("NVIDIA A10", "8.6", 23028, 22728),))
    assert report(seen)["skipped"] == []


def test_a_hung_driver_is_given_up_on_and_still_judged(machine, monkeypatch):
    assert devices.DRIVER_TIMEOUT <= 4.5
    monkeypatch.setattr(devices, "DRIVER_TIMEOUT", 0.5)
    machine.add_driver(card(), version="470.82.01", init="hang")
    answer = report(machine.look(TORCH))
    assert verdicts(answer) == ["error driver-too-old", "warning nvidia-driver"]
    assert [item["what"] for item in answer["skipped"]] == ["nvidia"]


def test_what_was_said_before_a_crash_is_kept(machine):
    machine.add_driver(card(), card(), handle="crash@1")
    machine.environ["CUDA_VISIBLE_DEVICES"] = "1"
    seen = machine.look(TORCH)
    assert (len(seen.nvidia.gpus), verdicts(report(seen)), seen.is_complete("nvidia")) == (1, [], False)


@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        (None, "abc"),
        ("", ""),
        ("2, 0", "ca"),
        ("0,2,-1,1", "ac"),
        ("0,7,1", "a"),
        ("1,1", ""),
        ("1gpu2,2ampere", "bc"),
        ("GPU-b,GPU-a", "ba"),
        ("MIG-GPU-c/1/0", "c"),
        ("all", ""),
        ("0，1", "a"),
    ],
)
def test_cuda_visible_devices(setting, expected):
    cards = [Device(Gpu(name), (f"GPU-{name}000",)) for name in "abc"]
    assert "".join(device.gpu.name for device in visible(cards, setting)) == expected


def test_cuda_counts_from_the_fastest_card(machine):
    machine.add_driver(card("Quadro P400", "6.1"), A100)
    machine.environ["CUDA_VISIBLE_DEVICES"] = "0"
    assert machine.look().nvidia.gpus[0].capability == "8.0"
    machine.environ["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"
    assert machine.look().nvidia.gpus[0].capability == "6.1"


@pytest.mark.parametrize(
    ("setting", "verdict", "commands"), [("3", "error", ["unset CUDA_VISIBLE_DEVICES"]), ("", "note", [])]
)
def test_every_gpu_is_hidden(machine, setting, verdict, commands):
    machine.add_driver(card())
    machine.environ["CUDA_VISIBLE_DEVICES"] = setting
    answer = report(machine.look(TORCH))
    assert (verdicts(answer), answer["plan"]["commands"]) == ([f"{verdict} gpus-hidden"], commands)


@pytest.mark.parametrize(
    ("fabric", "switch", "status", "is_fault"),
    [(2, False, 802, True), (None, True, 802, True), (None, True, 0, False), (3, True, 802, False)],
)
def test_the_fabric_is_judged_by_cuinit_and_only_when_in_doubt(machine, fabric, switch, status, is_fault):
    machine.add_driver(A100, cuinit=status, **({"fabric": fabric} if fabric else {}))
    if switch:
        machine.add_pci("10de", "1af1", "068000")
    found = report(machine.look(TORCH))["findings"]
    assert ["nvidia-fabricmanager" in one["advice"] for one in found] == [True] * is_fault


def test_wsl_is_never_told_to_install_a_linux_driver(machine):
    machine.write("/proc/sys/kernel/osrelease", "5.15.153.1-microsoft-standard-WSL2\n")
    assert "Never install a Linux driver" in report(machine.look(TORCH))["findings"][0]["advice"]
    machine.add_driver(card("NVIDIA GeForce RTX 3090"), version="516.94")
    assert "driver for Windows" in report(machine.look(TORCH))["findings"][0]["advice"]


def test_the_command_finds_the_driver_by_itself(machine, env):
    machine.add_driver(card("NVIDIA GeForce RTX 4090", "8.9", 24564), card("NVIDIA GeForce RTX 4090", "8.9", 24564))
    variables = {name: value for name, value in machine.environ.items() if name.startswith(("FAKE", "LD"))}
    done = env.envcheck(**variables)
    assert done.returncode == 0
    assert "2 x NVIDIA GeForce RTX 4090 24 GiB, driver 535.104.05" in done.stdout


@pytest.mark.parametrize(
    ("version", "variables", "expected"),
    [
        ("535.104.05", {}, ["export NCCL_P2P_DISABLE=1", "export NCCL_IB_DISABLE=1"]),
        ("535.104.05", {"NCCL_P2P_DISABLE": "1", "NCCL_IB_DISABLE": "1"}, []),
        ("535.104.05", {"CUDA_VISIBLE_DEVICES": "0"}, []),
        ("550.54.14", {}, []),
    ],
)
def test_peer_to_peer_on_geforce(machine, version, variables, expected):
    machine.add_driver(*[card("NVIDIA GeForce RTX 4090", "8.9")] * 2, version=version)
    machine.environ.update(variables)
    found = report(machine.look(TORCH, dist("accelerate", "0.29.3")))["findings"]
    assert [command for one in found for command in one["commands"]] == expected
