"""`No module named`: a package that is not installed, or that Python no longer has."""

from __future__ import annotations

from typing import Iterator

from envcheck.explainer.causes.builds import is_in_build, missing_from_build
from envcheck.explainer.causes.interfaces import absent_name, python_mismatch
from envcheck.explainer.causes.machine import platform_of
from envcheck.explainer.causes.owners import (
    caller,
    described,
    described_code,
    frame_owner,
    import_proof,
    is_namespace,
    known_owner,
    module_at,
    owner,
    owners_of,
)
from envcheck.explainer.causes.reading import DOTTED, Hit, hits, with_hint
from envcheck.explainer.causes.wheels import route_to
from envcheck.formats.requirements import Requirement, extras_named, parse_requirement
from envcheck.formats.versions import normalise_name
from envcheck.knowledge.breaks import BREAKS, ranged
from envcheck.knowledge.history import lifetime
from envcheck.knowledge.install_needs import install_route
from envcheck.knowledge.modules import distribution_for
from envcheck.knowledge.names import stdlib_change
from envcheck.knowledge.packages import name_list, name_map
from envcheck.model.finding import Finding, Severity, Subject
from envcheck.model.remedy import Require
from envcheck.model.text import Text, say
from envcheck.rules.facts import Facts
from envcheck.rules.registry import rule

_NO_MODULE = rf"""No module named \\?['"`]?(?P<module>{DOTTED})"""
_NO_EXTENSION = (
    rf"cannot import name '(?P<name>_C|_ext|\w{{1,40}}_(?:cuda|ext))' from (?:partially initialized module )?"
    rf"'(?P<module>{DOTTED})'[^/\\\n]{{0,50}} \((?P<path>[^()]{{1,400}})\)"
)
_NO_METADATA = (
    r"PackageNotFoundError: (?P<name>[A-Za-z][\w.-]{0,80}\w)$",
    r"No package metadata was found for (?:The ')?(?P<name>[A-Za-z][\w.-]{0,80}\w)",
    r"The '(?P<name>[A-Za-z][\w.-]{0,80})[^']{0,60}' distribution was not found",
)


def _declared(facts: Facts, hit: Hit, module: str) -> tuple[Requirement, Text] | None:
    """What a package in the traceback declares for this module, under any extra."""
    names = (normalise_name(module), distribution_for(facts.matrices, module))
    for user in owners_of(facts, hit.frames):
        for line in facts.installed[user].requires if user in facts.installed else ():
            requirement = parse_requirement(line)
            if requirement and requirement.name in names:
                dependent = user + "".join(f"[{extra}]" for extra in extras_named(line)[:1])
                values = {"dependent": dependent, "version": facts.version(user), "requirement": str(requirement)}
                return requirement, say("requirements.declares", **values)
    return None


def _releases_with(facts: Facts, name: str, module: str) -> str:
    """The releases that still ship a module, where a known break says that later ones do not."""
    for row in facts.matrices.rows(BREAKS):
        if f"No module named '{module}'" in row.error:
            for fix in map(ranged, row.fixes):
                if fix.name == name == ranged(row.provider).name:
                    return fix.specifier
    return ""


def _is_local(facts: Facts, hit: Hit, module: str) -> bool:
    frame = caller(facts, hit.frames)
    is_own_code = frame is None or frame.place in ("user", "checkout")
    return is_own_code and (
        module in name_list(facts.matrices, "project-folders")
        or any(f"/{module}/" in frame.path for frame in hit.frames)
    )


def _not_installed(facts: Facts, hit: Hit, module: str) -> Finding:
    frame = caller(facts, hit.frames)
    user = frame_owner(facts, frame)
    who = described_code(facts, frame, user, say("imports.the-program"))
    declared = _declared(facts, hit, module)
    name = declared[0].name if declared else distribution_for(facts.matrices, module)
    packages = tuple(filter(None, (name or owner(facts, module), user)))
    values = {"module": module, "user": who}
    severity: Severity = "error"
    remedies: tuple[Require, ...] = ()
    proof = ""
    is_there = module in facts.providers or (
        facts.snapshot.origin == "log" and normalise_name(module) in facts.installed
    )
    if is_there:
        wording = say("imports.elsewhere", package=described(facts, known_owner(facts, module)), **values)
        # On a live machine it may just have been installed.
        severity = "note" if facts.snapshot.origin != "log" else "warning"
        packages = (known_owner(facts, module), *packages)
    elif not name:
        wording = say("imports.own-module" if _is_local(facts, hit, module) else "imports.unreviewed", **values)
        severity = "note" if module in name_list(facts.matrices, "project-folders") else "warning"
    else:
        specifier = _releases_with(facts, name, module) or (declared[0].specifier if declared else "")
        key = "imports.optional" if hit.is_quiet else "imports.not-installed"
        wording = say(key, requirement=name + specifier, **values)
        remedies, proof = (Require(name, specifier),), import_proof(facts, hit.frames)
    route = install_route(facts.matrices, packages[0]) if packages and severity != "note" else None
    is_elsewhere = route and route.platforms and platform_of(facts) not in ("", *route.platforms)
    if route and (is_elsewhere or not (name or is_there)):
        wording, remedies = say("imports.by-route", route=route_to(facts, packages[0]), **values), ()
    finding = Finding(
        "note" if hit.is_quiet else severity,
        packages,
        wording,
        declared[1:] if declared else (),
        remedies,
        subjects=(Subject("module", module),),
        quote=hit.quote,
        explains=not hit.is_quiet,
        proof=proof,
    )
    is_project = remedies and not hit.is_quiet and frame and frame.place != "site" and len(hit.frames) > 1
    return with_hint(finding, say("imports.project-requirements")) if is_project else finding


