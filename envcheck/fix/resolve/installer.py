"""What pip and uv are asked to do. Each uses the indexes set for either. Neither writes to the environment."""

from __future__ import annotations

import abc
import os
import pathlib
import re
from typing import Literal, Mapping, NamedTuple, Sequence

from envcheck.children import run_child
from envcheck.fix.resolve.installer_output import DISK_FULL, gist, is_build_failure, older_build_tools
from envcheck.fix.resolve.metadata_env import MetadataEnv
from envcheck.formats.files import write_lines
from envcheck.formats.installer_settings import Configured
from envcheck.model.errors import EnvcheckError, InputError
from envcheck.model.interpreter import IndexSettings
from envcheck.model.text import Text, say
from envcheck.plan.index_options import with_torch_index

# `wheels`: no source release. `pure`: one that builds quickly with no compiler. `mixed`: many of those two kinds.
# `quick`: one that compiles in minutes. `any`: whatever it takes.
Source = Literal["wheels", "pure", "mixed", "quick", "any"]

_TIMEOUT_SECONDS = {"wheels": 6 * 3600, "pure": 180, "mixed": 3600, "quick": 600, "any": 24 * 3600}
_NO_COMPILER = dict.fromkeys(("CC", "CXX", "FC", "CUDACXX", "CARGO", "RUSTC"), "false")
# These would send the installer's output elsewhere, or let it choose a CPU torch where no GPU is visible.
_NOT_INHERITED = ("PYTHONPATH", "PYTHONHOME", "PIP_TARGET", "PIP_PREFIX", "PIP_ROOT", "PIP_QUIET", "UV_TORCH_BACKEND")
_SETTINGS = {
    "PIP_USER": "0",
    "PIP_REQUIRE_VIRTUALENV": "0",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "PIP_NO_INPUT": "1",
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONIOENCODING": "utf-8",
    "NO_COLOR": "1",
}


class Refused(EnvcheckError):
    """This way of repairing a finding is closed. Another may be open."""

    def __init__(self, text: Text, output: str = "") -> None:
        super().__init__(text)
        # All that the installer printed, where it was the one to refuse.
        self.output = output


class Published(NamedTuple):
    """What the index says of a release; empty or zero where it does not."""

    date: str = ""
    size: int = 0


class Indexes(NamedTuple):
    """Where an installer is to look: the user's settings, and the index of one build of torch."""

    configured: Configured
    build: str = ""
    # What the files that the user named add.
    of_project: IndexSettings = IndexSettings()

    def added_to(self, settings: IndexSettings) -> IndexSettings:
        more = self.of_project
        settings = settings._replace(
            index=more.index or settings.index,
            extra_indexes=(*settings.extra_indexes, *more.extra_indexes),
            find_links=(*settings.find_links, *more.find_links),
            trusted_hosts=(*settings.trusted_hosts, *more.trusted_hosts),
            no_index=settings.no_index or more.no_index,
            best_match=settings.best_match or bool(more.extra_indexes),
        )
        parent, is_flat = self.configured.torch_index, self.configured.torch_index_is_flat
        return with_torch_index(settings, parent, is_flat, self.build) if self.build and parent else settings


def as_word(address: str) -> str:
    """Both installers split lists, and uv even one path, at spaces or commas."""
    return pathlib.Path(address).as_uri() if os.path.isabs(address) and re.search("[ ,]", address) else address


