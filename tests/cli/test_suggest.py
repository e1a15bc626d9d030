import json
import shlex

import pytest

from tests.support.environments import UV

A10 = ("--driver", "535.104.05", "--gpu", "A10")
# The newest Pythons have no torch for an older driver.
NEW_DRIVER = ("--driver", "595.58.03", "--gpu", "A10")


def test_json_has_the_usual_shape_and_the_stack(env):
    done = env.envcheck("suggest", "torch==2.4.1", "torchvision", *A10, "--format", "json")
    answer = json.loads(done.stdout)
    if answer["environment"]["python_version"].startswith(("3.8.", "3.9.", "3.10.", "3.11.", "3.12.")):
        assert answer["suggested"][1] == {"name": "torchvision", "version": "0.19.1", "build": "cu121"}
        assert (done.returncode, answer["findings"][0]["commands"]) == (0, answer["plan"]["commands"])
    else:
        assert (done.returncode, answer["findings"][0]["id"], answer["suggested"]) == (1, "nothing-fits", [])
    assert answer["schema"] == 1


@pytest.mark.parametrize(("options", "words"), [((), "\nInstall\n"), (("--lang", "zh"), "\n安装\n")])
def test_text(env, options, words):
    done = env.envcheck("suggest", "torch", *NEW_DRIVER, *options)
    assert done.returncode == 0
    assert words in done.stdout
    assert f"--python {env.python} torch==" in done.stdout


def test_exit_statuses(env):
    assert env.envcheck("suggest", "vllm==0.7.3", "--gpu", "P40").returncode == 1
    assert env.envcheck("suggest", "vllm==0.7.3", "--gpu", "P40", "--fail-on", "never").returncode == 0
    refused = env.envcheck("suggest", "vlm")
    assert (refused.returncode, refused.stdout) == (2, "")
    assert "Did you mean vllm?" in refused.stderr


def test_the_printed_command_installs(env):
    answer = json.loads(env.envcheck("suggest", "pillow", "--format", "json").stdout)
    env.follow_plan(answer)
    installed = env.run(env.python, "-c", "import PIL; print(PIL.__version__)").stdout.strip()
    assert installed == answer["suggested"][0]["version"]


@pytest.mark.heavy
def test_the_vllm_for_driver_535_resolves(env):
    done = env.envcheck("suggest", "vllm", *A10, "--format", "json")
    if done.returncode:
        pytest.skip("no vllm for CUDA 12 runs on this Python and glibc")
    words = shlex.split(json.loads(done.stdout)["plan"]["commands"][0])
    resolved = env.run(UV, *words[1:], "--dry-run")
    assert resolved.returncode == 0, resolved.stderr
    assert "nvidia-cuda-runtime-cu12" in resolved.stderr
