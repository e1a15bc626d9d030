"""Environment markers, evaluated for the inspected interpreter.

Importing `packaging.markers` takes a tenth of a check, so the forms that nearly all metadata uses are evaluated here.
Any other goes to packaging.
"""

from __future__ import annotations

import re
from typing import Mapping

from envcheck.formats.versions import is_valid_version, normalise_name, parse_specifier

_COMPARISON = re.compile(r"""([a-z_]+)\s*(==|!=|<=|>=|<|>)\s*(?:'([\w.-]*)'|"([\w.-]*)")""", re.ASCII)
_INNERMOST = re.compile(r"\(([^()]*)\)")
_VERSIONS = ("python_version", "python_full_version")
# Stand for comparisons that have been evaluated. No marker has these characters outside quotes.
_TRUE, _FALSE = "+", "-"


class _Uncommon(Exception):
    """The marker has a form that is left to packaging."""


def _compare(values: Mapping[str, str], variable: str, operator: str, literal: str) -> bool:
    value = values.get(variable)
    if value is None:
        raise _Uncommon
    if variable in _VERSIONS:
        clauses = parse_specifier(operator + literal)
        if not (clauses and is_valid_version(value)):
            raise _Uncommon
        return clauses[0].contains(value, prereleases=True)
    if operator not in ("==", "!=") or is_valid_version(literal):
        raise _Uncommon
    if variable == "extra":
        value, literal = normalise_name(value), normalise_name(literal)
    return (value == literal) == (operator == "==")


def _combine(expression: str) -> str:
    """For evaluated comparisons with `and` and `or` between them."""
    alternatives = [[term.strip() for term in terms.split(" and ")] for terms in expression.split(" or ")]
    if not all(term in (_TRUE, _FALSE) for terms in alternatives for term in terms):
        raise _Uncommon
    return _TRUE if any(_FALSE not in terms for terms in alternatives) else _FALSE


def _common_form_holds(marker: str, values: Mapping[str, str]) -> bool:
    if re.search(r"[+-]", _COMPARISON.sub("", marker)):
        raise _Uncommon
    expression = _COMPARISON.sub(
        lambda found: _TRUE if _compare(values, found[1], found[2], found[3] or found[4] or "") else _FALSE, marker
    )
    replaced = 1
    while replaced:
        expression, replaced = _INNERMOST.subn(lambda group: _combine(group[1]), expression)
    return _combine(expression) == _TRUE


def _any_form_holds(marker: str, values: Mapping[str, str]) -> bool | None:
    from packaging.markers import Marker

    # packaging would take a value that is not given from envcheck's own interpreter.
    variables = re.findall(r"[a-z_.]+", re.sub(r"""(["']).*?\1""", "", marker))
    if set(variables) - {"and", "or", "not", "in"} - set(values):
        return None
    try:
        return Marker(marker).evaluate(dict(values))
    except (ValueError, KeyError, RecursionError):
        return None


def marker_holds(marker: str, environment: Mapping[str, str], extra: str = "") -> bool | None:
    """None where the marker is malformed, or tests a value that is not known."""
    if not marker:
        return True
    values = {**environment, "extra": extra}
    try:
        return _common_form_holds(marker, values)
    except _Uncommon:
        return _any_form_holds(marker, values)
