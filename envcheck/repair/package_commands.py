"""The pip, uv and conda commands for a plan's package remedies, each through the installer that owns the package."""

from __future__ import annotations

import re
from typing import Collection, Sequence

from envcheck.formats.builds import cuda_of_build
from envcheck.formats.shell import command_line
from envcheck.formats.versions import exact_pin, is_valid_name, parse_specifier
from envcheck.matrix.releases import releases
from envcheck.model.remedy import Reinstall, Remedy, Remove, Require
from envcheck.model.text import Message, say
from envcheck.repair.choice import EXPENSIVE, moved_by
from envcheck.rules.facts import Facts

# The packages that PyTorch publishes once for each build.
BUILT_BY_PYTORCH = ("torch", "torchvision", "torchaudio", "xformers")
_BUILD = re.compile(r"cu\d{3}|cpu|xpu|rocm[\d.]+")


def uses_uv(facts: Facts) -> bool:
    """uv where it is at hand and made most of the environment, or where there is no pip."""
    if not facts.snapshot.installers.uv:
        return False
    installers = [distribution.installer for distribution in facts.installed.values()]
    return facts.lacks("pip") or installers.count("uv") > installers.count("pip")


def special_build(facts: Facts, name: str, version: str, build: str) -> str:
    """The build that must come from PyTorch's own index; empty where the main index serves that very build."""
    if name not in BUILT_BY_PYTORCH or not _BUILD.fullmatch(build):
        return ""
    if facts.snapshot.host.platform in ("win32", "darwin"):
        return "" if build == "cpu" else build
    release = releases(facts.matrices, name).get(version)
    if release and release.cuda:
        return "" if release.cuda == cuda_of_build(build) else build
    # Nothing is known about that release: stay with the source that the installed torch came from.
    torch = facts.installed.get("torch")
    return "" if torch and torch.build == build and not torch.local_version else build


def conda_install(facts: Facts, arguments: Sequence[str], verb: str = "install") -> str:
    snapshot = facts.snapshot
    if snapshot.origin != "live":
        return command_line(["conda", verb, "-y", *arguments])
    return command_line(
        [snapshot.installers.conda or "conda", verb, "-y", "-p", snapshot.interpreter.prefix, *arguments]
    )


