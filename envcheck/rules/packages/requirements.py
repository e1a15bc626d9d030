"""What the distributions declare, against what is installed."""

from __future__ import annotations

from typing import Iterator

from envcheck.formats.versions import exact_pin, intersect, is_satisfiable, numbers, satisfies
from envcheck.knowledge.families import has_stand_in
from envcheck.model.finding import Finding, Fold
from envcheck.model.remedy import Remedy, Require
from envcheck.model.text import Text, say
from envcheck.rules.facts import Facts, Need
from envcheck.rules.registry import rule

_MANAGED_ELSEWHERE = ("conda", "os")
# New environments come with it, nothing imports it at run time, and it wants a newer packaging than old stacks allow.
_BUILD_TOOL = "wheel"


def _is_judged(facts: Facts, need: Need) -> bool:
    """conda and the OS keep their own dependency lists, and often depart from a package's metadata on purpose."""
    if need.dependent.installer not in _MANAGED_ELSEWHERE:
        return True
    provider = facts.installed.get(need.requirement.name)
    return provider is not None and provider.installer not in _MANAGED_ELSEWHERE


def _describe(need: Need) -> Text:
    dependent = need.dependent.name + (f"[{need.extra}]" if need.extra else "")
    return say(
        "requirements.declares", dependent=dependent, version=need.dependent.version, requirement=str(need.requirement)
    )


def _missing(name: str, needs: list[Need]) -> Finding:
    dependents = tuple(dict.fromkeys(need.dependent.name for need in needs))
    specifiers = [need.requirement.specifier for need in needs]
    specifier = intersect(*specifiers) if is_satisfiable(*specifiers) else specifiers[0]
    return Finding(
        "warning" if all(need.extra for need in needs) else "error",
        (name, *dependents),
        say("requirements.missing", name=name, dependents=dependents[:4]),
        evidence=tuple(map(_describe, needs)),
        remedies=(Require(name, specifier),),
    )


def _is_harmless(name: str, version: str, need: Need) -> bool:
    if need.dependent.name == _BUILD_TOOL:
        return True
    # People raise NCCL or cuDNN past torch's pin on purpose, and within a major the ABI holds.
    pinned, installed = numbers(exact_pin(need.requirement.specifier)), numbers(version)
    shared = 1 if name.startswith("nvidia-") else 2 if name == "triton" else 0
    return bool(shared and pinned) and installed > pinned and installed[:shared] == pinned[:shared]


def _wrong_version(facts: Facts, name: str, unmet: list[Need]) -> Finding:
    version = facts.version(name)
    unmet = [need for need in unmet if need.dependent.name != _BUILD_TOOL] or unmet
    dependents = tuple(dict.fromkeys(need.dependent.name for need in unmet))
    wanted = [need.requirement.specifier for need in unmet]
    everyone = [need for need in facts.needs_on(name) if _is_judged(facts, need) and need.dependent.name != _BUILD_TOOL]
    if not is_satisfiable(*(need.requirement.specifier for need in everyone)):
        opposed = [
            need
            for need in everyone
            if need in unmet or not all(is_satisfiable(need.requirement.specifier, other) for other in wanted)
        ]
        sides = tuple(dict.fromkeys(need.dependent.name for need in opposed))
        return Finding(
            "warning",
            (name, *sides),
            say("requirements.conflict", name=name, version=version, dependents=sides[:4]),
            evidence=tuple(map(_describe, opposed)),
            remedies=_move_dependents(facts, dependents),
        )
    return Finding(
        "note" if all(_is_harmless(name, version, need) for need in unmet) else "warning",
        (name, *dependents),
        say(
            "requirements.wrong-version",
            name=name,
            version=version,
            wanted=intersect(*wanted),
            dependents=dependents[:4],
        ),
        evidence=tuple(map(_describe, unmet)),
        remedies=(Require(name, intersect(*wanted)),),
        alternatives=(_move_dependents(facts, dependents),),
        folds=tuple(Fold("broken-import", (name, dependent)) for dependent in dependents),
    )


def _move_dependents(facts: Facts, dependents: tuple[str, ...]) -> tuple[Remedy, ...]:
    """Leave the choice of release to the installer, which is also told what stays."""
    return tuple(Require(name, "!=" + facts.installed[name].public_version) for name in dependents)


@rule("unmet-requirement", "packages", needs=("distributions",), rank=60)
def unmet_requirement(facts: Facts) -> Iterator[Finding]:
    for name in dict.fromkeys(need.requirement.name for need in facts.needs):
        needs = [need for need in facts.needs_on(name) if _is_judged(facts, need)]
        if name in facts.installed:
            version = facts.version(name)
            unmet = [need for need in needs if satisfies(version, need.requirement.specifier) is False]
            if unmet:
                yield _wrong_version(facts, name, unmet)
        elif needs and facts.lacks(name) and not has_stand_in(facts.matrices, name, facts.installed):
            yield _missing(name, needs)


@rule("python-version", "packages", needs=("distributions", "interpreter"), rank=45)
def python_version(facts: Facts) -> Iterator[Finding]:
    python = facts.snapshot.interpreter.version
    for distribution in facts.installed.values():
        if distribution.installer in _MANAGED_ELSEWHERE or satisfies(python, distribution.requires_python) is not False:
            continue
        values = {"name": distribution.name, "version": distribution.version, "python": python}
        yield Finding(
            "warning",
            (distribution.name,),
            say("requirements.python", wanted=distribution.requires_python, **values),
            evidence=(f"Requires-Python: {distribution.requires_python}",),
            remedies=_move_dependents(facts, (distribution.name,)),
        )
