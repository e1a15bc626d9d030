"""Run rows of matrices/breaks.toml against real wheels.

    python -m tools.confirm_breaks 'openai-*' jinja2-markupsafe-soft-unicode

A row is confirmed when its proof fails with its error at each written end of both ranges, still
fails with the newest release where a range is open above, and passes after each fix.
Other dependencies are those of the period. Needs uv, pip and Pythons 3.7 to 3.13 on PATH.
"""

from __future__ import annotations

import argparse
import fnmatch
import re
import sys
import tempfile
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any, Iterator, Mapping

from packaging.requirements import Requirement
from packaging.version import Version

from tools.scratch_envs import Outcome, Scratch, Uninstallable

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

MATRIX = Path(__file__).resolve().parent.parent / "matrices" / "breaks.toml"
RECIPES = Path(__file__).with_suffix(".toml")
PYTHONS = ("3.10", "3.11", "3.12", "3.9", "3.8", "3.13", "3.7")  # in the order tried
Table = Mapping[str, Any]


@dataclass(frozen=True)
class Trial:
    """One environment and what the proof must do in it: "error", "fail" (in any way) or "pass"."""

    versions: Mapping[str, str]
    expected: str

    def __str__(self) -> str:
        return " ".join(f"{name}=={version}" for name, version in self.versions.items())


def has_floor(requirement: Requirement) -> bool:
    return any(part.operator in (">", ">=", "==") for part in requirement.specifier)


def has_ceiling(requirement: Requirement) -> bool:
    return any(part.operator in ("<", "<=", "==") for part in requirement.specifier)


def error_pattern(row: Table) -> str:
    return str(row.get("pattern") or re.escape(row["error"].split(": ", 1)[-1]))


class Confirmation:
    def __init__(self, row: Table, recipes: Table, scratch: Scratch, find_links: str | None) -> None:
        self.row = row
        self.user = Requirement(row["user"])
        self.provider = Requirement(row["provider"])
        self.recipe: Table = recipes["row"].get(row["id"], {})
        self.torch_builds: Table = recipes["torch"]
        self.scratch = scratch
        self.find_links = find_links

    def inside(self, requirement: Requirement) -> list[str]:
        """The releases in a range that can be tried, oldest first."""
        if requirement.name == "python":
            known = sorted(map(Version, PYTHONS))
        elif requirement.name == "torch":
            known = sorted(map(Version, self.torch_builds))
        else:
            known = self.scratch.releases(requirement.name)
        skipped = self.recipe.get("skip", [])
        versions = [str(version) for version in requirement.specifier.filter(known)]
        versions = [text for text in versions if f"{requirement.name}=={text}" not in skipped]
        if not versions:
            raise Uninstallable(f"no release to try for {requirement}")
        return versions

    def trials(self) -> Iterator[Trial]:
        """The pair nearest to working first, then each other end in turn, then the ways out."""
        fixes = [Requirement(text) for text in self.row["fixes"]]
        own_fixes = [fix for fix in fixes if fix.name == self.provider.name]
        provider_too_new = has_ceiling(own_fixes[0]) if own_fixes else has_floor(self.provider)
        users, providers = self.inside(self.user), self.inside(self.provider)
        nearest = {
            self.user.name: users[-1 if provider_too_new else 0],
            self.provider.name: providers[0 if provider_too_new else -1],
        }
        yield Trial(nearest, "error")
        for side, versions in ((self.user, users), (self.provider, providers)):
            if has_floor(side) and versions[0] != nearest[side.name]:
                yield Trial({**nearest, side.name: versions[0]}, "error")
            if versions[-1] != nearest[side.name]:
                expected = "error" if has_ceiling(side) else "fail"
                yield Trial({**nearest, side.name: versions[-1]}, expected)
        for fix in dict.fromkeys(fixes):
            closest = self.inside(fix)[0 if has_floor(fix) and not has_ceiling(fix) else -1]
            yield Trial({**nearest, fix.name: closest}, "pass")

    def platforms(self, trial: Trial) -> Iterator[tuple[str, str | None]]:
        """Each Python, with the torch build if one is needed, on which the trial may be installed."""
        wanted = trial.versions.get("torch") or self.recipe.get("torch", [])
        builds = [wanted] if isinstance(wanted, str) else wanted
        for build in builds:
            yield self.torch_builds[build]["python"], build
        if builds:
            return
        limits = [Requirement(text) for text in self.row.get("also", [])]
        chosen = trial.versions.get("python")
        for python in [chosen] if chosen else self.recipe.get("python", PYTHONS):
            if all(python in limit.specifier for limit in limits if limit.name == "python"):
                yield python, None

    def outcomes(self, trial: Trial, python: str, torch: str | None) -> Iterator[Outcome]:
        """The proof in the two ways in which people come by a pair."""
        pins = {
            name: f"{name}=={version}" for name, version in trial.versions.items() if name not in ("python", "torch")
        }
        days = {name: self.scratch.published(pin, python) for name, pin in pins.items()}
        known_days = {name: day for name, day in days.items() if day}
        if len(known_days) < len(days):
            raise Uninstallable(f"no wheel for Python {python}")
        extras = [text for text in self.row.get("also", []) if Requirement(text).name != "python"]
        extras = [text for text in extras if Requirement(text).name not in trial.versions]
        extras += self.recipe.get("with", [])
        build: Table = self.torch_builds[torch] if torch else {}
        latest = max([*known_days.values(), build.get("day", date.min), self.recipe.get("day", date.min)])
        flags = ["--find-links", self.find_links] if self.find_links and build.get("local") else []
        forced = [pins[self.provider.name]] if self.provider.name in pins else []
        forced += self.recipe.get("force", [])
        if torch:
            extras.append(f"torch=={torch}")
            if "numpy" not in pins:
                extras += build.get("with", [])
        else:
            forced.append("torch; sys_platform == 'none'")

        def attempt(keeping: str) -> Outcome:
            lock = self.scratch.resolve(
                [*pins.values(), *extras], python, latest, forced=forced, keeping=keeping, flags=flags
            )
            return self.scratch.run(lock, python, self.row["proof"], flags)

        period = self.period_lock(pins.get(self.user.name), python, known_days.get(self.user.name))
        if period:
            yield attempt(period)  # an environment of the user's day, with the provider moved
        yield attempt("")  # a fresh install on the day of the later release

    def period_lock(self, pin: str | None, python: str, day: date | None) -> str:
        if not pin or not day:
            return ""
        wanted = [pin, *self.recipe.get("with", [])]
        try:
            return self.scratch.resolve(wanted, python, day, forced=["torch; sys_platform == 'none'"])
        except Uninstallable:
            return ""

    def judge(self, trial: Trial) -> tuple[bool, str]:
        """Whether the trial went as expected, and what happened."""
        seen, obstacle = "", "no Python fits"
        for python, torch in self.platforms(trial):
            try:
                for outcome in self.outcomes(trial, python, torch):
                    seen = f"py{python}: " + ("passes" if outcome.passed else outcome.last_line)
                    if outcome.passed:
                        return trial.expected == "pass", seen
                    matched = re.search(error_pattern(self.row), outcome.output)
                    if matched or trial.expected == "fail":
                        return trial.expected != "pass", seen
            except Uninstallable as error:
                if obstacle.startswith("no "):
                    obstacle = str(error)
            if seen and not torch:
                break
        # The newest release of one side often shares no Python with the other: nobody has that pair.
        return not seen and trial.expected == "fail", seen or f"not installable: {obstacle}"


