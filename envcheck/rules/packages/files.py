"""Installs whose files are missing, cut short, half replaced or overwritten."""

from __future__ import annotations

import os
import re
from typing import Iterator

from envcheck.formats.versions import is_valid_version
from envcheck.knowledge.families import family_of
from envcheck.model.distribution import Distribution
from envcheck.model.finding import Finding, Fold, Severity
from envcheck.model.layout import Damage, Overlap
from envcheck.model.remedy import Quarantine, Reinstall, Remedy, Remove, Require
from envcheck.model.text import Message, say
from envcheck.rules.facts import Facts
from envcheck.rules.packages.damage import damage_in
from envcheck.rules.registry import rule

# What the loader model reports about a package whose files are not its own.
BINARY_SYMPTOMS = ("missing-library", "undefined-symbol", "truncated-binary", "wrong-binary", "numpy-abi")
# This many changed files are another release's, not someone's patch.
_MANY_CHANGED = 10


def symptoms_of(*names: str) -> tuple[Fold, ...]:
    return tuple(Fold(rule_id, (name,)) for name in names for rule_id in (*BINARY_SYMPTOMS, "broken-import"))


def import_proof(distribution: Distribution | None) -> str:
    """Python that imports a distribution's main module."""
    modules = [name for name in (distribution.modules if distribution else ()) if re.fullmatch(r"[A-Za-z]\w*", name)]
    main = [name for name in modules if distribution and name.lower() == distribution.name.replace("-", "_")]
    return f"import {(main or modules)[0]}" if main or len(modules) == 1 else ""


def _damage_evidence(damage: Damage) -> Iterator[Message]:
    yield from (say("files.missing", path=path) for path in damage.missing)
    if damage.missing_count > len(damage.missing):
        yield say("files.missing-count", count=damage.missing_count, total=damage.checked)
    if damage.imported_from:
        yield say("files.imported-from", place=damage.imported_from)
    yield from (say("files.cut", path=path, recorded=recorded, size=size) for path, recorded, size in damage.truncated)


def _damage_severity(damage: Damage) -> Severity:
    vital = (re.search(r"\.so\b|\.pyd$|^[^/]+/__init__\.py$|^[^/]+\.py$", path) for path in damage.missing)
    return "error" if damage.truncated or any(vital) else "warning"


@rule("damaged-files", "install", needs=("layout", "distributions"), rank=24)
def damaged_files(facts: Facts) -> Iterator[Finding]:
    edited: list[Damage] = []
    for damage in damage_in(facts):
        distribution = facts.installed.get(damage.name)
        if distribution is None or distribution.metadata_path != damage.metadata_path:
            continue
        values = {"name": damage.name, "version": distribution.version}
        if damage.missing or damage.truncated:
            wording = say("files.damaged" if damage.missing else "files.truncated", **values)
            severity, evidence = _damage_severity(damage), tuple(_damage_evidence(damage))
        elif damage.changed_count >= max(_MANY_CHANGED, damage.checked / 10):
            wording = say("files.mixed", count=damage.changed_count, **values)
            severity, evidence = "warning", damage.changed
        else:
            edited.append(damage)
            continue
        yield Finding(
            severity,
            (damage.name,),
            wording,
            evidence=evidence,
            remedies=(Reinstall(damage.name),),
            folds=symptoms_of(damage.name),
            proof=import_proof(distribution),
        )
    if edited:
        names = tuple(damage.name for damage in edited)
        yield Finding("note", names, say("files.edited", names=names), tuple(damage.changed[0] for damage in edited))


@rule("damaged-metadata", "install", needs=("layout", "distributions"), rank=23)
def damaged_metadata(facts: Facts) -> Iterator[Finding]:
    for distribution in facts.installed.values():
        name, path = distribution.name, distribution.own_path
        if distribution.installer == "os" or is_valid_version(distribution.version):
            continue
        if distribution.version:
            yield Finding(
                "note", (name,), say("files.invalid-version", name=name, version=distribution.version), (path,)
            )
            continue
        named = re.match(r"[^-]+-(\d[^-]*?)(?:-py.*)?\.(?:dist-info|egg-info|egg)$", os.path.basename(path))
        version = named.group(1) if named else ""
        # Metadata with no files behind it is left over from an uninstall.
        is_wanted = bool(distribution.modules or facts.needs_on(name))
        yield Finding(
            "warning",
            (name,),
            say("files.unreadable-metadata", name=name, path=path),
            remedies=(Quarantine(path), Reinstall(name, version))[: 1 + is_wanted],
            folds=(Fold("damaged-files", (name,)),),
            proof=import_proof(distribution),
        )


