import pytest

from envcheck.model.host import Host
from envcheck.model.interpreter import Installers
from envcheck.model.kernels import GpuCode, Kernels
from envcheck.model.nvidia import DriverLibrary, Nvidia
from envcheck.probes.gpu.assumed import assume
from tests.support.hardware import TORCH, verdicts
from tests.support.snapshots import MATRICES, alarms, dist, findings, interpreter, report, snapshot

STACK = (
    TORCH,
    dist("vllm", "0.4.0.post1", "torch==2.1.2", "xformers==0.0.23.post1"),
    dist("xformers", "0.0.23.post1", "torch==2.1.2", build="cu121", cuda="12.1", built_for_torch="2.1.2"),
    dist("torchvision", "0.16.2", "torch==2.1.2", build="cu121", cuda="12.1"),
)
# As read from those wheels.
CODE = (
    GpuCode("torch", "12", {"sm_50 sm_60 sm_70 sm_75 sm_80 sm_86 sm_90": 57}),
    GpuCode("vllm", "12", {"sm_70 sm_75 sm_80 sm_86 sm_89 sm_90 compute_90": 13, "sm_80 sm_90 compute_90": 18}, "12.1"),
)
VLLM_019 = GpuCode(
    "vllm",
    "12",
    {"sm_80 compute_80": 73, "sm_70 sm_75 sm_80 sm_89 sm_90 sm_100 sm_120": 38, "sm_90a": 19, "sm_52 compute_52": 1},
    "12.9",
)


def torch(version, cuda, **fields):
    return dist("torch", version, build="cu" + cuda.replace(".", ""), cuda=cuda)._replace(**fields)


def on(driver, gpus, *packages, kernels=None, **sections):
    sections = {"variables": {}, "kernels": kernels or Kernels(), **sections}
    return assume(snapshot(*packages, **sections), MATRICES, driver, tuple(gpus.split(",")) if gpus else ())


def plan(subject):
    answer = report(subject)["plan"]
    return "\n".join([*answer["commands"], *answer["manual"]])


@pytest.mark.parametrize("kernels", [Kernels(CODE), Kernels()], ids=["binaries", "tables"])
@pytest.mark.parametrize(
    ("driver", "gpu", "expected"),
    [
        ("470.82.01", "T4", [("driver-too-old", "torch")]),
        ("525.105.17", "A100", []),
        ("550.54.14", "RTX 4090", []),
        ("570.86.10", "RTX 5090", [("gpu-architecture", "torch")]),
        ("535.104.05", "P40", [("gpu-architecture", "vllm")]),
    ],
)
def test_one_stack_on_five_machines(driver, gpu, expected, kernels):
    found = alarms(report(on(driver, gpu, *STACK, kernels=kernels)))
    assert [(one["id"], one["packages"][0]) for one in found] == expected
    assert all(one["severity"] == "error" for one in found)


def test_driver_470_moves_the_whole_stack_and_says_what_no_index_has():
    steps = plan(on("470.82.01", "T4", *STACK))
    assert "torch==2.1.2+cu118" in steps
    assert "torchvision==0.16.2+cu118" in steps
    assert "xformers==0.0.23.post1" in steps
    assert "on no package index" in steps
    assert "vllm-0.4.0.post1+cu118-cp310-cp310" in steps


def test_blackwell_gets_a_vllm_whose_ptx_the_driver_compiles():
    assert "vllm==0.11.2" in plan(on("570.86.10", "5090", *STACK))
    assert "vllm==0.19.1" in plan(on("575.57.08", "5090", *STACK))


# As read from the wheel.
VLLM_035 = GpuCode("vllm", "13", {"sm_80 compute_80": 50, "sm_75 sm_80 sm_86 sm_89 sm_90 sm_100 sm_120": 38}, "13.2")


