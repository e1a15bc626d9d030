"""What must run for a project to count as installed, and why it does not."""

from __future__ import annotations

import re
from typing import Collection, Iterator, NamedTuple, Sequence

from envcheck.checker import findings_of
from envcheck.explainer.causes.owners import owners_of
from envcheck.explainer.log.reader import attach_log
from envcheck.fix.dated.entry_code import Use, uses_of
from envcheck.fix.rehearse.rehearsal import ProofFailure, main_module
from envcheck.knowledge.packages import name_list
from envcheck.model.finding import Finding
from envcheck.model.remedy import SetVariable, SystemPackage
from envcheck.rules.facts import Facts
from envcheck.rules.gpu.vendors import is_for_lack_of_device

_MOST_SUSPECTS = 4


class Proof(NamedTuple):
    code: str
    # As it is shown.
    text: str
    # While it fails, nothing is installed.
    is_required: bool = False
    # The user's line that it stands for. One that has none must also fail in a process of its own.
    where: str = ""
    # It is about a package outside the project, and counts only if it passes today.
    is_bystander: bool = False


class FailedProof(NamedTuple):
    """A proof that fails."""

    proof: Proof
    failure: ProofFailure
    causes: tuple[Finding, ...] = ()
    # The packages whose other releases may cure it, likeliest first.
    suspects: tuple[str, ...] = ()
    lacks_device: bool = False


def module_proof(facts: Facts, name: str, is_required: bool = False, is_bystander: bool = False) -> Iterator[Proof]:
    found = facts.installed.get(name)
    is_library = found and name not in name_list(facts.matrices, "not-libraries") and not _is_users_own(facts, name)
    if found and is_library and (module := main_module(found)):
        yield Proof(f"import {module}", f"import {module}", is_required, is_bystander=is_bystander)


def command_proof(facts: Facts, entry: str) -> Iterator[Proof]:
    """For an entry that is an installed command or module."""
    target = next((found.scripts[entry] for found in facts.installed.values() if entry in found.scripts), entry)
    module = target.partition(":")[0].strip()
    providers = facts.providers.get(module.partition(".")[0], ())
    is_importable = re.fullmatch(r"[\w.]+", module) and not module.endswith("__main__")
    if is_importable and providers and not any(_is_users_own(facts, found.name) for found in providers):
        yield Proof(f"import {module}", f"import {module}", True, entry)


def _is_users_own(facts: Facts, name: str) -> bool:
    found = facts.installed[name]
    return found.is_editable or (found.source.startswith(("/", "file:")) and not found.source.endswith(".whl"))


def project_proofs(facts: Facts, uses: Sequence[Use], names: Collection[str], is_entry_named: bool) -> Iterator[Proof]:
    """A script that was only found may be one that nobody runs, so only its imports of requirements must pass."""
    for use in uses:
        providers = [found.name for found in facts.providers.get(use.module, ())]
        if not any(_is_users_own(facts, name) for name in providers):
            is_required = use.is_certain and (is_entry_named or any(name in names for name in providers))
            yield Proof(use.code, use.text, is_required, use.where)
    for name in names:
        yield from module_proof(facts, name, is_required=not uses)


def import_proofs(facts: Facts, scripts: Sequence[str]) -> list[str]:
    """The code for what these scripts take from the packages that are installed."""
    uses = [use for use in uses_of(scripts) if use.module in facts.providers]
    return [proof.code for proof in project_proofs(facts, uses, (), True)]


def diagnose(facts: Facts, proof: Proof, failure: ProofFailure, ignore: Sequence[str]) -> FailedProof:
    snapshot = attach_log(facts.snapshot, failure.output[-20000:], facts.matrices)
    findings = findings_of(snapshot, facts.matrices, ignore)
    causes = tuple(found for found in findings if found.is_alarm and (found.explains or found.proof == proof.code))
    if is_for_lack_of_device(facts, failure.gist):
        return FailedProof(proof, failure, causes, lacks_device=True)
    if any(isinstance(remedy, (SystemPackage, SetVariable)) for found in causes[:1] for remedy in found.remedies):
        return FailedProof(proof, failure, causes)
    frames = [frame for item in snapshot.log.failures[::-1] for frame in item.frames]
    names = (*(name for found in causes for name in found.packages[:3]), *owners_of(facts, frames))
    suspects = [name for name in dict.fromkeys(names) if name in facts.installed]
    return FailedProof(proof, failure, causes, tuple(suspects[:_MOST_SUSPECTS]))
