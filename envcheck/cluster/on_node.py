"""What runs on each node, from the archive: takes the Snapshot there."""

from __future__ import annotations

import hashlib
import json
import os
import sys
import zipfile
from typing import Any, Mapping

import envcheck
from envcheck.checker import Request, open_target, with_trials
from envcheck.cluster.network import hostname_address, network_variables, outward_address
from envcheck.knowledge.store import Matrices
from envcheck.model.codec import encode
from envcheck.model.errors import InputError
from envcheck.model.node import ModelCopy, Node
from envcheck.model.saved import Identity, Saved
from envcheck.model.sections import Coverage
from envcheck.model.snapshot import Snapshot
from envcheck.probes.collect import collect
from envcheck.probes.system.details import read_details
from envcheck.probes.system.identity import find_identity
from envcheck.probes.target import list_folder, read_bytes
from envcheck.report.rewriting import strings_in
from envcheck.report.saved import as_data

# The folder of the archive that holds the user's own matrix rows.
OWN_ROWS = "own-rows"
_WEIGHTS = (".safetensors", ".bin", ".gguf", ".pt")
_LARGEST_CONFIG = 1 << 24


def _digest(config: str, weights: list[str]) -> str:
    sizes = [(os.path.basename(path), os.path.getsize(path)) for path in weights if os.path.isfile(path)]
    content = b"".join(read_bytes(config, _LARGEST_CONFIG).split())
    return hashlib.sha256(content + json.dumps(sizes).encode()).hexdigest()[:8]


def model_copy(model: str, matrices: Matrices, environ: Mapping[str, str]) -> ModelCopy:
    """`model` is an absolute path, or an id on a hub."""
    from envcheck.fit.model.caches import locate_model
    from envcheck.fit.model.folder import find_model

    if os.path.isfile(model) and model.endswith(".gguf"):
        return ModelCopy(model, digest=_digest("", [model]))
    try:
        config = locate_model(model, environ)[1]
    except InputError:
        return ModelCopy(model, "absent" if os.path.isabs(model) else "not-cached")
    folder = os.path.dirname(config)
    weights = [os.path.join(folder, name) for name in list_folder(folder) if name.endswith(_WEIGHTS)]
    read = find_model(model, matrices, environ)
    damaged = tuple(each.file for each in read.damage) if read else ()
    return ModelCopy(model, "present", damaged, _digest(config, weights))


def _matrices() -> Matrices:
    """The working folder is the task's own."""
    with zipfile.ZipFile(sys.path[0]) as archive:
        archive.extractall(members=[name for name in archive.namelist() if name.startswith(f"{OWN_ROWS}/")])
    return Matrices([os.path.join(OWN_ROWS, name) for name in list_folder(OWN_ROWS)])


def _snapshot(request: Request, matrices: Matrices) -> Snapshot:
    try:
        return collect(open_target(request, matrices))
    except InputError as error:
        if not request.entry:
            raise
        # A driver's script need not be on the workers.
        snapshot = collect(open_target(request._replace(entry=None), matrices))
        return snapshot.with_section("imports", snapshot.imports, Coverage("partial", error.text))


def _identity(saved: Saved) -> Identity:
    """For redaction. A secret leaves the node only if the Snapshot holds it anyway."""
    identity, text = find_identity(os.environ), "\n".join(strings_in(saved))
    return identity._replace(secrets=tuple(secret for secret in identity.secrets if secret in text))


def answer(question: Mapping[str, Any]) -> dict[str, Any]:
    matrices, is_saved = _matrices(), question["for_report"]
    try:
        snapshot = _snapshot(Request(sys.executable, question["entry"], for_report=is_saved), matrices)
    except InputError as error:
        sys.exit(str(error))
    if question["deep"]:
        snapshot = with_trials(snapshot, matrices, os.environ)
    interfaces = {name: tuple(addresses) for name, addresses in question["interfaces"].items()}
    node = Node(
        interfaces=interfaces,
        outward_address=outward_address(),
        hostname_address=hostname_address([address for addresses in interfaces.values() for address in addresses]),
        model=model_copy(question["model"], matrices, os.environ) if question["model"] else None,
    )
    variables = {**snapshot.variables, **network_variables(os.environ)}
    snapshot = snapshot.with_section("node", node).with_section("variables", variables)
    saved = Saved(snapshot, read_details(snapshot, os.environ) if is_saved else {}, envcheck.__version__)
    return {"saved": as_data(saved), "identity": encode(_identity(saved))}
