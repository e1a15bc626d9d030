"""The installed CUDA builds against the driver and the GPUs."""

from __future__ import annotations

from typing import Iterator, Literal, NamedTuple, Sequence

from envcheck.formats.fatbin import CodeTarget, parse_targets
from envcheck.formats.versions import numbers
from envcheck.knowledge.nvidia import driver_floor, driver_runs, is_data_centre, paired_cuda, paired_driver
from envcheck.knowledge.runnable import has_kernels_for, newest_runnable, outruns_driver, sm_of
from envcheck.model.finding import Finding, Fold, Severity
from envcheck.model.gpu import Gpu
from envcheck.model.remedy import Require
from envcheck.model.text import Message, Text, say
from envcheck.rules.binaries.torch_bonds import BONDED, build_of
from envcheck.rules.binaries.torch_stack import machine_of
from envcheck.rules.facts import Facts
from envcheck.rules.gpu.nvidia.cuda_builds import (
    CORE,
    CudaBuild,
    cuda_builds,
    forced_attention_backend,
    severity_of,
    who_owns_the_driver,
)
from envcheck.rules.gpu.nvidia.hardware import cuda_users
from envcheck.rules.gpu.vendors import made_for
from envcheck.rules.registry import rule

Support = Literal["native", "ptx", "none"]
_FIRST_WITH_FLASH_ATTENTION = 80
# How vLLM compiles its FlashAttention 2, whatever the rest is compiled for.
_ATTENTION_TARGETS = "sm_80 compute_80"
# The signatures that say the same from a log's wording.
_DRIVER_FOLDS = tuple(map(Fold, ("driver-too-old-for-torch", "cuda-error-35")))
_KERNEL_FOLDS = tuple(
    map(Fold, ("cuda-no-kernel-image", "gpu-too-new-for-torch", "gpu-too-new-for-old-torch", "gpu-too-old-for-torch"))
)


def _names(builds: Sequence[CudaBuild]) -> tuple[str, ...]:
    return tuple(build.package.name for build in builds)


def _with_move(facts: Facts, finding: Finding) -> Finding:
    """Adds the remedies for the first package that it blames, and their description as `{move}`."""
    from envcheck.rules.gpu.nvidia.cuda_plan import plan_move

    move = plan_move(facts, finding.packages[0])
    return finding._replace(
        wording=finding.wording.with_values(move=move.words),
        remedies=move.remedies,
        # A move of torch settles how it is paired with the rest.
        folds=(*finding.folds, Fold("torch-pairing")) if move.remedies else finding.folds,
    )


def _compat_would_do(facts: Facts, cuda: str) -> bool:
    nvidia = facts.snapshot.nvidia
    is_new_enough = driver_runs(facts.matrices, nvidia.compat.version, cuda)
    return bool(is_new_enough) and nvidia.cuda_status is None and all(map(is_data_centre, nvidia.gpus))


def _driver_values(facts: Facts, build: CudaBuild) -> dict[str, object]:
    driver = facts.snapshot.nvidia.cuda_driver
    return {
        "build": build.label,
        "cuda": build.cuda,
        "driver": driver,
        "floor": driver_floor(facts.matrices, build.cuda),
        "major": paired_cuda(facts.matrices, driver).partition(".")[0] or "9",
    }


def _core_needs_newer_driver(facts: Facts, builds: Sequence[CudaBuild]) -> Finding:
    first, nvidia = builds[0], facts.snapshot.nvidia
    severity = severity_of(facts, first)
    evidence = [say("nvidia_builds.built-with", build=build.label, cuda=build.cuda) for build in builds[1:]]
    if _compat_would_do(facts, first.cuda):
        evidence.insert(0, say("nvidia_builds.compat", path=nvidia.compat.path))
        # NVIDIA's container runtime switches it on by itself when the image is run.
        severity = "warning" if nvidia.assumed else severity
    owner = who_owns_the_driver(facts)
    wording = say("nvidia_builds.driver", owner=owner, **_driver_values(facts, first))
    return _with_move(facts, Finding(severity, _names(builds), wording, tuple(evidence), folds=_DRIVER_FOLDS))


