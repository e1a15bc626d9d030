"""Runs the probes. Each section of the Snapshot has a module of the same name here, with `probe(target)`."""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
from typing import Any, Collection

from envcheck.model.errors import InputError, Unavailable
from envcheck.model.snapshot import COMPLETE, Coverage, Snapshot
from envcheck.model.text import say
from envcheck.probes.target import Target

PORTABLE_SECTIONS = ("variables", "installers", "layout", "import_order", "host")
LINUX_SECTIONS = ("box", "nvidia", "xpu", "linkage", "kernels", "toolchain")


def _run_probe(section: str, target: Target) -> tuple[Any, Coverage]:
    if section in LINUX_SECTIONS and sys.platform != "linux":
        return None, Coverage("unavailable", say("probes.linux-only"))
    if not importlib.util.find_spec(f"envcheck.probes.{section}"):
        return None, Coverage("unavailable")
    try:
        value = importlib.import_module(f"envcheck.probes.{section}").probe(target)
    except Unavailable as unavailable:
        return None, Coverage("unavailable", unavailable.text)
    except InputError:
        raise
    except Exception as error:
        if os.environ.get("ENVCHECK_DEBUG"):
            raise
        return None, Coverage("unavailable", say("input.internal", cause=repr(error)))
    return value, Coverage("partial", target.partial[section]) if section in target.partial else COMPLETE


def _add(snapshot: Snapshot, section: str, value: Any, coverage: Coverage) -> Snapshot:
    return snapshot.with_section(section, getattr(snapshot, section) if value is None else value, coverage)


def collect(target: Target, sections: Collection[str] | None = None) -> Snapshot:
    """The interpreter, the distributions, and the other sections: all of them, or those named."""
    snapshot = Snapshot().with_section("interpreter", target.interpreter)
    snapshot = _add(snapshot, "distributions", *_run_probe("distributions", target))
    target.set_distributions(snapshot.distributions)
    for section in (*PORTABLE_SECTIONS, *LINUX_SECTIONS):
        if sections is None or section in sections:
            snapshot = _add(snapshot, section, *_run_probe(section, target))
    return snapshot
