"""Ascend's files on disk, and a stand-in for npu-smi, through the probe and the rules."""

import os
import random
import subprocess
import sys

import pytest

from envcheck.explainer.log.reader import attach_log
from envcheck.model.ascend import Ascend
from envcheck.model.codec import decode, encode
from envcheck.model.gpu import Gpu
from envcheck.model.snapshot import Snapshot
from envcheck.probes.gpu.ascend import devices
from envcheck.probes.gpu.ascend.text import chips_in, find_ascend
from envcheck.probes.gpu.assumed import assume
from tests.support.ascend import (
    A2,
    A3,
    CANN_NEEDS,
    P310,
    SERVING,
    TRAINING,
    add_cann,
    add_npus,
    cpu_torch,
    npu_smi,
    torch_npu,
)
from tests.support.hardware import linux_only, verdicts
from tests.support.snapshots import MATRICES, alarms, dist, report

pytestmark = linux_only


def only_alarm(subject):
    [found] = alarms(report(subject))
    return found


def with_plugin(machine, line):
    (machine.site / "vllm_ascend").mkdir()
    (machine.site / "vllm_ascend" / "_build_info.py").write_text(f"# Auto-generated file\n{line}\n")
    return machine.look(*SERVING[:-1], SERVING[-1]._replace(location=str(machine.site)))


@pytest.mark.parametrize(
    ("cann", "npu"), [("8.3.RC2", "2.7.1"), ("8.5.0", "2.7.1.post2"), ("9.1.0-beta.3", "2.7.1.post8")]
)
def test_a_healthy_machine_has_no_findings_in_either_layout(machine, cann, npu):
    add_npus(machine)
    add_cann(machine, cann)
    seen = machine.look(cpu_torch("2.7.1"), torch_npu(npu), *CANN_NEEDS)
    assert seen.ascend.chips == (Gpu("Ascend 910B3", "A2", 65536, 62136),) * 2
    found = seen.ascend.cann
    assert (seen.ascend.driver, found.version, found.kernels_version, found.nnal_version) == ("25.2.0", *[cann] * 3)
    assert verdicts(report(seen)) == []
    assert decode(Snapshot, encode(seen), "report").ascend == seen.ascend


def test_a_machine_without_ascend_imports_none_of_its_code(machine):
    machine.add_pci("19e5", "1711", "030000")
    assert machine.look(dist("torch", "2.7.1")).ascend == Ascend()
    code = "import envcheck, sys; envcheck.check(); print(*sorted(name for name in sys.modules if 'ascend' in name))"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert {name.rpartition(".")[2] for name in loaded} == {"ascend", "hardware"}
    assert "envcheck.knowledge.ascend" not in loaded


@pytest.mark.parametrize(
    ("name", "family", "memory"),
    [
        ("910B2C", "A2", 65536),
        ("910B4-1", "A2", 65536),
        ("Ascend910", "A3", 65536),
        ("310P3", "310P", 44280),
        ("910B", "", 65536),
    ],
)
def test_each_familys_table(name, family, memory):
    chips = chips_in(npu_smi(name, 4) * 2, MATRICES)
    assert [(chip.capability, chip.memory_total_mib) for chip in chips] == [(family, memory)] * 4


def test_a_spoiled_table_never_gives_more_chips_than_it_had():
    chance, table = random.Random(7), npu_smi(count=3)
    for _ in range(300):
        start = chance.randrange(len(table))
        spoiled = (
            table[:start] + chance.choice(["", "|", "\n", "9" * 30, " / "]) + table[start + chance.randrange(40) :]
        )
        assert len((find_ascend(spoiled, MATRICES) or Ascend()).chips) <= 3


def test_the_bus_names_the_family_when_npu_smi_hangs(machine, monkeypatch):
    add_npus(machine, pci=A3)
    machine.write("/usr/local/bin/npu-smi", "#!/bin/sh\nsleep 30\n")
    monkeypatch.setattr(devices, "DRIVER_TIMEOUT", 0.1)
    seen = machine.look(*TRAINING)
    assert seen.ascend.chips == (Gpu("Atlas A3", "A3"),) * 2
    assert not seen.is_complete("ascend")


@pytest.mark.parametrize(("cann", "script"), [("8.3.RC2", "ascend-toolkit/set_env.sh"), ("8.5.0", "cann/set_env.sh")])
def test_set_env_not_sourced(machine, cann, script):
    add_npus(machine)
    add_cann(machine, cann, sourced=())
    machine.environ["LD_LIBRARY_PATH"] = ""
    seen = machine.look(*SERVING)
    answer = report(attach_log(seen, "ImportError: libhccl.so: cannot open shared object file: No such file", MATRICES))
    toolkit, nnal = alarms(answer)
    assert (toolkit["id"], toolkit["severity"], toolkit["explains"]) == ("cann-runtime", "error", True)
    assert toolkit["advice"].endswith(f"source {machine.root}/usr/local/Ascend/{script}")
    assert nnal["advice"].endswith("nnal/atb/set_env.sh")


def test_an_image_being_built_has_neither_npu_nor_driver(machine):
    machine.write("/.dockerenv")
    add_cann(machine)
    assert verdicts(report(machine.look(*SERVING))) == ["note ascend-device"]


def test_no_cann_names_the_release_to_install(machine):
    assert "release 8.3.RC2" in only_alarm(machine.look(*SERVING))["advice"]


def test_variables_left_from_a_removed_cann(machine):
    add_npus(machine)
    add_cann(machine)
    machine.environ["ASCEND_OPP_PATH"] = "/usr/local/Ascend/gone/opp"
    found = only_alarm(machine.look(*TRAINING))
    assert (found["severity"], "ASCEND_OPP_PATH" in found["summary"]) == ("error", True)


