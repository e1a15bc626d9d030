"""What holds otherwise on ROCm: the main index serves CUDA builds, so no repair may fetch a framework from it."""

from __future__ import annotations

import functools
from typing import Mapping, Sequence

from envcheck.formats.versions import in_range, without_local_versions
from envcheck.knowledge.groups import is_in_group
from envcheck.knowledge.packages import name_list
from envcheck.model.finding import Finding
from envcheck.model.linkage import LoadFailure
from envcheck.model.remedy import FindRelease, Manual, Reinstall, Remedy, Require
from envcheck.model.text import say
from envcheck.rules.binaries.torch_bonds import build_of
from envcheck.rules.binaries.torch_stack import companions_for, installed_torch, machine_of
from envcheck.rules.gpu.policy import Policy, TorchBuilds, VendorStack
from envcheck.rules.gpu.rocm.builds import wants_rocm
from envcheck.rules.gpu.rocm.runtime import lacks_rocm
from envcheck.rules.gpu.rocm.stack import (
    COMPANIONS,
    TRITONS,
    has_pytorchs_wheel,
    is_rocm_build,
    rocm_users,
    to_wheel,
    torch_wheels,
)
from envcheck.rules.gpu.rocm.suggestion import suggest_vllm, torch_for

_WITH_TORCH = ("torch", *COMPANIONS, *TRITONS)


class RocmPolicy(Policy):
    @functools.cached_property
    def _guards_builds(self) -> bool:
        """A CUDA torch that nothing suggests is meant for the AMD GPU is repaired as anywhere else."""
        facts = self.facts
        has_builds = any(is_rocm_build(facts, name) for name in ("torch", "vllm", *COMPANIONS))
        return wants_rocm(facts) and (has_builds or facts.lacks("torch"))

    def judges(self, failure: LoadFailure) -> bool:
        return self.facts.snapshot.has("rocm") and bool(rocm_users(self.facts)) and lacks_rocm(self.facts, failure)

    def adjusted(self, findings: Sequence[Finding]) -> Sequence[Finding]:
        return list(map(self._with_safe_repairs, findings)) if self._guards_builds else findings

    def suggestion(self, wishes: Mapping[str, str]) -> VendorStack | None:
        return suggest_vllm(self.facts, wishes["vllm"]) if "vllm" in wishes else None

    def torch_builds(self, specifier: str) -> TorchBuilds:
        return torch_for(self.facts, specifier)

    def _is_irreplaceable(self, name: str) -> bool:
        """Whether what an installer would fetch under this name is not the build that ROCm needs."""
        facts, found = self.facts, self.facts.installed.get(name)
        if name in _WITH_TORCH:
            return is_rocm_build(facts, "torch") and not has_pytorchs_wheel(facts)
        if found and (is_rocm_build(facts, name) or (name == "triton" and (found.local_version or found.source))):
            return name != "xformers" or not has_pytorchs_wheel(facts)
        # The main index's triton has AMD's back end too, and flash-attn compiles for the torch that it finds.
        is_cuda_only = name in name_list(facts.matrices, "cuda-only") and name not in ("triton", "flash-attn")
        return is_cuda_only or is_in_group(facts.matrices, "published-by-amd", name)

    def _torch_within(self, remedy: Require) -> tuple[Remedy, ...] | None:
        """Given a range, an installer takes the newest release, which may exist only as a CUDA build."""
        wheel = next(torch_wheels(self.facts, without_local_versions(remedy.specifier)), None)
        return to_wheel(self.facts, wheel) if wheel and not is_rocm_build(self.facts, "vllm") else None

    def _fitted(self, remedy: Remedy) -> tuple[Remedy, ...] | None:
        """None where it cannot be done without losing a ROCm build."""
        facts = self.facts
        if isinstance(remedy, FindRelease):
            free = [name for name in remedy.names if name not in _WITH_TORCH and not self._is_irreplaceable(name)]
            return (remedy._replace(user=free[0], provider=free[-1]),) if free else None
        if not isinstance(remedy, (Require, Reinstall)) or (isinstance(remedy, Reinstall) and remedy.from_source):
            return (remedy,)
        if self._is_irreplaceable(remedy.name):
            return None
        if isinstance(remedy, Reinstall) or remedy.name not in ("torch", *COMPANIONS) or remedy.build[:4] == "rocm":
            return (remedy,)
        if remedy.name == "torch":
            return self._torch_within(remedy)
        if not has_pytorchs_wheel(facts):
            return (remedy,) if facts.lacks("torch") else None
        return self._companion_within(remedy)

    def _companion_within(self, remedy: Require) -> tuple[Remedy, ...] | None:
        facts, torch = self.facts, installed_torch(self.facts)
        for choice in companions_for(facts.matrices, remedy.name, torch, machine_of(facts)) if torch else ():
            if in_range(choice.version, without_local_versions(remedy.specifier)):
                return (Require(remedy.name, "==" + choice.version, build_of(facts.installed["torch"])),)
        return None

    def _with_safe_repairs(self, finding: Finding) -> Finding:
        if not finding.options or finding.id == "rocm-target":
            return finding
        safe = []
        for option in finding.options:
            fitted = list(map(self._fitted, option))
            if None not in fitted:
                safe.append(tuple(dict.fromkeys(remedy for part in fitted for remedy in part or ())))
        if not safe:
            lost = [remedy for remedy in finding.options[0] if self._fitted(remedy) is None]
            names = [remedy.name + remedy.specifier for remedy in lost if isinstance(remedy, Require)]
            names += [remedy.name for remedy in lost if isinstance(remedy, Reinstall)]
            safe = [(Manual(say("rocm.cure.keep-builds", names=tuple(names) or finding.packages[:2])),)]
        return finding.with_options(safe)


POLICY = RocmPolicy
