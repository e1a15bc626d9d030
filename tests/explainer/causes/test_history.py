"""Errors that the history of releases answers."""

import pytest

from envcheck.knowledge.history import LibraryHistory
from tests.support.logs import cause, explain, traceback
from tests.support.snapshots import SITE, alarms, dist, interpreter, snapshot

OWN = "/srv/app/train.py:main"
REMOTE = "/cache/transformers_modules/chat/modeling_chat.py:generate"
MOVED = traceback(OWN, error="ModuleNotFoundError: No module named 'diffusers.models.unet_2d_blocks'")
UNNAMED = "TypeError: Unexpected keyword argument 'use_beam_search'"
LOADING = "transformers/modeling_utils.py"
LLAMA = "transformers.models.llama.modeling_llama"


def listing(package, version):
    return f"Name: {package}\nVersion: {version}\n\n"


def cannot_import(module, name, frame="kit/a.py"):
    path = f"{SITE}/{module.replace('.', '/')}.py"
    return traceback(frame, error=f"ImportError: cannot import name '{name}' from '{module}' ({path})")


def refused(callee, keyword, *frames):
    return traceback(*frames, error=f"TypeError: {callee}() got an unexpected keyword argument '{keyword}'")


def too_many(callee, *frames):
    return traceback(*frames, error=f"TypeError: {callee}() takes 2 positional arguments but 3 were given")


def lacks(owner, name, *frames):
    return traceback(*frames, error=f"AttributeError: '{owner}' object has no attribute '{name}'")


def test_a_name_that_left_gives_its_release_and_a_command():
    found = cause(listing("transformers", "4.51.3") + cannot_import(LLAMA, "LlamaFlashAttention2"))
    assert found["summary"].endswith("is too new for kit: `LlamaFlashAttention2` left transformers in 4.48")
    assert found["commands"] == ["python -m pip install 'transformers<4.48'"]
    assert "upgrade kit" in found["advice"]


@pytest.mark.parametrize(
    ("text", "requirement"),
    [
        (cannot_import("trl", "DataCollatorForCompletionOnlyLM", OWN), "trl<0.20,>=0.4.5"),
        (cannot_import("trl", "GRPOConfig"), "trl>=0.14"),
        (cannot_import("transformers", "top_k_top_p_filtering", REMOTE), "transformers<4.39"),
        (listing("transformers", "4.30.2") + cannot_import(LLAMA, "LlamaFlashAttention2"), "transformers<4.48,>=4.34"),
        (listing("transformers", "4.48.0.dev0") + cannot_import(LLAMA, "LlamaFlashAttention2"), "transformers<4.48"),
        (listing("transformers", "99.0") + cannot_import(LLAMA, "LlamaFlashAttention2"), "transformers<4.48"),
        (MOVED, "diffusers<0.29"),
        (traceback(OWN, error="AttributeError: module 'torch' has no attribute 'get_default_device'"), "torch>=2.3"),
        (refused("SFTTrainer.__init__", "dataset_text_field", OWN), "trl<0.13"),
        (refused("SFTConfig.__init__", "eval_strategy", OWN) + listing("transformers", "4.40.2"), "transformers>=4.41"),
        (refused("LoraConfig.__init__", "eva_config", "peft/config.py:load"), "peft>=0.14"),
        (refused("__init__", "use_dora", f"{OWN}:config = LoraConfig(use_dora=True)"), "peft>=0.9"),
        (refused("cached_download", "x", OWN) + refused("hf_hub_download", "use_auth_token", "kit/a.py:f"), "hub<1.0"),
        (lacks("DynamicCache", "get_max_length", REMOTE), "transformers<4.49"),
        (refused("GlmForCausalLM.__init__", "dtype", OWN, f"{LOADING}:from_pretrained"), "transformers>=4.56"),
        (refused("OwnForCausalLM.__init__", "load_in_4bit"), "transformers<5.0"),
        # A subclass, of a class that lost something or that has begun to pass something.
        (lacks("ChatGLMForConditionalGeneration", "_extract_past_from_model_output", REMOTE), "transformers<4.49"),
        (refused("MyTokenizer._pad", "padding_side", OWN, "transformers/tokenization.py:pad"), "transformers<4.45"),
        (refused("VisionLlamaForCausalLM.forward", "cache_position"), "transformers<4.38"),
        (lacks("OwnForCausalLM", "_supports_sdpa", f"{LOADING}:_sdpa_can_dispatch"), "transformers<4.54"),
        (lacks("ChatModel", "all_tied_weights_keys", f"{LOADING}:f:self.all_tied_weights_keys"), "transformers<5.0"),
        (too_many("OwnTrainer.log", "transformers/trainer.py:f:report(*values)"), "transformers<4.47"),
        (refused("EventListener._setup.<locals>.event_trigger", "_js", OWN), "gradio<4.0"),
        (refused("ReduceLROnPlateau.__init__", "verbose", OWN), "torch<2.7"),
        (refused("Trainer.__init__", "gpus", OWN), "pytorch-lightning<2.0"),
        (lacks("DataFrame", "iteritems", "kit/a.py:f"), "pandas<2.0"),
        (traceback(f"{OWN}:SamplingParams(use_beam_search=True)", error=UNNAMED), "vllm<0.6.3"),
        (refused("Trainer.__init__", "tokenizer", OWN), "transformers<5.0"),
        (refused("compute_loss", "num_items_in_batch", OWN, "transformers/trainer.py:step"), "transformers<4.46"),
        (
            traceback(
                "kit/a.py:f",
                error="TypeError: LlamaAttention.forward() missing 1 required positional argument: "
                "'position_embeddings'",
            ),
            "transformers<4.43",
        ),
    ],
)
def test_the_range_that_the_failing_code_was_written_for(text, requirement):
    [found, *_] = alarms(explain(text))
    assert found["severity"] == "error" and requirement in found["advice"]


