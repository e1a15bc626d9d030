"""Everything that rules may know, as frozen data that can be saved and read again."""

from typing import Literal, Mapping, NamedTuple, Tuple

from envcheck.model.ascend import Ascend
from envcheck.model.bounds import ProvedBounds
from envcheck.model.box import Box
from envcheck.model.distribution import Distribution
from envcheck.model.host import Host
from envcheck.model.import_order import ImportOrder
from envcheck.model.imports import Imports
from envcheck.model.interpreter import Installers, Interpreter
from envcheck.model.kernels import Kernels
from envcheck.model.layout import Layout
from envcheck.model.linkage import Linkage
from envcheck.model.log import Log
from envcheck.model.node import Node
from envcheck.model.notebook import Notebook
from envcheck.model.nvidia import Nvidia
from envcheck.model.project import Project
from envcheck.model.rocm import Rocm
from envcheck.model.sections import COMPLETE, Coverage
from envcheck.model.toolchain import Toolchain
from envcheck.model.trials import Trials
from envcheck.model.xpu import Xpu

# Fields may be added, with defaults, under the same number. Any other change needs a new one and a migration.
FORMAT_VERSION = 1


class Snapshot(NamedTuple):
    """A section that `coverage` does not name was not looked at, and holds its empty default."""

    origin: Literal["live", "log", "report"] = "live"
    coverage: Mapping[str, Coverage] = {}
    interpreter: Interpreter = Interpreter()
    installers: Installers = Installers()
    # In `sys.path` order, hidden copies included.
    distributions: Tuple[Distribution, ...] = ()
    # Only those on the allow-list in `probes/system/variables.py`, and for a cluster `cluster/network.py`.
    variables: Mapping[str, str] = {}
    layout: Layout = Layout()
    import_order: ImportOrder = ImportOrder()
    imports: Imports = Imports()
    host: Host = Host()
    box: Box = Box()
    linkage: Linkage = Linkage()
    toolchain: Toolchain = Toolchain()
    nvidia: Nvidia = Nvidia()
    kernels: Kernels = Kernels()
    xpu: Xpu = Xpu()
    ascend: Ascend = Ascend()
    project: Project = Project()
    bounds: ProvedBounds = ProvedBounds()
    notebook: Notebook = Notebook()
    node: Node = Node()
    log: Log = Log()
    trials: Trials = Trials()
    rocm: Rocm = Rocm()

    def has(self, section: str) -> bool:
        """Whether anything is known about the section."""
        return section in self.coverage and self.coverage[section].state != "unavailable"

    def is_complete(self, section: str) -> bool:
        """Whether something that the section does not list can be taken as absent."""
        return section in self.coverage and self.coverage[section].state == "complete"

    def with_section(self, section: str, value: object, coverage: Coverage = COMPLETE) -> "Snapshot":
        return self._replace(coverage={**self.coverage, section: coverage}, **{section: value})  # type: ignore[arg-type]
