"""The packages that a text names with their versions: lists, banners, installers' output and paths."""

from __future__ import annotations

import re
from typing import Iterator

from envcheck.explainer.log.machine import agreed
from envcheck.formats.builds import cuda_of_build, split_local_version
from envcheck.formats.freeze import as_plain_rows
from envcheck.formats.versions import is_valid_name, normalise_name
from envcheck.knowledge.names import well_known
from envcheck.knowledge.packages import name_list, name_map
from envcheck.knowledge.store import Matrices
from envcheck.model.distribution import Distribution

NAME = r"[A-Za-z][A-Za-z0-9_.-]{0,60}"
VERSION = r"\d{1,8}(?:\.\d{1,8}){1,4}(?:[.-]?(?:a|b|rc|post|dev)\d{0,14}){0,3}(?:\+[A-Za-z0-9](?:[\w.]{0,60}\w)?)?"
_WORD_START = r"(?<![\w./\\=<>-])"


_PAIR = re.compile(rf"{_WORD_START}({NAME})(?: ?==? ?|: ?| )v?({VERSION})(?![\w.+*-])")
_CONDA_BUILD = r"pypi_0|(?:py|h[0-9a-f]{7}|cuda|cpu)[\w.]{0,60}_\w{1,12}"
_CONDA_ROW = re.compile(rf"{_WORD_START}({NAME}) ({VERSION}) ({_CONDA_BUILD})(?!\S)")
_LABELLED = re.compile(
    rf"{_WORD_START}[`*]{{0,2}}({NAME})[`*]{{0,2}}(?: ?(?:[Vv]ersion|版本)(?: \(GPU\?\))?|\.__version__)"
    rf" ?[:=]? ?v?({VERSION})"
)
_SHOWN = re.compile(rf"\bName: ({NAME})\sVersion: ({VERSION})")
_REPORTED = (
    ("but you have", re.compile(rf"but you have ({NAME}) ({VERSION})")),
    ("but you have", re.compile(rf"{_WORD_START}({NAME}) ({VERSION}) (?:requires|has requirement) ")),
    ("but found", re.compile(rf"but found ({NAME})==({VERSION})")),
    ("already satisfied", re.compile(rf"already satisfied: ({NAME})\S{{0,80}} in [^\n]{{1,600}}? \(({VERSION})\)")),
    ("/ (", re.compile(rf"-packages/ \(({NAME}) ({VERSION})")),
    (".dist-info", re.compile(rf"-packages[/\\]([A-Za-z][\w.]{{0,60}})-({VERSION})\.dist-info")),
)
_BANNERS = (
    ("vllm", "LLM engine (v", re.compile(rf"LLM engine \(v({VERSION})")),
    ("vllm", "API server version", re.compile(rf"vLLM API server version:? ({VERSION})")),
    ("vllm-ascend", "vLLM Ascend Version", re.compile(rf"vLLM Ascend Version ?: ({VERSION})")),
    ("torch", "(you have", re.compile(rf"PyTorch \S{{1,40}} with CUDA \S{{1,10}} \(you have ({VERSION})")),
    ("xformers", "xFormers was built", re.compile(rf"\bxFormers ({VERSION})")),
    ("numpy", "cannot be run in", re.compile(rf"cannot be run in\sNumPy ({VERSION})")),
    ("torch", "Torch: ", re.compile(rf"\bTorch: ({VERSION})\. CUDA")),
    ("transformers", "Unsloth", re.compile(rf"patching\. Transformers(?::| =) ({VERSION})")),
)
_EGG = re.compile(rf"(?<=[/\\])([A-Za-z][\w.]{{0,60}})-({VERSION})-py\d\.\d{{1,2}}[\w.-]{{0,40}}\.egg\b")
_INSTALLED = re.compile(rf"Successfully installed((?: {NAME}-{VERSION}){{1,500}})")
# What follows these is asked for or gone, not installed.
_WISH = re.compile(
    r"(?:install|[Rr]equires?|[Rr]equested|depends on|Collecting|satisfied:|requirement|[Uu]ninstall\w{0,3}"
    r"|installation:|(?:up|down)grad\w{1,3}(?: to)?|built for:|安装|[降升]级到?)"
    r"(?: --?[\w-]{1,30}){0,4}[ \n]?[\"']?$"
)


def _listed(matrices: Matrices, name: str, version: str) -> Distribution:
    name = normalise_name(name)
    return Distribution(name_map(matrices, "other-names").get(name, name), version)


def _is_whole(version: str) -> bool:
    """People write `torch 2.1` for any 2.1.x."""
    return version.partition("+")[0].count(".") > 1


def _runs(text: str) -> Iterator[list[re.Match[str]]]:
    """Names with versions that follow one another, on lines of their own or not."""
    run: list[re.Match[str]] = []
    for pair in _PAIR.finditer(text):
        between = text[run[-1].end() : pair.start()] if run and pair.start() - run[-1].end() < 12 else "far apart"
        if run and between.strip(" \n,;-*+") not in ("", "[pip3]", "[pip]"):
            yield run
            run = []
        run.append(pair)
    if run:
        yield run


