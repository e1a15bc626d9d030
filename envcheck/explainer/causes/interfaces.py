"""One package asks another for a name or an argument that its release does not have."""

from __future__ import annotations

import itertools
import re
from typing import Iterator, NamedTuple

from envcheck.explainer.causes.absent_names import misspelt, unbounded, with_needs
from envcheck.explainer.causes.guesses import with_search
from envcheck.explainer.causes.library_classes import is_applications_own
from envcheck.explainer.causes.members import constructed, member_boundary
from envcheck.explainer.causes.owners import (
    caller,
    described,
    described_code,
    frame_owner,
    import_proof,
    is_importable,
    known_owner,
    module_at,
    owner,
)
from envcheck.explainer.causes.reading import DOTTED, Hit, hits
from envcheck.knowledge.history import history, lifetime
from envcheck.knowledge.modules import distribution_for
from envcheck.knowledge.names import StdlibChange, module_defining, module_of_family, stdlib_change, well_known
from envcheck.model.finding import Finding, Subject
from envcheck.model.log import Frame
from envcheck.model.remedy import FindRelease, Reinstall, Remedy, Require
from envcheck.model.text import Message, Text, say
from envcheck.rules.ages import Verdict, compare
from envcheck.rules.boundaries import Boundary, for_name, with_boundary
from envcheck.rules.facts import Facts
from envcheck.rules.registry import rule

_Q = r"""\\?['"`]?"""
_NAME = r"(?P<name>[A-Za-z_]\w{0,80})"
_CANNOT_IMPORT = (
    rf"cannot import name {_Q}{_NAME}{_Q}"
    rf"(?: from (?P<partial>partially initialized module )?{_Q}(?P<module>{DOTTED}){_Q}"
    r"(?: \(most likely due to a circular import\))?(?: \((?P<path>[^()]{1,400})\))?)?"
)
_MODULE_LACKS = (
    rf"(?P<partial>partially initialized )?[Mm]odule {_Q}(?P<module>{DOTTED}){_Q}(?: from '[^']{{1,400}}')?"
    rf" has no attribute {_Q}{_NAME}"
)
# What a module's `__getattr__` says of a name that it has given up, as pydantic's does.
_GIVEN_UP = rf"Error: {_Q}(?:[\w.]{{1,80}}[.:])?{_NAME}{_Q} has been (?:re)?moved"
_OBJECT_LACKS = (
    rf"(?:object |Error: |(?<=')){_Q}(?P<callee>[A-Z]\w{{1,80}}){_Q}(?: object)? has no attribute {_Q}{_NAME}"
)
_CALLEE = r"(?P<callee>[\w.<>]{1,160})\(\)"
_REFUSED = (
    rf"{_CALLEE} got (?:an unexpected keyword|multiple values for(?: keyword)?) argument {_Q}{_NAME}",
    rf"{_CALLEE} missing \d{{1,2}} required (?:positional|keyword-only) arguments?: {_Q}(?P<wanted>\w{{1,80}})",
    rf"{_CALLEE} takes (?:from \d{{1,2}} to )?\d{{1,2}} positional arguments? but (?P<given>\d{{0,2}})",
)
# msgspec's, which vllm's parameters are built on.
_REFUSED_UNNAMED = rf"TypeError: Unexpected keyword argument {_Q}{_NAME}"
_COMPILED = re.compile(r"_C|_\w*(?:ext|ops|kernels?|cuda|core|lib|backend)|\w+_(?:cuda|ext|C)")


class _Lack(NamedTuple):
    """The name or keyword that the provider does not have, where the error gives one, and the words for that."""

    name: str
    words: Text


def _no_name(name: str) -> _Lack:
    return _Lack(name, say("interfaces.no-name", name=name))


def _who(facts: Facts, frame: Frame | None, user: str) -> Message:
    return described_code(facts, frame, user, say("diagnosis.calling-code"))


def _search(facts: Facts, user: str, provider: str) -> tuple[Remedy, ...]:
    """Code that is no distribution's has no other releases, which leaves those of the provider."""
    if provider not in facts.installed or facts.snapshot.origin == "log":
        return ()
    return (FindRelease(user if user in facts.installed else provider, provider),)


