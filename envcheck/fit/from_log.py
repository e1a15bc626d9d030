"""Adds to a log the longest length that should start, where vLLM refused one for a model on this machine."""

from __future__ import annotations

from envcheck.explainer.log.reader import attach_log
from envcheck.knowledge.store import Matrices
from envcheck.model.snapshot import Snapshot


def with_calibrated_log(snapshot: Snapshot, text: str, matrices: Matrices) -> Snapshot:
    """As `attach_log`. The rest of `fit` is imported only for such a refusal."""
    snapshot = attach_log(snapshot, text, matrices)
    launch = snapshot.log.launch
    if snapshot.origin != "live" or not (launch.refused and launch.model):
        return snapshot
    from envcheck.fit.memory.calibration import calibrated_length
    from envcheck.fit.memory.settings import Settings
    from envcheck.fit.model.folder import find_model

    model = find_model(launch.model, matrices)
    if model is None:
        return snapshot
    length, tokens = launch.refused
    settings = Settings(length, launch.utilization, launch.tensor_parallel or 1)
    version = next((found.version for found in snapshot.distributions if found.name == "vllm"), "")
    longest = calibrated_length(matrices, model.shape, settings, vllm_version=version, engine="v0", cache_tokens=tokens)
    return snapshot._replace(log=snapshot.log._replace(launch=launch._replace(longest_length=longest)))
