"""How `fix` speaks to the user while it works, and what it reports at the end."""

from __future__ import annotations

from typing import Literal, Mapping, NamedTuple, Protocol, Sequence

from envcheck.fix.rehearse.draft import Repair
from envcheck.fix.rehearse.proposal import RepairObstacle
from envcheck.model.bounds import ProvedBounds
from envcheck.model.project import ProjectRequirement
from envcheck.model.result import Result
from envcheck.model.text import Message, Text, say
from envcheck.report.document import Block

Status = Literal["unchanged", "planned", "declined", "changed"]


class Dialogue(Protocol):
    def show(self, blocks: Sequence[Block]) -> None: ...

    def tell(self, message: Message) -> None:
        """Progress."""

    def choose(self, question: Message, answers: Sequence[str], unasked: str) -> str:
        """One of `answers`, or empty. `unasked` is the answer under `--yes`."""


def agrees(dialogue: Dialogue, question: Message, unasked: str = "yes") -> bool:
    return dialogue.choose(question, ("yes", "no"), unasked) == "yes"


class MovedPin(NamedTuple):
    pin: ProjectRequirement
    # Empty where the package is removed.
    version: str

    @property
    def description(self) -> Text:
        values = {"requirement": self.pin.name + self.pin.specifier, "where": self.pin.where, "version": self.version}
        return say("project.fix.move" if self.version else "project.fix.removal", **values)


class FixOutcome(NamedTuple):
    status: Status
    # The environment as it is now.
    result: Result
    # Those made, or those that would be.
    repairs: tuple[Repair, ...] = ()
    # The proofs that failed before and pass now.
    proved: frozenset[str] = frozenset()
    # Those that still fail.
    disproved: frozenset[str] = frozenset()
    obstacles: tuple[RepairObstacle, ...] = ()
    # Bytes to download, by package, where the index says.
    sizes: Mapping[str, int] = {}
    # The journal's folder, which holds the earlier files.
    saved: str = ""
    bounds: ProvedBounds = ProvedBounds()
    moved_pins: tuple[MovedPin, ...] = ()
