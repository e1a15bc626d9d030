"""Version ranges that a log spells out: installers' conflict reports, and packages that check their own needs."""

from __future__ import annotations

import itertools
from typing import Iterator

from envcheck.explainer.causes.owners import import_proof, owners_of
from envcheck.explainer.causes.reading import Hit, hits
from envcheck.formats.versions import intersect, is_satisfiable, normalise_name, parse_specifier, satisfies
from envcheck.knowledge.packages import name_list
from envcheck.knowledge.vetted import vetted_names
from envcheck.model.finding import Finding, Fold, Subject
from envcheck.model.remedy import Remedy, Require
from envcheck.model.text import Message, say
from envcheck.rules.facts import Facts
from envcheck.rules.registry import rule

_WORD = r"[A-Za-z](?:[\w.-]{0,60}\w)?"
_VERSION = r"\d(?:[\w.+!*]{0,40}[\w*])?"
_CLAUSE = rf"(?:[<>]=?|[=!~]=) ?{_VERSION}"
_WANTED = rf"(?P<name>{_WORD})(?:\[[\w,.-]{{1,80}}\])? ?\(?(?P<range>{_CLAUSE}(?:, ?{_CLAUSE}){{0,12}})\)?"
_MARKER = r"(?: ?;[^,]{1,200})?"
_USER = rf"(?<![\w.-])(?P<user>{_WORD}) {_VERSION}"
_INSTALLERS = (
    rf"{_USER} (?:requires|has requirement) {_WANTED}{_MARKER}, but you(?:'ll)? have {_WORD} (?P<found>{_VERSION})",
    rf"{_USER} requires (?:{_WANTED}|(?P<bare>{_WORD})){_MARKER}, which is not installed",
    rf"The package `?(?P<user>{_WORD})`? requires `?{_WANTED}{_MARKER}`?, but `?(?P<found>{_VERSION})`? is installed",
    rf"The package `?(?P<user>{_WORD})`? requires `?(?:{_WANTED}|(?P<bare>{_WORD})){_MARKER}`?, but it's not installed",
)
_AT_RUN_TIME = (
    rf"(?<![\w.-]){_WANTED} is required for a normal functioning of this module,"
    rf" but found {_WORD}==(?P<found>{_VERSION})",
    rf"\({_WORD} (?P<found>{_VERSION}) \([^()]{{1,300}}\), Requirement\.parse\('{_WANTED}",
    rf"Pandas requires version '(?P<least>{_VERSION})' or newer of '(?P<name>{_WORD})'"
    rf" \(version '(?P<found>{_VERSION})",
)
_RESOLVER_CAUSE = rf"{_USER} depends on {_WANTED}"
_RESOLVER_REQUEST = rf"The user requested {_WANTED}"
_UV_CAUSE = (
    rf"(?:ecause|and) (?:all versions of )?(?P<user>{_WORD})\S{{0,60}} depends? on {_WANTED}",
    rf"(?:ecause|and) (?:you require|your project depends on) {_WANTED}",
)
# An installer's errors are full of ranges that are no cure.
_INSTALLERS_OWN = (
    "Could not find a version|No matching distribution|Cannot install|Ignored the following|No solution found"
    "|dependency resolver does not|requires a different Python|ResolutionImpossible",
)
_MOST = 6


def _wanted(hit: Hit) -> tuple[str, str]:
    name = normalise_name(hit.groups.get("name") or hit.groups.get("bare", ""))
    least = hit.groups.get("least")
    specifier = f">={least}" if least else hit.groups["range"].replace(" ", "")
    return name, intersect(specifier) if parse_specifier(specifier) else ""


def _remedies(facts: Facts, name: str, specifier: str) -> tuple[Remedy, ...]:
    """A log can name anything, so a package is asked for only where it is there already or has been reviewed."""
    is_known = name in facts.installed or name in vetted_names(facts.matrices)
    return (Require(name, specifier),) if is_known else ()


def _is_met_now(facts: Facts, name: str, specifier: str) -> bool:
    return (
        facts.snapshot.origin != "log" and name in facts.installed and bool(satisfies(facts.version(name), specifier))
    )


def _conflict(facts: Facts, hit: Hit) -> Finding | None:
    (name, specifier), user = _wanted(hit), normalise_name(hit.groups["user"])
    if _is_met_now(facts, name, specifier) or facts.lacks(user):
        return None
    found = hit.groups.get("found", "")
    # The installer has just put torch there on purpose. What was left behind has to follow it.
    follows = name == "torch" and user != "vllm"
    wording = say(
        "demands.left-behind" if follows and found else "demands.conflict" if found else "demands.absent",
        user=user,
        name=name,
        requirement=name + specifier,
        found=found,
    )
    remedies = () if follows else _remedies(facts, name, specifier)
    packages = (user, name) if follows else (name, user)
    is_of_stack = not {name, user}.isdisjoint(name_list(facts.matrices, "model-stack"))
    quote, subjects = hit.quoted_as("general", order=1 if is_of_stack else 2), (Subject("package", user),)
    return Finding("warning", packages, wording, remedies=remedies, subjects=subjects, quote=quote, explains=True)