@pytest.mark.parametrize("kernels", [Kernels((VLLM_035,)), Kernels()], ids=["binaries", "tables"])
def test_vllm_cannot_start_where_the_driver_cannot_compile_its_attention(kernels):
    def machine(driver, gpu):
        stack = (torch("2.14.0", "13.0"), dist("vllm", "0.35.0", "torch==2.14.0"))
        return on(driver, gpu, *stack, kernels=kernels, interpreter=interpreter("3.12.3"))

    (found,) = findings(machine("580.76.05", "5090"))
    assert (found["severity"], "--attention-backend" in found["advice"]) == ("error", True)
    assert "vllm==0.34.0" in plan(machine("580.76.05", "5090"))
    # Hopper and B200 have other attention kernels, and 595 compiles these.
    for driver, gpu in (("595.58.03", "5090"), ("580.76.05", "B200"), ("580.76.05", "H100"), ("580.76.05", "4090")):
        assert alarms(report(machine(driver, gpu))) == []


@pytest.mark.parametrize(("version", "severities"), [("0.14.0", ["note"]), ("0.19.0", ["error"])])
def test_the_backend_variable_counts_only_while_vllm_reads_it(version, severities):
    options = {"kernels": Kernels((VLLM_019,)), "variables": {"VLLM_ATTENTION_BACKEND": "TRITON_ATTN"}}
    subject = on("570.86.10", "5090", dist("vllm", version), **options)
    assert [one["severity"] for one in findings(subject, "gpu-architecture")] == severities


@pytest.mark.parametrize(
    ("cuda", "targets", "expected"),
    [
        ("12.6", "sm_80 sm_90", ["error gpu-architecture"]),
        ("12.6", "sm_87", []),
        ("12.6", "sm_80 compute_80", ["note gpu-architecture"]),
        ("13.2", "sm_80 sm_90", []),
    ],
)
def test_an_orin_needs_code_of_its_own_before_cuda_13_2(cuda, targets, expected):
    code = Kernels((GpuCode("torch", cuda[:2], {targets: 9}, cuda),))
    host = Host("linux", machine="aarch64")
    subject = on("595", "Jetson AGX Orin", torch("2.12.0a0+git1", cuda), kernels=code, host=host)
    assert verdicts(report(subject)) == expected


def test_cuda_13_on_driver_535_goes_back_to_the_last_vllm_for_cuda_12():
    subject = on("535.104.05", "A10", torch("2.11.0", "13.0"), dist("vllm", "0.20.0", "torch==2.11.0"))
    (found,) = findings(subject)
    assert found["packages"] == ["torch", "vllm"]
    assert "0.20.0+cu129" in found["advice"]
    assert "torch==2.10.0" in plan(subject)
    assert "vllm==0.19.1" in plan(subject)


def test_choosing_an_older_cuda_for_torch_does_not_change_vllm():
    subject = on("535.104.05", "A10", torch("2.11.0+cu128", "12.8"), dist("vllm", "0.20.0", "torch==2.11.0"))
    assert [one["packages"][0] for one in findings(subject)] == ["vllm"]


@pytest.mark.parametrize(
    ("driver", "gpu", "installed", "wanted"),
    [
        ("535.104.05", "A10", torch("2.14.0", "13.0"), "torch==2.14.0+cu126"),
        ("535.104.05", "A10", torch("2.15.0", "13.2"), "torch==2.14.1+cu126"),
        ("470.82.01", "A10", torch("2.8.0", "12.8"), "torch==2.7.1+cu118"),
        ("580.65.06", "V100", torch("2.11.0", "13.0"), "torch==2.11.0+cu126"),
        ("570.86.10", "5090", torch("2.7.1", "12.6"), "torch==2.7.1+cu128"),
        ("570.86.10", "5090", torch("2.5.1", "12.4"), "torch==2.8.0"),
        ("535.104.05", "A10", dist("torch", "2.5.1+cpu", build="cpu"), "torch==2.5.1"),
    ],
)
def test_the_nearest_torch_that_runs(driver, gpu, installed, wanted):
    assert wanted in plan(on(driver, gpu, installed)).split()


def test_another_vllm_keeps_to_the_dependencies_of_its_day():
    assert "transformers>=4.56.0,<" in plan(on("570.86.10", "5090", *STACK))