def _from_lists(matrices: Matrices, text: str) -> Iterator[Distribution]:
    for run in _runs(text):
        before = text[max(0, run[0].start() - 120) : run[0].start()]
        if _WISH.search(before):
            continue
        line_start = before.rpartition("\n")[2]
        after = text[run[-1].end() : run[-1].end() + 2]
        alone = (line_start in ("", "- ", "* ", "+ ", "[pip3] ", "[pip] ") and after[:1] in ("", "\n")) or after == " /"
        for pair in run:
            found = _listed(matrices, pair[1], pair[2])
            # uv prints what it took away as `- name==version`.
            removed = text.endswith("- ", 0, pair.start()) and f"\n+ {pair[1]}==" in text[pair.end() : pair.end() + 200]
            is_pinned = "==" in pair.group()
            if removed or not (
                len(run) > 3 or _is_whole(found.version) or (is_pinned and found.name not in well_known(matrices))
            ):
                continue
            if (
                len(run) > 2
                or (found.name in well_known(matrices) and (alone or len(run) > 1))
                or (alone and is_pinned)
            ):
                yield found


def _from_conda(matrices: Matrices, text: str) -> Iterator[Distribution]:
    for name, version, build in _CONDA_ROW.findall(text):
        found = _listed(matrices, name, version)
        if build != "pypi_0":
            cuda = re.search(r"cu(?:da)?(\d\d)\.?(\d)", build)
            tag = f"cu{cuda[1]}{cuda[2]}" if cuda else "cpu" if "cpu" in build else ""
            found = found._replace(installer="conda", conda_name=name, build=tag * found.name.startswith("torch"))
        yield found


def _from_reports(matrices: Matrices, text: str) -> Iterator[Distribution]:
    for mark, pattern in _REPORTED:
        if mark in text:
            yield from (_listed(matrices, name, version) for name, version in pattern.findall(text))
    for name, mark, pattern in _BANNERS:
        if mark in text:
            yield from (Distribution(name, version) for version in pattern.findall(text))
    for match in _LABELLED.finditer(text):
        found = _listed(matrices, match[1], match[2])
        is_demand = re.search(
            r"(?:[Rr]equire|[Nn]eed|[Mm]inimum|[Ee]xpect)\w{0,2} $", text[max(0, match.start() - 14) : match.start()]
        )
        if found.name in well_known(matrices) and _is_whole(found.version) and not is_demand:
            yield found


def _from_installs(matrices: Matrices, text: str) -> Iterator[Distribution]:
    for words in _INSTALLED.findall(text):
        yield from (
            _listed(matrices, *word.rsplit("-", 1)) for word in words.split() if word.rsplit("-", 1)[-1][0].isdigit()
        )


def _merged(sightings: list[Distribution]) -> Distribution:
    """A thread may quote several environments. Where they disagree, the version is not known."""
    if len({found.public_version for found in sightings}) > 1:
        return Distribution(sightings[0].name)
    merged = sightings[0]
    versions = {found.version for found in sightings if found.local_version}
    build, torch = split_local_version(next(iter(versions)).partition("+")[2]) if len(versions) == 1 else ("", "")
    build = build or merged.build
    return merged._replace(
        version=versions.pop() if len(versions) == 1 else merged.public_version,
        build=build,
        cuda=cuda_of_build(build),
        built_for_torch=torch,
    )


def _with_stated_build(torch: Distribution, text: str) -> Distribution:
    """As collect_env gives it."""
    if cuda := agreed(re.findall(r"CUDA used to build PyTorch ?: (\d{1,2}\.\d)", text)):
        return torch._replace(build="cu" + cuda.replace(".", ""), cuda=cuda)
    rocm = agreed(re.findall(r"ROCM used to build PyTorch ?: (\d{1,2}\.\d{1,2})", text))
    return torch._replace(build="rocm" + rocm) if rocm else torch


def find_distributions(matrices: Matrices, text: str) -> tuple[Distribution, ...]:
    """A well-known name is recognised even alone on a line, or in a sentence that calls a number its version."""
    text = as_plain_rows(text)
    eggs = (_listed(matrices, name, version)._replace(kind="egg") for name, version in _EGG.findall(text))
    shown = (_listed(matrices, name, version) for name, version in _SHOWN.findall(text))
    sightings: dict[str, list[Distribution]] = {}
    for found in (
        *eggs,
        *_from_conda(matrices, text),
        *shown,
        *_from_lists(matrices, text),
        *_from_reports(matrices, text),
    ):
        sightings.setdefault(found.name, []).append(found)
    # What an installer has just put in replaces whatever it found there.
    sightings.update({found.name: [found] for found in _from_installs(matrices, text)})
    found_all = {name: _merged(seen) for name, seen in sightings.items() if is_valid_name(name)}
    if "torch" in found_all and not found_all["torch"].build:
        found_all["torch"] = _with_stated_build(found_all["torch"], text)
    return tuple(found for name, found in sorted(found_all.items()) if name not in name_list(matrices, "not-packages"))
