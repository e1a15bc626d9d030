"""An installer found no release to install: because of the name, the pin, this Python or this platform."""

from __future__ import annotations

import re
from typing import Iterator, NamedTuple

from envcheck.explainer.causes.demands import ranges_clash, resolver_causes
from envcheck.explainer.causes.reading import Hit, hits, mentions, with_hint
from envcheck.explainer.causes.wheels import other_python, python_within, route_to, wheel_obstacle, wheel_pythons
from envcheck.formats.versions import in_range, normalise_name, numbers, parse_specifier, parse_version, satisfies
from envcheck.knowledge.modules import distribution_for
from envcheck.knowledge.packages import name_list, name_map
from envcheck.model.finding import Finding, Fold
from envcheck.model.remedy import Require
from envcheck.model.text import Text, say
from envcheck.rules.facts import Facts
from envcheck.rules.registry import rule

_NAME = r"(?P<name>[A-Za-z](?:[\w.-]{0,60}\w)?)(?:\[[\w,.-]{1,80}\])?"
_RANGE = r"(?P<range>(?:(?:[<>]=?|[=!~]==?)\d(?:[\w.+*]{0,40}[\w*])?(?:, ?(?=[<>=!]))?){0,8})"
_MARKER = r"(?: ?\{[^{}]{1,200}\})?"
_NO_VERSION = (
    rf"Could not find a version that satisfies the requirement {_NAME}{_RANGE}",
    rf"No matching distribution found for {_NAME}{_RANGE}",
    rf"depends on {_NAME} \({_RANGE}[^()]{{0,40}}\) which doesn't match any versions",
    rf"there is no version of {_NAME}{_MARKER}{_RANGE}",
    rf"there are no versions of {_NAME}{_MARKER}{_RANGE}",
    rf"Because {_NAME}{_RANGE} was not found in the (?:package registry|provided package)",
    rf"Because only {_NAME}{_MARKER}(?:<=?|==)(?P<newest>\d[\w.+]{{0,40}}) is available and "
    rf"[\w .=\[\]'-]{{1,80}}? (?P=name){_RANGE}",
)
# pip says this also of a package that it has, when two ranges for it exclude each other.
_NONE_IN_CONFLICT = rf"no matching distributions available for your environment: {_NAME}{_RANGE}"
_ASKED_IN_CONFLICT = rf"(?:The user requested|you require) {_NAME}{_RANGE}"
_NO_WHEEL = (
    rf"Unable to find installation candidates for {_NAME} \((?P<range>)",
    rf"(?<![\w.-]){_NAME}{_MARKER}{_RANGE} ha(?:s|ve) no wheels with a matching (?P<tag>Python|platform)",
    rf"(?<![\w.-]){_NAME}{_RANGE} is unusable because no wheels are available with a matching (?P<tag>Python|platform)",
    rf"istribution {_NAME}{_RANGE}(?: @ \S{{1,300}})? can't be installed because it doesn't have a source distribution",
)
_PYTHON_RANGE = r"(?P<range>(?:(?:[<>]=?|[=!~]=) ?\d(?:[\d.*]{0,9}[\d*])?(?:, ?(?=[<>=!]))?){1,8})"
_UV_PYTHON = rf"does not satisfy Python ?{_PYTHON_RANGE}(?: and {_NAME})?"
_OTHER_PYTHON = (
    rf"Package '?{_NAME}'? requires a different Python: \S{{1,12}} not in '?{_PYTHON_RANGE}",
    rf"(?<![\w.-]){_NAME} requires Python '{_PYTHON_RANGE}' but the running",
    rf"Cannot install on Python version \S{{1,12}} only versions {_PYTHON_RANGE}",
    _UV_PYTHON,
    rf"incompatible with the project's Python requirement: {_PYTHON_RANGE}",
    rf"is not (?:supported by|compatible with) the project \({_PYTHON_RANGE}",
)
# With one of these, an empty list of versions says nothing about the package.
_NO_ANSWER = "after connection broken by|Could not fetch URL|SSL module is not available"
_LISTED = re.compile(r"[^\n]{0,400}?\(from versions: ?([^()]{0,20000})\)")
_IGNORED = re.compile(r"(\d[\w.+]{0,40}) Requires-Python ([<>=!~][\d<>=!~.*, ]{1,120})")

