"""ROCm builds against each other, in repairs, in logs and in suggestions."""

import pytest

from envcheck.explainer.deep.trials import choose_trials
from envcheck.explainer.log.reader import parse_log
from envcheck.model.gpu import Gpu
from envcheck.model.host import Host
from envcheck.model.interpreter import Installers
from envcheck.model.linkage import Linkage, LoadFailure
from envcheck.model.rocm import Amdsmi, Rocm, SystemRocm
from envcheck.report.differences import Side, differences
from envcheck.rules.facts import Facts
from envcheck.suggest.answer import suggest
from envcheck.suggest.commands import plan_installation
from envcheck.suggest.wishes import read_wishes
from tests.support.hardware import verdicts
from tests.support.logs import cause, explain, traceback
from tests.support.rocm import rocm_dist
from tests.support.snapshots import MATRICES, SITE, alarms, dist, interpreter, report, snapshot

TORCH = rocm_dist("torch", "2.5.1+rocm6.2")
VISION = rocm_dist("torchvision", "0.20.1+rocm6.2", "torch==2.5.1")
AMDS_TORCH = dist("torch", "2.9.1+git8907517", build="rocm7.0")
VLLM = rocm_dist("vllm", "0.18.0+rocm700", "torch==2.9.1+git8907517")
CUDA_TORCH = dist("torch", "2.8.0", build="cu128", cuda="12.8")
SYSTEM = SystemRocm("/opt/rocm", "7.0.2", ("libamdhip64.so.7", "librocblas.so.5"))


def on_amd(*packages, target="gfx942", rocm=(), **sections):
    found = Rocm((Gpu(f"AMD GPU ({target})", target),), has_kfd=True, **dict(rocm))
    sections = {"installers": Installers(torch_index="https://mirror.invalid/whl"), "variables": {}, **sections}
    return snapshot(*packages, rocm=found, **sections)


def commands(seen):
    return "\n".join(report(seen)["plan"]["commands"])


def collect_env(torch, gpu, *listed, hip="6.2.41133-dd7f95766"):
    head = f"PyTorch version: {torch}\nCUDA used to build PyTorch: N/A\nROCM used to build PyTorch: {hip}\n"
    rows = "".join(f"[pip3] {row}\n" for row in ("numpy==1.26.4", f"torch=={torch}", *listed))
    return f"{head}GPU models and configuration: {gpu}\nVersions of relevant libraries:\n{rows}"


@pytest.mark.parametrize(
    "packages",
    [
        (TORCH, VISION, dist("pytorch-triton-rocm", "3.1.0"), dist("xgrammar", "0.1.18", "triton")),
        (AMDS_TORCH, VLLM, dist("torchvision", "0.24.1+d801a34"), dist("triton", "3.4.0+git0ace80d")),
        (dist("torch", "2.8.0+cpu", build="cpu"),),
    ],
)
def test_healthy_stacks_are_quiet(packages):
    assert verdicts(report(on_amd(*packages))) == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (collect_env("2.5.1+rocm6.2", "AMD Instinct MI210 (gfx90a:sramecc+:xnack-)"), []),
        (collect_env("2.6.0a0+git8d4926e", "AMD Radeon Graphics (gfx1201)", "vllm==0.8.5.dev1+rocm631"), []),
        (collect_env("2.5.1+rocm6.2", "AMD Radeon RX 6700 XT (gfx1031)") + "HSA_OVERRIDE_GFX_VERSION=10.3.0", []),
        (collect_env("2.5.1+rocm6.2", "MI300X (gfx942)") + "vLLM Version: 0.6.4\n", []),
        (collect_env("2.5.1+rocm6.2", "AMD Radeon RX 6700 XT (gfx1031)"), ["rocm-target"]),
        (collect_env("2.5.1+rocm6.2", "MI300X (gfx942)", "vllm==0.6.4"), ["rocm-build"]),
        (collect_env("2.5.1+rocm6.2", "MI300X (gfx942)", "pytorch-triton-rocm==3.1.0", "triton==3.1.0"), []),
        (
            collect_env("2.5.1+rocm6.2", "MI300X (gfx942)", "pytorch-triton-rocm==3.1.0", "triton==3.5.0"),
            ["rocm-build"],
        ),
        ("torch 2.10.0+rocm7.13.0\nrocm-sdk-libraries-gfx110X-all 7.13.0\nnumpy 2.2.6\nAMD arch: gfx1102\n", []),
        (
            "torch 2.10.0+rocm7.13.0\nrocm-sdk-libraries-gfx110X-all 7.13.0\nnumpy 2.2.6\nAMD arch: gfx1201\n",
            ["rocm-target"],
        ),
    ],
)
def test_a_pasted_report(text, expected):
    assert [(found["severity"], found["id"]) for found in alarms(explain(text))] == [
        ("warning", one) for one in expected
    ]


