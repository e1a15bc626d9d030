"""Keeps a stranger's choice of package out of every command, printed or run.

A log, a saved report or a cloned project's rows can name anything, and anyone can publish under a free name.
"""

from __future__ import annotations

import re
from typing import Iterable, Iterator, Sequence

from envcheck.formats.requirements import parse_requirement
from envcheck.model.finding import Finding
from envcheck.model.remedy import Reinstall, Remedy, Remove, Require
from envcheck.model.text import Text, say
from envcheck.rules.facts import Facts


def _names_here(facts: Facts) -> set[str]:
    """What is installed, was being installed, or is required under any extra. A text's own list proves nothing."""
    if facts.snapshot.origin != "live":
        return set()
    declared = (parse_requirement(line) for found in facts.installed.values() for line in found.requires)
    return {
        *facts.installed,
        *(item.name for item in facts.project_requirements if facts.snapshot.project.is_named),
        *(leftover.name for leftover in facts.snapshot.layout.leftovers),
        *(need.requirement.name for need in facts.needs),
        *(requirement.name for requirement in declared if requirement),
    }


def _names_in(facts: Facts, option: Iterable[Remedy]) -> Iterator[str]:
    """Those that the option's commands would spell out."""
    for remedy in option:
        if isinstance(remedy, (Require, Reinstall, Remove)):
            yield remedy.name
            found = facts.installed.get(remedy.name) if facts.snapshot.origin != "live" else None
            usual = rf"(?:py)?{re.escape(remedy.name)}(?:-(?:base|core|cpu|gpu))?"
            if found and found.conda_name and not re.fullmatch(usual, found.conda_name.replace("_", "-")):
                yield found.conda_name


def _vetted(facts: Facts, finding: Finding, allowed: set[str]) -> Finding:
    names = tuple(dict.fromkeys(name for name in _names_in(facts, finding.all_remedies) if name not in allowed))
    if not names:
        return finding
    left = [option for option in finding.options if allowed.issuperset(_names_in(facts, option))]
    origin = facts.snapshot.origin
    source = "report" if origin == "report" else "log" if finding.explains or origin == "log" else "folder"
    added = {"own_summary": finding.summary, "own_advice": finding.advice, "unvetted": names}
    wording = Text("plan.unvetted", {**finding.wording.values, **added, "named_by": say(f"plan.named-by.{source}")})
    return finding.with_options(left)._replace(wording=wording)


def without_unvetted_packages(facts: Facts, findings: Sequence[Finding]) -> Sequence[Finding]:
    """A way out that names a package known neither here nor to the tables is dropped, and the advice says so."""
    snapshot = facts.snapshot
    has_strangers_text = snapshot.origin != "live" or snapshot.has("log") or facts.matrices.untrusted_files
    if not (has_strangers_text and any(finding.remedies or finding.alternatives for finding in findings)):
        return findings
    from envcheck.knowledge.vetted import vetted_names

    allowed = _names_here(facts) | vetted_names(facts.matrices)
    return [_vetted(facts, finding, allowed) for finding in findings]
