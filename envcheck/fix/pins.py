"""The project whose pins `fix` keeps, and the question that it asks where only moving one can work."""

from __future__ import annotations

import os
from typing import Callable, Collection, Iterator, Mapping, NamedTuple, Sequence

from envcheck.checker import Request
from envcheck.fix.dialogue import Dialogue, MovedPin, agrees
from envcheck.fix.rehearse.proposal import Proposal, RepairObstacle
from envcheck.fix.resolve.workspace import Workspace
from envcheck.formats.shell import command_line
from envcheck.formats.versions import satisfies
from envcheck.knowledge.store import Matrices
from envcheck.model.finding import Finding
from envcheck.model.project import Project
from envcheck.model.snapshot import Snapshot
from envcheck.model.text import say
from envcheck.plan.pins import describe_pins
from envcheck.probes.packages.project import with_project
from envcheck.probes.packages.project_files import read_found_project, read_project
from envcheck.report.document import Block, Bullets, Gap, Paragraph
from envcheck.rules.facts import Facts

_MOST_SHOWN = 6


class _PinnedRepair(NamedTuple):
    obstacle: RepairObstacle
    moves: tuple[MovedPin, ...]


def _without_ranges(project: Project, names: Collection[str]) -> Project:
    items = (item._replace(specifier="") if item.name in names else item for item in project.requirements)
    return project._replace(requirements=tuple(items))


class ProjectPins:
    """The files are read once: one may be a pipe, and the repair may replace the libraries that read them."""

    def __init__(self, request: Request, matrices: Matrices, environ: Mapping[str, str], movable: Collection[str]):
        if request.requirements:
            self._project = read_project(request.requirements, matrices, environ)
        else:
            entry = request.entry or ""
            beside = entry if os.path.isdir(entry) else os.path.dirname(entry) if os.path.isfile(entry) else ""
            self._project = read_found_project(["", beside], matrices, environ)
        self._movable = frozenset(movable)
        # Those that the user has let go.
        self.released: list[MovedPin] = []

    def attach(self, snapshot: Snapshot, without: Collection[str] = ()) -> Snapshot:
        if not (self._project.files or self._project.unread):
            return snapshot
        names = {*without, *(move.pin.name for move in self.released)}
        return with_project(snapshot, _without_ranges(self._project, names))

    def blocks(self, facts: Facts) -> Iterator[Block]:
        """Which files were read, and what in them does not count."""
        if self._project.files:
            yield Paragraph(say("project.fix.keeping", files=self._project.files))
        ranged = (item for item in facts.project_requirements if item.name and item.specifier)
        unmet = [item for item in ranged if item.name not in facts.pins]
        if unmet:
            yield Paragraph(say("project.fix.unmet", count=len(unmet), pins=describe_pins(unmet[:_MOST_SHOWN])), "dim")
        unread = facts.snapshot.project.unread
        if unread:
            yield from (Paragraph(say("project.fix.unread"), "warning"), Bullets([line.description for line in unread]))

    def release_if_agreed(
        self,
        workspace: Workspace,
        stuck: Sequence[Finding],
        propose: Callable[[Sequence[Finding]], Proposal],
        dialogue: Dialogue,
        may_ask: bool,
    ) -> list[RepairObstacle] | None:
        """None where the user has let pins go. Otherwise, the repairs that only pins stand in the way of."""
        stuck = [finding for finding in stuck if finding.id != "project-requirement"]
        every = frozenset(workspace.facts.pins) if stuck else frozenset()
        repairs: list[_PinnedRepair] = []
        # What the user has allowed already is tried first.
        for names in filter(None, dict.fromkeys([every & self._movable, every])):
            repairs = repairs or self._repairs_without(names, workspace, stuck, propose)
        count = len(self.released)
        for obstacle, moves in repairs:
            is_agreed = all(move.pin.name in self._movable for move in moves)
            if not is_agreed and may_ask:
                dialogue.show([Gap(), Paragraph(obstacle.finding.summary, "strong"), Bullets([obstacle.why], indent=2)])
                # `--yes` agrees to a repair, and not to a change in what the project asks for.
                is_agreed = agrees(dialogue, say("project.fix.ask"), unasked="no")
            self.released += moves if is_agreed else ()
        return None if len(self.released) > count else [repair.obstacle for repair in repairs]

    def _repairs_without(
        self,
        names: Collection[str],
        workspace: Workspace,
        stuck: Sequence[Finding],
        propose: Callable[[Sequence[Finding]], Proposal],
    ) -> list[_PinnedRepair]:
        pinned = workspace.facts
        workspace.facts = Facts(self.attach(pinned.snapshot, names), pinned.matrices)
        try:
            repairs = propose(stuck).draft.repairs
        finally:
            workspace.facts = pinned
        found = []
        for repair in repairs:
            moves = tuple(
                MovedPin(pin, change.new)
                for change in repair.changes
                for pin in pinned.pins.get(change.name, ())
                if not (change.new and satisfies(change.new, pin.specifier))
            )
            if moves:
                words = (word for name in dict.fromkeys(m.pin.name for m in moves) for word in ("--move-pin", name))
                described = tuple(move.description for move in moves)
                why = say("project.fix.only-by-moving", moves=described, option=command_line(words))
                found.append(_PinnedRepair(RepairObstacle(repair.finding, (), why), moves))
        return found

    def moved(self, facts: Facts) -> tuple[MovedPin, ...]:
        """The pins that the environment, as it now is, has left."""
        now = (MovedPin(move.pin, facts.version(move.pin.name)) for move in self.released)
        return tuple(dict.fromkeys(m for m in now if not (m.version and satisfies(m.version, m.pin.specifier))))
