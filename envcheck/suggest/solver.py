"""Finds the newest releases that suit the machine, the user's ranges and each other."""

from __future__ import annotations

from typing import Dict, Iterator, Mapping, NamedTuple, Union

from envcheck.formats.versions import exact_pin, in_range, numbers
from envcheck.knowledge.breaks import ranged
from envcheck.knowledge.builds import TORCH_COMPANIONS, Build, Prebuilt, builds, prebuilt_wheels
from envcheck.knowledge.installs import install_rows
from envcheck.knowledge.packages import name_list
from envcheck.knowledge.releases import release, releases
from envcheck.knowledge.runnable import (
    Choice,
    Machine,
    build_obstacle,
    outruns_driver,
    release_obstacle,
    runnable_releases,
)
from envcheck.knowledge.store import Matrices
from envcheck.rules.binaries.torch_stack import companion_build
from envcheck.rules.packages.upper_bounds import breaches
from envcheck.suggest.wishes import Wish

Stack = Dict[str, Choice]


class Reach(NamedTuple):
    """How far beyond the main index's current wheels the search may go."""

    torch_index: bool = False
    variants: bool = False
    compiling: bool = False
    caveats: bool = False
    obsolete: bool = False


class Refusal(NamedTuple):
    """Why a release is not taken. `kind` names a message, and `name` is the package that the obstacle is in."""

    kind: str
    name: str
    needs: str = ""
    other: str = ""


StackOrRefusal = Union[Stack, Refusal]


