"""`envcheck suggest`: the newest releases that this machine can run, as install commands."""

from __future__ import annotations

import argparse

from envcheck.checker import gaps, take_snapshot
from envcheck.cli.options import add_environment_options, add_output_options, read_policy, read_request
from envcheck.cli.output import print_result
from envcheck.cli.parser import Parser
from envcheck.model.result import Result
from envcheck.model.sections import VENDOR_SECTIONS
from envcheck.rules.engine import is_ignored
from envcheck.rules.facts import Facts
from envcheck.suggest.answer import suggest
from envcheck.suggest.commands import plan_installation
from envcheck.suggest.display import suggestion_blocks, suggestion_data
from envcheck.suggest.wishes import read_wishes

_SECTIONS = ("variables", "installers", "host", "box", *VENDOR_SECTIONS)


def add_arguments(parser: Parser) -> None:
    parser.option("packages", help="suggest.argument", metavar="PACKAGE", nargs="+")
    add_environment_options(parser)
    add_output_options(parser)


def run(arguments: argparse.Namespace) -> int:
    request, policy = read_request(arguments), read_policy(arguments)
    wishes = read_wishes(policy.matrices, arguments.packages)
    snapshot = take_snapshot(request._replace(deep=False), policy.matrices, sections=_SECTIONS)
    facts = Facts(snapshot, policy.matrices)
    suggestion = suggest(facts, wishes)
    answer, *others = suggestion.findings
    findings = (answer, *(finding for finding in others if not is_ignored(finding, policy.ignore)))
    skipped = tuple(gaps(snapshot))
    result = Result(snapshot, findings, plan_installation(facts, suggestion._replace(findings=findings)), skipped)
    print_result(arguments, result, suggestion_blocks(result), suggestion_data(suggestion))
    return int(result.fails(policy.fail_on))