def test_pythonpath_that_was_overwritten(machine):
    add_npus(machine)
    (add_cann(machine) / "python/site-packages/tbe").mkdir(parents=True)
    assert "PYTHONPATH" in only_alarm(machine.look(*TRAINING))["summary"]


def test_only_vllm_ascend_needs_nnal(machine):
    add_npus(machine)
    add_cann(machine, nnal="")
    assert alarms(report(machine.look(*TRAINING))) == []
    assert "Ascend-cann-nnal" in only_alarm(machine.look(*SERVING))["advice"]


def test_nnal_of_another_release(machine):
    add_npus(machine)
    add_cann(machine, nnal="8.0.0")
    assert only_alarm(machine.look(*SERVING))["summary"] == "CANN's toolkit is 8.3.RC2, beside NNAL 8.0.0"


def test_driver_not_mounted_or_not_on_the_path(machine):
    machine.write("/.dockerenv")
    add_npus(machine, has_driver=False)
    add_cann(machine)
    assert "-v /usr/local/Ascend/driver/lib64:" in only_alarm(machine.look(*TRAINING))["advice"]
    folder = machine.write("/usr/local/Ascend/driver/lib64/driver/libascend_hal.so").parent
    [command] = only_alarm(machine.look(*TRAINING))["commands"]
    assert command.endswith(f'{folder}"${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}"')


@pytest.mark.parametrize(
    ("cann", "chip", "pci", "package"),
    [
        ("8.3.RC1", "", A2, "Ascend-cann-kernels-910b 8.3.RC1"),
        ("8.3.RC1", "ascend910b", A3, "Atlas-A3-cann-kernels 8.3.RC1"),
        ("8.5.0", "ascend910b", P310, "Ascend-cann-310p-ops 8.5.0"),
    ],
)
def test_kernels_absent_or_for_another_chip(machine, cann, chip, pci, package):
    add_npus(machine, pci=pci)
    add_cann(machine, cann, chip)
    found = only_alarm(machine.look(*TRAINING))
    assert (found["id"], found["severity"], package in found["advice"]) == ("cann-kernels", "warning", True)


@pytest.mark.parametrize(("cann", "verdict"), [("8.2.RC1", "warning"), ("9.0.0", "note")])
def test_an_older_cann_warns_and_a_newer_is_a_note(machine, cann, verdict):
    add_npus(machine)
    add_cann(machine, cann)
    assert verdicts(report(machine.look(*SERVING))) == [f"{verdict} cann-version"]


def test_canns_python_needs(machine):
    add_npus(machine)
    add_cann(machine, "8.2.RC1")
    stack = (cpu_torch("2.6.0"), torch_npu("2.6.0"))
    assert "numpy<2" in only_alarm(machine.look(*stack, *CANN_NEEDS[:-1], dist("numpy", "2.0.2")))["summary"]
    [command] = only_alarm(machine.look(*stack, *CANN_NEEDS[2:]))["commands"]
    assert "install decorator scipy 'numpy<2'" in command


def test_device_held_by_another_container(machine):
    add_npus(machine, says="dcmi model initialized failed, because the device is used. ret is -8020")
    add_cann(machine)
    assert "-8020" in only_alarm(machine.look(*TRAINING))["summary"]


def test_device_files_missing_or_closed(machine, monkeypatch):
    add_npus(machine)
    add_cann(machine)
    access = os.access
    monkeypatch.setattr(os, "access", lambda path, mode: "davinci4" not in str(path) and access(path, mode))
    assert alarms(report(machine.look(*TRAINING))) == []
    monkeypatch.setattr(os, "access", lambda path, mode: "davinci" not in str(path) and access(path, mode))
    assert "HwHiAiUser" in only_alarm(machine.look(*TRAINING))["advice"]
    (machine.root / "dev/hisi_hdc").unlink()
    assert "/dev/hisi_hdc" in only_alarm(machine.look(*TRAINING))["summary"]


@pytest.mark.parametrize(
    ("mask", "cure"), [("0,1", ""), ("", ""), ("1,0", "0,1"), ("4,5", "0,1"), ("5", "0"), ("all", "0")]
)
def test_visible_devices(machine, mask, cure):
    add_npus(machine)
    add_cann(machine)
    machine.environ["ASCEND_RT_VISIBLE_DEVICES"] = mask
    assert report(machine.look(*TRAINING))["plan"]["commands"] == [f"export ASCEND_RT_VISIBLE_DEVICES={cure}"] * bool(
        cure
    )


@pytest.mark.parametrize(
    ("pci", "kernels", "line", "expected"),
    [
        (A2, "ascend910b", "__device_type__ = 'A2'", []),
        (A3, "ascend910_93", "__device_type__ = 'A2'", ["error ascend-chip"]),
        (A3, "ascend910_93", "__soc_version__ = 'ASCEND910B1'", []),
        (P310, "ascend310p", "__soc_version__ = 'ASCEND910B1'", ["warning ascend-chip"]),
        (P310, "ascend310p", "__device_type__ = '_310P'", []),
        ("d801", "ascend910", "__device_type__ = 'A2'", ["warning ascend-chip"]),
    ],
)
def test_the_plugins_build_against_the_chip(machine, pci, kernels, line, expected):
    add_npus(machine, pci=pci)
    add_cann(machine, chip=kernels)
    assert verdicts(report(with_plugin(machine, line))) == expected


def test_an_image_is_judged_for_the_chip_that_is_named(machine):
    add_cann(machine)
    seen = with_plugin(machine, "__device_type__ = 'A2'")
    assert verdicts(report(assume(seen, MATRICES, None, ("8x910B",)))) == []
    assert verdicts(report(assume(seen, MATRICES, None, ("Atlas 800I A3",)))) == [
        "error ascend-chip",
        "warning cann-kernels",
    ]
