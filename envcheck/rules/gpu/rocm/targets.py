"""Each GPU's gfx target, or the one that it is told to pass as, against those that the builds have code for."""

from __future__ import annotations

import re
from fnmatch import fnmatchcase
from typing import Iterator, NamedTuple, Sequence

from envcheck.formats.versions import numbers
from envcheck.knowledge.rocm import GFX_TARGETS, gfx_target, target_of
from envcheck.model.finding import Finding, Fold
from envcheck.model.gpu import Gpu
from envcheck.model.remedy import Manual, Remedy, SetVariable
from envcheck.model.text import say
from envcheck.rules.binaries.torch_bonds import build_of
from envcheck.rules.facts import Facts
from envcheck.rules.gpu.rocm.masks import CUDA, HIP, gpus_left_by_rocr, visible_gpus
from envcheck.rules.gpu.rocm.stack import (
    OVERRIDE,
    has_pytorchs_wheel,
    is_rocm_build,
    is_self_contained,
    main_gpus,
    override_for,
    rocm_users,
    to_wheel,
    torch_wheels,
)
from envcheck.rules.registry import rule

_DEVICE_WHEEL = "amd-torch-device-"
_FOLDS = tuple(map(Fold, ("rocm-architecture-unsupported", "rocm-blas-target", "rocm-kernel-image", "rocm-gpu-fault")))


class _CompiledTargets(NamedTuple):
    package: str
    # Shell patterns.
    targets: tuple[str, ...]
    # `files`, `table`, or `wheels`: one for each target, beside a torch that has no kernels of its own.
    origin: str

    def serves(self, target: str) -> bool:
        return any(fnmatchcase(target, pattern) for pattern in self.targets)


def _torch_code(facts: Facts) -> _CompiledTargets | None:
    torch = facts.installed["torch"]
    wheels = [name[len(_DEVICE_WHEEL) :] for name in facts.installed if name.startswith(_DEVICE_WHEEL)]
    if wheels or any(line.replace("_", "-").startswith(_DEVICE_WHEEL) for line in torch.requires):
        # Those for a generation, such as gfx11, hold only what its targets share.
        return _CompiledTargets(
            "torch", tuple(name for name in wheels if re.fullmatch(r"gfx\d{2,3}[\da-f]", name)), "wheels"
        )
    if "torch" in facts.snapshot.rocm.targets:
        return _CompiledTargets("torch", facts.snapshot.rocm.targets["torch"], "files")
    families = (re.fullmatch(r"rocm-sdk-libraries-(gfx\d{2,3}[\dx])(?:-\w+)?", name) for name in facts.installed)
    patterns = tuple(family[1][:3] + family[1][3:].replace("x", "?") for family in families if family)
    if not patterns and has_pytorchs_wheel(facts) and is_self_contained(build_of(torch)):
        rows = facts.matrices.rows(GFX_TARGETS)
        patterns = tuple(row.id for row in rows if row.is_in_wheel(torch.public_version, build_of(torch)))
    return _CompiledTargets("torch", patterns, "table") if patterns else None


def _codes(facts: Facts) -> list[_CompiledTargets]:
    torch = _torch_code(facts) if is_rocm_build(facts, "torch") else None
    of_vllm = facts.snapshot.rocm.targets.get("vllm")
    return list(filter(None, (torch, _CompiledTargets("vllm", of_vllm, "files") if of_vllm else None)))


def _overridden(value: str) -> str:
    """The target that the value names; empty where the runtime refuses it."""
    found = re.fullmatch(r"\s*(\d{1,3})\.\s*(\d{1,3})\.\s*(\d{1,3})", value)
    major, minor, step = map(int, found.groups()) if found else (64, 0, 0)
    return target_of(major, minor, step) if major < 64 and max(minor, step) < 256 else ""


