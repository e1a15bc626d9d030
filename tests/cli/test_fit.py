import json
import shlex

import pytest

from envcheck.model.gpu import Gpu
from envcheck.model.nvidia import Nvidia
from envcheck.model.saved import Saved
from envcheck.report.saved import pack
from tests.support import models
from tests.support.models import GEMMA_2B, LLAMA_8B, TINY, run_in_process, write_adapter, write_model
from tests.support.snapshots import dist, interpreter, snapshot

TYPES = "transformers/models/auto/configuration_auto.py"
REGISTRY = "vllm/model_executor/models/registry.py"


@pytest.fixture
def machine(tmp_path):
    """Options that stand for a machine with these GPUs, packages and variables."""

    def options(*gpus, packages=(), **variables):
        sections = {"nvidia": Nvidia("595.58.03", gpus), "variables": variables, "interpreter": interpreter("3.12.3")}
        saved = Saved(snapshot(*packages, **sections))
        (tmp_path / "machine.md").write_text("\n".join(pack(saved)))
        return "--from", tmp_path / "machine.md"

    return options


@pytest.fixture
def fit(tmp_path, capsys, machine):
    def answer(config, *options):
        folder = write_model(tmp_path / "model", config)
        where = () if {"--from", "--python"} & set(options) else machine(Gpu("RTX 4090", "8.9", 24564))
        status, output, errors = run_in_process(capsys, "fit", folder, *where, *options, "--format", "json")
        if status == 2:
            return errors
        result = json.loads(output)
        result["alarms"] = [(found["id"], found["severity"]) for found in result["findings"]]
        assert status == any(severity == "error" for _, severity in result["alarms"])
        assert not [found for found in result["findings"] if "{" in found["summary"] + found["advice"]]
        return result

    return answer


def test_a_model_that_fits_gets_its_figures_and_no_finding(fit):
    answer = fit(LLAMA_8B, "--max-model-len", "8K", "--vllm-version", "0.19.0")
    assert (answer["verdict"], answer["alarms"], answer["kv_bytes_per_token"]) == ("fits", [], 131072)
    assert answer["kv_tokens_range"][0] < answer["kv_tokens"] < answer["kv_tokens_range"][1]
    assert answer["weights_bytes"] == 2 * 8_030_261_248
    assert answer["launch"].endswith("/model --max-model-len 8192")


def test_every_launch_line_fits_when_it_is_given_back(fit):
    answer = fit(models.YARN_MISTRAL, "--vllm-version", "0.6.3", "--gpu", "T4")
    assert (answer["verdict"], answer["alarms"]) == ("too-large", [("fit-memory", "error")])
    assert len(answer["ways"]) > 1
    for way in answer["ways"]:
        again = fit(models.YARN_MISTRAL, "--vllm-version", "0.6.3", "--gpu", "T4", *shlex.split(way["launch"])[3:])
        assert (again["verdict"], again["alarms"]) == ("fits", [])


def test_inside_the_range_it_is_borderline(fit):
    tokens = fit(LLAMA_8B)["kv_tokens"]
    answer = fit(LLAMA_8B, "--max-model-len", tokens)
    assert (answer["verdict"], answer["alarms"]) == ("borderline", [("fit-memory", "warning")])


def test_the_machine_supplies_the_gpu_its_free_memory_and_vllm(fit, machine):
    idle, busy = Gpu("A100", "8.0", 81920, 81000), Gpu("A100", "8.0", 81920, 40000)
    here = machine(idle, busy, packages=[dist("vllm", "0.10.1")], VLLM_USE_V1="0")
    alone, both = fit(LLAMA_8B, *here), fit(LLAMA_8B, *here, "-tp", "2")
    assert (alone["vllm_version"], alone["vllm_engine"], alone["alarms"]) == ("0.10.1", "v0", [])
    assert both["alarms"] == [("fit-free-memory", "error")]
    assert "--gpu-memory-utilization 0.47" in both["launch"]
    assert ("fit-option", "warning") in fit(LLAMA_8B, *here, "-tp", "4")["alarms"]


@pytest.mark.parametrize(
    ("options", "version"),
    [
        ("--driver 535.104.05 --gpu A10", "0.19.1"),
        ("--driver 580.76.05 --gpu 5090", "0.34.0"),
        ("--driver 535.104.05 --gpu V100", "0.9.2"),
    ],
)
def test_the_release_that_is_assumed_is_the_one_that_suggest_names(fit, machine, capsys, options, version):
    suggested = json.loads(
        run_in_process(capsys, "suggest", "vllm", *machine(), *options.split(), "--format", "json")[1]
    )
    answer = fit(TINY, *options.split())
    assert (answer["vllm_version"], suggested["suggested"][0]["version"], answer["alarms"]) == (version, version, [])