def refusal(facts: Facts, hit: Hit, name: str, specifier: str) -> Finding | None:
    """A package or a program refuses to run without a release in this range."""
    if not specifier or _is_met_now(facts, name, specifier):
        return None
    users = [user for user in owners_of(facts, hit.frames) if user not in (name, "setuptools")]
    users = users or (["transformers"] if "normal functioning" in hit.line and name != "transformers" else [])
    found = hit.groups.get("found") or facts.version(name)
    who: Message = users[0] if users else say("imports.the-program")
    floors = [f">={clause.version}" for clause in parse_specifier(specifier) or () if clause.operator[0] in ">~="]
    is_too_new = bool(found) and satisfies(found, ",".join(floors))
    unknown = "demands.needs-newer" if specifier.startswith(">") and "<" not in specifier else "demands.needs"
    key = "demands.too-new" if is_too_new else "demands.too-old" if found else unknown
    return Finding(
        hit.severity,
        (name, *users[:2]),
        say(key, user=who, name=name, requirement=name + specifier, found=found),
        quote=hit.quote,
        remedies=_remedies(facts, name, specifier),
        explains=True,
        proof=import_proof(facts, hit.frames),
    )


def _asked(facts: Facts) -> dict[str, dict[str, str]]:
    """For each package in a resolver's account, who asks for which range. The user's own name is empty."""
    asked: dict[str, dict[str, str]] = {}
    for hit in hits(facts, _RESOLVER_CAUSE, _RESOLVER_REQUEST, *_UV_CAUSE):
        name, specifier = _wanted(hit)
        asked.setdefault(name, {}).setdefault(normalise_name(hit.groups.get("user", "")), specifier)
    return asked


def resolver_causes(facts: Facts) -> list[Hit]:
    """The lines in which pip says that a `user` depends on a `name`, in a `range` or in any release."""
    return list(hits(facts, rf"{_USER} depends on (?P<name>{_WORD})(?P<range>(?:{_CLAUSE},? ?){{0,12}})"))


def ranges_clash(facts: Facts, name: str) -> bool:
    return not is_satisfiable(*_asked(facts).get(normalise_name(name), {}).values())


def _clashing(asked: tuple[str, dict[str, str]]) -> tuple[str, dict[str, str]]:
    """pip lists all who ask for a package. Where two of them cannot agree, the others have no part in it."""
    name, ranges = asked
    pairs = (dict(pair) for pair in itertools.combinations(ranges.items(), 2))
    return name, next((pair for pair in pairs if not is_satisfiable(*pair.values())), ranges)


@rule("log-unresolvable", "packages", needs=("log",), rank=72)
def log_unresolvable(facts: Facts) -> Iterator[Finding]:
    """The requirement that an installer found no release for, with who asks for what."""
    verdict = next(hits(facts, "The conflict is caused by:", "No solution found when resolving"), None)
    if verdict is None:
        return
    clashes = map(_clashing, _asked(facts).items())
    for name, ranges in sorted(clashes, key=lambda item: is_satisfiable(*item[1].values())):
        if len(ranges) > 1:
            sides = tuple(
                say("demands.asks" if user else "demands.you-ask", user=user, requirement=name + specifier)
                for user, specifier in ranges.items()
            )
            users = tuple(filter(None, ranges))
            key = "demands.pinned-against" if "" in ranges else "demands.unresolvable"
            wording, folds = say(key, name=name, users=users), (Fold("requirements-conflict"),)
            yield Finding(
                "error", (name, *users), wording, sides, folds=folds, quote=verdict.quoted_as("exact"), explains=True
            )
            return


@rule("log-requirement", "packages", needs=("log",), rank=75)
def log_requirement(facts: Facts) -> Iterator[Finding]:
    conflicts = filter(None, (_conflict(facts, hit) for hit in hits(facts, *_INSTALLERS)))
    yield from sorted(conflicts, key=lambda finding: finding.quote.order if finding.quote else 0)[:_MOST]
    yield from filter(None, (refusal(facts, hit, *_wanted(hit)) for hit in hits(facts, *_AT_RUN_TIME)))


def states_a_range(facts: Facts) -> list[int]:
    """The offsets of the ranges that are read by their exact wording."""
    return [hit.offset for hit in hits(facts, *_INSTALLERS, *_AT_RUN_TIME, _RESOLVER_CAUSE, *_INSTALLERS_OWN)]
