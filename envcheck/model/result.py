"""The answer to a command: findings, one plan, and what could not be looked at."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from envcheck.model.finding import SEVERITIES, Finding
from envcheck.model.remedy import Remedy
from envcheck.model.text import Message, Text

if TYPE_CHECKING:
    from envcheck.model.snapshot import Snapshot


class Plan(NamedTuple):
    # The chosen remedies of all errors and warnings, merged: at most one Require for a package.
    remedies: tuple[Remedy, ...] = ()
    commands: tuple[str, ...] = ()
    manual: tuple[Message, ...] = ()
    # For each finding, in order: the commands for the remedies that were chosen for it.
    commands_by_finding: tuple[tuple[str, ...], ...] = ()


class Skipped(NamedTuple):
    what: str
    why: Text


class Result(NamedTuple):
    snapshot: Snapshot
    findings: tuple[Finding, ...]
    plan: Plan
    skipped: tuple[Skipped, ...] = ()

    def fails(self, fail_on: str = "error") -> bool:
        """Whether any finding is at or above `fail_on`: `error`, `warning` or `never`."""
        if fail_on == "never":
            return False
        failing = SEVERITIES[: 2 if fail_on == "warning" else 1]
        return any(finding.severity in failing for finding in self.findings)
