"""What one round of `fix` means to do, and the environment as it would be afterwards."""

from __future__ import annotations

from typing import Collection, Iterable, Mapping, NamedTuple, Sequence

from envcheck.fix.apply.steps import Change
from envcheck.fix.resolve.workspace import Fetch
from envcheck.formats.builds import cuda_of_build, split_local_version
from envcheck.judge import judge
from envcheck.knowledge.releases import Release, releases
from envcheck.model.distribution import Distribution
from envcheck.model.finding import Finding
from envcheck.model.remedy import EditSource, FileRemedy, Quarantine, Remedy
from envcheck.model.sections import VENDOR_SECTIONS
from envcheck.model.snapshot import Snapshot
from envcheck.plan.ownership import is_built_by_pytorch
from envcheck.rules.facts import Facts

# What these sections say does not depend on which packages are installed.
_LASTING_SECTIONS = (
    "interpreter",
    "distributions",
    "installers",
    "variables",
    "host",
    "box",
    "project",
    "bounds",
    *VENDOR_SECTIONS,
)


class Repair(NamedTuple):
    """One finding, the way chosen for it, and what that moves."""

    finding: Finding
    remedies: tuple[Remedy, ...]
    changes: tuple[Change, ...] = ()
    # Its proof passed with the new releases in an overlay.
    rehearsed: bool = False
    # Set where it takes a whole set of dependencies back to this day.
    day: str = ""


class Draft(NamedTuple):
    facts: Facts
    fetches: Mapping[str, Fetch] = {}
    removals: frozenset[str] = frozenset()
    files: tuple[FileRemedy | EditSource, ...] = ()
    repairs: tuple[Repair, ...] = ()

    @property
    def touched(self) -> set[str]:
        return {*self.fetches, *self.removals}

    def changes_since(self, facts: Facts, names: Iterable[str]) -> tuple[Change, ...]:
        return tuple(Change(name, facts.version(name), self.facts.version(name)) for name in names)

    def with_distributions(self, distributions: Iterable[Distribution]) -> Draft:
        snapshot = self.facts.snapshot._replace(distributions=tuple(distributions))
        return self._replace(facts=Facts(snapshot, self.facts.matrices))

    def with_files(self, files: Sequence[FileRemedy | EditSource]) -> Draft:
        gone = {remedy.path for remedy in files if isinstance(remedy, Quarantine)}
        staying = (
            found for found in self.facts.snapshot.distributions if not {found.location, found.metadata_path} & gone
        )
        return self.with_distributions(staying)._replace(files=tuple(dict.fromkeys((*self.files, *files))))

    def without(self, names: Collection[str]) -> Draft:
        staying = (found for found in self.facts.snapshot.distributions if found.name not in names)
        fetches = {name: fetch for name, fetch in self.fetches.items() if name not in names}
        return self.with_distributions(staying)._replace(fetches=fetches, removals=self.removals | set(names))

    def with_release(self, fetch: Fetch, headers: Mapping[str, list[str]] | None = None) -> Draft:
        """`headers` is its real metadata, where it has been fetched."""
        others = [found for found in self.facts.snapshot.distributions if found.name != fetch.name]
        drafted = self.with_distributions([*others, _foreseen(self.facts, fetch, headers)])
        return drafted._replace(fetches={**self.fetches, fetch.name: fetch})


def _foreseen(facts: Facts, fetch: Fetch, headers: Mapping[str, list[str]] | None) -> Distribution:
    old = facts.installed.get(fetch.name, Distribution(fetch.name, installer="pip"))
    if old.version == fetch.version and not fetch.build:
        return old
    public, _, local = fetch.version.partition("+")
    release = releases(facts.matrices, fetch.name).get(public, Release())
    build = split_local_version(local)[0]
    if is_built_by_pytorch(facts, fetch.name) and not build:
        build = fetch.build or ("cu" + release.cuda.replace(".", "") if release.cuda else "")
    pins = [] if local else [name + specifier for name, specifier in release.pins.items()]
    return Distribution(
        fetch.name,
        fetch.version,
        "dist-info",
        old.installer if old.installer in ("pip", "uv") else "pip",
        requires=tuple(pins if headers is None else headers.get("requires-dist", ())),
        modules=old.modules,
        tags=tuple((headers or {}).get("tag", ())),
        build=build,
        cuda=cuda_of_build(build),
    )


def foreseeable(facts: Facts) -> Facts:
    """The facts without those that only the installed files can give, so that a draft can be judged by them."""
    snapshot = Snapshot()
    for section in _LASTING_SECTIONS:
        if facts.snapshot.has(section):
            coverage = facts.snapshot.coverage[section]
            snapshot = snapshot.with_section(section, getattr(facts.snapshot, section), coverage)
    return Facts(snapshot, facts.matrices)


def alarms(facts: Facts, ignore: Sequence[str]) -> list[Finding]:
    return [finding for finding in judge(facts, ignore)[0] if finding.is_alarm]


def is_among(finding: Finding, others: Iterable[Finding]) -> bool:
    """Whether one of the others is this finding, or this finding about more packages."""
    return any(other.id == finding.id and set(finding.packages) <= set(other.packages) for other in others)


def is_unchanged(finding: Finding, others: Iterable[Finding]) -> bool:
    """Whether one of the others is this finding, with the same repair."""
    return any(is_among(finding, [other]) and other.remedies == finding.remedies for other in others)
