import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from envcheck.fit.memory.budget import token_range
from envcheck.fit.memory.cache import bytes_per_token
from envcheck.fit.memory.weights import split_obstacle, weight_bytes
from envcheck.model.errors import InputError
from tests.support import models
from tests.support.models import GPTQ, LLAMA_8B, decoder, launch_of, shape_of

GPT2 = {"model_type": "gpt2", "n_embd": 768, "n_head": 12, "n_layer": 12, "n_positions": 1024, "vocab_size": 50257}
FALCON_7B = {"model_type": "falcon", "hidden_size": 4544, "n_head": 71, "n_layer": 32, "vocab_size": 65024}
CHATGLM = {
    "model_type": "chatglm",
    "hidden_size": 4096,
    "num_layers": 28,
    "num_attention_heads": 32,
    "kv_channels": 128,
    "ffn_hidden_size": 13696,
    "padded_vocab_size": 65024,
    "multi_query_attention": True,
    "multi_query_group_num": 2,
}
DBRX = {
    "model_type": "dbrx",
    "d_model": 6144,
    "n_heads": 48,
    "n_layers": 40,
    "vocab_size": 100352,
    "attn_config": {"kv_n_heads": 8},
    "ffn_config": {"ffn_hidden_size": 10752, "moe_num_experts": 16, "moe_top_k": 4},
}
LLAVA = {
    "model_type": "llava",
    "text_config": {"model_type": "llama", "max_position_embeddings": 4096, "vocab_size": 32064},
    "vision_config": {"hidden_size": 1024, "intermediate_size": 4096, "num_hidden_layers": 24},
}


@pytest.mark.parametrize(
    ("config", "billions"),
    [
        (LLAMA_8B, 8.03),
        (models.QWEN_7B, 7.62),
        (models.GEMMA_2B, 2.61),
        (models.MIXTRAL, 46.7),
        (models.DEEPSEEK_LITE, 15.7),
        (GPT2, 0.124),
        (FALCON_7B, 6.92),
        (CHATGLM, 6.24),
        (DBRX, 131.6),
        (LLAVA, 7.06),
        (decoder("qwen", 32, 4096, 32, None, 22016, 151936, 8192), 7.72),
    ],
    ids=lambda value: value["model_type"] if isinstance(value, dict) else None,
)
def test_the_config_gives_the_published_number_of_parameters(config, billions):
    assert weight_bytes(shape_of(config)) / 2e9 == pytest.approx(billions, rel=0.006)


@pytest.mark.parametrize(
    ("config", "options", "expected"),
    [
        (LLAMA_8B, {}, 2 * 32 * 8 * 128 * 2),
        (LLAMA_8B, {"kv_cache_dtype": "fp8"}, 2 * 32 * 8 * 128),
        (LLAMA_8B, {"dtype": "float32"}, 2 * 32 * 8 * 128 * 4),
        (LLAMA_8B, {"tensor_parallel_size": 4}, 2 * 32 * 2 * 128 * 2),
        (LLAMA_8B, {"tensor_parallel_size": 16}, 2 * 32 * 1 * 128 * 2),
        ({**LLAMA_8B, "quantization_config": GPTQ}, {}, 2 * 32 * 8 * 128 * 2),
        (models.GEMMA_2B, {}, 2 * 26 * 4 * 256 * 2),
        (FALCON_7B, {}, 2 * 32 * 1 * 64 * 2),
        (CHATGLM, {}, 2 * 28 * 2 * 128 * 2),
        (DBRX, {}, 2 * 40 * 8 * 128 * 2),
        (models.DEEPSEEK_LITE, {"tensor_parallel_size": 2}, 27 * 576 * 2),
        (models.DEEPSEEK_LITE, {"tensor_parallel_size": 2, "vllm": "0.5.1"}, 2 * 27 * 8 * 256 * 2),
        ({**LLAMA_8B, "full_attention_interval": 4}, {}, 2 * 8 * 8 * 128 * 2),
    ],
)
def test_bytes_per_token(config, options, expected):
    assert bytes_per_token(launch_of(config, **options)) == expected


@pytest.mark.parametrize(
    ("quantization", "per_parameter"),
    [
        (GPTQ, 0.5 + 2.5 / 128),
        ({"quant_method": "awq", "w_bit": 4, "q_group_size": 64}, 0.5 + 2.5 / 64),
        ({"quant_method": "gptq", "bits": 8, "group_size": -1}, 1),
        ({"quant_method": "fp8"}, 1),
        ({"quant_method": "bitsandbytes", "load_in_4bit": True}, 0.5625),
        ({"load_in_8bit": True}, 1),
        ({"config_groups": {"a": {"weights": {"num_bits": 4, "group_size": 128}}}}, 0.5 + 2 / 128),
        ({"quant_method": "compressed-tensors", "config_groups": {"a": {"weights": {"num_bits": 8}}}}, 1),
        ({"quant_method": "compressed-tensors", "config_groups": {}}, 2),
    ],
)
def test_quantisation_shrinks_the_layers_and_not_the_embeddings(quantization, per_parameter):
    embeddings = 2 * 128256 * 4096
    expected = 2 * embeddings + (8_030_261_248 - embeddings) * per_parameter
    assert weight_bytes(shape_of({**LLAMA_8B, "quantization_config": quantization})) == pytest.approx(expected, 1e-3)