class PackageCommands:
    def __init__(self, facts: Facts, remedies: Sequence[Remedy], keep: Collection[str] = ()) -> None:
        self.facts = facts
        self.commands: list[str] = []
        self.manual: list[Message] = []
        self._is_live = facts.snapshot.origin == "live"
        self._python = facts.snapshot.interpreter.executable if self._is_live else "python"
        self._uv = self._is_live and uses_uv(facts)
        self._staying = [name for name in (*EXPENSIVE, *keep) if name in facts.installed]
        self._staying = [name for name in self._staying if name not in moved_by(remedies)]

        own = [
            remedy for remedy in remedies if isinstance(remedy, (Require, Reinstall, Remove)) and self._is_ours(remedy)
        ]
        if own and facts.snapshot.interpreter.externally_managed:
            self.manual.append(say("plan.externally-managed", names=tuple(dict.fromkeys(r.name for r in own))))
            return
        if own and self._is_live and not self._uv and facts.lacks("pip"):
            self.commands.append(command_line([self._python, "-m", "ensurepip"]))
        removed = [remedy.name for remedy in own if isinstance(remedy, Remove)]
        if removed:
            self._pip("uninstall", [*([] if self._uv else ["-y"]), *removed])
        self._reinstall([remedy for remedy in own if isinstance(remedy, Reinstall)])
        self._require([remedy for remedy in own if isinstance(remedy, Require)])

    def _is_ours(self, remedy: Require | Reinstall | Remove) -> bool:
        """Whether pip or uv should do it. What another owner must do is written here."""
        # A name or range from a stranger's report must not become an option or an address.
        if not is_valid_name(remedy.name) or parse_specifier(self._specifier(remedy)) is None:
            return False
        if re.search(r"[^\w.,*+!<>=~-]", self._specifier(remedy)):
            return False
        found = self.facts.installed.get(remedy.name)
        if found is None:
            return True
        if found.installer == "conda" and is_valid_name(found.conda_name or found.name):
            self.commands.append(self._conda(remedy, found.conda_name or found.name))
            return False
        # pip's copy goes in front of the OS's, which stays; it cannot take the OS's away.
        if found.installer == "os" and not isinstance(remedy, Require):
            self.manual.append(say("plan.os-owned", name=remedy.name))
            return False
        from_elsewhere = found.source or found.is_egg or (found.local_version and remedy.name not in BUILT_BY_PYTORCH)
        if isinstance(remedy, Reinstall) and from_elsewhere and not remedy.from_source:
            self.manual.append(say("plan.own-source", name=found.name, source=found.source or found.version))
            return False
        return True

    def _specifier(self, remedy: Require | Reinstall | Remove) -> str:
        if isinstance(remedy, Reinstall):
            version = (remedy.version or self.facts.version(remedy.name)).partition("+")[0]
            return "==" + version if version else ""
        return remedy.specifier if isinstance(remedy, Require) else ""

    def _conda(self, remedy: Require | Reinstall | Remove, name: str) -> str:
        if isinstance(remedy, Remove):
            return conda_install(self.facts, ["--force", name], verb="remove")
        flags = ["--force-reinstall"] if isinstance(remedy, Reinstall) else []
        return conda_install(self.facts, [*flags, name + self._specifier(remedy)])

    def _pip(self, verb: str, arguments: Sequence[str]) -> None:
        words = ["uv", "pip", verb, "--python", self._python] if self._uv else [self._python, "-m", "pip", verb]
        self.commands.append(command_line([*words, *arguments]))

    def _install(self, requirements: Sequence[Require], flags: Sequence[str] = (), guards: Sequence[str] = ()) -> None:
        words, build = [], ""
        for item in requirements:
            version = exact_pin(item.specifier).partition("+")[0]
            special = special_build(self.facts, item.name, version, item.build)
            build = build or special
            # Without the local version, pip takes the installed build of the same release as good enough.
            names_build = special and version and item.name != "xformers"
            words.append(f"{item.name}=={version}+{special}" if names_build else item.name + item.specifier)
        words += guards
        index = self.facts.snapshot.installers.torch_index if self._is_live else ""
        if not build:
            self._pip("install", [*flags, *words])
        elif index:
            self._pip("install", [*flags, *words, "--extra-index-url", f"{index}/{build}"])
        else:
            self._install_through_uv([*flags, *words, "--torch-backend", build])

    def _install_through_uv(self, arguments: Sequence[str]) -> None:
        """No index for torch's builds is configured, and uv knows where PyTorch publishes each."""
        if self._is_live and self.facts.snapshot.installers.uv:
            self.commands.append(command_line(["uv", "pip", "install", "--python", self._python, *arguments]))
        else:
            self.commands.append(command_line([self._python, "-m", "pip", "install", "uv"]))
            self.commands.append(command_line([self._python, "-m", "uv", "pip", "install", *arguments]))
        self.manual.append(say("plan.torch-index"))

    def _reinstall(self, remedies: Sequence[Reinstall]) -> None:
        flags = ["--force-reinstall", "--no-deps"]
        wheels = []
        for remedy in remedies:
            found = self.facts.installed.get(remedy.name)
            item = Require(remedy.name, self._specifier(remedy), found.build if found else "")
            if remedy.from_source:
                source_flags = ["--no-cache-dir", "--no-build-isolation", "--no-binary", remedy.name]
                self._pip("install", [*flags, *source_flags, item.name + item.specifier])
            else:
                wheels.append(item)
        if wheels:
            self._install(wheels, flags)

    def _require(self, remedies: Sequence[Require]) -> None:
        if not remedies:
            return
        # Left unnamed, torch is the installer's to move. An exact release was chosen to suit it already.
        may_pull = any(not exact_pin(item.specifier) and self._may_need_staying(item.name) for item in remedies)
        guards = [f"{name}=={self.facts.version(name)}" for name in self._staying] if may_pull else []
        guards = [guard for guard in dict.fromkeys(guards) if re.fullmatch(r"\w[\w.-]*==[\w.+!]+", guard)]
        self._install(remedies, guards=guards)

    def _may_need_staying(self, name: str) -> bool:
        found = self.facts.installed.get(name)
        if found is None or found.kind == "listed":
            return not self.facts.needs_on(name) or name.startswith("torch")
        return any(line.lower().startswith(tuple(self._staying)) for line in found.requires if "extra" not in line)
