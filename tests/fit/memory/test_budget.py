import pytest
from hypothesis import given
from hypothesis import strategies as st

from envcheck.fit.memory.budget import exceeds_free_memory, longest_length, make_budget, token_range, verdict
from envcheck.fit.memory.cache import bytes_per_token, request_bytes
from envcheck.fit.memory.calibration import calibrated_length
from envcheck.fit.memory.corrections import corrected, for_batch
from envcheck.fit.memory.settings import GIB, Card, Settings
from envcheck.fit.memory.ways import ways_to_fit
from envcheck.fit.memory.weights import split_obstacle
from tests.support import models
from tests.support.models import CARDS, GEMMA_2B, LLAMA_8B, YARN_MISTRAL, decoder, launch_of, shape_of
from tests.support.snapshots import MATRICES

CONFIGS = [LLAMA_8B, models.LLAMA_70B, models.QWEN_7B, GEMMA_2B, models.MIXTRAL, YARN_MISTRAL, models.DEEPSEEK_LITE]
CONFIGS.append(models.QWEN_HYBRID)
RELEASES = ["0.2.4", "0.3.0", "0.4.2", "0.6.3", "0.6.4", "0.7.3", "0.8.5", "0.10.2", "0.19.0", "0.32.0", "0.35.0"]
LAUNCHES = st.builds(
    launch_of,
    st.sampled_from(CONFIGS),
    st.sampled_from(sorted(CARDS)),
    st.sampled_from(RELEASES),
    st.sampled_from(["serve", "python"]),
    tensor_parallel_size=st.sampled_from([1, 2]),
    max_model_len=st.sampled_from([None, 4096, 30000, 40000]),
    gpu_memory_utilization=st.sampled_from([None, 0.5, 1.0]),
    max_num_batched_tokens=st.sampled_from([None, None, 4096]),
)


@pytest.mark.parametrize(
    ("launch", "logged"),
    [
        # From vllm-project/vllm#2031, #10517, #10517 and #4168.
        (launch_of(models.LLAMA_70B, "A100", "0.2.4", tensor_parallel_size=4), 505840),
        (launch_of(LLAMA_8B, "3090", "0.6.4", max_model_len=20000), 31232),
        (launch_of(LLAMA_8B, "3090", "0.6.4", max_model_len=29000), 23648),
        (launch_of(YARN_MISTRAL, "4090", "0.4.0.post1", gpu_memory_utilization=1.0), 28176),
        # From the logs in llm-d-incubation/llm-d-planner.
        (launch_of(LLAMA_8B, "H100", max_model_len=8192, gpu_memory_utilization=0.95, kv_cache_dtype="fp8"), 952032),
        (launch_of(models.DEEPSEEK_LITE, "H100", max_model_len=8192, gpu_memory_utilization=0.95), 1505552),
    ],
)
def test_the_estimate_is_within_half_a_gibibyte_of_what_vllm_logged(launch, logged):
    assert abs(token_range(launch)[1] - logged) * bytes_per_token(launch) < GIB / 2


def test_a_longer_length_can_start_where_a_shorter_one_does_not():
    def spare(length):
        launch = launch_of(LLAMA_8B, "3090", "0.6.4", max_model_len=length)
        return make_budget(launch).cache - request_bytes(launch)

    assert spare(20000) > 0 > spare(29000)
    assert spare(35000) > 0
    assert longest_length(launch_of(LLAMA_8B, "3090", "0.6.4", gpu_memory_utilization=0.95)) > 32768


def test_on_old_vllm_the_number_in_the_error_is_not_the_limit():
    launch = launch_of(YARN_MISTRAL, "4090", "0.4.0.post1", gpu_memory_utilization=1.0)
    from_log = calibrated_length(MATRICES, launch.shape, launch.settings, vllm_version="0.4.0", cache_tokens=28176)
    assert 65536 < longest_length(launch) < 80000
    assert 65536 < from_log < 80000


def test_calibration_does_not_promise_what_it_cannot_know():
    def length(**figures):
        return calibrated_length(MATRICES, shape_of(LLAMA_8B), Settings(), **figures)

    assert 31000 < length(vllm_version="0.19.0", cache_tokens=32768) <= 32768
    # Below 32768 chunked prefill is off, so the dummy run grows.
    assert 0 < length(vllm_version="0.6.4", cache_tokens=30000) < 20000
    assert 0 < length(engine="v0", cache_tokens=30000) < 20000
    assert length(vllm_version="0.6.4", cache_tokens=0) == 0


