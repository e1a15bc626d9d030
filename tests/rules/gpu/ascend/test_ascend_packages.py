"""Ascend's pairings, the repairs that it must be spared, and its suggestions."""

import pytest

from envcheck.explainer.log.reader import parse_log
from envcheck.knowledge.ascend import PLUGIN_RELEASES
from envcheck.model.ascend import Ascend, Cann
from envcheck.model.gpu import Gpu
from envcheck.model.host import Host
from envcheck.model.linkage import LibraryShadow, Linkage, LoadFailure
from envcheck.model.nvidia import Nvidia
from envcheck.report.differences import Side, differences
from envcheck.rules.facts import Facts
from envcheck.suggest.answer import suggest
from envcheck.suggest.commands import plan_installation
from envcheck.suggest.wishes import read_wishes
from tests.support.ascend import CANN_NEEDS, PLUGIN, SERVING, TRAINING, npu_smi, torch_npu
from tests.support.hardware import verdicts
from tests.support.logs import cause, explain, traceback
from tests.support.snapshots import MATRICES, SITE, alarms, dist, interpreter, report, snapshot

HOME = "/usr/local/Ascend/ascend-toolkit/latest"
ARM, X86 = Host("linux", machine="aarch64", glibc="2.35"), Host("linux", machine="x86_64", glibc="2.35")
NODES = ("davinci0", "davinci_manager", "devmm_svm", "hisi_hdc")
CUDA_TORCH = dist("torch", "2.8.0", build="cu128", cuda="12.8")
WHEEL_OF_VLLM = dist(
    "vllm", "0.11.0", "torch==2.8.0", "xformers==0.0.32.post1", "xgrammar", "opencv-python-headless>=4.12"
)
BROUGHT_BY_VLLM = (
    dist("xformers", "0.0.32.post1", "torch==2.8.0", built_for_torch="2.8.0", build="cu128"),
    dist("xgrammar", "0.1.25", "triton"),
    dist("opencv-python-headless", "4.12.0.88", "numpy>=2"),
)


def on_npu(*distributions, cann="8.3.RC2", family="A2", host=ARM, **sections):
    ascend = Ascend((Gpu("Ascend", family),), nodes=NODES, cann=Cann(HOME, cann) if cann else Cann())
    return snapshot(*distributions, ascend=ascend, host=host, **sections)


def listed(**versions):
    lines = (f"{name.replace('_', '-'):<20} {version}" for name, version in versions.items() if version)
    return "Package              Version\n-------------------- -------\n" + "\n".join(lines) + "\n"


@pytest.mark.parametrize("row", MATRICES.rows(PLUGIN_RELEASES), ids=lambda row: row.id)
def test_every_published_set_is_quiet(row):
    torch = ".".join(row.torch_npu.split(".")[:3])
    text = listed(torch=torch, torch_npu=row.torch_npu, vllm=row.vllm, vllm_ascend=row.id, triton_ascend=row.triton)
    text += f"CANN:\npackage_name=Ascend-cann-toolkit\nversion={row.cann}\n"
    assert parse_log(text, MATRICES).ascend.cann.version == row.cann
    assert alarms(explain(text)) == []


def test_the_pins_that_the_guide_breaks_are_not_reported():
    own = dist("op-compile-tool", "0.1.0", "getopt", "inspect", location=f"{HOME}/python/site-packages")
    cuda = LoadFailure("missing-library", "vllm", f"{SITE}/vllm/_C.abi3.so", libraries=("libtorch_cuda.so",))
    seen = on_npu(*TRAINING, PLUGIN, WHEEL_OF_VLLM, *BROUGHT_BY_VLLM, own, host=X86, linkage=Linkage(1, (cuda,)))
    assert verdicts(report(seen)) == []


def test_the_pins_of_vllm_that_the_plugin_leaves_still_count():
    vllm = dist("vllm", "0.11.0+empty", "transformers>=4.55.2")
    answer = report(on_npu(*TRAINING, PLUGIN, vllm, dist("transformers", "4.40.0")))
    [command] = answer["plan"]["commands"]
    assert "'transformers>=4.55.2" in command
    assert "vllm==" not in command


@pytest.mark.parametrize(
    ("host", "torch", "expected"),
    [
        (X86, CUDA_TORCH, "torch==2.7.1+cpu torchvision==0.22.1+cpu --torch-backend cpu"),
        (ARM, dist("torch", "2.8.0", build="cpu"), "pip install torch==2.7.1 torchvision==0.22.1"),
    ],
)
def test_vllm_replaced_torch(host, torch, expected):
    stack = (
        torch,
        *TRAINING[1:],
        PLUGIN,
        WHEEL_OF_VLLM,
        *BROUGHT_BY_VLLM,
        dist("torchvision", "0.23.0", "torch==2.8.0"),
    )
    answer = report(on_npu(*stack, host=host))
    assert verdicts(answer) == ["error ascend-pairing"]
    assert answer["plan"]["commands"][-1].endswith(expected)


