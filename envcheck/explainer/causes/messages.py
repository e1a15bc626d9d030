"""Errors that state their own cure in free words: a version bound, a request to upgrade, two versions that differ."""

from __future__ import annotations

import itertools
import re
from typing import Iterator, NamedTuple

from envcheck.explainer.causes.demands import refusal, states_a_range
from envcheck.explainer.causes.no_release import needs_python
from envcheck.explainer.causes.owners import described, import_proof, owners_of
from envcheck.explainer.causes.reading import Hit, hit_at, hits
from envcheck.explainer.causes.stated_bounds import VERSION, package_called, stated_bound
from envcheck.explainer.causes.stated_steps import stated_step
from envcheck.formats.versions import normalise_name
from envcheck.model.finding import Finding
from envcheck.model.remedy import Remedy, Require
from envcheck.model.text import say
from envcheck.rules.facts import Facts
from envcheck.rules.registry import rule

_DEMANDS = re.compile(
    r"(?i)requir|\bneed|\bmust\b|please|should|expect|\binstall\b|upgrade|update|downgrade|only (?:support|work|avail)"
    r"|too old|not installed|moved to|supported|tested (?:with|on)|需要|要求|请|升级|降级"
)
_NAME = r"[\"']?(?P<name>[A-Za-z][A-Za-z0-9_-]{0,40}[A-Za-z0-9])(?P<extra>\[[\w,-]{1,40}\])?"
_YOUR = r"(?:(?:your|the|a newer|a more recent|the latest|latest|version|of|to|local|Python|package) ){0,6}"
_REQUESTS = tuple(
    (re.compile(pattern, re.I), kind)
    for pattern, kind in (
        (rf"(?:please|try|run) (?:pip )?uninstall(?:ing)? (?:-y )?{_YOUR}{_NAME}", "uninstall"),
        (rf"\bdowngrad(?:e|ing) {_YOUR}{_NAME}", "downgrade"),
        (rf"\bre-?install(?:ing)? {_YOUR}{_NAME}", "reinstall"),
        (rf"pip3? install (?:--[\w-]{{1,30}} )*(?:-U|--upgrade) (?:--[\w-]{{1,30}} )*{_NAME}", "upgrade"),
        (rf"pip3? install {_NAME}[\"']? (?:-U|--upgrade)\b", "upgrade"),
        (rf"(?:please|try|to|consider|should|must|[.,]) (?:upgrad|updat)(?:e|ing) {_YOUR}{_NAME}", "upgrade"),
        (rf"(?:newer|more recent|latest) (?:version|release) of {_YOUR}{_NAME}", "upgrade"),
        (rf"(?:requires|needs|install) a (?:newer|more recent) {_NAME}", "upgrade"),
        (
            rf"(?<![\w-]){_NAME} (?:version )?(?:\(?[\d.]{{3,12}}\)? )?is (?:too old|outdated)",
            "upgrade",
        ),
        (rf"(?:升级|更新)(?:一下|您的|你的)? ?{_NAME}", "upgrade"),
        (rf"pip3? install (?:--?[\w-]{{1,30}} )*{_NAME}(?![\w+:/.]{{2}})", "install"),
        (rf"(?:please|must|need to|should) install {_YOUR}{_NAME}", "install"),
        (rf"(?<![\w-]){_NAME}[\"']? (?:(?:package|library|module) )?(?:is |was )?not installed", "install"),
        (rf"(?<![\w-]){_NAME}[\"']? (?:(?:package|library|module) is required|must be installed)", "install"),
        (rf"ImportError: {_NAME}[\"']? is required", "install"),
        (rf"(?:requires|needs) the {_NAME}[\"']? (?:package|library|module)", "install"),
        (rf"安装 ?{_NAME}", "install"),
    )
)
_DIFFERS = re.compile(
    r"(?i)mismatch|(?:not|n't) match|different versions?|versions? differ|inconsistent|版本不一致|版本不匹配"
)
_LABELLED_VERSION = re.compile(
    rf"(?<![\w-])([A-Za-z][\w-]{{1,30}}?)(?:[ _][Vv]ersion)?(?: ?[:=]{{1,2}} ?| \(?){VERSION}"
)
# A program that catches an exception prints its message on a line such as these.
_ERROR_LINE = r"ERROR|Error\b|error:|[Ff]ailed to|Cannot import"
# These also stand in mere suggestions, so they count only among a log's last lines.
_LAST_WORDS = (
    r"is required|required.{0,60} is not installed|[Pp]lease (?:install|upgrade|update)|请安装|请先安装|请升级"
)
# The command that failed is no request to run it.
_QUOTES_A_COMMAND = re.compile(
    r"did not complete successfully|returned (?:a )?non-zero|executor failed running|^Command: "
)
_OPTIONAL = re.compile(r"(?i)fall(?:ing|s)? ?back|optional|for (?:better|faster)|speed|recommend|if you (?:want|need)")
# After any other first line, what follows may as well be the user's own words, or a list of packages.
_GOES_ON = re.compile(r"(?i)(?:Import|NotFound|Dependenc\w{1,3})Error|:$|install|version|upgrade|validation error")
_LINES_BELOW = re.compile(r"(?:\n(?!Traceback|File \"|During handling|The above|WARN|INFO|\[|\w+Error\b).{1,300}){0,6}")
STATED_CURE = "log-stated-cure"
_MOST_MESSAGES = 12
_LAST_LINES = 3
_NEAR = 70


