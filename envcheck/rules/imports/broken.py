"""One package asks another, or Python, for a module, a name or a keyword that its release does not have."""

from __future__ import annotations

import re
from typing import Iterator, Sequence

from envcheck.knowledge.breaks import BREAKS, Break, provider_fix, ranged
from envcheck.knowledge.names import stdlib_change
from envcheck.knowledge.runnable import may_have_wheel
from envcheck.model.finding import Finding
from envcheck.model.imports import ImportBreak
from envcheck.model.remedy import FindRelease, Remedy, Require
from envcheck.model.text import say
from envcheck.rules.ages import Verdict, compare
from envcheck.rules.boundaries import for_imports, is_tied_to_torch, with_boundary
from envcheck.rules.facts import Facts
from envcheck.rules.imports.linked import (
    chain_evidence,
    described,
    place_of,
    proof_of,
    severity_of,
    subject_of,
    wanted,
)
from envcheck.rules.packages.breaks import unlisted_breaks
from envcheck.rules.registry import rule


def direction(facts: Facts, item: ImportBreak) -> Verdict:
    """Whether the provider is older or newer than the code that uses it expects."""
    if item.provider == "python":
        change = stdlib_change(facts.matrices, item.full_name)
        return Verdict("unknown" if change is None else "older" if change.added else "newer")
    if item.is_removed:
        return Verdict("newer", say("linked.listed-as-removed", provider=described(facts, item.provider)))
    return compare(facts, item.user, item.provider) if item.user else Verdict()


def _remedies(facts: Facts, items: Sequence[ImportBreak]) -> tuple[Remedy, ...]:
    """Code that is no distribution's has no other releases, and Python itself is never moved."""
    names = [name for name in (items[0].user, items[0].provider) if name in facts.installed]
    return (FindRelease(names[0], names[-1]),) if names and proof_of(items[0]) else ()


def _has_same_name(row: Break, item: ImportBreak) -> bool:
    error = f"cannot import name '{item.name}' from '{item.module}'"
    is_named = item.module.lower() in row.error.lower() and re.search(rf"['.]{re.escape(item.name)}['`]", row.error)
    return item.kind == "name" and bool(is_named or re.search(row.log_pattern, error))


def _with_known_bound(facts: Facts, finding: Finding, items: Sequence[ImportBreak]) -> Finding:
    """Where a row has the same name missing under another package, what it says of the provider holds here too."""
    provider = items[0].provider
    for row in facts.matrices.rows(BREAKS) if provider != "python" and not is_tied_to_torch(facts, provider) else ():
        broken, fix = ranged(row.provider), ranged(provider_fix(row))
        is_for_another = ranged(row.user).name != items[0].user
        if not (is_for_another and broken.name == fix.name == provider and fix.specifier.startswith("<")):
            continue
        is_same = facts.has(provider, broken.specifier) and any(_has_same_name(row, item) for item in items)
        if is_same and may_have_wheel(facts.matrices, provider, facts.version("python"), fix.specifier):
            return finding._replace(
                evidence=(*finding.evidence, say("diagnosis.source", source=row.source)),
                remedies=(Require(provider, fix.specifier),),
                alternatives=tuple(filter(None, [finding.remedies])),
            )
    return finding


def _finding(facts: Facts, items: Sequence[ImportBreak]) -> Finding:
    boundary = for_imports(facts, items)
    # The finding's place and chain must be those of the name that sets the bound.
    furthest = boundary.set_by if boundary else None
    items = sorted(items, key=lambda item: item is not furthest)
    first = items[0]
    verdict = direction(facts, first)
    side = "python" if first.provider == "python" else "package" if first.user else "own"
    wording = say(
        f"linked.{side}-{verdict.provider_is}",
        who=described(facts, first.user) or say("linked.your-code"),
        user=first.user or say("linked.your-code"),
        package=described(facts, first.provider),
        provider=first.provider,
        wanted=wanted(first),
        place=place_of(first),
    )
    others = (say("linked.also", wanted=wanted(item), place=place_of(item)) for item in items[1:])
    names = (first.provider, first.user, *(item.root for item in items))
    finding = Finding(
        severity_of(items),
        tuple(name for name in names if name not in ("", "python")),
        wording,
        (*chain_evidence(first), *filter(None, [verdict.reason]), *others),
        _remedies(facts, items),
        subjects=tuple(map(subject_of, items)),
        proof="\n".join(dict.fromkeys(filter(None, map(proof_of, items)))),
    )
    if boundary is None:
        has_no_release = any(for_imports(facts, [item]) for item in items)
        return finding if has_no_release else _with_known_bound(facts, finding, items)
    who = say("history.at", who=described(facts, first.user), place=place_of(first)) if first.user else place_of(first)
    evidence = tuple(line for line in finding.evidence if line != verdict.reason)
    return with_boundary(facts, finding._replace(evidence=evidence), boundary, who, first.user)


@rule("broken-import", "packages", needs=("imports", "distributions"), rank=41, topic="linked")
def broken_import(facts: Facts) -> Iterator[Finding]:
    by_pair: dict[tuple[str, str, bool], list[ImportBreak]] = {}
    for item in unlisted_breaks(facts):
        if item.provider:
            by_pair.setdefault((item.user, item.provider, item.reach == "part"), []).append(item)
    for (user, provider, is_minor), items in by_pair.items():
        if not (is_minor and (user, provider, False) in by_pair):
            yield _finding(facts, items)