class Solver:
    def __init__(self, matrices: Matrices, machine: Machine, wishes: Mapping[str, Wish], reach: Reach) -> None:
        self.matrices, self.machine, self.wishes, self.reach = matrices, machine, wishes, reach
        self.engines = name_list(matrices, "engines")
        self.asked = sorted((name for name in wishes if releases(matrices, name)), key=self._search_order)
        if self.asked[0] not in self.engines and any(map(self._needs_torch, self.asked)):
            self.asked = sorted({"torch", *self.asked}, key=self._search_order)
        self.leader = self.asked[0]

    def _search_order(self, name: str) -> tuple[int, str]:
        first, last = name_list(self.matrices, "chosen-first"), name_list(self.matrices, "chosen-last")
        return first.index(name) if name in first else len(first) + (name in last), name

    def _needs_torch(self, name: str) -> bool:
        return name == "flash-attn" or "torch" in list(releases(self.matrices, name).values())[-1].pins

    def _wish(self, name: str) -> Wish:
        return self.wishes.get(name, Wish(name))

    def in_wished_range(self, name: str) -> list[str]:
        """Newest first."""
        table = releases(self.matrices, name)
        return [v for v in reversed(list(table)) if in_range(v, self._wish(name).specifier) and not table[v].yanked]

    def solve(self) -> tuple[Stack | None, dict[str, Refusal]]:
        """The stack, if there is one, and why each newer release of the leading package was passed over."""
        refusals: dict[str, Refusal] = {}
        for version in self.in_wished_range(self.leader):
            outcome = self._with_release({}, self.leader, version)
            if not isinstance(outcome, Refusal):
                return outcome, refusals
            refusals[version] = outcome
        return None, refusals

    def why_not(self, stack: Stack, name: str, version: str) -> Refusal | None:
        """What speaks against this release, beside the packages that were chosen before it."""
        earlier = {
            other: choice for other, choice in stack.items() if self._search_order(other) < self._search_order(name)
        }
        outcome = self._with_release(earlier, name, version)
        return outcome if isinstance(outcome, Refusal) else None

    def _prebuilt(self, name: str, version: str) -> Prebuilt | None:
        """The ready wheels that the search has to keep to."""
        return None if self.reach.compiling else prebuilt_wheels(self.matrices, name, version)

    def _pins(self, name: str, version: str) -> Mapping[str, str]:
        pins = releases(self.matrices, name)[version].pins
        prebuilt = self._prebuilt(name, version)
        return {**pins, "torch": prebuilt.torch} if prebuilt else pins

    def _with_release(self, stack: Stack, name: str, version: str) -> StackOrRefusal:
        refusal = self._clash(stack, name, version) or self._unfit(name, version)
        if refusal:
            return refusal
        refusals = []
        for build in self._builds(stack, name, version):
            refusal = self._unfit_build(stack, name, version, build) or self._unwise(name, Choice(version, build))
            outcome = refusal or self._complete({**stack, name: Choice(version, build)})
            if not isinstance(outcome, Refusal):
                return outcome
            refusals.append(outcome)
        return refusals[0] if refusals else Refusal("no-build", name, self._wanted_build(stack, name))

    def _complete(self, stack: Stack) -> StackOrRefusal:
        """Add the next package: one that was asked for, or torch or a companion that a chosen release requires."""
        required = {other for name, choice in stack.items() for other in self._pins(name, choice.version)}
        pending = {*self.asked, *(required & {"torch", *TORCH_COMPANIONS})} - set(stack)
        if not pending:
            return stack
        name = min(pending, key=self._search_order)
        refusal = None
        for version in self._candidates(stack, name):
            outcome = self._with_release(stack, name, version)
            if not isinstance(outcome, Refusal):
                return outcome
            # That a release is for another torch says less than why the right one was refused.
            if refusal is None or refusal.kind == "for-another":
                refusal = outcome
            # Another release of this one will not help a later package that it has no hold on.
            if outcome.name != name and name != "torch" and outcome.other != name:
                return outcome
        return refusal or self._pinned_away(stack, name)

    def _pins_on(self, stack: Stack, name: str) -> Iterator[tuple[str, str]]:
        for other, choice in stack.items():
            pin = self._pins(other, choice.version).get(name)
            if pin:
                yield other, pin

    def _candidates(self, stack: Stack, name: str) -> list[str]:
        """Newest first, except that a release known to break the stack comes last."""
        pins = [pin for _, pin in self._pins_on(stack, name)]
        versions = [v for v in self.in_wished_range(name) if all(in_range(v, pin) for pin in pins)]
        chosen = {other: choice.version for other, choice in stack.items()}
        breached = breaches(self.matrices, chosen, name, versions)
        return sorted(versions, key=breached.__contains__)

    def _pinned_away(self, stack: Stack, name: str) -> Refusal:
        other, pin = next(self._pins_on(stack, name), (name, ""))
        return Refusal("requires", other, name + pin, name)

    def _clash(self, stack: Stack, name: str, version: str) -> Refusal | None:
        for other, pin in self._pins_on(stack, name):
            if not in_range(version, pin):
                return Refusal("held", name, name + pin, other)
        for row in install_rows(self.matrices, name, version):
            for other, pin, *_ in map(ranged, row.beside):
                if other in stack and not in_range(stack[other].version, pin):
                    return Refusal("for-another", name, f"{other} {stack[other].version}", other)
        for other, pin in self._pins(name, version).items():
            if other in stack:
                is_met = in_range(stack[other].version, pin)
            else:
                is_met = other not in self.asked or any(in_range(v, pin) for v in self.in_wished_range(other))
            if not is_met and other in stack and other in releases(self.matrices, name)[version].pins:
                return Refusal("for-another", name, f"{other} {stack[other].version}", other)
            if not is_met:
                is_prebuilt = other not in releases(self.matrices, name)[version].pins
                return Refusal("prebuilt" if is_prebuilt else "requires", name, other + pin, other)
        return None

    def _unfit(self, name: str, version: str) -> Refusal | None:
        known = releases(self.matrices, name)[version]
        obstacle = release_obstacle(known, self.machine)
        if obstacle:
            return Refusal(obstacle.kind, name, obstacle.needs)
        prebuilt = self._prebuilt(name, version)
        if known.source_only and not self.reach.compiling and not (prebuilt and self.machine.processor == "x86_64"):
            return Refusal("source-only", name)
        if prebuilt and not prebuilt.serves_python(self.machine.python):
            return Refusal("prebuilt", name, f"Python{prebuilt.python}")
        for row in install_rows(self.matrices, name, version):
            if self.machine.glibc and numbers(self.machine.glibc) < numbers(row.glibc):
                return Refusal("glibc", name, row.glibc)
        return self._without_dependency(name, version)

    def _unwise(self, name: str, choice: Choice) -> Refusal | None:
        """It would install, but nobody who did not ask for it would want it."""
        if name == "vllm" and outruns_driver(choice.build.cuda, self.machine) and not self.reach.caveats:
            return Refusal("ptx", name, choice.build.cuda)
        for row in install_rows(self.matrices, name, choice.version):
            if row.caveat and not (self.reach.caveats and self._wish(name).specifier):
                return Refusal("caveat", name)
            if row.obsolete and name == self.leader and not (self.reach.obsolete or self._has_ranges()):
                return Refusal("obsolete", name)
        return None

    def _has_ranges(self) -> bool:
        return any(
            self._wish(name).specifier for name in self.asked if name in (*self.engines, "torch", *TORCH_COMPANIONS)
        )

    def _without_dependency(self, name: str, version: str) -> Refusal | None:
        """transformers, say, has no release in the required range for this Python."""
        for other, pin in releases(self.matrices, name)[version].pins.items():
            if other in ("torch", "triton", *TORCH_COMPANIONS):
                continue
            accepted = [known for v, known in releases(self.matrices, other).items() if in_range(v, pin)]
            if accepted and not any(runnable_releases(self.matrices, other, self.machine, pin)):
                obstacle = release_obstacle(accepted[0], self.machine)
                return Refusal(obstacle.kind, other, obstacle.needs) if obstacle else None
        return None

    def _wanted_build(self, stack: Stack, name: str) -> str:
        """The tag that the user named for this package, or for torch's family, or that the chosen torch has."""
        if name in TORCH_COMPANIONS:
            return stack["torch"].build.tag
        family = ("torch", *TORCH_COMPANIONS) if name == "torch" else (name,)
        return next(filter(None, (self._wish(member).build for member in family)), "")

    def _builds(self, stack: Stack, name: str, version: str) -> list[Build]:
        wanted = self._wanted_build(stack, name)
        if name in TORCH_COMPANIONS:
            default_only = stack["torch"].build.is_default and not self.reach.torch_index
            build = companion_build(self.matrices, name, version, wanted, default_only)
            return [build] if build else []
        known = builds(self.matrices, name, version, self.machine.processor)
        if wanted:
            return [build for build in known if build.tag == wanted]
        may_leave_index = self.reach.torch_index if name == "torch" else self.reach.variants
        return [build for build in known if build.is_default or (build.cuda and may_leave_index)]

    def _unfit_build(self, stack: Stack, name: str, version: str, build: Build) -> Refusal | None:
        if name == "sglang":
            build = build._replace(cuda=self._cuda_of_engine(name, Choice(version, build)))
        obstacle = build_obstacle(build, self.machine) if build.cuda or not build.tag else None
        if obstacle:
            return Refusal(obstacle.kind, name, obstacle.needs)
        prebuilt = self._prebuilt(name, version)
        if prebuilt and "torch" in stack and not prebuilt.serves_cuda(stack["torch"].build.cuda):
            return Refusal("prebuilt", name, "CUDA " + "/".join(map(str, prebuilt.cuda)), "torch")
        cuda = numbers(build.cuda)[:1]
        for other, choice in stack.items():
            theirs = self._cuda_of_engine(other, choice) if other in self.engines else choice.build.cuda
            # One process loads one CUDA runtime, and an engine needs a torch that has one.
            if theirs and (cuda or name == "torch") and cuda != numbers(theirs)[:1]:
                return Refusal("other-cuda", name, build.cuda or build.tag, other)
        return None

    def _cuda_of_engine(self, name: str, choice: Choice) -> str:
        """Where no row says, it is built for the default build of the torch that it pins."""
        torch = release(self.matrices, "torch", exact_pin(self._pins(name, choice.version).get("torch", "")))
        return choice.build.cuda or (torch.cuda if torch else "")