def _mismatch(
    facts: Facts,
    hit: Hit,
    provider: str,
    lack: _Lack,
    proof: str,
    frame: Frame | None,
    boundary: Boundary | None = None,
) -> Finding:
    user = frame_owner(facts, frame)
    # transformers and diffusers import lazily, and name the module only in their message.
    lazy = re.match(r"Failed to import (\w{1,80})\.", hit.failure.message) if hit.failure else None
    if lazy and owner(facts, lazy[1]) != provider:
        user, frame = owner(facts, lazy[1]), None
    user = "" if user == provider else user
    verdict = compare(facts, user, provider) if user else Verdict()
    if frame and frame.place == "remote":
        key = "interfaces.model-code"
    elif user:
        key = f"interfaces.provider-{verdict.provider_is}"
    else:
        key = "interfaces.own-code"
        frame = frame if frame and not frame.package else None
    who, is_model = _who(facts, frame, user), key == "interfaces.model-code"
    values = {"lack": lack.words, "who": who, "user": user, "provider": provider}
    finding = Finding(
        # An application's own call may simply be wrong.
        hit.severity if user or is_model or boundary else "warning",
        tuple(filter(None, (provider, user))),
        say(key, package=described(facts, provider), **values),
        (verdict.reason,) if verdict.reason and not boundary else (),
        subjects=(Subject("name", lack.name),),
        quote=hit.quote,
        remedies=_search(facts, user, provider) if proof else (),
        explains=True,
        proof=proof,
        id="log-api-mismatch",
    )
    return with_boundary(facts, finding, boundary, who, user, is_model) if boundary else finding


def _inconsistent(facts: Facts, hit: Hit, module: str, name: str) -> Finding:
    provider = owner(facts, module)
    is_compiled = _COMPILED.fullmatch(name)
    key = "interfaces.not-compiled" if is_compiled else "interfaces.mixed-files"
    finding = Finding(
        hit.severity,
        (provider,),
        say(key, package=described(facts, provider), provider=provider, name=f"{module}.{name}"),
        quote=hit.quote,
        remedies=(Reinstall(provider),) if provider in facts.installed else (),
        explains=True,
        proof=import_proof(facts, hit.frames),
        id="log-api-mismatch",
        area="install",
    )
    # Where a clean copy fails too, the release was published without the part.
    own_frames = [frame for frame in hit.frames if frame_owner(facts, frame) == provider]
    return finding if is_compiled else with_search(facts, finding, own_frames)


def python_mismatch(facts: Facts, hit: Hit, name: str, change: StdlibChange) -> Finding:
    frame = caller(facts, hit.frames)
    user = frame_owner(facts, frame)
    stand_in = distribution_for(facts.matrices, name) if change.removed else ""
    key = "interfaces.python-" + ("added" if change.added else "replaced" if stand_in else "removed")
    values = {"name": name, "version": change.added or change.removed, "stand_in": stand_in}
    proof = import_proof(facts, hit.frames)
    search = _search(facts, user, user) if proof else ()
    return Finding(
        hit.severity,
        tuple(filter(None, (stand_in, user))),
        say(key, who=_who(facts, frame, user), user=user or say("diagnosis.calling-code"), **values),
        quote=hit.quote,
        remedies=(Require(stand_in),) if stand_in else search,
        explains=True,
        proof=proof,
        id="log-api-mismatch",
    )


def _is_own_cycle(facts: Facts, hit: Hit, top: str) -> bool:
    """Every file of a circular import is the application's, so no install has a part in it."""
    is_installed = module_at(hit.groups.get("path", "")) or any(frame.place == "site" for frame in hit.frames[-2:])
    return bool(hit.frames) and not is_installed and not known_owner(facts, top)


