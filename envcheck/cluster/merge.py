"""From the nodes' Snapshots to one answer: findings and repairs, each with the nodes that share it."""

from __future__ import annotations

from typing import Callable, Hashable, Iterable, NamedTuple, Sequence, TypeVar

from envcheck.checker import with_plan
from envcheck.cluster.comparison import compare
from envcheck.cluster.member import Member
from envcheck.cluster.rules.facts import Cluster, NodeFacts
from envcheck.judge import judge
from envcheck.knowledge.store import Matrices
from envcheck.model.finding import SEVERITIES, Finding
from envcheck.model.remedy import SetVariable
from envcheck.model.result import Result, Skipped
from envcheck.model.text import Message
from envcheck.report.differences import Difference, Side
from envcheck.rules.engine import in_order, is_ignored, run_rule
from envcheck.rules.registry import Rule, import_rules, registered_rules

T = TypeVar("T")


class SharedFinding(NamedTuple):
    # With the evidence of all its nodes.
    finding: Finding
    nodes: tuple[str, ...]
    # Empty where they differ from node to node.
    commands: tuple[str, ...]


class SharedRepair(NamedTuple):
    nodes: tuple[str, ...]
    commands: tuple[str, ...]
    manual: tuple[Message, ...]
    # It sets a variable, which reaches the workers only through a new `ray start`.
    sets_variables: bool


class SharedGap(NamedTuple):
    skipped: Skipped
    nodes: tuple[str, ...]


class Merged(NamedTuple):
    members: Sequence[Member]
    # One for each member.
    results: Sequence[Result]
    findings: list[SharedFinding]
    repairs: list[SharedRepair]
    gaps: list[SharedGap]
    sides: list[Side]
    differences: list[Difference]

    def fails(self, fail_on: str) -> bool:
        return any(result.fails(fail_on) for result in self.results)


def _grouped(pairs: Iterable[tuple[str, T]], key: Callable[[T], Hashable]) -> list[tuple[tuple[str, ...], list[T]]]:
    """For each key, in the order first seen: its nodes, and their items."""
    groups: dict[Hashable, tuple[dict[str, None], list[T]]] = {}
    for node, item in pairs:
        nodes, items = groups.setdefault(key(item), ({}, []))
        nodes[node] = None
        items.append(item)
    return [(tuple(nodes), items) for nodes, items in groups.values()]


def _shared_findings(named: Sequence[tuple[str, Result]]) -> list[SharedFinding]:
    def sameness(pair: tuple[Finding, tuple[str, ...]]) -> Hashable:
        finding, commands = pair
        # A note's commands are in no repair.
        return finding.id, finding.severity, finding.packages, finding.wording, finding.is_alarm or commands

    pairs = ((name, pair) for name, each in named for pair in zip(each.findings, each.plan.commands_by_finding))
    shared = []
    for nodes, items in _grouped(pairs, sameness):
        (first, commands), *_ = items
        evidence = dict.fromkeys(line for finding, _ in items for line in finding.evidence)
        are_alike = all(other == commands for _, other in items)
        shared.append(SharedFinding(first._replace(evidence=tuple(evidence)), nodes, commands * are_alike))
    # A fault of a few nodes says more about why a cluster hangs than one that all have.
    return sorted(shared, key=lambda each: (SEVERITIES.index(each.finding.severity), len(each.nodes) == len(named)))


def _shared_repairs(named: Sequence[tuple[str, Result]]) -> list[SharedRepair]:
    plans = ((name, each.plan) for name, each in named if each.plan.commands or each.plan.manual)
    return [
        SharedRepair(nodes, plan.commands, plan.manual, any(isinstance(each, SetVariable) for each in plan.remedies))
        for nodes, (plan, *_) in _grouped(plans, lambda plan: (plan.commands, plan.manual))
    ]


def _shared_gaps(named: Sequence[tuple[str, Result]]) -> list[SharedGap]:
    pairs = ((name, skipped) for name, each in named for skipped in each.skipped)
    return [SharedGap(items[0], nodes) for nodes, items in _grouped(pairs, lambda skipped: skipped)]


def _cluster_rules() -> list[Rule]:
    import_rules("envcheck.cluster.rules")
    return [rule for rule in registered_rules() if "cluster" in rule.needs]


def merge(members: Sequence[Member], matrices: Matrices, ignore: Sequence[str] = ()) -> Merged:
    """Each node is judged by itself, then against the others, and gets one plan for both."""
    everyone = [NodeFacts(member, matrices) for member in members]
    judged = [judge(facts, ignore) if facts.member.has_answered else ((), ()) for facts in everyone]
    blamed = {
        member.name: {finding.packages[0] for finding in findings if finding.is_alarm and finding.packages}
        for member, (findings, _) in zip(members, judged)
    }
    cluster, rules, results = Cluster(members, blamed, matrices), _cluster_rules(), []
    for facts, (own, failed_rules) in zip(everyone, judged):
        facts.cluster = cluster
        further = (found for rule in rules for found in run_rule(rule, facts) if not is_ignored(found, ignore))
        results.append(with_plan(facts, in_order([*own, *further]), failed_rules))
    named = [(member.name, result) for member, result in zip(members, results)]
    shared = _shared_findings(named), _shared_repairs(named), _shared_gaps(named)
    return Merged(members, results, *shared, *compare(cluster, matrices))
