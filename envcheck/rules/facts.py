"""What a rule is given: the Snapshot and the matrices, with the look-ups that most rules need."""

from __future__ import annotations

import functools
from typing import Iterator, Mapping, NamedTuple

from envcheck.formats.markers import marker_holds
from envcheck.formats.requirements import Requirement, extras_named, parse_requirement
from envcheck.formats.versions import in_range, normalise_name, satisfies, without_local_versions
from envcheck.knowledge.store import Matrices
from envcheck.model.bounds import ProvedBound
from envcheck.model.distribution import Distribution, first_copies
from envcheck.model.project import ProjectRequirement
from envcheck.model.snapshot import Snapshot
from envcheck.rules.gpu.policy import Policy


class Need(NamedTuple):
    """A requirement that an installed distribution has on this target."""

    dependent: Distribution
    requirement: Requirement
    # Set where it comes from an extra that another distribution, or the project, asks for.
    extra: str = ""


class Facts:
    def __init__(self, snapshot: Snapshot, matrices: Matrices) -> None:
        self.snapshot = snapshot
        self.matrices = matrices
        self._markers: dict[tuple[str, str], bool] = {}

    @functools.cached_property
    def installed(self) -> Mapping[str, Distribution]:
        return first_copies(self.snapshot.distributions)

    @functools.cached_property
    def policy(self) -> Policy:
        """That of the vendor whose machine or environment this is."""
        from envcheck.rules.gpu.vendors import policy_for

        return policy_for(self)

    def version(self, name: str) -> str:
        """Of a distribution or of `python`; empty where absent or unknown."""
        if name == "python":
            return self.snapshot.interpreter.version
        return self.installed[name].version if name in self.installed else ""

    def has(self, name: str, specifier: str = "") -> bool:
        """Whether it is surely installed, within the range."""
        return (name in self.installed or name == "python") and in_range(self.version(name), specifier)

    def lacks(self, name: str) -> bool:
        """Whether it is surely not installed. A log that omits a package does not say so."""
        return name not in self.installed and self.snapshot.is_complete("distributions")

    @functools.cached_property
    def providers(self) -> Mapping[str, list[Distribution]]:
        """By top-level import name, the distributions that ship it."""
        found: dict[str, list[Distribution]] = {}
        for distribution in self.installed.values():
            for module in distribution.modules:
                found.setdefault(module, []).append(distribution)
        return found

    @functools.cached_property
    def project_requirements(self) -> list[ProjectRequirement]:
        """Those whose markers hold here."""
        return [item for item in self.snapshot.project.requirements if self._holds(item.marker, "")]

    @functools.cached_property
    def pins(self) -> Mapping[str, list[ProjectRequirement]]:
        """By name, the project's ranges that a repair must stay within. The build is the machine's to decide.

        Of a file that the user did not name, a range that is broken already says nothing about this environment.
        """
        found: dict[str, list[ProjectRequirement]] = {}
        for item in (item for item in self.project_requirements if item.name and item.specifier):
            pin = item._replace(specifier=without_local_versions(item.specifier))
            if self.snapshot.project.is_named or satisfies(self.version(pin.name), pin.specifier) is not False:
                found.setdefault(pin.name, []).append(pin)
        return found

    @functools.cached_property
    def proved_bounds(self) -> list[ProvedBound]:
        """Those of earlier repairs, where the releases that needed them are still installed."""
        bounds = self.snapshot.bounds.bounds
        return [bound for bound in bounds if all(self.version(n) == release for n, release in bound.needed_by.items())]

    def project_extras(self, name: str) -> list[str]:
        """Those that a project which the user named asks of this distribution."""
        return self._project_extras.get(name, [])

    @functools.cached_property
    def _project_extras(self) -> Mapping[str, list[str]]:
        found: dict[str, list[str]] = {}
        for item in self.project_requirements if self.snapshot.project.is_named else ():
            found[item.name] = sorted({*found.get(item.name, ()), *item.extras})
        return found

    @functools.cached_property
    def needs(self) -> list[Need]:
        """Every requirement that applies here, with markers evaluated for the target."""
        needs = [need for distribution in self.installed.values() for need in self._needs_of(distribution, "")]
        seen = {(name, extra) for name in self.installed for extra in self.project_extras(name)}
        needs += (need for name, extra in sorted(seen) for need in self._needs_of(self.installed[name], extra))
        for need in needs:  # grows while it is read: an extra may ask for further extras
            name = need.requirement.name
            for extra in need.requirement.extras:
                if name in self.installed and (name, extra) not in seen:
                    seen.add((name, extra))
                    needs += self._needs_of(self.installed[name], extra)
        return [need for need in needs if not self.policy.overrides(need)]

    @functools.cached_property
    def _needs_by_name(self) -> Mapping[str, list[Need]]:
        found: dict[str, list[Need]] = {}
        for need in self.needs:
            found.setdefault(need.requirement.name, []).append(need)
        return found

    def needs_on(self, name: str) -> list[Need]:
        """What the other distributions ask of this one."""
        return [need for need in self._needs_by_name.get(name, ()) if need.dependent.name != name]

    def _needs_of(self, distribution: Distribution, extra: str) -> Iterator[Need]:
        for line in distribution.requires:
            spellings = extras_named(line) if extra or "extra" in line else []
            spelled = next((name for name in spellings if normalise_name(name) == extra), "")
            if (spellings or extra) and not spelled:
                continue
            requirement = parse_requirement(line)
            if requirement and self._holds(requirement.marker, spelled):
                yield Need(distribution, requirement, extra)

    def _holds(self, marker: str, extra: str) -> bool:
        if (marker, extra) not in self._markers:
            self._markers[marker, extra] = bool(marker_holds(marker, self.snapshot.interpreter.markers, extra))
        return self._markers[marker, extra]
