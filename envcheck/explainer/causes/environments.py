"""The program ran under another Python than its user meant, or took packages from two."""

from __future__ import annotations

import re
from typing import Iterator, NamedTuple

from envcheck.explainer.causes.guesses import OF_MISMATCH
from envcheck.explainer.causes.owners import owner
from envcheck.explainer.causes.reading import Hit, failure_hit, hits, is_at_import
from envcheck.knowledge.packages import name_map
from envcheck.model.finding import Finding
from envcheck.model.log import Failure
from envcheck.model.remedy import SetVariable
from envcheck.model.text import say
from envcheck.rules.facts import Facts
from envcheck.rules.registry import rule

_SITE = re.compile(
    r"(?P<root>(?:[A-Za-z]:)?/.*?)(?:/local)?(?:/lib(?:64)?(?:/python(?P<minor>[\d.]*)t?)?)?/(?:site|dist)-packages/(?P<top>\w+)",
    re.I,
)
_USER_SITE = re.compile(r"/\.local$|/AppData/Roaming/Python/|/Library/Python/")
_OWN_ENVIRONMENT = re.compile(r"(?i)conda|miniforge|mamba|/envs/|env$|python_embed")
# Installers and tools make these for one job, beside the real environment.
_TEMPORARY = re.compile(r"pip-build-env|/uv/(?:cache/)?(?:builds|archive)-|/tmp/ray/|/\.vscode|/virtualenv/")
_PATH_IN_MESSAGE = re.compile(r"(?:[A-Za-z]:)?[/\\][^\s'\"()]{1,300}-packages[/\\]\w{1,80}")
_LAUNCHER = re.compile(r"(?P<root>.+)/(?:bin|Scripts)/(?P<name>[\w-]+)(?:\.exe/__main__\.py|-script\.py)?")
_PROMPT = r"^\((?P<name>[\w.-]{1,40})\) (?:\[?[\w.-]{1,40}@|PS [A-Z]:|[A-Z]:\\)"


class _PackageFolder(NamedTuple):
    """A folder of packages, and the package that a traceback went through in it."""

    root: str
    minor: str
    top: str

    @property
    def is_users(self) -> bool:
        return _USER_SITE.search(self.root) is not None


def _sites(failure: Failure) -> list[_PackageFolder]:
    """Outermost first, each with its innermost package."""
    named = (path.replace("\\", "/") for path in _PATH_IN_MESSAGE.findall(failure.message))
    matches = filter(None, map(_SITE.match, (*(frame.path for frame in failure.frames), *named)))
    # Debian's own packages are under `python3`, with no minor version.
    sites = (
        _PackageFolder(found["root"], found["minor"] if "." in (found["minor"] or "") else "", found["top"])
        for found in matches
    )
    by_place = {(site.root.lower(), site.minor): site for site in sites if not _TEMPORARY.search(site.root)}
    return list(by_place.values())


def _mixed(facts: Facts, failure: Failure, sites: list[_PackageFolder]) -> Finding | None:
    hit, minors = failure_hit(facts.snapshot.log, failure), [site for site in sites if site.minor]
    other = next((site for site in minors if site.minor != minors[0].minor), None)
    if other:
        wording = say("environments.two-pythons", one=minors[0].minor, other=other.minor, root=other.root)
        packages = tuple(filter(None, [owner(facts, other.top)]))
        return Finding("error", packages, wording, quote=hit.quoted_as("exact"), explains=True)
    own = [site for site in sites if _OWN_ENVIRONMENT.search(site.root) and not site.is_users]
    stray = next((site for site in sites if site.is_users), None) or next(
        (s for s in sites if own and s != own[0]), None
    )
    if not (own and stray):
        return None
    key = "environments.user-site" if stray.is_users else "environments.two-environments"
    name = owner(facts, stray.top)
    return Finding(
        "warning",
        (name,) if name else (),
        say(key, name=name or stray.top, root=stray.root, environment=own[0].root),
        remedies=(SetVariable("PYTHONNOUSERSITE", "1"),) if stray.is_users else (),
        quote=hit.quoted_as("circumstance"),
        explains=True,
    )


