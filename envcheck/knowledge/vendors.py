"""The makers of accelerators: which packages and builds are theirs, and how their torch is installed."""

from typing import Collection, List, NamedTuple, Optional, Tuple

from envcheck.knowledge.breaks import check_patterns
from envcheck.knowledge.store import Matrices, MatrixTable
from envcheck.model.sections import DEFAULT_VENDOR


class Vendor(NamedTuple):
    # Also the name of its Snapshot section and of its folders.
    id: str
    label: str
    # The letters of its build tags: `rocm` for `+rocm6.1`.
    build: str = ""
    # The build of torch that `suggest` installs on its hardware. Empty leaves that to the vendor's policy.
    torch_to_install: str = ""
    # With one of these, an environment is made for this vendor.
    packages: Tuple[str, ...] = ()
    # The same, but only in a build with its tag. Its rules judge them in any build.
    also_for_cpu: Tuple[str, ...] = ()
    # Its own packages that are published in sets. Its policy suggests them, and no repair moves one in passing.
    paired: Tuple[str, ...] = ()
    # With one of these, vLLM's own CUDA kernels are never loaded.
    vllm_backends: Tuple[str, ...] = ()
    # A regular expression for the import errors that `--deep` excuses where it has no device.
    errors_without_device: str = ""
    # For a vendor without a probe: the file that shows its hardware.
    device: str = ""

    def owns_build(self, tag: str) -> bool:
        return bool(self.build) and tag.rstrip("0123456789.") == self.build


VENDORS = MatrixTable(
    "vendor", Vendor, "vendors.toml", slow_check=lambda row: check_patterns(row.errors_without_device or "x")
)


def other_vendors(matrices: Matrices) -> List[Vendor]:
    """All but the one that the main index's builds are for."""
    return [vendor for vendor in matrices.rows(VENDORS) if vendor.id != DEFAULT_VENDOR]


def owner_of(matrices: Matrices, names: Collection[str]) -> Optional[Vendor]:
    """The vendor whose sets have one of these packages."""
    return next((vendor for vendor in matrices.rows(VENDORS) if any(name in names for name in vendor.paired)), None)


def is_other_vendors_build(matrices: Matrices, tag: str) -> bool:
    return any(vendor.owns_build(tag) for vendor in other_vendors(matrices))
