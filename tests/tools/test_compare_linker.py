"""The oracle: real wheels are imported for real, and the linker must prove nothing absent that is there."""

import subprocess
import sys

import pytest

from tests.support.environments import pyenv_python
from tools.compare_linker import compare

SMALL = ("flask==3.0.3", "requests==2.32.3", "toolz==0.12.1", "python-dateutil==2.9.0.post0")

LIST_STANDARD_MODULES = """
import os, pkgutil, sys
left_out = {"__main__", "__hello__", "__phello__", "antigravity", "idlelib", "lib2to3", "test", "this", "turtledemo"}
def walk(folder, prefix):
    for _, name, is_package in pkgutil.iter_modules([folder]):
        if name not in left_out:
            print(prefix + name)
            if is_package:
                walk(os.path.join(folder, name), prefix + name + ".")
walk(os.path.dirname(os.__file__), "")
"""


# 3.13.0 is the one release whose `collections.abc` puts another module in its own place.
@pytest.mark.parametrize(
    "minor",
    ["own", "3.13", *(pytest.param(f"3.{minor}", marks=pytest.mark.heavy) for minor in (6, 7, 9, 10, 11, 12))],
)
def test_the_whole_standard_library(minor):
    python = sys.executable if minor == "own" else pyenv_python(minor)
    found = compare(python, subprocess.check_output([python, "-c", LIST_STANDARD_MODULES], text=True).split())
    assert (found.wrong, found.names > 15000) == ([], True)


def test_small_wheels(env):
    env.install("--exclude-newer", "2024-11-01", *SMALL)
    # Its core is compiled, so the newest Python needs a later release.
    env.install("--exclude-newer", "2026-12-01", "--only-binary", ":all:", "pydantic>=2")
    found = compare(str(env.python), ["flask", "requests", "pydantic.v1", "pydantic.main", "tlz", "dateutil.rrule"])
    assert found.wrong == []
    assert found.names > 10000


@pytest.mark.heavy
@pytest.mark.parametrize("day", ["2023-11-01", "2024-12-01"])
def test_the_modules_whose_names_are_looked_for_in_listed_files(env, day):
    env.install("--exclude-newer", day, "--only-binary", ":all:", "matplotlib", "websockets", "typing-extensions")
    assert compare(str(env.python), ["numpy", "PIL.Image", "matplotlib.cm", "websockets"]).wrong == []


def test_the_example_that_a_docker_build_let_through(env):
    env.install("werkzeug==3.0.3")
    env.write("app.py", "from werkzeug.urls import url_encode\n")
    assert env.envcheck().returncode == 0
    assert env.envcheck("--entry", "app.py").returncode == 1


@pytest.mark.heavy
def test_a_full_vllm(env):
    env.install("--exclude-newer", "2024-04-18", "vllm==0.4.0.post1", "torchvision==0.16.2", "numpy<2", "setuptools")
    assert compare(str(env.python)).wrong == []