class _ErrorText(NamedTuple):
    hit: Hit
    # Without backticks.
    text: str


def _messages(facts: Facts) -> Iterator[_ErrorText]:
    """Those of the exceptions, each with the lines below it, and the error lines that no exception follows."""
    log = facts.snapshot.log
    raised = list({failure.message: failure for failure in log.failures if failure.kind}.values())[-_MOST_MESSAGES:]
    spans = [(failure.head, failure.end) for failure in raised]
    last = max((failure.end for failure in raised), default=-1)
    ending = len(log.text.rsplit("\n", _LAST_LINES)[0]) if log.text.count("\n") >= _LAST_LINES else 0
    closing = (hit for hit in hits(facts, _LAST_WORDS) if hit.offset >= ending and not _OPTIONAL.search(hit.line))
    lines = (hit.offset for hit in (*hits(facts, _ERROR_LINE), *closing) if hit.offset > last and not hit.is_quiet)
    starts = dict.fromkeys(max(log.text.rfind("\n", 0, offset) + 1, offset - 300) for offset in lines)
    for start in itertools.islice(starts, _MOST_MESSAGES):
        spans.append((start, start + len(log.text[start : start + 600].partition("\n")[0])))
    for start, end in spans:
        below = _LINES_BELOW.match(log.text, end) if _GOES_ON.search(log.text, start, end) else None
        text = log.text[start : below.end() if below else end].replace("`", "")
        hit = hit_at(log, start, min(end, start + 100))
        if not hit.is_quiet:
            # A line that ends in a colon, or in the middle of a sentence, goes on below.
            yield _ErrorText(hit, re.sub(r"(?<=[:,])\n|(?<=[a-z])\n(?=[a-z]+ [A-Za-z])", " ", text))


def _requested(facts: Facts, message: _ErrorText, match: re.Match[str], kind: str) -> Finding | None:
    name, extra = package_called(facts, match["name"]), match["extra"] or ""
    is_command = match.group().startswith("pip") and match["name"].lower() not in ("requirements", "git")
    shown = name or (normalise_name(match["name"]) if is_command else "")
    if shown in ("", "python", "pip"):
        return None
    remedies: tuple[Remedy, ...] = ()
    if kind == "install" and name and not extra and not facts.has(name):
        remedies = (Require(name),)
    elif kind == "upgrade" and facts.version(name):
        remedies = (Require(name, ">" + facts.installed[name].public_version),)
    if kind == "install" and not name:
        kind = "install-unknown"
    elif kind == "install" and extra:
        kind = "install-extra"
    return Finding(
        # A message guesses at its own cause.
        "warning",
        (shown, *owners_of(facts, message.hit.frames)[:1]),
        say(f"demands.asks-to-{kind}", name=shown, package=described(facts, shown), extra=extra),
        remedies=remedies,
        quote=message.hit.quoted_as("general", order=1),
        explains=True,
        proof=import_proof(facts, message.hit.frames),
    )


def _differing(facts: Facts, message: _ErrorText) -> Finding | None:
    versions: dict[str, dict[str, None]] = {}
    for label, version in _LABELLED_VERSION.findall(message.text):
        versions.setdefault(package_called(facts, label), {})[version] = None
    differing = {name: tuple(seen) for name, seen in versions.items() if name and len(seen) > 1}
    if not differing:
        return None
    evidence = tuple(
        say("demands.two-versions", name=name, one=seen[0], other=seen[1]) for name, seen in differing.items()
    )
    packages = (*(name for name in differing if name != "python"), *owners_of(facts, message.hit.frames)[:1])
    wording = say("demands.versions-differ", names=tuple(differing))
    return Finding("error", packages, wording, evidence, quote=message.hit.quote, explains=True)


def _finding(facts: Facts, message: _ErrorText) -> Finding | None:
    hit, text = message
    if _DIFFERS.search(text) and (finding := _differing(facts, message)):
        return finding
    demands = [line for line in text.split("\n") if _DEMANDS.search(line) and not _QUOTES_A_COMMAND.search(line)]
    bound = next(filter(None, (stated_bound(facts, line) for line in demands)), None)
    if bound and bound[0] == "python":
        users = tuple(owners_of(facts, hit.frames)[:1])
        wording = needs_python(facts, users[0] if users else say("imports.the-program"), bound[1])
        return Finding("error", users, wording, quote=hit.quote, explains=True)
    if bound:
        return refusal(facts, hit, *bound)
    requests = ((match, kind) for pattern, kind in _REQUESTS for line in demands for match in pattern.finditer(line))
    requested = next(filter(None, (_requested(facts, message, match, kind) for match, kind in requests)), None)
    return requested or stated_step(facts, hit, text)


@rule(STATED_CURE, "packages", needs=("log",), rank=76, topic="demands")
def log_stated_cure(facts: Facts) -> Iterator[Finding]:
    exact = states_a_range(facts)
    for message in _messages(facts):
        start = message.hit.offset
        if not any(start - _NEAR <= offset <= start + len(message.text) + _NEAR for offset in exact):
            yield from filter(None, [_finding(facts, message)])
