"""Which releases and builds a machine can run, from the release tables. What is not known is no obstacle."""

from __future__ import annotations

from typing import Iterator, Literal, NamedTuple, Sequence

from envcheck.formats.versions import in_range, numbers, satisfies
from envcheck.knowledge.builds import Build, builds
from envcheck.knowledge.releases import Release, releases
from envcheck.knowledge.store import Matrices

ObstacleKind = Literal["python", "glibc", "machine", "driver", "gpu"]

# They run only code that was compiled for them, until CUDA 13.2: DEVICE_REQUIREMENT in torch/cuda/__init__.py.
_JETSON = (53, 62, 72, 87)
_JETSON_UNIFIED = (13, 2)
# vLLM's FlashAttention 2 is machine code for 8.x alone. It takes version 3 on 9.0 and FlashInfer on 10.x, and comes
# back to it from here on: `_get_backend_priorities` in vllm/platforms/cuda.py.
_FIRST_WITH_PTX_ATTENTION = 110


class Machine(NamedTuple):
    # As `3.10` or `3.10.12`, and `2.17`.
    python: str = ""
    glibc: str = ""
    # The newest CUDA major that the driver runs.
    cuda_major: int | None = None
    # The architectures of its GPUs, as 86.
    sm: tuple[int, ...] = ()
    processor: str = "x86_64"
    # The newest CUDA whose PTX the driver can compile, as `12.8`.
    ptx_cuda: str = ""


class Obstacle(NamedTuple):
    """Why a release cannot run. `needs` is Python versions, a glibc, a CUDA version, or architectures."""

    kind: ObstacleKind
    needs: str = ""


class Choice(NamedTuple):
    version: str
    build: Build


def sm_of(capability: str) -> int | None:
    """86 for `8.6`."""
    parts = numbers(capability)
    return parts[0] * 10 + parts[1] if len(parts) > 1 else None


def has_kernels_for(compiled: Sequence[int], sm: int, cuda: str = "") -> bool:
    """Code for X.y runs on X.z where z is at least y, except on a Jetson."""
    if sm in _JETSON and numbers(cuda) and numbers(cuda) < _JETSON_UNIFIED[: len(numbers(cuda))]:
        return sm in compiled
    return any(arch // 10 == sm // 10 and arch <= sm for arch in compiled)


def outruns_driver(vllm_cuda: str, machine: Machine) -> bool:
    """Whether vLLM's default attention kernels reach these GPUs only as PTX that is too new for the driver."""
    has_only_ptx = max(machine.sm, default=0) >= _FIRST_WITH_PTX_ATTENTION
    return has_only_ptx and bool(machine.ptx_cuda) and numbers(vllm_cuda) > numbers(machine.ptx_cuda)


def release_obstacle(release: Release, machine: Machine) -> Obstacle | None:
    """What keeps every build of a release off this Python, glibc or processor."""
    minor = ".".join(machine.python.split(".")[:2])
    if machine.python and release.wheels and minor not in release.wheels:
        return Obstacle("python", f"{release.wheels[0]}-{release.wheels[-1]}")
    if machine.python and satisfies(machine.python, release.python) is False:
        return Obstacle("python", release.python)
    glibc = release.glibc_for.get(minor, release.glibc)
    if glibc and machine.processor != "x86_64":
        glibc = release.aarch64 if machine.processor == "aarch64" else ""
        if not glibc:
            return Obstacle("machine")
    return _glibc_obstacle(glibc, machine)


def build_obstacle(build: Build, machine: Machine) -> Obstacle | None:
    """What keeps one build off this driver, these GPUs or this glibc."""
    if machine.cuda_major is not None and (build.cuda_major or 0) > machine.cuda_major:
        return Obstacle("driver", build.cuda)
    for sm in machine.sm:
        if sm < build.supported_sm:
            return Obstacle("gpu", f"sm_{build.supported_sm}+")
        if build.sm and not has_kernels_for(build.sm, sm, build.cuda):
            if sm in _JETSON:
                return Obstacle("gpu", ", ".join(f"sm_{arch}" for arch in build.sm))
            return Obstacle("gpu", f"sm_{min(build.sm)}" + ("+" if sm < min(build.sm) else f"-sm_{max(build.sm)}"))
    return _glibc_obstacle(build.glibc, machine)


def _glibc_obstacle(glibc: str, machine: Machine) -> Obstacle | None:
    return Obstacle("glibc", glibc) if machine.glibc and numbers(machine.glibc) < numbers(glibc) else None


def runnable_releases(matrices: Matrices, name: str, machine: Machine, specifier: str = "") -> Iterator[str]:
    """Newest first, the releases in the range that have a wheel for this Python, glibc and processor."""
    for version, release in reversed(list(releases(matrices, name).items())):
        if not release.yanked and in_range(version, specifier) and release_obstacle(release, machine) is None:
            yield version


def last_release(matrices: Matrices, name: str, machine: Machine, specifier: str = "") -> str:
    """As in "the last numpy for glibc 2.17". Empty where there is none, or the package is not tracked."""
    return next(runnable_releases(matrices, name, machine, specifier), "")


def may_have_wheel(matrices: Matrices, name: str, python: str, specifier: str) -> bool:
    """Below a break, a compiled package may have nothing left for this Python."""
    is_compiled = any(release.wheels for release in releases(matrices, name).values())
    return not is_compiled or bool(last_release(matrices, name, Machine(python), specifier))


def runnable_builds(matrices: Matrices, name: str, version: str, machine: Machine) -> list[Build]:
    """The release's NVIDIA builds that this machine can run: the default first, then from the newest CUDA down."""
    return [
        build
        for build in builds(matrices, name, version, machine.processor)
        if (build.cuda or not build.tag) and build_obstacle(build, machine) is None
    ]


def newest_runnable(matrices: Matrices, name: str, machine: Machine, default_only: bool = False) -> Choice | None:
    """The newest release with a build that runs here. Its own requirements are not followed."""
    for version in runnable_releases(matrices, name, machine):
        for build in runnable_builds(matrices, name, version, machine):
            if build.is_default or not default_only:
                return Choice(version, build)
    return None