def _other_needs_newer_driver(facts: Facts, build: CudaBuild) -> Finding:
    name = build.package.name
    older = newest_runnable(facts.matrices, name, machine_of(facts), default_only=True)
    remedies = (Require(name, "==" + older.version),) if older and older.build.cuda and name not in BONDED else ()
    # Another package may have brought it in for a feature that is never used.
    is_chosen = name in cuda_users(facts) or not facts.needs_on(name)
    wording = say("nvidia_builds.driver-other", **_driver_values(facts, build))
    return Finding("warning" if is_chosen else "note", (name,), wording, remedies=remedies)


def _is_bridged_for_vllm(facts: Facts, build: CudaBuild) -> bool:
    """Whether vLLM is told to load a forward-compatibility libcuda that works, or that should where it is not tried."""
    nvidia = facts.snapshot.nvidia
    if facts.snapshot.origin == "log":
        is_on = facts.snapshot.variables.get("VLLM_ENABLE_CUDA_COMPATIBILITY", "").strip().lower() in ("1", "true")
        return is_on and all(map(is_data_centre, nvidia.gpus))
    works = driver_runs(facts.matrices, nvidia.cuda_driver, build.cuda) or _compat_would_do(facts, build.cuda)
    return nvidia.vllm_loads_compat and works


@rule("driver-too-old", "gpu", needs=("nvidia", "distributions"), rank=28, topic="nvidia_builds")
def driver_too_old(facts: Facts) -> Iterator[Finding]:
    driver = facts.snapshot.nvidia.cuda_driver
    if not driver:
        return
    builds, own_driver = list(cuda_builds(facts)), facts.snapshot.nvidia.driver
    beyond = [build for build in builds if driver_runs(facts.matrices, own_driver, build.cuda) is False]
    bridged = [build for build in beyond if _is_bridged_for_vllm(facts, build)]
    if bridged:
        wording = say("nvidia_builds.only-vllm", build=bridged[0].label, cuda=bridged[0].cuda, driver=own_driver)
        yield Finding("note", _names(bridged), wording)
    failing = [one for one in builds if one not in bridged and driver_runs(facts.matrices, driver, one.cuda) is False]
    if failing and failing[0].package.name in CORE:
        # Whatever was compiled against torch has torch's CUDA, and moves with it.
        with_torch = [one for one in failing if one.package.name in (*CORE, *BONDED) or _extends_torch(facts, one)]
        yield _core_needs_newer_driver(facts, with_torch)
        failing = [build for build in failing if build not in with_torch]
    for build in failing:
        yield _other_needs_newer_driver(facts, build)


def _extends_torch(facts: Facts, build: CudaBuild) -> bool:
    dependents = (need.dependent.name for need in facts.needs_on("torch"))
    return bool(build.package.built_for_torch) or build.package.name in dependents


def _support(targets: Sequence[CodeTarget], sm: int, cuda: str) -> Support:
    running = [one for one in targets if one.runs_on(sm) and (one.is_ptx or has_kernels_for([one.sm], sm, cuda))]
    if not running:
        return "none"
    return "ptx" if all(target.is_ptx for target in running) else "native"


def _main_targets(build: CudaBuild) -> list[CodeTarget]:
    """The widest set is the project's own list. Narrower ones are kernels that are chosen only where they run."""
    return max(
        map(parse_targets, build.targets), key=lambda targets: len({target.sm for target in targets}), default=[]
    )


def support_of(build: CudaBuild, sm: int) -> Support:
    """How the build's ordinary kernels run on an architecture. What is not known runs."""
    main = _support(_main_targets(build), sm, build.cuda) if build.targets else "native"
    if main == "native":
        return main
    # A library that was linked in statically can have a wider list than the project's.
    sets = build.targets.items()
    native = sum(count for names, count in sets if _support(parse_targets(names), sm, build.cuda) == "native")
    return "native" if 2 * native > sum(build.targets.values()) else main


