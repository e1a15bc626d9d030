"""An installed distribution, or one that a log lists."""

from typing import Dict, Iterable, Literal, Mapping, NamedTuple, Tuple

Kind = Literal["dist-info", "egg-info", "egg", "egg-zip", "egg-link", "editable", "listed"]


class Distribution(NamedTuple):
    # Normalised, as PEP 503 says.
    name: str
    # As written: it need not be valid, and is empty where unknown.
    version: str = ""
    # `listed`: known only by name and version.
    kind: Kind = "listed"
    # `pip`, `uv`, `conda`, `os`, `setuptools`, whatever else INSTALLER says, or empty.
    installer: str = ""
    # The `sys.path` entry that it is found through, and its metadata folder or file.
    location: str = ""
    metadata_path: str = ""
    # Raw Requires-Dist lines, those of extras included.
    requires: Tuple[str, ...] = ()
    requires_python: str = ""
    # Top-level import names.
    modules: Tuple[str, ...] = ()
    # Wheel tags, such as `cp310-cp310-manylinux_2_28_x86_64`.
    tags: Tuple[str, ...] = ()
    # Console commands: name to `module:function`.
    scripts: Mapping[str, str] = {}
    # The checkout of an editable, or the file or address of a direct install. Empty for an install from an index.
    source: str = ""
    # What conda calls it (`pytorch` for torch), where conda owns it.
    conda_name: str = ""
    # From the package's own files: `cu121`, `cpu`, `xpu` or `rocm6.0`; CUDA as `12.1`; the torch it was built with.
    build: str = ""
    cuda: str = ""
    built_for_torch: str = ""

    @property
    def public_version(self) -> str:
        return self.version.partition("+")[0]

    @property
    def local_version(self) -> str:
        return self.version.partition("+")[2]

    @property
    def version_with_build(self) -> str:
        """With the `+cu121` that the main index leaves out."""
        return self.version + (f"+{self.build}" if self.build and not self.local_version else "")

    @property
    def is_egg(self) -> bool:
        return self.kind in ("egg", "egg-zip")

    @property
    def own_path(self) -> str:
        """What stands for it in its folder: the egg, or the metadata."""
        return self.location if self.is_egg else self.metadata_path

    @property
    def is_editable(self) -> bool:
        return self.kind in ("egg-link", "editable")


def first_copies(distributions: Iterable[Distribution]) -> Dict[str, Distribution]:
    """By name, the copy that Python finds first."""
    first: Dict[str, Distribution] = {}
    for distribution in distributions:
        first.setdefault(distribution.name, distribution)
    return first
