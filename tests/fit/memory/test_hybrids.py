"""Models with Mamba or linear-attention layers."""

import pytest

from envcheck.fit.memory.budget import verdict
from envcheck.fit.memory.cache import block_bytes, block_tokens, request_bytes
from envcheck.fit.memory.settings import GIB
from envcheck.fit.memory.ways import ways_to_fit
from envcheck.fit.memory.weights import weight_bytes
from tests.support.models import QWEN_HYBRID, TINY, decoder, launch_of, shape_of

NEMOTRON_9B = {
    **decoder("nemotron_h", 56, 4480, 40, 8, 15680, 131072, 131072, head_dim=128, tie_word_embeddings=False),
    "hybrid_override_pattern": "M" * 27 + "*" * 4 + "-" * 25,
    "mamba_num_heads": 128,
    "mamba_head_dim": 80,
    "ssm_state_size": 128,
    "n_groups": 8,
}


def test_blocks_are_counted_as_vllm_logged_them():
    # vllm-project/vllm#49064: 3.86 GiB on each of two cards made 161 blocks, and held 123,872 tokens at most.
    launch = launch_of(QWEN_HYBRID, vllm="0.23.1", tensor_parallel_size=2)
    assert (block_tokens(launch), int(3.86 * GIB // block_bytes(launch))) == (784, 161)
    needs = [request_bytes(launch.changed(max_model_len=length)) // block_bytes(launch) for length in (123872, 123873)]
    assert needs == [161, 162]


@pytest.mark.parametrize(
    ("version", "settings", "expected"),
    [
        ("0.20.0", {}, "too-large"),
        ("0.35.0", {}, "too-large"),
        ("0.35.0", {"max_num_seqs": 128}, "fits"),
        ("0.35.0", {"enforce_eager": True}, "fits"),
        ("0.19.1", {}, "fits"),
    ],
)
def test_each_sequence_needs_a_block_for_cuda_graphs(version, settings, expected):
    launch = launch_of(QWEN_HYBRID, "H100", version, max_model_len=8192, **settings)
    assert verdict(launch) == expected
    (way,) = ways_to_fit(launch)
    assert (verdict(way.launch), way.changes) == ("fits", () if expected == "fits" else ("sequences",))


@pytest.mark.parametrize(("config", "parameters"), [(QWEN_HYBRID, 26.9e9), (NEMOTRON_9B, 8.89e9)])
def test_the_weights_of_state_layers_are_counted(config, parameters):
    assert weight_bytes(shape_of(config)) == pytest.approx(2 * parameters, rel=0.005)


@pytest.mark.parametrize(
    ("keys", "attention", "states", "state"),
    [
        ({"attn_layer_indices": [1], "mamba_d_state": 8, "mamba_n_groups": 1}, 1, 3, (1024, 432)),
        ({"mamba_d_state": 8, "mamba_d_ssm": 32, "mamba_n_groups": 2}, 4, 4, (256, 192)),
        ({"layers_block_type": ["mamba", "hybrid", "mamba", "mamba"]}, 1, 4, (2048, 384)),
        ({"layers_block_type": ["mamba", "mlp", "attention", "moe"]}, 1, 1, (2048, 384)),
        ({"full_attn_idxs": [0, 3], "conv_L_cache": 3}, 2, 2, (0, 128)),
        ({"linear_attn_config": {"kda_layers": [1, 2, 3], "num_heads": 2, "head_dim": 8}}, 1, 3, (128, 144)),
        ({"attn_type_list": [0, 0, 0, 1]}, 1, 3, (1024, 0)),
    ],
    ids=["bamba", "falcon-h1", "zamba", "nemotron", "lfm2", "kimi-linear", "minimax"],
)
def test_each_familys_way_to_name_its_layers(keys, attention, states, state):
    shape = shape_of({**TINY, "num_hidden_layers": 4, **keys})
    assert (shape.attention_layers, shape.state_layers, shape.state[:2]) == (attention, states, state)
    assert "hybrid" in shape.rough
