"""An egg or editable that imports something which it does not declare and which is not installed."""

from __future__ import annotations

from typing import Iterator

from envcheck.formats.requirements import parse_requirement
from envcheck.formats.versions import normalise_name
from envcheck.matrix.modules import distribution_for
from envcheck.model.finding import Finding, Severity
from envcheck.model.layout import UndeclaredImport
from envcheck.model.remedy import Require
from envcheck.model.text import say
from envcheck.rules.facts import Facts
from envcheck.rules.registry import rule


def _severity(facts: Facts, absent: UndeclaredImport) -> Severity:
    if absent.root == "package":
        return "error"
    # A project that lists its requirements with care keeps modules for options that this user may never want.
    owner = facts.installed[absent.name]
    has_extras = any("extra" in line for line in owner.requires)
    is_doubtful = has_extras or (absent.root == "module" and owner.is_editable)
    return "note" if is_doubtful else "warning"


@rule("undeclared-import", "install", needs=("layout", "distributions"), rank=42)
def undeclared_import(facts: Facts) -> Iterator[Finding]:
    doubtful: dict[str, list[str]] = {}
    for absent in facts.snapshot.layout.undeclared_imports:
        if absent.name not in facts.installed:
            continue
        known = distribution_for(facts.matrices, absent.module)
        name = known or normalise_name(absent.module)
        declared = {item.name for item in map(parse_requirement, facts.installed[absent.name].requires) if item}
        is_required = any(need.requirement.name == name for need in facts.needs)
        if is_required or (name in declared and absent.root != "package") or (known and known in facts.installed):
            continue
        severity = _severity(facts, absent)
        if severity == "note":
            doubtful.setdefault(absent.name, []).append(absent.module)
            continue
        yield Finding(
            severity,
            (name, absent.name),
            say(
                "undeclared.known" if known else "undeclared.unknown",
                name=absent.name,
                module=absent.module,
                known=known,
            ),
            evidence=tuple(f"{file}:{line}" for file, line in absent.chain),
            remedies=(Require(known),) if known else (),
            proof=f"import {absent.module}" if absent.module.isidentifier() else "",
        )
    for owner, modules in doubtful.items():
        yield Finding("note", (owner,), say("undeclared.optional", name=owner, modules=tuple(modules[:8])))
