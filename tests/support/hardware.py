"""Machines for the accelerator tests: `/sys`, `/proc` and `/dev` on disk, and drivers compiled on the spot."""

import atexit
import functools
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from envcheck.formats.ld_cache import LdCache
from envcheck.model.sections import COMPLETE, VENDOR_SECTIONS, Coverage
from envcheck.probes.collect import probe_of
from envcheck.probes.target import Target, read_bytes
from tests.support.environments import UV
from tests.support.snapshots import MATRICES, dist, interpreter, snapshot

TORCH = dist("torch", "2.1.2", build="cu121", cuda="12.1")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="the accelerator probes run on Linux")

_SOURCES = Path(__file__).parent / "stand_ins"


@functools.lru_cache(maxsize=None)
def _scratch():
    folder = tempfile.mkdtemp(prefix="envcheck-hardware-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


@functools.lru_cache(maxsize=None)
def unpacked(requirement):
    """A folder that holds one published wheel, for Python 3.10 on x86-64."""
    folder = _scratch() / re.sub(r"\W", "_", requirement)
    platform = ["--python-version", "3.10", "--python-platform", "x86_64-manylinux_2_28"]
    options = ["-q", "--no-deps", "--python", sys.executable, *platform, "--target", folder]
    subprocess.run([UV, "pip", "install", *options, requirement], check=True)
    return folder


@functools.lru_cache(maxsize=None)
def compiled(source, soname, *options):
    if not shutil.which("cc"):
        pytest.skip("no C compiler")
    output = Path(tempfile.mkdtemp(dir=_scratch())) / soname
    command = ["cc", "-shared", "-fPIC", f"-Wl,-soname,{soname}", "-o", output, _SOURCES / source, *options]
    subprocess.run(command, check=True)
    return output


def nvml_library(*options):
    header = next(unpacked("nvidia-nvml-dev==13.5.79").rglob("nvml.h"))
    return compiled("nvml.c", "libnvidia-ml.so.1", f"-I{header.parent}", *options)


def cuda_library():
    return compiled("cuda.c", "libcuda.so.1")


def level_zero_loader():
    paths = LdCache(read_bytes("/etc/ld.so.cache")).paths("libze_loader.so.1")
    if not paths:
        pytest.skip("no Level Zero loader (Debian's libze1)")
    return Path(paths[0])


@functools.lru_cache(maxsize=None)
def level_zero_driver():
    """The loader refuses a driver that lacks any of the tables that it knows, so the rest are left empty."""
    names = set(re.findall(rb"\bze[a-z]?Get\w+ProcAddrTable", level_zero_loader().read_bytes()))
    rest = [name.decode() for name in names if name not in (_SOURCES / "level_zero.c").read_bytes()]
    source = _scratch() / "tables.c"
    source.write_text("".join(f"int {name}(int version, void *table) {{ return 0; }}\n" for name in rest))
    return compiled("level_zero.c", "libze_intel_gpu.so.1", source)


def card(name="NVIDIA A10", capability="8.6", total=23028, used=300, instances=-1):
    return f"{name},{capability.replace('.', ',')},{total},{used},{instances}"


class Machine:
    """An empty Linux machine, to which a test adds hardware."""

    def __init__(self, folder):
        self.root, self.libraries, self.prefix = folder / "root", folder / "libraries", folder / "prefix"
        self.site = self.prefix / "lib" / "python3.10" / "site-packages"
        for made in (self.root, self.libraries, self.site):
            made.mkdir(parents=True)
        self.environ = {"PATH": os.defpath, "HOME": "/root", "LD_LIBRARY_PATH": str(self.libraries)}
        self._slots = 0

    def write(self, path, text=""):
        file = self.root / path.lstrip("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        return file

    def add_pci(self, vendor, device, kind="030200", driver="", address=""):
        self._slots += 1
        folder = f"/sys/bus/pci/devices/{address or f'0000:{self._slots + 16:02x}:00.0'}"
        for name, value in (("vendor", vendor), ("device", device), ("class", kind)):
            file = self.write(f"{folder}/{name}", f"0x{value}\n")
        if driver:
            (file.parent / "driver").symlink_to(f"../../../bus/pci/drivers/{driver}")
        return folder

    def add_arc(self, device="56a0", driver="i915", bar_mib=16384, node=True, address=""):
        folder = self.add_pci("8086", device, "030000", driver, address)
        windows = [(0xA0000000, 16), (0, 0), (0x4000000000, bar_mib)]
        lines = (f"{at:#018x} {max(at + (size << 20) - 1, 0):#018x} 0x000000000014220c\n" for at, size in windows)
        self.write(f"{folder}/resource", "".join(lines))
        name = f"renderD{127 + self._slots}"
        if driver:
            self.write(f"{folder}/drm/{name}/dev")
        return self.write(f"/dev/dri/{name}") if driver and node else None

    def add_library(self, source, name, version="", folder=None):
        """As a driver installs it: the name that programs ask for is a link to the versioned file."""
        folder = folder or self.libraries
        folder.mkdir(parents=True, exist_ok=True)
        real = folder / (f"{name[:-2]}.{version}" if version else name)
        real.write_bytes(source.read_bytes() if source else b"")
        if version:
            (folder / name).symlink_to(real.name)

    def load_module(self, version):
        line = f"NVRM version: NVIDIA UNIX x86_64 Kernel Module  {version}  Sat Aug 19 01:15:15 UTC 2023\n"
        self.write("/proc/driver/nvidia/version", line + "GCC version:  gcc version 11.4.0\n")

    def add_driver(self, *cards, version="535.104.05", options=(), **faults):
        self.add_library(nvml_library(*options), "libnvidia-ml.so.1", version)
        self.add_library(cuda_library(), "libcuda.so.1", version)
        self.load_module(version)
        self.write("/dev/nvidiactl")
        self.environ.update(FAKE_DRIVER=version, FAKE_GPUS=";".join(cards))
        self.environ.update({f"FAKE_{call.upper()}": str(value) for call, value in faults.items()})

    def put_first_on_path(self, folder):
        self.environ["LD_LIBRARY_PATH"] = f"{folder}:{self.environ['LD_LIBRARY_PATH']}"

    def look(self, *distributions, expects_gpu=False):
        """The Snapshot that the accelerator probes make of it."""
        python = interpreter(prefix=str(self.prefix), site_packages=(str(self.site),))
        target = Target(python, self.environ, MATRICES, root=str(self.root), expects_gpu=expects_gpu)
        result = snapshot(*distributions, interpreter=python)
        target.set_distributions(result.distributions)
        for section in ("variables", "box", *VENDOR_SECTIONS, "kernels"):
            value = probe_of(section)(target)
            reason = target.partial.get(section)
            result = result.with_section(section, value, Coverage("partial", reason) if reason else COMPLETE)
        return result


def verdicts(answer):
    """Each finding as `severity id`."""
    return [f"{found['severity']} {found['id']}" for found in answer["findings"]]
