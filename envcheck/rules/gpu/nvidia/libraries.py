"""What the GPU libraries need beyond kernels: triton's assembler, bitsandbytes' and onnxruntime's CUDA, features."""

from __future__ import annotations

import os
from typing import Iterator

from envcheck.formats.builds import cuda_of_build
from envcheck.formats.versions import numbers
from envcheck.knowledge.groups import members_among
from envcheck.knowledge.nvidia import BITSANDBYTES, driver_runs, paired_cuda
from envcheck.knowledge.releases import release, releases
from envcheck.knowledge.runnable import last_release, runnable_releases, sm_of
from envcheck.model.finding import Finding, Fold
from envcheck.model.remedy import Remedy, Require, SetVariable
from envcheck.model.text import Message, say
from envcheck.rules.binaries.torch_bonds import build_of
from envcheck.rules.binaries.torch_stack import machine_of
from envcheck.rules.facts import Facts
from envcheck.rules.gpu.nvidia.cuda_builds import forced_attention_backend
from envcheck.rules.gpu.vendors import made_for
from envcheck.rules.registry import rule

# Reports of what ptxas 12.1 makes of driver 470 disagree. They agree from 12.3 on (pytorch/pytorch#119054).
_FIRST_STRICT_ASSEMBLER = (12, 3)
_FIRST_WITH_BFLOAT16, _FIRST_WITH_FP8 = 80, 89


def _torch_cuda(facts: Facts) -> str:
    torch = facts.installed.get("torch")
    return (torch.cuda or cuda_of_build(build_of(torch))) if torch and not made_for(facts) else ""


def _architectures(facts: Facts) -> list[int]:
    return sorted(filter(None, (sm_of(gpu.capability) for gpu in facts.snapshot.nvidia.gpus)))


@rule("triton-assembler", "gpu", needs=("nvidia", "kernels", "distributions"), rank=36, topic="nvidia_libraries")
def triton_assembler(facts: Facts) -> Iterator[Finding]:
    assemblers, driver = facts.snapshot.kernels.assemblers, facts.snapshot.nvidia.cuda_driver
    if not (assemblers and driver and _torch_cuda(facts)):
        return
    # From triton 3.9, the assembler that is named for Blackwell serves Hopper too.
    first_newer = 90 if facts.has("triton", ">=3.9") else 100
    is_newer = "ptxas-blackwell" in assemblers and max(_architectures(facts), default=0) >= first_newer
    program = "ptxas-blackwell" if is_newer else "ptxas"
    cuda = assemblers.get(program, "")
    if numbers(cuda) < _FIRST_STRICT_ASSEMBLER or driver_runs(facts.matrices, driver, cuda) is not False:
        return
    major = paired_cuda(facts.matrices, driver).partition(".")[0]
    variable = f"TRITON_{program.upper().replace('-', '_')}_PATH"
    remedies: tuple[Remedy, ...] = ()
    if major in ("11", "12"):
        site = facts.snapshot.interpreter.site_packages[:1]
        path = os.path.join(*site, "nvidia", "cuda_nvcc", "bin", "ptxas")
        remedies = (Require(f"nvidia-cuda-nvcc-cu{major}"), SetVariable(variable, path))
    users = members_among(facts.matrices, "triton-users", facts.installed)
    yield Finding(
        "warning" if users else "note",
        ("triton", *users),
        say("nvidia_libraries.ptxas", cuda=cuda, driver=driver, major=major, variable=variable),
        remedies=remedies,
        folds=(Fold("triton-kernel-image-invalid"),),
    )


def _bitsandbytes_ways(facts: Facts, cuda: str, shipped: tuple[str, ...]) -> Iterator[tuple[Remedy, ...]]:
    installed = numbers(facts.version("bitsandbytes"))
    for row in facts.matrices.rows(BITSANDBYTES):
        is_enough = numbers(row.cuda) >= numbers(cuda) and numbers(row.version) > installed
        if is_enough and last_release(facts.matrices, "bitsandbytes", machine_of(facts), "==" + row.version):
            yield (Require("bitsandbytes", "==" + row.version),)
            break
    # Its libraries link the runtime by major version, so any of the same major loads.
    same_major = [tag for tag in shipped if numbers(cuda_of_build("cu" + tag))[:1] == numbers(cuda)[:1]]
    if same_major:
        yield (SetVariable("BNB_CUDA_VERSION", max(same_major, key=int)),)


