import json
import os
import subprocess
import sys
import zipfile

import pytest

from envcheck.fit.memory.weights import weight_bytes
from envcheck.fit.model.folder import find_model, read_model
from envcheck.locales import render
from envcheck.model.errors import InputError
from tests.support.environments import UV
from tests.support.models import GPTQ, LLAMA_70B, TINY, llama_tensors, write_model, write_safetensors
from tests.support.snapshots import MATRICES

POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n"
TINY_BYTES = 2 * (2 * 256 * 64 + 64 + 2 * (2 * 64 * 64 + 2 * 32 * 64 + 3 * 128 * 64 + 2 * 64))


def read(model, **environ):
    return read_model(str(model), MATRICES, {name: str(value) for name, value in environ.items()})


def weight(folder):
    model = read(folder)
    assert model.tensors
    return weight_bytes(model.shape, tensors=model.tensors)


def problems(folder):
    return {damage.file: render(damage.problem, "en") for damage in read(folder).damage}


def test_headers_give_the_size_that_is_loaded(tmp_path):
    assert weight(write_model(tmp_path / "a", TINY, llama_tensors(TINY), shards=3)) == TINY_BYTES
    assert weight(write_model(tmp_path / "float32", TINY, llama_tensors(TINY, "F32"))) == TINY_BYTES
    tied = write_model(tmp_path / "tied", {**TINY, "tie_word_embeddings": True}, llama_tensors(TINY))
    assert weight(tied) == TINY_BYTES - 2 * 256 * 64


def test_what_vllm_does_not_load_is_not_counted(tmp_path):
    unused = {"model.layers.2.eh_proj.weight": ("BF16", (64, 128)), "h.0.attn.bias": ("F32", (99, 99))}
    write_model(tmp_path, TINY, {**llama_tensors(TINY), **unused})
    write_safetensors(tmp_path / "consolidated.safetensors", llama_tensors(TINY))
    assert weight(tmp_path) == TINY_BYTES


def test_quantised_tensors_count_as_stored(tmp_path):
    write_model(tmp_path, TINY, {"layers.0.qweight": ("I32", (8, 64)), "layers.0.scales": ("F32", (64,))})
    (tmp_path / "quantize_config.json").write_text(json.dumps({"bits": 4, "group_size": GPTQ["group_size"]}))
    assert (weight(tmp_path), read(tmp_path).shape.quantization.method) == (4 * 8 * 64 + 4 * 64, "gptq")


@pytest.mark.parametrize("has_index", [True, False])
def test_missing_cut_and_pointer_shards_are_found(tmp_path, has_index):
    write_model(tmp_path, TINY, llama_tensors(TINY), shards=4)
    first, second, third, _ = sorted(tmp_path.glob("*.safetensors"))
    first.unlink()
    os.truncate(second, second.stat().st_size - 1)
    third.write_text(POINTER)
    if not has_index:
        (tmp_path / "model.safetensors.index.json").unlink()
    found = problems(tmp_path)
    assert [(name, words.split()[0]) for name, words in found.items()] == [
        (first.name, "missing"),
        (second.name, "cut"),
        (third.name, "a"),
    ]
    assert read(tmp_path).tensors is None


def test_whole_folders_are_not_damaged(tmp_path):
    assert problems(write_model(tmp_path / "config-only", TINY)) == {}
    stale = write_model(tmp_path / "stale-index", TINY, llama_tensors(TINY))
    (stale / "model.safetensors.index.json").write_text('{"weight_map": {"w": "model-00001-of-00002.safetensors"}}')
    (stale / "pytorch_model.bin").write_text(POINTER)
    assert problems(stale) == {}


def test_a_pickle_is_checked_without_being_opened(tmp_path):
    archive = write_model(tmp_path, TINY) / "pytorch_model.bin"
    with zipfile.ZipFile(archive, "w") as file:
        file.writestr("data.pkl", b"not a pickle")
    assert problems(tmp_path) == {}
    os.truncate(archive, 40)
    assert problems(tmp_path) == {"pytorch_model.bin": "cut short"}


