"""Has the installer work out what else must move, and holds its answer to what the user must not lose."""

from __future__ import annotations

import contextlib
import datetime
import os
import re
from typing import Collection, Iterator, Sequence

from envcheck.fix.apply.moves import files_under
from envcheck.fix.apply.package_files import recorded_files
from envcheck.fix.apply.scheme import InstallScheme
from envcheck.fix.resolve.installer import Refused, Source
from envcheck.fix.resolve.installer_output import gist
from envcheck.fix.resolve.metadata_env import met_needs, valid_specifier, valid_version
from envcheck.fix.resolve.workspace import Fetch, Workspace
from envcheck.formats.versions import exact_pin, satisfies
from envcheck.knowledge.families import has_stand_in
from envcheck.knowledge.groups import is_in_group
from envcheck.knowledge.packages import name_map
from envcheck.knowledge.vendors import is_other_vendors_build
from envcheck.model.distribution import Distribution
from envcheck.model.remedy import Require
from envcheck.model.text import Message, Text, say
from envcheck.plan.choice import ceilings, is_expensive
from envcheck.plan.ownership import is_built_by_pytorch, is_vendor_build, requirement_and_build
from envcheck.plan.pins import describe_pins, pin_constraints
from envcheck.rules.facts import Facts
from envcheck.rules.packages.optional import optional_bounds

# What a release pulls in is taken from this long after it, not from today.
_CONTEMPORARY = datetime.timedelta(days=60)
_MOST_EXPLAINED = 6
_COMPILED = re.compile(r"\.(?:so|pyd|dylib|dll)(?:\.\d+)*$")


def owned_by_conda(facts: Facts) -> frozenset[str]:
    return frozenset(name for name, found in facts.installed.items() if found.installer == "conda")


def is_pure_python(found: Distribution) -> bool:
    """conda's compiled packages are built against its other ones. One that lists no files is looked through."""
    folders = [os.path.join(found.location, module) for module in found.modules]
    files = recorded_files(found.metadata_path) or [file for folder in folders for file in files_under(folder)]
    return bool(files) and not any(_COMPILED.search(file) for file in files)


def why_immovable(facts: Facts, scheme: InstallScheme, name: str, keep: Collection[str]) -> Text | None:
    """Why `fix` must not put another release in this package's place."""
    found = facts.installed.get(name)
    if found is None:
        return None
    if name in keep:
        return say("fix.held.kept", name=name)
    if found.installer == "conda" and not is_pure_python(found):
        return say("fix.held.conda", name=name)
    if found.source or is_vendor_build(facts, name):
        return say("plan.own-source", name=name, source=found.source or found.version)
    folder = os.path.dirname(found.location) if found.is_egg else found.location
    path = [os.path.realpath(entry) for entry in facts.snapshot.interpreter.sys_path]
    if folder and os.path.realpath(folder) not in scheme.sites:
        earlier = path[: path.index(scheme.sites[0])] if scheme.sites[0] in path else []
        if os.path.realpath(found.location) in earlier:
            return say("fix.outside", path=found.location)
    return None


