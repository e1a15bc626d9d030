"""What differs between environments, ranked by how likely it is to matter."""

from __future__ import annotations

from collections import Counter
from typing import Collection, Iterator, Literal, Mapping, NamedTuple, Optional, Sequence, Tuple

from envcheck.formats import details
from envcheck.formats.versions import numbers
from envcheck.knowledge.store import Matrices
from envcheck.knowledge.suspects import weight_of
from envcheck.model.distribution import Distribution, first_copies
from envcheck.model.finding import Finding
from envcheck.model.sections import VENDOR_SECTIONS
from envcheck.model.snapshot import Snapshot
from envcheck.rules.gpu.vendors import all_gpus, all_hardware, lists_every_gpu

Kind = Literal["finding", "package", "variable", "machine"]
# One for each side. None is unknown, and an empty string is known to be absent.
Values = Tuple[Optional[str], ...]

LIKELY = 60
POSSIBLE = 30
_FINDING_WEIGHTS = {"error": 100, "warning": 90}
_COMPILED_WEIGHT = 38
_PURE_WEIGHT = 22
# Added for a package that a traceback or a finding names.
_IMPLICATED = 40
# By the first number of a version that differs. Many libraries stay at 0.x, or break in a minor release.
_STEP_FACTORS = (1.0, 0.9, 0.5)
_ABSENT_FACTOR = 0.8
_VERSIONED = {"python": (1.0, 1.0, 0.2), "driver": (1.0, 0.5, 0.4), "gcc": (1.0, 0.4, 0.3)}
_DETAILS = {
    "gcc": details.GCC,
    "cuda-toolkit": details.NVCC,
    "cpu": details.CPU,
    "cpu-flags": details.CPU_FLAGS,
}
_OF_PYTHON = ("python", "python-kind", "openssl")


class Side(NamedTuple):
    label: str
    snapshot: Snapshot
    details: Mapping[str, str] = {}
    findings: tuple[Finding, ...] = ()


class Difference(NamedTuple):
    kind: Kind
    name: str
    values: Values
    weight: int
    # For a finding: the first side's that has it.
    finding: Finding | None = None

    @property
    def likelihood(self) -> str:
        return "likely" if self.weight >= LIKELY else "possible" if self.weight >= POSSIBLE else "unlikely"

    @property
    def is_of_system(self) -> bool:
        """Whether it would remain if the same Python and packages were installed on every side."""
        if self.finding:
            return self.finding.area in ("system", "gpu")
        return self.kind == "machine" and self.name not in _OF_PYTHON

    @property
    def odd_side(self) -> int | None:
        """The only side that differs from two or more that agree."""
        counts = Counter(value for value in self.values if value is not None).most_common()
        is_alone = len(counts) == 2 and counts[0][1] > 1 and counts[1][1] == 1
        return self.values.index(counts[1][0]) if is_alone else None


def _known(values: Values) -> set[str]:
    return {value for value in values if value is not None}


def _step(values: Values, factors: Sequence[float]) -> float:
    releases = {(*numbers(value), 0, 0, 0)[:3] for value in _known(values) if value}
    if len(releases) < 2 and "" in values:
        return _ABSENT_FACTOR
    differing = (place for place, parts in enumerate(zip(*releases)) if len(set(parts)) > 1)
    return factors[next(differing, 2)]


