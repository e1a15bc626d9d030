"""Failures that nothing recognises. Each still gets an answer: which packages it came through, and what to run next."""

from __future__ import annotations

import re
from typing import Iterator

from envcheck.explainer.causes.guesses import OF_MISMATCH, with_search
from envcheck.explainer.causes.hosts import plugin_at_odds
from envcheck.explainer.causes.owners import caller, described, frame_owner, known_owner, owner, owners_of
from envcheck.explainer.causes.reading import DOTTED, hit_at, is_at_import
from envcheck.knowledge.packages import name_list
from envcheck.model.finding import Finding
from envcheck.model.log import Failure, Frame
from envcheck.model.text import say
from envcheck.rules.facts import Facts
from envcheck.rules.registry import rule

# They report that some other process failed.
_WRAPPERS = ("ChildFailedError", "CalledProcessError", "ProcessExitedException", "CancelledError", "KeyboardInterrupt")
# Python raises these for a slip in the code that it is running, whatever is installed.
_OF_OWN_CODE = ("ZeroDivisionError", "IndexError", "KeyError", "IndentationError", "TabError")
_REFUSES = re.compile(r"(?i)invalid|unknown|unsupported|unrecogni[sz]ed|not (?:a )?(?:supported|valid|recogni[sz]ed)")
# Such names come from a model's own files, so the user has not misspelled them.
_NOT_REGISTERED = re.compile(
    r"(?i)(?:unknown|invalid|unsupported) (?:model )?(?:architectures?|quantization (?:method|type)"
    r"|rope (?:scaling )?type|(?:tool call|reasoning) parser)"
    r"|^[A-Z]\w{1,60} is not (?:registered|in the [\w:]{1,40} registry)"
)
_MOST = 8


def _is_own_slip(failure: Failure) -> bool:
    """Positive evidence: no library is in the traceback, and the program did not raise the error to report a check."""
    last = failure.frames[-1] if failure.frames else Frame("<unknown>")
    if not last.is_in_a_file or any(frame.place not in ("user", "stdlib") for frame in failure.frames):
        return False
    if failure.kind == "SyntaxError":
        return last.code.startswith(("<<<<<<<", "=======", ">>>>>>>"))
    return (
        failure.kind in _OF_OWN_CODE and last.place == "user" and not re.search(r"^raise |environ|version", last.code)
    )


def _refused_value(facts: Facts, failure: Failure) -> Finding | None:
    """One package refuses a constant that is written in another's source, so the second was made for a later first."""
    frames = [frame for frame in failure.frames if frame.place != "stdlib"]
    if not (frames and _REFUSES.search(failure.message)):
        return None
    # A compiled module leaves no frame, but its exception has its name.
    compiled = known_owner(facts, failure.module) or known_owner(facts, failure.module.partition("_")[0])
    provider = compiled or frame_owner(facts, frames[-1])
    call = next((frame for frame in reversed(frames) if frame_owner(facts, frame) != provider), None)
    if not (provider and call and call.place == "site"):
        return None
    words = re.findall(r"[\w-]+", failure.message)
    value = next((value for value in re.findall(r"[=(] ?[\"']([\w-]{3,40})[\"']", call.code) if value in words), "")
    user = frame_owner(facts, call)
    if not (value and user):
        return None
    wording = say("diagnosis.refused-value", package=described(facts, provider), name=provider, user=user, value=value)
    return Finding("warning", (provider, user), wording)


def _unknown_to_package(facts: Facts, failure: Failure) -> Finding | None:
    """A package looks a part of a model up in its own list, and does not find it."""
    owners = owners_of(facts, failure.frames)[:1]
    if not (owners and _NOT_REGISTERED.search(failure.message)):
        return None
    wording = say("diagnosis.not-registered", package=described(facts, owners[0]), name=owners[0])
    return Finding("warning", tuple(owners), wording)


