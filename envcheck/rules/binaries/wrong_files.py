"""Binaries that are wrong in themselves: cut short, or built for another Python, machine, libc or numpy."""

from __future__ import annotations

import re
from typing import Iterator

from envcheck.formats.requirements import extras_named
from envcheck.formats.versions import is_satisfiable, numbers
from envcheck.knowledge.breaks import BREAKS, ranged
from envcheck.model.finding import Finding, Fold
from envcheck.model.linkage import LoadFailure, NumpyBuild
from envcheck.model.remedy import Manual, Remedy, Require
from envcheck.model.text import say
from envcheck.rules.binaries.load_failures import (
    LINKAGE,
    failures_of,
    grouped,
    is_built_here,
    labelled,
    module_of,
    packages_of,
    proof_of,
    reinstall,
    severity_of,
    short,
    subjects_of,
)
from envcheck.rules.facts import Facts
from envcheck.rules.packages.breaks import applies
from envcheck.rules.registry import rule


@rule("truncated-binary", "install", needs=LINKAGE, rank=48, topic="linkage")
def truncated_binary(facts: Facts) -> Iterator[Finding]:
    failures = failures_of(facts, "truncated-binary")
    for group in grouped(failures, lambda failure: failure.file):
        first = group[0]
        owner, file = first.file_package, short(facts, first.file)
        key = "linkage.truncated" if first.found == "truncated" else "linkage.corrupt"
        yield Finding(
            "error",
            (*filter(None, [owner]), *packages_of(group)),
            say(key, file=file, packages=labelled(facts, packages_of(group))),
            remedies=(reinstall(facts, owner) if owner else Manual(say("linkage.restore", file=file)),),
            subjects=subjects_of(group),
            proof=proof_of(facts, group),
        )


def _location(facts: Facts, failure: LoadFailure) -> str:
    found = facts.installed.get(failure.package)
    return found.location if found else ""


@rule("wrong-binary", "binary", needs=LINKAGE, rank=48, topic="linkage")
def wrong_binary(facts: Facts) -> Iterator[Finding]:
    failures = failures_of(facts, "wrong-binary")
    interpreter = facts.snapshot.interpreter
    for group in grouped(failures, lambda failure: (failure.kind, failure.wanted, _location(facts, failure))):
        first, names, location = group[0], packages_of(group), _location(facts, group[0])
        remedies = tuple(reinstall(facts, name) for name in names)
        is_own = location in (*interpreter.site_packages, interpreter.user_site) or any(
            found.is_egg or found.is_editable for found in map(facts.installed.get, names) if found
        )
        if not is_own:
            # An installer would not touch that folder, and its copy would still come first.
            remedies = (Manual(say("linkage.foreign-folder", folder=location)),)
        yield Finding(
            # On musl, gcompat may stand in for glibc.
            "warning" if first.found == "musl" else severity_of(group),
            names,
            say(f"linkage.{first.kind}", packages=labelled(facts, names), wanted=first.wanted, found=first.found),
            evidence=tuple(short(facts, failure.entry) for failure in group[:4]),
            remedies=remedies,
            subjects=subjects_of(group),
            proof=proof_of(facts, group),
        )


def _for_numpy_2(facts: Facts, name: str) -> Remedy:
    for row in facts.matrices.rows(BREAKS):
        if (ranged(row.user).name, ranged(row.provider).name) == (name, "numpy") and applies(facts, row):
            for fix in map(ranged, row.fixes):
                if fix.name == name:
                    return Require(name, fix.specifier)
    found = facts.installed[name]
    if is_built_here(found):
        return reinstall(facts, name, True)
    major, minor = (*numbers(found.version), 0, 0)[:2]
    next_series = f">={major}.{minor + 1}"
    # A dependent that holds it to its series leaves room only for a patch, which may never have come out.
    is_held = not is_satisfiable(next_series, *(need.requirement.specifier for need in facts.needs_on(name)))
    return Require(name, next_series if is_held else ">" + found.public_version)


def _is_optional_part(facts: Facts, build: NumpyBuild) -> bool:
    """It lies in a subpackage, and its package asks for numpy only under an extra, as for `shapely.vectorized`."""
    lines = [line for line in facts.installed[build.package].requires if re.match(r"numpy\b(?!-)", line)]
    return bool(lines) and all(map(extras_named, lines)) and module_of(facts, build.package, build.file).count("/") > 1


@rule("numpy-abi", "binary", needs=LINKAGE, rank=39, topic="linkage")
def numpy_abi(facts: Facts) -> Iterator[Finding]:
    builds = [build for build in facts.snapshot.linkage.numpy_builds if build.package in facts.installed]
    names = tuple(build.package for build in builds)
    if not names or not facts.has("numpy", ">=2"):
        return
    proofs = ["import numpy"]
    for build in builds[:4]:
        top = module_of(facts, build.package, build.file).partition("/")[0]
        if top:
            proofs.append("import torch; torch.ones(1).numpy()" if top == "torch" else f"import {top}")
    # A package that does not ask for numpy may need it for one feature only.
    sure = {"torch", *(need.dependent.name for need in facts.needs_on("numpy"))}
    is_optional = all(_is_optional_part(facts, build) for build in builds)
    yield Finding(
        "error" if sure.intersection(names) else "note" if is_optional else "warning",
        ("numpy", *names),
        say("linkage.numpy", packages=labelled(facts, names), numpy=facts.version("numpy")),
        evidence=tuple(say("linkage.numpy-file", file=short(facts, build.file)) for build in builds[:4]),
        remedies=(Require("numpy", "<2"),),
        alternatives=(tuple(_for_numpy_2(facts, name) for name in names),),
        folds=tuple(Fold(rule, ("numpy", name)) for name in names for rule in ("known-break", "unmet-requirement")),
        proof="\n".join(proofs),
    )