def _compiles_ptx(facts: Facts, build: CudaBuild) -> bool:
    knows = numbers(paired_cuda(facts.matrices, facts.snapshot.nvidia.cuda_driver))
    is_driver_known = bool(facts.snapshot.nvidia.cuda_driver and paired_driver(facts.matrices, build.ptx_cuda))
    return not is_driver_known or knows >= numbers(build.ptx_cuda)


def _runs(facts: Facts, build: CudaBuild, sm: int) -> bool:
    support = support_of(build, sm)
    if support == "none" and not build.is_read and build.package.name == "vllm":
        # The tables leave out PTX, which carries vllm forward once torch runs.
        return sm > max(target.sm for target in _main_targets(build))
    return support == "native" or (support == "ptx" and _compiles_ptx(facts, build))


class _GpuKind(NamedTuple):
    gpu: Gpu
    sm: int

    @property
    def label(self) -> str:
        return self.gpu.name if self.gpu.name.startswith("sm_") else f"{self.gpu.name} (sm_{self.sm})".strip()


def _cards(facts: Facts) -> list[_GpuKind]:
    cards = {sm_of(gpu.capability): gpu for gpu in reversed(facts.snapshot.nvidia.gpus)}
    return [_GpuKind(gpu, sm) for sm, gpu in sorted(cards.items(), key=lambda item: item[0] or 0) if sm]


def _compiled_for(build: CudaBuild) -> Text:
    targets = _main_targets(build)
    names = tuple(f"{'compute' if one.is_ptx else 'sm'}_{one.sm}{one.suffix}" for one in targets)
    if build.is_read:
        return say("nvidia_builds.holds", build=build.label, targets=names)
    return say("nvidia_builds.published-with", build=build.label, targets=names)


def _kernel_evidence(facts: Facts, builds: Sequence[CudaBuild], card: _GpuKind) -> tuple[Message, ...]:
    evidence: list[Message] = [_compiled_for(build) for build in builds]
    if support_of(builds[0], card.sm) == "ptx":
        evidence.append(_ptx_too_new(facts, builds[0]))
    return tuple(evidence)


def _ptx_too_new(facts: Facts, build: CudaBuild) -> Text:
    wanted = paired_driver(facts.matrices, build.ptx_cuda)
    return say(
        "nvidia_builds.ptx-too-new", cuda=build.ptx_cuda, wanted=wanted, driver=facts.snapshot.nvidia.cuda_driver
    )


def _core_lacks_kernels(facts: Facts, builds: Sequence[CudaBuild], card: _GpuKind) -> Finding:
    wording = say("nvidia_builds.kernels", build=builds[0].label, gpu=card.label)
    evidence = _kernel_evidence(facts, builds, card)
    return _with_move(
        facts, Finding(severity_of(facts, builds[0]), _names(builds), wording, evidence, folds=_KERNEL_FOLDS)
    )


def _other_lacks_kernels(facts: Facts, build: CudaBuild, card: _GpuKind) -> Finding:
    name = build.package.name
    wording = say("nvidia_builds.kernels-other", build=build.label, gpu=card.label, name=name, arch=card.gpu.capability)
    # Whoever brought it in, as vllm does xformers, chooses another path where it cannot run.
    severity: Severity = "note" if facts.needs_on(name) else "warning"
    return Finding(severity, (name,), wording, _kernel_evidence(facts, [build], card), folds=_KERNEL_FOLDS[:1])


def _attention_fails(facts: Facts, build: CudaBuild, card: _GpuKind) -> bool:
    """vLLM's default attention backend is among the kernels that only the driver can compile for this GPU."""
    if build.package.name != "vllm" or forced_attention_backend(facts) not in ("", "FLASH_ATTN"):
        return False
    has_ptx = not build.is_read or _ATTENTION_TARGETS in build.targets
    return has_ptx and outruns_driver(build.ptx_cuda or build.cuda, machine_of(facts)._replace(sm=(card.sm,)))


