"""`envcheck diff`: what differs between environments, likeliest cause first."""

from __future__ import annotations

import argparse
import os

from envcheck.checker import findings_of
from envcheck.cli.options import add_matrix_option, add_output_options
from envcheck.cli.output import print_blocks, print_json
from envcheck.cli.parser import Parser
from envcheck.explainer.log.reader import parse_log
from envcheck.formats.details import details_in, variables_in
from envcheck.formats.freeze import parse_freeze
from envcheck.knowledge.store import Matrices
from envcheck.model.errors import InputError
from envcheck.model.log import Log
from envcheck.model.saved import Saved
from envcheck.model.sections import PARTIAL, VENDOR_SECTIONS, Coverage
from envcheck.model.snapshot import Snapshot
from envcheck.model.text import say
from envcheck.report.diff import diff_blocks, diff_data
from envcheck.report.differences import Side, differences
from envcheck.report.saved import holds_snapshot, parse_saved, read_text


def add_arguments(parser: Parser) -> None:
    parser.option("files", help="diff.option.files", metavar="FILE", nargs="+")
    parser.option("--all", help="diff.option.all", action="store_true")
    add_matrix_option(parser)
    add_output_options(parser)


def _read(path: str, matrices: Matrices) -> Saved:
    text = read_text(path)
    if holds_snapshot(text):
        return parse_saved(text, path)
    frozen = parse_freeze(text)
    if frozen:
        return Saved(Snapshot("log").with_section("distributions", frozen))
    snapshot = parse_log(text, matrices)
    if not any(map(snapshot.has, ("distributions", "host", *VENDOR_SECTIONS))):
        raise InputError(say("diff.unrecognised", where=path))
    return Saved(snapshot.with_section("variables", variables_in(text), PARTIAL), details_in(text))


def _side(label: str, saved: Saved, matrices: Matrices) -> Side:
    # An error in one side's log is the symptom, not a difference. Its frames still point at packages.
    without_log = saved.snapshot.with_section("log", Log(), Coverage("unavailable"))
    # A list of packages has no metadata and may omit some, so judge only what it does say.
    if saved.snapshot.origin == "log":
        without_log = without_log.with_section("distributions", without_log.distributions, PARTIAL)
    return Side(label, saved.snapshot, saved.details, findings_of(without_log, matrices))


def run(arguments: argparse.Namespace) -> int:
    paths = arguments.files
    if len(paths) < 2:
        raise InputError(say("diff.too-few"))
    matrices = Matrices(arguments.matrix)
    names = [os.path.basename(path) for path in paths]
    labels = names if len(set(names)) == len(names) else paths
    sides = [_side(label, _read(path, matrices), matrices) for label, path in zip(labels, paths)]
    found = differences(sides, matrices)
    if arguments.format == "json":
        print_json(diff_data(sides, found, arguments.language))
    else:
        print_blocks(arguments, diff_blocks(sides, found, arguments.all))
    return 0
