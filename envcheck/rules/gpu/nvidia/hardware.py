"""NVIDIA behind the vendor interface, and what is asked about it on machines without it."""

from __future__ import annotations

from envcheck.formats.builds import cuda_of_build
from envcheck.knowledge.groups import members_among
from envcheck.model.gpu import Hardware
from envcheck.model.snapshot import Snapshot
from envcheck.model.text import Text, say
from envcheck.rules.binaries.torch_bonds import build_of
from envcheck.rules.facts import Facts
from envcheck.rules.gpu.vendors import made_for


def hardware(snapshot: Snapshot) -> Hardware:
    nvidia = snapshot.nvidia
    remarks: list[Text] = []
    if nvidia.cuda_driver != nvidia.driver:
        remarks.append(say("report.compat", version=nvidia.cuda_driver))
    if nvidia.hidden:
        remarks.append(say("report.hidden", count=nvidia.hidden))
    if snapshot.box.no_gpu_mode and not nvidia.assumed:
        remarks.append(say("report.no-gpu-mode"))
    is_here = bool(nvidia.driver or nvidia.gpus) or nvidia.state == "ok" or is_faulty(snapshot)
    return Hardware(is_here, nvidia.gpus, nvidia.driver, nvidia.assumed, tuple(remarks))


def is_faulty(snapshot: Snapshot) -> bool:
    """Whether a driver is there and does not work, as against there being none to use."""
    nvidia, box = snapshot.nvidia, snapshot.box
    if nvidia.state in ("", "ok", "no-library") or box.no_gpu_mode:
        return False
    # Images hold the libraries on machines with no card, and in containers that were given none.
    has_card = bool(nvidia.driver) or (bool(nvidia.on_bus) and is_host(snapshot))
    return has_card or nvidia.state == "hung" or (box.runtime == "wsl" and nvidia.state != "not-loaded")


def is_host(snapshot: Snapshot) -> bool:
    return not (snapshot.box.runtime or snapshot.box.provider or snapshot.host.in_container)


def cuda_users(facts: Facts) -> tuple[str, ...]:
    """The frameworks that are here to use an NVIDIA GPU. This reads no release table."""
    if made_for(facts):
        return ()
    torch = facts.installed.get("torch")
    names = ["torch", "vllm", "sglang"] if torch and cuda_of_build(build_of(torch)) else []
    names += members_among(facts.matrices, "cuda-frameworks", facts.installed)
    return tuple(name for name in names if name in facts.installed)