@pytest.mark.parametrize(
    ("card", "vllm", "options", "expected"),
    [
        ("4090", "0.4.2", {}, ("v0", 131072, 256, 0.9)),
        ("4090", "0.6.3", {}, ("v0", 512, 256, 0.9)),
        ("4090", "0.7.3", {"enable_lora": True}, ("v0", 131072, 256, 0.9)),
        ("T4", "0.8.5", {}, ("v0", 2048, 256, 0.9)),
        ("4090", "0.8.5", {"kv_cache_dtype": "fp8", "max_model_len": 8192}, ("v0", 8192, 256, 0.9)),
        ("4090", "0.8.0", {}, ("v1", 2048, 1024, 0.9)),
        ("A100", "0.8.5", {}, ("v1", 8192, 1024, 0.9)),
        ("A100", "0.9.0", {"launcher": "python"}, ("v1", 8192, 256, 0.9)),
        ("H100", "0.20.0rc1", {"launcher": "python"}, ("v1", 16384, 1024, 0.92)),
        ("T4", "0.35.0", {}, ("v1", 2048, 256, 1.0)),
        ("T4", "0.35.0", {"launcher": "xinference"}, ("v1", 2048, 256, 0.9)),
        ("H100", "0.35.0", {"launcher": "xinference"}, ("v1", 8192, 256, 0.9)),
        ("T4", "0.35.0", {"launcher": "fastchat"}, ("v1", 2048, 256, 0.9)),
    ],
)
def test_defaults_follow_the_release_the_card_and_the_launcher(card, vllm, options, expected):
    launch = launch_of(LLAMA_8B, card, vllm, **options)
    assert (launch.era.engine, launch.batch_tokens, launch.batch_sequences, launch.utilization) == expected


def test_window_layers_are_grouped_as_vllm_groups_them():
    # The sum in vllm-project/vllm#49878: 10 full and 50 window layers, in pages of 256 KiB.
    config = decoder("x", 60, 4096, 32, 16, 8192, 1000, 131072, head_dim=256, sliding_window=1024)
    config["sliding_window_pattern"] = 6
    needs = [
        request_bytes(launch_of(config, vllm=v, max_num_batched_tokens=32768)) for v in ("0.25.1", "0.26.0", "0.6.3")
    ]
    assert [round(need / GIB, 2) for need in needs] == [45.79, 70.79, 120]


def test_other_processes_count_as_each_release_counts_them():
    def effect(vllm):
        idle, busy = (launch_of(GEMMA_2B, Card(24564, free), vllm) for free in (24000, 16000))
        return round((make_budget(idle).cache - make_budget(busy).cache) / GIB), exceeds_free_memory(busy)

    assert list(map(effect, ("0.6.4", "0.7.3", "0.19.0", "0.35.0"))) == [(8, False), (0, True), (0, True), (8, False)]


@given(LAUNCHES, st.integers(1, 40000))
def test_more_memory_never_gives_fewer_tokens(launch, more):
    # Left to itself, vLLM gives a card of 70 GiB a larger batch.
    launch = launch.changed(max_num_batched_tokens=launch.batch_tokens, max_num_seqs=launch.batch_sequences)
    larger = launch._replace(card=launch.card._replace(memory_mib=launch.card.memory_mib + more))
    assert token_range(larger)[1] >= token_range(launch)[1]


@given(LAUNCHES)
def test_the_recommended_length_fits_and_a_step_more_does_not(launch):
    launch = corrected(launch)
    length = longest_length(launch)
    assert length == 0 or verdict(launch.changed(max_model_len=length)) == "fits"
    longer = launch.changed(max_model_len=length + 256)
    assert longer.length > launch.length_limit or verdict(longer) != "fits" or for_batch(longer)


@given(LAUNCHES)
def test_every_way_fits_and_has_no_option_that_vllm_refuses(launch):
    for way in ways_to_fit(corrected(launch)):
        assert verdict(way.launch) == "fits"
        assert corrected(way.launch) == way.launch
        assert not split_obstacle(way.launch.shape, way.launch.settings.tensor_parallel_size)


def test_ways_come_cheapest_first():
    def changes(*arguments, **options):
        return [way.changes for way in ways_to_fit(launch_of(*arguments, **options))]

    assert changes(GEMMA_2B) == [()]
    assert [each[0] for each in changes(LLAMA_8B)] == ["length", "utilization", "fp8", "gpus", "quantized"]
    assert changes(LLAMA_8B, vllm="0.6.3", max_model_len=28000) == [("chunked",), ("length",)]
    assert [each[:2] for each in changes(models.LLAMA_70B)] == [("gpus",), ("quantized", "gpus")]