@pytest.mark.parametrize("has_gpu", [True, False])
def test_torch_goes_back_to_the_rocm_build_that_its_companions_have(has_gpu):
    seen = on_amd(CUDA_TORCH, VISION)
    seen = seen if has_gpu else seen._replace(rocm=Rocm())
    assert [found["id"] for found in alarms(report(seen))] == ["rocm-build"]
    assert "torch==2.5.1+rocm6.2 torchvision==0.20.1+rocm6.2 " in commands(seen)


def test_the_torch_of_vllms_wheel_is_left_to_its_own_index():
    answer = report(on_amd(CUDA_TORCH, VLLM))
    assert (verdicts(answer), answer["plan"]["commands"]) == (["error rocm-build"], [])


@pytest.mark.parametrize("torch", [TORCH, CUDA_TORCH, dist("torch", "2.8.0+cpu", build="cpu")])
@pytest.mark.parametrize(("python", "words"), [("3.11.9", "only for Python 3.12"), ("3.12.3", "ROCm index")])
def test_the_main_indexs_vllm(torch, python, words):
    failure = LoadFailure("missing-library", "vllm", f"{SITE}/vllm/_C.abi3.so", libraries=("libcudart.so.12",))
    vllm = dist("vllm", "0.11.0", "torch==2.8.0")
    sections = {"interpreter": interpreter(python), "linkage": Linkage(1, (failure,))}
    seen = on_amd(torch, vllm, rocm={"vllm_runtime": "cuda"}, **sections)
    answer = report(seen)
    assert (verdicts(answer), answer["plan"]["commands"]) == (["error rocm-build"], [])
    assert words in answer["findings"][0]["advice"]
    log = traceback("vllm/_custom_ops.py", error="ImportError: libcudart.so.12: cannot open shared object file")
    assert cause(log, seen)["id"] == "rocm-build"


@pytest.mark.parametrize(
    ("packages", "requirement", "expected"),
    [
        ((TORCH, dist("app", "1.0", "trainer==1.0")), "torch>=2.6,<2.8", "torch==2.7.1+rocm6.3"),
        ((TORCH, VISION), "torch>=2.6,<2.8", "trainer!=1.0"),
        ((TORCH,), "torchvision", "torchvision==0.20.1+rocm6.2"),
        ((), "torch<2.7", "torch==2.6.0+rocm6.2.4"),
        ((TORCH,), "torch>=2.15", "trainer!=1.0"),
        ((TORCH,), "pytorch-triton-rocm==3.1.0", "pytorch-triton-rocm==3.1.0 --extra-index-url"),
        ((AMDS_TORCH, VLLM), "torch>=2.10", "trainer!=1.0"),
        ((AMDS_TORCH, VLLM), "vllm>=0.19", "trainer!=1.0"),
        ((AMDS_TORCH, dist("triton", "3.4.0+git0ace80d")), "triton>=3.5", "trainer!=1.0"),
        ((AMDS_TORCH,), "torchvision", ""),
        ((TORCH,), "vllm", ""),
        ((TORCH,), "rocm-sdk-core==7.13.0", ""),
    ],
)
def test_no_repair_brings_a_cuda_build(packages, requirement, expected):
    seen = on_amd(*packages, dist("trainer", "1.0", requirement))
    assert alarms(report(seen))
    assert expected in commands(seen) if expected else commands(seen) == ""