@pytest.mark.parametrize(
    ("options", "severity", "words"),
    [
        ("--driver 535.104.05 --vllm-version 0.35.0", "error", "needs driver 580"),
        ("--driver 535.104.05 --vllm-version 0.30.0", "warning", "Its cu129 build does"),
        ("--driver 580.76.05 --gpu 5090 --vllm-version 0.35.0", "error", "attention kernels need driver 595"),
        ("--gpu P40", "error", "which Tesla P40 is not"),
    ],
)
def test_a_release_that_cannot_run_does_not_pass(fit, options, severity, words):
    (found,) = fit(TINY, *options.split())["findings"]
    assert (found["id"], found["severity"], words in json.dumps(found)) == ("fit-release", severity, True)


def test_an_installed_release_is_judged_as_the_check_judges_it(fit, machine):
    answer = fit(TINY, *machine(packages=[dist("vllm", "0.35.0")]), "--driver", "535.104.05", "--gpu", "A10")
    assert answer["alarms"] == [("driver-too-old", "error")]
    assert "vllm==0.19.1" in answer["plan"]["commands"][-1]


@pytest.mark.parametrize(
    ("options", "used"), [("--gpu 2x4090", 2), ("--gpu 3x4090", 2), ("--gpu 2x4090 -tp 1", 1), ("--gpu 4090", 1)]
)
def test_the_cards_that_are_named_are_used(fit, options, used):
    assert fit(TINY, *options.split())["ways"][0]["options"].get("tensor_parallel_size", 1) == used


def test_a_hybrid_is_told_to_lower_max_num_seqs(fit):
    options = ("--gpu", "H100", "--max-model-len", "8192")
    answer = fit(models.QWEN_HYBRID, *options)
    assert (answer["verdict"], answer["alarms"]) == ("too-large", [("fit-memory", "error")])
    assert f"about {answer['cache_blocks']} blocks" in answer["findings"][0]["summary"]
    assert fit(models.QWEN_HYBRID, *options, *shlex.split(answer["launch"])[3:])["alarms"] == []


def test_bitsandbytes_weights_follow_the_release(fit, machine):
    config = {**LLAMA_8B, "quantization_config": {"quant_method": "bitsandbytes", "load_in_4bit": True}}

    def installs(version, *others):
        here = machine(packages=[dist("vllm", version), *(dist(name, "1.0") for name in others)])
        words = " ".join(fit(config, *here, "--gpu", "A100")["plan"]["commands"]).split()
        return [name for name in ("bitsandbytes", "vllm-bnb-plugin") if name in words]

    assert (installs("0.27.1"), installs("0.27.1", "bitsandbytes")) == (["bitsandbytes"], [])
    assert (installs("0.28.0", "bitsandbytes"), installs("0.28.0", "vllm-bnb-plugin")) == (["vllm-bnb-plugin"], [])
    old = fit(config, "--vllm-version", "0.7.3", "--gpu", "3060")
    assert "--load-format bitsandbytes" in old["launch"]
    assert not any("gpus" in way["changes"] for way in old["ways"])
    assert "cannot split bitsandbytes" in fit(config, "-tp", "2")


def test_fastchat_gets_a_line_only_where_it_can_run(fit, env):
    def answer(*options):
        result = fit(TINY, "--launcher", "fastchat", *options)
        return result["alarms"], "fastchat.serve" in result["launch"]

    assert answer() == answer("--vllm-version", "0.6.2") == ([], True)
    assert answer("--vllm-version", "0.6.3") == ([("fit-launcher", "error")], False)
    env.add("vllm", "0.6.3")
    env.add("fschat", "0.2.36", {"fastchat/serve/vllm_worker.py": "f(\n    # use_beam_search=use_beam_search,\n)"})
    assert answer("--python", env.python, "--gpu", "4090", "--driver", "550") == ([], True)


def test_xinference_is_given_what_it_needs_for_own_code_and_an_adapter(fit, tmp_path):
    config = {**TINY, "model_type": "x", "auto_map": {"AutoConfig": "x.X"}}
    answer = fit(config, "--launcher", "xinference", "--lora", write_adapter(tmp_path / "adapter"))
    assert answer["launch"].endswith(f"/model --trust-remote-code True --lora-modules adapter {tmp_path}/adapter")
    assert "XINFERENCE_TRUST_REMOTE_CODE=1" in json.dumps(answer["findings"])


