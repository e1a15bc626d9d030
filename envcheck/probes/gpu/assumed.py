"""`--driver` and `--gpu`: hardware that the user names, in place of what was detected."""

from __future__ import annotations

import importlib
import re
from typing import NamedTuple

from envcheck.knowledge.store import Matrices
from envcheck.model.sections import DEFAULT_VENDOR, VENDOR_SECTIONS
from envcheck.model.snapshot import Snapshot


class Assumption(NamedTuple):
    """What one vendor's `assume` is given."""

    driver: str | None
    # A name for each card that is this vendor's.
    cards: tuple[str, ...]
    has_other_cards: bool


def _split_count(text: str) -> tuple[int, str]:
    """`2xA100`, `A100 x 2` and `8*H20` name several cards."""
    before = re.fullmatch(r"([1-9]\d?) ?[x×*] ?(.+)", text.strip(), re.I)
    after = re.fullmatch(r"(.+?) ?[x×*] ?([1-9]\d?)", text.strip(), re.I)
    if before:
        return int(before.group(1)), before.group(2)
    if after and not text.lower().rstrip("0123456789 ").endswith(("sx", "tx")):
        return int(after.group(2)), after.group(1)
    return 1, text


def assume(snapshot: Snapshot, matrices: Matrices, driver: str | None, gpus: tuple[str, ...]) -> Snapshot:
    """What is not given stays as it was detected. The state of this machine's driver no longer counts."""
    modules = {vendor: importlib.import_module(f"envcheck.probes.gpu.{vendor}.assumed") for vendor in VENDOR_SECTIONS}

    def owner(name: str) -> str:
        """The default vendor takes the names that no other knows, and refuses them with near matches."""
        return next((one for one in VENDOR_SECTIONS[1:] if modules[one].knows(matrices, name)), DEFAULT_VENDOR)

    cards = [card for count, name in map(_split_count, gpus) for card in [(owner(name), name)] * count]
    for vendor, module in modules.items():
        own = tuple(name for whose, name in cards if whose == vendor)
        snapshot = module.assume(snapshot, matrices, Assumption(driver, own, len(own) < len(cards)))
    return snapshot