@pytest.mark.parametrize(
    ("library", "system", "words"),
    [
        ("libamdhip64.so.7", SYSTEM, "The loader does not find"),
        ("libamdhip64.so.6", SYSTEM, "for another ROCm"),
        ("libroctx64.so.4", SYSTEM, "ROCm 7.0.2 lacks"),
        ("libroctx64.so.4", SystemRocm(), "No ROCm is installed"),
    ],
)
def test_a_library_of_the_systems_rocm(library, system, words):
    linkage = Linkage(1, (LoadFailure("missing-library", "torch", f"{SITE}/torch/_C.so", libraries=(library,)),))
    seen = on_amd(AMDS_TORCH, rocm={"system": system}, linkage=linkage)
    found = cause(traceback("torch/__init__.py", error=f"ImportError: {library}: cannot open shared object file"), seen)
    assert (found["id"], found["severity"]) == ("rocm-runtime", "error")
    assert words in found["summary"]
    assert ("/opt/rocm/lib" in commands(seen)) == (library in system.libraries)
    assert verdicts(report(on_amd(AMDS_TORCH, dist("rocm-sdk-core", "7.13.0"), linkage=linkage))) == []


def test_an_amdsmi_without_its_library_goes_unless_vllm_needs_it():
    rocm, amdsmi = {"amdsmi": Amdsmi("no-library")}, dist("amdsmi", "7.0.2")
    assert commands(on_amd(TORCH, amdsmi, rocm=rocm)).endswith("uninstall -y amdsmi")
    answer = report(on_amd(AMDS_TORCH, VLLM, amdsmi, rocm=rocm))
    assert (verdicts(answer), answer["plan"]["commands"]) == (["error rocm-amdsmi"], [])


BLAS = "rocBLAS error: Cannot read /srv/rocblas/library/TensileLibrary.dat: No such file for GPU arch : gfx906\n"
BLAS += " List of available TensileLibrary Files : \n"


@pytest.mark.parametrize(
    ("frame", "error", "expected", "words"),
    [
        ("vllm/_custom_ops.py", "ImportError: libcudart.so.12: cannot open shared object file", None, "ROCm"),
        ("vllm/config.py:load", "RuntimeError: Failed to infer device type", "vllm-no-platform", "share/amd_smi"),
        (
            "amdsmi/amdsmi_wrapper.py",
            "AttributeError: /opt/rocm/lib/libamd_smi.so: undefined symbol: amdsmi_get_cpu_handles",
            "rocm-amdsmi-mismatch",
            "share/amd_smi",
        ),
        ("torch/nn/init.py:fill", "RuntimeError: HIP error: invalid device function", None, "HSA_OVERRIDE_GFX_VERSION"),
        ("torch/nn/init.py:fill", "RuntimeError: HIP error: no kernel image is available for execution", None, "gfx"),
        ("/srv/run.py", "Unable to open /dev/kfd read-write: Permission denied", "rocm-kfd-denied", "usermod"),
        ("/srv/run.py", "Unable to open /dev/kfd read-write: No such file or directory", None, "--device /dev/kfd"),
        (
            "ray/_private/worker.py:run",
            "RuntimeError: HIP error: invalid device ordinal",
            "rocm-ray-masks",
            "RAY_EXPERIMENTAL_NOSET_HIP_VISIBLE_DEVICES=1",
        ),
        (
            "ray/_private/accelerators/amd_gpu.py:get",
            "RuntimeError: Please use HIP_VISIBLE_DEVICES instead of ROCR_VISIBLE_DEVICES",
            "rocm-ray-rocr-mask",
            "unset ROCR_VISIBLE_DEVICES",
        ),
        ("torch/cuda/__init__.py:init", "RuntimeError: No HIP GPUs are available", "rocm-no-device", "render"),
        ("torch/__init__.py", "OSError: libMIOpen.so.1: cannot open shared object file", None, "amdgpu-install"),
        ("/srv/run.py", BLAS + '"/srv/rocblas/library/TensileLibrary_lazy_gfx90a.dat"', "rocm-blas-target", "6.3"),
        ("/srv/run.py", BLAS + "Aborted (core dumped)", "rocm-blas-files", "ROCBLAS_TENSILE_LIBPATH"),
    ],
)
def test_each_error_is_explained_in_rocms_terms(frame, error, expected, words):
    found = cause("torch 2.5.1+rocm6.2\n" + traceback(frame, error=error))
    assert found["severity"] == "error"
    assert expected in (None, found["id"])
    assert words in found["advice"] + " ".join(found["commands"])
    assert "nvidia-smi" not in found["advice"]