class Installer(abc.ABC):
    _folder: str | None = None
    # The variables that name constraints on a build's own tools. The last one constrains nothing but builds.
    _build_constraint_variables: tuple[str, ...] = ()
    can_read_dates = True
    # Whether each package can be given a last day of its own.
    has_days_by_package = False

    def __init__(
        self, python: str, environ: Mapping[str, str], program: str, scratch: str, added: IndexSettings
    ) -> None:
        self.python = python
        self._program = program
        self._scratch = scratch
        self._environ = {**{key: value for key, value in environ.items() if key not in _NOT_INHERITED}, **_SETTINGS}
        # What it is told beyond its own configuration.
        self._added = added
        # A constraint from `lend_torch`.
        self.lent_torch = ""

    def _run(self, command: Sequence[str], source: Source = "wheels", build_tools: Sequence[str] = ()) -> str:
        """Both streams. Raises Refused where the installer says no, and InputError where no request could succeed."""
        variables = {name: value for name, value in self._variables().items() if value}
        environ = {**self._environ, **variables}
        if build_tools:
            self._constrain(environ, self._build_constraint_variables, "build-tools.txt", build_tools)
        if source in ("pure", "mixed"):
            environ.update(_NO_COMPILER)
            # With no compiler, what is built cannot depend on which torch it saw.
            if self.lent_torch and "--no-build-isolation" not in command:
                self._constrain(environ, self._build_constraint_variables[-1:], "build-torch.txt", [self.lent_torch])
        outcome = run_child(command, _TIMEOUT_SECONDS[source], environ, self._folder)
        output = f"{outcome.stderr}\n{outcome.stdout}"
        if outcome.status == 0:
            return output
        output = self._in_full(output)
        full = next(filter(DISK_FULL.search, output.splitlines()), None)
        if full:
            raise InputError(say("fix.disk-full", cause=gist(full)))
        if older := [tool for tool in older_build_tools(output) if tool not in build_tools]:
            return self._run(command, source, [*build_tools, *older])
        # Where something was built, a failed request may be the build script's own.
        has_built = source != "wheels" and (source != "mixed" or is_build_failure(output))
        outage = "" if has_built or "--offline" in command else self._outage(output)
        if outage and self._do_without(outage):
            return self._run(command, source, build_tools)
        if outage:
            is_refusal = re.search(r"\b40[137] (Client Error|Unauthorized|Forbidden|Proxy)|HTTP error 40[137]", outage)
            raise InputError(say(f"fix.installer.{'no-access' if is_refusal else 'unreachable'}", cause=outage))
        if outcome.status is None:
            raise Refused(say("fix.installer.too-long"))
        raise Refused(say("fix.installer.refused", cause=gist(output)), output)

    def _constrain(self, environ: dict[str, str], variables: Sequence[str], file: str, lines: Sequence[str]) -> None:
        """Adds a file with these lines to those that the variables name."""
        path = os.path.join(self._scratch, file)
        write_lines(path, lines)
        environ.update({name: f"{environ.get(name, '')} {as_word(path)}".strip() for name in variables})

    @abc.abstractmethod
    def _variables(self) -> dict[str, str]:
        """The added settings. Not as options, which would show their credentials to everyone on the machine."""

    @abc.abstractmethod
    def _outage(self, output: str) -> str:
        """Why an index gave no answer; empty where the failure has another cause."""

    def _in_full(self, output: str) -> str:
        """With what it has reported elsewhere about its failure."""
        return output

    def _do_without(self, outage: str) -> bool:
        """Drop the address that is down, if it can be spared."""
        return False

    @abc.abstractmethod
    def resolve(self, metadata_env: MetadataEnv, arguments: Sequence[str], source: Source) -> dict[str, str]:
        """The releases that `install ARGUMENTS` would put into the metadata environment."""

    @abc.abstractmethod
    def unpack(self, prefix: str, arguments: Sequence[str], source: Source) -> None:
        """Install without dependencies under another prefix, with scripts that name the real interpreter."""

    @abc.abstractmethod
    def release(self, name: str, specifier: str, lowest: bool = False) -> str:
        """The highest or lowest final release in the range that has a wheel for the target; empty where none."""

    def published(self, name: str, version: str) -> Published:
        return Published()

    def published_all(self, versions: Mapping[str, str]) -> dict[str, Published]:
        """Those that the installer can tell of without a request for each."""
        return {}

    def release_day(self, name: str, version: str) -> str:
        """Empty where the index does not say."""
        return self.published(name, version).date

    def cutoff_options(self, day: str, own_days: Mapping[str, str]) -> list[str]:
        """The options that hide the releases after a day, but for those packages that have their own."""
        return self.no_later_than(max([day, *own_days.values()]))

    def options_to_find(self, versions: Mapping[str, str]) -> list[str]:
        """Those that lead straight to the wheels of these releases, where asking the index again would be slow."""
        return []

    def lacks_wheel(self, name: str, version: str) -> bool:
        """Whether a resolution has shown that this release has only its source."""
        return False

    def current_on(self, name: str, date: str) -> str:
        """The newest release on that day; empty where the installer cannot tell."""
        return ""

    def no_later_than(self, date: str) -> list[str]:
        """The options that hide the releases after that day."""
        return []
