"""One node of the cluster, from Ray or from a saved report."""

from __future__ import annotations

from typing import NamedTuple

from envcheck.model.node import Node
from envcheck.model.saved import Identity, Saved
from envcheck.model.sections import COMPLETE, Coverage
from envcheck.model.snapshot import Snapshot
from envcheck.model.text import say


class Member(NamedTuple):
    # Unique in its cluster: Ray's address for it, or the name of its file.
    name: str
    saved: Saved
    identity: Identity = Identity()

    @property
    def snapshot(self) -> Snapshot:
        return self.saved.snapshot

    @property
    def node(self) -> Node:
        return self.saved.snapshot.node

    @property
    def has_answered(self) -> bool:
        return self.node.state == "answered"

    def with_snapshot(self, snapshot: Snapshot) -> Member:
        return self._replace(saved=self.saved._replace(snapshot=snapshot))

    def with_node(self, node: Node) -> Member:
        """Where it gave no Snapshot, any report of it says that the check is incomplete."""
        is_unchecked = node.state not in ("answered", "retired")
        coverage = Coverage("partial", say("cluster.not-checked")) if is_unchecked else COMPLETE
        return self.with_snapshot(self.snapshot.with_section("node", node, coverage))