def _machine_facts(side: Side) -> dict[str, str | None]:
    snapshot, host, gpus = side.snapshot, side.snapshot.host, all_gpus(side.snapshot)
    models = sorted(Counter(gpu.name for gpu in gpus).items())
    sizes = sorted({round(gpu.memory_total_mib / 1024) for gpu in gpus if gpu.memory_total_mib})
    facts = {
        "platform": host.platform,
        "architecture": host.machine,
        "os": f"{host.os_id} {host.os_version}".strip(),
        "kernel": host.kernel,
        "glibc": host.glibc,
        "container": ("yes" if host.in_container else "no") if snapshot.is_complete("host") else "",
        "memory": f"{round(host.memory_bytes / 2**30)} GiB" if host.memory_bytes else "",
        "python": snapshot.interpreter.version,
        "python-kind": snapshot.interpreter.kind,
        "openssl": " ".join(snapshot.interpreter.openssl.split()[:2]),
        "gpus": ", ".join(f"{count} x {name.replace('NVIDIA ', '')}" for name, count in models),
        "capability": ", ".join(sorted({gpu.capability for gpu in gpus} - {""})),
        "gpu-memory": ", ".join(f"{size} GiB" for size in sizes),
        "driver": ", ".join(hardware.driver for hardware in all_hardware(snapshot) if hardware.driver),
        "gpu-runtime": ", ".join(hardware.runtime for hardware in all_hardware(snapshot) if hardware.runtime),
        **{name: side.details.get(label, "") for name, label in _DETAILS.items()},
    }
    surely_absent = ["gpus", "driver"] if lists_every_gpu(snapshot) else []
    surely_absent += ["gcc", "cuda-toolkit"] if snapshot.origin == "report" and side.details else []
    return {name: value or ("" if name in surely_absent else None) for name, value in facts.items()}


def _is_one_release(values: Values) -> bool:
    """A log may give only `3.10` for 3.10.12."""
    longest = max(_known(values), key=len)
    return all(f"{longest}.".startswith(f"{value}.") for value in _known(values))


def _machine(sides: Sequence[Side], matrices: Matrices) -> Iterator[Difference]:
    facts = [_machine_facts(side) for side in sides]
    for name in facts[0]:
        values = tuple(each[name] for each in facts)
        if len(_known(values)) < 2 or (name in ("python", "os") and _is_one_release(values)):
            continue
        if name == "gpus" and _are_same_cards(sides):
            continue
        factor = _step(values, _VERSIONED[name]) if name in _VERSIONED else 1
        yield Difference("machine", name, values, round((weight_of(matrices, "machine", name) or 0) * factor))


def _are_same_cards(sides: Sequence[Side]) -> bool:
    """The driver's name for a card is longer than the one that is recognised in a text."""
    known = [side.snapshot for side in sides if any(map(side.snapshot.has, VENDOR_SECTIONS))]
    listed = [[gpu.name for gpu in all_gpus(snapshot)] for snapshot in known]
    if all(side.snapshot.origin == "report" for side in sides) or len(set(map(len, listed))) > 1:
        return False
    return all(min(names, key=len) in name for names in zip(*listed) for name in names)


def _release(found: Distribution, names_build: bool, names_kind: bool) -> str:
    version = found.version_with_build if names_build else found.version
    kind = found.kind if found.is_egg or found.is_editable else "conda" if found.installer == "conda" else ""
    return version + (f" ({kind})" if kind and names_kind else "")


def _package_values(sides: Sequence[Side], copies: Sequence[Distribution | None]) -> Values:
    present = [found for found in copies if found]
    # What only some sides can tell is no difference: pip freeze shows no build for a wheel from the main index.
    names_build = all(found.build for found in present)
    names_kind = all(found.kind != "listed" for found in present)
    public_only = not names_build and any(found.build and not found.local_version for found in present)

    def value(side: Side, found: Distribution | None) -> str | None:
        if found is None:
            return "" if side.snapshot.is_complete("distributions") else None
        return (found.public_version if public_only else _release(found, names_build, names_kind)) or None

    return tuple(value(side, found) for side, found in zip(sides, copies))


