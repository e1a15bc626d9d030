"""The vendor interface: a row of `matrices/vendors.toml`, and `hardware(snapshot)` in `<id>/hardware.py`."""

from __future__ import annotations

import importlib.util
import re
from itertools import chain

from envcheck.knowledge.vendors import VENDORS, Vendor, other_vendors
from envcheck.model.distribution import Distribution
from envcheck.model.gpu import Gpu, Hardware
from envcheck.model.sections import DEFAULT_VENDOR, VENDOR_SECTIONS
from envcheck.model.snapshot import Snapshot
from envcheck.rules.binaries.torch_bonds import build_of
from envcheck.rules.facts import Facts
from envcheck.rules.gpu.policy import Policy
from envcheck.rules.registry import Rule, import_rules, registered_rules


def _folder(vendor_id: str) -> str:
    return f"envcheck.rules.gpu.{vendor_id}."


def hardware_of(snapshot: Snapshot, vendor_id: str) -> Hardware:
    found = Hardware()
    if vendor_id in VENDOR_SECTIONS:
        found = importlib.import_module(_folder(vendor_id) + "hardware").hardware(snapshot)
    return found._replace(is_here=found.is_here or vendor_id in snapshot.xpu.others)


def all_hardware(snapshot: Snapshot) -> list[Hardware]:
    return [hardware_of(snapshot, vendor_id) for vendor_id in VENDOR_SECTIONS]


def all_gpus(snapshot: Snapshot) -> list[Gpu]:
    return [gpu for hardware in all_hardware(snapshot) for gpu in hardware.gpus]


def lists_every_gpu(snapshot: Snapshot) -> bool:
    """Whether a GPU that it does not list is absent. One saved by an older release lacks the later vendors."""
    return all(map(snapshot.is_complete, {DEFAULT_VENDOR, *snapshot.coverage} & set(VENDOR_SECTIONS)))


def is_for_lack_of_device(facts: Facts, error: str) -> bool:
    """Whether a vendor's packages fail in these words without its hardware, and that is not here."""
    absent = (row for row in facts.matrices.rows(VENDORS) if not hardware_of(facts.snapshot, row.id).can_compute)
    return any(row.errors_without_device and re.search(row.errors_without_device, error) for row in absent)


def is_built_for(vendor: Vendor, package: Distribution) -> bool:
    return package.name in vendor.packages or vendor.owns_build(build_of(package))


def made_for(facts: Facts) -> Vendor | None:
    """The vendor other than NVIDIA that the environment is made for. It must then get no CUDA advice."""
    vendors = other_vendors(facts.matrices)
    by_torch = ((vendor, "torch") for vendor in vendors)
    by_others = ((vendor, name) for vendor in vendors for name in (*vendor.packages, *vendor.also_for_cpu))
    signs = ((vendor, facts.installed.get(name)) for vendor, name in chain(by_torch, by_others))
    return next((vendor for vendor, package in signs if package and is_built_for(vendor, package)), None)


def is_made_for(facts: Facts, vendor_id: str) -> bool:
    vendor = made_for(facts)
    return (vendor.id if vendor else DEFAULT_VENDOR) == vendor_id


def other_hardware(facts: Facts) -> Vendor | None:
    """The vendor other than NVIDIA whose accelerator is in the machine."""
    return next((one for one in other_vendors(facts.matrices) if hardware_of(facts.snapshot, one.id).is_here), None)


def install_for(facts: Facts) -> Vendor | None:
    """The vendor whose builds a new install needs; None where it can have the main index's."""
    default, other = hardware_of(facts.snapshot, DEFAULT_VENDOR), other_hardware(facts)
    if default.gpus:
        return None
    found = hardware_of(facts.snapshot, other.id) if other else Hardware()
    # A driver without a card counts for less than another vendor's card, unless the user named only that driver.
    if default.driver and not (found.gpus and (found.assumed or not default.assumed)):
        return None
    return other or made_for(facts)


def _has_work(facts: Facts, vendor: Vendor) -> bool:
    is_installed = made_for(facts) == vendor or any(name in facts.installed for name in vendor.also_for_cpu)
    # Or another torch has taken the place of its own.
    beside_torch = filter(None, map(facts.installed.get, ("vllm", "torchvision", "torchaudio")))
    is_installed = is_installed or any(vendor.owns_build(build_of(package)) for package in beside_torch)
    return is_installed or facts.snapshot.log.vendor == vendor.id or hardware_of(facts.snapshot, vendor.id).is_here


def policy_for(facts: Facts, vendor: Vendor | None = None) -> Policy:
    """That of the vendor given; or else of the one whose packages, hardware or log this is."""
    others = (one for one in other_vendors(facts.matrices) if _has_work(facts, one))
    vendor = vendor or made_for(facts) or next(others, None)
    module = _folder(vendor.id) + "policy" if vendor and vendor.id in VENDOR_SECTIONS else ""
    kind = importlib.import_module(module).POLICY if module and importlib.util.find_spec(module) else Policy
    return kind(facts)


def rules_for(facts: Facts) -> list[Rule]:
    """The rules that every machine gets, and those of the vendors that are here. The others' are not imported."""
    busy = [vendor.id for vendor in facts.matrices.rows(VENDORS) if _has_work(facts, vendor)]
    idle = tuple(_folder(vendor_id) for vendor_id in VENDOR_SECTIONS if vendor_id not in busy)
    import_rules("envcheck.rules", idle)
    return [rule for rule in registered_rules() if not rule.check.__module__.startswith(idle)]
