"""From the history of a name that is missing to the releases that have it, in words and as remedies."""

from __future__ import annotations

import functools
import operator
from typing import Literal, NamedTuple, Sequence

from envcheck.formats.versions import in_range, numbers
from envcheck.knowledge.groups import GroupId, is_in_group
from envcheck.knowledge.history import LibraryHistory, Lifetime, Span, history, runs
from envcheck.model.finding import Finding
from envcheck.model.imports import ImportBreak
from envcheck.model.remedy import Require
from envcheck.model.text import Message, Text, say
from envcheck.rules.facts import Facts

# Moving one of these moves torch, and with it the build that the driver needs.
_TIED_TO_TORCH: tuple[GroupId, ...] = ("expensive", "built-by-pytorch", "untagged-builds")
# The oldest Python whose wheels the history records, and the one that the most releases have a wheel for.
_OLDEST_RECORDED = (3, 7)
_USUAL_MINOR = 11
_MANY_YEARS = 4


class Boundary(NamedTuple):
    """The releases of a provider that some code works with."""

    history: LibraryHistory
    span: Span
    provider_is: Literal["older", "newer", "unknown"]
    reason: Text
    # Of the linker's breaks, the one that `reason` tells of.
    set_by: ImportBreak | None = None

    @property
    def provider(self) -> str:
        return self.history.package


def _home(found: Lifetime, name: str, version: str) -> str:
    """Where a module, or a name, that has moved is in this release. It may have moved again."""
    library, module = found.history, found.moved_to
    for _ in library.read:
        there = (library.of_name(module, name) if name else None) or library.of_module(module)
        if there is None or there.is_shown_in(version if library.around(version) else library.read[-1]):
            return module if there else ""
        module = there.moved_to
    return ""


def _came(library: LibraryHistory, what: Message, version: str) -> Text:
    key = "history.came" if library.is_exact(version) else "history.came-by"
    return say(key, what=what, provider=library.package, came=version)


def where_it_is(facts: Facts, found: Lifetime, what: Message, name: str = "") -> Boundary | None:
    """For code that asks for `what`, which the provider lacks. `name` is given where that is a name in a module."""
    provider = found.history.package
    version = facts.version(provider)
    span = found.nearest(version)
    if span is None:
        return None
    values = {"what": what, "provider": provider, "left": span.left}
    came = _came(found.history, what, span.came)
    left = say("history.left" if span.cut == span.left else "history.left-by", **values)
    if home := _home(found, name, version):
        left = say("history.moved", left=left, module=home)
    if not span.came:
        return Boundary(found.history, span, "newer", left)
    if version or not span.left:
        return Boundary(found.history, span, "older", came)
    return Boundary(found.history, span, "unknown", say("history.came-and-left", left=left, came=span.came))


def before_it_came(facts: Facts, found: Lifetime, what: Message) -> Boundary | None:
    """For code that was written before `what` came, and so cannot take it or does not give it."""
    provider = found.history.package
    version = facts.version(provider)
    spans = [span for span in found.spans if span.came and (not version or in_range(version, span.specifier))]
    before = found.before(spans[-1]) if spans else None
    if before is None:
        return None
    return Boundary(found.history, before, "newer", _came(found.history, what, before.left))


def for_name(facts: Facts, found: Lifetime, module: str, name: str) -> Boundary | None:
    """For a name in a module or, where `name` is empty, for the module."""
    what = name if name != name.lower() else ".".join(filter(None, (module, name)))
    boundary = where_it_is(facts, found, f"`{what}`", name)
    # Hardly anyone has so old a release, and a lazy module hides a name whose own import has failed.
    is_guess = boundary and boundary.provider_is == "older" and not facts.version(boundary.provider)
    return None if boundary and is_guess and found.history.years_since(boundary.span.came) >= _MANY_YEARS else boundary


def _for_any_of(facts: Facts, library: LibraryHistory, places: Sequence[tuple[str, str]]) -> Boundary | None:
    """Code that tries a name in several places needs only one, so the nearest releases will do."""
    here = min(library.around(facts.version(library.package)), default=len(library.read))

    def distance(boundary: Boundary) -> int:
        return min(abs(end - here) for run in runs(boundary.span.releases) for end in run)

    boundaries = []
    for module, name in places:
        found = library.of_name(module, name) if name else library.of_module(module)
        boundaries.append(found and for_name(facts, found, module, name))
    return min(filter(None, boundaries), key=distance, default=None)


def _for_import(facts: Facts, item: ImportBreak) -> Boundary | None:
    library = history(item.provider)
    if library is None:
        return None
    if item.kind != "keyword":
        return _for_any_of(facts, library, ((item.module, item.name), *item.tried_first))
    owner, _, method = item.callee.partition(".")
    found = library.of_member(owner, f"{method.replace('__init__', '')}({item.name}")
    return where_it_is(facts, found, say("history.keyword", name=item.name, callee=item.callee)) if found else None


def for_imports(facts: Facts, items: Sequence[ImportBreak]) -> Boundary | None:
    """The releases that have all that one package misses in another, in the words of the furthest change."""
    found = [boundary._replace(set_by=item) for item in items if (boundary := _for_import(facts, item))]
    shared = functools.reduce(operator.and_, (boundary.span.releases for boundary in found), -1)
    if not (found and shared):
        return None
    # The span that starts last has the lower end, and the one that ends first the upper.
    latest = max(found, key=lambda boundary: boundary.span.releases & -boundary.span.releases)
    earliest = min(found, key=lambda boundary: boundary.span.releases.bit_length())
    furthest = latest if latest.provider_is == "older" else earliest
    span = earliest.span._replace(releases=shared, came=latest.span.came)
    return furthest._replace(span=span)


def is_tied_to_torch(facts: Facts, name: str) -> bool:
    return any(is_in_group(facts.matrices, group, name) for group in _TIED_TO_TORCH)


def _distance_from_usual(python: str) -> int:
    return abs(numbers(python)[1] - _USUAL_MINOR)


def with_boundary(
    facts: Facts, finding: Finding, boundary: Boundary, who: Message, user: str, is_model: bool = False
) -> Finding:
    """The finding in the boundary's words, with its bound before the finding's own remedies.

    `user` is the distribution of the code that fails, if it has one.
    """
    provider, side = boundary.provider, boundary.provider_is
    python = ".".join(facts.version("python").split(".")[:2])
    pythons = boundary.history.pythons_of(boundary.span.releases)
    lacks_wheel = bool(pythons) and numbers(python) >= _OLDEST_RECORDED and python not in pythons
    is_tied = is_tied_to_torch(facts, provider)
    values = {"requirement": provider + boundary.span.specifier, "provider": provider, "user": user}
    other = say(f"history.other.{'model' if is_model else 'package' if user else 'own'}-{side}", **values)
    if lacks_wheel:
        values.update(python=python, instead=min(pythons, key=_distance_from_usual))
    cure = say(f"history.cure.{'other-python' if lacks_wheel else 'tied' if is_tied else 'install'}", **values)
    package = f"{provider} {facts.version(provider)}".strip()
    wording = say(f"history.{side}", package=package, who=who, reason=boundary.reason, cure=cure, other=other)
    if lacks_wheel or is_tied:
        return finding._replace(wording=wording)
    bound = Require(provider, boundary.span.specifier)
    return finding._replace(wording=wording).with_options([(bound,), *finding.options])
