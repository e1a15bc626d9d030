"""The processes that hold a GPU."""

import subprocess
import sys

import pytest

from tests.support.hardware import TORCH, card, cuda_library, linux_only, verdicts
from tests.support.snapshots import report

pytestmark = linux_only


@pytest.fixture
def server(machine):
    """A Python process that has loaded the driver's library and one of the environment's."""
    for name in ("torch/libtorch.so", "libcuda.so.1"):
        machine.add_library(cuda_library(), name.rpartition("/")[2], folder=(machine.site / name).parent)
    code = "import ctypes, sys; kept = list(map(ctypes.CDLL, sys.argv[1:3])); print(flush=True); sys.stdin.read()"
    script = machine.write("/vllm", code)
    command = [
        sys.executable,
        script,
        machine.site / "torch/libtorch.so",
        machine.site / "libcuda.so.1",
        "--key=secret",
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        yield process


@pytest.mark.parametrize("with_psutil", [True, False])
def test_who_holds_the_memory(machine, server, monkeypatch, with_psutil):
    if not with_psutil:
        monkeypatch.setattr(sys, "path", [str(machine.write("/zip/psutil.py", "raise ImportError").parent), *sys.path])
    machine.add_driver(card(used=20000), process=f"{server.pid},19700")
    (found,) = report(machine.look(TORCH))["findings"]
    assert (found["severity"], found["id"]) == ("note", "gpu-in-use")
    (line,) = found["evidence"]
    assert line.startswith(f"Process {server.pid}: python")
    assert line.endswith("(vllm), 19700 MiB")


def test_a_hosts_process_id_is_not_taken_for_a_local_one(machine):
    machine.add_driver(card(used=20000), process="1,19700")
    assert "cannot be seen from here" in report(machine.look(TORCH))["findings"][0]["evidence"][0]


@pytest.mark.parametrize("as_pip_does", [True, False])
def test_a_server_that_outlived_its_files(machine, server, as_pip_does):
    machine.add_driver(card())
    assert verdicts(report(machine.look(TORCH))) == []
    old = (machine.site / "torch").rename(machine.site / "~orch") if as_pip_does else machine.site / "torch"
    (old / "libtorch.so").unlink()
    old.rmdir()
    (machine.site / "torch").mkdir()
    (found,) = report(machine.look(TORCH))["findings"]
    assert (found["id"], found["packages"]) == ("stale-process", ["torch"])