class Resolver:
    def __init__(self, workspace: Workspace, keep: Collection[str], may_build: bool) -> None:
        self._workspace = workspace
        self._keep = keep
        self._may_build = may_build

    def resolve(
        self, facts: Facts, wanted: Sequence[Require], earlier: Sequence[Require], from_source: bool = False
    ) -> list[Fetch]:
        """The releases to install so that `wanted` holds, and the `earlier` choices and the dependents still do."""
        refusal = None
        for source in self._sources(from_source):
            for dependents_may_move in (False, True):
                try:
                    fetches = self._resolve(facts, wanted, earlier, source, dependents_may_move)
                except Refused as error:
                    refusal = refusal or error
                    if dependents_may_move or not self._free_dependents(facts, wanted):
                        break
                else:
                    _refuse_cpu_torch(facts, wanted, fetches)
                    _refuse_default_build(facts, wanted, fetches)
                    return fetches
        assert refusal is not None
        raise Refused(self._explained(facts, wanted, refusal))

    def _explained(self, facts: Facts, wanted: Sequence[Require], refusal: Refused) -> Text:
        """To the installer every constraint is the user's wish, so say whose each one really is."""
        said = "".join(gist(refusal.output).split())
        names = {item.name for item in wanted}
        sources: list[Message] = []
        for need in met_needs(facts):
            clauses = valid_specifier(need.requirement.specifier).split(",")
            is_named = need.requirement.name in said and all(clause and clause in said for clause in clauses)
            if is_named and need.dependent.name not in names:
                dependent = f"{need.dependent.name} {need.dependent.version}"
                sources.append(say("fix.held.required", dependent=dependent, requirement=str(need.requirement)))
                if need.dependent.name in self._keep:
                    sources.append(say("fix.held.kept", name=need.dependent.name))
        for name in self._held(facts, wanted):
            if f"{name}=={valid_version(facts.version(name))}" in said:
                reason = why_immovable(facts, self._workspace.scheme, name, self._keep)
                sources.append(reason or say("fix.held.expensive", name=name, version=facts.version(name)))
        pins = [pin for name in facts.pins.keys() - names for pin in facts.pins[name] if name + pin.specifier in said]
        sources += [say("project.fix.held", pins=describe_pins(pins))] if pins else []
        text = refusal.text
        for source in sources[:_MOST_EXPLAINED]:
            text = say("fix.installer.because", refusal=text, source=source)
        return text

    def _sources(self, from_source: bool) -> tuple[Source, ...]:
        if not from_source:
            return ("wheels",)
        return ("wheels", "any" if self._may_build else "pure")

    def _held(self, facts: Facts, wanted: Sequence[Require]) -> list[str]:
        names = {item.name for item in wanted}
        return [
            name
            for name in facts.installed
            if name not in names
            and (
                is_expensive(facts, name)
                or facts.installed[name].installer == "conda"
                or why_immovable(facts, self._workspace.scheme, name, self._keep)
            )
        ]

    def _free_dependents(self, facts: Facts, wanted: Sequence[Require]) -> list[str]:
        """Those that set a range on what is wanted, and could move with it."""
        names, held = {item.name for item in wanted}, self._held(facts, wanted)
        needs = (need for need in met_needs(facts) if need.requirement.name in names and need.requirement.specifier)
        return sorted({need.dependent.name for need in needs} - {*names, *held})

    def _constraints(self, facts: Facts, wanted: Sequence[Require], moving: Collection[str]) -> Iterator[str]:
        yield from pin_constraints(facts, [item.name for item in wanted])
        for name in self._held(facts, wanted):
            yield f"{name}=={valid_version(facts.version(name))}"
        for need in met_needs(facts):
            if need.requirement.specifier and need.dependent.name not in moving:
                yield need.requirement.name + valid_specifier(need.requirement.specifier)
        for name in facts.installed.keys() - set(moving):
            yield from (
                name + bound for bound in ceilings(facts, name, moving) if satisfies(facts.version(name), bound)
            )
        # What comes in, or moves, must not be a release that ignores the torch which stays.
        for name in name_map(facts.matrices, "ignores-older"):
            if name in moving or name not in facts.installed:
                yield from (name + bound for bound in optional_bounds(facts, name, moving))

    def _resolve(
        self,
        facts: Facts,
        wanted: Sequence[Require],
        earlier: Sequence[Require],
        source: Source,
        dependents_may_move: bool,
    ) -> list[Fetch]:
        workspace = self._workspace
        asked = [requirement_and_build(facts, item) for item in wanted]
        build = next((build for _, build in asked if build), "")
        dependents = self._free_dependents(facts, wanted) if dependents_may_move else []
        moving = {*(item.name for item in wanted), *dependents}
        # A package that one of these pins exactly, as vllm pins xformers, moves with it and takes its own pins along.
        moving |= {
            need.requirement.name
            for need in met_needs(facts)
            if need.dependent.name in moving and exact_pin(need.requirement.specifier)
        } - set(self._held(facts, wanted))
        constraints = [*self._constraints(facts, wanted, moving), *(item.name + item.specifier for item in earlier)]
        # Naming them makes the installer read what the new releases' companions require.
        companions = sorted(name for name in moving if name in facts.installed and _is_pinning(facts, name, wanted))
        arguments = [
            *(word for word, _ in asked),
            *dict.fromkeys([*dependents, *companions]),
            *workspace.file_option("constraint", dict.fromkeys(constraints)),
        ]

        def ask(*options: str) -> dict[str, str]:
            workspace.metadata_env.describe(facts, without=[item.name for item in wanted])
            return workspace.installer(build).resolve(workspace.metadata_env, [*arguments, *options], source)

        versions = ask()
        pulled = [name for name in versions.keys() - {item.name for item in wanted} if is_built_by_pytorch(facts, name)]
        follows = (requirement_and_build(facts, Require(name, f"=={versions[name]}"))[1] for name in sorted(pulled))
        if not build and (build := next(filter(None, follows), "")):
            versions = ask()
        date = "" if build or len(versions) <= len(wanted) else self._date_of(wanted, versions)
        if date:
            with contextlib.suppress(Refused):
                versions = ask(*workspace.installer().no_later_than(date))
        return [
            Fetch(name, version, build if build and _is_on_torch_index(facts, name, version) else "", source)
            for name, version in versions.items()
            if version != facts.version(name) or any(item.name == name and item.build for item in wanted)
            # A dependency on triton or onnxruntime must not write over the vendor's build that serves in its place.
            if name in facts.installed
            or any(item.name == name for item in wanted)
            or not has_stand_in(facts.matrices, name, facts.installed)
        ]

    def _date_of(self, wanted: Sequence[Require], versions: dict[str, str]) -> str:
        installer = self._workspace.installer()
        dates = [installer.published(item.name, versions.get(item.name, "0")).date for item in wanted]
        return str(datetime.date.fromisoformat(max(dates)) + _CONTEMPORARY) if all(dates) else ""