def absent_name(facts: Facts, hit: Hit, module: str, name: str, is_module: bool = False) -> Finding | None:
    """The finding for a name that a module lacks; None where the module is not a package's."""
    change = stdlib_change(facts.matrices, f"{module}.{name}")
    if change:
        return python_mismatch(facts, hit, f"{module}.{name}", change)
    top, frame = module.partition(".")[0], caller(facts, hit.frames)
    in_site = module_at(hit.groups.get("path", "")) or any(frame.package == top for frame in hit.frames)
    provider = owner(facts, module)
    if not provider or not (
        in_site or is_module or known_owner(facts, module) or provider in well_known(facts.matrices)
    ):
        return None
    if hit.is_quiet and is_module and not _COMPILED.fullmatch(name):
        wording = say("imports.optional-part", module=f"{module}.{name}")
        return Finding("note", (provider,), wording, quote=hit.quote)
    is_wrapped = hit.failure is not None and hit.failure.message.startswith("Failed to import ")
    is_own = frame_owner(facts, frame) == provider and not is_wrapped
    if hit.groups.get("partial") and _is_own_cycle(facts, hit, top):
        return Finding("note", (), say("interfaces.own-cycle", module=module), quote=hit.quote, explains=True)
    if is_own or hit.groups.get("partial") or (is_module and _COMPILED.fullmatch(name)):
        return _inconsistent(facts, hit, module, name)
    proof = import_proof(facts, hit.frames) if frame and frame.package and frame.function == "<module>" else ""
    if not proof and is_importable(facts, f"{module}.{name}"):
        proof = f"import {module}.{name}" if is_module else f"from {module} import {name}"
    asked = (f"{module}.{name}", "") if is_module else (module, name)
    # A fork may ship the same modules under another name.
    library = history(provider)
    found = lifetime(*asked)
    found = found if found and found.history is library else None
    boundary = for_name(facts, found, *asked) if found else None
    finding = _mismatch(facts, hit, provider, _no_name(f"{module}.{name}"), proof, frame, boundary)
    if found and boundary:
        return with_needs(facts, finding, found, boundary)
    if found:
        return unbounded(facts, finding, found, module, name)
    # A top-level module lists all the names that it spells out, though it may make others.
    is_listed = not (is_module or "." in module)
    return (misspelt(facts, finding, library, module, name) if library and is_listed else None) or finding


def _import_target(hit: Hit) -> str:
    """The module that was asked. Before 3.7, only the line of code names it."""
    source = re.match(rf"from ({DOTTED}) import", hit.frames[-1].code) if hit.frames else None
    parts = (hit.groups["module"] or (source[1] if source else "")).split(".")
    # `requests.packages.urllib3` is urllib3 itself, as its path shows.
    real_top = module_at(hit.groups.get("path", "")).partition(".")[0]
    return ".".join(parts[parts.index(real_top) :] if real_top in parts else parts)


def _signature_proof(facts: Facts, hit: Hit) -> str:
    module, _, path = (hit.failure.callee if hit.failure else "").partition(":")
    name = hit.groups.get("name") or hit.groups.get("wanted")
    if not (name and path and is_importable(facts, f"{module}.{path}.{name}")):
        return ""
    if "has no attribute" in hit.line:
        # An attribute that is set on instances cannot be seen on the class, so look for it in the class's source.
        sources = (
            f"[inspect.getsource(c) for c in {module}.{path}.__mro__ if c.__module__ not in ('builtins', 'typing')]"
        )
        return f"import inspect, re, {module}\nassert re.search(r'(def |self[.]){name}\\b', ''.join({sources}))"
    start = f"import inspect, {module}\ntaken = inspect.signature({module}.{path}).parameters\n"
    if "wanted" in hit.groups:
        return start + f"assert '{name}' not in taken or taken['{name}'].default is not inspect.Parameter.empty"
    return start + f"assert '{name}' in taken" if "unexpected" in hit.line else ""


