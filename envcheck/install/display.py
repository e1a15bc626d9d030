"""The plan and the outcome of `install`, as blocks to print, as JSON, and as a constraints file."""

from __future__ import annotations

from typing import Any, Iterator, Sequence

from envcheck.fix.apply.transaction import megabytes
from envcheck.fix.bounds import bounds_blocks
from envcheck.fix.dated.proofs import FailedProof
from envcheck.fix.display import change_data, describe_change, undo_hint
from envcheck.formats.versions import is_valid_version, satisfies
from envcheck.install.outcome import Impasse, InstallOutcome, InstallPlan
from envcheck.knowledge.groups import is_in_group
from envcheck.knowledge.store import Matrices
from envcheck.locales import render
from envcheck.model.text import Message, Text, first_few, say
from envcheck.report import findings as report
from envcheck.report.document import Block, Bullets, Gap, Heading, Paragraph
from envcheck.rules.facts import Facts

_PROOFS_SHOWN = 5


def project_blocks(facts: Facts, scripts: Sequence[str], is_named: bool) -> Iterator[Block]:
    """What will be proved, and what in the project is left to the user."""
    project = facts.snapshot.project
    if scripts and not is_named:
        yield Paragraph(say("install.entries", scripts=tuple(scripts)))
    left: list[Message] = [line.description for line in project.unread]
    nameless = (item for item in facts.project_requirements if not (item.name or item.address))
    left += (say("install.left.conda", requirement=str(item), where=item.where) for item in nameless)
    unmet = (item for item in project.python if satisfies(facts.version("python"), item.specifier) is False)
    left += (say("install.left.python", wanted=item.specifier, where=item.where) for item in unmet)
    if left:
        yield from (Paragraph(say("install.left.title"), "warning"), Bullets(left, indent=2))


def _unproved(fault: FailedProof) -> Text:
    key = "install.proof.needs-device" if fault.lacks_device else "install.proof.fails"
    proof = f"{fault.proof.text} ({fault.proof.where})" if fault.proof.where else fault.proof.text
    return say(key, proof=proof, error=fault.failure.gist)


def _proof_blocks(plan: InstallPlan) -> Iterator[Block]:
    passed = [proof.text for proof in plan.passed if not proof.is_bystander]
    if passed:
        yield Paragraph(say("install.proof.passed"), "good")
        yield Bullets(first_few(passed, _PROOFS_SHOWN), "dim", indent=2)
    if plan.failed:
        yield Paragraph(say("install.proof.failed"), "warning")
        yield Bullets(list(map(_unproved, plan.failed)), indent=2)
    if not plan.is_tried:
        yield Paragraph(say("install.proof.later"), "dim")


def _notes(plan: InstallPlan) -> Iterator[Text]:
    yield say("install.plan.day", day=plan.day) if plan.day else say("install.plan.newest")
    if plan.bounds:
        yield say("install.plan.bounds", bounds=tuple(name + bound for name, bound in plan.bounds.items()))
    if plan.added:
        yield say("install.plan.added", names=plan.added)
    if any(plan.sizes.values()):
        yield say("install.plan.size", size=megabytes(sum(plan.sizes.values())))


def plan_blocks(plan: InstallPlan) -> list[Block]:
    new = tuple(f"{change.name} {change.new}" for change in plan.changes if not change.old)
    steps: list[Message] = [
        describe_change(change, plan.sizes.get(change.name, 0), plan.from_conda)
        for change in plan.changes
        if change.old
    ]
    if new:
        steps.append(say("install.plan.new", count=len(new), releases=new))
    warnings = [plan.torch] if plan.torch else []
    warnings += (
        say("install.plan.broken", dependent=need.dependent.name, requirement=str(need.requirement))
        for need in plan.broken
    )
    return [
        Gap(),
        Heading(say("fix.heading.plan")),
        Bullets(steps, indent=2),
        *(Paragraph(note, "dim") for note in _notes(plan)),
        *(Paragraph(warning, "warning") for warning in warnings),
        *_proof_blocks(plan),
        Gap(),
    ]


def _impasse_blocks(impasse: Impasse) -> Iterator[Block]:
    yield from (Gap(), Heading(say("install.refused.title")))
    if impasse.blamed:
        lines = tuple(
            say("project.pin", requirement=item.name + item.specifier, where=item.where) for item in impasse.blamed
        )
        yield Paragraph(say("install.refused.blamed", lines=lines), "error")
    yield Bullets([impasse.why], indent=2)
    if impasse.ways:
        yield from (Gap(), Heading(say("install.way.title")), Bullets(impasse.ways, indent=2))
    yield from (Gap(), Paragraph(say("fix.declined")))


def outcome_blocks(outcome: InstallOutcome, constraints_file: str) -> list[Block]:
    result = outcome.result
    written = [Paragraph(say("install.constraints.written", path=constraints_file))] if constraints_file else []
    if outcome.impasse:
        return list(_impasse_blocks(outcome.impasse))
    if outcome.status in ("planned", "declined"):
        return [*written, Paragraph(say(f"fix.{outcome.status}"))]
    blocks = list(_proof_blocks(outcome.plan)) if outcome.status == "unchanged" else []
    if result.fails("warning"):
        blocks += [
            Gap(),
            Heading(say("fix.heading.remaining")),
            *report.findings_blocks(result),
            *report.plan_blocks(result),
        ]
    blocks += [*report.skipped_blocks(result), Gap(), *bounds_blocks(outcome.kept_bounds)]
    if outcome.saved:
        offer = [] if constraints_file else [say("install.constraints.offer")]
        blocks.append(Bullets([*offer, *undo_hint(result.snapshot.interpreter.executable, outcome.saved)]))
    verdict = say(f"install.verdict.{outcome.status}" + ("-unproved" if outcome.plan.failed else ""))
    return [*blocks, *written, Paragraph(verdict, "warning" if outcome.plan.failed else "good")]


def outcome_data(outcome: InstallOutcome, language: str) -> dict[str, Any]:
    plan, impasse = outcome.plan, outcome.impasse
    return {
        "status": outcome.status,
        "date": plan.day or None,
        "changes": [
            {**change_data(change), "download_bytes": plan.sizes.get(change.name) or None} for change in plan.changes
        ],
        "bounds": [name + bound for name, bound in plan.bounds.items()],
        "bounds_file": outcome.kept_bounds.file if outcome.kept_bounds.bounds else None,
        "added": list(plan.added),
        "unmet": [{"package": need.dependent.name, "requirement": str(need.requirement)} for need in plan.broken],
        "proved": [proof.text for proof in plan.passed],
        "unproved": [{"proof": fault.proof.text, "error": fault.failure.gist} for fault in plan.failed],
        "refusal": impasse
        and {
            "requirements": [{"name": item.name, "where": item.where} for item in impasse.blamed],
            "why": render(impasse.why, language),
            "ways": [render(way, language) for way in impasse.ways],
        },
        "saved": outcome.saved or None,
    }


def as_constraints(plan: InstallPlan, matrices: Matrices) -> str:
    """Without what belongs to one build of torch, which another machine must choose for itself."""
    portable = {
        name: version.partition("+")[0]
        for name, version in plan.versions.items()
        if is_valid_version(version)
        and not (is_in_group(matrices, "found-by-path", name) or is_in_group(matrices, "untagged-builds", name))
    }
    lines = ["# Written by envcheck install. Give it to pip or uv with -c."]
    if plan.added:
        lines.append(f"# Install these too, which the project imports and does not declare: {' '.join(plan.added)}")
    lines += map("==".join, portable.items())
    return "".join(f"{line}\n" for line in lines)
