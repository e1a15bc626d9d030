"""One plan for all the findings."""

from __future__ import annotations

from typing import Collection, Sequence

from envcheck.model.finding import Finding
from envcheck.model.remedy import Remedy, Require, SetVariable
from envcheck.model.result import Plan
from envcheck.model.text import Message, say
from envcheck.plan.choice import Choices
from envcheck.plan.commands import write_steps
from envcheck.plan.pins import only_by_moving_pins
from envcheck.plan.ranges import RangeCloser
from envcheck.plan.searches import left_to_the_search
from envcheck.plan.sides import on_one_side
from envcheck.rules.facts import Facts


def _is_so_already(facts: Facts, remedy: Remedy) -> bool:
    if isinstance(remedy, SetVariable):
        return remedy.value is not None and facts.snapshot.variables.get(remedy.name) == remedy.value
    # A log may list a package in one place, and install or remove it in another.
    if not isinstance(remedy, Require) or remedy.build or facts.snapshot.origin == "log":
        return False
    return facts.has(remedy.name, remedy.specifier)


def _untried(facts: Facts, finding: Finding, failed: Collection[tuple[Remedy, ...]]) -> tuple[Finding, Message]:
    """The finding without the ways out that have failed or would change nothing, and what to say if none is left."""
    options = finding.options
    done = [option for option in options if all(_is_so_already(facts, remedy) for remedy in option)]
    left = [option for option in options if option not in done and option not in failed]
    if len(left) == len(options):
        return finding, finding.advice
    why = say("plan.so-already" if done else "plan.failed", finding=finding.summary)
    return finding.with_options(left), why


def make_plan(
    facts: Facts, findings: Sequence[Finding], keep: Collection[str] = (), failed: Collection[tuple[Remedy, ...]] = ()
) -> Plan:
    """Earlier findings choose first. A note shows its own commands, and stays out of the plan.

    `failed` are the ways out that have just been tried in vain.
    """
    chosen = Choices(facts, keep)
    allowed = []
    left_over: list[Message] = []
    for finding, otherwise in (_untried(facts, finding, failed) for finding in findings):
        options = chosen.options_in_order(finding)
        allowed.append(options)
        if finding.is_alarm and options:
            chosen.add(options[0])
        elif finding.is_alarm and finding.options:
            left_over.append(only_by_moving_pins(facts, finding) or say("plan.clash", finding=finding.summary))
        elif finding.is_alarm:
            left_over.append(otherwise)
    choices = on_one_side(findings, allowed)
    if chosen.moving:
        # Imported here, so that a check which finds nothing does not load it.
        from envcheck.plan.second_faults import with_second_faults

        choices = with_second_faults(facts, findings, choices, keep)
    alarms = [(finding, choice) for finding, choice in zip(findings, choices) if finding.is_alarm]
    alarms, withheld = left_to_the_search(facts, alarms)
    chosen = Choices(facts, keep, (remedy for _, choice in alarms for remedy in choice))
    closer = RangeCloser(facts, [finding for finding, _ in alarms], chosen.moving, keep)
    remedies = closer.closed(chosen.remedies)
    commands, manual = write_steps(facts, remedies, keep)
    by_finding = (closer.closed(choice) for choice in choices)
    return Plan(
        remedies=remedies,
        commands=commands,
        manual=(*manual, *withheld, *left_over),
        commands_by_finding=tuple(write_steps(facts, choice, keep).commands for choice in by_finding),
    )
