"""What the dynamic loader says: a missing library, an undefined symbol, a symbol version that is too new."""

from __future__ import annotations

import re
from typing import Iterator

from envcheck.explainer.causes.machine import other_vendor
from envcheck.explainer.causes.owners import being_imported, described, import_proof, module_at, owner, owners_of
from envcheck.explainer.causes.reading import Hit, hits, mentions
from envcheck.formats.versions import numbers
from envcheck.knowledge.libraries import Library, find_library, string_abi, symbol_owner
from envcheck.knowledge.packages import name_list, name_map
from envcheck.model.finding import Area, Finding, Subject
from envcheck.model.remedy import Remedy, SystemPackage
from envcheck.model.text import Message, say
from envcheck.rules.facts import Facts
from envcheck.rules.registry import rule

_LIBRARY = r"(?P<library>[\w.+-]{1,100}\.so[.\d]{0,16})"
_FILE = r"(?P<file>[^\s:'\"]{1,400})"
_MISSING = (
    rf"(?<![\w.+-]){_LIBRARY}: cannot open shared object",
    rf"(?<![\w.+-]){_LIBRARY}: ?无法打开共享",
    rf"Error loading shared library {_LIBRARY}: No such file",
    rf"Library {_LIBRARY} is not found or cannot be loaded",
    r"(?P<library>lib\w{1,40}\.so)\.\*\[0-9\] not found in the system path",
)
_UNDEFINED = (
    rf"(?:(?<![^\s:'\"]){_FILE}: )?undefined symbol: ?(?P<symbol>\w{{1,600}})(?:, version (?P<version>[\w.]{{1,60}}))?",
    rf"(?<![^\s:'\"]){_FILE}: symbol (?P<symbol>\w{{1,600}}),? version (?P<version>[\w.]{{1,60}}) not defined",
    r"Symbol not found: _(?P<symbol>\w{1,600})(?: Referenced from: (?:<[\w-]{1,40}> )?(?P<file>\S{1,400}))?",
)
_VERSION = (
    r"(?:(?<![^\s:'\"])(?P<library>[^\s:'\"]{1,400}): )?version [`'\"]{0,2}(?P<tag>[A-Z][A-Za-z_]{1,20})_"
    r"(?P<version>\d[\w.]{0,20})['`\"]{0,2} not found(?: \(required by (?P<file>[^()]{1,400})\))?"
)
_WINDOWS = (
    r"DLL load failed(?: while importing (?P<module>\w{1,80}))?",
    r"Error loading \"(?P<file>[^\"]{1,400}\.dll)\" or one of its dependencies",
)
_EXTENSION_SUFFIX = re.compile(r"(?:_(?:extensions?|ext|cuda|kernels?|ops|torch|C))+$")


def _needer(facts: Facts, hit: Hit) -> str:
    """The distribution whose compiled file could not be loaded; empty where the log does not tell."""
    module = module_at(hit.groups.get("file", ""))
    stem = re.split(r"[\\/]", hit.groups.get("file", ""))[-1].partition(".")[0]
    if listed := name_map(facts.matrices, "extension-owners").get(stem):
        return listed
    if module and (module != stem or module in facts.providers):
        return owner(facts, module)
    # An extension at the top of site-packages need not have its package's name, so the frames are the better guide.
    if module and not owners_of(facts, hit.frames):
        return owner(facts, _EXTENSION_SUFFIX.sub("", stem))
    if imported := being_imported(facts, hit.frames):
        return imported
    names = name_list(facts.matrices, "gpu-extensions")
    named = [name for name in names if name in hit.line] or [name for name in names if mentions(facts, rf"\b{name}\b")]
    name = owner(facts, named[0]) if named else ""
    return "onnxruntime-gpu" if name == "onnxruntime" and not facts.lacks("onnxruntime-gpu") else name


def _finding(
    facts: Facts,
    hit: Hit,
    key: str,
    blamed: tuple[str, ...],
    remedies: tuple[Remedy, ...] = (),
    area: Area = "binary",
    subject: Subject | None = None,
    **values: object,
) -> Finding:
    """In `blamed`, "*" stands for the package whose file could not be loaded."""
    name = _needer(facts, hit)
    who: Message = described(facts, name) or say("loader.a-package")
    return Finding(
        hit.severity,
        tuple(filter(None, (name if item == "*" else item for item in blamed))),
        say(
            f"loader.{key}",
            who=who,
            name=name or say("loader.that-package"),
            subject=subject and subject.name,
            **values,
        ),
        subjects=(subject,) if subject else (),
        quote=hit.quote,
        remedies=remedies,
        explains=True,
        proof=import_proof(facts, hit.frames),
        area=area,
    )


def _torch_cuda(facts: Facts) -> str:
    return facts.installed["torch"].cuda if "torch" in facts.installed else ""


def _missing_cuda_library(facts: Facts, hit: Hit, subject: Subject, row: Library) -> Finding:
    wheel = row.wheel(_torch_cuda(facts))
    wanted = wheel + row.specifier
    if not wheel:
        return _finding(facts, hit, "missing-toolkit", ("*",), subject=subject)
    if _needer(facts, hit) == "torch":
        return _finding(facts, hit, "missing-torch-wheel", (wheel, "torch"), subject=subject, wheel=wanted)
    if len(row.wheels) > 1:
        return _finding(facts, hit, "missing-wheel", ("*", wheel, "torch"), subject=subject, wheel=wanted)
    cuda = next(iter(row.wheels))
    return _finding(facts, hit, "other-cuda", ("*", "torch", wheel), subject=subject, cuda=cuda, wheel=wanted)


