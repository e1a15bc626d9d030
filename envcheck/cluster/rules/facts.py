"""What the rules of `envcheck cluster` are given. Whatever takes every node to know is worked out once."""

from __future__ import annotations

import functools
from collections import Counter
from typing import Collection, Mapping, NamedTuple, Sequence

from envcheck.cluster.member import Member
from envcheck.formats.versions import in_range, numbers
from envcheck.knowledge.packages import name_list
from envcheck.knowledge.store import Matrices
from envcheck.model.distribution import Distribution, first_copies
from envcheck.model.node import DriverShell
from envcheck.rules.facts import Facts

HOST_IP = "VLLM_HOST_IP"
# Variables that are meant to differ from node to node.
OF_ONE_NODE = (HOST_IP, "HCCL_IF_IP", "NCCL_HOSTID")
# Read from vLLM's wheels. Its first Ray executor goes by its own idea of a node's address (`executor/ray_utils.py`).
# The second goes by Ray's, and hands the workers every variable that they lack (`ray_executor_v2.py`).
_EXECUTOR_SWITCH = "VLLM_USE_RAY_V2_EXECUTOR_BACKEND"
_SECOND_EXECUTOR_EXISTS, _SECOND_EXECUTOR_DEFAULT, _FIRST_EXECUTOR_GONE = ">=0.20", ">=0.21", ">=0.33"
# With the first, the driver's values of these replace the workers' own (`ray/ray_env.py`).
_COPIED_PREFIXES, _COPIED_SINCE = ("NCCL_", "UCX_"), ">=0.17"


class Usual(NamedTuple):
    """The value that the others are held to, and a node that has it."""

    value: str
    node: str


class Cluster:
    """`blamed` holds, by node, the packages that its own errors and warnings put first."""

    def __init__(self, members: Sequence[Member], blamed: Mapping[str, Collection[str]], matrices: Matrices) -> None:
        self._blamed, self._matrices = blamed, matrices
        self.answered = [member for member in members if member.has_answered]
        self.has_devices = any(member.node.devices for member in members)
        self.workers = [member for member in self.answered if self.takes_work(member)]
        self.driver = next((member for member in members if member.node.shell), None)
        self.shell = (self.driver and self.driver.node.shell) or DriverShell()
        self.installed = {member.name: first_copies(member.snapshot.distributions) for member in self.answered}

    def takes_work(self, member: Member) -> bool:
        """Where some nodes have GPUs, one without runs no model, and may well have another image."""
        return bool(member.node.devices) or not self.has_devices

    @functools.cached_property
    def spans_machines(self) -> bool:
        return len({member.node.address for member in self.workers} - {""}) > 1

    def _usual(self, values: Mapping[str, str], preferred: str = "") -> Usual | None:
        """The commonest; among equals `preferred`, and then that of the first node, which is the head."""
        counts = Counter(values.values())
        best = max(counts, key=lambda value: (counts[value], value == preferred), default=None)
        return next((Usual(value, node) for node, value in values.items() if value == best), None)

    def _usual_release(self, name: str, members: Sequence[Member]) -> Usual | None:
        """A copy that is itself at fault is no example for the others."""
        sound = (member.name for member in members if name not in self._blamed[member.name])
        copies = {node: self.installed[node].get(name) for node in sound}
        versions = {node: found.public_version for node, found in copies.items() if found and found.version}
        return self._usual(versions, self.shell.packages.get(name, "").partition("+")[0])

    @functools.cached_property
    def usual_packages(self) -> Mapping[str, Usual]:
        names = name_list(self._matrices, "same-on-every-node")
        return {name: usual for name in names if (usual := self._usual_release(name, self.workers))}

    def usual_copy(self, name: str) -> Distribution:
        return self.installed[self.usual_packages[name].node][name]

    @functools.cached_property
    def usual_ray(self) -> Usual | None:
        return self._usual_release("ray", self.answered)

    @functools.cached_property
    def usual_python(self) -> Usual | None:
        with_ray = (member for member in self.answered if "ray" in self.installed[member.name])
        return self._usual({member.name: member.snapshot.interpreter.version for member in with_ray})

    @functools.cached_property
    def usual_model(self) -> Usual | None:
        copies = {member.name: member.node.model for member in self.answered}
        return self._usual(
            {node: copy.digest for node, copy in copies.items() if copy and copy.digest and not copy.damaged}
        )

    @functools.cached_property
    def vllm(self) -> str:
        """The release that would serve; empty where there is none."""
        usual = self.usual_packages.get("vllm")
        return self.shell.packages.get("vllm") or (usual.value if usual else "")

    @functools.cached_property
    def has_first_executor(self) -> bool:
        # A build from source may call itself 0.1.dev1, and is then most likely a recent one.
        if numbers(self.vllm) < (0, 2) or in_range(self.vllm, _FIRST_EXECUTOR_GONE):
            return False
        switch = self.shell.variables.get(_EXECUTOR_SWITCH)
        if switch is None or not in_range(self.vllm, _SECOND_EXECUTOR_EXISTS):
            return not in_range(self.vllm, _SECOND_EXECUTOR_DEFAULT)
        return switch.strip() == "0"

    def variable(self, member: Member, name: str) -> str | None:
        """As a worker of vLLM's would have it on that node, with what vLLM brings from this shell."""
        own, brought = member.snapshot.variables.get(name), self.shell.variables.get(name)
        if not self.vllm or brought is None:
            return own
        if not self.has_first_executor:
            return brought if own is None else own
        return brought if name.startswith(_COPIED_PREFIXES) and in_range(self.vllm, _COPIED_SINCE) else own

    def vllm_address(self, member: Member) -> str:
        """What vLLM's workers would take for their node's address. Empty where unknown, or where nothing is vLLM's."""
        return member.snapshot.variables.get(HOST_IP) or (member.node.outward_address if self.vllm else "")

    @functools.cached_property
    def vllm_address_counts(self) -> Mapping[str, int]:
        """By such an address, how many machines would take it."""
        return Counter(chosen for chosen, _ in {(self.vllm_address(each), each.node.address) for each in self.workers})


class NodeFacts(Facts):
    """`cluster` is set once every node's own findings are known."""

    cluster: Cluster

    def __init__(self, member: Member, matrices: Matrices) -> None:
        super().__init__(member.snapshot, matrices)
        self.member, self.node = member, member.node

    @property
    def is_worker(self) -> bool:
        return self.member.has_answered and self.cluster.takes_work(self.member)

    @property
    def interface(self) -> str:
        """The one that has Ray's address for this node; empty where none is known to."""
        return next((name for name, addresses in self.node.interfaces.items() if self.node.address in addresses), "")
