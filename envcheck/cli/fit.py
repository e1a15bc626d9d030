"""`envcheck fit`: will this model start in vLLM on this GPU, and with which flags."""

from __future__ import annotations

import argparse

from envcheck.checker import take_snapshot
from envcheck.cli.fit_options import (
    add_launch_options,
    choose_card,
    read_settings,
    read_version,
    with_named_gpus_used,
)
from envcheck.cli.options import add_environment_options, add_output_options, read_policy, read_request
from envcheck.cli.output import is_ascii_only, print_result
from envcheck.cli.parser import Parser
from envcheck.fit.display import fit_blocks, fit_data
from envcheck.fit.memory.forecast import make_forecast
from envcheck.fit.memory.settings import Card, ModelLaunch, find_vllm
from envcheck.fit.memory.validation import check_launch
from envcheck.fit.model.caches import NotCached
from envcheck.fit.model.checkpoint import Known, Model
from envcheck.fit.model.folder import read_adapter, read_known, read_model
from envcheck.fit.rules import FitFacts, judge_fit, needs_remote_code
from envcheck.formats.versions import numbers
from envcheck.knowledge.engines import Engine, vllm_era
from envcheck.knowledge.releases import releases
from envcheck.knowledge.store import Matrices
from envcheck.model.errors import InputError
from envcheck.model.gpu import Gpu
from envcheck.model.result import Result, Skipped
from envcheck.model.snapshot import Snapshot
from envcheck.plan.merge import make_plan
from envcheck.rules.facts import Facts

_ENGINES: dict[str, Engine] = {"0": "v0", "1": "v1"}


def add_arguments(parser: Parser) -> None:
    parser.option("model", help="fit.option.model", metavar="MODEL")
    parser.option("--online", help="fit.option.online", action="store_true")
    add_launch_options(parser)
    add_environment_options(parser)
    add_output_options(parser)


def _look(arguments: argparse.Namespace, matrices: Matrices) -> Snapshot:
    """The machine supplies defaults, so it is no error that it has no Python to inspect."""
    request = read_request(arguments)._replace(gpus=(), deep=False)
    sections = ("variables", "installers", "host", "box", "nvidia", "kernels")
    try:
        return take_snapshot(request, matrices, sections=sections)
    except InputError:
        if arguments.python or arguments.saved or arguments.driver:
            raise
        return Snapshot()


def _read_local(arguments: argparse.Namespace, matrices: Matrices) -> Model | None:
    """None where it is to be fetched."""
    try:
        return read_model(arguments.model, matrices)
    except NotCached:
        if arguments.online:
            return None
        raise


def _with_card(snapshot: Snapshot, card: Card) -> Snapshot:
    """The card that is asked about, under this machine's driver."""
    gpus = (Gpu(card.name, card.capability),) if card.capability else ()
    return snapshot._replace(nvidia=snapshot.nvidia._replace(gpus=gpus))


def _likely_version(here: Facts, launcher: str) -> str:
    """The release that `suggest` would install here. Where none fits, the newest that suits the driver and GPU."""
    from envcheck.suggest.answer import suggest
    from envcheck.suggest.wishes import Wish

    matrices = here.matrices
    versions = sorted(releases(matrices, "vllm"), key=numbers)
    if launcher == "fastchat":
        versions = [version for version in versions if vllm_era(matrices, version, "v0").takes_beam_search]
    wish = Wish("vllm", f"<={versions[-1]}" if launcher == "fastchat" else "")
    hardware = Facts(Snapshot(nvidia=here.snapshot.nvidia), matrices)
    stacks = (suggest(facts, {"vllm": wish}).stack for facts in (here, hardware))
    return next((stack["vllm"].version for stack in stacks if "vllm" in stack), versions[-1])


def run(arguments: argparse.Namespace) -> int:
    policy = read_policy(arguments)
    matrices = policy.matrices
    settings, named_version = read_settings(arguments), read_version(arguments)
    model = _read_local(arguments, matrices)
    adapter = None if arguments.lora is None else read_adapter(arguments.lora)
    snapshot = _look(arguments, matrices)
    card, gpu_count = choose_card(arguments, snapshot, matrices, settings.tensor_parallel_size)
    if model is None:
        from envcheck.fit.model.hub import fetch_model

        model = fetch_model(arguments.model, snapshot, matrices)
    settings = with_named_gpus_used(arguments, settings, model.shape, gpu_count)

    here = Facts(_with_card(snapshot, card), matrices)
    if named_version and numbers(named_version) != numbers(here.version("vllm")):
        # The question is about another environment, so this one's packages and variables say nothing.
        machine = Snapshot(snapshot.origin, interpreter=snapshot.interpreter, nvidia=here.snapshot.nvidia)
        here = Facts(machine, matrices)
    # A build from a checkout without tags calls itself 0.1.dev.
    installed = here.version("vllm") if numbers(here.version("vllm")) >= (0, 2) else ""
    version = named_version or installed or _likely_version(here, arguments.launcher)
    variables = here.snapshot.variables
    known = read_known(here.installed) if snapshot.origin == "live" else Known()
    vllm = find_vllm(matrices, version, _ENGINES.get(variables.get("VLLM_USE_V1", "")), here.has("flashinfer-python"))
    settings = settings._replace(trust_remote_code=needs_remote_code(model.shape, known, matrices))
    allows_any_length = variables.get("VLLM_ALLOW_LONG_MAX_MODEL_LEN", "").lower() in ("1", "true")
    launch = ModelLaunch(model.shape, card, vllm, settings, arguments.launcher, model.tensors, allows_any_length)
    launch = check_launch(launch._replace(is_fastchat_patched=known.is_fastchat_patched))

    forecast = make_forecast(model, adapter, launch, gpu_count)
    facts = FitFacts(here.snapshot, matrices, forecast, known)
    findings = judge_fit(facts, policy.ignore)
    skipped = (Skipped("safetensors", model.unweighed),) if model.unweighed else ()
    result = Result(snapshot, findings, make_plan(facts, findings), skipped)
    blocks = fit_blocks(forecast, result, not (named_version or installed), is_ascii_only())
    print_result(arguments, result, blocks, fit_data(forecast))
    return int(result.fails(policy.fail_on))
