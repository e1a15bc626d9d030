"""Which release of a library has which module, name, attribute and keyword, and when each release came out.

`matrices/history/PACKAGE.txt` has one line for each subject, in cells that tabs divide. Nothing is parsed but the line
that is asked for.

    =dates      4.47.1 2024-12-17   ...        every release that has a wheel
    =read       4.47.1   0.6.1..0.6.4   ...    those that were read; `a..b` is b, and a change that it shows may be as
                                               old as a
    =pythons    SPANS   SPANS 3.8 3.9   ...    the releases that have a Linux wheel for each Python
    a.module    SPANS [whole] [>module]        `whole`: all its names are listed, not only those that changed
                SPANS name name>module ...     `>`: where it moved
                SPANS ?name ?name>guard+guard  where only running the module would tell. A guard is a module that
                                               the name needs, or a check such as `is_npu_available`
                SPANS *                        where it makes names that its source does not show
    Class()     SPANS Base ...
                SPANS attribute method(keyword (keyword ...
                SPANS method(keyword= ...      `=`: where a loader knows the keyword, and does not just pass it on
                SPANS method(3 ...             where it takes three arguments by position

SPANS are positions in `=read`, such as `0-12,14-`, each without its end. `=` repeats those of the line's subject.
"""

from __future__ import annotations

import bisect
import functools
import itertools
import operator
import re
from typing import Iterator, Mapping, NamedTuple

from packaging.version import Version

from envcheck.formats.resources import read_resource
from envcheck.formats.versions import in_range, parse_version

# Every module whose name has at most this many dots is recorded.
LISTED_DEPTH = 2
# The functions and methods that build something from the keywords which they do not know.
LOADER = re.compile(r"from_|load|pipeline$|create_")


def runs(releases: int) -> list[tuple[int, int]]:
    """Where each run of set bits starts and ends."""
    return [match.span() for match in re.finditer("1+", f"{releases:b}"[::-1])]


def _most_used(found: list[tuple[int, int]]) -> tuple[int, int]:
    """Of runs, the one that most code was written for: the last, unless it is the shorter after a long absence."""
    chosen = found[0]
    for start, end in found[1:]:
        length = chosen[1] - chosen[0]
        if end - start >= min(length, start - chosen[1]):
            chosen = start, end
    return chosen


def _short(version: str) -> str:
    return version[:-2] if re.fullmatch(r"\d+\.\d+\.0", version) else version


