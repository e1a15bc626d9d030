"""What the findings about binaries share: their evidence, their proof, and ways to replace a package."""

from __future__ import annotations

import os
from typing import Callable, Iterable, Sequence

from envcheck.model.distribution import Distribution
from envcheck.model.finding import Severity, Subject
from envcheck.model.linkage import LibraryShadow, LoadFailure, is_torch_library
from envcheck.model.remedy import Manual, Reinstall, Remedy, SetVariable
from envcheck.model.text import Text, say
from envcheck.rules.facts import Facts

LINKAGE = ("linkage", "distributions")
TORCHVISION_PROOF = "import torch, torchvision; torchvision.ops.nms(torch.zeros(1, 4), torch.ones(1), 0.5)"
# Importing these is not enough to load their extensions, or hides a failure to.
_EXERCISES = {
    "torchvision/_C": TORCHVISION_PROOF,
    "torchvision/image": "import torch, torchvision.io; torchvision.io.encode_png(torch.zeros(1, 2, 2).byte())",
}
# It passes where only the GPU driver is missing, which no repair of the environment can change.
_LOAD = """\
import ctypes, glob, importlib.machinery, os, sys
{imports}
paths = [path for folder in sys.path for suffix in importlib.machinery.EXTENSION_SUFFIXES
         for path in glob.glob(os.path.join(glob.escape(folder), {stem!r} + suffix))]
try:
    [ctypes.CDLL(path) for path in paths[:1]]
except OSError as error:
    if "libcuda.so" not in str(error):
        raise
"""


def _rule_for(failure: LoadFailure) -> str:
    if failure.shadow and failure.shadow.entries:
        return "shadowed-library"
    if failure.kind == "missing-version" and failure.wanted.startswith("GLIBC_"):
        return "glibc-too-old"
    if failure.kind == "missing-version" and failure.wanted.startswith(("GLIBCXX_", "CXXABI_", "GCC_")):
        return "libstdcxx-too-old"
    if failure.shadow:
        return "shadowed-library"
    if failure.kind in ("missing-version", "undefined-symbol"):
        return "undefined-symbol"
    if failure.kind in ("missing-library", "executable-stack"):
        return failure.kind
    return "truncated-binary" if failure.kind == "damaged" else "wrong-binary"


def _matters(failure: LoadFailure) -> bool:
    """A plugin may lack its library, and a wheel may carry a placeholder or a file for another machine."""
    if failure.role == "required":
        return True
    if failure.kind == "damaged":
        return not failure.is_as_shipped
    is_deleted = failure.kind == "missing-library" and bool(failure.provider)
    against_torch = any(map(is_torch_library, failure.libraries[:1])) and not failure.is_independent_of_torch
    return failure.role == "every" or failure.kind == "missing-version" or is_deleted or against_torch


def failures_of(facts: Facts, rule_id: str) -> list[LoadFailure]:
    """Those that this rule reports: of a package's failures of one kind, the first that matters."""
    policy = facts.policy
    common = (
        one for one in facts.snapshot.linkage.failures if not (policy.is_unused(one.package) or policy.judges(one))
    )
    groups = grouped(filter(_matters, common), lambda failure: (failure.package, failure.kind))
    return [first for first, *_ in groups if _rule_for(first) == rule_id]


def subjects_of(failures: Sequence[LoadFailure]) -> tuple[Subject, ...]:
    libraries = (Subject("library", name) for failure in failures for name in failure.libraries)
    symbols = (Subject("symbol", name) for failure in failures for name in failure.symbols)
    return tuple(dict.fromkeys((*libraries, *symbols)))


def grouped(failures: Iterable[LoadFailure], key: Callable[[LoadFailure], object]) -> list[list[LoadFailure]]:
    groups: dict[object, list[LoadFailure]] = {}
    for failure in failures:
        groups.setdefault(key(failure), []).append(failure)
    return list(groups.values())


def packages_of(failures: Iterable[LoadFailure]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(failure.package for failure in failures))


