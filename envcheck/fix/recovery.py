"""Takes a `fix` back, and deals with one that was cut short. Neither needs an installer or the network."""

from __future__ import annotations

import contextlib
import os
from typing import Iterator, Mapping, NamedTuple, Sequence

from envcheck.checker import Request
from envcheck.fix.apply.journal import Journal, latest_journal
from envcheck.fix.apply.reversal import LeftAlone
from envcheck.fix.apply.scheme import InstallScheme, find_scheme, locked
from envcheck.fix.apply.steps import Change
from envcheck.fix.bounds import forget_bounds
from envcheck.fix.dialogue import Dialogue, agrees
from envcheck.fix.display import undo_blocks
from envcheck.fix.resolve.workspace import clear_scratch
from envcheck.model.errors import InputError
from envcheck.model.interpreter import Interpreter
from envcheck.model.text import first_few, say
from envcheck.probes.interpreter import find_python, probe_interpreter
from envcheck.report.document import Block, Bullets, Paragraph

_MOST_PATHS_SHOWN = 10


class Undone(NamedTuple):
    # `undone`, `planned`, `declined`, or `unchanged` where there is nothing to take back.
    status: str
    changes: tuple[Change, ...] = ()


def locate(request: Request, environ: Mapping[str, str]) -> tuple[Interpreter, InstallScheme]:
    if request.saved is not None:
        raise InputError(say("fix.usage.from"))
    interpreter = probe_interpreter(find_python(request.python, environ), environ)
    return interpreter, find_scheme(interpreter)


def finish_or_undo_interrupted(scheme: InstallScheme, dialogue: Dialogue, dry_run: bool) -> None:
    journal = latest_journal(scheme)
    if journal is None or journal.state == "done":
        return
    dialogue.show([Paragraph(say("fix.unfinished", started=journal.record.started), "warning")])
    if dry_run:
        return
    scheme.require_writable()
    if journal.can_finish():
        answer = dialogue.choose(say("fix.ask.unfinished"), ("finish", "undo"), unasked="finish")
    else:
        dialogue.show([Paragraph(say("fix.only-undo"))])
        answer = "undo" if agrees(dialogue, say("fix.ask.undo")) else ""
    if not answer:
        raise InputError(say("fix.left-unfinished"))
    blocks: list[Block] = [Paragraph(say("fix.finished"), "good")]
    with _moving_files():
        if answer == "finish":
            journal.finish()
        else:
            blocks = list(_undone_blocks(journal.undo()))
    dialogue.show(blocks)


def undo(request: Request, dialogue: Dialogue, dry_run: bool, environ: Mapping[str, str] = os.environ) -> Undone:
    _, scheme = locate(request, environ)
    with locked(scheme):
        journal = latest_journal(scheme)
        if journal is None:
            if not dry_run:
                clear_scratch(scheme)
            dialogue.show([Paragraph(say("fix.undo.nothing", home=scheme.home))])
            return Undone("unchanged")
        if journal.state == "done":
            _require_undoable(journal)
        superseded = journal.installed_since().packages
        changes = tuple(change for change in _net_changes(journal) if change.name not in superseded)
        dialogue.show(undo_blocks(journal.record, changes))
        if dry_run:
            return Undone("planned", changes)
        scheme.require_writable()
        if not agrees(dialogue, say("fix.ask.undo")):
            return Undone("declined", changes)
        forget_bounds(journal, environ)
        with _moving_files():
            left = journal.undo()
        dialogue.show(list(_undone_blocks(left)))
        # Not sooner: finishing a repair that was cut short needs what it had fetched.
        clear_scratch(scheme)
        return Undone("undone", changes)


def _net_changes(journal: Journal) -> tuple[Change, ...]:
    """From now back to the start, whichever rounds lay between."""
    changes: dict[str, Change] = {}
    for name, old, new in journal.record.changes:
        changes[name] = Change(name, new, changes[name].new if name in changes else old)
    return tuple(changes.values())


def _require_undoable(journal: Journal) -> None:
    """Old files put back among those of a release installed since would leave a mixture of the two."""
    since = journal.installed_since()
    last_steps = {step.path: step for step in journal.record.steps}.values()
    # A package's folder that was moved to another disk, with a link left in its place.
    linked = (step.path for step in last_steps if step.action == "add" and "" not in step.files)
    changed = [*sorted(since.packages | since.uninstalled()), *filter(os.path.islink, linked)]
    if changed:
        raise InputError(say("fix.undo.changed-since", name=changed[0], folder=journal.folder))
    for step in journal.record.steps:
        if step.action != "add" and not os.path.lexists(journal.inside(step.saved)):
            raise InputError(say("fix.undo.saved-gone", path=journal.inside(step.saved), folder=journal.folder))


@contextlib.contextmanager
def _moving_files() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(say("fix.rollback-failed", cause=str(error))) from None


def _listed(paths: Sequence[str]) -> Bullets:
    return Bullets(first_few(paths, _MOST_PATHS_SHOWN, "fix.undo.more"), indent=2)


def _undone_blocks(left: LeftAlone) -> Iterator[Block]:
    if left.packages:
        yield Paragraph(say("fix.undo.installed-since", names=tuple(left.packages)), "warning")
    if left.edited:
        yield from (Paragraph(say("fix.undo.edited"), "warning"), _listed(left.edited))
    if left.added:
        yield from (Paragraph(say("fix.undo.added")), _listed(left.added))
    if left.aside:
        yield Paragraph(say("fix.undo.kept", folder=left.aside))
    yield Paragraph(say("fix.undo.done-otherwise") if any(left) else say("fix.undo.done"), "good")