class LibraryHistory:
    """One library's."""

    def __init__(self, package: str, text: str) -> None:
        self.package, self._text = package, text
        read = self._cells("=read")
        self.read = [cell.rpartition("..")[2] for cell in read]
        # For each release that was read, the oldest that may share a change first seen in it.
        self.cuts = [cell.partition("..")[0] for cell in read]

    def _cells(self, subject: str) -> list[str]:
        start = self._text.find(f"\n{subject}\t")
        return self._text[start + 1 : self._text.index("\n", start + 1)].split("\t")[1:] if start >= 0 else []

    @functools.cached_property
    def dates(self) -> Mapping[str, str]:
        """Each release with its day, oldest release first."""
        return {version: date for version, _, date in (cell.partition(" ") for cell in self._cells("=dates"))}

    @functools.cached_property
    def _versions(self) -> list[Version]:
        return [Version(version) for version in self.read]

    def years_since(self, version: str) -> int:
        """From a release to the newest, by the calendar."""
        day = self.dates.get(self.read[min(self.around(version), default=-1)], "")
        return int(self.dates[self.read[-1]][:4]) - int(day[:4]) if day else 0

    def is_exact(self, version: str) -> bool:
        """Whether a change that was first seen in this release cannot be older."""
        return all(self.cuts[position] == self.read[position] for position in self.around(version))

    def around(self, version: str) -> range:
        """The position of a release that was read, or of those on either side. Empty outside the history."""
        parsed, read = parse_version(version.partition("+")[0]), self._versions
        if parsed is None or not read or not read[0] <= parsed <= read[-1]:
            return range(0)
        position = bisect.bisect_left(read, parsed)
        return range(position - (read[position] != parsed), position + 1)

    def _releases(self, cell: str) -> int:
        ends = re.findall(r"(\d+)-(\d*)", cell.partition(" ")[0])
        masks = ((1 << int(end or len(self.read))) - (1 << int(start)) for start, end in ends)
        return functools.reduce(operator.or_, masks, 0)

    def _listed(self, cells: list[str], member: str) -> Lifetime | None:
        for cell in cells[1:]:
            if match := re.search(rf" {re.escape(member)}(?:>(\S+))?(?!\S)", cell):
                whole = self._releases(cells[0])
                return Lifetime(self, whole if cell[0] == "=" else self._releases(cell), whole, match[1] or "")
        return None

    def _with_doubts(self, found: Lifetime, cells: list[str], name: str) -> Lifetime:
        doubts = []
        for cell in cells[1:]:
            for match in re.finditer(rf" (?:\*|\?{re.escape(name)}(?:>(\S+))?)(?!\S)", cell):
                releases = self._releases(cells[0] if cell[0] == "=" else cell)
                doubts.append((releases & ~found.releases if match[0] == " *" else releases, match[1] or ""))
        return found._replace(doubts=tuple(doubt for doubt in doubts if doubt[0]))

    def pythons_of(self, releases: int) -> list[str]:
        """The Pythons that any of these releases has a wheel for, oldest first."""
        cells = (cell.split() for cell in self._cells("=pythons")[1:])
        having = (pythons for spans, *pythons in cells if spans == "=" or self._releases(spans) & releases)
        return sorted(itertools.chain(*having), key=Version)

    def of_module(self, module: str) -> Lifetime | None:
        cells, parent = self._cells(module), self._cells(module.rpartition(".")[0]) or ["0-"]
        if not cells:
            return None
        return Lifetime(self, self._releases(cells[0]), self._releases(parent[0]), cells[0].partition(">")[2])

    def of_submodule(self, package: str, name: str) -> Lifetime | None:
        """As `import package.name` finds it."""
        parent = self.of_module(package)
        is_listed = parent and package.count(".") < LISTED_DEPTH and f"\n{package}." in self._text
        never = Lifetime(self, 0, parent.releases) if parent and is_listed else None
        return self.of_module(f"{package}.{name}") or never

    def of_name(self, module: str, name: str) -> Lifetime | None:
        """As `from module import name` finds it. None where it is not recorded, as most that never changed are not."""
        cells, submodule = self._cells(module), self.of_module(f"{module}.{name}")
        found = self._listed(cells, name)
        if found and submodule:
            found = found._replace(releases=found.releases | submodule.releases)
        is_whole = cells and " whole" in cells[0] and not name.startswith("__")
        found = found or submodule or (Lifetime(self, 0, self._releases(cells[0])) if is_whole else None)
        return found and self._with_doubts(found, cells, name)

    def modules(self) -> list[str]:
        return re.findall(r"^([\w.]+)\t", self._text, re.M)

    def names_in(self, module: str) -> list[str]:
        """Those that are recorded."""
        words = (word for cell in self._cells(module)[1:] for word in cell.split()[1:] if word != "*")
        return list(dict.fromkeys(word.partition(">")[0].lstrip("?") for word in words))

    def has_class(self, name: str) -> bool:
        """Or a function. Only those are recorded in which, or in whose bases, something changed."""
        return f"\n{name}()\t" in self._text

    def ancestors(self, name: str) -> list[str]:
        """The class and its bases, nearest first. The last may be another library's."""
        found = [name]
        for item in found:
            found += (base for base in "".join(self._cells(f"{item}()")[:1]).split()[1:] if base not in found)
        return found

    def of_member(self, owner: str, member: str) -> Lifetime | None:
        """Of an `attribute`, a `method(keyword`, or the `(keyword` of a constructor or function, if it ever changed."""
        lines = (self._cells(f"{name}()") for name in self.ancestors(owner))
        return next(filter(None, (self._listed(cells, member) for cells in lines)), None)

    def of_keyword(self, keyword: str) -> Lifetime | None:
        """Of all the callees together in which it changed."""
        cells = re.findall(rf"\t([\d,-]+) [^\t\n]*\({re.escape(keyword)}(?!\S)", self._text)
        return Lifetime(self, self._releases(",".join(cells)), self._releases("0-")) if cells else None

    def subjects_with(self, member: str) -> Iterator[str]:
        """The modules, and the classes as `Class()`, that list this name or member."""
        for match in re.finditer(rf" {re.escape(member)}(?=[ >\t\n])", self._text):
            subject, *cells = self._text[self._text.rfind("\n", 0, match.start()) + 1 : match.start()].split("\t")
            if len(cells) > 1:
                yield subject


class Span(NamedTuple):
    """An unbroken run of releases that have something."""

    releases: int
    # The first that is known to have it; empty where that end does not matter.
    came: str
    # The first that may lack it again, and the first that is known to; empty where the history ends with it.
    cut: str
    left: str

    @property
    def specifier(self) -> str:
        return ",".join(sign + end for sign, end in (("<", self.cut), (">=", self.came)) if end)