@rule("interrupted-install", "install", needs=("layout", "distributions"), rank=20)
def interrupted_install(facts: Facts) -> Iterator[Finding]:
    harmless: list[str] = []
    for leftover in facts.snapshot.layout.leftovers:
        name = leftover.name
        if not name or name in facts.installed:
            harmless += leftover.paths
            continue
        needs = facts.needs_on(name)
        wanted = [f"=={leftover.version.partition('+')[0]}"] if is_valid_version(leftover.version) else []
        quarantine = tuple(map(Quarantine, leftover.paths))
        options: list[tuple[Remedy, ...]] = [
            (*quarantine, Require(name, specifier, leftover.version.partition("+")[2])) for specifier in (*wanted, "")
        ]
        yield Finding(
            "error" if needs else "warning",
            (name, *(need.dependent.name for need in needs)),
            say("files.interrupted", name=name, version=leftover.version),
            evidence=leftover.paths,
            folds=(Fold("unmet-requirement", (name,)), *symptoms_of(name)),
        ).with_options(options)
    if harmless:
        yield Finding("note", (), say("files.leftovers"), tuple(harmless), tuple(map(Quarantine, harmless)))


def _to_keep(facts: Facts, overlap: Overlap) -> str:
    """By the family's order, else by who is required and for which CUDA. Empty where nothing tells them apart."""
    names = [name for name in overlap.names if name not in overlap.unusable] or list(overlap.names)
    family = family_of(facts.matrices, names[0])
    torch = facts.installed.get("torch")
    by_torch = [name for name in names if any(need.dependent is torch for need in facts.needs_on(name))]
    if len(by_torch) == 1:
        return by_torch[0]
    if family and all(name in family.members for name in names):
        return min(names, key=family.members.index)
    required = [name for name in names if facts.needs_on(name)]
    return required[0] if len(required) == 1 else ""


def _is_deliberate(facts: Facts, overlap: Overlap) -> bool:
    """One requires the other, so their makers know; or a stray file or two is all that they share."""
    if family_of(facts.matrices, overlap.names[0]):
        return False
    related = any(need.dependent.name in overlap.names for name in overlap.names for need in facts.needs_on(name))
    central = any(re.search(r"\.so\b|^[^/]+/__init__\.py$", path) for path in overlap.files)
    return related or (overlap.file_count < 3 and not central)


def _overlap_finding(facts: Facts, overlap: Overlap, keep: str, severity: Severity) -> Finding:
    others = tuple(name for name in overlap.names if name != keep)
    remedies: tuple[Remedy, ...] = (*map(Remove, overlap.names), Reinstall(keep, facts.version(keep))) if keep else ()
    releases = tuple(f"{name} {facts.version(name)}" for name in overlap.names)
    evidence: list[Message] = []
    if overlap.files:
        evidence.append(say("files.shared", count=overlap.file_count, path=overlap.files[0]))
        evidence.append(say("files.on-disk", name=overlap.winner) if overlap.winner else say("files.on-disk-mixed"))
    key = "files.overlap" if keep else "files.overlap-undecided"
    return Finding(
        severity,
        (*others, keep) if keep else others,
        say(key, releases=releases, names=overlap.names, keep=keep),
        evidence=tuple(evidence),
        remedies=remedies,
        folds=(*(Fold("damaged-files", (name,)) for name in overlap.names), *symptoms_of(*overlap.names)),
        proof=import_proof(facts.installed.get(keep)),
    )


def _listed_overlaps(facts: Facts) -> Iterator[Overlap]:
    """Without the files, as from a log, the family table is all there is to go by."""
    families = {family.id: family for family in (family_of(facts.matrices, name) for name in facts.installed) if family}
    for family in families.values():
        present = tuple(name for name in family.members if name in facts.installed)
        # A nightly torch brings pytorch-triton beside triton, and an opencv pair of one release mostly works.
        is_usual = family.id == "triton" or (family.needs and len({facts.version(name) for name in present}) == 1)
        if len(present) > 1 and not is_usual:
            yield Overlap(present, unusable=tuple(family.needs))


@rule("overlapping-files", "install", needs=("distributions",), rank=22)
def overlapping_files(facts: Facts) -> Iterator[Finding]:
    if not facts.snapshot.has("layout"):
        yield from (_overlap_finding(facts, item, _to_keep(facts, item), "warning") for item in _listed_overlaps(facts))
        return
    damaged = {damage.name for damage in damage_in(facts) if damage.missing or damage.truncated}
    working: list[Overlap] = []
    for overlap in facts.snapshot.layout.overlaps:
        if _is_deliberate(facts, overlap):
            continue
        keep = _to_keep(facts, overlap)
        # Files of another release that the winner does not list stay behind, and opencv for one imports them.
        family = family_of(facts.matrices, keep)
        mixed_releases = bool(family and family.needs) and len({facts.version(name) for name in overlap.names}) > 1
        is_unused = not keep and all(name.startswith("nvidia-") for name in overlap.names)
        if is_unused or (keep and keep == overlap.winner and not mixed_releases and keep not in damaged):
            working.append(overlap)
        else:
            yield _overlap_finding(facts, overlap, keep, "warning")
    if working:
        names = tuple(name for overlap in working for name in overlap.names)
        yield Finding("note", names, say("files.overlap-working"), tuple(" + ".join(item.names) for item in working))