def test_the_old_cudas_wheels_go_where_the_new_ones_would_overwrite_them():
    names = ("nvidia-cudnn-cu13", "nvidia-nccl-cu13", "nvidia-cublas")
    packages = (*(dist(name, "1") for name in names), dist("xgboost", "3.0", "nvidia-nccl-cu13"))
    subject = on("535.104.05", "A10", torch("2.14.0", "13.0", requires=names), *packages)
    assert "uninstall" not in plan(subject)
    steps = plan(subject.with_section("installers", Installers(torch_index="https://mirror.example/torch")))
    assert steps.splitlines()[0].endswith("uninstall -y nvidia-cudnn-cu13")


def test_no_vllm_runs_on_pascal():
    answer = report(on("535.104.05", "P40", *STACK))
    assert answer["plan"]["commands"] == []
    assert "No published vllm" in answer["findings"][0]["advice"]


@pytest.mark.parametrize(
    ("installed", "words"),
    [(torch("2.1.2", "12.1", installer="conda"), "conda owns"), (torch("2.2.0a0+81ea7a4", "12.3"), "where it came")],
)
def test_a_torch_from_elsewhere_is_not_replaced(installed, words):
    answer = report(on("470.82.01", "A10", installed))
    assert (answer["plan"]["commands"], words in answer["findings"][0]["advice"]) == ([], True)


@pytest.mark.parametrize(
    "subject",
    [
        on("525.60.13", "A100", torch("2.8.0", "12.8")),
        on("620.10", "sm_130", torch("9.0.0", "14.0")),
        on("470.82.01", "A10", dist("torch", "2.1.2", kind="listed")),
        on("470.82.01", "A10", dist("torch", "2.4.0+rocm6.1", build="rocm6.1"), dist("vllm", "0.6.0+rocm614")),
        on("550.54.14", "A10", dist("torch", "2.1.0+cpu", build="cpu"), dist("torch-npu", "2.1.0")),
        on("550.54.14", "A10", dist("torch", "2.5.1+cpu", build="cpu"), dist("jax-cuda12-plugin", "0.4.30")),
        on("550.54.14", "", dist("torch", "2.5.1+cpu", build="cpu")),
        on("550.54.14", "K80,4090", TORCH),
    ],
)
def test_what_works_or_is_not_known_raises_no_alarm(subject):
    assert alarms(report(subject)) == []


def test_a_pasted_list_is_judged_by_the_runtime_wheel_beside_torch():
    listed = (dist(name, "2.1.2", kind="listed") for name in ("torch", "nvidia-cuda-runtime-cu12"))
    assert verdicts(report(on("470.82.01", "A10", *listed)._replace(origin="log"))) == ["warning driver-too-old"]


@pytest.mark.parametrize(("gpu", "severity"), [("A100", "warning"), ("4090", "error"), ("RTX A6000", "error")])
def test_an_image_with_a_compat_library_may_run_on_a_data_centre_gpu(gpu, severity):
    image = Nvidia(compat=DriverLibrary("/usr/local/cuda/compat/libcuda.so.1", "530.30.02"))
    assert verdicts(report(on("470.82.01", gpu, TORCH, nvidia=image))) == [f"{severity} driver-too-old"]


def test_other_frameworks_have_the_same_floor():
    subject = on("535.104.05", "A10", dist("jax-cuda13-plugin", "0.8.0"), dist("onnxruntime-gpu", "1.27.0"))
    assert verdicts(report(subject)) == ["warning driver-too-old"] * 2
    assert "onnxruntime-gpu==1.23.2" in plan(subject)


@pytest.mark.parametrize(
    ("driver", "gpu", "expected"),
    [
        ("535.104.05", "A10", []),
        ("535.104.05", "H100", ["note"]),
        ("575.57.08", "H100", []),
        ("535.104.05", "P40", ["error"]),
    ],
)
def test_optional_kernels_and_stray_ptx(driver, gpu, expected):
    subject = on(driver, gpu, dist("vllm", "0.19.0"), kernels=Kernels((VLLM_019,)))
    assert [one["severity"] for one in findings(subject, "gpu-architecture")] == expected


@pytest.mark.parametrize(("driver", "severity"), [("550.54.14", "note"), ("535.104.05", "error")])
def test_ptx_needs_a_driver_as_new_as_its_cuda(driver, severity):
    code = Kernels((GpuCode("torch", "12", {"sm_80 compute_80": 9}, "12.4"),))
    subject = on(driver, "H100", torch("2.5.0a0+git1", "12.4"), kernels=code)
    assert verdicts(report(subject)) == [f"{severity} gpu-architecture"]


