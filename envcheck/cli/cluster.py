"""`envcheck cluster`: the findings of every node of a Ray cluster, and what differs between them."""

from __future__ import annotations

import argparse
import os
from typing import Sequence

from envcheck.checker import Request, with_assumed_hardware
from envcheck.cli.options import (
    JudgeOptions,
    add_output_options,
    add_policy_options,
    add_project_option,
    add_target_options,
    read_policy,
    read_request,
)
from envcheck.cli.output import print_blocks, print_json, progress_bar, tell
from envcheck.cli.parser import Parser
from envcheck.cluster.display import cluster_blocks, cluster_data
from envcheck.cluster.gather import Gathered, Survey, choose_address, gather
from envcheck.cluster.member import Member
from envcheck.cluster.merge import merge
from envcheck.cluster.saved_nodes import file_names, left_over, read_members, reports
from envcheck.model.errors import InputError
from envcheck.model.project import Project
from envcheck.model.snapshot import Snapshot
from envcheck.model.text import say
from envcheck.probes.packages.project import with_project
from envcheck.probes.packages.project_files import read_project

_TIMEOUT, _DEEP_TIMEOUT, _LONGEST_TIMEOUT = 60, 600, 86_400


def seconds(text: str) -> float:
    if not 0 < float(text) <= _LONGEST_TIMEOUT:
        raise ValueError(text)
    return float(text)


def add_arguments(parser: Parser) -> None:
    parser.option("--address", help="cluster.option.address", metavar="HOST:PORT")
    parser.option("--model", help="cluster.option.model", metavar="PATH")
    parser.option("--timeout", help="cluster.option.timeout", metavar="SECONDS", type=seconds)
    parser.option("-o", "--output", help="cluster.option.output", metavar="DIR")
    parser.option("--all", help="cluster.option.all", action="store_true")
    add_project_option(parser)
    add_target_options(parser)
    parser.option("--from", help="cluster.option.from", metavar="PATH", dest="saved", nargs="+", action="extend")
    add_policy_options(parser)
    add_output_options(parser)


def _gather(arguments: argparse.Namespace, request: Request, policy: JudgeOptions) -> Gathered:
    if arguments.saved:
        if arguments.address or arguments.model or arguments.timeout or arguments.output:
            raise InputError(say("cluster.input.from-alone"))
        return Gathered(read_members(arguments.saved))
    address = choose_address(arguments.address, os.environ)
    if arguments.output:
        _make_folder(arguments.output)
    timeout = arguments.timeout or (_DEEP_TIMEOUT if request.deep else _TIMEOUT)
    request = request._replace(for_report=bool(arguments.output or request.gpus))
    survey = Survey(request, address, timeout, arguments.model or "", arguments.matrix)
    with progress_bar(say("cluster.show.asking"), arguments.language):
        return gather(survey, policy.matrices)


def _as_requested(member: Member, request: Request, project: Project | None, policy: JudgeOptions) -> Member:
    if not member.has_answered:
        return member
    snapshot = member.snapshot if project is None else with_project(member.snapshot, project)
    return member.with_snapshot(with_assumed_hardware(snapshot, request, policy.matrices))


def _make_folder(folder: str) -> None:
    try:
        os.makedirs(folder, exist_ok=True)
    except OSError as error:
        raise InputError(say("saved.unwritable", path=folder, cause=error.strerror)) from None


def _save(folder: str, members: Sequence[Member], policy: JudgeOptions, language: str) -> None:
    from envcheck.cli.report import write_report

    texts = reports(members, policy.matrices, policy.ignore, language)
    for member, name, text in zip(members, file_names(members), texts):
        write_report(os.path.join(folder, name), text)
        tell(say("cluster.show.saved", path=os.path.join(folder, name), node=member.name), language)
    if files := left_over(folder, members):
        tell(say("cluster.show.left-over", folder=folder, files=tuple(files)), language)


def run(arguments: argparse.Namespace) -> int:
    request, policy = read_request(arguments)._replace(saved=None), read_policy(arguments)
    # Bad input is refused before the cluster is asked.
    project = read_project(request.requirements, policy.matrices, os.environ) if request.requirements else None
    with_assumed_hardware(Snapshot(), request, policy.matrices)
    gathered = _gather(arguments, request, policy)
    members = [_as_requested(member, request, project, policy) for member in gathered.members]
    merged = merge(members, policy.matrices, policy.ignore)
    if arguments.format == "json":
        print_json(cluster_data(gathered, merged, arguments.language))
    else:
        print_blocks(arguments, cluster_blocks(gathered, merged, arguments.all))
    if arguments.output:
        _save(arguments.output, members, policy, arguments.language)
    return int(merged.fails(policy.fail_on))
