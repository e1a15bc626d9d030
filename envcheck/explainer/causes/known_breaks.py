"""Known breaks, recognised by their error rather than by the installed versions."""

from __future__ import annotations

import re
from typing import Iterator, Sequence

from envcheck.explainer.causes.guesses import with_search
from envcheck.explainer.causes.owners import caller, described, frame_owner, owners_of
from envcheck.explainer.causes.reading import Hit, hits, mentions
from envcheck.formats.versions import in_range, is_satisfiable
from envcheck.knowledge.breaks import BREAKS, Break, provider_fix, ranged
from envcheck.model.finding import Finding
from envcheck.model.remedy import Require
from envcheck.model.text import Message, say
from envcheck.rules.facts import Facts
from envcheck.rules.packages.breaks import break_finding, is_present
from envcheck.rules.registry import rule


def _may_be(facts: Facts, text: str) -> bool:
    """Whether nothing rules out a release in this range."""
    wanted = ranged(text)
    version = facts.version(wanted.name)
    if wanted.name == "python" and version.count(".") == 1:
        return is_satisfiable(wanted.specifier, f"=={version}.*")
    if version:
        return in_range(version, wanted.specifier)
    return wanted.name == "python" or not facts.lacks(wanted.name)


def _is_named(facts: Facts, name: str) -> bool:
    return mentions(facts, "(?i)" + re.escape(name).replace("\\-", "[-_]"))


def _user_fits(facts: Facts, row: Break, hit: Hit) -> bool:
    if not all(_may_be(facts, text) for text in (row.user, *row.also)):
        return False
    if any(is_present(facts, text) for text in row.unless):
        return False
    user = ranged(row.user).name
    if owners_of(facts, hit.frames):
        return user in owners_of(facts, hit.frames)
    return user in facts.installed or _is_named(facts, user)


def _for_another_user(facts: Facts, rows: Sequence[Break], hit: Hit) -> Finding | None:
    """The rows' error comes from code that they do not name. What they say of the provider holds all the same."""
    row = next((row for row in rows if provider_fix(row)), rows[0])
    provider, fix = ranged(row.provider).name, provider_fix(row)
    frame = caller(facts, hit.frames)
    # Any code can raise the same words for a reason of its own.
    if hit.frames and not (_is_named(facts, provider) or frame is None or frame.place != "user"):
        return None
    user = next((name for name in owners_of(facts, hit.frames) if name != provider), "")
    user = "" if frame and frame.place != "site" and not frame_owner(facts, frame) else user
    suspects = [] if user or hit.frames else [row for row in rows if _may_be(facts, row.user)]
    if not fix and not suspects:
        return None
    others = [fix for row in suspects for fix in row.fixes if ranged(fix).name != provider]
    who: Message = described(facts, user) if user else say("diagnosis.calling-code")
    wanted = ranged(fix or others[0])
    goes_back = wanted.specifier.startswith(("<", "!="))
    finding = Finding(
        hit.severity,
        tuple(name for name in (provider, user or wanted.name) if name != "python"),
        say(
            "diagnosis.provider-too-new" if goes_back or not fix else "diagnosis.provider-too-old",
            provider=f"{provider} {facts.version(provider) or ranged(row.provider).specifier}".strip(),
            user=who,
            fix=str(wanted),
        ),
        evidence=(
            *([say("diagnosis.known-users", fixes=tuple(dict.fromkeys(others))[:4])] if others else []),
            say("diagnosis.source", source=row.source),
        ),
        remedies=(Require(wanted.name, wanted.specifier),) if fix and provider != "python" else (),
        quote=hit.quoted_as("break"),
        explains=True,
    )
    return with_search(facts, finding, hit.frames, (provider,))


@rule("log-known-break", "packages", needs=("log",), rank=70, topic="diagnosis")
def log_known_break(facts: Facts) -> Iterator[Finding]:
    by_line: dict[int, tuple[Hit, list[Break]]] = {}
    text = facts.snapshot.log.text
    for row in facts.matrices.rows(BREAKS):
        for hit in hits(facts, row.log_pattern) if _may_be(facts, row.provider) else ():
            line = hit.failure.head if hit.failure else text.rfind("\n", 0, hit.offset)
            by_line.setdefault(line, (hit, []))[1].append(row)
    for hit, rows in by_line.values():
        fitting = [row for row in rows if _user_fits(facts, row, hit)]
        if fitting:
            innermost = [*owners_of(facts, hit.frames), *(ranged(row.user).name for row in fitting)]
            known = break_finding(facts, min(fitting, key=lambda row: innermost.index(ranged(row.user).name)))
            yield known._replace(
                severity=hit.severity, evidence=known.evidence[1:], quote=hit.quoted_as("break"), explains=True
            )
        else:
            yield from filter(None, [_for_another_user(facts, rows, hit)])
