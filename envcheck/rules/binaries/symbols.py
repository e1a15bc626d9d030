"""Undefined symbols, by whose they are: the cause is a binary built against another release of that library."""

from __future__ import annotations

import os
from typing import Iterator, Sequence

from envcheck.formats.versions import exact_pin, intersect, is_satisfiable, satisfies
from envcheck.knowledge.libraries import string_abi, symbol_owner
from envcheck.model.finding import Finding, Fold
from envcheck.model.linkage import LoadFailure
from envcheck.model.remedy import FindRelease, Manual, Remedy, Require, SystemPackage
from envcheck.model.text import say
from envcheck.rules.binaries.load_failures import (
    LINKAGE,
    failures_of,
    grouped,
    is_built_here,
    labelled,
    lacks,
    packages_of,
    proof_of,
    reinstall,
    severity_of,
    short,
    subjects_of,
)
from envcheck.rules.facts import Facts
from envcheck.rules.registry import rule


def _owner(facts: Facts, failure: LoadFailure) -> str:
    row = symbol_owner(facts.matrices, failure.symbols[0]) if failure.symbols else None
    return row.id if row else ""


def _torch_built_for(facts: Facts, name: str) -> str:
    """The release that its files or its pin name, unless that is the installed one."""
    pins = (exact_pin(need.requirement.specifier) for need in facts.needs_on("torch") if need.dependent.name == name)
    found = facts.installed.get(name)
    wanted = (found and found.built_for_torch) or next(filter(None, pins), "")
    return "" if f"{facts.version('torch').partition('+')[0]}.".startswith(wanted.partition("+")[0] + ".") else wanted


def _replace(facts: Facts, name: str, provider: str) -> Remedy:
    """Compile it again where it was compiled here. Otherwise some other release of one of the two is needed."""
    found = facts.installed.get(name)
    if found and is_built_here(found):
        return reinstall(facts, name, from_source=True)
    return FindRelease(name, provider)


def for_another_torch(facts: Facts, failure: LoadFailure) -> Finding:
    name, torch = failure.package, facts.installed["torch"]
    wanted = _torch_built_for(facts, name)
    abi, torch_abi = string_abi(failure.symbols[0]) if failure.symbols else "", facts.snapshot.linkage.torch_abi
    if wanted:
        key = "linkage.torch-release"
    elif abi and torch_abi and abi != torch_abi:
        key = "linkage.torch-abi"
    else:
        key = "linkage.torch-build" if failure.kind == "missing-library" else "linkage.torch-other"
    flags = {"flag": int(abi == "cxx11"), "torch_flag": int(torch_abi == "cxx11")}
    return Finding(
        severity_of([failure]),
        (name, "torch"),
        say(key, name=name, version=facts.version(name), wanted=wanted, torch=torch.version_with_build, **flags),
        evidence=(lacks(facts, failure),),
        remedies=(_replace(facts, name, "torch"),),
        subjects=subjects_of([failure]),
        proof=proof_of(facts, [failure]),
    )


def _for_wheel(facts: Facts, failure: LoadFailure) -> Remedy:
    """The library that lacks the symbol is another wheel's."""
    provider, users = failure.provider_package, (failure.package, failure.file_package)
    asked = [need.requirement.specifier for need in facts.needs_on(provider) if need.dependent.name in users]
    if is_satisfiable(*asked) and any(satisfies(facts.version(provider), wanted) is False for wanted in asked):
        return Require(provider, intersect(*asked))
    if provider in users or any(map(exact_pin, asked)):
        return reinstall(facts, provider)  # the release is right, so something has written over its file
    if provider.startswith("nvidia-"):
        # Within a major, NVIDIA's libraries only gain symbols.
        major = facts.version(provider).partition(".")[0]
        ceiling = f",<{int(major) + 1}" if major.isdecimal() else ""
        return Require(provider, f">{facts.version(provider)}{ceiling}")
    return _replace(facts, failure.file_package or failure.package, provider)


def _finding(facts: Facts, group: Sequence[LoadFailure]) -> Finding:
    first, names, owner = group[0], packages_of(group), _owner(facts, group[0])
    provider, blamed = first.provider_package, names
    values = {"packages": labelled(facts, names), "library": os.path.basename(first.provider) or owner}
    remedies: tuple[Remedy, ...]
    if owner == "python":
        wording = say("linkage.python-symbol", python=facts.version("python"), **values)
        remedies = tuple(_for_this_python(facts, name) for name in names)
    elif owner == "driver":
        wording, remedies = say("linkage.driver-symbol", **values), (Manual(say("linkage.older-cuda", names=names)),)
    elif provider:
        wording = say("linkage.wheel-symbol", provider=labelled(facts, [provider]), **values)
        remedies = (_for_wheel(facts, first),)
        blamed = (*names, provider) if isinstance(remedies[0], FindRelease) else (provider, *names)
    elif "iJIT_NotifyEvent" in first.symbols and facts.snapshot.interpreter.kind == "conda":
        # pytorch/pytorch issue 123097
        wording, remedies = say("linkage.mkl-symbol", **values), (SystemPackage(conda=("mkl<2024.1",)),)
    else:
        key = "linkage.system-symbol" if first.provider else "linkage.unknown-symbol"
        wording = say(key, provider=short(facts, first.provider), **values)
        built_here = [name for name in names if name in facts.installed and is_built_here(facts.installed[name])]
        remedies = tuple(reinstall(facts, name, name in built_here) for name in names)
    # Nothing says whose the symbol is, so the package may supply it in a way that the model does not know.
    is_understood = bool(first.provider or owner)
    return Finding(
        severity_of(group) if is_understood else "warning",
        blamed,
        wording,
        evidence=tuple(lacks(facts, failure) for failure in group[:3]),
        remedies=remedies,
        folds=tuple(Fold("unmet-requirement", (r.name, *names[:1])) for r in remedies if isinstance(r, Require)),
        subjects=subjects_of(group),
        proof=proof_of(facts, group),
    )


def _for_this_python(facts: Facts, name: str) -> Remedy:
    found = facts.installed.get(name)
    if found and not is_built_here(found) and any("-abi3-" in tag or "-none-" in tag for tag in found.tags):
        return Require(name, "!=" + found.public_version)  # this very wheel would come again
    return reinstall(facts, name, from_source=bool(found and is_built_here(found)))


@rule("undefined-symbol", "binary", needs=LINKAGE, rank=50, topic="linkage")
def undefined_symbol(facts: Facts) -> Iterator[Finding]:
    failures = failures_of(facts, "undefined-symbol")

    def is_of_torch(failure: LoadFailure) -> bool:
        against_torch = failure.provider_package == "torch" or _owner(facts, failure) == "torch"
        return against_torch and failure.package != "torch" and "torch" in facts.installed

    yield from (for_another_torch(facts, failure) for failure in failures if is_of_torch(failure))
    others = [failure for failure in failures if not is_of_torch(failure)]
    for group in grouped(others, lambda failure: failure.provider or failure.file):
        yield _finding(facts, group)