@pytest.mark.parametrize(
    ("model", "folder", "variables"),
    [
        ("acme/tiny-1.5", "elsewhere/hub/models--acme--tiny-1.5/snapshots/abc", {"HF_HOME": "elsewhere"}),
        ("acme/tiny-1.5", ".cache/modelscope/hub/acme/tiny-1___5", {}),
        ("acme/tiny-1.5", "ms/models/acme/tiny-1.5", {"MODELSCOPE_CACHE": "ms"}),
        ("tiny-1.5-chat", ".xinference/cache/tiny-1.5-chat-pytorch-7b", {}),
        ("tiny-1.5-chat", "x/cache/v2/tiny-1_5-chat-awq-0_5b-Int4", {"XINFERENCE_HOME": "x"}),
    ],
)
def test_an_id_is_found_in_each_cache(tmp_path, model, folder, variables):
    write_model(tmp_path / folder, TINY)
    environ = {name: tmp_path / value for name, value in variables.items()}
    assert read(model, HOME=tmp_path, **environ).folder == str(tmp_path / folder)


def test_the_hugging_face_cache_gives_the_main_revision_under_its_id(tmp_path):
    repository = tmp_path / ".cache/huggingface/hub/models--acme--tiny"
    write_model(repository / "snapshots/aaa", LLAMA_70B)
    write_model(repository / "snapshots/bbb", TINY)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text("bbb")
    model = read("acme/tiny", HOME=tmp_path)
    assert (model.name, model.shape.layers) == ("acme/tiny", 2)
    assert find_model("acme/other", MATRICES, {"HOME": str(tmp_path)}) is None


@pytest.mark.parametrize(
    ("file", "content", "words"),
    [
        ("config.json", '{"a": }', "is not valid JSON"),
        ("config.json", "[]", "expected {...}"),
        ("config.json", POINTER, "git lfs pull"),
        ("adapter_config.json", "{}", "with --lora"),
        ("q4.gguf", "", "GGUF is unsupported"),
        ("checkpoint-9/config.json", "{}", "these folders in it have: checkpoint-9"),
        ("README.md", "", "has no config.json"),
    ],
)
def test_a_folder_that_is_no_model_is_named(tmp_path, file, content, words):
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).write_text(content)
    with pytest.raises(InputError) as raised:
        read(tmp_path)
    assert words in str(raised.value)


DOWNLOAD = """
import sys, huggingface_hub, safetensors, math
folder = huggingface_hub.snapshot_download(sys.argv[1], allow_patterns=["config.json", "model.safetensors"])
with safetensors.safe_open(folder + "/model.safetensors", "np") as file:
    print(sum(math.prod(file.get_slice(name).get_shape()) for name in file.keys() if not name.endswith(".attn.bias")))
"""


@pytest.mark.heavy
@pytest.mark.parametrize(
    "model_id", ["distilbert/distilgpt2", "openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"]
)
def test_weights_match_real_files(tmp_path, model_id):
    packages = ["--with", "huggingface-hub", "--with", "safetensors", "--with", "numpy"]
    command = [UV, "run", "-q", "--no-project", "--isolated", "-p", sys.executable, *packages, "python", "-c", DOWNLOAD]
    done = subprocess.run([*command, model_id], env={**os.environ, "HF_HOME": str(tmp_path)}, capture_output=True)
    if done.returncode:
        pytest.skip(f"{model_id} could not be downloaded: {done.stderr[-200:]}")
    model = read(model_id, HF_HOME=tmp_path)
    parameters = int(done.stdout)
    assert (model.tensors, model.damage) == ((parameters, 0), ())
    assert weight_bytes(model.shape) == pytest.approx(2 * parameters, rel=0.002)
