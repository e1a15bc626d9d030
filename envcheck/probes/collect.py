"""Runs the probes. Each section of the Snapshot is filled by the `probe(target)` of one module."""

from __future__ import annotations

import contextlib
import functools
import importlib
import os
import sys
from typing import TYPE_CHECKING, Any, Callable, Collection, Tuple

from envcheck.model.errors import InputError, Unavailable
from envcheck.model.sections import COMPLETE, VENDOR_SECTIONS, Coverage
from envcheck.model.text import say
from envcheck.probes.forked import Forked, spare_cores
from envcheck.probes.target import Target

if TYPE_CHECKING:
    from envcheck.model.snapshot import Snapshot

_Found = Tuple[Any, Coverage]
# By section, the module under `probes`. It is named and not imported, so that a forked copy loads only its own.
_PORTABLE_PROBES = {
    "distributions": "packages.distributions",
    "variables": "system.variables",
    "installers": "packages.installers",
    "imports": "imports.linked",
    "layout": "packages.layout",
    "bounds": "packages.bounds",
    "import_order": "imports.import_order",
    "host": "system.host",
    "notebook": "system.notebook",
}
_LINUX_PROBES = {
    "box": "system.box",
    **{vendor: f"gpu.{vendor}.hardware" for vendor in VENDOR_SECTIONS},
    "linkage": "binaries.linkage",
    "kernels": "gpu.nvidia.kernels",
    "toolchain": "system.toolchain",
}
_PROBES = {**_PORTABLE_PROBES, **_LINUX_PROBES}
# The slowest first. With more copies than cores, that one would only wait its turn.
_SLOW_SECTIONS = ("imports", "linkage", "layout")


def probe_of(section: str) -> Callable[[Target], Any]:
    probe: Callable[[Target], Any] = importlib.import_module(f"envcheck.probes.{_PROBES[section]}").probe
    return probe


def _run_probe(section: str, target: Target) -> _Found:
    if section in _LINUX_PROBES and sys.platform != "linux":
        return None, Coverage("unavailable", say("probes.linux-only"))
    try:
        value = probe_of(section)(target)
    except Unavailable as unavailable:
        return None, Coverage("unavailable", unavailable.text)
    except InputError:
        raise
    except Exception as error:
        if os.environ.get("ENVCHECK_DEBUG"):
            raise
        return None, Coverage("unavailable", say("input.internal", cause=repr(error)))
    return value, Coverage("partial", target.partial[section]) if section in target.partial else COMPLETE


def _as_snapshot(target: Target, found: dict[str, _Found]) -> Snapshot:
    from envcheck.model.snapshot import Snapshot

    snapshot = Snapshot().with_section("interpreter", target.interpreter)
    for section in filter(found.get, _PROBES):
        value, coverage = found[section]
        snapshot = snapshot.with_section(section, getattr(snapshot, section) if value is None else value, coverage)
    return snapshot


def collect(
    target: Target, sections: Collection[str] | None = None, meanwhile: Callable[[Snapshot], object] | None = None
) -> Snapshot:
    """The interpreter, the distributions, and the other sections: all of them, or those named.

    `meanwhile` is given the quick sections, where slow ones are still being probed on other cores.
    """
    wanted = [name for name in _PROBES if name != "distributions" and (sections is None or name in sections)]
    slow = [name for name in _SLOW_SECTIONS if name in wanted][: spare_cores()]
    with contextlib.ExitStack() as stack:

        def fork(section: str) -> Forked[_Found]:
            return stack.enter_context(contextlib.closing(Forked(functools.partial(_run_probe, section, target))))

        if "imports" in slow:
            # The linker takes longest and cannot start without the distributions, so it is loaded while they are read.
            listing = fork("distributions")
            probe_of("imports")
            target.matrices.shipped("packages.toml")
            found = {"distributions": listing.result()}
        else:
            found = {"distributions": _run_probe("distributions", target)}
        target.set_distributions(found["distributions"][0] or ())
        forked = {section: fork(section) for section in slow}
        found.update((section, _run_probe(section, target)) for section in wanted if section not in forked)
        if meanwhile and not all(copy.has_answer for copy in forked.values()):
            meanwhile(_as_snapshot(target, found))
        found.update((section, copy.result()) for section, copy in forked.items())
    return _as_snapshot(target, found)