@pytest.mark.parametrize(("gpu", "expected"), [("T4", "note gpu-features"), ("H100", "warning gpu-architecture")])
def test_flash_attn_compiled_for_ampere(gpu, expected):
    code = Kernels((GpuCode("flash-attn", "12", {"sm_80": 48}),))
    assert verdicts(report(on("535.104.05", gpu, TORCH, dist("flash-attn", "2.5.8"), kernels=code))) == [expected]


def test_features_that_the_gpu_lacks():
    forced = on("535.104.05", "V100", *STACK, variables={"VLLM_ATTENTION_BACKEND": "FLASH_ATTN"})
    assert verdicts(report(forced)) == ["warning gpu-features", "note gpu-features"]
    engine = dist("transformer-engine", "1.7.0")
    assert verdicts(report(on("535.104.05", "A100", TORCH, engine))) == ["note gpu-features"]
    assert findings(on("535.104.05", "L4", TORCH, engine)) == []


@pytest.mark.parametrize(
    ("driver", "gpu", "triton", "assemblers", "variable"),
    [
        ("470.82.01", "A10", "2.2.0", {"ptxas": "12.3"}, "TRITON_PTXAS_PATH"),
        ("470.82.01", "A10", "2.2.0", {"ptxas": "11.8"}, ""),
        ("525.105.17", "A10", "2.2.0", {"ptxas": "12.3"}, ""),
        ("535.104.05", "H20", "3.9.0", {"ptxas": "12.9", "ptxas-blackwell": "13.4"}, "TRITON_PTXAS_BLACKWELL_PATH"),
        ("535.104.05", "A10", "3.9.0", {"ptxas": "12.9", "ptxas-blackwell": "13.4"}, ""),
        ("535.104.05", "H20", "3.6.0", {"ptxas": "12.8", "ptxas-blackwell": "13.1"}, ""),
    ],
)
def test_tritons_own_assembler(driver, gpu, triton, assemblers, variable):
    packages = (torch("2.2.2+cu118", "11.8"), dist("triton", triton))
    found = findings(on(driver, gpu, *packages, kernels=Kernels(assemblers=assemblers)), "triton-assembler")
    assert [one["commands"][-1].partition("=")[0] for one in found] == ([f"export {variable}"] if variable else [])


@pytest.mark.parametrize(
    ("version", "cuda", "variables", "glibc", "step"),
    [
        ("0.43.1", "12.4", {}, "2.35", ""),
        ("0.43.1", "12.8", {}, "2.35", "bitsandbytes==0.45.5"),
        ("0.42.0", "12.6", {}, "2.17", "export BNB_CUDA_VERSION=124"),
        ("0.43.1", "12.8", {"BNB_CUDA_VERSION": "124"}, "2.35", ""),
        ("0.43.1", "12.4", {"BNB_CUDA_VERSION": "122"}, "2.35", "unset BNB_CUDA_VERSION"),
        ("0.50.0", "12.9", {}, "2.35", ""),
    ],
)
def test_bitsandbytes_against_torchs_cuda(version, cuda, variables, glibc, step):
    sections = {"kernels": Kernels(bitsandbytes=("118", "124")), "variables": variables, "host": Host(glibc=glibc)}
    subject = on("570.86.10", "A10", torch("2.6.0", cuda), dist("bitsandbytes", version), **sections)
    found = findings(subject, "bitsandbytes-cuda")
    assert [step in one["commands"][-1] for one in found] == [True] * bool(step)


@pytest.mark.parametrize(("installed", "has_cure"), [(torch("2.5.1", "12.4"), True), (TORCH, False)])
def test_onnxruntime_moves_only_to_a_release_with_torchs_cudnn(installed, has_cure):
    code = Kernels((GpuCode("onnxruntime-gpu", "11", missing=("libcublasLt.so.11",)),))
    (found,) = findings(on("550.54.14", "A10", installed, dist("onnxruntime-gpu", "1.16.3"), kernels=code))
    assert any("onnxruntime-gpu==1.23.2" in command for command in found["commands"]) is has_cure
