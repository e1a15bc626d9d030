"""The whole output of `pip freeze` or `pip list`, which unlike a log says what is not installed."""

from __future__ import annotations

import re

from envcheck.formats.builds import cuda_of_build, split_local_version
from envcheck.formats.versions import normalise_name
from envcheck.model.distribution import Distribution

_NAME = r"(?P<name>[A-Za-z0-9][\w.-]{0,100})"
_LINES = tuple(
    re.compile(pattern)
    for pattern in (
        rf"{_NAME}(?: *===? *| +)(?P<version>\d[\w.+!-]{{0,100}})(?: *[;#].*| +[/\d].*)?",
        rf"{_NAME} @ \S+",
        rf"-e \S+#egg={_NAME}\S*",
        rf"# Editable .*\({_NAME}==(?P<version>[\w.+!-]+)\)",
    )
)
_SURROUNDINGS = re.compile(r"|[#`].*|-e .*|Package +Version.*|-[- ]+|(?:WARNING|DEPRECATION|\[notice\]|Using Python).*")
_PROMPT = re.compile(r"\bpip3? (?:freeze|list)")


def parse_freeze(text: str) -> tuple[Distribution, ...] | None:
    """None for text that has anything else in it, or that a prompt shows to be filtered."""
    found: dict[str, Distribution] = {}
    for line in map(str.strip, text.splitlines()):
        match = next(filter(None, (pattern.fullmatch(line) for pattern in _LINES)), None)
        if match:
            name, version = normalise_name(match["name"]), match.groupdict().get("version") or ""
            build, torch = split_local_version(version.partition("+")[2])
            found[name] = Distribution(name, version, build=build, cuda=cuda_of_build(build), built_for_torch=torch)
        elif not (_SURROUNDINGS.fullmatch(line) or (_PROMPT.search(line) and "|" not in line)):
            return None
    return tuple(found.values()) or None
