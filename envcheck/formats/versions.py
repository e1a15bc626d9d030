"""Names, versions and ranges, as forgiving as real environments need.

Versions stay raw strings everywhere else: `0.23ubuntu1` is not valid, and `535.104.05` would lose its zero.
"""

from __future__ import annotations

import functools
import re
from typing import Iterator

from packaging.specifiers import InvalidSpecifier, Specifier
from packaging.version import InvalidVersion, Version

_NAME = re.compile(r"[A-Za-z0-9](?:[A-Za-z0-9._-]*[A-Za-z0-9])?")
_SEPARATORS = re.compile(r"[-_.]+")
_NUMBERS = re.compile(r"v?(\d{1,18}(?:\.\d{1,18})*)")


def normalise_name(name: str) -> str:
    return _SEPARATORS.sub("-", name).lower()


def is_valid_name(name: str) -> bool:
    return _NAME.fullmatch(name) is not None


@functools.lru_cache(maxsize=4096)
def numbers(version: str) -> tuple[int, ...]:
    """The leading numbers of any version, for drivers, glibc and CUDA: `535.104.05` gives (535, 104, 5)."""
    match = _NUMBERS.match(version.strip())
    return tuple(int(part) for part in match.group(1).split(".")) if match else ()


@functools.lru_cache(maxsize=None)
def parse_version(version: str) -> Version | None:
    """The version; failing that its leading numbers (`0.23ubuntu1` is 0.23); failing that None."""
    try:
        return Version(version)
    except (InvalidVersion, ValueError):
        release = numbers(version)
        return Version(".".join(map(str, release))) if release else None


@functools.lru_cache(maxsize=None)
def parse_specifier(specifier: str) -> tuple[Specifier, ...] | None:
    """The clauses of a range, or None where it cannot be read."""
    clauses = []
    for clause in filter(None, (part.strip() for part in specifier.split(","))):
        # Old metadata has `>=1.9.*`, which pip once read as `>=1.9`.
        if clause.endswith(".*") and not clause.startswith(("==", "!=")):
            clause = clause[:-2]
        try:
            clauses.append(Specifier(clause))
        except InvalidSpecifier:
            return None
    return tuple(clauses)


def _within(version: Version, clauses: tuple[Specifier, ...]) -> bool:
    return all(clause.contains(version, prereleases=True) for clause in clauses)


@functools.lru_cache(maxsize=None)
def satisfies(version: str, specifier: str) -> bool | None:
    """Whether a requirement is met; None where either side cannot be read.

    A vendor's `2.1.0a0+cxx11.abi` or a nightly counts as the release that it leads up to.
    """
    if not specifier:
        return True
    parsed, clauses = parse_version(version), parse_specifier(specifier)
    if parsed is None or clauses is None:
        return None
    return _within(parsed, clauses) or (parsed.is_prerelease and _within(Version(parsed.base_version), clauses))


def in_range(version: str, specifier: str) -> bool:
    """Whether a version is surely inside a matrix row's range. A pre-release on the boundary is not."""
    if not specifier:
        return True
    parsed, clauses = parse_version(version), parse_specifier(specifier)
    if parsed is None or clauses is None:
        return False
    return _within(parsed, clauses) and (not parsed.is_prerelease or _within(Version(parsed.base_version), clauses))


def exact_pin(specifier: str) -> str:
    """The version that a range pins with `==`, or an empty string."""
    for clause in parse_specifier(specifier) or ():
        if clause.operator in ("==", "===") and not clause.version.endswith(".*"):
            return clause.version
    return ""


def floor_of(specifier: str) -> str:
    """The highest version that a range starts from with `>=` or `>`, or an empty string."""
    floors = [clause.version for clause in parse_specifier(specifier) or () if clause.operator in (">=", ">")]
    return max(floors, key=Version, default="")


def without_local_versions(specifier: str) -> str:
    return re.sub(r"\+[\w.-]+", "", specifier)


def _boundary_samples(clauses: tuple[Specifier, ...]) -> Iterator[Version]:
    """The lowest version, and those on and just past each boundary: ranges that differ anywhere differ on one."""
    bounds = list(filter(None, (parse_version(clause.version.replace(".*", "")) for clause in clauses)))
    yield from (*bounds, Version("0.dev0"))
    depth = max((len(bound.release) for bound in bounds), default=0) + 1
    for bound in bounds:
        padded = bound.release + (0,) * (depth - len(bound.release))
        releases = ((*padded[:n], padded[n] + 1) for n in range(depth))
        stems = [f"{bound.epoch}!{'.'.join(map(str, release))}" for release in releases]
        stem = bound.base_version + ("{}{}".format(*bound.pre) if bound.pre else "")
        stems += (stem, bound.public.partition(".dev")[0], f"{stem}.post{0 if bound.post is None else bound.post + 1}")
        if bound.pre:
            stems.append(f"{bound.base_version}{bound.pre[0]}{bound.pre[1] + 1}")
        for stem in stems:
            yield from (Version(stem + dev) for dev in ("", ".dev0", f".dev{(bound.dev or 0) + 1}"))


def is_satisfiable(*specifiers: str) -> bool:
    """Whether some version number lies in all the ranges. Ranges that cannot be read are passed over.

    packaging answers this from 26.1 on, but the stacks that envcheck is installed beside often pin an older one.
    """
    clauses = tuple(clause for specifier in specifiers for clause in parse_specifier(specifier) or ())
    return any(_within(sample, clauses) for sample in _boundary_samples(clauses))


def intersect(*specifiers: str) -> str:
    """One range for all of them, lower bound first, without the clauses that others imply."""
    clauses = list(dict.fromkeys(clause for specifier in specifiers for clause in parse_specifier(specifier) or ()))
    samples = set(_boundary_samples(tuple(clauses))) if len(clauses) > 1 else ()
    for clause in clauses[::-1]:
        others = tuple(other for other in clauses if other is not clause)
        if others and all(_within(sample, (clause,)) for sample in samples if _within(sample, others)):
            clauses = list(others)
    return ",".join(str(clause) for clause in sorted(clauses, key=lambda clause: clause.operator[0] != ">"))


def is_valid_version(version: str) -> bool:
    try:
        Version(version)
    except (InvalidVersion, ValueError):
        return False
    return True
