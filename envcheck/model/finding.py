"""What a rule reports."""

from __future__ import annotations

from typing import Literal, NamedTuple

from envcheck.model.remedy import Remedy
from envcheck.model.text import Message, Text

Severity = Literal["error", "warning", "note"]
Area = Literal["packages", "binary", "system", "gpu", "install", "monkeypatch", "memory"]

SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")


class Fold(NamedTuple):
    """Selects consequences: the findings of rule `id` ("*" for any) that name all of `packages`."""

    id: str
    packages: tuple[str, ...] = ()

    def selects(self, finding: Finding) -> bool:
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
