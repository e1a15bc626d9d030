"""Published wheels on a made-up AMD machine. Where a package can be imported, that says what is right."""

import re
import subprocess
import sys

import pytest

from envcheck.probes.gpu.rocm.gpu_code import read_kernels
from tests.support.binaries import library, needs_compiler
from tests.support.hardware import Machine, linux_only, unpacked
from tests.support.logs import cause
from tests.support.rocm import add_gpus, add_rocm, rocm_torch
from tests.support.snapshots import alarms, dist, report

pytestmark = [linux_only, needs_compiler]


def functions_of(version):
    wrapper = (unpacked(f"amdsmi=={version}") / "amdsmi/amdsmi_wrapper.py").read_text()
    return sorted(set(re.findall(r"\]\.(amdsmi_\w+)", wrapper)))


@pytest.mark.parametrize(
    ("version", "system", "expected"),
    [
        ("6.2.4", "6.2.4", ""),
        ("6.4.3", "6.4.3", ""),
        ("6.2.4", "6.4.3", "amdsmi==6.4.3"),
        ("6.4.3", "6.2.4", "amdsmi==6.2.4"),
        ("6.4.3", "", "uninstall -y amdsmi"),
    ],
)
def test_amdsmi_against_its_library(tmp_path, version, system, expected):
    machine, folder = Machine(tmp_path), unpacked(f"amdsmi=={version}")
    add_gpus(machine, "gfx942")
    machine.environ["ROCM_PATH"] = str(machine.root / "opt/rocm")
    if system:
        library(add_rocm(machine, system) / "lib/libamd_smi.so", defines=functions_of(system))
    command = [sys.executable, "-B", "-c", "import amdsmi.amdsmi_wrapper"]
    real = subprocess.run(command, cwd=folder, env=machine.environ, capture_output=True, text=True)
    seen = machine.look(rocm_torch(machine), dist("amdsmi", version, location=str(folder)))
    found = alarms(report(seen))
    assert len(found) == real.returncode == bool(expected)
    if expected:
        assert found[0]["commands"][0].endswith(expected)
        assert all(name in real.stderr for name in seen.rocm.amdsmi.unbound[:1])
        assert cause(real.stderr, seen)["id"] == "rocm-amdsmi"
        assert cause(real.stderr)["id"].startswith("rocm-amdsmi-")


@pytest.mark.heavy
def test_the_targets_in_a_real_hip_binary():
    [binary] = unpacked("cupy-rocm-5-0==13.3.0").glob("cupy/cuda/thrust.*.so")
    named = {name.decode() for name in re.findall(rb"amdhsa--(gfx[\da-f]+)", binary.read_bytes())}
    assert named
    assert read_kernels(str(binary)) == ("rocm", tuple(sorted(named)))


@pytest.mark.heavy
@pytest.mark.parametrize(("name", "version"), [("vllm", "0.6.4"), ("triton", "2.3.0"), ("triton", "3.1.0")])
def test_the_main_indexs_wheels(tmp_path, name, version):
    machine = Machine(tmp_path)
    add_gpus(machine, "gfx942")
    seen = machine.look(rocm_torch(machine), dist(name, version, location=str(unpacked(f"{name}=={version}"))))
    expected = {"0.6.4": [("rocm-build", "error")], "2.3.0": [("rocm-build", "warning")], "3.1.0": []}[version]
    assert [(found["id"], found["severity"]) for found in alarms(report(seen))] == expected
