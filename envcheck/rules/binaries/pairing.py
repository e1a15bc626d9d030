"""torch against the packages that were compiled for one release and one build of it."""

from __future__ import annotations

from typing import Iterator, Sequence

from envcheck.formats.builds import cuda_of_build
from envcheck.formats.versions import exact_pin, numbers, satisfies
from envcheck.knowledge.builds import TORCH_COMPANIONS, build_tag, builds
from envcheck.knowledge.packages import name_list
from envcheck.knowledge.releases import release
from envcheck.knowledge.runnable import last_release
from envcheck.knowledge.vendors import is_other_vendors_build
from envcheck.model.distribution import Distribution
from envcheck.model.finding import Finding, Fold, Severity
from envcheck.model.remedy import Manual, Remedy, Require
from envcheck.model.text import Text, say
from envcheck.rules.binaries.load_failures import TORCHVISION_PROOF
from envcheck.rules.binaries.pairing_folds import FoldAbout, FoldLoadFailure, FoldNeedsOfTorch
from envcheck.rules.binaries.torch_bonds import Misfit, build_of, is_published, misfits
from envcheck.rules.binaries.torch_stack import follow_torch, installed_torch, machine_of, move_torch, torch_build_for
from envcheck.rules.binaries.torch_wheels import wheel_findings
from envcheck.rules.facts import Facts
from envcheck.rules.registry import rule

Option = Sequence[Remedy]

# Each exercises the compiled operators: a package that fails to load them often imports all the same.
_PROOFS = {"torchvision": TORCHVISION_PROOF, "torchaudio": "import torchaudio"}


def _has_gpu(facts: Facts) -> bool:
    return bool(facts.snapshot.nvidia.driver or facts.snapshot.nvidia.gpus)


def _wanted(misfit: Misfit) -> str:
    specifier = misfit.bond.specifier if misfit.bond else ""
    return exact_pin(specifier) or (specifier[2:-2] if specifier.endswith(".*") else specifier)


def _values(misfit: Misfit, torch: Distribution) -> dict[str, str]:
    return {
        "name": misfit.package.name,
        "version": misfit.package.version,
        "torch": torch.version,
        "wanted": _wanted(misfit),
        "build": misfit.build,
        "torch_build": misfit.torch_build,
    }


def _evidence(misfit: Misfit, torch: Distribution) -> Text:
    if misfit.bond:
        return say(f"pairing.evidence.{misfit.bond.origin}", specifier=misfit.bond.specifier, **_values(misfit, torch))
    kind = "abi" if misfit.kind == "abi" else "build" if build_of(misfit.package) else "default-build"
    return say(f"pairing.evidence.{kind}", **_values(misfit, torch))


def _keep_torch(facts: Facts, found: Sequence[Misfit]) -> Option | None:
    torch = facts.installed["torch"]
    # On a machine with a GPU, the CPU build of torch is the odd one out.
    if build_of(torch) == "cpu" and _has_gpu(facts) and any(cuda_of_build(misfit.build) for misfit in found):
        return None
    known = installed_torch(facts, found[0].torch_build)
    if known:
        return follow_torch(facts, [misfit.package for misfit in found], known)
    if not is_published(torch) or any(not m.bond or m.package.name not in TORCH_COMPANIONS for m in found):
        return None
    # A torch newer than the tables: the installer can find its companions, since torch is named as staying.
    return [Require(m.package.name, ">" + m.package.public_version, build_of(torch)) for m in found]


def _cuda_build(facts: Facts, package: Distribution) -> str:
    known = release(facts.matrices, package.name, package.version) if package.name == "vllm" else None
    tag = build_of(package) or (build_tag(known.cuda) if known else "")
    return tag if cuda_of_build(tag) else ""


def _cuda_in_place_of_cpu(facts: Facts, package: Distribution, torch_version: str) -> str:
    """Another CPU build of torch does nothing for a package that has only CUDA kernels."""
    may_have_gpu = _has_gpu(facts) or not facts.snapshot.is_complete("nvidia")
    needs_cuda = package.name != "vllm" and package.name in name_list(facts.matrices, "cuda-only")
    if not (may_have_gpu and needs_cuda and build_of(facts.installed["torch"]) == "cpu"):
        return ""
    return next((build.tag for build in builds(facts.matrices, "torch", torch_version) if build.cuda), "")


