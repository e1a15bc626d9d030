"""`envcheck explain`: the root cause of a pasted log."""

from __future__ import annotations

import argparse
import sys

from envcheck.cli.options import add_environment_options, add_output_options, read_policy, read_request
from envcheck.cli.output import print_result, progress_bar
from envcheck.cli.parser import Parser
from envcheck.examine import assess, take_snapshot, with_assumed_hardware
from envcheck.locales import render
from envcheck.logs.reader import attach_log, parse_log, read_log
from envcheck.model.result import Result
from envcheck.model.text import say
from envcheck.report.document import Block, Gap, Paragraph
from envcheck.report.findings import result_blocks


def add_arguments(parser: Parser) -> None:
    parser.option("file", help="logs.option.file", metavar="FILE", nargs="?", default="-")
    parser.option("--here", help="logs.option.here", action="store_true")
    add_environment_options(parser)
    add_output_options(parser)


def explanation_blocks(result: Result) -> list[Block]:
    """The usual report, which must not stay silent where nothing explains the text."""
    blocks = result_blocks(result)
    if any(finding.explains or finding.is_alarm for finding in result.findings):
        return blocks
    snapshot = result.snapshot
    if snapshot.origin == "log" and snapshot.distributions:
        verdict = say("logs.list-is-sound", count=len(snapshot.distributions))
    else:
        verdict = say("logs.nothing-wrong" if result.findings else "logs.nothing-recognised")
    return [*blocks, Gap(), Paragraph(verdict)]


def run(arguments: argparse.Namespace) -> int:
    request, policy = read_request(arguments), read_policy(arguments)
    if arguments.file == "-" and sys.stdin is not None and sys.stdin.isatty():
        keys = "Ctrl-Z, Enter" if sys.platform == "win32" else "Ctrl-D"
        print(render(say("logs.paste", keys=keys), arguments.language), file=sys.stderr)
    text = read_log(arguments.file)
    if arguments.here or arguments.python is not None or request.entry or request.deep or request.saved is not None:
        with progress_bar(say("cli.importing"), arguments.language, wanted=request.deep) as progress:
            snapshot = attach_log(take_snapshot(request, policy.matrices, progress=progress), text, policy.matrices)
    else:
        snapshot = with_assumed_hardware(parse_log(text, policy.matrices), request, policy.matrices)
    result = assess(snapshot, policy.matrices, policy.ignore)
    print_result(arguments, result, explanation_blocks(result))
    return int(result.fails(policy.fail_on))
