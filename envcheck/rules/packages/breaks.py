"""Breaks that no metadata declares, from `matrices/breaks.toml`."""

from __future__ import annotations

import functools
from typing import Iterator

from envcheck.knowledge.breaks import BREAKS, Break, ranged
from envcheck.model.distribution import Distribution
from envcheck.model.finding import SEVERITIES, Finding, Subject
from envcheck.model.imports import ImportBreak
from envcheck.model.remedy import Require
from envcheck.model.text import say
from envcheck.rules.facts import Facts
from envcheck.rules.imports.linked import chain_evidence, is_known_as, linked_breaks, severity_of, subject_of
from envcheck.rules.registry import rule


def is_present(facts: Facts, text: str) -> bool:
    """Whether a row's `name<range>` is surely installed."""
    requirement = ranged(text)
    return facts.has(requirement.name, requirement.specifier)


def _is_source_build(distribution: Distribution) -> bool:
    """No index serves a wheel tagged plain `linux`, except PyTorch's, whose versions name the build."""
    return not distribution.build and any(tag.rpartition("-")[2].startswith("linux_") for tag in distribution.tags)


def applies(facts: Facts, row: Break) -> bool:
    """Whether the installed releases are surely those of the row."""
    if not all(is_present(facts, text) for text in (row.user, row.provider, *row.also)):
        return False
    user = facts.installed.get(ranged(row.user).name)
    if row.wheels_only and user and (user.installer in ("conda", "os") or _is_source_build(user)):
        return False
    if any(facts.snapshot.variables.get(name) == value for name, value in row.unless_variables.items()):
        return False
    cures_known = facts.snapshot.is_complete("distributions") or not row.unless
    return cures_known and not any(is_present(facts, text) for text in row.unless)


def break_finding(facts: Facts, row: Break) -> Finding:
    """The finding for a row. Where a version is not known, as from a log, the row's range stands in for it."""
    user, provider = ranged(row.user), ranged(row.provider)
    fixes = [ranged(fix) for fix in row.fixes]
    options = [(Require(fix.name, fix.specifier),) for fix in fixes if fix.name != "python"]
    names = [*(fix.name for fix in fixes[:1]), user.name, provider.name]
    return Finding(
        "error" if row.confirmed else "warning",
        tuple(name for name in dict.fromkeys(names) if name != "python"),
        say(
            f"breaks.{row.when}",
            user=f"{user.name} {facts.version(user.name) or user.specifier}".strip(),
            provider=f"{provider.name} {facts.version(provider.name) or provider.specifier}".strip(),
            fixes=" | ".join(row.fixes),
        ),
        evidence=(row.error, say("breaks.confirmed" if row.confirmed else "breaks.reported", source=row.source)),
        subjects=(Subject("break", row.id),),
        proof=row.proof,
        id="known-break",
        area="packages",
    ).with_options(options)


@functools.lru_cache(maxsize=1)
def _rows_here(facts: Facts) -> list[Break]:
    return [row for row in facts.matrices.rows(BREAKS) if row.when != "feature" and applies(facts, row)]


def unlisted_breaks(facts: Facts) -> list[ImportBreak]:
    """What the linker found and no row reports."""
    return [item for item in linked_breaks(facts) if not any(is_known_as(item, row) for row in _rows_here(facts))]


def _with_chain(facts: Facts, row: Break, finding: Finding) -> Finding:
    """Where the linker has found the same break, the finding also says how it is reached."""
    items = [item for item in linked_breaks(facts) if is_known_as(item, row)]
    if not items:
        return finding
    return finding._replace(
        severity=min(finding.severity, severity_of(items), key=SEVERITIES.index),
        evidence=(*finding.evidence, *chain_evidence(items[0])),
        subjects=(*finding.subjects, subject_of(items[0])),
    )


@rule("known-break", "packages", needs=("distributions",), rank=40)
def known_break(facts: Facts) -> Iterator[Finding]:
    rows = _rows_here(facts)
    # A package that came along with another is there as a library, and its command may never be run.
    unused = [row for row in rows if row.when == "command" and facts.needs_on(ranged(row.user).name)]
    yield from (_with_chain(facts, row, break_finding(facts, row)._replace(severity="note")) for row in unused)
    rows = [row for row in rows if row not in unused]
    # numpy 2 under five packages is one cause with one cure.
    by_cure: dict[str, list[Finding]] = {}
    for row in sorted(rows, key=lambda row: (not row.confirmed, row.when != "import")):
        finding = _with_chain(facts, row, break_finding(facts, row))
        by_cure.setdefault(row.fixes[0] if row.fixes else row.id, []).append(finding)
    for first, *others in by_cure.values():
        yield _merged(first, others) if others else first


def _merged(first: Finding, others: list[Finding]) -> Finding:
    everyone = (first, *others)
    # The other way out is to take each one's own alternative, all together.
    alternative = tuple(remedy for finding in everyone for option in finding.alternatives[:1] for remedy in option)
    return first._replace(
        packages=tuple(name for finding in everyone for name in finding.packages),
        subjects=tuple(subject for finding in everyone for subject in finding.subjects),
        evidence=(*first.evidence, *(finding.summary for finding in others)),
        alternatives=(alternative,) if all(finding.alternatives for finding in everyone) else (),
        proof="\n".join(dict.fromkeys(finding.proof for finding in everyone if finding.proof)),
    )
