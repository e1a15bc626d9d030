"""Real binaries, under the names that the probe looks for."""

import shutil
import sys

import pytest

from envcheck.probes.gpu.assumed import assume
from tests.support.hardware import TORCH, card, linux_only, unpacked
from tests.support.snapshots import MATRICES, dist, findings

pytestmark = linux_only
TARGETS = "sm_50 sm_60 sm_70 sm_75 sm_80 sm_86 sm_90 compute_50"


def place(machine, path, name, version="1.0", **fields):
    """A distribution whose one file is a real CUDA 12 extension."""
    file, metadata = machine.site / path, machine.site / f"{name}.dist-info"
    for folder in (file.parent, metadata):
        folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(unpacked("torchvision==0.16.2") / "torchvision" / "_C.so", file)
    (metadata / "RECORD").write_text(f"{path},,\n")
    return dist(name, version, location=str(machine.site), metadata_path=str(metadata), **fields)


def test_binaries_are_read_only_where_there_is_a_gpu_to_judge(machine):
    vllm = place(machine, "vllm/_C.abi3.so", "vllm")
    assert machine.look(vllm).kernels.packages == ()
    assert machine.look(vllm, expects_gpu=True).kernels.packages == (("vllm", "12", {TARGETS: 6}, "12.1", ()),)
    machine.load_module("535.104.05")
    assert len(machine.look(vllm).kernels.packages) == 1


def test_source_builds_are_read_and_other_wheels_are_not(machine):
    packages = (
        place(machine, "rasterizer/_C.so", "rasterizer", tags=("cp310-cp310-linux_x86_64",)),
        place(machine, "checkout/_C.so", "checkout", kind="editable", source=str(machine.site)),
        place(machine, "optional/_C.so", "optional", tags=("cp310-cp310-manylinux_2_28_x86_64",)),
    )
    seen = assume(machine.look(*packages, expects_gpu=True), MATRICES, None, ("K80",))
    found = findings(seen, "gpu-architecture")
    assert [(one["severity"], one["packages"]) for one in found] == [
        ("warning", ["rasterizer"]),
        ("warning", ["checkout"]),
    ]
    assert "TORCH_CUDA_ARCH_LIST=3.7" in found[0]["advice"]


@pytest.mark.parametrize("content", [b"", b"\x7fELF\x02\x01" + bytes(30), b"version https://git-lfs"])
def test_a_damaged_binary_is_left_to_the_loaders_rules(machine, content):
    vllm = place(machine, "vllm/_C.abi3.so", "vllm")
    (machine.site / "vllm/_C.abi3.so").write_bytes(content)
    assert machine.look(vllm, expects_gpu=True).kernels.packages == ()


def test_onnxruntime_needs_its_cuda_somewhere(machine):
    machine.add_driver(card())
    runtime = place(machine, "onnxruntime/capi/libonnxruntime_providers_cuda.so", "onnxruntime-gpu", "1.20.0")
    (found,) = findings(machine.look(runtime), "onnxruntime-cuda")
    assert found["evidence"] == ["Not found: libcudart.so.12"]
    machine.add_library(None, "libcudart.so.12", folder=machine.site / "nvidia/cuda_runtime/lib")
    assert findings(machine.look(runtime), "onnxruntime-cuda") == []


def test_the_assembler_that_triton_would_run(machine):
    real = next(unpacked("nvidia-cuda-nvcc-cu11==11.8.89").rglob("ptxas"))
    triton = place(machine, "triton/backends/nvidia/bin/ptxas", "triton")
    assert machine.look(triton, expects_gpu=True).kernels.assemblers == {"ptxas": ""}
    machine.environ["TRITON_PTXAS_PATH"] = str(real)
    assert machine.look(triton, expects_gpu=True).kernels.assemblers == {"ptxas": "11.8"}
    # The remedy names this path.
    assert real.parts[-4:] == ("nvidia", "cuda_nvcc", "bin", "ptxas")


def test_the_libraries_of_bitsandbytes(machine):
    for name in ("cpu", "cuda118", "cuda118_nocublaslt", "cuda121"):
        machine.add_library(None, f"libbitsandbytes_{name}.so", folder=machine.site / "bitsandbytes")
    package = dist("bitsandbytes", "0.43.1", location=str(machine.site))
    assert machine.look(TORCH, package, expects_gpu=True).kernels.bitsandbytes == ("118", "121")


@pytest.mark.heavy
@pytest.mark.skipif(sys.version_info >= (3, 12), reason="vllm 0.4.0.post1 has no wheel for this Python")
def test_a_real_vllm_stack_against_five_machines(env):
    env.variables["UV_LINK_MODE"] = "hardlink"
    env.install("--exclude-newer", "2024-04-18", "vllm==0.4.0.post1", "torchvision==0.16.2", "numpy<2", "setuptools")
    machines = [
        ("470.82.01", "T4", [("driver-too-old", ["torch", "vllm"])]),
        ("525.105.17", "A100", []),
        ("550.54.14", "RTX 4090", []),
        ("570.86.10", "RTX 5090", [("gpu-architecture", ["torch"])]),
        ("535.104.05", "P40", [("gpu-architecture", ["vllm"])]),
    ]
    for driver, gpu, expected in machines:
        found = env.check("--driver", driver, "--gpu", gpu)["findings"]
        assert [(one["id"], one["packages"][:2]) for one in found if one["severity"] != "note"] == expected
