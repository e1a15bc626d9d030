"""How often the check accuses what works, among many ordinary packages: `python -m benchmarks.false_alarms DAY PYTHON`.

The packages of `recipes/` and `common_packages.toml` are installed a dozen at a time, from wheels and as of the day. An
alarm is false if its proof runs. So is one that comes only with `--entry`, for a program that imports the packages and
runs. An alarm without a proof is listed, for a reader to judge.
"""

from __future__ import annotations

import argparse
import collections
import random
import sys
import tempfile
from pathlib import Path
from typing import Iterator, Sequence

from benchmarks.cases import FOLDER, Case, read_cases
from benchmarks.machine import PROGRAM, Machine
from envcheck.checker import Request, assess, take_snapshot
from envcheck.formats.toml import read_toml
from envcheck.knowledge.store import Matrices
from envcheck.locales import render
from envcheck.model.finding import Finding
from envcheck.model.result import Result
from envcheck.rules.imports.linked import proof_of, subject_of

_AT_A_TIME = 12


def _packages(with_torch: bool) -> list[str]:
    cases = (case for path in sorted(FOLDER.glob("*.toml")) for case in read_cases(path))
    table = read_toml(str(Path(__file__).with_name("common_packages.toml")))
    common = table["with-torch" if with_torch else "without-torch"]
    return sorted({*(case.pin.partition("==")[0] for case in cases if case.torch == with_torch), *common})


def _install(machine: Machine, names: Sequence[str]) -> list[str]:
    """Those that have wheels on that day, and agree with the ones before them."""
    (machine.project / "torch.txt").write_text("\n".join(machine.preinstalled or ["torch<0"]), encoding="utf-8")
    options = ["--only-binary", ":all:", "--exclude-newer", machine.case.day, "-c", "torch.txt"]
    taken: list[str] = []
    for name in names:
        if machine.run(["uv", "pip", "install", "--dry-run", *options, *taken, name]).returncode == 0:
            taken.append(name)
    return taken if machine.run(["uv", "pip", "install", *options, *taken]).returncode == 0 else []


def _check(machine: Machine, entry: str | None = None) -> Result:
    matrices = Matrices()
    return assess(take_snapshot(Request(machine.python, entry), matrices, machine.variables), matrices)


def _runs(machine: Machine, code: str) -> bool:
    return machine.run([machine.python, "-c", code]).returncode == 0


def _verdicts(machine: Machine, names: Sequence[str]) -> Iterator[tuple[str, Finding]]:
    result = _check(machine)
    alarms = [finding for finding in result.findings if finding.is_alarm]
    for finding in alarms:
        # A proof may fail at another fault first, so each missing name is also asked for by itself.
        breaks = (item for item in result.snapshot.imports.breaks if subject_of(item) in finding.subjects)
        proofs = {finding.proof, *(proof_of(item._replace(start=())) for item in breaks)} - {""}
        yield "no proof" if not proofs else "FALSE" if any(_runs(machine, code) for code in proofs) else "true", finding
    modules = (module for found in result.snapshot.distributions if found.name in names for module in found.modules)
    lines = [f"import {module}\n" for module in modules]
    if not _runs(machine, "".join(lines)):
        lines = [line for line in lines if _runs(machine, line)]
    (machine.project / PROGRAM).write_text("".join(lines), encoding="utf-8")
    known = {(finding.id, finding.packages[:1]) for finding in alarms}
    for finding in () if machine.failure() else _check(machine, str(machine.project / PROGRAM)).findings:
        if finding.is_alarm and (finding.id, finding.packages[:1]) not in known:
            yield "FALSE, with --entry", finding


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("day", help="YYYY-MM-DD. It also decides which packages meet")
    parser.add_argument("python", help="an interpreter")
    parser.add_argument("--torch", action="store_true", help="take the packages that need torch, and not the others")
    options = parser.parse_args(arguments)
    names = _packages(options.torch)
    random.Random(options.day).shuffle(names)
    counts: collections.Counter[str] = collections.Counter()
    with tempfile.TemporaryDirectory() as scratch:
        machine = Machine(Case("", "", options.torch, day=options.day), Path(scratch), options.python)
        for start in range(0, len(names), _AT_A_TIME):
            machine.rent()
            taken = _install(machine, names[start : start + _AT_A_TIME])
            counts.update({"packages": len(taken), "environments": bool(taken)})
            for verdict, finding in _verdicts(machine, taken):
                counts[verdict] += 1
                print(f"{verdict}: {finding.severity}[{finding.id}] {render(finding.summary, 'en')}", flush=True)
    print(", ".join(f"{title}: {count}" for title, count in counts.items()))
    return int(not counts["packages"] or any(title.startswith("FALSE") for title in counts))


if __name__ == "__main__":
    sys.exit(main())
