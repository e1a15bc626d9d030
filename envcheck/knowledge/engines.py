"""How each vLLM release sizes its KV cache, and what a model's config.json leaves unsaid."""

from typing import Any, Dict, Literal, Mapping, NamedTuple, Optional, Tuple

from envcheck.formats.versions import numbers
from envcheck.knowledge.store import Matrices, MatrixTable
from envcheck.model.codec import decode
from envcheck.model.errors import InputError
from envcheck.model.text import Text, say

Engine = Literal["v0", "v1"]


class Era(NamedTuple):
    """vLLM's behaviour in one release and engine. The defaults are those of the oldest releases."""

    engine: Engine = "v0"
    # Those that the release has, its default first, and what makes V1 fall back to V0.
    engines: Tuple[Engine, ...] = ("v0",)
    v1_lacks: Tuple[Literal["turing", "float32", "fp8-cache"], ...] = ()

    # The dummy run's cost: the largest of its stages (`peak`), or all that the allocator has held (`sum`).
    profile: Literal["peak", "sum"] = "peak"
    # Working memory for each logit, and the same where FlashInfer is installed and takes over (0: it does not).
    sampler_bytes: int = 38
    flashinfer_sampler_bytes: int = 0
    counts_non_torch: bool = False
    counts_graphs: bool = False
    # What memory in use by other processes does: nothing until it runs out (`ignored`), comes out of the budget
    # with the CUDA context (`charged`), stops the start (`checked`), or limits the budget (`capped`).
    others: Literal["ignored", "charged", "checked", "capped"] = "ignored"
    loses_memory_in_parallel: bool = False

    utilization: float = 0.9
    block_tokens: int = 16
    # The default batch, as (tokens for the server, tokens for LLM(), sequences), by the size of the card.
    batch: Tuple[int, int, int] = (2048, 2048, 256)
    batch_from_70_gib: Optional[Tuple[int, int, int]] = None
    batch_from_160_gib: Optional[Tuple[int, int, int]] = None
    # Patterns for the cards of 70 GiB or more that get their larger batch, and for those that do not.
    large_cards: str = ""
    not_large_cards: str = ""
    # V0: the batch under chunked prefill (0: there is none), and the length above which it turns itself on.
    chunk_tokens: int = 0
    chunks_above: int = 0
    chunks_multimodal: bool = True
    multimodal_tokens: int = 0

    # Whether a sliding-window layer holds only its window, in a model that has only such layers or a mix.
    trims_windows: Literal["never", "uniform", "mixed"] = "never"
    batches_in_flight: int = 1
    # Kinds of layer whose counts are within this ratio are padded to the larger count.
    group_ratio: float = 1.0
    # The blocks that a request's state takes in each group of Mamba layers, and whether CUDA graphs are refused
    # where there are more sequences than blocks.
    state_blocks: int = 1
    checks_state_blocks: bool = False
    logs_concurrency: bool = False
    latent_cache: bool = False
    fp8_cache: str = ""

    scales_yarn: bool = True
    shortens_longrope: bool = False
    has_enforce_eager: bool = False
    falls_back_from_bfloat16: bool = False
    refuses_unsafe_float16: bool = False
    runs_transformers_models: bool = False
    lora_ranks: Tuple[int, ...] = ()
    # By quantisation method, the compute capability below which it is refused.
    quantization_floors: Mapping[str, str] = {}
    # By quantisation method, a package that it needs and that vLLM does not bring.
    quantization_packages: Mapping[str, str] = {}
    # Whether a bitsandbytes checkpoint loads without being named in the options.
    detects_bitsandbytes: bool = False
    # Whether SamplingParams takes `use_beam_search`, which FastChat passes with every request.
    takes_beam_search: bool = True


class EraChange(NamedTuple):
    id: str
    since: str
    # Fields of Era. They hold from `since` on, for `engine` or for both, until a later row sets them.
    sets: Mapping[str, Any]
    source: str
    engine: Optional[Engine] = None


class ModelFamily(NamedTuple):
    id: str
    model_types: Tuple[str, ...]
    source: str
    # What the family's config class assumes for a key that config.json omits.
    defaults: Mapping[str, Any] = {}
    traits: Tuple[Literal["plain-mlp", "learned-positions", "doubled-width", "no-decoder"], ...] = ()
    # `refused` by vLLM, or only `reported` to overflow.
    float16: Literal["", "refused", "reported"] = ""


class ModelTypes(NamedTuple):
    since: str
    names: Tuple[str, ...]


def _check_change(row: EraChange) -> Optional[Text]:
    if not numbers(row.since):
        return say("input.wrong-type", where="since", expected="0.6.5", found=repr(row.since))
    try:
        decode(Era, dict(row.sets), "sets")
    except InputError as error:
        return error.text
    return None


ERA_CHANGES = MatrixTable("vllm_era", EraChange, "engines.toml", _check_change)
MODEL_FAMILIES = MatrixTable("model_family", ModelFamily, "engines.toml")
MODEL_TYPES = MatrixTable("model_types", ModelTypes, "model_types.toml", key="since")


def _release(version: str) -> Tuple[int, ...]:
    return (*numbers(version), 0, 0)[:3]


def vllm_era(matrices: Matrices, version: str, engine: Engine) -> Era:
    """An empty version stands for the newest release."""
    fields: Dict[str, Any] = {"engine": engine}
    for row in sorted(matrices.rows(ERA_CHANGES), key=lambda row: _release(row.since)):
        if row.engine in (None, engine) and (not version or _release(row.since) <= _release(version)):
            fields.update(row.sets)
    return decode(Era, fields, "vllm_era")


def families_of(matrices: Matrices, *model_types: str) -> Tuple[ModelFamily, ...]:
    return tuple(row for row in matrices.rows(MODEL_FAMILIES) if set(model_types) & set(row.model_types))


def first_transformers(matrices: Matrices, model_type: str) -> Optional[str]:
    """The release that first knew a `model_type`: "0" where it is older than the table, None where none does."""
    return next((row.since for row in matrices.rows(MODEL_TYPES) if model_type in row.names), None)