def _packages(sides: Sequence[Side], matrices: Matrices, accused: Collection[str]) -> Iterator[Difference]:
    """`accused` are named by a finding that only some sides have."""
    installed = [first_copies(side.snapshot.distributions) for side in sides]
    failures = [failure for side in sides for failure in side.snapshot.log.failures]
    failing = {frame.package for failure in failures for frame in failure.frames}
    has_freeze = any(side.snapshot.origin == "log" for side in sides)
    for name in sorted({name for each in installed for name in each}):
        copies = [each.get(name) for each in installed]
        values = _package_values(sides, copies)
        if has_freeze and name in ("pip", "setuptools", "wheel"):  # pip freeze leaves them out
            values = tuple(value or None for value in values)
        if len(_known(values)) < 2:
            continue
        present = [found for found in copies if found]
        is_compiled = any(not tag.endswith("-any") for found in present for tag in found.tags)
        weight = weight_of(matrices, "package", name)
        weight = (_COMPILED_WEIGHT if is_compiled else _PURE_WEIGHT) if weight is None else weight
        is_other_build = len({found.build for found in present} - {""}) > 1
        weight = round(weight * (1 if is_other_build else _step(values, _STEP_FACTORS)))
        modules = {module for found in present for module in (*found.modules, name.replace("-", "_"))}
        if name in accused or failing & modules:
            weight = min(weight + _IMPLICATED, _FINDING_WEIGHTS["warning"] - 1)
        yield Difference("package", name, values, weight)


def _variables(sides: Sequence[Side], matrices: Matrices) -> Iterator[Difference]:
    for name in sorted({name for side in sides for name in side.snapshot.variables}):
        values = tuple(_variable(side.snapshot, name) for side in sides)
        if len(_known(values)) > 1:
            yield Difference("variable", name, values, weight_of(matrices, "variable", name) or 0)


def _variable(snapshot: Snapshot, name: str) -> str | None:
    if name in snapshot.variables:
        # Set to nothing is not the same as unset: CUDA_VISIBLE_DEVICES then hides every GPU.
        return snapshot.variables[name] or '""'
    return "" if snapshot.is_complete("variables") else None


def _findings(sides: Sequence[Side]) -> Iterator[Difference]:
    found = [{(f.id, f.packages[:1]): f for f in reversed(side.findings) if f.is_alarm} for side in sides]
    for key in dict.fromkeys(key for each in found for key in reversed(list(each))):
        finding = next(each[key] for each in found if key in each)
        # A list of packages can clear a side only of a fault that another such list shows.
        is_in_a_list = any(key in each and side.snapshot.origin == "log" for side, each in zip(sides, found))
        values: list[str | None] = []
        for side, each in zip(sides, found):
            is_cleared = side.snapshot.origin == "report" or (is_in_a_list and finding.area in ("packages", "binary"))
            values.append(each[key].severity if key in each else "" if is_cleared else None)
        if "" in values:
            name = ":".join((finding.id, *finding.packages[:1]))
            yield Difference("finding", name, tuple(values), _FINDING_WEIGHTS[finding.severity], finding)


def differences(sides: Sequence[Side], matrices: Matrices) -> list[Difference]:
    found = list(_findings(sides))
    accused = {name for difference in found if difference.finding for name in difference.finding.packages}
    found += (*_machine(sides, matrices), *_packages(sides, matrices, accused), *_variables(sides, matrices))
    return sorted(found, key=lambda difference: -difference.weight)


def odd_one_out(found: Sequence[Difference]) -> int | None:
    """The side that stands alone in what matters, clearly more than any other does."""
    scores: Counter[int] = Counter()
    for difference in found:
        side = difference.odd_side
        if side is not None and difference.weight >= POSSIBLE:
            scores[side] += difference.weight**2
    ranked = [*scores.most_common(2), (-1, 0)]
    return ranked[0][0] if scores and ranked[0][1] > 2 * ranked[1][1] else None


def blame(sides: Sequence[Side], found: Sequence[Difference]) -> str:
    """Whether it is the system: `nothing`, `minor`, `system`, `environment`, `both` or `system-unknown`."""
    weighty = [difference for difference in found if difference.weight >= POSSIBLE]
    in_system = any(difference.is_of_system for difference in weighty)
    if all(difference.is_of_system for difference in weighty) and in_system:
        return "system"
    if in_system:
        return "both"
    if sum(bool(side.snapshot.host.os_id or side.snapshot.host.glibc) for side in sides) < 2:
        return "system-unknown"
    return "environment" if weighty else "minor" if found else "nothing"
