"""The published Ascend wheels, before stand-ins for CANN's libraries. The real loader says what is right."""

import json
import platform
import re
import shutil
import sys

import pytest

from tests.support.binaries import library, needs_compiler
from tests.support.environments import Environment
from tests.support.hardware import Machine, unpacked
from tests.support.snapshots import alarms, dist

pytestmark = [
    pytest.mark.heavy,
    needs_compiler,
    pytest.mark.skipif(not (3, 9) <= sys.version_info < (3, 12), reason="these wheels are for Python 3.9 to 3.11"),
    pytest.mark.skipif(platform.machine() != "x86_64", reason="the releases were chosen for x86-64"),
]
# A requirement of vllm-ascend that is left out says nothing about its binaries.
ONLY_BINARIES = ("--ignore", "unmet-requirement", "--ignore", "disk-space")


class Stack:
    """torch-npu and vllm-ascend, and a CANN that has every library and symbol that the loader misses."""

    def __init__(self, root):
        self.env = env = Environment(root)
        env.variables.update(UV_LINK_MODE="hardlink")
        env.install("torch==2.5.1", "numpy<2", "decorator", "scipy", "attrs", "psutil", "pyyaml")
        env.install("--no-deps", "torch-npu==2.5.1.post1", "vllm-ascend==0.9.1")
        env.variables.update(HOME=str(root), LD_LIBRARY_PATH="")
        self.home, self.nnal = root / "Ascend/ascend-toolkit/latest", root / "Ascend/nnal/atb/latest/atb/cxx_abi_0/lib"
        self.path = f"{self.home}/lib64:{self.nnal}"
        self.sourced = {
            "LD_LIBRARY_PATH": self.path,
            "ASCEND_HOME_PATH": str(self.home),
            "ASCEND_OPP_PATH": str(self.home),
        }
        env.write(self.home / "x86_64-linux/ascend_toolkit_install.info", "version=8.2.RC1\n")
        env.write(self.home / "opp_kernel/version.info", "version_dir=8.2.RC1\n")
        env.write(self.home.parent / "set_env.sh", "")
        env.write(root / "Ascend/nnal/atb/set_env.sh", "")
        for name in set(re.findall(r"(\S+) => not found", self.loader_says())):
            library((self.nnal if name == "libatb.so" else self.home / "lib64") / name)
        self.symbols = self.undefined()
        self.define(self.symbols)

    def loader_says(self):
        site = self.env.site
        patterns = ("torch_npu/_C.*.so", "torch_npu/lib/libop_plugin_atb.so", "vllm_ascend/vllm_ascend_C.*.so")
        path = f"{self.path}:{site}/torch/lib:{site}/torch_npu/lib"
        return self.env.run("ldd", "-r", *(next(site.glob(one)) for one in patterns), LD_LIBRARY_PATH=path).stdout

    def undefined(self):
        return {name for name in re.findall(r"undefined symbol: (\w+)", self.loader_says()) if "Py" not in name[:3]}

    def define(self, symbols):
        of_nnal = {name for name in symbols if re.match("_ZNK?3atb", name)}
        library(self.nnal / "libatb.so", defines=sorted(of_nnal))
        library(self.home / "lib64/libascendcl.so", defines=sorted(symbols - of_nnal))

    def alarms(self, **variables):
        return alarms(self.env.check(*ONLY_BINARIES, **variables))


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    root = tmp_path_factory.mktemp("ascend")
    yield Stack(root)
    shutil.rmtree(root)


def test_with_everything_there_both_the_loader_and_envcheck_are_content(stack):
    assert len(stack.symbols) > 50
    assert stack.undefined() == set()
    assert stack.alarms(**stack.sourced) == []


def test_set_env_not_sourced_is_predicted_and_its_real_error_explained(stack):
    assert [found["id"] for found in stack.alarms()] == ["cann-runtime"] * 2
    failed = stack.env.run(stack.env.python, "-c", "import torch")
    assert "libhccl.so: cannot open" in failed.stderr
    log = stack.env.write("run.log", failed.stderr)
    for options, expected in (((), "ascend-toolkit-not-active"), (("--here", *ONLY_BINARIES), "cann-runtime")):
        answer = json.loads(stack.env.envcheck("explain", log, "--format", "json", *options).stdout)
        assert [found["id"] for found in answer["findings"] if found["explains"]] == [expected]


@pytest.mark.parametrize(("prefix", "part"), [("_ZN3atb", "NNAL"), ("aclrtMalloc", "CANN 8.2.RC1")])
def test_a_symbol_that_cann_lacks(stack, prefix, part):
    taken = min(name for name in stack.symbols if name.startswith(prefix))
    stack.define(stack.symbols - {taken})
    try:
        assert stack.undefined() == {taken}
        [found] = stack.alarms(**stack.sourced)
    finally:
        stack.define(stack.symbols)
    assert (found["id"], found["severity"], found["commands"]) == ("cann-version", "error", [])
    assert part in found["summary"]
    assert taken in found["evidence"][0]


@pytest.mark.parametrize(("version", "build"), [("0.11.0", "ASCEND910B1"), ("0.13.0", "A2")])
def test_the_wheel_names_its_chip(tmp_path, version, build):
    plugin = dist("vllm-ascend", version, location=str(unpacked(f"vllm-ascend=={version}")))
    assert Machine(tmp_path).look(plugin).ascend.plugin_build == build


def test_fix_puts_triton_ascend_back_over_triton(env):
    env.install("triton-ascend==3.2.0")
    shared = env.site / "triton/backends/compiler.py"
    own = shared.read_bytes()
    env.install("triton==3.1.0")
    assert shared.read_bytes() != own
    assert [found["id"] for found in alarms(env.check())] == ["overlapping-files"]
    done = env.envcheck("fix", "--yes")
    assert not list(env.site.glob("triton-*.dist-info")), done.stdout
    assert shared.read_bytes() == own
    assert alarms(env.check()) == []