def test_window_layers_are_counted_however_the_config_says_it():
    gemma3 = {"model_type": "gemma3_text", "hidden_size": 2560, "intermediate_size": 10240, "num_hidden_layers": 34}
    listed = {**LLAMA_8B, "sliding_window": 128, "layer_types": ["sliding_attention", "full_attention"] * 16}
    configs = (models.GEMMA_2B, {"text_config": gemma3}, listed, {**LLAMA_8B, "sliding_window": 4096}, models.QWEN_7B)
    assert [shape_of(config).window_layers for config in configs] == [13, 29, 16, 32, 0]


@pytest.mark.parametrize(
    ("changes", "vllm", "length"),
    [
        ({}, "0.19.0", 131072),
        ({"rope_scaling": {"type": "linear", "factor": 2}}, "0.19.0", 262144),
        ({"rope_scaling": models.YARN_MISTRAL["rope_scaling"], "max_position_embeddings": 32768}, "0.29.0", 131072),
        ({"rope_scaling": models.YARN_MISTRAL["rope_scaling"], "max_position_embeddings": 32768}, "0.30.0", 32768),
        ({"rope_scaling": {"type": "longrope"}, "original_max_position_embeddings": 4096}, "0.10.2", 131072),
        ({"rope_scaling": {"type": "longrope"}, "original_max_position_embeddings": 4096}, "0.19.0", 4096),
        ({"seq_length": 8192}, "0.19.0", 8192),
        ({"model_max_length": 1e30}, "0.19.0", 131072),
    ],
)
def test_the_default_length_is_vllms(changes, vllm, length):
    assert launch_of({**LLAMA_8B, **changes}, vllm=vllm).length == length


def test_what_the_method_does_not_cover_is_called_rough():
    others = ({"layer_types": ["mamba", "attention"]}, {"quantization_config": {"quant_method": "aqlm"}}, {})
    assert shape_of(LLAVA).rough == ("multimodal",)
    assert [shape_of({**LLAMA_8B, **each}).rough for each in others] == [("hybrid",), ("quantization",), ()]


def test_tensor_parallel_sizes():
    def sizes(config):
        return [count for count in range(1, 9) if not split_obstacle(shape_of(config), count)]

    assert sizes(LLAMA_8B) == [1, 2, 4, 8]
    assert sizes(models.QWEN_7B) == [1, 2, 4]
    assert sizes(decoder("llama", 32, 4096, 32, 32, 11008, 32000, 4096, quantization_config=GPTQ)) == [1, 2]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"model_type": "x", "hidden_size": None}, "the key 'hidden_size' is missing"),
        ({"num_hidden_layers": "32"}, "num_hidden_layers: expected a number, found '32'"),
        ({"num_attention_heads": 0}, "num_attention_heads: expected a whole number above 0"),
        ({"vocab_size": float("nan")}, "vocab_size: expected a number"),
        ({"num_hidden_layers": 10**8}, "no model has 100000000 layers"),
        ({"rope_scaling": "yarn"}, "rope_scaling: expected {...}"),
        ({"model_type": "bert"}, "unsupported model 'bert'"),
        ({"is_encoder_decoder": True}, "unsupported"),
        ({"layer_types": ["mamba"] * 32}, "unsupported model 'llama'"),
    ],
)
def test_a_bad_config_is_named(changes, words):
    with pytest.raises(InputError) as raised:
        shape_of({**LLAMA_8B, **changes})
    assert words in str(raised.value)


KEYS = [*models.DEEPSEEK_LITE, "text_config", "vision_config", "quantization_config", "layer_types", "sliding_window"]
KEYS += ["rope_scaling", "head_dim", "num_kv_shared_layers", "hybrid_override_pattern", "sliding_window_pattern"]
ODD = st.sampled_from([None, 0, -1, 1, 3, 10**9, 2.5, True, "", "M*", [], [None], ["sliding"], {}, {"bits": 1}])


@given(
    st.sampled_from([models.DEEPSEEK_LITE, models.GEMMA_2B]), st.dictionaries(st.sampled_from(KEYS), ODD, max_size=3)
)
def test_any_config_is_estimated_or_refused_with_a_message(config, changes):
    with contextlib.suppress(InputError):
        low, estimate, high = token_range(launch_of({**config, **changes}, vllm="0.35.0"))
        assert 0 <= low <= estimate <= high