def test_a_share_of_1_is_explained_by_the_reserve(tmp_path, capsys, machine):
    def text(*options):
        folder = write_model(tmp_path / "model", LLAMA_8B)
        return run_in_process(capsys, "fit", folder, *machine(), "--gpu", "4090", *options)[1]

    whole = text("--vllm-version", "0.34.0")
    assert ("share of 1.0" in whole, "kept free by vLLM" in whole) == (False, True)
    assert "gpu_memory_utilization left unset" in text("--vllm-version", "0.34.0", "--gpu-memory-utilization", "0.8")
    assert "is 1.0, which leaves no room" in text("--vllm-version", "0.19.0", "--gpu-memory-utilization", "1")


def test_memory_comes_from_the_name_or_the_option(fit):
    def mebibytes(*options):
        return round((sum(fit(TINY, *options)["memory_bytes"].values()) / 2**20 + 400) / 0.997)

    assert mebibytes("--gpu", "T4") == 15360
    assert mebibytes("--gpu", "L40", "--gpu-memory", "48GB") == 46068
    assert mebibytes("--gpu", "a card of tomorrow", "--gpu-memory", "48GiB") == 49152
    assert mebibytes("--gpu-memory", "22731") == 22731


@pytest.mark.parametrize(
    ("config", "options", "alarms", "flag"),
    [
        (TINY, "--gpu T4 --vllm-version 0.6.3", [("model-dtype", "error")], "--dtype float16"),
        (TINY, "--gpu T4 --vllm-version 0.9.0", [], ""),
        (TINY, "--gpu T4 --vllm-version 0.9.0 --dtype bfloat16", [("model-dtype", "error")], "--dtype float16"),
        (GEMMA_2B, "--gpu V100-32GB --vllm-version 0.6.3", [("model-dtype", "error")], "--dtype float32"),
        (GEMMA_2B, "--dtype half", [("model-dtype", "error")], "--dtype bfloat16"),
        (GEMMA_2B, "--dtype half --vllm-version 0.6.3", [("model-dtype", "warning")], "--dtype bfloat16"),
        ({**TINY, "model_type": "qwen2"}, "--gpu T4", [("model-dtype", "note")], ""),
        ({**TINY, "model_type": "qwen2"}, "", [], ""),
        ({**TINY, "model_type": None}, "", [("model-type", "warning")], ""),
        (TINY, "--max-model-len 4096", [("fit-option", "error")], "--max-model-len 2048"),
        (TINY, "--vllm-version 0.6.3 --max-num-batched-tokens 512", [("fit-option", "error")], "/model"),
        (TINY, "--max-num-batched-tokens 512", [], "512"),
        (TINY, "--vllm-version 0.19.0 --gpu-memory-utilization 1", [("fit-free-memory", "error")], "0.95"),
        (TINY, "--gpu-memory-utilization 1", [], "1.0"),
        (TINY, "--vllm-version 0.3.3 --kv-cache-dtype fp8", [], "fp8_e5m2"),
        ({**TINY, "quantization_config": {"quant_method": "awq"}}, "--gpu V100", [("model-quantization", "error")], ""),
        ({**TINY, "quantization_config": {"quant_method": "awq"}}, "--gpu T4", [], ""),
        ({**TINY, "model_type": "x", "auto_map": {"AutoConfig": "x.X"}}, "", [("model-type", "note")], "remote-code"),
    ],
)
def test_what_vllm_refuses_is_found_and_cured_in_the_launch_line(fit, config, options, alarms, flag):
    answer = fit(config, *options.split())
    assert answer["alarms"] == alarms
    assert answer["launch"].endswith(flag)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--max-model-len 0", "--max-model-len cannot be '0'"),
        ("--max-num-seqs 1.5", "--max-num-seqs cannot be '1.5'"),
        ("--gpu-memory-utilization 90", "--gpu-memory-utilization cannot be 90"),
        ("--gpu-memory-utilization nan", "--gpu-memory-utilization cannot be nan"),
        ("--gpu-memory lots", "--gpu-memory cannot be 'lots'"),
        ("--vllm-version latest", "--vllm-version cannot be 'latest'"),
        ("--tensor-parallel-size 3", "4 attention heads must divide evenly among the GPUs. It can be 1, 2, 4."),
        ("--vllm-version 0.2.7 --kv-cache-dtype fp8", "vLLM 0.2.7 is too old for --kv-cache-dtype"),
        ("--gpu MI300X", "NVIDIA's GPUs only, and MI300X is not one"),
        ("--gpu sm_86", "the memory of sm_86 is not known"),
        ("--lora /no/such/folder", "/no/such/folder is not a folder"),
    ],
)
def test_an_impossible_option_is_named(fit, options, words):
    assert words in fit(TINY, *options.split())


