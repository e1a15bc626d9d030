"""What `fix` may do, and the remedies that need no resolver."""

from __future__ import annotations

import os
from typing import NamedTuple, Sequence

from envcheck.fix.apply.edits import rewritten
from envcheck.fix.apply.scheme import InstallScheme, is_writable
from envcheck.fix.rehearse.draft import Draft
from envcheck.fix.resolve.installer import Refused
from envcheck.fix.resolve.resolution import why_immovable
from envcheck.fix.resolve.workspace import Fetch, Workspace
from envcheck.formats.files import read_file
from envcheck.model.errors import EnvcheckError
from envcheck.model.finding import Finding
from envcheck.model.remedy import (
    DropLine,
    EditSource,
    FileRemedy,
    FindRelease,
    PackageRemedy,
    Quarantine,
    Reinstall,
    Remedy,
    Remove,
    Require,
    RewriteShebang,
)
from envcheck.model.text import Text, say
from envcheck.plan.choice import is_expensive, moved_by
from envcheck.plan.ownership import (
    as_requirement,
    is_closed_by_os,
    is_well_formed,
    other_owner,
    requirement_and_build,
)
from envcheck.plan.pins import describe_pins, pins_against
from envcheck.rules.facts import Facts

_PACKAGE_REMEDIES = (Require, Reinstall, Remove)
_FILE_REMEDIES = (Quarantine, DropLine, RewriteShebang, EditSource)


class Permission(NamedTuple):
    keep: frozenset[str] = frozenset()
    ignore: tuple[str, ...] = ()
    may_edit: bool = False
    may_build: bool = False

    def is_automatic(self, remedy: Remedy) -> bool:
        """Variables, flags and system packages are printed, never applied."""
        if isinstance(remedy, EditSource):
            return self.may_edit
        return isinstance(remedy, (*_PACKAGE_REMEDIES, *_FILE_REMEDIES, FindRelease))

    def vet(
        self,
        facts: Facts,
        scheme: InstallScheme,
        finding: Finding,
        option: Sequence[Remedy],
        is_proved: bool,
        is_log_only: bool,
    ) -> None:
        """Raises Refused unless every remedy of the option may be applied."""
        broken = pins_against(facts, option)
        if broken:
            raise Refused(say("project.fix.held", pins=describe_pins(broken)))
        moving = moved_by(option)
        costly = sorted(name for name in moving if is_expensive(facts, name))
        takes_away = any(isinstance(remedy, (Remove, *_FILE_REMEDIES)) for remedy in option)
        if not is_proved and is_log_only and (costly or takes_away):
            raise Refused(say("fix.log-alone"))
        if not is_proved and costly and finding.severity != "error" and tuple(option) != finding.remedies:
            raise Refused(say("fix.unproved", name=costly[0]))
        for remedy in option:
            reason = None
            if isinstance(remedy, _PACKAGE_REMEDIES):
                reason = self._against_package(facts, scheme, remedy, remedy.name in moving)
            elif isinstance(remedy, _FILE_REMEDIES):
                reason = self._against_file(facts, scheme, remedy)
            elif isinstance(remedy, FindRelease) and is_closed_by_os(facts):
                reason = say("plan.externally-managed", names=remedy.names)
            if reason:
                raise Refused(reason)

    def _against_package(self, facts: Facts, scheme: InstallScheme, remedy: PackageRemedy, moves: bool) -> Text | None:
        if is_closed_by_os(facts):
            return say("plan.externally-managed", names=remedy.name)
        if not is_well_formed(facts, remedy):
            return say("input.bad-range", text=remedy.name)
        found = facts.installed.get(remedy.name)
        if isinstance(remedy, Reinstall) and remedy.from_source and not self.may_build:
            return say("fix.needs-build", name=remedy.name)
        if found is None:
            return None
        if isinstance(remedy, Remove) and not scheme.holds(found.own_path):
            return say("fix.outside", path=found.location)
        if isinstance(remedy, Require) and found.is_egg and remedy.specifier.startswith("!="):
            # Nothing says that the index's project of this name is the one that the egg was built from.
            return say("plan.own-source", name=found.name, source=found.location)
        return other_owner(facts, remedy) or why_immovable(facts, scheme, remedy.name, self.keep if moves else ())

    def _against_file(self, facts: Facts, scheme: InstallScheme, remedy: FileRemedy | EditSource) -> Text | None:
        path = remedy.path if isinstance(remedy, Quarantine) else os.path.realpath(remedy.path)
        if isinstance(remedy, EditSource):
            is_open = is_writable(path) and is_writable(os.path.dirname(path))
            return None if is_open and self.may_edit else say("fix.read-only", path=path)
        if not scheme.holds(path):
            return say("fix.outside", path=path)
        for found in facts.snapshot.distributions if isinstance(remedy, Quarantine) else ():
            if remedy.path in (found.location, found.metadata_path):
                if found.name in self.keep and found.version and _is_only_copy(facts, found.name):
                    return say("fix.held.kept", name=found.name)
                if found.installer == "os":
                    return say("plan.os-owned", name=found.name)
        return None


def _is_only_copy(facts: Facts, name: str) -> bool:
    return sum(found.name == name for found in facts.snapshot.distributions) == 1


def with_direct_steps(draft: Draft, remedies: Sequence[Remedy], workspace: Workspace, permission: Permission) -> Draft:
    """The draft with the file remedies, removals and reinstalls among these."""
    facts = draft.facts
    files = [remedy for remedy in remedies if isinstance(remedy, _FILE_REMEDIES) and os.path.lexists(remedy.path)]
    for remedy in files:
        if isinstance(remedy, EditSource) and any(other.path == remedy.path for other in draft.files):
            raise Refused(say("fix.file-changed", path=remedy.path))  # its line numbers hold only until the other edit
        try:
            if not isinstance(remedy, Quarantine):
                rewritten(read_file(remedy.path), remedy, facts.snapshot.interpreter.executable)
        except OSError as error:
            raise Refused(say("input.unreadable", where=remedy.path, cause=error.strerror)) from None
        except EnvcheckError as error:
            raise Refused(error.text) from None
    reinstalls = [remedy for remedy in remedies if isinstance(remedy, Reinstall)]
    removed = {remedy.name for remedy in remedies if isinstance(remedy, Remove) and remedy.name in facts.installed}
    after = draft.with_files(files).without(removed - {remedy.name for remedy in reinstalls})
    for reinstall in reinstalls:
        after = after.with_release(_reinstalled(facts, reinstall, workspace, permission))
    return after


def _reinstalled(facts: Facts, remedy: Reinstall, workspace: Workspace, permission: Permission) -> Fetch:
    requirement, build = requirement_and_build(facts, as_requirement(facts, remedy))
    version = requirement.partition("==")[2]
    if not version:
        raise Refused(say("fix.nothing-to-change"))
    if remedy.from_source:
        return Fetch(remedy.name, version, source="any", compile=True)
    installer = workspace.installer(build)
    if build or installer.release(remedy.name, f"=={version}"):
        return Fetch(remedy.name, version, build)
    fetch = Fetch(remedy.name, version, source="any" if permission.may_build else "pure")
    if not permission.may_build:
        workspace.stage(fetch)  # learn now, while another way can be tried, whether it can be had at all
    return fetch