def _missing_library(facts: Facts, hit: Hit) -> Finding:
    name = hit.groups["library"].rstrip(".")
    subject = Subject("library", name)
    # TensorFlow tries every GPU library, whether or not there is a GPU, and needs TensorRT even less.
    is_needed = mentions(facts, "Skipping registering GPU devices") and "nvinfer" not in name
    if "dlerror" in hit.line and not is_needed:
        return Finding("note", ("tensorflow",), say("loader.tried", library=name), quote=hit.quote)
    row = find_library(facts.matrices, name) or find_library(facts.matrices, name + ".12")
    if row is None:
        return _finding(facts, hit, "missing", ("*",), subject=subject)
    vendor = other_vendor(facts)
    if vendor and (row.kind == "cuda" or name.startswith(("libcuda.", "libnvidia", "libc10_cuda", "libtorch_cuda"))):
        return _finding(facts, hit, "nvidia-build", ("*",), subject=subject, vendor=vendor)
    if row.kind == "cuda":
        return _missing_cuda_library(facts, hit, subject, row)
    if row.kind == "retired":
        # No command: in this environment, conda would replace the release that Python itself uses.
        return _finding(facts, hit, "missing-retired", ("*",), (), "system", subject=subject, older=row.conda)
    if row.kind != "system":
        blamed = ("*", "torch") if row.kind == "torch" else ("*",)
        area: Area = "gpu" if row.kind in ("driver", "oneapi") else "binary"
        return _finding(facts, hit, f"missing-{row.kind}", blamed, (), area, subject=subject)
    package = row.system_package
    if package is None:
        return _finding(facts, hit, "missing", ("*",), subject=subject)
    suppliers = tuple(f"{manager}: {' '.join(names)}" for manager, names in package._asdict().items() if names)
    return _finding(facts, hit, "missing-system", ("*",), (package,), "system", subject=subject, suppliers=suppliers)


@rule("log-missing-library", "binary", needs=("log",), rank=75)
def log_missing_library(facts: Facts) -> Iterator[Finding]:
    yield from (_missing_library(facts, hit) for hit in hits(facts, *_MISSING))
    for hit in hits(facts, *_WINDOWS):
        yield _finding(facts, hit, "windows", ("*",))


def _undefined_symbol(facts: Facts, hit: Hit) -> Finding:
    symbol = hit.groups["symbol"]
    row = symbol_owner(facts.matrices, symbol)
    kind = row.id if row else ""
    subject = Subject("symbol", symbol)
    if kind == "torch" and _needer(facts, hit) == "torch":
        return _finding(facts, hit, "two-torches", ("torch",), subject=subject)
    if kind == "torch":
        abi = string_abi(symbol)
        finding = _finding(facts, hit, "other-torch", ("*", "torch"), torch=described(facts, "torch"), subject=subject)
        return finding._replace(evidence=(*finding.evidence, say(f"loader.abi-{abi}"))) if abi else finding
    if kind in ("python", "driver"):
        return _finding(facts, hit, f"symbol-{kind}", ("*",), (), "gpu" if kind == "driver" else "binary", subject)
    if kind == "libstdc++":
        return _finding(facts, hit, "libstdcxx", ("*",), (), "system", version=symbol[:60], subject=subject)
    if symbol.startswith("iJIT_"):
        return _finding(facts, hit, "mkl-without-itt", ("mkl", "*"), subject=subject)
    library = hit.groups.get("version", "") if ".so" in hit.groups.get("version", "") else ""
    library = library or (row.library.replace("*", "") if row else "")
    supplier = find_library(facts.matrices, library) or find_library(facts.matrices, library + ".12")
    wheel = supplier.wheel(_torch_cuda(facts)) if supplier and supplier.kind == "cuda" else ""
    if wheel:
        blamed = (wheel, "torch", "*")
        return _finding(facts, hit, "old-cuda-library", blamed, library=library, wheel=wheel, subject=subject)
    return _finding(facts, hit, "symbol-of" if library else "symbol", ("*",), library=library, subject=subject)


@rule("log-undefined-symbol", "binary", needs=("log",), rank=75)
def log_undefined_symbol(facts: Facts) -> Iterator[Finding]:
    yield from (_undefined_symbol(facts, hit) for hit in hits(facts, *_UNDEFINED))


def _symbol_version(facts: Facts, hit: Hit) -> Finding:
    tag, version, library = hit.groups["tag"], hit.groups["version"], hit.groups["library"]
    subject = Subject("symbol", f"{tag}_{version}")
    if tag == "GLIBC":
        has = facts.snapshot.host.glibc
        finding = _finding(facts, hit, "glibc", ("*",), area="system", version=version, subject=subject)
        is_older = has and numbers(has) < numbers(version)
        return finding._replace(evidence=(say("loader.has-glibc", version=has),)) if is_older else finding
    if tag not in ("GLIBCXX", "CXXABI", "GCC"):
        return _finding(facts, hit, "version", ("*",), area="system", library=library or tag, subject=subject)
    is_condas = bool(library) and not library.startswith(("/lib", "/usr/lib"))
    in_conda = is_condas or facts.snapshot.interpreter.kind == "conda" or "conda" in hit.groups["file"]
    key = "libstdcxx-conda" if is_condas else "libstdcxx"
    remedies = (SystemPackage(conda=("libstdcxx-ng",)),) if in_conda else ()
    return _finding(facts, hit, key, ("*",), remedies, "system", Subject("library", "libstdc++"), version=subject.name)


@rule("log-symbol-version", "system", needs=("log",), rank=75)
def log_symbol_version(facts: Facts) -> Iterator[Finding]:
    yield from (_symbol_version(facts, hit) for hit in hits(facts, _VERSION))
