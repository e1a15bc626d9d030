"""Refresh matrices/releases/ from the tracked packages' published metadata.

Only releases that a table lacks are read, and the newest one again, because wheels are often added late.
Needs uv on PATH and pip 25.3 or later; both use the index that they are configured with.
"""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from packaging.version import Version

from tools.refresh import index, rows, table
from tools.refresh.tracked import TRACKED

TABLES = Path(__file__).resolve().parent.parent / "matrices" / "releases"


def mark_withdrawn(known: table.Table, published: list[str]) -> None:
    """Flag releases that the index no longer offers. Newer ones than it knows only mean that a mirror lags."""
    newest = max(map(Version, published))
    for version, row in known.items():
        if version in published:
            row.pop("yanked", None)
        elif Version(version) < newest:
            row["yanked"] = True


def versions_to_read(known: table.Table, published: list[str], everything: bool) -> list[str]:
    newest = max(published, key=Version)
    return [version for version in published if everything or version not in known or version == newest]


def refresh(packages: list[str], folder: Path, everything: bool = False) -> list[str]:
    """Bring the packages' tables up to date, and return what could not be read."""
    problems: list[str] = []
    tables: dict[str, table.Table] = {}
    releases: list[index.Files] = []
    for package in packages:
        try:
            published = index.versions(package, TRACKED.get(package, "0"))
        except index.IndexProblem as problem:
            problems.append(str(problem))
            continue
        tables[package] = table.read(folder / f"{package}.toml")
        mark_withdrawn(tables[package], published)
        wanted = versions_to_read(tables[package], published, everything)
        print(f"{package}: reading {len(wanted)} of {len(published)} releases", flush=True)
        for version in wanted:
            try:
                releases.append(index.files(package, version))
            except index.IndexProblem as problem:
                problems.append(str(problem))

    for release, metadata in index.metadata(releases, problems):
        tables[release.package][release.version] = rows.describe(release, metadata)

    torch = tables.get("torch") or table.read(folder / "torch.toml")
    for package, known in tables.items():
        rows.inherit_cuda(package, known, torch)
        table.write(folder / f"{package}.toml", package, known)
    return problems


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("packages", nargs="*", metavar="PACKAGE", help="default: every tracked package")
    parser.add_argument("--all", action="store_true", help="read known releases again")
    parser.add_argument("--folder", type=Path, default=TABLES, help="where the tables are")
    args = parser.parse_args()
    untracked = [name for name in args.packages if name not in TRACKED]
    if untracked:
        parser.error(f"not tracked: {', '.join(untracked)}. The list is in tools/refresh/tracked.py.")
    problems = refresh(args.packages or list(TRACKED), args.folder, args.all)
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