class Lifetime(NamedTuple):
    """The releases that have one module, name, attribute or keyword."""

    history: LibraryHistory
    # A bit for each release that was read. 0 says that none ever had it.
    releases: int
    # Those that have the module or class which it is looked for in.
    within: int
    moved_to: str = ""
    # The releases whose source does not settle it, with their guards. `releases` has the best guess for them.
    doubts: tuple[tuple[int, str], ...] = ()

    def _span(self, start: int, end: int) -> Span:
        read, cuts = [*map(_short, self.history.read), ""], [*map(_short, self.history.cuts), ""]
        cut, left = cuts[end], read[end]
        # The first release of a series may have been withdrawn, and a mirror may offer it all the same.
        series = ".".join(cut.split(".")[:2])
        if cut and not f"{read[end - 1]}.".startswith(f"{series}."):
            cut, left = series, series if left == cut else left
        return Span((1 << end) - (1 << start), read[start] if start else "", cut, left)

    @property
    def spans(self) -> list[Span]:
        return [self._span(start, end) for start, end in runs(self.releases)]

    def before(self, span: Span) -> Span | None:
        """The releases before one of its spans; None where its module or class is not in them either."""
        start = runs(span.releases)[0][0]
        return self._span(0, start) if self.within & (1 << start) - 1 else None

    def guards(self, version: str) -> list[str] | None:
        """What it depends on in this release, as far as that is known. None where there is no doubt."""
        around = sum(1 << position for position in self.history.around(version))
        found = [guards for releases, guards in self.doubts if releases & around]
        return sorted({guard for guards in found for guard in guards.split("+") if guard}) if found else None

    def is_in(self, version: str) -> bool | None:
        """As `is_shown_in`, and None too where it depends on more than the release."""
        return self.is_shown_in(version) if self.guards(version) is None else None

    def is_shown_in(self, version: str) -> bool | None:
        """None for a release outside the history, or one that was not read and lies on a change."""
        answers = {bool(self.releases >> position & 1) for position in self.history.around(version)}
        return answers.pop() if len(answers) == 1 else None

    def nearest(self, version: str = "") -> Span | None:
        """Where to go from a release that lacks it. None if nothing is known.

        On the way down the span has no lower end, unless the release is not known and may lie below it.
        """
        spans = self.spans
        if parse_version(version) is None:
            lacking = self.within & ~self.releases
            if not (spans and lacking):
                return None
            span = self._span(*_most_used(runs(self.releases)))
            return span if lacking & -lacking < span.releases else span._replace(came="")
        # A development build may lie on either side of a change in the release that it leads up to.
        if any(in_range(version, span.specifier) for span in spans):
            return None
        earlier = [span for span in spans if not span.came or in_range(version, f">={span.came}")]
        down = earlier[-1]._replace(came="") if earlier else None
        up = next(iter(spans[len(earlier) :]), None)
        if not (down and up):
            return down or up
        here = min(self.history.around(version), default=0)
        # A name that came back much later is seldom the same thing.
        return down if runs(up.releases)[0][0] - here > 2 * (here + 1 - down.releases.bit_length()) else up


@functools.lru_cache(maxsize=None)
def libraries() -> Mapping[str, tuple[str, ...]]:
    """Each library that has a history, with its top-level modules."""
    rows = (line.split("\t") for line in _text("_modules").splitlines()[1:])
    return {package: tuple(modules) for package, *modules in rows}


def _text(name: str) -> str:
    return (read_resource("envcheck.matrices", f"history/{name}.txt") or b"").decode().replace("\r\n", "\n")


@functools.lru_cache(maxsize=128)
def history(package: str) -> LibraryHistory | None:
    """By normalised name."""
    return LibraryHistory(package, _text(package)) if package in libraries() else None


def history_of_module(module: str) -> LibraryHistory | None:
    owners = (name for name, tops in libraries().items() if any(f"{module}.".startswith(f"{top}.") for top in tops))
    return history(next(owners, ""))


def lifetime(module: str, name: str = "") -> Lifetime | None:
    """Of a module, or of a name in it; None where nothing is known."""
    found = history_of_module(f"{module}.{name}")
    if found is None:
        return None
    if name:
        return found.of_name(module, name)
    return found.of_submodule(*module.rsplit(".", 1)) if "." in module else found.of_module(module)


def release_dates(package: str) -> Mapping[str, str]:
    """Each release that has a wheel with its ISO date, oldest release first; empty for a package with no history."""
    found = history(package)
    return found.dates if found else {}