def _is_compiled(facts: Facts, module: str) -> bool:
    is_listed = module in name_map(facts.matrices, "extension-owners")
    return is_listed or (module.endswith(("_cuda", "_C")) and not distribution_for(facts.matrices, module))


def _not_built(facts: Facts, hit: Hit, module: str) -> Finding:
    """No index has an extension module under its own name: it is built from the source of its project."""
    name = name_map(facts.matrices, "extension-owners").get(module, "")
    wording = say("imports.not-built", module=module, route=route_to(facts, name) or say("imports.build-it"))
    severity: Severity = "note" if hit.is_quiet else "error"
    packages = (name,) if name else ()
    return Finding(severity, packages, wording, quote=hit.quote, explains=not hit.is_quiet, area="install")


def _is_hidden_folder(facts: Facts, hit: Hit, parent: str, module: str) -> bool:
    """A folder without `__init__.py` loses to an installed package of its name, even from the script's own folder."""
    frame = caller(facts, hit.frames)
    if parent not in name_list(facts.matrices, "folders-named-as-packages") or frame is None or frame.place == "site":
        return False
    found = lifetime(module)
    return found is not None and not found.releases


def _missing_module(facts: Facts, hit: Hit) -> Finding | None:
    module = hit.groups["module"]
    parent, _, leaf = module.rpartition(".")
    change = stdlib_change(facts.matrices, module) or stdlib_change(facts.matrices, module.partition(".")[0])
    if change:
        return python_mismatch(facts, hit, module, change)
    if module in name_list(facts.matrices, "posix-only"):
        users = tuple(owners_of(facts, hit.frames)[:1])
        wording = say("imports.posix-only", module=module)
        return Finding(hit.severity, users, wording, quote=hit.quote, explains=True, area="system")
    if not parent and is_in_build(facts, hit):
        return missing_from_build(facts, hit, module)
    if not parent and _is_compiled(facts, module):
        return _not_built(facts, hit, module)
    if _is_hidden_folder(facts, hit, parent, module):
        wording = say("imports.hidden-folder", module=module, folder=parent, name=owner(facts, parent))
        return Finding("warning", (owner(facts, parent),), wording, quote=hit.quote, explains=True, area="install")
    # Python names the first part of a path that is missing, so the rest is there.
    if parent and not is_namespace(facts, parent):
        top = parent.partition(".")[0]
        if known_owner(facts, top) or not _is_local(facts, hit, top):
            return absent_name(facts, hit, parent, leaf, is_module=True)
        return _not_installed(facts, hit, top)
    return _not_installed(facts, hit, module)


@rule("log-missing-module", "packages", needs=("log",), rank=75, topic="imports")
def log_missing_module(facts: Facts) -> Iterator[Finding]:
    yield from filter(None, (_missing_module(facts, hit) for hit in hits(facts, _NO_MODULE)))
    for hit in hits(facts, _NO_EXTENSION):
        if not module_at(hit.groups["path"]) and not known_owner(facts, hit.groups["module"]):
            yield _not_built(facts, hit, "{module}.{name}".format(**hit.groups))
    for hit in hits(facts, *_NO_METADATA):
        name = normalise_name(hit.groups["name"])
        is_reviewed = distribution_for(facts.matrices, name.replace("-", "_")) == name
        if facts.snapshot.origin == "log" or name not in facts.installed:
            yield Finding(
                "note" if hit.is_quiet else "error",
                (name, *owners_of(facts, hit.frames)[:1]),
                say("imports.no-metadata", name=name),
                quote=hit.quote,
                remedies=(Require(name),) if is_reviewed else (),
                explains=not hit.is_quiet,
            )
