import os
import subprocess
import sys
from pathlib import Path

import pytest
from packaging.tags import parse_tag

from tests.support.environments import UV, make_wheel
from tools.refresh import rows, table
from tools.refresh.index import Files, Metadata, Wheel
from tools.refresh_matrices import mark_withdrawn, versions_to_read


def files(*tags):
    return Files("torch", "1.0", "2024-01-02", "3.8", tuple(Wheel("", parse_tag(tag)) for tag in tags))


def test_a_row_keeps_the_linux_wheels_and_the_pins_on_the_stack(tmp_path):
    release = files(
        "cp39-cp39-manylinux2014_x86_64.manylinux_2_28_x86_64",
        "cp313-cp313-manylinux_2_28_x86_64",
        "cp314-cp314t-manylinux_2_28_x86_64",
        "cp38-cp38-win_amd64",
        "cp39-cp39-manylinux_2_31_aarch64",
    )
    requires = (
        'nvidia-cuda-runtime-cu12==12.1.105; platform_system == "Linux"',
        'triton==9; platform_machine == "aarch64"',
        'scipy; extra == "science"',
        "NumPy<2,>=1.21",
        "filelock",
    )
    table.write(tmp_path / "t.toml", "torch", {"1.0": rows.describe(release, Metadata(">=3.9", requires, "3.9"))})
    assert table.read(tmp_path / "t.toml")["1.0"] == {
        "date": "2024-01-02",
        "python": ">=3.9",
        "wheels": ["3.9", "3.13"],
        "glibc": "2.17",
        "glibc_for": {"3.13": "2.28"},
        "aarch64": "2.31",
        "cuda": "12.1",
        "pins": {"numpy": ">=1.21,<2", "nvidia-cuda-runtime-cu12": "==12.1.105"},
    }


def test_an_abi3_tag_raises_the_oldest_python():
    row = rows.describe(files("cp39-abi3-manylinux1_x86_64"), Metadata("<3.14,>=3.7", (), "3.10"))
    assert (row["python"], row["wheels"]) == (">=3.9,<3.14", [])


def test_only_new_releases_and_the_newest_are_read():
    assert versions_to_read({"1.0": {}, "2.0": {}}, ["1.0", "1.5", "2.0"], everything=False) == ["1.5", "2.0"]


def test_a_lagging_mirror_withdraws_nothing():
    known = {"1.0": {}, "2.0": {"yanked": True}, "3.0": {}}
    mark_withdrawn(known, ["2.0"])
    assert known == {"1.0": {"yanked": True}, "2.0": {}, "3.0": {}}


@pytest.mark.skipif(sys.version_info < (3, 9), reason="the refresh needs a pip that Python 3.8 does not have")
def test_a_refresh_through_real_pip_and_uv(tmp_path):
    wheels = tmp_path / "wheels"
    make_wheel(wheels, "xformers", "0.0.20", requires=["torch==2.0.1"], tag="cp311-cp311-manylinux2014_x86_64")
    table.write(tmp_path / "torch.toml", "torch", {"2.0.1": {"cuda": "11.7"}})
    (tmp_path / "uv.toml").write_text(f"[pip]\nno-index = true\nfind-links = ['{wheels}']\n")
    variables = {
        **os.environ,
        "PATH": os.pathsep.join([os.path.dirname(UV), os.environ["PATH"]]),
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": str(wheels),
        "UV_CONFIG_FILE": str(tmp_path / "uv.toml"),
    }
    command = [sys.executable, "-m", "tools.refresh_matrices", "--folder", tmp_path, "xformers"]
    done = subprocess.run(command, env=variables, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert table.read(tmp_path / "xformers.toml") == {
        "0.0.20": {"wheels": ["3.11"], "glibc": "2.17", "cuda": "11.7", "pins": {"torch": "==2.0.1"}}
    }