def labelled(facts: Facts, names: Iterable[str]) -> tuple[str, ...]:
    """The first few, each with its version."""
    labels = [f"{name} {facts.version(name)}".strip() for name in names]
    return (*labels[:4], "...") if len(labels) > 4 else tuple(labels)


def short(facts: Facts, path: str) -> str:
    """A path without its site-packages."""
    sites = (site + "/" for site in facts.snapshot.interpreter.site_packages)
    return next((path[len(site) :] for site in sites if path.startswith(site)), path)


def severity_of(failures: Sequence[LoadFailure], certain: Sequence[str] = ("required", "every")) -> Severity:
    return "error" if any(failure.role in certain for failure in failures) else "warning"


def lacks(facts: Facts, failure: LoadFailure) -> Text:
    """What the provider does not have, in the loader's own terms."""
    values = {"file": short(facts, failure.file), "provider": short(facts, failure.provider)}
    if failure.kind == "missing-version":
        return say("linkage.lacks-version", wanted=failure.wanted, **values)
    if failure.kind == "damaged":
        return say("linkage.not-a-library", file=values["file"])
    if failure.kind == "executable-stack":
        return say("linkage.wants-stack", file=values["file"])
    if failure.kind == "missing-library":
        return say("linkage.needs-library", file=values["file"], libraries=failure.libraries)
    key = "linkage.lacks-symbol" if failure.provider else "linkage.no-symbol"
    return say(key, symbol=failure.symbols[:1], count=failure.symbol_count, **values)


def module_of(facts: Facts, package: str, path: str) -> str:
    """`pkg/sub/_ext` for a binary's path; empty where it does not lie under a package of that distribution."""
    found = facts.installed.get(package)
    parts = [*os.path.dirname(path).split("/"), os.path.basename(path).partition(".")[0]]
    bases = [index + 1 for index, part in enumerate(parts) if part.endswith(("-packages", ".egg"))]
    tops = [index for index, part in enumerate(parts) if found and part in found.modules]
    steps = parts[(bases or tops or [len(parts)])[-1] :]
    return "/".join(steps) if all(map(str.isidentifier, steps)) else ""


def proof_of(facts: Facts, failures: Sequence[LoadFailure]) -> str:
    """Python that imports each package and then loads the very file, in whichever release is installed by then."""
    proofs = []
    for failure in failures[:4]:
        stem = module_of(facts, failure.package, failure.entry)
        if not stem:
            continue
        top = stem.partition("/")[0]
        needs_torch = "torch" in (failure.provider_package, failure.file_package) or any(
            need.dependent.name == failure.package for need in facts.needs_on("torch") if not need.extra
        )
        # Some releases of vllm cannot be imported without the driver.
        modules = [*(["torch"] if needs_torch else []), *([top] if top != "vllm" else [])]
        imports = "\n".join(f"import {module}" for module in dict.fromkeys(modules))
        proofs.append(_EXERCISES.get(stem) or _LOAD.format(imports=imports, stem=stem))
    return "\n".join(dict.fromkeys(proofs))


def is_built_here(package: Distribution) -> bool:
    """Whether it was compiled from source, rather than published as a portable wheel."""
    if package.installer in ("conda", "os"):
        return False
    return package.is_egg or package.is_editable or not any("manylinux" in t or "musllinux" in t for t in package.tags)


def reinstall(facts: Facts, name: str, from_source: bool = False) -> Remedy:
    found = facts.installed.get(name)
    # An index's copy is not the user's own checkout.
    has_own_source = found and (found.is_egg or (found.source and not found.source.endswith(".whl")))
    if found and (found.is_editable or (from_source and has_own_source)):
        return Manual(say("linkage.rebuild", name=name, source=found.source or found.location))
    return Reinstall(name, from_source=from_source)


def correction(shadow: LibraryShadow) -> SetVariable:
    return SetVariable(shadow.variable, shadow.corrected or None)
