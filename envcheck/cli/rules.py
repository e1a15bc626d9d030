"""`envcheck rules`: list the rules, or explain one."""

from __future__ import annotations

import argparse
import difflib

from envcheck.catalogue import entry_blocks, list_blocks, rule_entries, signature_entries
from envcheck.cli.options import add_matrix_option, add_output_options
from envcheck.cli.output import print_blocks, print_json
from envcheck.cli.parser import Parser
from envcheck.knowledge.store import Matrices
from envcheck.locales import render
from envcheck.model.errors import InputError
from envcheck.model.text import say
from envcheck.report.json import SCHEMA


def add_arguments(parser: Parser) -> None:
    parser.option("id", help="rules.option.id", metavar="ID", nargs="?")
    add_matrix_option(parser)
    add_output_options(parser)


def run(arguments: argparse.Namespace) -> int:
    shown, signatures = rule_entries(), signature_entries(Matrices(arguments.matrix))
    if arguments.id is not None:
        known = {entry.id: entry for entry in (*signatures, *shown)}
        if arguments.id not in known:
            near = tuple(difflib.get_close_matches(arguments.id, known, cutoff=0.5))
            raise InputError(say("rules.unknown-near" if near else "rules.unknown", id=arguments.id, near=near))
        shown = [known[arguments.id]]
    if arguments.format == "json":
        rules = [{key: render(value, arguments.language) for key, value in entry._asdict().items()} for entry in shown]
        print_json({"schema": SCHEMA, "rules": rules})
    else:
        print_blocks(arguments, list_blocks(shown, len(signatures)) if arguments.id is None else entry_blocks(shown[0]))
    return 0
