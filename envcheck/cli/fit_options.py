"""The options of `envcheck fit`, and the card that they and the machine describe."""

from __future__ import annotations

import argparse
import re

from envcheck.cli.parser import Parser
from envcheck.fit.memory.settings import DTYPES, Card, Settings
from envcheck.fit.memory.weights import split_obstacle
from envcheck.fit.model.shape import Shape
from envcheck.knowledge.nvidia import find_gpu
from envcheck.knowledge.store import Matrices
from envcheck.model.errors import InputError
from envcheck.model.gpu import Gpu
from envcheck.model.snapshot import Snapshot
from envcheck.model.text import say
from envcheck.probes.gpu.assumed import assume
from envcheck.rules.gpu.vendors import all_gpus

_LAUNCHERS = ("serve", "python", "fastchat", "xinference")
_CACHE_DTYPES = ("auto", "fp8", "fp8_e4m3", "fp8_e5m2", "float16", "bfloat16")
# As in vLLM, a small letter is decimal and a capital binary.
_MULTIPLES = {"": 1, "k": 10**3, "K": 2**10, "m": 10**6, "M": 2**20}
_LARGEST_COUNT = 10**9
_CARD_MIB = range(1024, 2**21)


def add_launch_options(parser: Parser) -> None:
    def vllm_option(name: str, *short: str, **settings: object) -> None:
        spellings = dict.fromkeys([f"--{name}", f"--{name.replace('-', '_')}", *short])
        parser.option(*spellings, help=f"fit.option.{name}", **settings)

    parser.option("--gpu-memory", help="fit.option.gpu-memory", metavar="SIZE")
    parser.option("--vllm-version", help="fit.option.vllm-version", metavar="V")
    parser.option("--launcher", help="fit.option.launcher", choices=_LAUNCHERS, default="serve")
    parser.option("--lora", help="fit.option.lora", metavar="DIR")
    vllm_option("tensor-parallel-size", "-tp", metavar="N")
    vllm_option("gpu-memory-utilization", metavar="U", type=float)
    vllm_option("max-model-len", metavar="N")
    vllm_option("dtype", choices=("auto", *DTYPES), default="auto", metavar="TYPE")
    vllm_option("kv-cache-dtype", choices=_CACHE_DTYPES, default="auto", metavar="TYPE")
    vllm_option("max-num-batched-tokens", metavar="N")
    vllm_option("max-num-seqs", metavar="N")
    vllm_option("max-lora-rank", metavar="N")
    vllm_option("enable-chunked-prefill", action="store_true")
    vllm_option("enforce-eager", action="store_true")


def _count(arguments: argparse.Namespace, name: str) -> int | None:
    text = getattr(arguments, name)
    if text is None:
        return None
    match = re.fullmatch(r"(\d{1,12}(?:\.\d{1,6})?)([kKmM]?)", text.strip(), re.ASCII)
    value = float(match[1]) * _MULTIPLES[match[2]] if match else 0
    if not 1 <= value <= _LARGEST_COUNT or (match and not match[2] and value != int(value)):
        raise InputError(say("fit.usage.count", option="--" + name.replace("_", "-"), text=text))
    return int(value)


def read_settings(arguments: argparse.Namespace) -> Settings:
    utilization = arguments.gpu_memory_utilization
    if utilization is not None and not 0 < utilization <= 1:
        raise InputError(say("fit.usage.utilization", value=utilization))
    return Settings(
        max_model_len=_count(arguments, "max_model_len"),
        gpu_memory_utilization=utilization,
        tensor_parallel_size=_count(arguments, "tensor_parallel_size") or 1,
        dtype=arguments.dtype,
        kv_cache_dtype=arguments.kv_cache_dtype,
        max_num_batched_tokens=_count(arguments, "max_num_batched_tokens"),
        max_num_seqs=_count(arguments, "max_num_seqs"),
        enable_chunked_prefill=arguments.enable_chunked_prefill,
        enforce_eager=arguments.enforce_eager,
        enable_lora=arguments.lora is not None,
        max_lora_rank=_count(arguments, "max_lora_rank"),
    )


def read_version(arguments: argparse.Namespace) -> str:
    text = arguments.vllm_version
    if text is not None and not re.fullmatch(r"v?\d{1,3}\.\d[\w.+-]{0,60}", text, re.ASCII):
        raise InputError(say("fit.usage.version", text=text))
    return str(text or "").lstrip("v")


def _memory_mib(text: str, named: Gpu | None, matrices: Matrices) -> int:
    match = re.fullmatch(r"(\d{1,7}(?:\.\d{1,4})?) ?(?:([mg])(i?)b?)?", text.strip().lower(), re.ASCII)
    if not match:
        raise InputError(say("fit.usage.memory", text=text))
    size = float(match[1])
    is_gigabytes = match[2] == "g" or (not match[2] and size < _CARD_MIB.start)
    # The size on a card's label stands for what that card really has: a 48 GB L40 has 46068 MiB.
    if is_gigabytes and not match[3] and named and size == int(size):
        labelled = find_gpu(matrices, f"{named.name} {int(size)}GB")
        if labelled and labelled.memory_total_mib:
            return labelled.memory_total_mib
    mebibytes = round(size * 1024 if is_gigabytes else size)
    if mebibytes not in _CARD_MIB:
        raise InputError(say("fit.usage.memory", text=text))
    return mebibytes


def _named_gpus(arguments: argparse.Namespace, matrices: Matrices) -> tuple[Gpu, ...]:
    try:
        return assume(Snapshot(), matrices, None, tuple(arguments.gpu)).nvidia.gpus
    except InputError:
        if arguments.gpu_memory is None:
            raise
        # With its memory given, a card need not be one that the matrices know.
        return tuple(Gpu(name) for name in arguments.gpu)


def with_named_gpus_used(arguments: argparse.Namespace, settings: Settings, shape: Shape, count: int) -> Settings:
    """`--gpu 2x4090` asks about two cards together: as many of those named as the model can be split over."""
    if arguments.tensor_parallel_size is not None or not arguments.gpu:
        return settings
    possible = (gpus for gpus in range(count, 1, -1) if not split_obstacle(shape, gpus))
    return settings._replace(tensor_parallel_size=next(possible, 1))


def choose_card(arguments: argparse.Namespace, snapshot: Snapshot, matrices: Matrices, used: int) -> tuple[Card, int]:
    """The poorest of the GPUs that vLLM would take, and how many there are in all (0 where that is not known)."""
    gpus = _named_gpus(arguments, matrices) if arguments.gpu else snapshot.nvidia.gpus
    count = len(gpus) if len(gpus) > 1 or not arguments.gpu else 0
    used = len(gpus) if arguments.gpu and arguments.tensor_parallel_size is None else used
    gpu = min(gpus[:used], key=lambda gpu: gpu.memory_free_mib or gpu.memory_total_mib or 0, default=None)
    if arguments.gpu_memory is not None:
        memory = _memory_mib(arguments.gpu_memory, gpu if arguments.gpu else None, matrices)
        if gpu and arguments.gpu:
            return Card(memory, None, gpu.name, gpu.capability), count
        return Card(memory), 0
    if gpu is None:
        others = arguments.gpu or [other.name for other in all_gpus(snapshot)]
        raise InputError(say("fit.usage.other-vendor", name=others[0]) if others else say("fit.usage.no-gpu"))
    if (gpu.memory_total_mib or 0) not in _CARD_MIB:
        raise InputError(say("fit.usage.no-memory", name=gpu.name))
    return Card(gpu.memory_total_mib or 0, gpu.memory_free_mib, gpu.name, gpu.capability, gpu.unified_memory), count
