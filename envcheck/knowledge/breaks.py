"""Known breaks: releases that install together and do not work together."""

import re
from typing import Literal, Mapping, NamedTuple, Optional, Tuple

from envcheck.formats.requirements import Requirement, parse_requirement
from envcheck.formats.versions import floor_of, is_satisfiable, parse_specifier
from envcheck.knowledge.store import MatrixTable
from envcheck.model.text import Text, say


class Break(NamedTuple):
    id: str
    # The package whose code fails, and what it fails against (which may be `python`), each with its range.
    user: str
    provider: str
    when: Literal["import", "use", "command", "feature"]
    error: str
    # Alternatives, the least disruptive first.
    fixes: Tuple[str, ...]
    source: str
    # Further packages that must be installed, and packages whose presence cures it.
    also: Tuple[str, ...] = ()
    unless: Tuple[str, ...] = ()
    # Variables whose value cures it.
    unless_variables: Mapping[str, str] = {}
    # It lies in how the published wheels were compiled. conda and the OS rebuild old releases.
    wheels_only: bool = False
    pattern: str = ""
    proof: str = ""
    # The boundaries were run with real wheels.
    confirmed: bool = False

    @property
    def log_pattern(self) -> str:
        """The regular expression that finds this break in a log."""
        return self.pattern or re.escape(re.sub(r"^[\w.]+(?:Error|Exception|Warning): |`", "", self.error))


def ranged(text: str) -> Requirement:
    """A row's `name<range>`. The row has been validated, so it parses."""
    return parse_requirement(text) or Requirement(text)


def provider_fix(row: Break) -> str:
    """The provider's side of the cure, for any user: without the floor of a range that goes back."""
    provider = ranged(row.provider)
    fix = next((fix for fix in map(ranged, row.fixes) if fix.name == provider.name), None)
    if fix and floor_of(fix.specifier) and not is_satisfiable(fix.specifier, f">={floor_of(provider.specifier) or 0}"):
        return fix.name + ",".join(clause for clause in fix.specifier.split(",") if not clause.startswith(">"))
    return str(fix or "")


def check_ranges(*texts: str) -> Optional[Text]:
    for text in texts:
        requirement = parse_requirement(text)
        if requirement is None or parse_specifier(requirement.specifier) is None:
            return say("input.bad-range", text=text)
    return None


def check_patterns(*patterns: str) -> Optional[Text]:
    for pattern in patterns:
        try:
            re.compile(pattern)
        except re.error as error:
            return say("input.bad-pattern", text=pattern, cause=str(error))
    return None


def _check(row: Break) -> Optional[Text]:
    return check_ranges(row.user, row.provider, *row.also, *row.unless, *row.fixes)


BREAKS = MatrixTable(
    "break", Break, "breaks.toml", _check, slow_check=lambda row: check_patterns(row.pattern), code=("proof",)
)