# The release exists, and one of the installer's own settings keeps it out.
_HELD_BACK = {
    "first-index": rf"hint: .?{_NAME}.? was found on .{{1,600}}--index-strategy",
    "pre-release": rf"hint: (?:Pre-releases are available for )?.?{_NAME}.? .{{1,300}}--prerelease=allow",
    "name-spelling": rf"has inconsistent [Nn]ame: expected '{_NAME}', but metadata has '(?!unknown|UNKNOWN)",
}

# The installer's other lines about the same failure.
_NO_SOLUTION = (Fold("requirements-conflict"), Fold("log-unresolvable"), Fold("torch-build-not-on-index"))


class _Sought(NamedTuple):
    name: str
    specifier: str
    # The versions that the installer could have taken; None where it does not list them.
    offered: list[str] | None

    def __str__(self) -> str:
        return self.name + self.specifier


def needs_python(facts: Facts, who: object, specifier: str) -> Text:
    specifier = specifier.replace(" ", "").rstrip(",")
    python = python_within(facts, specifier) or specifier
    return say("installs.needs-python", who=who, range=specifier, python=python)


def _requirement(hit: Hit) -> tuple[str, str]:
    return normalise_name(hit.groups["name"]), hit.groups["range"].replace(" ", "")


def _refusal(hit: Hit, packages: tuple[str, ...], wording: Text) -> Finding:
    """An installer's verdict, which is listed ahead of whatever else the log shows."""
    return Finding(
        "error", packages, wording, folds=_NO_SOLUTION, quote=hit.quoted_as("exact", order=-1), explains=True
    )


def _by_ignored_versions(facts: Facts, wanted: _Sought) -> Text | None:
    """pip lists the releases that it passed over for their Requires-Python, though without their packages' names."""
    ignored = _IGNORED.findall(facts.snapshot.log.text) if wanted.specifier or not wanted.offered else []
    ranges = [python for version, python in ignored if satisfies(version, wanted.specifier)]
    is_telling = ranges and (wanted.specifier.startswith("==") or not wanted.offered or _is_above(wanted))
    return needs_python(facts, str(wanted), ranges[0 if wanted.specifier else -1]) if is_telling else None


def _bounds(wanted: _Sought) -> list[tuple[int, ...]]:
    return [numbers(clause.version) for clause in parse_specifier(wanted.specifier) or () if clause.operator != "!="]


def _is_above(wanted: _Sought) -> bool:
    return all(numbers(version) < min(_bounds(wanted), default=()) for version in wanted.offered or ())


def _by_offered_versions(facts: Facts, wanted: _Sought) -> Text:
    python, offered = facts.snapshot.interpreter.minor_version, wanted.offered
    values = {"requirement": str(wanted), "name": wanted.name}
    older = python_within(facts, f"<{min(python, '3.12', key=numbers)}" if python else "<3.11") or "3.8"
    minors = wheel_pythons(facts, wanted.name, wanted.specifier.partition("+")[0]) if wanted.specifier else []
    if not offered and (offered is not None or not wanted.specifier):
        return say("installs.no-releases", python=python_within(facts), **values)
    if offered and all(numbers(version) >= max(_bounds(wanted), default=(9999,)) for version in offered):
        if minors and python not in minors:
            return other_python(facts, str(wanted), minors)
        return say("installs.only-newer", oldest=offered[0], python=older, **values)
    if offered and _is_above(wanted):
        return say("installs.only-older", newest=offered[-1], **values)
    return say("installs.no-such-release", **values)


def _not_found(facts: Facts, hit: Hit) -> Finding | None:
    spelled, specifier = hit.groups["name"], hit.groups["range"].replace(" ", "")
    listed = _LISTED.match(facts.snapshot.log.text, hit.offset)
    versions = re.split(r",\s?", listed[1]) if listed else [hit.groups["newest"]] if "newest" in hit.groups else None
    wanted = _Sought(normalise_name(spelled), specifier, versions and list(filter(parse_version, versions)))
    if not wanted.offered and mentions(facts, _NO_ANSWER):
        return None
    build = specifier.partition("+")[2]
    if build and wanted.name.startswith("torch") and not any(build in version for version in wanted.offered or ()):
        return None  # The index of that build was not searched, which has a signature.
    finding = _refusal(hit, (wanted.name,), say("installs.in-python", name=spelled))
    real = name_map(facts.matrices, "other-names").get(wanted.name) or distribution_for(facts.matrices, spelled)
    if real and real != wanted.name and not wanted.offered:
        wording = say("installs.import-name", name=spelled, real=real)
        return finding._replace(packages=(real,), wording=wording, remedies=(Require(real),))
    if spelled in name_list(facts.matrices, "taken-for-packages"):
        return finding._replace(packages=())
    public = wanted._replace(specifier=specifier.partition("+")[0])
    reason = wheel_obstacle(facts, wanted.name, public.specifier) or _by_ignored_versions(facts, public)
    if reason:
        return finding._replace(wording=reason)
    return with_hint(finding._replace(wording=_by_offered_versions(facts, wanted)), route_to(facts, wanted.name))