@rule("bitsandbytes-cuda", "gpu", needs=("nvidia", "kernels", "distributions"), rank=37, topic="nvidia_libraries")
def bitsandbytes_cuda(facts: Facts) -> Iterator[Finding]:
    shipped, cuda = facts.snapshot.kernels.bitsandbytes, _torch_cuda(facts)
    if not (shipped and cuda and facts.snapshot.nvidia.gpus):
        return
    override = facts.snapshot.variables.get("BNB_CUDA_VERSION", "")
    wanted = override or "".join(cuda.split(".")[:2])
    # From 0.50 it takes the nearest library of the same major version.
    falls_back = not override and facts.has("bitsandbytes", ">=0.50") and wanted[:2] in (tag[:2] for tag in shipped)
    if wanted in shipped or falls_back:
        return
    values = {"version": facts.version("bitsandbytes"), "cuda": cuda, "value": override}
    ways = [(SetVariable("BNB_CUDA_VERSION", None),)] if override else list(_bitsandbytes_ways(facts, cuda, shipped))
    yield Finding(
        "warning",
        ("bitsandbytes",),
        say("nvidia_libraries.bitsandbytes-override" if override else "nvidia_libraries.bitsandbytes", **values),
        (say("nvidia_libraries.ships", releases=tuple(cuda_of_build("cu" + tag) for tag in shipped)),),
        remedies=ways[0] if ways else (),
        alternatives=tuple(ways[1:]),
        folds=(Fold("bitsandbytes-no-cuda-library"),),
    )


def _onnxruntime_for_torch(facts: Facts) -> str:
    """The newest release whose CUDA and cuDNN are those that torch brings. cuDNN 9 came with 1.19, and torch 2.4."""
    major = _torch_cuda(facts).partition(".")[0]
    if not major or (major == "11") == facts.has("torch", ">=2.4"):
        return ""
    table = releases(facts.matrices, "onnxruntime-gpu")
    versions = runnable_releases(facts.matrices, "onnxruntime-gpu", machine_of(facts))
    return next((version for version in versions if table[version].cuda == major), "")


@rule("onnxruntime-cuda", "gpu", needs=("nvidia", "kernels", "distributions"), rank=38, topic="nvidia_libraries")
def onnxruntime_cuda(facts: Facts) -> Iterator[Finding]:
    code = next((code for code in facts.snapshot.kernels.packages if code.package == "onnxruntime-gpu"), None)
    if code is None or not code.missing or not facts.snapshot.nvidia.gpus:
        return
    version, other = facts.version("onnxruntime-gpu"), _onnxruntime_for_torch(facts)
    known = release(facts.matrices, "onnxruntime-gpu", other) if other else None
    is_cure = known is not None and known.cuda != code.cuda
    wording = "nvidia_libraries.onnxruntime-move" if is_cure else "nvidia_libraries.onnxruntime"
    yield Finding(
        "warning",
        ("onnxruntime-gpu",),
        say(wording, version=version, cuda=code.cuda, other=other),
        (say("nvidia_libraries.not-found", libraries=code.missing),),
        remedies=(Require("onnxruntime-gpu", "==" + other),) if is_cure else (),
        folds=(Fold("onnxruntime-cuda-mismatch"),),
    )


def _before_ampere(facts: Facts, sm: int) -> Iterator[Finding]:
    gpu = min(facts.snapshot.nvidia.gpus, key=lambda gpu: sm_of(gpu.capability) != sm).name
    users = tuple(members_among(facts.matrices, "bfloat16-users", facts.installed))
    if forced_attention_backend(facts) == "FLASH_ATTN":
        unset = SetVariable("VLLM_ATTENTION_BACKEND", None)
        yield Finding("warning", ("vllm",), say("nvidia_libraries.forced-flash", gpu=gpu), remedies=(unset,))
    evidence: list[Message] = []
    vllm = release(facts.matrices, "vllm", facts.version("vllm")) if "vllm" in users else None
    if vllm and sm < vllm.supported_sm:
        evidence.append(say("nvidia_libraries.unsupported", version=facts.version("vllm"), sm=vllm.supported_sm))
    if "flash-attn" in users:
        evidence.append(say("nvidia_libraries.flash-attn", version=facts.version("flash-attn")))
    if users:
        yield Finding("note", users, say("nvidia_libraries.before-ampere", gpu=gpu), tuple(evidence))


@rule("gpu-features", "gpu", needs=("nvidia", "distributions"), rank=70, topic="nvidia_libraries")
def gpu_features(facts: Facts) -> Iterator[Finding]:
    architectures = _architectures(facts)
    if not architectures or made_for(facts):
        return
    best = architectures[-1]
    if best < _FIRST_WITH_BFLOAT16:
        yield from _before_ampere(facts, best)
    elif best < _FIRST_WITH_FP8 and "transformer-engine" in facts.installed:
        yield Finding("note", ("transformer-engine",), say("nvidia_libraries.no-fp8", sm=best))
