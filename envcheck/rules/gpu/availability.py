"""Why the CUDA builds have no GPU here, and accelerators that are recognised but not judged."""

from __future__ import annotations

from typing import Iterator

from envcheck.model.finding import Finding
from envcheck.model.sections import VENDOR_SECTIONS
from envcheck.model.text import say
from envcheck.rules.facts import Facts
from envcheck.rules.gpu.nvidia.hardware import cuda_users, is_faulty
from envcheck.rules.gpu.vendors import made_for, other_hardware
from envcheck.rules.registry import rule


@rule("no-gpu", "gpu", needs=("nvidia", "distributions"), rank=75, topic="box")
def no_gpu(facts: Facts) -> Iterator[Finding]:
    nvidia, box = facts.snapshot.nvidia, facts.snapshot.box
    if box.no_gpu_mode and not nvidia.assumed:
        yield Finding("note", (), say("box.no-gpu-mode"))
        return
    has_own_finding = nvidia.hidden or nvidia.lost or nvidia.without_instances or is_faulty(facts.snapshot)
    if not nvidia.state or nvidia.gpus or has_own_finding or other_hardware(facts) or not cuda_users(facts):
        return
    cards = tuple(dict.fromkeys(nvidia.on_bus))
    if box.runtime == "wsl" or box.provider:
        wording = say("box.no-gpu-wsl" if box.runtime == "wsl" else "box.no-gpu-rented")
    elif cards:
        wording = say("box.not-passed-in" if box.runtime else "box.no-driver", cards=cards)
    else:
        wording = say("box.no-gpu")
    yield Finding("note", (), wording)


@rule("other-accelerator", "gpu", needs=("distributions",), rank=76, topic="box")
def other_accelerator(facts: Facts) -> Iterator[Finding]:
    wanted, present = made_for(facts), other_hardware(facts)
    if wanted and wanted.id not in VENDOR_SECTIONS:
        yield Finding("note", (), say("box.not-judged", vendor=wanted.label))
    elif present and "torch" in cuda_users(facts) and not facts.snapshot.nvidia.gpus:
        wording = say("box.built-for-nvidia", vendor=present.label, version=facts.version("torch"))
        yield Finding("note", ("torch",), wording)