def _attention_finding(facts: Facts, build: CudaBuild, card: _GpuKind) -> Finding:
    build = build._replace(ptx_cuda=build.ptx_cuda or build.cuda)
    setting = "VLLM_ATTENTION_BACKEND=TRITON_ATTN" if facts.has("vllm", "<0.13") else "--attention-backend TRITON_ATTN"
    owner = who_owns_the_driver(facts)
    wording = say("nvidia_builds.attention", build=build.label, gpu=card.label, setting=setting, owner=owner)
    evidence, folds = (_ptx_too_new(facts, build),), (Fold("cuda-error-222"),)
    return _with_move(facts, Finding(severity_of(facts, build), ("vllm",), wording, evidence, folds=folds))


def _ptx_findings(facts: Facts, build: CudaBuild, card: _GpuKind) -> Iterator[Finding]:
    name, values = build.package.name, {"build": build.label, "gpu": card.label}
    if _attention_fails(facts, build, card):
        yield _attention_finding(facts, build, card)
        return
    if support_of(build, card.sm) == "ptx":
        yield Finding("note", (name,), say("nvidia_builds.jit", **values), (_compiled_for(build),))
        return
    # A stray file compiled with nvcc's default target is no kernel that anyone runs.
    lowest = min((target.sm for target in _main_targets(build)), default=0)
    sets = [targets for targets in map(parse_targets, build.targets) if targets and targets[0].sm >= lowest]
    if any(_support(targets, card.sm, build.cuda) == "ptx" for targets in sets) and not _compiles_ptx(facts, build):
        wording = say("nvidia_builds.some-ptx", owner=who_owns_the_driver(facts), **values)
        yield Finding("note", (name,), wording, (_ptx_too_new(facts, build),))


@rule("gpu-architecture", "gpu", needs=("nvidia", "distributions"), rank=27, topic="nvidia_builds")
def gpu_architecture(facts: Facts) -> Iterator[Finding]:
    cards = _cards(facts)
    builds = [build for build in cuda_builds(facts) if build.targets] if cards else []
    if cards and cards[-1].sm < _FIRST_WITH_FLASH_ATTENTION:
        # No build of it would help, and `gpu-features` says so.
        builds = [build for build in builds if build.package.name != "flash-attn"]
    failing = {card: [build for build in builds if not _runs(facts, build, card.sm)] for card in cards}
    unusable = [card for card in cards if set(_names(failing[card])) & set(CORE)]
    usable = [card for card in cards if card not in unusable]
    if unusable and not usable:
        yield _core_lacks_kernels(facts, failing[unusable[-1]], unusable[-1])
        return
    for card in unusable:
        # As with an old card that only drives the display.
        wording = say("nvidia_builds.one-card", build=failing[card][0].label, gpu=card.label)
        yield Finding("note", _names(failing[card]), wording, (_compiled_for(failing[card][0]),))
    for build in builds:
        is_optional_part = facts.needs_on(build.package.name) and build.package.name not in (*BONDED, "flash-attn")
        if build in failing[usable[-1]] and not is_optional_part:
            yield _other_lacks_kernels(facts, build, usable[-1])
        elif build.package.name in CORE:
            yield from _ptx_findings(facts, build, usable[-1])


@rule("cpu-only-torch", "gpu", needs=("nvidia", "distributions"), rank=29, topic="nvidia_builds")
def cpu_only_torch(facts: Facts) -> Iterator[Finding]:
    torch, nvidia = facts.installed.get("torch"), facts.snapshot.nvidia
    if torch is None or build_of(torch) != "cpu" or not nvidia.gpus or made_for(facts):
        return
    vllm = facts.installed.get("vllm")
    if "ipex-llm" in facts.installed or (vllm and build_of(vllm) == "cpu"):
        return
    wording = say("nvidia_builds.cpu-only", version=torch.version, gpu=nvidia.gpus[0].name)
    # Beside another framework that has the GPU, a small torch is a choice.
    is_chosen = bool(cuda_users(facts)) or "tensorflow" in facts.installed
    finding = Finding("note" if is_chosen else "warning", ("torch",), wording, folds=(Fold("torch-without-cuda"),))
    yield _with_move(facts, finding)
