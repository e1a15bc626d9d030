"""What holds otherwise on Ascend: vllm's pins give way to its plugin's, and CANN lives on the search paths."""

from __future__ import annotations

import functools
import re
from typing import Mapping, Sequence

from envcheck.formats.requirements import parse_requirement
from envcheck.formats.versions import is_satisfiable
from envcheck.knowledge.groups import is_in_group
from envcheck.model.finding import Finding
from envcheck.model.linkage import LoadFailure
from envcheck.model.remedy import FindRelease, Manual, Reinstall, Remedy, Require, SetVariable
from envcheck.model.text import say
from envcheck.rules.facts import Need
from envcheck.rules.gpu.ascend.pairing import is_stray
from envcheck.rules.gpu.ascend.stack import (
    PLUGIN,
    TORCH_NPU,
    TRITON,
    cpu_build,
    declared_range,
    installed_set,
    is_for_310p,
    part_at_fault,
)
from envcheck.rules.gpu.ascend.suggestion import is_on_main_index, suggest_for_ascend
from envcheck.rules.gpu.policy import Policy, VendorStack

# These move only together, by this folder's rules.
_PAIRED = ("torch", TORCH_NPU, "vllm", PLUGIN, "triton", TRITON)
_COMPANIONS = ("torchvision", "torchaudio")
_SEARCH_PATHS = ("LD_LIBRARY_PATH", "PYTHONPATH")


def _in_two_steps(finding: Finding) -> Finding:
    """No installer resolves the two together, and loosening a pin would leave the published set."""
    if finding.id != "log-unresolvable" or not {"torch", "vllm", PLUGIN} <= set(finding.packages):
        return finding
    return finding._replace(wording=say("ascend.install-order"), remedies=(), alternatives=())


class AscendPolicy(Policy):
    usual_machine = "aarch64"

    @functools.cached_property
    def _is_ascends(self) -> bool:
        return any(name in self.facts.installed for name in (TORCH_NPU, PLUGIN)) and not is_stray(self.facts)

    @functools.cached_property
    def _brought_by_vllm(self) -> set[str]:
        lines = self.facts.installed["vllm"].requires if "vllm" in self.facts.installed else ()
        return {requirement.name for requirement in map(parse_requirement, lines) if requirement}

    def _is_in_cann(self, path: str) -> bool:
        home = self.facts.snapshot.ascend.cann.home
        return bool(home and path.startswith(home + "/")) or bool(re.search(r"/(Ascend|ascend-toolkit|nnal)/", path))

    def _came_with_cann(self, name: str) -> bool:
        """CANN's own distributions require standard modules, and their records do not match their files."""
        location = self.facts.installed[name].location if name in self.facts.installed else ""
        return self._is_in_cann(location) and not re.search(r"/lib(64)?/python\d", location)

    def is_unused(self, name: str) -> bool:
        return self._is_ascends and is_in_group(self.facts.matrices, "unused-on-ascend", name)

    def overrides(self, need: Need) -> bool:
        facts, dependent, name = self.facts, need.dependent.name, need.requirement.name
        if self._came_with_cann(dependent) or (name == "triton" and (self._is_ascends or TRITON in facts.installed)):
            return True
        if not self._is_ascends:
            return False
        if name == TRITON and is_for_310p(facts):
            return True
        if dependent == PLUGIN and name in (TORCH_NPU, TRITON):
            # Its release notes ask for other builds of these than it pins.
            row, version = installed_set(facts), facts.version(name).partition("+")[0]
            return bool(row and version and version in (row.torch_npu, row.triton))
        if dependent != "vllm" and self.is_unused(dependent):
            return True
        if dependent == "vllm" and (name in ("torch", *_COMPANIONS) or self.is_unused(name)):
            return True
        # The plugin and its triton are installed last, and move whatever vllm brought to suit themselves.
        later = (declared_range(facts, one, name) for one in (PLUGIN, TRITON) if one != dependent)
        is_vllms = dependent == "vllm" or dependent in self._brought_by_vllm - set(_COMPANIONS)
        return is_vllms and not is_satisfiable(need.requirement.specifier, *later)

    def judges(self, failure: LoadFailure) -> bool:
        return self.facts.snapshot.has("ascend") and bool(part_at_fault(self.facts, failure))

    def adjusted(self, findings: Sequence[Finding]) -> Sequence[Finding]:
        if is_stray(self.facts):
            return findings
        return [self._with_safe_repairs(_in_two_steps(finding)) for finding in findings if self._holds(finding)]

    def suggestion(self, wishes: Mapping[str, str]) -> VendorStack | None:
        return suggest_for_ascend(self.facts, wishes)

    def _holds(self, finding: Finding) -> bool:
        names = finding.packages
        if finding.explains or not names:
            return True
        # `ascend-pairing` compares these. It accepts any suffix of torch-npu, since that follows CANN.
        is_pin = finding.id == "unmet-requirement" and names[0] in self.facts.installed and set(names) <= set(_PAIRED)
        return not (is_pin or all(map(self._came_with_cann, names)))

    def _loses_cann(self, remedy: Remedy) -> bool:
        if not (isinstance(remedy, SetVariable) and remedy.name in _SEARCH_PATHS) or remedy.prepend:
            return False
        lost = set(self.facts.snapshot.variables.get(remedy.name, "").split(":")) - set((remedy.value or "").split(":"))
        return remedy.value is None or any(map(self._is_in_cann, lost))

    def _breaks_set(self, remedy: Remedy) -> bool:
        facts = self.facts
        if facts.lacks(TORCH_NPU) and facts.lacks(PLUGIN):
            return False
        if isinstance(remedy, FindRelease):
            return set(remedy.names) <= set(_PAIRED)
        if not (isinstance(remedy, Require) and remedy.name in _PAIRED):
            return False
        return remedy.name == "triton" or not facts.lacks(remedy.name)

    def _fitted(self, remedy: Remedy) -> tuple[Remedy, ...]:
        facts = self.facts
        if isinstance(remedy, SetVariable) and self._loses_cann(remedy):
            return (Manual(say("ascend.cure.keep-path", variable=remedy.name)),)
        if isinstance(remedy, FindRelease) and TORCH_NPU in facts.installed:
            free = [name for name in remedy.names if name not in _PAIRED] or remedy.names
            return (remedy._replace(user=free[0], provider=free[-1]),)
        if isinstance(remedy, Require) and remedy.name in _COMPANIONS and remedy.build == "cpu":
            return (remedy._replace(build=cpu_build(facts, facts.version("torch"))),)
        if isinstance(remedy, Reinstall) and not is_on_main_index(remedy.name, facts.version(remedy.name)):
            return remedy, Manual(say("ascend.cure.own-index", names=(f"{remedy.name} {facts.version(remedy.name)}",)))
        return (remedy,)

    def _with_safe_repairs(self, finding: Finding) -> Finding:
        if not finding.options or finding.id in ("ascend-pairing", "cann-version"):
            return finding
        allowed = (option for option in finding.options if not any(map(self._breaks_set, option)))
        safe = [tuple(part for remedy in option for part in self._fitted(remedy)) for option in allowed]
        return finding.with_options(safe or [(Manual(say("ascend.cure.keep-set")),)])


POLICY = AscendPolicy
