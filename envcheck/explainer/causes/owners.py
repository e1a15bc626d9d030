"""From the modules, paths and frames in a log to distributions."""

from __future__ import annotations

import keyword
import re
from typing import Sequence

from envcheck.explainer.causes.reading import DOTTED, importing
from envcheck.formats.versions import is_valid_name, normalise_name
from envcheck.knowledge.modules import distribution_for
from envcheck.knowledge.packages import name_list
from envcheck.model.log import Frame
from envcheck.model.text import Message
from envcheck.rules.facts import Facts

_IN_SITE = re.compile(r"-packages[/\\](?:[^/\\\s]{1,120}\.egg[/\\])?(\w{1,80})(?:[/\\](\w{1,80}))?")


def known_owner(facts: Facts, module: str) -> str:
    """The distribution of a module by the installed files or the reviewed table, which makes it safe in a command."""
    top, *rest = module.split(".")
    shipping = [found.name for found in facts.providers.get(top, ())]
    reviewed = distribution_for(facts.matrices, module)
    if is_namespace(facts, top) or len(shipping) > 1:
        named = [name for name in shipping if name == reviewed or (rest and normalise_name(rest[0]) in name)]
        shipping = named or ([] if is_namespace(facts, top) else shipping)
    if shipping:
        return shipping[0]
    if normalise_name(top) in facts.installed:
        return normalise_name(top)
    # Four distributions ship cv2, and the table names only one.
    listed = (name for name in facts.installed if top == "cv2" and name.startswith("opencv-"))
    return next(listed, reviewed)


def owner(facts: Facts, module: str) -> str:
    """The distribution of a module, or failing that a guess from its name, which is only for words."""
    top, *rest = module.split(".")
    guess = normalise_name(f"{top}-{rest[0]}" if is_namespace(facts, top) and rest else top).strip("-")
    return known_owner(facts, module) or (guess if is_valid_name(guess) else "")


def module_at(path: str) -> str:
    """The first two names of the module of a file in `site-packages`; empty for a file anywhere else."""
    match = _IN_SITE.search(re.sub(r"(?<=-packages/)[\w/]{1,200}/\.\./(?=nvidia/)", "", path).replace("/../", "/"))
    return ".".join(filter(None, match.groups())) if match else ""


def frame_owner(facts: Facts, frame: Frame | None) -> str:
    if frame is None:
        return ""
    if frame.package:
        return "" if frame.package in name_list(facts.matrices, "code-runners") else owner(facts, frame.module)
    editables = (found for found in facts.installed.values() if found.is_editable and found.source)
    inside = (
        found.name
        for found in editables
        if frame.path.startswith(found.source + "/") and any(f"/{module}/" in frame.path for module in found.modules)
    )
    return next(inside, "")


def owners_of(facts: Facts, frames: Sequence[Frame]) -> list[str]:
    """Innermost first."""
    return [name for name in dict.fromkeys(frame_owner(facts, frame) for frame in reversed(frames)) if name]


def being_imported(facts: Facts, frames: Sequence[Frame]) -> str:
    """Whose compiled module failed to load. It has no frame, so it may be named only by the last line of code."""
    last = next((frame for frame in reversed(frames) if frame.place != "stdlib"), None)
    statement = re.match(rf"(?:import|from) ({DOTTED})", last.code) if last else None
    owners = owners_of(
        facts, [item for item in frames if item.module not in name_list(facts.matrices, "library-loaders")]
    )
    named = known_owner(facts, statement[1]) if statement else ""
    return named or (owners[0] if owners else "")


def caller(facts: Facts, frames: Sequence[Frame]) -> Frame | None:
    """The innermost frame that is neither Python's own nor a hook through which a package resolves names."""
    for frame in reversed(frames):
        is_hook = frame.function in ("__getattr__", "__getattribute__", "_get_module", "_handle_fromlist")
        if not (
            frame.place == "stdlib"
            or frame.package in name_list(facts.matrices, "code-runners")
            or (is_hook and frame.package)
        ):
            return frame
    return None


def named_in(facts: Facts, line: str, code: str = "") -> list[str]:
    """The distributions that an error's line names, by a module, a file or a command, or that its code imports."""
    modules = [module_at(word) for word in line.split() if "-packages" in word]
    modules += re.findall(rf"^(?:import|from) ({DOTTED})", code)
    modules += re.findall(rf"'({DOTTED})'", line)
    names = [known_owner(facts, module) for module in modules if module]
    for command in re.findall(r"/bin/([\w.-]{1,80}):", line):
        names += [found.name for found in facts.installed.values() if command in found.scripts]
    return [name for name in dict.fromkeys(names) if name]


def described(facts: Facts, name: str) -> str:
    return f"{name} {facts.version(name)}".strip()


def described_code(facts: Facts, frame: Frame | None, user: str, otherwise: Message) -> Message:
    """The code in a frame: by its distribution `user`, or else by its file."""
    return described(facts, user) or (frame.file if frame and frame.is_in_a_file else otherwise)


def is_importable(facts: Facts, module: str) -> bool:
    """Whether a name from a log is a module of an installed distribution, and so may go into a proof."""
    parts = module.split(".")
    is_plain = all(part.isascii() and part.isidentifier() and not keyword.iskeyword(part) for part in parts)
    return is_plain and parts[0] in facts.providers and "__main__" not in parts


def import_proof(facts: Facts, frames: Sequence[Frame]) -> str:
    """Python that imports the module whose import failed. Empty where the failure was not at an import."""
    modules = [frame for frame in importing(frames) if is_importable(facts, frame.module)]
    # The package's way in, since its inner modules may have other names in other releases.
    return next((f"import {frame.module}" for frame in modules if frame.package == modules[-1].package), "")


def is_namespace(facts: Facts, module: str) -> bool:
    return module in name_list(facts.matrices, "namespaces")
