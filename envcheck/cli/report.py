"""`envcheck report`: a redacted report for a bug tracker, with the Snapshot inside."""

from __future__ import annotations

import argparse
import functools
import os
import sys

import envcheck
from envcheck.checker import Request, assess, with_assumed_hardware, with_named_project
from envcheck.cli.options import (
    add_environment_options,
    add_language_option,
    add_project_option,
    read_policy,
    read_request,
)
from envcheck.cli.output import snapshot_with_progress, tell
from envcheck.cli.parser import Parser
from envcheck.explainer.log.reader import read_log
from envcheck.explainer.run.last_run import load_last_failure, time_of_last_failure
from envcheck.fit.from_log import with_calibrated_log
from envcheck.fix.past_changes import past_changes
from envcheck.formats import details
from envcheck.invocation import Spelling, spelled
from envcheck.knowledge.store import Matrices
from envcheck.model.errors import InputError
from envcheck.model.saved import Saved
from envcheck.model.text import say
from envcheck.probes.system.details import read_details
from envcheck.probes.system.identity import find_identity
from envcheck.report import json, saved
from envcheck.report.bug_report import GITHUB_LIMIT, BugReport, redacted_report
from envcheck.report.trimming import without_unused_extras
from envcheck.rules.facts import Facts


def add_arguments(parser: Parser) -> None:
    parser.option("-o", "--output", help="saved.option.output", metavar="FILE")
    parser.option("--log", help="saved.option.log", metavar="FILE")
    parser.option("--no-log", help="saved.option.no-log", action="store_true")
    parser.option("--full-log", help="saved.option.full-log", action="store_true")
    add_project_option(parser)
    add_environment_options(parser)
    parser.option("--format", help="saved.option.format", choices=("text", "json", "markdown"), default="markdown")
    add_language_option(parser)


def _gather(request: Request, matrices: Matrices, language: str) -> Saved:
    if request.saved is not None:
        earlier = saved.load_saved(request.saved)
        snapshot = with_named_project(earlier.snapshot, request, matrices)
        return earlier._replace(snapshot=with_assumed_hardware(snapshot, request, matrices))
    snapshot = snapshot_with_progress(request._replace(for_report=True), matrices, language)
    changes = "\n".join(past_changes(snapshot.interpreter))
    return Saved(snapshot, {**read_details(snapshot, os.environ), **({details.CHANGES: changes} if changes else {})})


def _with_last_failure(gathered: Saved) -> tuple[Saved, str | None]:
    prefix = gathered.snapshot.interpreter.prefix
    log = load_last_failure(prefix, os.environ)
    if log is None:
        return gathered, None
    # `run` puts the command on the first line.
    when_and_what = "\n".join((time_of_last_failure(prefix, os.environ), log.partition("\n")[0][:2000]))
    return gathered._replace(details={**gathered.details, details.LAST_FAILURE: when_and_what}), log


def _formatted(report: BugReport, form: str, language: str) -> str:
    if form == "json":
        return json.dump({**json.as_data(report.result, language), "saved": saved.as_data(report.saved)}, True)
    return report.as_markdown(language) if form == "markdown" else report.as_text(language)


def _refuse_own_input(arguments: argparse.Namespace) -> None:
    named = (arguments.log, arguments.entry, *(arguments.requirements or ()))
    inputs = [path for path in named if path and os.path.exists(path)]
    if arguments.output and os.path.exists(arguments.output):
        for path in (path for path in inputs if os.path.samefile(path, arguments.output)):
            raise InputError(say("saved.would-overwrite", path=path))


def write_report(path: str, text: str) -> None:
    try:
        with open(path, "w", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
            file.write(text)
    except OSError as error:
        raise InputError(say("saved.unwritable", path=path, cause=error.strerror)) from None


def run(arguments: argparse.Namespace) -> int:
    request, policy, language = read_request(arguments), read_policy(arguments), arguments.language
    matrices = policy.matrices
    _refuse_own_input(arguments)
    log = None if arguments.log is None else read_log(arguments.log)
    gathered = _gather(request, matrices, language)
    wants_last_failure = log is None and request.saved is None and not arguments.no_log
    if wants_last_failure:
        gathered, log = _with_last_failure(gathered)
    has_last_failure = wants_last_failure and log is not None
    snapshot = gathered.snapshot if log is None else with_calibrated_log(gathered.snapshot, log, matrices)
    lean = Saved(without_unused_extras(Facts(snapshot, matrices)), gathered.details, envcheck.__version__)
    judge = functools.partial(assess, matrices=matrices, ignore=policy.ignore)
    # The way that the user starts envcheck may hold a private path.
    with spelled(Spelling()):
        report = redacted_report(lean, find_identity(os.environ), judge, language, arguments.full_log)
        text = _formatted(report, arguments.format, language)

    if arguments.output in (None, "-"):
        sys.stdout.write(text)
    else:
        write_report(arguments.output, text)
        tell(say("saved.written", path=arguments.output, size=f"{len(text):,}"), language)
    if has_last_failure:
        tell(say("saved.last-run"), language)
    if report.lines_left_out:
        tell(say("saved.lines-left-out", count=report.lines_left_out), language)
    if len(text) > GITHUB_LIMIT and arguments.format != "json":
        tell(say("saved.over-limit", limit=f"{GITHUB_LIMIT:,}"), language)
    # A failure that was not asked about, and may be over, does not decide the status.
    result = judge(gathered.snapshot) if has_last_failure else report.result
    return int(result.fails(policy.fail_on))