def _two_copies(facts: Facts, failure: Failure) -> Finding | None:
    """A script of a clone that imports the release from the index."""
    installed = {frame.package for frame in failure.frames if frame.place == "site"}
    top = next((f.package for f in failure.frames if f.place == "checkout" and f.package.lower() in installed), "")
    if not top:
        return None
    name, hit = owner(facts, top), failure_hit(facts.snapshot.log, failure)
    wording = say("environments.two-copies", name=name)
    return Finding("warning", (name,), wording, quote=hit.quoted_as("circumstance", order=-1), explains=True)


def _is_of(environment: str, path: str) -> bool:
    return f"/{environment.lower()}/" in f"{path.lower()}/"


def _active(facts: Facts, before: int) -> str:
    """The environment that the last prompt before a place shows. conda's `base` has no folder of that name."""
    names = [hit.groups["name"] for hit in hits(facts, _PROMPT) if hit.offset < before]
    return names[-1] if names and names[-1] != "base" else ""


def _other_python(facts: Facts, failure: Failure, hit: Hit) -> Finding | None:
    """A command's first line names the Python that installed it, whatever environment is active."""
    log, active = facts.snapshot.log, _active(facts, failure.start)
    starts = (frame.path for other in log.failures for frame in other.frames[:3] if frame.place != "site")
    launcher = next(filter(None, map(_LAUNCHER.fullmatch, starts)), None)
    roots = [launcher["root"]] if launcher else [site.root for site in _sites(failure) if not site.is_users][:1]
    if not roots:
        return None
    is_outside = bool(active) and not _is_of(active, roots[0]) and not roots[0].endswith("env")
    quote = hit.quoted_as("circumstance", order=-1)
    if not launcher:
        wording = say("environments.other-python", active=active, root=roots[0])
        return Finding("warning", (), wording, quote=quote, explains=True) if is_outside else None
    module = name_map(facts.matrices, "command-modules").get(launcher["name"])
    # A launcher runs the user's code, which the user's environment was made for. Any other command has its own needs.
    is_stray = module and failure.kind == "ModuleNotFoundError" and roots[0].endswith("/.local")
    if not (is_outside or is_stray):
        return None
    key = "environments.launcher" if module else "environments.command"
    wording = say(key, name=launcher["name"], module=module, path=launcher.group())
    return Finding("warning", (), wording, quote=quote, explains=True)


def _stale_command(failure: Failure, hit: Hit) -> Finding | None:
    """A command's script holds one import, of its own package, and that import itself failed."""
    launcher = _LAUNCHER.fullmatch(failure.frames[-1].path) if failure.frames else None
    if not (launcher and failure.kind == "ModuleNotFoundError" and failure.frames[-1].code.startswith("from ")):
        return None
    wording = say("environments.stale-command", name=launcher["name"], path=launcher.group())
    return Finding("warning", (), wording, quote=hit.quoted_as("circumstance", order=1), explains=True)


def _is_of_imports(failure: Failure) -> bool:
    is_lack = failure.kind in ("ImportError", "ModuleNotFoundError") or failure.message.startswith("module '")
    return is_lack or (failure.kind in OF_MISMATCH and is_at_import(failure.frames))


@rule("log-other-python", "install", needs=("log",), rank=73)
def log_other_python(facts: Facts) -> Iterator[Finding]:
    log = facts.snapshot.log
    failures = [failure for failure in log.failures if _is_of_imports(failure)] if log.build is None else []
    for failure in failures[-4:]:
        hit = failure_hit(log, failure)
        finding = _other_python(facts, failure, hit) or _mixed(facts, failure, _sites(failure))
        finding = finding or _stale_command(failure, hit)
        if finding:
            yield finding
    yield from filter(
        None, (_two_copies(facts, failure) for failure in log.failures[-4:] if failure.kind in OF_MISMATCH)
    )
