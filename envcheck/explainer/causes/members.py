"""Finds in the history of releases the attribute or keyword that an error names, though it names no module."""

from __future__ import annotations

import re
from typing import Iterable, Iterator, NamedTuple

from envcheck.explainer.causes.library_classes import (
    LibraryClass,
    classes_named,
    foreign_bases,
    is_common,
    is_in_log,
    likely_bases,
    usual_history,
)
from envcheck.explainer.causes.owners import caller, frame_owner, owner
from envcheck.explainer.causes.reading import Hit
from envcheck.knowledge.history import LOADER, LibraryHistory, Lifetime, history
from envcheck.knowledge.names import module_of_family
from envcheck.model.log import Frame
from envcheck.model.text import Message, say
from envcheck.rules.boundaries import Boundary, before_it_came, where_it_is
from envcheck.rules.facts import Facts

_CONSTRUCTION = re.compile(r"(?:^|[ =(.])([A-Z]\w*)\(")


class _ClassPart(NamedTuple):
    # Empty where the error does not name it, as before Python 3.10.
    owner: str
    # As the history spells it: `attribute`, `method(keyword` or `(keyword`. A count may stand for the keyword.
    key: str

    @property
    def method(self) -> str:
        return self.key.partition("(")[0] if self.keyword else ""

    @property
    def keyword(self) -> str:
        return self.key.partition("(")[2]

    @property
    def words(self) -> Message:
        if not self.keyword:
            return f"`{self.owner}.{self.key}`"
        key = "history.positional" if self.keyword.isdigit() else "history.keyword"
        return say(key, name=self.keyword, callee=".".join(filter(None, (self.owner, self.method))))


def constructed(hit: Hit) -> str:
    """The class that the last lines of code call."""
    calls = (_CONSTRUCTION.search(frame.code) for frame in hit.frames[:-4:-1])
    return next((call[1] for call in calls if call), "")


def _lifetimes(classes: Iterable[LibraryClass], key: str) -> Iterator[tuple[_ClassPart, Lifetime]]:
    for library, name in classes:
        if found := library.of_member(name, key):
            yield _ClassPart(name, key), found


def _member(hit: Hit) -> _ClassPart | None:
    path, groups = hit.groups["callee"].split("."), hit.groups
    name = groups.get("name") or groups.get("wanted") or groups.get("given")
    if not name or "<locals>" in path or "multiple values" in hit.line:
        return None
    if "has no attribute" in hit.line:
        return _ClassPart(path[-1], name)
    method = "" if path[-1] == "__init__" else path[-1]
    holder = path[-2] if path[1:] else "" if method else constructed(hit)
    return _ClassPart(holder, f"{method}({name}")


def _is_surely_of(facts: Facts, hit: Hit, own: LibraryClass, member: _ClassPart, calling: str) -> bool:
    """Whether the class is the library's, and not another of the same name."""
    if not is_common(facts, own.name) or is_in_log(facts, own.history):
        return True
    if member.keyword.isdigit():
        return False
    if member.method or own.history.package in facts.installed or (member.keyword and (calling or not hit.frames)):
        return True
    # Some library is blamed for such a class anyway.
    is_interface = member.keyword or "type object" in hit.line
    return usual_history(facts, own.name) is not None and bool(is_interface or not hit.frames)


def _in_own_class(facts: Facts, hit: Hit, member: _ClassPart, calling: str) -> Boundary | None:
    """A library's class or function is asked for what it does not have."""
    # A name that stands alone is a function's, or else a method's.
    member = member if member.owner or not member.method else _ClassPart(member.method, f"({member.keyword}")
    for own in classes_named(facts, hit, member.owner):
        # A refused method is named with the class that holds it, so it is no base's.
        for there, found in _lifetimes((own, *(() if member.method else foreign_bases(facts, own))), member.key):
            # A library has the attributes that its own code reads.
            if calling == found.history.package and not member.keyword:
                return None
            if _is_surely_of(facts, hit, own, member, calling):
                return (before_it_came if "wanted" in hit.groups else where_it_is)(facts, found, there.words)
    return None


