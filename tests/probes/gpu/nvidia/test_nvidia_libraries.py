"""Which libcuda is loaded: the driver's, a compat library, a stub or a leftover."""

import pytest

from envcheck.probes.gpu import devices
from envcheck.probes.gpu.assumed import assume
from tests.support.hardware import TORCH, card, cuda_library, linux_only, verdicts
from tests.support.snapshots import MATRICES, dist, report

pytestmark = linux_only
A100 = card("NVIDIA A100-SXM4-80GB", "8.0", 81920)


def add_compat(machine, version):
    folder = machine.root / "usr/local/cuda/compat"
    machine.add_library(cuda_library(), "libcuda.so.1", version, folder)
    return folder


def test_a_compat_library_that_works_lifts_the_floor(machine):
    machine.add_driver(A100, version="470.82.01")
    folder = add_compat(machine, "530.30.02")
    (found,) = report(machine.look(TORCH))["findings"]
    assert (found["id"], str(folder) in found["evidence"][0]) == ("driver-too-old", True)
    machine.put_first_on_path(folder)
    assert verdicts(report(machine.look(TORCH))) == []


def test_a_compat_library_that_is_slow_to_start_is_not_taken_for_an_old_driver(machine, monkeypatch):
    monkeypatch.setattr(devices, "DRIVER_TIMEOUT", 1)
    machine.add_driver(A100, version="470.82.01", cuinit="hang")
    machine.put_first_on_path(add_compat(machine, "530.30.02"))
    answer = report(machine.look(TORCH))
    assert "error driver-too-old" not in verdicts(answer)
    assert [item["what"] for item in answer["skipped"]] == ["nvidia"]


@pytest.mark.parametrize(
    ("variables", "expected"),
    [({"CUDA_VISIBLE_DEVICES": ""}, "note gpus-hidden"), ({"FAKE_CUINIT": "802"}, "error nvidia-driver")],
)
def test_another_cause_of_failure_is_not_blamed_on_the_floor(machine, variables, expected):
    machine.add_driver(A100, version="470.82.01")
    machine.put_first_on_path(add_compat(machine, "530.30.02"))
    machine.environ.update(variables)
    assert verdicts(report(machine.look(TORCH))) == [expected]


def add_vllm_compat(machine, place, source="os.environ.get('VLLM_ENABLE_CUDA_COMPATIBILITY')"):
    """The driver's own libcuda is damaged, so only a child that is given the other can call cuInit."""
    (machine.libraries / "libcuda.so.1").write_bytes(b"\x7fELF\x02")
    machine.add_library(cuda_library(), "libcuda.so.1", "530.30.02", machine.root / place)
    (machine.site / "vllm").mkdir()
    (machine.site / "vllm/env_override.py").write_text(source)
    machine.environ.update(
        VLLM_ENABLE_CUDA_COMPATIBILITY="True",
        VLLM_CUDA_COMPATIBILITY_PATH=str(machine.root / "given"),
        CONDA_PREFIX=str(machine.root / "conda"),
    )
    return dist("vllm", "0.1.dev1", location=str(machine.site))


@pytest.mark.parametrize("place", ["given", "conda/cuda-compat", "usr/local/cuda-12.1/compat"])
def test_the_compat_library_that_vllm_loads_lifts_the_floor(machine, place):
    machine.add_driver(A100, version="470.82.01")
    vllm = add_vllm_compat(machine, place)
    seen = machine.look(TORCH, vllm)
    assert (seen.nvidia.cuda_status, verdicts(report(seen))) == (0, ["note driver-too-old"])
    assert verdicts(report(assume(seen, MATRICES, "470", ("A100",)))) == ["note driver-too-old"]
    assert verdicts(report(assume(seen, MATRICES, "470", ("3090",)))) == ["error driver-too-old"]


def test_a_vllm_that_does_not_know_the_variable_gains_nothing_from_it(machine):
    machine.add_driver(A100, version="470.82.01")
    vllm = add_vllm_compat(machine, "given", source="")
    assert verdicts(report(machine.look(TORCH, vllm))) == ["error driver-too-old"]


def test_vllms_compat_library_on_a_geforce_is_switched_off(machine):
    machine.add_driver(card("NVIDIA GeForce RTX 3090"), version="525.105.17", cuinit=804)
    answer = report(machine.look(TORCH, add_vllm_compat(machine, "given")))
    assert verdicts(answer) == ["error driver-library"]
    assert answer["plan"]["commands"] == ["unset VLLM_ENABLE_CUDA_COMPATIBILITY"]


def test_the_drivers_own_libcuda_is_never_to_be_moved(machine):
    machine.add_driver(A100, cuinit=803)
    machine.add_pci("10de", "1af1", "068000")
    (found,) = report(machine.look(TORCH))["findings"]
    assert ("error 803" in found["summary"], "libcuda" in found["advice"]) == (True, False)


@pytest.mark.parametrize("status", [803, 804])
def test_a_compat_library_that_fails_comes_off_the_path(machine, status):
    machine.add_driver(card("NVIDIA GeForce RTX 4090", "8.9"), cuinit=status)
    machine.put_first_on_path(add_compat(machine, "550.54.15"))
    answer = report(machine.look(TORCH))
    assert verdicts(answer) == ["error driver-library"]
    assert answer["plan"]["commands"] == [f"export LD_LIBRARY_PATH={machine.libraries}"]


def test_a_stub_is_a_fault_only_beside_a_gpu(machine):
    stubs = machine.root / "usr/local/cuda/lib64/stubs"
    machine.add_library(cuda_library(), "libcuda.so.1", folder=stubs)
    machine.put_first_on_path(stubs)
    assert verdicts(report(machine.look(TORCH))) == ["note no-gpu"]
    machine.add_driver(card())
    assert verdicts(report(machine.look(TORCH))) == ["error driver-library"]


def test_an_empty_library_from_a_saved_image_is_left_to_the_user(machine):
    machine.add_driver(card())
    machine.add_library(None, "libcuda.so.1", "470.82.01", machine.root / "lib")
    machine.put_first_on_path(machine.root / "lib")
    answer = report(machine.look(TORCH))
    assert (verdicts(answer), answer["plan"]["commands"]) == (["error driver-library"], [])


def test_a_container_without_the_compute_capability(machine):
    machine.add_driver(card())
    machine.write("/.dockerenv")
    (machine.libraries / "libcuda.so.1").unlink()
    (found,) = report(machine.look(TORCH))["findings"]
    assert (found["severity"], "compute,utility" in found["advice"]) == ("warning", True)


def test_a_libcuda_with_no_version_is_not_called_foreign(machine):
    machine.add_driver(card(), cuinit=999)
    (machine.libraries / "libcuda.so.535.104.05").replace(machine.libraries / "libcuda.so.1")
    (found,) = report(machine.look(TORCH))["findings"]
    assert ("error 999" in found["summary"], "Move" in found["advice"]) == (True, False)


@pytest.mark.parametrize("code", [9, 18, 999])
def test_an_image_may_hold_libraries_that_cannot_start(machine, code):
    machine.add_driver(init=code)
    machine.add_pci("10de", "2236")
    (machine.root / "dev/nvidiactl").rename(machine.root / ".dockerenv")
    assert verdicts(report(machine.look(TORCH))) == ["note no-gpu"]


def test_a_32_bit_copy_is_passed_over(machine):
    machine.add_driver(card())
    machine.put_first_on_path(machine.write("/lib32/libcuda.so.1", "\x7fELF\x01").parent)
    assert machine.look().nvidia.libcuda.version == "535.104.05"
