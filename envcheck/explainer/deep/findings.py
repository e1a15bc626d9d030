"""What `--deep` saw fail, diagnosed by the same rules that read a pasted log."""

from __future__ import annotations

import re
from typing import Callable, Iterator, Sequence

from envcheck.formats.requirements import extras_named, parse_requirement
from envcheck.formats.versions import normalise_name
from envcheck.knowledge.modules import distribution_for
from envcheck.model.finding import Finding, Subject
from envcheck.model.text import Text, say
from envcheck.model.trials import Trial
from envcheck.rules.facts import Facts
from envcheck.rules.gpu.vendors import is_for_lack_of_device
from envcheck.rules.registry import rule

# Given the facts with a log: the environment's findings, linked to that log, and those that the log adds.
Diagnose = Callable[[Facts], Sequence[Finding]]


def _last_line(trial: Trial) -> str:
    failure = trial.log.failures[-1] if trial.log.failures else None
    if failure and failure.kind not in ("", "Crash"):
        return f"{failure.kind}: {failure.message}".partition("\n")[0][:300]
    return trial.signal or trial.log.text.rpartition("\n")[2][:300]


def _wants_an_extra(facts: Facts, trial: Trial) -> bool:
    """The package says itself that this part is optional."""
    missing = re.findall(r"No module named '(\w+)", trial.log.text)
    names = {name for module in missing for name in (normalise_name(module), distribution_for(facts.matrices, module))}
    names = {name for name in names if facts.lacks(name) and not facts.needs_on(name)}
    optional = (parse_requirement(line) for line in facts.installed[trial.name].requires if extras_named(line))
    return any(requirement and requirement.name in names for requirement in optional)


def _excuse(facts: Facts, trial: Trial) -> str:
    """Why a failure says nothing against the environment; empty where it does."""
    if not trial.signal and is_for_lack_of_device(facts, _last_line(trial)):
        return "trials.needs-gpu"
    is_asked_for = trial.code in facts.snapshot.import_order.direct_imports
    return "trials.needs-extra" if not is_asked_for and _wants_an_extra(facts, trial) else ""


def _was_predicted(facts: Facts, trial: Trial) -> bool:
    """The linker has already said that the package's own import lacks a module."""
    breaks = facts.snapshot.imports.breaks
    return any((item.root, item.reach, item.kind) == (trial.name, "package", "module") for item in breaks)


def _ran(trial: Trial) -> Text:
    return say("trials.ran", code=trial.code, outcome=_last_line(trial))


def _judged(facts: Facts) -> list[Trial]:
    return [trial for trial in facts.snapshot.trials.failed if trial.name in facts.installed]


@rule("import-failure", "packages", needs=("trials", "distributions"), rank=80, topic="trials")
def import_failure(facts: Facts) -> Iterator[Finding]:
    """The failures that have an excuse. `confirm` reports the others, since it needs every rule's findings."""
    for trial in _judged(facts):
        excuse = _excuse(facts, trial)
        if excuse and not (_wants_an_extra(facts, trial) and _was_predicted(facts, trial)):
            yield Finding(
                "note",
                (trial.name,),
                say(excuse, name=trial.name),
                (_ran(trial),),
                subjects=(Subject("name", trial.code),),
            )


def _undiagnosed(facts: Facts, trial: Trial) -> Finding:
    # Imported here, so that a check without --deep does not load the code that reads logs.
    from envcheck.explainer.causes.guesses import OF_MISMATCH, with_search

    mismatch = next((failure for failure in trial.log.failures[::-1] if failure.kind in OF_MISMATCH), None)
    values = {"name": trial.name, "version": facts.version(trial.name), "signal": trial.signal}
    finding = Finding(
        "error" if trial.is_wanted or trial.signal else "warning" if mismatch else "note",
        (trial.name,),
        say("trials.crash" if trial.signal else "trials.fails", **values),
        proof=trial.code,
        id="import-failure",
        area="binary" if trial.signal else "packages",
    )
    return with_search(facts, finding, mismatch.frames) if mismatch and not trial.signal else finding


def _same_fault(one: Finding, other: Finding) -> bool:
    same_blame = not other.packages or one.packages[:1] == other.packages[:1]
    same_matter = one.subjects == other.subjects or (bool(one.remedies) and one.remedies == other.remedies)
    return (one.id, one.area) == (other.id, other.area) and same_blame and same_matter


def _confirmed(finding: Finding, trial: Trial, shows_trial: bool) -> Finding:
    return finding._replace(
        severity="error" if trial.is_wanted else finding.severity,
        packages=finding.packages or (trial.name,),
        evidence=finding.evidence if shows_trial else (_ran(trial), *finding.evidence),
        proof=finding.proof or trial.code,
    )


def confirm(facts: Facts, findings: Sequence[Finding], diagnose: Diagnose) -> list[Finding]:
    """Add each failure to the finding that causes it, or as a finding of its own. Confirmed ones come first."""
    result, confirmed = list(findings), []
    for trial in _judged(facts):
        if _excuse(facts, trial):
            continue
        with_log = Facts(facts.snapshot.with_section("log", trial.log), facts.matrices)
        linked = diagnose(with_log)
        causes = [item for item in linked if item.explains and item.is_alarm and item.id != "unexplained-error"]
        # A crash matches a signature that says no more than that it was one.
        causes = [cause for cause in causes if cause.packages or not trial.signal]
        for cause in causes or [_undiagnosed(facts, trial)]:
            index = next((index for index, finding in enumerate(result) if _same_fault(finding, cause)), len(result))
            if index == len(result):
                result.append(cause._replace(explains=False, quote=None))
            result[index] = _confirmed(result[index], trial, shows_trial=index in confirmed)
            confirmed.append(index)
    order = sorted(range(len(result)), key=lambda index: index not in confirmed)
    return [result[index] for index in order]