def _change_torch(facts: Facts, anchor: Misfit) -> Option | None:
    """Move torch to what `anchor` was compiled for. A nightly or a vendor's torch could not be put back."""
    torch = facts.installed["torch"]
    is_other_vendors = is_other_vendors_build(facts.matrices, anchor.build)
    if not is_published(torch) or anchor.kind in ("abi", "cpu-only") or is_other_vendors:
        return None
    if anchor.kind == "accelerator" and anchor.torch_build != "cpu":
        return None
    version = torch.public_version
    if anchor.bond:
        version = last_release(facts.matrices, "torch", machine_of(facts), anchor.bond.specifier.partition("+")[0])
    follows_anchor = anchor.package.name == "vllm" or not anchor.bond
    wanted = _cuda_build(facts, anchor.package) if follows_anchor else ""
    build = torch_build_for(facts, version, wanted or _cuda_in_place_of_cpu(facts, anchor.package, version))
    if build is None or (version, build.tag) == (torch.public_version, build_of(torch)):
        pin = exact_pin(anchor.bond.specifier) if anchor.bond else ""
        is_newer_than_tables = pin and not version and release(facts.matrices, "torch", pin) is None
        return [Require("torch", "==" + pin)] if is_newer_than_tables and pin.replace(".", "").isdecimal() else None
    return move_torch(facts, version, build.tag)


def _by_hand(facts: Facts, found: Sequence[Misfit]) -> Option:
    torch, first = facts.installed["torch"], found[0].package
    for build in builds(facts.matrices, first.name, first.version):
        if (
            build.variant
            and not found[0].bond
            and numbers(build.cuda)[:1] == numbers(cuda_of_build(build_of(torch)))[:1]
        ):
            page = build.variant.page.replace("{version}", first.public_version)
            return [Manual(say("pairing.variant", name=first.name, build=build.tag, page=page))]
    names = tuple(misfit.package.name for misfit in found)
    key = "pairing.no-release" if is_published(torch) else "pairing.same-source"
    return [Manual(say(key, names=names, torch=torch.version))]


def _options(facts: Facts, found: Sequence[Misfit]) -> list[Option]:
    """vllm is what people build an environment around, so torch goes back to it. Anything else follows torch."""
    keep, change = _keep_torch(facts, found), _change_torch(facts, found[0])
    ordered = (change, keep) if found[0].package.name == "vllm" else (keep, change)
    return [option for option in ordered if option] or [_by_hand(facts, found)]


def _folds(facts: Facts, found: Sequence[Misfit], option: Option) -> Iterator[Fold]:
    names = [misfit.package.name for misfit in found]
    required = {remedy.name: exact_pin(remedy.specifier) for remedy in option if isinstance(remedy, Require)}
    torch_after = required.get("torch") or facts.version("torch")
    others = [need for need in facts.needs_on("torch") if need.dependent.name not in (*names, *required)]
    if all(
        satisfies(facts.version("torch"), need.requirement.specifier) is not False
        or satisfies(torch_after, need.requirement.specifier)
        for need in others
    ):
        yield FoldAbout("unmet-requirement", ("torch",))
    if "torch" in required:
        yield FoldNeedsOfTorch("*")
    yield from (FoldAbout("unmet-requirement", (name,)) for name in required if name in TORCH_COMPANIONS)
    for name in names:
        yield from (
            FoldLoadFailure("*", (name,)),
            Fold("known-break", (name, "torch")),
            Fold("broken-import", (name, "torch")),
        )


def _severity(facts: Facts, found: Sequence[Misfit]) -> Severity:
    if any(misfit.is_certain for misfit in found):
        return "error"
    return "note" if found[0].kind == "cpu-only" and len(found) == 1 and not _has_gpu(facts) else "warning"


def _finding(facts: Facts, found: Sequence[Misfit]) -> Finding:
    torch = facts.installed["torch"]
    options = _options(facts, found)
    names = tuple(misfit.package.name for misfit in found)
    torch_moves = any(isinstance(remedy, Require) and remedy.name == "torch" for remedy in options[0])
    kind = found[0].kind if len(found) == 1 else "several"
    return Finding(
        _severity(facts, found),
        ("torch", *names) if torch_moves else (*names, "torch"),
        say(f"pairing.{kind}", names=names, **_values(found[0], torch)),
        evidence=tuple(_evidence(misfit, torch) for misfit in found),
        folds=tuple(_folds(facts, found, options[0])),
        proof="\n".join(_PROOFS[m.package.name] for m in found if m.is_certain and m.package.name in _PROOFS),
    ).with_options([tuple(option) for option in options])


@rule("torch-pairing", "binary", needs=("distributions",), rank=30)
def torch_pairing(facts: Facts) -> Iterator[Finding]:
    found = misfits(facts)
    if found:
        yield _finding(facts, found)
    yield from wheel_findings(facts)
