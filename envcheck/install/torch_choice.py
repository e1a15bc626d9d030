"""Keeps the machine's torch where the project can live with it, and else finds one that this driver and GPU can run."""

from __future__ import annotations

import contextlib
from typing import Iterator, Mapping, NamedTuple

from envcheck.fix.dated.days import ReleaseDays
from envcheck.fix.dated.limits import Wanted
from envcheck.fix.dated.proofs import FailedProof
from envcheck.fix.dated.resolution import DatedResolver
from envcheck.fix.rehearse.draft import Draft
from envcheck.fix.rehearse.trial import is_heavy
from envcheck.fix.resolve.installer import Refused
from envcheck.fix.resolve.resolution import Resolver, why_immovable
from envcheck.fix.resolve.workspace import Workspace
from envcheck.formats.requirements import Requirement
from envcheck.formats.versions import in_range, is_satisfiable
from envcheck.knowledge.builds import TORCH_COMPANIONS
from envcheck.knowledge.groups import is_in_group
from envcheck.knowledge.releases import listed_version, releases
from envcheck.model.errors import InputError
from envcheck.model.remedy import Require
from envcheck.model.text import Message, say
from envcheck.plan.ownership import is_built_by_pytorch
from envcheck.rules.facts import Facts
from envcheck.suggest.answer import Suggestion, suggest
from envcheck.suggest.wishes import Wish

_TRIES_OF_EACH_KIND = 2


class TorchChoice(NamedTuple):
    # Its base has the new torch, if there is one.
    resolver: DatedResolver
    note: Message = ""


def choose_torch(workspace: Workspace, base: Draft, wanted: Wanted, days: ReleaseDays, day: str) -> TorchChoice:
    resolver = DatedResolver(workspace, base, wanted, days)
    try:
        versions = resolver.resolve_on(day).versions
    except Refused as refusal:
        if (
            "torch" not in resolver.held
            or "torch" not in refusal.output
            or why_immovable(base.facts, workspace.scheme, "torch", ())
        ):
            raise
        resolver = DatedResolver(workspace, base, wanted, days, free=["torch"])
        versions = resolver.resolve_on(day).versions
    if "torch" not in versions or not listed_version(releases(base.facts.matrices, "torch"), versions["torch"]):
        return TorchChoice(resolver)
    suggestions = list(_suggestions(base.facts, wanted, versions))
    if not suggestions:
        return TorchChoice(resolver)
    fitting = [found for found in suggestions if found.stack]
    # A mirror of the main index is often all that a rented machine can reach.
    at_hand = [
        found
        for found in fitting
        if found.stack["torch"].build.is_default or base.facts.snapshot.installers.torch_index
    ]
    refusals = []
    for found in (
        *at_hand[:_TRIES_OF_EACH_KIND],
        *[found for found in fitting if found not in at_hand][:_TRIES_OF_EACH_KIND],
    ):
        try:
            resolver = DatedResolver(workspace, _with_stack(workspace, base, found), wanted, days)
            resolver.resolve_on(day)
        except Refused as refusal:
            refusals.append(refusal)
            continue
        choice, old = found.stack["torch"], workspace.facts.version("torch")
        release = choice.version + (f" ({choice.build.tag})" if choice.build.tag else "")
        return TorchChoice(
            resolver, say("install.torch.replaced" if old else "install.torch.new", release=release, old=old)
        )
    if refusals and suggestions[0].stack:
        raise Refused(refusals[0].text)
    answer = suggestions[0].findings[0]
    why = (answer.summary, *answer.evidence)
    raise Refused(say("install.refused.torch", version=versions["torch"], why=why, advice=answer.advice))


def with_torch_that_cures(fault: FailedProof | None, wanted: Wanted, workspace: Workspace) -> Wanted | None:
    """Where the sure cause of a failure is cured by a torch, or a companion, that the project allows."""
    facts = workspace.facts
    cures = (
        remedy for cause in (fault.causes if fault else ()) if cause.severity == "error" for remedy in cause.remedies
    )
    for cure in cures:
        if (
            isinstance(cure, Require)
            and is_built_by_pytorch(facts, cure.name)
            and is_satisfiable(cure.specifier, wanted.range_of(cure.name))
            and not why_immovable(facts, workspace.scheme, "torch", ())
        ):
            return wanted._replace(requirements=(*wanted.requirements, Requirement(cure.name, cure.specifier)))
    return None


def _suggestions(facts: Facts, wanted: Wanted, versions: Mapping[str, str]) -> Iterator[Suggestion]:
    """For each torch that the project allows: the resolver's own first, then the later ones, then the earlier."""
    table = releases(facts.matrices, "torch")
    listed = list(table)
    start = listed.index(listed_version(table, versions["torch"]))
    ranges = {name: wanted.range_of(name) for name in TORCH_COMPANIONS if name in versions}
    # A companion that is older or newer than the tables is left to the installer.
    companions = {
        name: Wish(name, specifier)
        for name, specifier in ranges.items()
        if any(in_range(version, specifier) for version in releases(facts.matrices, name))
    }
    for version in (*listed[start:], *reversed(listed[:start])):
        with contextlib.suppress(InputError):
            if in_range(version, wanted.range_of("torch")):
                yield suggest(facts, {"torch": Wish("torch", f"=={version}"), **companions})


def _with_stack(workspace: Workspace, base: Draft, suggestion: Suggestion) -> Draft:
    """Only torch and what is made for its build. Their other dependencies are chosen with the project's."""
    facts = base.facts
    remedies = (remedy for stage in suggestion.stages[:1] for remedy in stage)
    stack = [remedy for remedy in remedies if isinstance(remedy, Require) and remedy.name in suggestion.stack]
    # What the other packages ask of torch is weighed when the project is resolved.
    alone = base.with_distributions(found._replace(requires=()) for found in facts.snapshot.distributions).facts
    for fetch in Resolver(workspace, (), may_build=False).resolve(alone, stack, ()):
        if (
            is_heavy(facts, fetch.name)
            or is_built_by_pytorch(facts, fetch.name)
            or is_in_group(facts.matrices, "untagged-builds", fetch.name)
        ):
            # Its own needs differ by platform and build, and are read once it is fetched.
            base = base.with_release(fetch, {})
    return base
