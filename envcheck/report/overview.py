"""The head of a report: which interpreter it is about, and a short table of the box and its stack."""

from __future__ import annotations

from collections import Counter
from typing import Iterator

from envcheck.knowledge.store import Matrices
from envcheck.knowledge.vendors import VENDORS
from envcheck.model.distribution import first_copies
from envcheck.model.snapshot import Snapshot
from envcheck.model.text import Message, say
from envcheck.report.document import Block, Paragraph, Table
from envcheck.rules.gpu.vendors import all_hardware, lists_every_gpu

_STACK = (
    "torch torchvision torchaudio triton vllm sglang xformers flash-attn intel-extension-for-pytorch ipex-llm "
    "torch-npu deepspeed bitsandbytes transformers peft diffusers tensorflow jax onnxruntime-gpu numpy"
)

_BOXES = {
    "dsw": "PAI-DSW",
    "autodl": "AutoDL",
    "docker": "Docker",
    "podman": "Podman",
    "kubernetes": "Kubernetes",
    "wsl": "WSL",
}


def gibibytes(size: float) -> str:
    value = size / 2**30
    return f"{value:.0f} GiB" if value >= 10 else f"{value:.1f} GiB"


def _system(snapshot: Snapshot) -> list[Message]:
    host = snapshot.host
    parts: list[Message] = [host.os_name, host.machine, host.glibc and f"glibc {host.glibc}"]
    box = snapshot.box
    if box.provider or box.runtime in _BOXES:
        parts.insert(0, _BOXES[box.provider or box.runtime])
    elif host.in_container or box.runtime:
        parts.append(say("report.container"))
    if host.memory_bytes:
        parts.append(say("report.memory", size=gibibytes(host.memory_bytes)))
    if host.disk_free_bytes is not None:
        parts.append(say("report.disk", size=gibibytes(host.disk_free_bytes)))
    return parts


def gpu_words(snapshot: Snapshot) -> list[Message]:
    parts: list[Message] = []
    found = all_hardware(snapshot)
    for hardware in found:
        for (name, mebibytes), count in Counter((gpu.name, gpu.memory_total_mib) for gpu in hardware.gpus).items():
            memory = f" {gibibytes(mebibytes * 2**20)}" if mebibytes else ""
            parts.append((f"{count} x " if count > 1 else "") + name + memory)
        if hardware.driver:
            parts.append(say("report.driver", version=hardware.driver))
        parts += filter(None, (hardware.runtime, *hardware.remarks))
    if snapshot.xpu.others:
        parts += [vendor.label for vendor in Matrices().rows(VENDORS) if vendor.id in snapshot.xpu.others]
    if any(hardware.assumed for hardware in found):
        parts.append(say("report.assumed"))
    return parts or ([say("report.no-gpu")] if lists_every_gpu(snapshot) else [])


def _stack(snapshot: Snapshot) -> list[Message]:
    first = first_copies(snapshot.distributions)
    parts: list[Message] = [
        f"{name} {first[name].version_with_build}".strip() for name in _STACK.split() if name in first
    ]
    if snapshot.is_complete("distributions"):
        parts.append(say("report.packages", count=len(first)))
    return parts


def title(snapshot: Snapshot) -> Paragraph:
    if snapshot.origin == "log":
        return Paragraph(say("report.from-log"), "strong")
    key = "report.from-report" if snapshot.origin == "report" else "report.checking"
    interpreter = snapshot.interpreter
    return Paragraph(
        say(key, python=interpreter.executable, version=interpreter.version, kind=interpreter.kind), "strong"
    )


def overview(snapshot: Snapshot) -> Iterator[Block]:
    yield title(snapshot)
    sections = {"system": _system(snapshot), "gpu": gpu_words(snapshot), "stack": _stack(snapshot)}
    sections["project"] = [*snapshot.project.files]
    if snapshot.origin == "log" and snapshot.interpreter.version:
        sections["stack"].insert(0, f"Python {snapshot.interpreter.version}")
    known = {name: tuple(filter(None, parts)) for name, parts in sections.items()}
    rows = [(say(f"report.row.{name}"), say("report.list", items=parts)) for name, parts in known.items() if parts]
    if rows:
        yield Table(rows)