def _ways_out(facts: Facts, code: _CompiledTargets, target: str) -> Iterator[tuple[Remedy, ...]]:
    """Cheapest first, but code of the GPU's own before another target's where the release can stay."""
    version = facts.version(code.package)
    if code.origin == "wheels":
        yield (Manual(say("rocm.cure.device-wheel", target=target, version=version)),)
        return
    # vllm is compiled for the torch that it came with.
    may_move = code.package == "torch" and has_pytorchs_wheel(facts) and not is_rocm_build(facts, "vllm")
    wheels = [one for one in torch_wheels(facts, may_override=False) if f"{one.version}+{one.build.tag}" != version]
    minor = numbers(version)[1:2] or (0,)
    wheels.sort(key=lambda one: abs(numbers(one.version)[1] - minor[0]))
    same = [one for one in wheels if version.startswith(one.version + "+")]
    yield from (to_wheel(facts, one) for one in same[:may_move])
    relative = gfx_target(facts.matrices, target).passes_as
    if relative and all(one.serves(relative) for one in _codes(facts)):
        yield (override_for(relative),)
    yield from (to_wheel(facts, one) for one in wheels[:may_move] if not same)
    yield (Manual(say("rocm.cure.other-build", name=code.package, target=target)),)


def _no_code(facts: Facts, code: _CompiledTargets, gpu: Gpu, is_overridden: bool) -> Finding:
    options = list(_ways_out(facts, code, gpu.capability))
    if is_overridden:
        options = [one if isinstance(one[0], SetVariable) else (SetVariable(OVERRIDE, None), *one) for one in options]
    values = {"name": code.package, "version": facts.version(code.package), "target": gpu.capability}
    is_certain = code.origin != "table" and facts.snapshot.origin != "log"
    return Finding(
        "error" if is_certain else "warning",
        (code.package,),
        say("rocm.no-code", **values),
        (say(f"rocm.evidence.{code.origin if code.targets else 'no-wheels'}", targets=code.targets),),
        remedies=options[0],
        alternatives=tuple(options[1:-1]),
        folds=_FOLDS,
    )


def _without_override(facts: Facts, gpus: Sequence[Gpu]) -> Iterator[Finding]:
    for code in _codes(facts):
        served = [gpu for gpu in gpus if code.serves(gpu.capability)]
        others = [gpu for gpu in gpus if gpu not in served]
        if not others:
            continue
        if not any(gpu in served for gpu in main_gpus(gpus)):
            yield _no_code(facts, code, main_gpus(others)[0], False)
            return
        mask = ",".join(str(index) for index, gpu in enumerate(gpus_left_by_rocr(facts)) if gpu in served)
        names = (name for name in (HIP, CUDA) if name == HIP or name in facts.snapshot.variables)
        wording = say("rocm.some-gpus", name=code.package, target=others[0].capability, mask=mask)
        # Programs take the first GPU unless they are told otherwise.
        yield Finding(
            "warning" if gpus[0] in others else "note",
            (code.package,),
            wording,
            remedies=tuple(SetVariable(name, mask) for name in names),
            folds=_FOLDS,
        )
        return


def _with_override(facts: Facts, gpus: Sequence[Gpu], value: str) -> Iterator[Finding]:
    gpu, codes, target = main_gpus(gpus)[0], _codes(facts), _overridden(value)
    values = {"value": value, "target": target, "own": gpu.capability}
    unserved = next((code for code in codes if not code.serves(gpu.capability)), None)
    row = gfx_target(facts.matrices, gpu.capability)
    relative = row.passes_as if unserved or not (codes or row.rocm) else ""
    cure = (override_for(relative) if relative else SetVariable(OVERRIDE, None),)
    refusing = next((code for code in codes if not code.serves(target)), None)
    if not target:
        folds = (Fold("rocm-no-device"), Fold("rocm-override-invalid"))
        yield Finding("error", (), say("rocm.override-invalid", **values), remedies=cure, folds=folds)
    elif not refusing and target[:-2] == gpu.capability[:-2]:
        if codes and not unserved and target != gpu.capability:
            yield Finding("note", (), say("rocm.override-needless", **values))
    elif unserved and not (relative and all(code.serves(relative) for code in codes)):
        yield _no_code(facts, unserved, gpu, True)
    else:
        wording = say("rocm.override-unbuilt" if refusing else "rocm.override-generation", **values)
        yield Finding("warning", (refusing.package,) if refusing else (), wording, remedies=cure, folds=_FOLDS)


@rule("rocm-target", "gpu", needs=("rocm", "distributions"), rank=30, topic="rocm")
def rocm_target(facts: Facts) -> Iterator[Finding]:
    gpus, value = visible_gpus(facts), facts.snapshot.variables.get(OVERRIDE)
    if (
        not (gpus and all(gpu.capability for gpu in gpus) and rocm_users(facts))
        or facts.snapshot.rocm.has_node_override
    ):
        return
    yield from _without_override(facts, gpus) if value is None else _with_override(facts, gpus, value)
