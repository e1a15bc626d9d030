"""An NVIDIA driver and GPUs named with `--driver` and `--gpu`."""

from __future__ import annotations

import re

from envcheck.formats.versions import numbers
from envcheck.knowledge.nvidia import paired_driver, require_gpu
from envcheck.knowledge.store import Matrices
from envcheck.model.errors import InputError
from envcheck.model.nvidia import Nvidia
from envcheck.model.sections import COMPLETE, PARTIAL
from envcheck.model.snapshot import Snapshot
from envcheck.model.text import say
from envcheck.probes.gpu.assumed import Assumption


def _read_driver(matrices: Matrices, text: str) -> str:
    driver = text.strip().lstrip("rRvV")
    if re.fullmatch(r"[1-9]\d\d(\.\d{1,3}){0,2}", driver, re.ASCII):
        return driver
    # nvidia-smi prints both numbers on one line, and people take the wrong one.
    paired = paired_driver(matrices, driver) if len(numbers(driver)) == 2 else ""
    raise InputError(say("hardware.cuda-for-driver" if paired else "hardware.bad-driver", text=text, driver=paired))


def assume(snapshot: Snapshot, matrices: Matrices, given: Assumption) -> Snapshot:
    detected = snapshot.nvidia
    cards = tuple(require_gpu(matrices, name) for name in given.cards)
    driver = detected.driver if given.driver is None else _read_driver(matrices, given.driver)
    nvidia = Nvidia(assumed=True, compat=detected.compat, vllm_loads_compat=detected.vllm_loads_compat)
    if cards or not given.has_other_cards:
        nvidia = nvidia._replace(driver=driver, gpus=cards or detected.gpus)
    if given.driver is None and not given.has_other_cards:
        nvidia = nvidia._replace(
            libcuda=detected.libcuda, cuda_status=detected.cuda_status, cuda_timed_out=detected.cuda_timed_out
        )
    return snapshot.with_section("nvidia", nvidia, COMPLETE if nvidia.driver and nvidia.gpus else PARTIAL)
