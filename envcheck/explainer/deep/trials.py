"""`--deep`: really imports the stack and the entry's imports, each package in a child of its own."""

from __future__ import annotations

import os
import signal
import tempfile
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Callable, Mapping, Sequence

from envcheck.children import Outcome, end_children, run_child
from envcheck.knowledge.breaks import ranged
from envcheck.knowledge.exercises import EXERCISES, STACKS
from envcheck.knowledge.packages import name_list
from envcheck.knowledge.vendors import VENDORS
from envcheck.model.log import Log
from envcheck.model.sections import COMPLETE, Coverage
from envcheck.model.snapshot import Snapshot
from envcheck.model.text import say
from envcheck.model.trials import Trial, Trials
from envcheck.rules.facts import Facts
from envcheck.rules.gpu.vendors import hardware_of, is_built_for
from envcheck.rules.packages.breaks import is_present
from envcheck.rules.packages.files import import_proof

TIMEOUT_SECONDS = 180.0
# Each child may map gigabytes of libraries.
_MOST_AT_ONCE = 4
_MOST_LEAVES = 80
_NEXT = "envcheck: next trial"
# The working folder stays off the path, so that nothing of the user's can be run. A failure ends the child, since a
# half-imported package would fail again in misleading ways.
_RUNNER = f"""\
import os, sys
if sys.path[0] == "": del sys.path[0]
for code in [sys.argv.pop(1) for _ in sys.argv[1:]]:
    os.write(2, b"\\n{_NEXT}\\n")
    exec(code, {{"__name__": "trial"}})
os._exit(0)
"""


def choose_trials(facts: Facts) -> list[Trial]:
    snapshot = facts.snapshot
    installed = facts.installed
    stack = [name for row in facts.matrices.rows(STACKS) for name in row.packages if name in installed]
    trials = [Trial(name, import_proof(installed[name])) for name in stack]
    usable = [vendor for vendor in facts.matrices.rows(VENDORS) if hardware_of(snapshot, vendor.id).can_compute]
    for row in facts.matrices.rows(EXERCISES):
        name = ranged(row.when[0]).name
        if all(is_present(facts, text) for text in row.when) and (
            not row.gpu or any(vendor.id == row.vendor and is_built_for(vendor, installed[name]) for vendor in usable)
        ):
            trials.append(Trial(name, row.code))
    for statement in snapshot.import_order.direct_imports:
        providers = facts.providers.get(statement.split()[1].partition(".")[0], [])
        trials += (Trial(provider.name, statement) for provider in providers[:1])
    # An editable is the user's own program, which is never run.
    leaves = [
        item
        for name, item in installed.items()
        if not (
            facts.needs_on(name)
            or item.is_editable
            or item.installer == "os"
            or name in name_list(facts.matrices, "not-libraries")
        )
    ]
    trials += (Trial(item.name, import_proof(item), is_wanted=False) for item in leaves[:_MOST_LEAVES])
    distinct: dict[str, Trial] = {}
    for trial in trials:
        distinct.setdefault(trial.code, trial)
    return [trial for code, trial in distinct.items() if code]


def _child_variables(facts: Facts, environ: Mapping[str, str], scratch: str) -> dict[str, str]:
    variables = {**environ, "HF_HUB_OFFLINE": "1", "MPLCONFIGDIR": scratch, "PYTHONDONTWRITEBYTECODE": "1"}
    for name in ("PYTHONPATH", "LD_LIBRARY_PATH"):  # relative entries must keep their meaning in another folder
        if variables.get(name):
            entries = filter(None, variables[name].split(os.pathsep))
            variables[name] = os.pathsep.join(entry if "$" in entry else os.path.abspath(entry) for entry in entries)
    installers = [item.installer for item in facts.installed.values()]
    if installers.count("uv") > len(installers) / 2 and facts.has("python", ">=3.8"):
        # uv leaves no bytecode. Compile torch once, outside the environment, rather than in every child.
        variables.update(PYTHONPYCACHEPREFIX=scratch, PYTHONDONTWRITEBYTECODE="")
    return variables


def _signal_name(status: int) -> str:
    try:
        return signal.Signals(-status).name if status < 0 else ""
    except ValueError:
        return f"signal {-status}"


def _sort_out(trials: Sequence[Trial], outcome: Outcome, read: Callable[[str], Log]) -> Trials:
    if outcome.status == 0:
        return Trials(passed=tuple(trials))
    outputs = outcome.stderr.split(f"\n{_NEXT}\n")
    index = min(max(len(outputs) - 2, 0), len(trials) - 1)
    failed = trials[index]._replace(signal=_signal_name(outcome.status or 0), log=read(outputs[-1][-20000:]))
    return Trials(tuple(trials[:index]), () if outcome.status is None else (failed,))


def run_trials(
    facts: Facts,
    environ: Mapping[str, str],
    read: Callable[[str], Log],
    progress: Callable[[int, int, str], None] | None = None,
    timeout: float = TIMEOUT_SECONDS,
) -> Snapshot:
    """The Snapshot with its `trials` section. `read` parses what a failed child printed."""
    workers = min(os.cpu_count() or 1, _MOST_AT_ONCE)
    groups: dict[str, list[Trial]] = {}
    for trial in choose_trials(facts):
        groups.setdefault(trial.name, []).append(trial)
    outcomes: dict[str, Outcome] = {}
    with tempfile.TemporaryDirectory(prefix="envcheck-") as scratch, ThreadPoolExecutor(workers) as pool:
        variables = _child_variables(facts, environ, scratch)
        command = [facts.snapshot.interpreter.executable, "-X", "faulthandler", "-c", _RUNNER]
        running = {
            pool.submit(run_child, [*command, *(trial.code for trial in trials)], timeout, variables, scratch): name
            for name, trials in groups.items()
        }
        try:
            for future in as_completed(running):
                outcomes[running[future]] = future.result()
                if progress:
                    progress(len(outcomes), len(groups), running[future])
        except BaseException:
            for future in running:
                future.cancel()
            end_children()
            raise
    results = [_sort_out(trials, outcomes[name], read) for name, trials in groups.items()]
    section = Trials(*(tuple(trial for result in results for trial in result[side]) for side in (0, 1)))
    slow = tuple(name for name in groups if outcomes[name].status is None)
    coverage = Coverage("partial", say("trials.timed-out", names=slow, seconds=f"{timeout:g}")) if slow else COMPLETE
    return facts.snapshot.with_section("trials", section, coverage)
