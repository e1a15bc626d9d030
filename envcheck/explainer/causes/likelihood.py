"""How surely a finding about the environment is the cause of an error that was read from the log."""

from __future__ import annotations

import enum
from typing import NamedTuple, Sequence

from envcheck.explainer.causes.owners import named_in, owners_of
from envcheck.explainer.causes.reading import is_at_import
from envcheck.model.finding import Finding, LineKind, Quote
from envcheck.model.log import Frame
from envcheck.model.remedy import FindRelease
from envcheck.rules.facts import Facts


class Likelihood(enum.IntEnum):
    """From LIKELY upwards, the cause takes over the error's line."""

    NONE, POSSIBLE, LIKELY, SURE = range(4)


class _LoggedError(NamedTuple):
    finding: Finding
    kind: LineKind
    at_import: bool
    # Packages: the one that raised; those that the error blames or names; and those with all in its traceback.
    innermost: tuple[str, ...]
    at_fault: frozenset[str]
    involved: frozenset[str]

    @property
    def is_vague(self) -> bool:
        return self.kind in ("unexplained", "symptom")


def _logged_error(facts: Facts, finding: Finding, quote: Quote, frames: Sequence[Frame]) -> _LoggedError:
    in_frames, at_import = tuple(owners_of(facts, frames)), is_at_import(frames)
    blamed = finding.packages[:1] if quote.kind == "unexplained" else finding.packages
    if not blamed and (finding.area in ("install", "packages", "binary") or at_import):
        blamed = in_frames[:1]
    at_fault = frozenset((*blamed, *named_in(facts, quote.line, frames[-1].code if frames else "")))
    return _LoggedError(finding, quote.kind, at_import, in_frames[:1], at_fault, at_fault.union(in_frames))


def _when(condition: object, likelihood: Likelihood) -> Likelihood:
    return likelihood if condition else Likelihood.NONE


def _by_area(error: _LoggedError, cause: Finding) -> Likelihood | None:
    """Settles the pairs in which the kind of error or of cause allows only one answer. None for the others."""
    area, named = error.finding.area, set(cause.packages)
    if error.is_vague and not error.finding.is_alarm and not error.at_import:
        # Any program's own mistake is raised from inside some package, so only a part that cannot load counts.
        cannot_load = cause.area in ("binary", "install") and cause.severity == "error"
        return _when(cannot_load and error.innermost and cause.packages[:1] == error.innermost, Likelihood.POSSIBLE)
    if "memory" in (area, cause.area):
        return Likelihood.NONE
    if "monkeypatch" in (area, cause.area):
        return _when(named & error.involved and (area == cause.area or error.is_vague), Likelihood.SURE)
    if area in ("gpu", "system") and error.kind != "general" and not error.at_import:
        return _when(area == cause.area and named & error.at_fault, Likelihood.POSSIBLE)
    if cause.area == "install":
        return (
            Likelihood.SURE
            if named & error.at_fault
            else _when(named & error.involved and error.at_import, Likelihood.POSSIBLE)
        )
    return None


def _by_packages(error: _LoggedError, cause: Finding) -> Likelihood:
    finding, named = error.finding, set(cause.packages)
    if cause.area == "gpu" or not named & error.at_fault:
        return Likelihood.NONE
    first = cause.packages[0]
    # The line has been recognised as one fault, so a different known break of the same package is not its cause.
    is_other_break = cause.id == "known-break" and error.kind in ("break", "fault")
    if len(named & error.involved) > 1 and not is_other_break:
        return Likelihood.SURE if cause.area == "binary" or first in error.at_fault else Likelihood.POSSIBLE
    is_searched = any(isinstance(remedy, FindRelease) and not remedy.is_guess for remedy in finding.all_remedies)
    has_own_cure = error.kind == "break" or is_searched
    if first in finding.packages[:2] and not (has_own_cure or is_other_break or error.is_vague):
        return Likelihood.LIKELY if cause.area == finding.area or first == finding.packages[0] else Likelihood.POSSIBLE
    return _when(error.is_vague or cause.area == finding.area == "binary", Likelihood.POSSIBLE)


def likelihood_of(facts: Facts, finding: Finding, quote: Quote, frames: Sequence[Frame], cause: Finding) -> Likelihood:
    """`finding` was read at `quote`, in a traceback of `frames`."""
    shared = {subject.kind for subject in finding.subjects if subject in cause.subjects}
    if shared & {"break", "name"}:
        return Likelihood.SURE
    absent = [subject.name for subject in cause.subjects if subject.kind == "module"]
    # A package may lack two modules. Taking the one for the other would drop the cure of the error at hand.
    if absent and "No module named" in quote.line and not any(name.partition(".")[0] in quote.line for name in absent):
        return Likelihood.NONE
    error = _logged_error(facts, finding, quote, frames)
    settled = _by_area(error, cause)
    if settled is not None:
        return settled
    return Likelihood.SURE if shared - {"package"} else _by_packages(error, cause)