def test_a_name_that_moved_is_followed():
    found = cause(traceback(OWN, error="ModuleNotFoundError: No module named 'transformers.deepspeed'"))
    assert "in 4.46, and is now in `transformers.integrations.deepspeed`" in found["summary"]


def test_a_module_that_no_release_had():
    found = cause(traceback(OWN, error="ModuleNotFoundError: No module named 'transformers.adapters'"))
    assert found["summary"].startswith("No release of transformers") and "own copy" in found["advice"]


def test_torch_is_moved_by_no_printed_command():
    assert cause(cannot_import("torch.amp", "GradScaler"))["commands"] == []


def test_a_range_with_no_wheel_for_this_python_asks_for_another():
    live = snapshot(dist("trl", "0.11.4"), interpreter=interpreter("3.8.18"))
    found = cause(cannot_import("trl", "GRPOConfig", OWN), live)
    assert found["commands"] == [] and "no wheel for Python 3.8" in found["advice"]


def test_a_range_that_another_package_forbids_is_not_printed():
    live = snapshot(dist("kit", "1.0"), dist("trl", "0.12.0"), dist("other", "1.0", "trl<0.13"))
    assert cause(cannot_import("trl", "GRPOConfig"), live)["commands"] == []


@pytest.mark.parametrize(
    ("version", "name", "severity", "words"),
    [
        ("0.10.0", "LoRAConfig", "note", "probably means `peft.LoraConfig`"),
        ("0.10.0", "make_it_fast", "warning", "mistake in the calling code"),
        ("0.10.0", "LoraConfig", "warning", "as published has it"),
        ("", "LoraConfig", "warning", "has had it since"),
        ("99.0", "LoraConfig", "warning", "the newest release that envcheck knows"),
        ("99.0", "make_it_fast", "warning", "is not the release that"),
    ],
)
def test_a_name_that_no_other_release_would_bring(version, name, severity, words):
    found = cause(listing("peft", version) * bool(version) + cannot_import("peft", name, OWN))
    assert (found["severity"], found["commands"]) == (severity, []) and words in found["summary"] + found["advice"]


