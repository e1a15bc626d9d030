"""The same arithmetic, anchored on the cache size that a failed start logged."""

from __future__ import annotations

from envcheck.fit.memory.budget import activation_bytes, longest_length
from envcheck.fit.memory.cache import bytes_for_logged_tokens, request_bytes
from envcheck.fit.memory.settings import Card, ModelLaunch, Settings, find_vllm
from envcheck.fit.model.shape import Shape
from envcheck.knowledge.engines import Engine
from envcheck.knowledge.store import Matrices

# The dummy run is estimated, so count on less of a saving and more of a cost. Starts also vary among themselves.
_SAVING_TRUSTED = 0.8
_COST_FEARED = 1.25
_REPEATABLE = 0.98
# The card's size cancels out. It would only choose V1's batch, which does not change with the length.
_ANY_CARD = Card(24 * 1024)


def calibrated_length(
    matrices: Matrices,
    shape: Shape,
    settings: Settings,
    *,
    vllm_version: str = "",
    engine: Engine | None = None,
    cache_tokens: int,
) -> int:
    """The longest `max_model_len` that should start, given the cache that vLLM found under `settings`.

    On V0 this can be far above `cache_tokens`, since a shorter length shrinks the dummy run and so leaves more cache.
    0 where no length should start.
    """
    failed = ModelLaunch(shape, _ANY_CARD, find_vllm(matrices, vllm_version, engine), settings)
    found = bytes_for_logged_tokens(failed, cache_tokens)
    if found <= 0:
        return 0

    def starts(candidate: ModelLaunch) -> bool:
        saving = activation_bytes(failed) - activation_bytes(candidate)
        cache = found * _REPEATABLE + saving * (_SAVING_TRUSTED if saving > 0 else _COST_FEARED)
        return request_bytes(candidate) <= cache

    return longest_length(failed, starts)
