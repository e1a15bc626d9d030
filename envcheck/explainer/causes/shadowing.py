"""A script or a folder of the user's that hides a package."""

from __future__ import annotations

import re
from typing import Iterator

from envcheck.explainer.causes.owners import caller, known_owner, module_at, owner
from envcheck.explainer.causes.reading import Hit, failure_hit, hits
from envcheck.explainer.log.tracebacks import locate
from envcheck.knowledge.names import well_known
from envcheck.knowledge.packages import name_list, name_map
from envcheck.model.finding import Finding, Subject
from envcheck.model.log import Frame
from envcheck.model.text import say
from envcheck.rules.facts import Facts
from envcheck.rules.registry import rule

_MODULE = r"'(?P<module>[A-Za-z_]\w{0,80})'"
_NOT_A_PACKAGE = rf"; {_MODULE} is not a package"
_NO_LOCATION = rf"from {_MODULE} \(unknown location\)"
_TOLD_TO_RENAME = r"consider renaming '(?P<path>[^']{1,400})'"
_FROM_FILE = (
    rf"cannot import name '\w{{1,80}}' from (?:partially initialized module )?{_MODULE}[^/\\\n]{{0,50}}"
    r" \((?P<path>[^()]{1,400}\.py)\)"
)
# With no path and no frames to say otherwise, the commonest cause is a script with the package's name.
_PARTIAL_ALONE = rf"cannot import name '\w{{1,80}}' from partially initialized module {_MODULE}(?![^\n]{{0,60}}[/\\])"
_LACKS = (
    rf"(?P<partial>partially initialized )?module {_MODULE}(?: from '(?P<path>[^']{{1,400}})')?"
    r" has no attribute '?(?P<name>\w{0,80})"
)


def _name_of(path: str) -> str:
    """The name under which a file is imported from the folder that holds it, or holds its package."""
    parts = re.split(r"[\\/]", path)
    return parts[-2] if parts[-1] == "__init__.py" and len(parts) > 1 else parts[-1].partition(".")[0]


def _finding(facts: Facts, hit: Hit, module: str, key: str, path: str = "") -> Finding:
    name = owner(facts, module)
    return Finding(
        hit.severity if path else "warning",
        (name,) if name else (),
        say(key, module=module, name=name, path=path or f"{module}.py"),
        subjects=(Subject("module", module),),
        quote=hit.quoted_as("exact"),
        explains=True,
    )


def _own_file(hit: Hit, module: str) -> Frame | None:
    """The user's file that stands for a top-level module. `kit/tensorflow/__init__.py` is `kit.tensorflow`."""
    for outer, frame in zip((Frame(""), *hit.frames), hit.frames):
        is_partial = "partially initialized" in hit.line
        may_be_top = frame.file != "__init__.py" or is_partial or _imports(outer, module)
        if frame.place == "user" and _name_of(frame.path) == module and may_be_top:
            return frame
    return None


def _imports(frame: Frame, module: str) -> bool:
    return re.match(rf"(?:import|from) {re.escape(module)}\b", frame.code) is not None


def _imports_itself(frames: tuple[Frame, ...]) -> Frame | None:
    """A script that is called after the module that it imports gets itself."""
    own = (frame for frame in frames if frame.place in ("user", "checkout") and frame.file != "__init__.py")
    return next((frame for frame in own if frame.path.endswith(".py") and _imports(frame, _name_of(frame.path))), None)


def _imported_by_a_library(frames: tuple[Frame, ...]) -> Frame | None:
    """No library imports the user's file on purpose with a plain import statement."""
    for outer, inner in zip(frames, frames[1:]):
        is_import = outer.function == inner.function == "<module>" and inner.path.endswith(".py")
        is_into_user = outer.place in ("site", "stdlib") and inner.place == "user"
        if is_import and is_into_user and _imports(outer, _name_of(inner.path)):
            return inner
    return None


def _is_known(facts: Facts, module: str) -> bool:
    is_standard = module in name_list(facts.matrices, "often-hidden")
    return is_standard or bool(known_owner(facts, module)) or owner(facts, module) in well_known(facts.matrices)