def test_a_name_behind_an_optional_package_names_that_package():
    text = listing("trl", "0.9.6") + cannot_import("trl", "DDPOTrainer", OWN)
    found = cause(text)
    assert found["summary"] == "trl 0.9.6 offers trl.DDPOTrainer only with diffusers installed"
    assert found["commands"] == ["python -m pip install diffusers"]
    found = cause(listing("diffusers", "0.30.0") + text)
    assert found["commands"] == [] and "check for `diffusers`" in found["summary"]


def test_a_bound_says_what_else_the_name_needs():
    found = cause(listing("trl", "0.4.7") + cannot_import("trl", "DDPOTrainer", OWN))
    assert "too old" in found["summary"] and "only with diffusers installed" in found["advice"]


@pytest.mark.parametrize("version", ["1.13.0", ""])
def test_a_name_that_the_source_does_not_settle_clears_no_release(version):
    found = cause(listing("scipy", version) * bool(version) + cannot_import("scipy.stats", "norm", OWN))
    assert "does not settle" in found["summary"] and found["commands"] == []


def test_a_name_that_may_be_there_unseen_is_not_called_a_mistake(monkeypatch):
    found = LibraryHistory("peft", "\n=read\t1.0\npeft\t0- whole\t= ?Cog\n")
    monkeypatch.setattr("envcheck.explainer.causes.interfaces.history", lambda package: found)
    monkeypatch.setattr("envcheck.explainer.causes.interfaces.lifetime", found.of_name)
    assert "mistake" in cause(cannot_import("peft", "Gear", OWN))["advice"]
    assert "mistake" not in cause(cannot_import("peft", "Cog", OWN))["advice"]


def test_a_name_that_came_years_ago_is_not_taken_for_a_sign_of_an_old_release():
    found = cause(cannot_import("transformers", "AutoProcessor", OWN))
    assert found["commands"] == [] and "earlier error" in found["advice"]
    assert cause(listing("transformers", "4.5.1") + cannot_import("transformers", "AutoProcessor", OWN))["commands"]


def test_a_slip_is_seen_even_in_a_module_whose_names_are_not_all_known():
    found = cause(traceback(OWN, error="AttributeError: module 'torch' has no attribute 'zeroslike'"))
    assert (found["severity"], found["advice"]) == ("note", "It probably means `torch.zeros_like`.")


def test_a_trainer_of_the_applications_own_is_not_that_of_transformers():
    assert alarms(explain(lacks("Trainer", "best_score", OWN))) == []


def test_a_librarys_override_is_not_mended_by_a_newer_base():
    [found] = alarms(explain(too_many("DPOTrainer.log", "transformers/trainer.py:f:self.log(logs, start_time)")))
    assert "transformers<4.47" in found["advice"] or "trl>=" in found["advice"]


def test_the_next_model_is_no_misspelling_of_the_last():
    assert cause(cannot_import("transformers", "Qwen99ForCausalLM", OWN))["severity"] == "warning"


@pytest.mark.parametrize(
    "text",
    [
        lacks("Pipeline", "framework", OWN),
        refused("Client.__init__", "verbose", OWN),
        refused("Net.forward", "position_embeddings", OWN),
        lacks("Tensor", "items", OWN),
        lacks("OwnModel", "device", OWN, "torch/nn/modules/module.py:__getattr__"),
        refused("RunConfig.__init__", "max_seq_length", OWN),
        too_many("forward", "transformers/trainer.py:f:model(a, b)"),
    ],
)
def test_a_class_of_the_applications_own_is_given_no_bound(text):
    assert not any(found["commands"] for found in explain(text)["findings"])


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("BaseSettings", "`BaseSettings` has been moved to the `pydantic-settings` package."),
        ("ConstrainedStr", "`pydantic:ConstrainedStr` has been removed in V2."),
    ],
)
def test_a_name_that_its_module_says_has_moved_is_not_cured_by_installing_its_new_home(name, message):
    frames = (
        f"kit/config.py::from pydantic import {name}",
        "pydantic/__init__.py:__getattr__",
        "pydantic/_m.py:wrapper",
    )
    answer = explain(traceback(*frames, error=f"pydantic.errors.PydanticImportError: {message}"))
    assert answer["plan"]["commands"] == ["python -m pip install 'pydantic<2.0'"]