@pytest.mark.parametrize(
    ("versions", "expected"),
    [
        ({"torch": "2.6.0", "torch_npu": "2.5.1"}, "error: torch-npu 2.5.1 needs torch 2.5.1, but 2.6.0"),
        ({"torch": "2.1.2", "torch_npu": "2.1.0.post10"}, "warning: torch-npu 2.1.0.post10 needs torch 2.1.0"),
        ({"torch": "2.7.1+cu126", "torch_npu": "2.7.1"}, "error: torch-npu needs the CPU build"),
        (
            {"torch": "2.8.0", "torch_npu": "2.8.0", "vllm_ascend": "0.11.0"},
            "warning: vllm-ascend 0.11.0 was built for",
        ),
        ({"vllm": "0.14.0", "vllm_ascend": "0.14.0rc1"}, "warning: vllm-ascend 0.14.0rc1 goes with vllm 0.14.1"),
        ({"vllm": "0.41.0", "vllm_ascend": "0.40.0rc1"}, "warning: vllm-ascend 0.40.0rc1 goes with vllm 0.40.0"),
        ({"torch_npu": "2.9.0", "triton": "3.5.0", "triton_ascend": "3.2.0"}, "warning: triton and triton-ascend"),
        ({"torch_npu": "2.10.0", "triton": "3.5.0", "triton_ascend": "3.2.1"}, None),
        ({"vllm": "0.11.1rc2.dev5+g1234567.empty", "vllm_ascend": "0.11.0rc1.dev90+g89abcde"}, None),
        ({"torch": "2.7.1+cpu", "torch_npu": "2.7.1", "torchvision": "0.22.1"}, None),
        ({"vllm": "0.40.1", "vllm_ascend": "0.40.0rc1"}, None),
    ],
)
def test_a_pasted_list(versions, expected):
    found = [f"{one['severity']}: {one['summary']}" for one in alarms(explain(listed(**versions)))]
    assert [line[: len(expected or "")] for line in found] == [expected] * bool(expected)


def test_the_plugins_own_collect_env():
    text = "OS: openEuler 24.03 (aarch64)\n[pip3] torch==2.7.1\n[pip3] torch_npu==2.7.1\nvLLM Version: 0.12.0\n"
    text += f"vLLM Ascend Version: 0.11.0\n\nNPU:\n{npu_smi('910ProB', 8)}"
    seen = parse_log(text, MATRICES)
    assert (seen.host.machine, seen.ascend.chips) == ("aarch64", (Gpu("Ascend 910ProB", "910", 65536, 62136),) * 8)
    assert verdicts(explain(text)) == ["warning ascend-pairing", "warning ascend-chip"]


def test_torch_npu_on_an_nvidia_machine_goes_and_torch_stays():
    nvidia = Nvidia(driver="570.86.10", gpus=(Gpu("A10", "8.6"),), state="ok")
    answer = report(snapshot(CUDA_TORCH, torch_npu("2.8.0"), nvidia=nvidia, ascend=Ascend(not_on_path=("toolkit",))))
    assert [found["id"] for found in alarms(answer)] == ["ascend-pairing"]
    assert answer["plan"]["commands"] == ["/srv/venv/bin/python -m pip uninstall -y torch-npu"]


def test_vllm_without_its_plugin():
    assert verdicts(report(on_npu(*SERVING[:-1]))) == ["warning ascend-pairing"]


def test_torch_without_torch_npu():
    [found] = report(on_npu(TRAINING[0]))["findings"]
    assert (found["id"], found["severity"], found["packages"][0]) == ("ascend-pairing", "note", "torch-npu")


def test_an_atlas_300i_wants_no_triton():
    plugin = PLUGIN._replace(requires=(*PLUGIN.requires, "triton-ascend==3.2.0"))
    assert verdicts(report(on_npu(*SERVING[:-1], plugin, family="310P"))) == []
    assert verdicts(report(on_npu(*SERVING, dist("triton", "3.2.0"), family="310P"))) == ["warning ascend-triton"]


