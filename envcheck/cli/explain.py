"""`envcheck explain`: the root cause of a pasted log."""

from __future__ import annotations

import argparse
import sys

from envcheck.checker import assess, with_assumed_hardware
from envcheck.cli.options import add_environment_options, add_output_options, read_policy, read_request
from envcheck.cli.output import print_result, snapshot_with_progress, tell
from envcheck.cli.parser import Parser
from envcheck.explainer.log.reader import parse_log, read_log
from envcheck.explainer.log.script import failed_script
from envcheck.fit.from_log import with_calibrated_log
from envcheck.model.text import say
from envcheck.report.findings import explanation_blocks


def add_arguments(parser: Parser) -> None:
    parser.option("file", help="logs.option.file", metavar="FILE", nargs="?", default="-")
    parser.option("--here", help="logs.option.here", action="store_true")
    add_environment_options(parser)
    add_output_options(parser)


def run(arguments: argparse.Namespace) -> int:
    request, policy = read_request(arguments), read_policy(arguments)
    if arguments.file == "-" and sys.stdin is not None and sys.stdin.isatty():
        keys = "Ctrl-Z, Enter" if sys.platform == "win32" else "Ctrl-D"
        tell(say("logs.paste", keys=keys), arguments.language)
    text = read_log(arguments.file)
    if arguments.here or arguments.python is not None or request.entry or request.deep or request.saved is not None:
        request = request._replace(entry=request.entry or failed_script(text))
        snapshot = snapshot_with_progress(request, policy.matrices, arguments.language)
        snapshot = with_calibrated_log(snapshot, text, policy.matrices)
    else:
        snapshot = with_assumed_hardware(parse_log(text, policy.matrices), request, policy.matrices)
    result = assess(snapshot, policy.matrices, policy.ignore)
    print_result(arguments, result, explanation_blocks(result, say("logs.nothing-recognised")))
    return int(result.fails(policy.fail_on))