def _is_pinning(facts: Facts, name: str, wanted: Sequence[Require]) -> bool:
    """Whether it stays installed with a range on something, which is no longer among the constraints."""
    is_wanted = any(item.name == name for item in wanted)
    return not is_wanted and any(need.dependent.name == name and need.requirement.specifier for need in facts.needs)


def _is_on_torch_index(facts: Facts, name: str, version: str) -> bool:
    return "+" in version or is_built_by_pytorch(facts, name) or is_in_group(facts.matrices, "untagged-builds", name)


def _refuse_cpu_torch(facts: Facts, wanted: Sequence[Require], fetches: Sequence[Fetch]) -> None:
    torch = facts.installed.get("torch")
    if torch is None or torch.build == "cpu" or any(item.build == "cpu" for item in wanted):
        return
    for fetch in fetches:
        if is_built_by_pytorch(facts, fetch.name) and fetch.version.partition("+")[2].startswith("cpu"):
            raise Refused(say("fix.cpu-build", name=fetch.name, version=fetch.version))


def _refuse_default_build(facts: Facts, wanted: Sequence[Require], fetches: Sequence[Fetch]) -> None:
    """Beside another vendor's index, an installer still takes the main index's release where that is newer."""
    asked = {item.name for item in wanted if item.build and not is_other_vendors_build(facts.matrices, item.build)}
    for fetch in fetches:
        found, local = facts.installed.get(fetch.name), fetch.version.partition("+")[2]
        is_tagged = found and found.local_version and not is_in_group(facts.matrices, "untagged-builds", fetch.name)
        is_vendors = found and is_tagged and is_other_vendors_build(facts.matrices, found.build)
        if is_vendors and fetch.name not in asked and not local:
            raise Refused(say("fix.default-build", name=fetch.name, version=fetch.version))
