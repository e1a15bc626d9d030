import json
import re

import pytest

from envcheck.checker import Request, assess, take_snapshot
from envcheck.explainer.log.reader import attach_log
from tests.support.environments import run_envcheck
from tests.support.logs import traceback
from tests.support.snapshots import MATRICES

ERROR = "ModuleNotFoundError: No module named 'einops'\n"


def test_standard_input_is_judged_from_the_text_alone():
    done = run_envcheck("explain", "--format", "json", input=ERROR)
    answer = json.loads(done.stdout)
    assert (done.returncode, answer["environment"]["source"]) == (1, "log")
    assert answer["plan"]["commands"] == ["python -m pip install einops"]


@pytest.mark.parametrize(
    ("text", "language", "words"),
    [("all is well", "en", "No error was recognised"), ("torch==2.1.2\ntorchvision==0.16.2", "zh", "没有已知问题")],
)
def test_a_text_without_errors_still_gets_a_verdict(text, language, words):
    done = run_envcheck("explain", "-", "--lang", language, input=text)
    assert done.returncode == 0 and words in done.stdout


def test_a_plan_from_the_text_alone_says_that_one_fault_of_a_package_may_hide_another():
    at_import = traceback("kit/__init__.py::import einops", error=ERROR.strip())
    assert "explain --here" in run_envcheck("explain", input=at_import).stdout
    assert "explain --here" not in run_envcheck("explain", input=ERROR).stdout


def test_empty_input_is_bad_usage():
    done = run_envcheck("explain")
    assert (done.returncode, done.stdout) == (2, "")
    assert "standard input is empty" in done.stderr


@pytest.mark.parametrize("form", ["text", "markdown"])
def test_log_text_stays_text(form):
    line = ERROR.strip() + " \x1b]0;title\x07\x1b[2J\x9b1m [bold]<img src=x> ![a](b)"
    printed = run_envcheck("explain", "--format", form, input=line).stdout
    assert printed.replace("\n", "").isprintable() and "img src=x" in printed
    assert form == "text" or not re.search(r"(?<!\\)<img|!\[a\]", printed)


def explained_here(env, code):
    log = env.write("failure.log", env.run(env.python, "-c", code).stderr)
    return json.loads(env.envcheck("explain", log, "--here", "--format", "json").stdout)["findings"][0]


@pytest.mark.parametrize(
    "call",
    [
        "import gears\ndef start():\n    gears.Motor(speed=1)\n",
        "def start():\n    Motor = vars(__import__('gears'))['Motor']\n    Motor(speed=1)\n",
    ],
)
def test_the_package_that_refused_a_keyword_is_found_in_the_environment(env, call):
    env.add("gears", "2.0", {"gears/__init__.py": "class Motor:\n    def __init__(self): pass\n"})
    env.add("kit", "1.0", {"kit/__init__.py": call}, requires=["gears>=1"])
    found = explained_here(env, "import kit; kit.start()")
    assert (found["packages"], found["explains"]) == (["gears", "kit"], True)
    assert found["advice"].startswith("Upgrade kit")


def test_a_refused_call_has_a_proof_that_tells_the_releases_apart(env):
    motor = "class Motor:\n    def __init__(self{}): pass\n"
    env.add("gears", "2.0", {"gears/__init__.py": motor.format("")})
    env.add("kit", "1.0", {"kit/__init__.py": "import gears\ndef start():\n    gears.Motor(speed=1)\n"})
    log = env.run(env.python, "-c", "import kit; kit.start()").stderr
    live = take_snapshot(Request(str(env.python)), MATRICES, env.variables, sections=())
    proof = assess(attach_log(live, log, MATRICES), MATRICES).findings[0].proof
    assert "AssertionError" in env.run(env.python, "-c", proof).stderr
    env.add("gears", "1.0", {"gears/__init__.py": motor.format(", speed=0")})
    assert env.run(env.python, "-c", proof).returncode == 0


def test_a_length_is_calibrated_on_a_model_that_is_here(env):
    sizes = {"hidden_size": 4096, "intermediate_size": 14336, "num_hidden_layers": 32, "vocab_size": 32000}
    heads = {"num_attention_heads": 32, "num_key_value_heads": 8, "max_position_embeddings": 131072}
    model = env.write("model/config.json", json.dumps({"model_type": "mistral", **sizes, **heads})).parent
    env.add("vllm", "0.4.0")
    error = "max seq len (131072) is larger than the maximum number of tokens that can be stored in KV cache (28176)"
    log = env.write("failure.log", f"LLM(model='{model}')\n{error}")
    here, alone = (env.envcheck("explain", log, *flags).stdout for flags in (["--here"], []))
    here_length, length = (int(re.search(r"Launch with max_model_len=(\d+)", text)[1]) for text in (here, alone))
    assert length < 28176 < 60_000 < here_length < 80_000


def test_the_script_that_failed_is_followed_past_its_first_fault(env):
    env.add("lib", "2.0", {"lib.py": ""})
    script = env.write("app/main.py", "from lib import gone\nimport shortuuid\n")
    log = env.write("error.log", env.run(env.python, script).stderr)
    assert "shortuuid" in env.envcheck("explain", log, "--here").stdout
    script.write_text("import shortuuid\n")
    assert "shortuuid" not in env.envcheck("explain", log, "--here").stdout