@pytest.mark.parametrize("requirement", ["torch>=2.9", "vllm>=0.12", "torch-npu>=2.9"])
def test_no_other_package_gets_to_move_the_set(requirement):
    [command] = report(on_npu(*SERVING, dist("trainer", "1.0", requirement)))["plan"]["commands"]
    assert "pip install 'trainer!=1.0'" in command
    assert requirement not in command


@pytest.mark.parametrize("corrected", ["", "/opt/other/lib"])
def test_no_repair_takes_cann_off_the_library_path(corrected):
    shadow = LibraryShadow(
        f"{HOME}/lib64/libz.so.1", "/usr/lib/libz.so.1", "LD_LIBRARY_PATH", corrected, "", (f"{HOME}/lib64",)
    )
    failure = LoadFailure("missing-version", "scipy", f"{SITE}/scipy/_x.so", libraries=("libz.so.1",), shadow=shadow)
    variables = {"LD_LIBRARY_PATH": f"{HOME}/lib64:{corrected}"}
    plan = report(on_npu(*TRAINING, linkage=Linkage(1, (failure,)), variables=variables))["plan"]
    assert plan["commands"] == []
    assert plan["manual"][0].startswith("Keep CANN's folders in LD_LIBRARY_PATH")


@pytest.mark.parametrize(
    ("frame", "error", "expected"),
    [
        (
            "torch_npu/__init__.py",
            "ImportError: libhccl.so: cannot open shared object file: No such file",
            "ascend-toolkit-not-active",
        ),
        ("torch/_ops.py", "OSError: libatb.so: cannot open shared object file: No such file", "ascend-nnal-not-active"),
        (
            "torch_npu/__init__.py",
            "ImportError: libascend_hal.so: cannot open shared object file",
            "ascend-driver-not-mounted",
        ),
        (
            "torch_npu/__init__.py",
            f"ImportError: {SITE}/torch_npu/lib/libtorch_npu.so: undefined symbol: _ZN2at4_ops3add4callEv",
            "ascend-torch-mismatch",
        ),
        (
            "torch_npu/__init__.py",
            f"ImportError: {SITE}/torch_npu/lib/libtorch_npu.so: undefined symbol: _ZN3atb3RunEv",
            "ascend-nnal-mismatch",
        ),
        (
            "torch_npu/__init__.py",
            f"ImportError: {SITE}/torch_npu/lib/libtorch_npu.so: undefined symbol: aclrtNew",
            "ascend-cann-mismatch",
        ),
        (
            "torch_npu/__init__.py",
            "RuntimeError: Two accelerators cannot be used at the same time in PyTorch",
            "ascend-two-accelerators",
        ),
        (
            "torch_npu/npu/utils.py:set_device",
            "RuntimeError: AclSetCompileopt(mode), error code is 500001",
            "ascend-python-needs",
        ),
        (
            "torch_npu/npu/utils.py:run",
            "RuntimeError: call aclnnAdd failed, error code is 561103",
            "ascend-kernels-missing",
        ),
        (
            "vllm_ascend/worker.py::from vllm.core import Plan",
            "ModuleNotFoundError: No module named 'vllm.core'",
            "ascend-plugin-mismatch",
        ),
        ("vllm_ascend/device_allocator/camem.py", "ModuleNotFoundError: No module named 'acl'", "ascend-python-path"),
        (
            "torch_npu/utils/_dynamo.py",
            "ModuleNotFoundError: No module named 'triton.backends'",
            "ascend-triton-broken",
        ),
        ("vllm_ascend/platform.py:check", "RuntimeError: Failed to infer device type", "vllm-no-platform"),
        ("/srv/run.py", "dcmi module initialize failed. ret is -8005", "ascend-device-in-use"),
        (
            "/srv/run.py::import torch_npu",
            "ModuleNotFoundError: No module named 'torch_npu'",
            "ascend-torch-npu-absent",
        ),
        (
            "torch_npu/distributed/run.py:all_reduce",
            "RuntimeError: HCCL function error: error code is 11\nEJ0003: Failed to bind the IP port.",
            "ascend-hccl-port-taken",
        ),
        (
            "torch_npu/npu/utils.py:synchronize",
            "RuntimeError: NPU error, error code is 507015",
            "ascend-kernel-crashed",
        ),
    ],
)
def test_each_error_is_explained_in_ascends_terms(frame, error, expected):
    found = cause(traceback(frame, error=error))
    assert found["id"] == expected
    assert [word for word in ("unset", "nvidia", "cuda") if word in found["advice"].lower()] == []