@pytest.mark.parametrize(("torch", "count"), [(TORCH, 1), (CUDA_TORCH, 0)])
def test_deep_computes_on_the_gpu_only_with_a_rocm_build(torch, count):
    assert sum("device='cuda'" in trial.code for trial in choose_trials(Facts(on_amd(torch), MATRICES))) == count


def test_reports_differ_in_target_and_rocm():
    seen = (
        on_amd(TORCH, rocm={"system": SYSTEM}),
        on_amd(TORCH, target="gfx90a", rocm={"system": SYSTEM._replace(version="6.2.4")}),
    )
    found = {one.name: one.values for one in differences([Side(str(n), one) for n, one in enumerate(seen)], MATRICES)}
    assert (found["capability"], found["gpu-runtime"]) == (("gfx942", "gfx90a"), ("ROCm 7.0.2", "ROCm 6.2.4"))
    assert parse_log(collect_env("2.5.1+rocm6.2", "AMD Instinct MI210 (gfx90a)"), MATRICES).rocm.gpus == (
        Gpu("AMD Instinct MI210 (gfx90a)", "gfx90a"),
    )


def suggested(*words, target="gfx942", python="3.12.3", glibc="2.35"):
    host = Host(platform="linux", glibc=glibc, machine="x86_64")
    facts = Facts(on_amd(target=target, interpreter=interpreter(python), host=host), MATRICES)
    answer = suggest(facts, read_wishes(MATRICES, words))
    return answer, plan_installation(facts, answer)


@pytest.mark.parametrize(
    ("words", "machine", "expected"),
    [
        (["torch<2.9", "torchvision"], {}, "torch==2.8.0+rocm6.4 torchvision==0.23.0+rocm6.4"),
        (["torchvision<0.21"], {}, "torch==2.5.1+rocm6.2 torchvision==0.20.1+rocm6.2"),
        (["torch"], {"target": "gfx906"}, "torch==2.9.1+rocm6.3"),
        (["torch"], {"python": "3.8.18"}, "torch==2.4.1+rocm6.1"),
        (["torch==2.6.0+cpu"], {}, "torch==2.6.0+cpu"),
    ],
)
def test_suggestions_have_code_for_the_gpu(words, machine, expected):
    assert expected in suggested(*words, **machine)[1].commands[-1]


def test_a_relative_is_told_the_override():
    answer, plan = suggested("torch<2.7", target="gfx1031")
    assert "torch==2.6.0+rocm6.2.4" in plan.commands[-1]
    assert answer.findings[-1].wording.values["value"] == "10.3.0"


@pytest.mark.parametrize(
    ("wish", "machine"),
    [
        ("torch", {"target": "gfx1010"}),
        ("torch<2.7", {"target": "gfx1201"}),
        ("xformers", {}),
        ("vllm", {"python": "3.11.9"}),
        ("vllm", {"glibc": "2.31"}),
        ("vllm", {"target": "gfx1030"}),
        ("vllm<0.12", {}),
    ],
)
def test_nothing_fits(wish, machine):
    answer, plan = suggested(wish, **machine)
    assert ([found.id for found in answer.findings], plan.commands) == (["nothing-fits"], ())


def test_vllm_is_never_suggested_from_the_main_index():
    answer, plan = suggested("vllm")
    assert (answer.findings[0].severity, plan.commands, len(plan.manual)) == ("note", (), 1)