def _refused_call(facts: Facts, hit: Hit, lack: _Lack) -> Finding | None:
    """For a call or an attribute, whose other side is known only by the name of its class or function."""
    frame, subject = caller(facts, hit.frames), hit.groups["callee"].partition(".")[0]
    # Wrappers pass their arguments on; the call was written further out.
    passing_on = [item for item in hit.frames if not re.search(r"\*\*\w*kwargs\)$", item.code)]
    remote = next((item for item in reversed(hit.frames) if item.place == "remote"), None)
    located = hit.failure.callee.partition(":")[0] if hit.failure else ""
    defining = located or module_defining(facts.matrices, subject)
    family = module_of_family(facts.matrices, subject, hit.groups.get("name", ""))
    proof = _signature_proof(facts, hit) or (import_proof(facts, hit.frames) if frame and frame.package else "")
    is_keyword = "keyword argument" in hit.line
    if boundary := member_boundary(facts, hit):
        # The code at fault is the model's, or the nearest outside the provider and the torch that passes calls on.
        outside = [item for item in passing_on if frame_owner(facts, item) not in ("torch", boundary.provider)]
        return _mismatch(facts, hit, boundary.provider, lack, proof, remote or caller(facts, outside), boundary)
    if subject in ("Tensor", "DataFrame"):  # any data may turn up as one of these
        return None
    if remote and (defining or family or is_keyword or frame is not remote) and "torch" not in (defining, family):
        return _mismatch(facts, hit, owner(facts, defining or "transformers"), lack, proof, remote)
    is_users_own = frame is not None and frame.place == "user" and not frame_owner(facts, frame)
    if is_users_own and not located and is_applications_own(facts, subject):
        return None
    # A model's own code often adds methods such as `chat`, so the wrong class is likelier than the wrong release.
    if is_users_own and family and "has no attribute" in hit.line:
        return None
    if defining or (family and not is_users_own):
        if not is_keyword and is_users_own and "has no attribute" not in hit.line:
            return None
        provider = owner(facts, defining or family)
        if frame and frame_owner(facts, frame) == provider:
            outside = [item for item in passing_on if item.package not in ("torch", frame.package)]
            frame = caller(facts, outside) if len(passing_on) < len(hit.frames) or not defining else None
        return _mismatch(facts, hit, provider, lack, proof, frame)
    user = frame_owner(facts, frame)
    # A model's `forward` is given whatever the application's data holds.
    if not (is_keyword and user and frame) or user == "torch" or hit.groups["callee"].endswith(("forward", "__call__")):
        return None
    wording = say("interfaces.unknown-callee", lack=lack.words, who=described(facts, user), user=user, callee=subject)
    return with_search(
        facts, Finding("warning", (user,), wording, quote=hit.quote, explains=True, proof=proof), hit.frames
    )


def _given_up(facts: Facts, hit: Hit) -> Finding | None:
    """Installing the package that the message names would leave the old import as it is."""
    of_error = re.search(r"\b([a-z]\w*)\.[\w.]+Error: ", hit.line)
    top = hit.frames[-1].package if hit.frames else of_error and of_error[1]
    if not (top and hit.failure):
        return None
    outside = tuple(itertools.dropwhile(lambda frame: frame.package == top, reversed(hit.frames)))[::-1]
    hit = hit._replace(failure=hit.failure._replace(frames=outside), groups={**hit.groups, "module": ""})
    module = _import_target(hit)
    return absent_name(facts, hit, module if module.partition(".")[0] == top else top, hit.groups["name"])


def _findings(facts: Facts) -> Iterator[Finding | None]:
    yield from (_given_up(facts, hit) for hit in hits(facts, _GIVEN_UP))
    for hit in hits(facts, _CANNOT_IMPORT, _MODULE_LACKS):
        module = _import_target(hit)
        yield absent_name(facts, hit, module, hit.groups["name"]) if module else None
    for hit in hits(facts, _OBJECT_LACKS):
        name = "{callee}.{name}".format(**hit.groups)
        is_builtin = hit.groups["callee"] in ("NoneType", "Namespace", "Parameter")
        yield None if is_builtin else _refused_call(facts, hit, _no_name(name))
    unnamed = (
        hit._replace(groups={**hit.groups, "callee": f"{callee}.__init__"})
        for hit in hits(facts, _REFUSED_UNNAMED)
        if (callee := constructed(hit))
    )
    for hit in (*hits(facts, *_REFUSED), *unnamed):
        name = hit.groups.get("name", "")
        words = say("interfaces.no-keyword" if name else "interfaces.arguments", callee=hit.groups["callee"], name=name)
        yield _refused_call(facts, hit, _Lack(name, words))


@rule("log-api-mismatch", "packages", needs=("log",), rank=75)
def log_api_mismatch(facts: Facts) -> Iterator[Finding]:
    yield from filter(None, _findings(facts))
