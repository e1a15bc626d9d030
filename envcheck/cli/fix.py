"""`envcheck fix`: make the repair, prove it, or take it back."""

from __future__ import annotations

import argparse
from typing import Sequence

from envcheck.cli.console import Console
from envcheck.cli.options import (
    add_environment_options,
    add_output_options,
    add_project_option,
    read_policy,
    read_request,
)
from envcheck.cli.output import print_json, print_result
from envcheck.cli.parser import Parser
from envcheck.explainer.log.reader import read_log
from envcheck.fix.display import change_data, outcome_blocks, outcome_data
from envcheck.fix.recovery import undo
from envcheck.fix.rehearse.permission import Permission
from envcheck.fix.rounds import FixJob, run_fix
from envcheck.formats.versions import normalise_name
from envcheck.model.errors import InputError
from envcheck.model.text import say
from envcheck.report.json import without_findings


def add_arguments(parser: Parser) -> None:
    parser.option("--dry-run", help="fix.option.dry-run", action="store_true")
    parser.option("-y", "--yes", help="fix.option.yes", action="store_true")
    parser.option("--keep", help="fix.option.keep", metavar="NAME", action="append", default=[])
    parser.option("--move-pin", help="project.option.move-pin", metavar="NAME", action="append", default=[])
    parser.option("--log", help="fix.option.log", metavar="FILE")
    parser.option("--edit-source", help="fix.option.edit-source", action="store_true")
    parser.option("--allow-build", help="fix.option.allow-build", action="store_true")
    parser.option("--undo", help="fix.option.undo", action="store_true")
    add_project_option(parser)
    add_environment_options(parser)
    add_output_options(parser)


def _undo(arguments: argparse.Namespace) -> int:
    if arguments.keep or arguments.move_pin or arguments.log or arguments.edit_source or arguments.allow_build:
        raise InputError(say("fix.usage.undo-alone"))
    undone = undo(read_request(arguments), Console(arguments), arguments.dry_run)
    if arguments.format == "json":
        summary = {"status": undone.status, "changes": list(map(change_data, undone.changes))}
        print_json({**without_findings(), "fix": summary})
    return int(undone.status == "declined")


def _names(given: Sequence[str]) -> frozenset[str]:
    return frozenset(normalise_name(name.strip()) for listed in given for name in listed.split(",") if name)


def run(arguments: argparse.Namespace) -> int:
    if arguments.undo:
        return _undo(arguments)
    request, policy = read_request(arguments), read_policy(arguments)
    permission = Permission(_names(arguments.keep), policy.ignore, arguments.edit_source, arguments.allow_build)
    log = None if arguments.log is None else read_log(arguments.log)
    job = FixJob(request, policy.matrices, permission, log, arguments.dry_run, _names(arguments.move_pin))
    outcome = run_fix(job, Console(arguments))
    print_result(arguments, outcome.result, outcome_blocks(outcome), {"fix": outcome_data(outcome, arguments.language)})
    return int(outcome.result.fails(policy.fail_on))
