import functools
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from envcheck.formats.elf import open_elf
from envcheck.formats.fatbin import SECTION, cuda_of_ptx, parse_targets, read_fatbin
from tests.support.hardware import unpacked


def section_of(path):
    with open_elf(str(path)) as elf:
        return bytes(elf.section(SECTION))


@functools.lru_cache(maxsize=None)
def published():
    return section_of(unpacked("torchvision==0.16.2") / "torchvision" / "_C.so")


def test_a_published_wheel():
    fatbin = read_fatbin(published())
    assert fatbin.targets == {"sm_50 sm_60 sm_70 sm_75 sm_80 sm_86 sm_90 compute_50": 6}
    assert cuda_of_ptx(fatbin.ptx_version) == "12.1"


def test_a_large_file_is_sampled():
    assert 32 <= sum(read_fatbin(published() * 12).targets.values()) <= 64


def test_what_nvcc_was_asked_for(tmp_path):
    nvcc = shutil.which("nvcc")
    if (
        not nvcc
        or "compute_103" not in subprocess.run([nvcc, "--list-gpu-arch"], capture_output=True, text=True).stdout
    ):
        pytest.skip("no nvcc from CUDA 12.9 or later")
    wanted = ["sm_90a", "sm_100f", "sm_120", "compute_80"]
    (tmp_path / "kernel.cu").write_text("__global__ void set(int *x) { *x = 1; }\n")
    options = [f"-gencode=arch=compute_{name.partition('_')[2]},code={name}" for name in wanted]
    subprocess.run([nvcc, "-c", "kernel.cu", *options], cwd=tmp_path, check=True)
    assert read_fatbin(section_of(tmp_path / "kernel.o")).targets == {" ".join(wanted): 1}


@given(st.integers(0, 400_000), st.integers(0, 120), st.binary(min_size=1, max_size=8))
def test_damage_loses_targets_and_nothing_else(length, offset, noise):
    data = bytearray(published()[: 2_000_000 - length])
    data[offset : offset + len(noise)] = noise
    assert all(parse_targets(names) for names in read_fatbin(bytes(data)).targets)


@given(st.binary(max_size=200))
def test_other_bytes_hold_nothing(data):
    assert read_fatbin(data).targets == {}


@pytest.mark.parametrize(
    ("name", "runs_on", "not_on"),
    [
        ("sm_86", (86, 89), (80, 90)),
        ("sm_60", (61,), (52, 70)),
        ("sm_90a", (90,), (100,)),
        ("sm_100a", (100,), (103,)),
        ("sm_100f", (100, 103), (110, 120)),
        ("compute_80", (80, 120), (75,)),
        ("compute_90a", (90,), (120,)),
    ],
)
def test_where_code_runs(name, runs_on, not_on):
    (target,) = parse_targets(name)
    assert tuple(filter(target.runs_on, (*runs_on, *not_on))) == runs_on


@pytest.mark.parametrize(("ptx", "cuda"), [((7, 8), "11.8"), ((8, 4), "12.4"), ((8, 7), "12.8"), ((9, 2), "13.2")])
def test_the_cuda_of_an_instruction_set(ptx, cuda):
    assert cuda_of_ptx(ptx) == cuda
