"""The builds of a release: the one on the main index, and those for other CUDA versions and accelerators."""

from typing import NamedTuple, Optional, Tuple

from envcheck.formats.builds import cuda_of_build
from envcheck.formats.versions import exact_pin, in_range, numbers
from envcheck.knowledge.breaks import check_ranges, ranged
from envcheck.knowledge.releases import Release, release, releases
from envcheck.knowledge.store import Matrices, MatrixTable
from envcheck.model.text import Text

# PyTorch's own index has these once for each build of the torch that they were made for.
TORCH_COMPANIONS = ("torchvision", "torchaudio", "xformers")


class TorchMinor(NamedTuple):
    id: str
    builds: Tuple[str, ...]
    default: str
    source: str
    old_abi: Tuple[str, ...] = ()


class TorchKernels(NamedTuple):
    id: str
    torch: str
    builds: Tuple[str, ...]
    sm: Tuple[int, ...]
    source: str
    sm_aarch64: Tuple[int, ...] = ()


class Variant(NamedTuple):
    id: str
    releases: str
    build: str
    # Addresses, with `{version}` and `{python}` (as `310`) to fill in. `file` exists for `pythons`, or for any.
    page: str
    source: str
    file: str = ""
    pythons: Tuple[str, ...] = ()


class Prebuilt(NamedTuple):
    id: str
    releases: str
    torch: str
    source: str
    # A range of Pythons, and CUDA majors. Empty for any.
    python: str = ""
    cuda: Tuple[int, ...] = ()

    def serves_python(self, python: str) -> bool:
        return not python or in_range(python, self.python)

    def serves_cuda(self, cuda: str) -> bool:
        return not (self.cuda and numbers(cuda)) or numbers(cuda)[0] in self.cuda

    def serves(self, torch: str, cuda: str, python: str, processor: str) -> bool:
        is_platform = processor == "x86_64" and self.serves_python(python)
        return is_platform and in_range(torch, self.torch) and self.serves_cuda(cuda)


def _check_prebuilt(row: Prebuilt) -> Optional[Text]:
    return check_ranges(row.releases, "torch" + row.torch, "python" + row.python)


TORCH_MINORS = MatrixTable("torch-minor", TorchMinor, "builds.toml")
TORCH_KERNELS = MatrixTable("torch-kernels", TorchKernels, "builds.toml", lambda row: check_ranges("torch" + row.torch))
VARIANTS = MatrixTable("variant", Variant, "builds.toml", lambda row: check_ranges(row.releases))
PREBUILT = MatrixTable("prebuilt", Prebuilt, "builds.toml", _check_prebuilt)


class Build(NamedTuple):
    # `cu121`, `cpu`, `xpu`, `rocm6.0`; empty for a package that has only one build.
    tag: str
    # The main index serves it.
    is_default: bool
    cuda: str = ""
    # Empty or 0 where not known.
    sm: Tuple[int, ...] = ()
    supported_sm: int = 0
    # Where the build needs more than its release's wheel tag says.
    glibc: str = ""
    # Of torch only.
    cxx11_abi: Optional[bool] = None
    # Set where it is on no index, but beside the release's source.
    variant: Optional[Variant] = None

    @property
    def cuda_major(self) -> Optional[int]:
        return numbers(self.cuda)[0] if numbers(self.cuda) else None


def build_tag(cuda: str) -> str:
    """`cu121` for `12.1`, and empty where the minor is not known."""
    parts = numbers(cuda)
    return f"cu{parts[0]}{parts[1]}" if len(parts) > 1 else ""


def builds(matrices: Matrices, name: str, version: str, machine: str = "x86_64") -> Tuple[Build, ...]:
    """The default build first, then the others from the newest CUDA down. Empty where the release is not known."""
    known = release(matrices, name, version)
    if known is None:
        return ()
    if name == "torch":
        found = _torch_builds(matrices, version, known, machine)
    else:
        default = Build(build_tag(known.cuda), True, known.cuda, known.sm, known.supported_sm)
        found = (default, *_other_builds(matrices, name, version, known, default))
    return tuple(sorted(found, key=lambda build: (build.is_default, numbers(build.cuda)), reverse=True))


def find_build(matrices: Matrices, name: str, version: str, tag: str) -> Optional[Build]:
    return next((build for build in builds(matrices, name, version) if build.tag == tag), None)


def prebuilt_wheels(matrices: Matrices, name: str, version: str) -> Optional[Prebuilt]:
    """What a release publishes wheels for beside its source, as flash-attn does; None where that is not known."""
    return next((row for row in matrices.rows(PREBUILT) if _covers(row.releases, name, version)), None)


def _covers(text: str, name: str, version: str) -> bool:
    requirement = ranged(text)
    return requirement.name == name and in_range(version.partition("+")[0], requirement.specifier)


def _torch_builds(matrices: Matrices, version: str, known: Release, machine: str) -> Tuple[Build, ...]:
    minor = ".".join(map(str, numbers(version)[:2]))
    row = next((row for row in matrices.rows(TORCH_MINORS) if row.id == minor), None)
    if row is None:  # the tables were refreshed, and builds.toml has not caught up
        return (Build(build_tag(known.cuda), True, known.cuda),)
    kernels = [found for found in matrices.rows(TORCH_KERNELS) if in_range(version.partition("+")[0], found.torch)]
    on_arm = machine == "aarch64"
    return tuple(
        Build(
            tag,
            tag == row.default,
            cuda_of_build(tag),
            next((found.sm_aarch64 if on_arm else found.sm for found in kernels if tag in found.builds), ()),
            glibc="2.17" if tag in row.old_abi or (tag.startswith("rocm") and row.old_abi) else "2.28",
            cxx11_abi=None if tag.startswith("rocm") else tag not in row.old_abi,
        )
        for tag in row.builds
    )


def _other_builds(matrices: Matrices, name: str, version: str, known: Release, default: Build) -> Tuple[Build, ...]:
    if name in TORCH_COMPANIONS:
        torch = _built_with(matrices, known)
        tags = [build.tag for build in builds(matrices, "torch", torch) if build.cuda or name != "xformers"]
        others = [default._replace(tag=tag, cuda=cuda_of_build(tag)) for tag in tags if tag != default.tag]
        return tuple(build._replace(is_default=False) for build in others if known.cuda)
    rows = [row for row in matrices.rows(VARIANTS) if _covers(row.releases, name, version)]
    return tuple(_variant_build(row, default) for row in rows)


def _built_with(matrices: Matrices, companion: Release) -> str:
    """The torch that it pins. One on the stable ABI pins none, and is built with the newest torch of its day."""
    earlier = [version for version, torch in releases(matrices, "torch").items() if torch.date <= companion.date]
    return exact_pin(companion.pins.get("torch", "")) or (earlier[-1] if earlier else "")


def _variant_build(row: Variant, default: Build) -> Build:
    cuda = cuda_of_build(row.build)
    # Compiled from the same list, less what that CUDA does not know: Blackwell came with 12.8.
    sm = tuple(arch for arch in default.sm if arch < 100 or numbers(cuda) >= (12, 8))
    return default._replace(tag=row.build, is_default=False, cuda=cuda, sm=sm, variant=row)
