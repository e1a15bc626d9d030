"""Options that a model or a release of vLLM cannot take at all, which are errors of usage."""

from __future__ import annotations

from envcheck.fit.memory.settings import ModelLaunch
from envcheck.fit.memory.ways import MOST_GPUS
from envcheck.fit.memory.weights import split_obstacle
from envcheck.model.errors import InputError
from envcheck.model.text import say


def check_launch(launch: ModelLaunch) -> ModelLaunch:
    """Raises InputError for an option that this model or release cannot take, and respells one that it can."""
    shape, settings, era, version = launch.shape, launch.settings, launch.era, launch.vllm.version
    gpus = settings.tensor_parallel_size
    obstacle = split_obstacle(shape, gpus)
    if obstacle:
        sizes = {"heads": shape.heads, "kv_heads": shape.kv_heads, "width": shape.mlp_width}
        why = say(f"fit.split.{obstacle}", group=shape.quantization and shape.quantization.group, **sizes)
        possible = tuple(count for count in range(1, 2 * MOST_GPUS + 1) if not split_obstacle(shape, count))
        raise InputError(say("fit.usage.split", gpus=gpus, why=why, possible=possible))
    lacking = {
        "--kv-cache-dtype": launch.has_fp8_cache and not era.fp8_cache,
        "--enable-chunked-prefill": settings.enable_chunked_prefill and not era.chunk_tokens,
        "--enforce-eager": settings.enforce_eager and not era.has_enforce_eager,
        "--lora": settings.enable_lora and not era.lora_ranks,
    }
    for option in (option for option, is_lacking in lacking.items() if is_lacking):
        raise InputError(say("fit.usage.too-old", option=option, version=version))
    if settings.max_lora_rank and settings.enable_lora and settings.max_lora_rank not in era.lora_ranks:
        raise InputError(say("fit.usage.lora-rank", rank=settings.max_lora_rank, ranks=era.lora_ranks))
    is_respelled = launch.has_fp8_cache and era.fp8_cache != "fp8"
    return launch.changed(kv_cache_dtype=era.fp8_cache) if is_respelled else launch