def _unplaced_import(facts: Facts, failure: Failure) -> Finding | None:
    """A name is missing from a module whose path was cut from the line, so nothing tells whose the module is."""
    match = re.fullmatch(rf"cannot import name '(\w{{1,80}})' from '({DOTTED})'\.?", failure.message)
    if not match or match[2].partition(".")[0] in name_list(facts.matrices, "project-folders"):
        return None
    name = owner(facts, match[2])
    wording = say("diagnosis.unplaced-import", name=name, module=match[2], lacking=match[1])
    return Finding("warning", (name,), wording) if name else None


_SUSPICIONS = (_refused_value, _unknown_to_package, plugin_at_odds, _unplaced_import)


def _finding(facts: Facts, failure: Failure) -> Finding:
    # Code that was run from a string, as a dataclass's `__init__` is, has no file to look at.
    frame = caller(facts, [frame for frame in failure.frames if frame.path not in ("<string>", "<stdin>")])
    name = frame_owner(facts, frame)
    packages = tuple(owners_of(facts, failure.frames)[:3])
    values = {"kind": failure.kind or say("diagnosis.an-error"), "name": name, "package": described(facts, name)}
    if failure.kind == "Crash":
        wording = say("diagnosis.crash-in" if name else "diagnosis.crash", signal=failure.message, **values)
        return Finding("warning" if is_at_import(failure.frames) else "note", packages if name else (), wording)
    if name and failure.kind in OF_MISMATCH and is_at_import(failure.frames):
        key = "diagnosis.newer-syntax" if failure.kind == "SyntaxError" else "diagnosis.import-fails"
        return with_search(facts, Finding("warning", packages, say(key, **values)), failure.frames)
    if frame and frame.place == "remote" and (failure.kind in OF_MISMATCH or "values to unpack" in failure.message):
        wording = say("diagnosis.model-code", file=frame.file, kind=failure.kind)
        return Finding("warning", ("transformers",), wording)
    if name and frame and frame.place == "site" and failure.kind == "NameError" and frame is failure.frames[-1]:
        # No argument or data can make a package lack one of its own names.
        return Finding("warning", packages, say("diagnosis.undefined-name", **values))
    if not failure.kind:
        return Finding("note", packages if name else (), say("diagnosis.cut-off"))
    if _is_own_slip(failure):
        return Finding("note", (), say("diagnosis.own-error", file=failure.frames[-1].file, **values))
    is_file = frame is not None and frame.is_in_a_file
    key = "diagnosis.unknown-in" if name else "diagnosis.unknown-at" if is_file else "diagnosis.unknown"
    next_step = say("diagnosis.next.check-here" if facts.snapshot.origin == "log" else "diagnosis.next.compare")
    wording = say(key, file=frame.file if frame else "", next=next_step, **values)
    evidence = (
        (say("diagnosis.innermost", names=tuple(described(facts, name) for name in packages)),) if packages else ()
    )
    suspicions = (suspect(facts, failure) for suspect in _SUSPICIONS)
    return next(filter(None, suspicions), Finding("note", packages if name else (), wording, evidence))


@rule("unexplained-error", "packages", needs=("log",), rank=90, topic="diagnosis")
def unexplained_error(facts: Facts) -> Iterator[Finding]:
    log = facts.snapshot.log
    if log.build:
        return
    failures = [failure for failure in log.failures if failure.kind not in _WRAPPERS] or list(log.failures)
    # The latest is the one that ended the program; the start of its chain is where the trouble began.
    distinct = {(failure.kind, failure.message[:80]): failure for failure in failures}
    for failure in list(distinct.values())[-_MOST:]:
        start = failure.head if failure.kind else log.text.rfind("\n", failure.start, failure.head) + 1 or failure.start
        hit = hit_at(log, start, min(failure.end, start + 100))
        if not hit.is_quiet:
            yield _finding(facts, failure)._replace(explains=True, quote=hit.quoted_as("unexplained"))