def confirm(confirmation: Confirmation, verbose: bool) -> bool:
    lines, confirmed = [], True
    try:
        for trial in confirmation.trials():
            agreed, detail = confirmation.judge(trial)
            confirmed &= agreed
            if verbose or not agreed:
                mark = "ok " if agreed else "BAD"
                lines.append(f"  {mark} {trial} (expected {trial.expected}) {detail[:300]}")
    except Uninstallable as error:
        confirmed = False
        lines.append(f"  BAD {error}")
    verdict = "confirmed" if confirmed else "NOT CONFIRMED"
    print(f"{confirmation.row['id']}: {verdict}", *lines, sep="\n", flush=True)
    return confirmed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("ids", nargs="+", metavar="ID", help="row ids, or shell patterns for them")
    parser.add_argument("--matrix", type=Path, default=MATRIX, help="the rows to read")
    parser.add_argument("--work", type=Path, help="keep environments and answers here, for later runs")
    parser.add_argument("--find-links", metavar="DIR", help="a folder with CPU builds of torch")
    parser.add_argument("-v", "--verbose", action="store_true", help="also show trials that agree")
    options = parser.parse_args()
    try:
        rows = tomllib.loads(options.matrix.read_text(encoding="utf-8")).get("break", [])
    except (OSError, ValueError) as error:
        parser.error(f"cannot read {options.matrix}: {error}")
    recipes = tomllib.loads(RECIPES.read_text(encoding="utf-8"))
    chosen = {}
    for pattern in options.ids:
        matching = {row["id"]: row for row in rows if fnmatch.fnmatchcase(row["id"], pattern)}
        if not matching:
            parser.error(f"no row in {options.matrix} has the id {pattern}")
        chosen.update(matching)
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Scratch((options.work or Path(temporary)).resolve(), recipes["sdists"])
        results = [
            confirm(Confirmation(row, recipes, scratch, options.find_links), options.verbose) for row in chosen.values()
        ]
    print(f"{sum(results)} of {len(results)} rows confirmed")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
