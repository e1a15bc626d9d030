"""A Result as the JSON object that `docs/commands.md` describes."""

from __future__ import annotations

import json
from typing import Any, Mapping, Sequence

from envcheck.locales import render
from envcheck.model.finding import Finding
from envcheck.model.result import Result
from envcheck.model.snapshot import Snapshot

SCHEMA = 1


def environment_data(snapshot: Snapshot) -> dict[str, str]:
    interpreter = snapshot.interpreter
    return {"source": snapshot.origin, "python": interpreter.executable, "python_version": interpreter.version}


def finding_data(finding: Finding, commands: Sequence[str], language: str) -> dict[str, Any]:
    return {
        "id": finding.id,
        "severity": finding.severity,
        "area": finding.area,
        "packages": list(finding.packages),
        "summary": render(finding.summary, language),
        "evidence": list(dict.fromkeys(render(line, language) for line in finding.evidence)),
        "advice": render(finding.advice, language),
        "commands": list(commands),
        "explains": finding.explains,
    }


def as_data(result: Result, language: str) -> dict[str, Any]:
    findings = [finding_data(*pair, language) for pair in zip(result.findings, result.plan.commands_by_finding)]
    plan = result.plan
    return {
        "schema": SCHEMA,
        "environment": environment_data(result.snapshot),
        "findings": findings,
        "plan": {"commands": list(plan.commands), "manual": [render(step, language) for step in plan.manual]},
        "skipped": [{"what": item.what, "why": render(item.why, language)} for item in result.skipped],
    }


def without_findings() -> dict[str, Any]:
    """The keys that every command's object has, for one that judges nothing."""
    return {"schema": SCHEMA, "findings": [], "plan": {"commands": [], "manual": []}, "skipped": []}


def dump(data: Mapping[str, Any], ascii_only: bool = False) -> str:
    text = json.dumps(data, ensure_ascii=ascii_only, indent=2)
    # JSON leaves these as they are, but a terminal acts on C1 controls and cannot encode a lone surrogate.
    return "".join(char if char == "\n" or char.isprintable() else json.dumps(char)[1:-1] for char in text) + "\n"