def _is_plain_folder(hit: Hit, module: str, path: str) -> bool:
    """A project's own package with a library's name, rather than that library's checkout or a `--target` install."""
    path = path.replace("\\", "/")
    is_inside = any(f"/{module}/" in frame.path for frame in hit.frames)
    return locate(path)[0] == "user" and not is_inside and not re.search(rf"/\.local/|/(?:src|python)/{module}/", path)


def _backport(facts: Facts, hit: Hit) -> Finding | None:
    module = hit.frames[-1].package if hit.frames and hit.frames[-1].place == "site" else ""
    if "has no attribute 'IntFlag'" in hit.line:
        module = "enum"
    is_needed = module == "dataclasses" and facts.version("python").startswith("3.6")
    if module not in name_map(facts.matrices, "backports") or is_needed:
        return None
    name = name_map(facts.matrices, "backports")[module]
    wording = say("imports.backport", name=name, module=module)
    return Finding(hit.severity, (name,), wording, quote=hit.quoted_as("exact"), explains=True)


@rule("log-shadowing", "install", needs=("log",), rank=72, topic="imports")
def log_shadowing(facts: Facts) -> Iterator[Finding]:
    for hit in hits(facts, _NOT_A_PACKAGE):
        own = _own_file(hit, hit.groups["module"])
        yield _finding(facts, hit, hit.groups["module"], "imports.script", own.path if own else "")
    for hit in hits(facts, _NO_LOCATION):
        yield _finding(facts, hit, hit.groups["module"], "imports.folder")
    for hit in hits(facts, _PARTIAL_ALONE):
        if not hit.frames and _is_known(facts, hit.groups["module"]):
            yield _finding(facts, hit, hit.groups["module"], "imports.script")
    for hit in hits(facts, _TOLD_TO_RENAME):
        yield _finding(facts, hit, _name_of(hit.groups["path"]), "imports.script", hit.groups["path"])
    for hit in hits(facts, _FROM_FILE):
        module, path = hit.groups["module"], hit.groups["path"]
        frame = caller(facts, hit.frames)
        is_foreign = not module_at(path) and not re.search(r"(?i)[\\/]lib(?:64)?[\\/]", path)
        # A checkout that was installed on purpose is a package, never a single file.
        is_script = not path.endswith("__init__.py")
        if is_foreign and is_script and (_is_known(facts, module) or (frame and frame.place == "site")):
            yield _finding(facts, hit, module, "imports.script", path)
        elif is_foreign and _is_known(facts, module) and _is_plain_folder(hit, module, path):
            finding = _finding(facts, hit, module, "imports.local-folder", path[: -len("/__init__.py")])
            yield finding._replace(severity="warning", quote=hit.quoted_as("circumstance", order=-1))
    for hit in hits(facts, _LACKS):
        module = hit.groups["module"]
        own = _own_file(hit, module)
        is_inside = any(frame.package == module for frame in hit.frames)
        if own and (known_owner(facts, module) or own is hit.frames[0]):
            yield _finding(facts, hit, module, "imports.script", own.path)
        elif hit.groups["partial"] and _is_known(facts, module) and not is_inside and not module_at(hit.groups["path"]):
            yield _finding(facts, hit, module, "imports.script", hit.groups["path"])
        elif hit.groups["name"] == "__version__" and owner(facts, module) in well_known(facts.matrices):
            # A clone's root has the package's name and no `__init__.py`, so it imports as an empty package.
            yield _finding(facts, hit, module, "imports.folder")._replace(quote=hit.quoted_as("fault"))
    for failure in facts.snapshot.log.failures:
        hit = failure_hit(facts.snapshot.log, failure)
        own = _imported_by_a_library(failure.frames)
        own = own or (_imports_itself(failure.frames) if "partially initialized" in failure.message else None)
        if own:
            yield _finding(facts, hit, _name_of(own.path), "imports.script", own.path)
        elif failure.kind in ("AttributeError", "ImportError", "SyntaxError"):
            yield from filter(None, [_backport(facts, hit)])