def test_without_a_gpu_it_asks_for_one(fit, machine):
    assert "Name one with --gpu" in fit(TINY, *machine())


def test_damaged_weights_are_an_error(fit, tmp_path):
    write_model(tmp_path / "model", TINY, models.llama_tensors(TINY), shards=2)
    assert (fit(TINY)["alarms"], fit(TINY)["weights_from"]) == ([], "safetensors")
    (tmp_path / "model/model-00002-of-00002.safetensors").unlink()
    assert [found["evidence"] for found in fit(TINY)["findings"]] == [["model-00002-of-00002.safetensors: missing"]]


@pytest.mark.parametrize(
    ("adapter", "severity", "words"),
    [
        ({"base_model_name_or_path": "acme/Model-AWQ", "dtype": "BF16"}, None, ""),
        ({"rank": 48}, "error", "max_lora_rank 64"),
        ({"rank": 8, "rank_pattern": {"q_proj": 1024}}, "error", "at most 512"),
        ({"hidden": 128}, "error", "trained on another model"),
        ({"use_dora": True}, "error", "use_dora"),
        ({"dtype": "I8"}, "warning", "I8 tensors"),
        ({"base_model_name_or_path": "acme/other"}, "note", "names acme/other"),
    ],
)
def test_an_adapter_is_checked(fit, tmp_path, adapter, severity, words):
    answer = fit(TINY, "--lora", write_adapter(tmp_path / "adapter", **adapter))
    assert answer["alarms"] == ([("lora-adapter", severity)] if severity else [])
    assert words in json.dumps(answer["findings"])
    assert " --enable-lora " in answer["launch"]


def test_fastllm_is_told_that_its_dtype_option_cannot_help(fit, machine, tmp_path):
    here = machine(Gpu("RTX 4090", "8.9", 24564), packages=[dist("ftllm", "0.0.0.1")])
    (finding,) = fit(TINY, *here, "--lora", write_adapter(tmp_path / "half", dtype="BF16"))["findings"]
    assert "lora's dtype should be F32" in finding["advice"]
    assert fit(TINY, *here, "--lora", write_adapter(tmp_path / "full"))["findings"] == []
    later = machine(Gpu("RTX 4090", "8.9", 24564), packages=[dist("ftllm", "0.1.8.2")])
    assert fit(TINY, *later, "--lora", tmp_path / "half")["findings"] == []


def test_the_installed_packages_say_which_models_they_know(fit, env):
    def alarms(model_type, architecture):
        config = {**TINY, "model_type": model_type, "architectures": [architecture]}
        answer = fit(config, "--python", env.python, "--gpu", "4090")
        return answer["alarms"], answer["plan"]["commands"]

    env.add("transformers", "4.36.2", {TYPES: '[\n    ("llama", "LlamaConfig"),\n]'})
    assert alarms("llama", "LlamaForCausalLM") == ([], [])
    found, commands = alarms("qwen2", "Qwen2ForCausalLM")
    assert found == [("model-type", "error")]
    assert "'transformers>=4.37.0" in commands[-1]
    env.add("vllm", "0.6.3", {REGISTRY: '{\n    "LlamaForCausalLM": ("llama", "LlamaForCausalLM"),\n}'})
    assert alarms("llama", "LlamaForCausalLM") == ([], [])
    assert alarms("qwen2", "Qwen2ForCausalLM") == ([("model-architecture", "error")], [])


@pytest.mark.parametrize(("language", "words"), [("en", "Where the number comes from"), ("zh", "这个数是怎么来的")])
def test_the_text_draws_the_card_and_explains_the_number(tmp_path, capsys, machine, language, words):
    options = (*machine(Gpu("RTX 4090", "8.9", 24564)), "--vllm-version", "0.19.0", "--lang", language)
    _, output, _ = run_in_process(capsys, "fit", write_model(tmp_path / "model", LLAMA_8B), *options)
    (bar,) = (line.strip() for line in output.splitlines() if line.startswith("  ["))
    assert (len(bar), bar.count("█"), bar.count("·")) == (66, round(64 * 14.96 / 23.53), 6)
    assert words in output
    assert "{" not in output
    assert "fit." not in output.replace("fit. ", "").replace("fit.\n", "")
