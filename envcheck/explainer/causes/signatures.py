"""The catalogued wordings, from `matrices/signatures/`."""

from __future__ import annotations

from typing import Iterator

from envcheck.explainer.causes.guesses import with_search
from envcheck.explainer.causes.machine import machine_kinds, other_vendor, platform_of, vendor_of
from envcheck.explainer.causes.owners import being_imported, import_proof, known_owner, owner, owners_of
from envcheck.explainer.causes.reading import Hit, hits, is_at_import, mentions
from envcheck.formats.versions import is_valid_name, normalise_name
from envcheck.knowledge.breaks import ranged
from envcheck.knowledge.launchers import spell
from envcheck.knowledge.releases import ceiling_for_optional
from envcheck.knowledge.runnable import may_have_wheel
from envcheck.knowledge.signatures import SIGNATURES, Signature
from envcheck.model.finding import Finding, Severity
from envcheck.model.remedy import ChangeFlag, Reinstall, Remedy, Require, SetVariable, SystemPackage
from envcheck.model.text import inline, say
from envcheck.rules.facts import Facts
from envcheck.rules.registry import rule


def _remedies(facts: Facts, row: Signature) -> Iterator[Remedy]:
    python = facts.version("python")
    for requirement in map(ranged, row.require):
        # It has been done since the log was written.
        is_done = facts.snapshot.origin != "log" and facts.has(requirement.name, requirement.specifier)
        if not is_done and may_have_wheel(facts.matrices, requirement.name, python, requirement.specifier):
            yield Require(requirement.name, requirement.specifier)
    yield from (Reinstall(name) for name in row.reinstall if not facts.lacks(name))
    yield from (SetVariable(name, value) for name, value in row.variables.items())
    for option, value in row.flags.items():
        spelling = spell(facts.snapshot.log.launch.launcher, option.replace("-", "_"), value)
        if spelling:
            yield ChangeFlag(spelling)
    if any(row.system):
        yield SystemPackage(*row.system)


def _severity(row: Signature) -> Severity:
    if row.kind in ("noise", "application"):
        return "note"
    return row.severity or ("error" if row.kind == "fault" else "warning")


def _finding(facts: Facts, row: Signature, hit: Hit) -> Finding:
    advice = next((row.advice_on[kind] for kind in machine_kinds(facts) if kind in row.advice_on), row.advice)
    values = {"vendor": other_vendor(facts), **hit.groups}
    words = {"summary": inline(row.summary, **hit.groups), "advice": inline(advice, **values)}
    # A row names every package that may be behind its error; an environment tells which are there.
    present = tuple(name for name in row.packages if not facts.lacks(name))
    packages = present if present and not row.require else row.packages
    # Where the package varies, the pattern captures it.
    captured = hit.groups.get("name", "")
    if is_valid_name(captured) and (not row.packages and row.area in ("install", "packages")):
        packages = (owner(facts, captured) if captured.isidentifier() else normalise_name(captured),)
    is_refused = "ImportError" in hit.line and row.area in ("system", "binary", "gpu")
    is_damaged = row.area == "install" and not packages and is_at_import(hit.frames)
    if row.kind == "fault" and (is_refused or is_damaged):
        # A file fails to load for the same reasons whichever package it belongs to.
        packages = tuple(dict.fromkeys(filter(None, (*packages, being_imported(facts, hit.frames)))))
    finding = Finding(
        _severity(row),
        packages,
        say(f"diagnosis.{row.kind}", **words),
        evidence=(say("diagnosis.source", source=row.source),) if row.source else (),
        quote=hit.quoted_as(row.kind),
        remedies=tuple(_remedies(facts, row)),
        explains=row.kind != "noise",
        id=row.id,
        area=row.area,
    )
    if row.repair == "install":
        names = (known_owner(facts, word) or known_owner(facts, word.lower()) for word in captured.split(", "))
        wanted = tuple(dict.fromkeys(filter(None, names)))
        return finding._replace(packages=wanted or packages, remedies=tuple(map(Require, wanted)))
    if row.repair == "go-back" and len(row.packages) == 2:
        name, user = row.packages
        version = facts.version(name) or hit.groups.get("found", "")
        ceiling = ceiling_for_optional(facts.matrices, user, name, version, margin=True)
        return finding._replace(remedies=(Require(user, ceiling),) if ceiling else ())
    if row.repair == "search":
        return _searched(facts, finding, hit)
    return _reinstalled(facts, finding, hit) if row.repair == "reinstall" else finding


def _searched(facts: Facts, finding: Finding, hit: Hit) -> Finding:
    if not finding.packages and is_at_import(hit.frames):
        # Later than its import, a package may only be handling the program's own class or pattern.
        finding = finding._replace(packages=tuple(owners_of(facts, hit.frames)[:1]))
    return with_search(facts, finding, hit.frames, finding.packages)


def _reinstalled(facts: Facts, finding: Finding, hit: Hit) -> Finding:
    proof, name = import_proof(facts, hit.frames), being_imported(facts, hit.frames)
    if not proof or name not in facts.installed:
        return finding
    return finding._replace(remedies=(*finding.remedies, Reinstall(name)), proof=proof)


def _fits_machine(row: Signature, vendor: str, platform: str) -> bool:
    sides = ((vendor, row.vendors), (platform, row.platforms))
    return all(not (known and wanted) or known in wanted for known, wanted in sides)


@rule("log-signature", "packages", needs=("log",), rank=70, topic="diagnosis")
def log_signature(facts: Facts) -> Iterator[Finding]:
    vendor, platform = vendor_of(facts), platform_of(facts)
    for row in facts.matrices.rows(SIGNATURES):
        found = list(hits(facts, *row.patterns)) if _fits_machine(row, vendor, platform) else []
        if not found or not all(mentions(facts, pattern) for pattern in row.context):
            continue
        if not any(mentions(facts, pattern) for pattern in row.unless):
            yield from (_finding(facts, row, hit) for hit in found)