def _lacks_new_attribute(facts: Facts, base: _ClassPart, found: Lifetime, frame: Frame) -> Boundary | None:
    """A base reads an attribute that its subclass fails to have, as it has since both that and the reader came."""
    reader = _ClassPart(base.owner, frame.function)
    pairs = ((found, base), (found.history.of_member(*reader), reader))
    boundaries = (before_it_came(facts, item, member.words) for item, member in pairs if item)
    return max(filter(None, boundaries), key=lambda boundary: boundary.span.releases, default=None)


def _in_subclass(facts: Facts, hit: Hit, member: _ClassPart, frame: Frame) -> Boundary | None:
    """A class that no library has stands on one that has lost something, or has begun to expect something."""
    # Any method may be given a wrong number of arguments, so a count tells nothing without its class.
    if member.keyword.isdigit() and not member.owner:
        return None
    if not member.method and classes_named(facts, hit, member.owner):
        return None
    for base, found in _lifetimes(likely_bases(facts, hit, member.owner), member.key):
        package, is_required = found.history.package, "wanted" in hit.groups
        is_library_calling = frame_owner(facts, frame) == package
        if is_library_calling and not member.keyword:
            is_models = module_of_family(facts.matrices, member.owner) or "remote" in (f.place for f in hit.frames)
            is_subclass = is_models or f"self.{member.key}" in frame.code
            return _lacks_new_attribute(facts, base, found, frame) if is_subclass else None
        # Since Python 3.10 a refused call names the class that holds the method, which is then an override.
        if (member.method and member.owner) or is_library_calling or found.is_in(facts.version(package)):
            boundary = (where_it_is if is_required else before_it_came)(facts, found, base.words)
        else:
            boundary = None if is_required else where_it_is(facts, found, base.words)
        # Without a version, a subclass that lacks something new may be too old as well as too new.
        return boundary if boundary and (boundary.provider_is != "older" or facts.version(package)) else None
    return None


def _loaders(facts: Facts, hit: Hit, member: _ClassPart) -> Iterator[tuple[LibraryHistory | None, str]]:
    """The functions of libraries that the call came through, innermost first. A model is built by `from_pretrained`."""
    for frame in reversed(hit.frames):
        if frame.package and LOADER.match(frame.function):
            yield history(frame_owner(facts, frame)), frame.function
    family = module_of_family(facts.matrices, member.owner)
    if family and not (hit.frames or member.method):
        yield history(owner(facts, family)), "from_pretrained"


def _through_loader(facts: Facts, hit: Hit, member: _ClassPart) -> Boundary | None:
    """A loader passes on the keywords that it does not know, so the one that is refused may have been meant for it."""
    for library, function in _loaders(facts, hit, member):
        if library is None:
            continue
        bases = (base.name for base in likely_bases(facts, hit, member.owner) if base.history is library)
        methods = (_ClassPart(name, f"{function}({member.keyword}") for name in (member.owner, *bases))
        for asked in (_ClassPart(function, f"({member.keyword}"), *methods):
            if found := library.of_member(asked.owner, f"{asked.key}=") or library.of_member(*asked):
                return where_it_is(facts, found, asked.words)
    return None


def _in_closure(facts: Facts, hit: Hit, calling: str) -> Boundary | None:
    """A function that a library's class makes at run time has no history. The methods that it replaced have."""
    library, keyword = usual_history(facts, hit.groups["callee"].partition(".")[0]), hit.groups["name"]
    found = library.of_keyword(keyword) if library and calling != library.package else None
    return where_it_is(facts, found, say("history.any-keyword", name=keyword)) if found else None


def member_boundary(facts: Facts, hit: Hit) -> Boundary | None:
    """For a refused call or a missing attribute."""
    frame = caller(facts, hit.frames) or Frame("")
    calling, is_unexpected = frame_owner(facts, frame), "nexpected keyword" in hit.line
    member = _member(hit)
    if member is None:
        return _in_closure(facts, hit, calling) if is_unexpected else None
    boundary = _in_own_class(facts, hit, member, calling) or _in_subclass(facts, hit, member, frame)
    return boundary or (_through_loader(facts, hit, member) if is_unexpected else None)