def _no_wheel(facts: Facts, hit: Hit) -> Finding:
    name, specifier = _requirement(hit)
    hint = next(hits(facts, r"with the following Python (?:ABI|implementation) tags?: (?P<tags>[\w, ]{1,200})"), None)
    minors = (
        sorted({f"3.{minor}" for minor in re.findall(r"cp3(\d+)", hint.groups["tags"])}, key=numbers) if hint else []
    )
    values = {"requirement": name + specifier, "name": name}
    if minors and hit.groups.get("tag") != "platform":
        wording = other_python(facts, name + specifier, minors)
    else:
        key = "installs.no-wheel-for-" + ("python" if hit.groups.get("tag") == "Python" else "platform")
        wording = wheel_obstacle(facts, name, specifier) or say(key, python=python_within(facts), **values)
    return _refusal(hit, (name,), wording)


def _needed_by_every_release(facts: Facts) -> Finding | None:
    """pip calls it a conflict when it tried each release of one package, and could get its dependency for none."""
    causes = resolver_causes(facts)
    pairs = {(normalise_name(hit.groups["user"]), normalise_name(hit.groups["name"])) for hit in causes}
    if len(causes) < 2 or len(pairs) > 1 or mentions(facts, "The user requested"):
        return None
    user, name = pairs.pop()
    wording = wheel_obstacle(facts, name, causes[0].groups["range"].replace(" ", ""))
    wording = wording or say("installs.dependency-has-no-wheel", user=user, name=name, python=python_within(facts))
    return _refusal(causes[0], (name, user), wording)


def _is_available(hit: Hit) -> bool:
    """uv also says "only X<=2 is available" of a package that is in the range and fails for another reason."""
    return "newest" in hit.groups and in_range(hit.groups["newest"], hit.groups["range"].replace(" ", ""))


def _unavailable(facts: Facts) -> Finding | None:
    """The first requirement that the installer could not get at all."""
    for reason, pattern in _HELD_BACK.items():
        for hit in hits(facts, pattern) if not mentions(facts, "Successfully installed") else ():
            name = normalise_name(hit.groups["name"])
            wording = say(f"installs.{reason}", name=name)
            return _refusal(hit, (name,), wording)
    for hit in hits(facts, *_NO_WHEEL):
        return _no_wheel(facts, hit)
    absent = (hit for hit in hits(facts, _NONE_IN_CONFLICT) if not ranges_clash(facts, hit.groups["name"]))
    first = next((hit for hit in (*hits(facts, *_NO_VERSION), *absent) if not _is_available(hit)), None)
    return _not_found(facts, first) if first else _needed_by_every_release(facts)


def refused_requirements(facts: Facts) -> list[Require]:
    """What an installer was asked for and found no way to install. An index that did not answer is no reason."""
    found = () if mentions(facts, _NO_ANSWER) else hits(facts, *_NO_VERSION, _ASKED_IN_CONFLICT)
    return [Require(*_requirement(hit)) for hit in found]


@rule("no-matching-distribution", "install", needs=("log",), rank=73, topic="installs")
def no_matching_distribution(facts: Facts) -> Iterator[Finding]:
    finding = None if mentions(facts, _UV_PYTHON) else _unavailable(facts)
    if finding:
        yield finding


@rule("python-version-unsupported", "install", needs=("log",), rank=73, topic="installs")
def python_version_unsupported(facts: Facts) -> Iterator[Finding]:
    for hit in hits(facts, *_OTHER_PYTHON):
        name = normalise_name(hit.groups.get("name", ""))
        packages = (name,) if name not in ("", "you", "your") else ()
        wording = needs_python(facts, packages[0] if packages else say("installs.the-package"), hit.groups["range"])
        yield _refusal(hit, packages, wording)
