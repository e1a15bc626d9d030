"""The whole job, from an environment to a Result. The command line and the Python API both come through here."""

from __future__ import annotations

import importlib
import os
from typing import TYPE_CHECKING, Callable, Collection, Mapping, NamedTuple, Sequence

from envcheck.knowledge.store import Matrices
from envcheck.model.finding import Finding
from envcheck.model.remedy import Remedy
from envcheck.model.result import Result, Skipped
from envcheck.probes.collect import collect, probe_of
from envcheck.probes.interpreter import find_python, probe_interpreter
from envcheck.probes.target import Target

if TYPE_CHECKING:
    from envcheck.model.snapshot import Snapshot
    from envcheck.rules.facts import Facts

# Told how many children have ended, how many there are, and the last one's name.
Progress = Callable[[int, int, str], None]


class Request(NamedTuple):
    """Which environment to look at, and how."""

    python: str | None = None
    entry: str | None = None
    deep: bool = False
    driver: str | None = None
    gpus: tuple[str, ...] = ()
    # A saved report to judge instead of this machine.
    saved: str | None = None
    # The Snapshot will be saved, so also read what only other hardware would need.
    for_report: bool = False
    # The project's files, as `-r` names them.
    requirements: tuple[str, ...] = ()

    def of_real_machine(self) -> Request:
        """For a repair, which reads the project itself. Hardware that is only assumed must change nothing."""
        return self._replace(driver=None, gpus=(), requirements=())


def open_target(request: Request, matrices: Matrices, environ: Mapping[str, str] = os.environ) -> Target:
    interpreter = probe_interpreter(find_python(request.python, environ), environ, meanwhile=_load_first_probe)
    return Target(interpreter, environ, matrices, request.entry, expects_gpu=request.for_report or bool(request.gpus))


def take_snapshot(
    request: Request,
    matrices: Matrices,
    environ: Mapping[str, str] = os.environ,
    sections: Collection[str] | None = None,
    progress: Progress | None = None,
) -> Snapshot:
    """Look at the environment. `sections` limits the look to those, beside the interpreter and distributions."""
    if request.saved is not None:
        from envcheck.report.saved import load_snapshot

        snapshot = load_snapshot(request.saved)
    else:
        target = open_target(request, matrices, environ)
        snapshot = collect(target, sections, lambda so_far: _warm_up(so_far, matrices))
        if request.deep:
            snapshot = with_trials(snapshot, matrices, environ, progress)
    return with_assumed_hardware(with_named_project(snapshot, request, matrices, environ), request, matrices)


def with_named_project(
    snapshot: Snapshot, request: Request, matrices: Matrices, environ: Mapping[str, str] = os.environ
) -> Snapshot:
    if not request.requirements:
        return snapshot
    from envcheck.probes.packages.project import with_project
    from envcheck.probes.packages.project_files import read_project

    return with_project(snapshot, read_project(request.requirements, matrices, environ))


def _load_first_probe() -> None:
    probe_of("distributions")


def _warm_up(snapshot: Snapshot, matrices: Matrices) -> None:
    """Most of the time that judging takes goes into imports and parsing, which a second judgement does not repeat.

    A plan for these findings would be thrown away, so only the empty one is made.
    """
    from envcheck.judge import judge
    from envcheck.rules.facts import Facts

    importlib.import_module("envcheck.report.findings")
    facts = Facts(snapshot, matrices)
    judge(facts)
    with_plan(facts, (), ())


def with_trials(
    snapshot: Snapshot, matrices: Matrices, environ: Mapping[str, str], progress: Progress | None = None
) -> Snapshot:
    from envcheck.explainer.deep.trials import run_trials
    from envcheck.explainer.log.reader import make_log
    from envcheck.rules.facts import Facts

    return run_trials(Facts(snapshot, matrices), environ, make_log, progress)


def with_assumed_hardware(snapshot: Snapshot, request: Request, matrices: Matrices) -> Snapshot:
    if request.driver is None and not request.gpus:
        return snapshot
    from envcheck.probes.gpu.assumed import assume

    return assume(snapshot, matrices, request.driver, request.gpus)


def gaps(snapshot: Snapshot) -> list[Skipped]:
    return [Skipped(section, coverage.reason) for section, coverage in snapshot.coverage.items() if coverage.reason]


def findings_of(snapshot: Snapshot, matrices: Matrices, ignore: Sequence[str] = ()) -> tuple[Finding, ...]:
    """Those of `assess`, without the cost of a plan."""
    from envcheck.judge import judge
    from envcheck.rules.facts import Facts

    return judge(Facts(snapshot, matrices), ignore)[0]


def with_plan(
    facts: Facts,
    findings: tuple[Finding, ...],
    failed_rules: Sequence[Skipped],
    keep: Collection[str] = (),
    failed: Collection[tuple[Remedy, ...]] = (),
) -> Result:
    """`failed` are the ways out that have just been tried in vain."""
    from envcheck.plan.merge import make_plan

    skipped = (*gaps(facts.snapshot), *failed_rules, *facts.matrices.skipped)
    return Result(facts.snapshot, findings, make_plan(facts, findings, keep, failed), skipped)


def assess(snapshot: Snapshot, matrices: Matrices, ignore: Sequence[str] = (), keep: Collection[str] = ()) -> Result:
    """Run the rules on a Snapshot from any source, and plan the repair."""
    from envcheck.judge import judge
    from envcheck.rules.facts import Facts

    facts = Facts(snapshot, matrices)
    return with_plan(facts, *judge(facts, ignore), keep)
