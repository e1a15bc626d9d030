"""What the history of releases says of a name that a log shows a module to lack."""

from __future__ import annotations

import difflib

from envcheck.explainer.causes.reading import with_hint
from envcheck.formats.versions import in_range
from envcheck.knowledge.history import LibraryHistory, Lifetime
from envcheck.knowledge.modules import distribution_for
from envcheck.model.finding import Finding
from envcheck.model.remedy import Reinstall, Require
from envcheck.model.text import say
from envcheck.rules.boundaries import Boundary
from envcheck.rules.facts import Facts


def _plain(name: str) -> str:
    return name.replace("_", "").lower()


def _is_slip(one: str, other: str) -> bool:
    """Whether two names differ by case, or by one letter that is not part of a version such as Qwen3 or V2."""
    one, other = _plain(one), _plain(other)
    changes = [line[2] for line in difflib.ndiff(one, other) if line[0] in "+-"]
    return not changes or (len(one) > 7 and len(changes) <= 2 and len({*changes}) == 1 and changes[0].isalpha())


def _values(facts: Facts, history: LibraryHistory, module: str, name: str) -> dict[str, str]:
    ends = {"oldest": history.read[0], "newest": history.read[-1]}
    return {"provider": history.package, "version": facts.version(history.package), "name": f"{module}.{name}", **ends}


def _is_in_use(facts: Facts, history: LibraryHistory, module: str, name: str) -> bool:
    found = history.of_name(module, name)
    return bool(found and found.is_shown_in(facts.version(history.package) or history.read[-1]))


def misspelt(facts: Facts, finding: Finding, history: LibraryHistory, module: str, name: str) -> Finding | None:
    """The finding, where the history has no such name, and this release has one that is all but the same."""
    if name[0] == "_":
        return None
    spellings = {_plain(near): near for near in history.names_in(module) if near[0] != "_"}
    for near in map(spellings.__getitem__, difflib.get_close_matches(_plain(name), spellings)):
        if _is_slip(name, near) and _is_in_use(facts, history, module, near):
            wording = say("history.misnamed", meant=f"{module}.{near}", **_values(facts, history, module, name))
            # Another release of the calling package may mend its slip.
            if len(finding.packages) > 1:
                return finding._replace(wording=wording)
            return finding._replace(wording=wording, severity="note", remedies=())
    return None


def _never(facts: Facts, finding: Finding, history: LibraryHistory, module: str, name: str) -> Finding:
    """With the module of this release that has the name, if one does."""
    values = _values(facts, history, module, name)
    homes = (home for home in sorted(history.subjects_with(name), key=len) if "(" not in home and "._" not in home)
    home = next((home for home in homes if _is_in_use(facts, history, home, name)), "")
    wording = say("history.misnamed", meant=f"{home}.{name}", **values) if home else say("history.never", **values)
    return finding._replace(wording=wording)


def _needed(facts: Facts, guards: list[str] | None) -> tuple[str, ...]:
    """The distributions among the guards that are not known to be installed."""
    names = {distribution_for(facts.matrices, guard) for guard in guards or ()}
    return tuple(sorted(name for name in names if name and name not in facts.installed))


def _last_of(found: Lifetime, releases: int) -> str:
    return found.history.read[releases.bit_length() - 1]


def with_needs(facts: Facts, finding: Finding, found: Lifetime, boundary: Boundary) -> Finding:
    """The finding, with the optional packages that the name needs even in a release that has it."""
    needed = _needed(facts, found.guards(_last_of(found, boundary.span.releases)))
    return with_hint(finding, say("history.also-needs", packages=needed) if needed else "")


def _conditional(facts: Facts, finding: Finding, guards: list[str], values: dict[str, str]) -> Finding:
    """For a name that the release's source shows, but not for certain."""
    values = {**values, "package": "{provider} {version}".format(**values).strip()}
    if needed := _needed(facts, guards):
        return finding._replace(
            wording=say("history.optional", packages=needed, **values),
            packages=tuple(dict.fromkeys((*needed, *finding.packages))),
            remedies=tuple(map(Require, needed)),
            alternatives=tuple(filter(None, [finding.remedies])),
        )
    if guards:
        return finding._replace(wording=say("history.guarded", guards=tuple(f"`{item}`" for item in guards), **values))
    return finding._replace(wording=say("history.unsettled", **values))


def unbounded(facts: Facts, finding: Finding, found: Lifetime, module: str, name: str) -> Finding:
    """The finding, where no other release is known to have what this one lacks."""
    provider, read = found.history.package, found.history.read
    version, values = facts.version(provider), _values(facts, found.history, module, name)
    if version and not found.history.around(version):
        if found.is_shown_in(read[-1]) and in_range(version, f">{read[-1]}"):
            return finding._replace(wording=say("history.past-the-end", **values))
        if found.is_shown_in(read[0]) and in_range(version, f"<{read[0]}"):
            return finding._replace(wording=say("history.before-the-start", **values))
        return finding
    if not found.releases and found.doubts:
        return finding
    if not found.releases:
        slip = misspelt(facts, finding, found.history, module, name)
        return slip or _never(facts, finding, found.history, module, name)
    release = version or _last_of(found, found.releases)
    if found.is_shown_in(release) and (guards := found.guards(release)) is not None:
        return _conditional(facts, finding, guards, values)
    if not version:
        first = found.spans[-1].came or read[0]
        return finding._replace(wording=say("history.always", first=first, **values))
    if not found.is_in(version):
        return finding
    finding = finding._replace(wording=say("history.has-it", **values))
    if facts.snapshot.origin == "log":
        return finding
    return finding._replace(remedies=(Reinstall(provider),), alternatives=tuple(filter(None, [finding.remedies])))