def test_pips_complaints_about_a_published_set_are_no_alarm():
    text = (
        "vllm 0.11.0 requires torch==2.8.0, but you have torch 2.7.1+cpu which is incompatible.\n"
        "op-compile-tool 0.1.0 requires getopt, which is not installed.\n"
        "Successfully installed torch-2.7.1+cpu torch-npu-2.7.1 vllm-ascend-0.11.0\n"
    )
    assert alarms(explain(text)) == []
    assert alarms(explain(text.replace("npu-2.7.1 vllm-ascend-0.11.0", "optimizer-0.3.0").replace("op-", "")))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ERROR: No matching distribution found for triton-ascend==3.2.2", "Huawei's Ascend index"),
        (
            "ERROR: Cannot install vllm-ascend==0.11.0 and vllm==0.11.0 because these package versions have"
            " conflicting dependencies.\nThe conflict is caused by:\n    vllm 0.11.0 depends on torch==2.8.0\n"
            "    vllm-ascend 0.11.0 depends on torch==2.7.1\nERROR: ResolutionImpossible: for help visit",
            "vllm first, then vllm-ascend",
        ),
    ],
)
def test_a_failed_install_keeps_the_sets_pins(text, expected):
    assert expected in cause(text)["advice"]


def test_pasted_reports_differ_in_cann_and_driver():
    texts = (
        npu_smi(driver=driver) + f"- CANN version: {cann}\n"
        for driver, cann in [("24.1.0", "8.0.0"), ("25.2.0", "8.5.0")]
    )
    sides = [Side(str(number), parse_log(text, MATRICES)) for number, text in enumerate(texts)]
    found = {one.name: one.values for one in differences(sides, MATRICES) if one.likelihood == "likely"}
    assert found == {"driver": ("24.1.0", "25.2.0"), "gpu-runtime": ("CANN 8.0.0", "CANN 8.5.0")}


def suggested(seen, *words):
    facts = Facts(seen, MATRICES)
    answer = suggest(facts, read_wishes(MATRICES, words))
    plan = plan_installation(facts, answer)
    return {name: choice.version for name, choice in answer.stack.items()}, plan


@pytest.mark.parametrize(
    ("cann", "python", "wish", "expected"),
    [
        (
            "8.3.RC2",
            "3.10.13",
            "vllm",
            {"vllm-ascend": "0.11.0", "vllm": "0.11.0", "torch": "2.7.1", "torchvision": "0.22.1"},
        ),
        ("8.5.0", "3.11.9", "vllm<0.14", {"vllm-ascend": "0.13.0", "torch-npu": "2.8.0.post2"}),
        ("", "3.12.3", "vllm-ascend", {"vllm-ascend": "0.23.0"}),
        ("8.2.RC1", "3.10.13", "torch", {"torch": "2.6.0", "torch-npu": "2.6.0"}),
        ("8.2.RC1", "3.8.18", "torch-npu", {"torch": "2.1.0", "torch-npu": "2.1.0.post13"}),
        ("8.2.RC1", "3.10.13", "torchvision<0.21", {"torch-npu": "2.5.1.post1", "torchvision": "0.20.1"}),
    ],
)
def test_suggestions_follow_cann_and_python(cann, python, wish, expected):
    stack, _ = suggested(on_npu(cann=cann, interpreter=interpreter(python)), wish)
    assert {name: stack.get(name) for name in expected} == expected


def test_a_suggestion_installs_in_the_guides_order_and_passes_the_check():
    stack, plan = suggested(on_npu(cann="8.5.0"), "vllm==0.13.0")
    first, second, *triton = (command.partition("-m pip ")[2] for command in plan.commands)
    assert first == "install vllm==0.13.0"
    assert second.startswith("install vllm-ascend==0.13.0 torch==2.8.0 torchvision==0.23.0 torchaudio==2.8.0")
    assert triton == ["uninstall -y triton triton-ascend", "install --force-reinstall --no-deps triton-ascend==3.2.0"]
    installed = (dist(name, version) for name, version in stack.items())
    assert alarms(report(on_npu(*installed, *CANN_NEEDS, cann="8.5.0"))) == []


def test_an_a3_is_not_given_the_a2s_wheel():
    _, plan = suggested(on_npu(cann="8.5.0", family="A3"), "vllm")
    assert "vllm-ascend==" not in " ".join(plan.commands)
    assert plan.manual[0].values["soc"] == "ascend910_9391"


@pytest.mark.parametrize(("family", "wish"), [("A2", "vllm>=0.14"), ("910", "vllm"), ("A2", "flash-attn")])
def test_nothing_fits(family, wish):
    stack, plan = suggested(on_npu(family=family), wish)
    assert (stack, plan.commands) == ({}, ())
