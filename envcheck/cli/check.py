"""`envcheck check`: the findings and the repair plan for an environment."""

from __future__ import annotations

import argparse

from envcheck.checker import assess
from envcheck.cli.options import (
    add_environment_options,
    add_output_options,
    add_project_option,
    read_policy,
    read_request,
)
from envcheck.cli.output import print_result, snapshot_with_progress
from envcheck.cli.parser import Parser


def add_arguments(parser: Parser) -> None:
    add_project_option(parser)
    add_environment_options(parser)
    add_output_options(parser)


def run(arguments: argparse.Namespace) -> int:
    request, policy = read_request(arguments), read_policy(arguments)
    snapshot = snapshot_with_progress(request, policy.matrices, arguments.language)
    result = assess(snapshot, policy.matrices, policy.ignore)
    print_result(arguments, result)
    return int(result.fails(policy.fail_on))
