"""The plan that installs a suggested stack. Unlike a repair, it does not work round what is installed."""

from __future__ import annotations

from typing import Sequence

from envcheck.model.remedy import Reinstall, Remedy, Require
from envcheck.model.result import Plan
from envcheck.plan.commands import write_steps
from envcheck.plan.package_commands import PackageCommands
from envcheck.rules.facts import Facts
from envcheck.suggest.answer import Suggestion


def _as_fresh(facts: Facts, remedies: Sequence[Remedy]) -> Facts:
    """The wheels replace whatever is there, whoever installed it: conda does not have these releases."""
    names = {remedy.name for remedy in remedies if isinstance(remedy, (Require, Reinstall))}
    distributions = tuple(
        found._replace(installer="") if found.name in names and found.installer == "conda" else found
        for found in facts.snapshot.distributions
    )
    return Facts(facts.snapshot._replace(distributions=distributions), facts.matrices)


def plan_installation(facts: Facts, suggestion: Suggestion) -> Plan:
    """The commands belong to the first finding. Where there are none, its advice is the way out."""
    findings, stages = suggestion.findings, suggestion.stages
    remedies = tuple(remedy for stage in stages for remedy in stage)
    fresh = _as_fresh(facts, remedies)
    steps = [write_steps(fresh, stage) for stage in stages]
    commands = tuple(dict.fromkeys(command for step in steps for command in step.commands))
    if commands:
        commands += tuple(PackageCommands(facts, ()).install_file(address) for address in suggestion.files)
    manual = tuple(line for step in steps for line in step.manual) if stages else (findings[0].advice,)
    nothing = ((),) * (len(findings) - 1)
    return Plan(remedies, commands, manual, (commands, *nothing))
