"""What a rule reports. Its wording and evidence are only shown: whatever is decided about it uses the other fields."""

from __future__ import annotations

from typing import Literal, NamedTuple, Sequence

from envcheck.model.remedy import Remedy
from envcheck.model.text import Message, Text

Severity = Literal["error", "warning", "note"]
Area = Literal["packages", "binary", "system", "gpu", "install", "monkeypatch", "memory"]

SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")


# What a line of a log was read as. Of two readings of one line, the earlier in this list is kept.
# A `circumstance` may be behind the line's error, and stands beside any other reading of it.
LineKind = Literal[
    "circumstance", "exact", "break", "fault", "noise", "application", "general", "symptom", "unexplained"
]


class Subject(NamedTuple):
    """What a finding is about, beside the packages that it blames. Findings that share one may share a cause."""

    # `name`: dotted, or a keyword argument. `symbol`: or a symbol version. `break`: the id of a known break.
    kind: Literal["package", "module", "name", "library", "symbol", "break"]
    name: str


class Quote(NamedTuple):
    """The place in the log that a finding was read from."""

    offset: int
    line: str
    kind: LineKind = "general"
    # Higher is listed later, whatever the order in the log.
    order: int = 0


class Fold(NamedTuple):
    """Selects consequences: the findings of rule `id` ("*" for any) that name all of `packages`."""

    id: str
    packages: tuple[str, ...] = ()
    # Only the load failures of a library with one of these in its name.
    libraries: tuple[str, ...] = ()

    def selects(self, finding: Finding) -> bool:
        if self.libraries and (finding.area == "gpu" or not finding.names_library(*self.libraries)):
            return False
        return self.id in ("*", finding.id) and all(name in finding.packages for name in self.packages)


class Finding(NamedTuple):
    severity: Severity
    # Normalised distribution names, most to blame first.
    packages: tuple[str, ...]
    # Names a locale table that holds a `summary` and an `advice`.
    wording: Text
    evidence: tuple[Message, ...] = ()
    # All of `remedies` together mend it. So does each of `alternatives`, in order of preference.
    remedies: tuple[Remedy, ...] = ()
    alternatives: tuple[tuple[Remedy, ...], ...] = ()
    folds: tuple[Fold, ...] = ()
    subjects: tuple[Subject, ...] = ()
    # Shown as the first line of evidence.
    quote: Quote | None = None
    # This is the cause of the error in the user's log.
    explains: bool = False
    # Python that fails while the fault is there, for `fix` to run afterwards. Never built from a log's text.
    proof: str = ""
    # Left empty, these two are taken from the rule.
    id: str = ""
    area: Area | Literal[""] = ""

    @property
    def summary(self) -> Text:
        return Text(self.wording.key + ".summary", self.wording.values)

    @property
    def advice(self) -> Text:
        return Text(self.wording.key + ".advice", self.wording.values)

    @property
    def is_alarm(self) -> bool:
        return self.severity != "note"

    @property
    def options(self) -> list[tuple[Remedy, ...]]:
        """Each way to mend it, the best first."""
        return [option for option in (self.remedies, *self.alternatives) if option]

    @property
    def all_remedies(self) -> list[Remedy]:
        return [remedy for option in self.options for remedy in option]

    def with_options(self, options: Sequence[tuple[Remedy, ...]]) -> Finding:
        return self._replace(remedies=options[0] if options else (), alternatives=tuple(options[1:]))

    def names_library(self, *stems: str) -> bool:
        """Whether it is about a library with one of these in its name, or the log's line names one."""
        names = [subject.name for subject in self.subjects if subject.kind == "library"]
        return any(stem in name for stem in stems for name in (*names, self.quote.line if self.quote else ""))
