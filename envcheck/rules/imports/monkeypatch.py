"""eventlet, gevent and trio: a fault of versions, and faults of order."""

from __future__ import annotations

from typing import Iterator

from envcheck.formats.versions import satisfies
from envcheck.knowledge.breaks import ranged
from envcheck.knowledge.monkeypatch import GREEN_DNS, GreenDns
from envcheck.model.finding import Finding, Fold, Severity
from envcheck.model.import_order import Arrival, Patch, Step
from envcheck.model.remedy import EditSource, Remedy, Require, SetVariable
from envcheck.model.text import Message, say
from envcheck.rules.facts import Facts
from envcheck.rules.packages.breaks import is_present
from envcheck.rules.registry import rule

_NO_GREEN_DNS = "EVENTLET_NO_GREENDNS"


def _green_dns_is_off(facts: Facts) -> bool:
    return facts.snapshot.variables.get(_NO_GREEN_DNS, "").lower() == "yes"


def _has_epoll(facts: Facts) -> bool:
    return facts.snapshot.interpreter.markers.get("sys_platform", "linux") == "linux"


def _failing_row(facts: Facts) -> GreenDns | None:
    if "eventlet" not in facts.installed or "trio" not in facts.installed or _green_dns_is_off(facts):
        return None
    rows = facts.matrices.rows(GREEN_DNS)
    return next((row for row in rows if all(is_present(facts, text) for text in row.when)), None)


def _chain(steps: tuple[Step, ...]) -> list[Message]:
    shown = steps if len(steps) <= 6 else (*steps[:3], *steps[-3:])
    return [f"{step.file}:{step.line}: {step.statement}" for step in shown]


@rule("eventlet-greendns", "monkeypatch", needs=("distributions",), rank=32)
def eventlet_greendns(facts: Facts) -> Iterator[Finding]:
    row = _failing_row(facts)
    if row is None or not _has_epoll(facts):
        return
    order = facts.snapshot.import_order
    severity: Severity = (
        "note" if order.trio_before_eventlet else "warning" if order.entry and not order.eventlet else "error"
    )
    options: list[tuple[Remedy, ...]] = [(SetVariable(_NO_GREEN_DNS, "yes"),)]
    if satisfies(facts.version("python"), row.fix_python) is not False:
        fixes = [ranged(text) for text in row.fix]
        options.insert(0, tuple(Require(*fix[:2]) for fix in fixes if not facts.has(*fix[:2])))
    versions = {name: facts.version(name) for name in ("eventlet", "dnspython", "httpcore", "trio")}
    yield Finding(
        severity,
        ("eventlet", "dnspython", "trio"),
        say("monkeypatch.greendns", fix=" ".join(row.fix), **versions),
        evidence=(say("monkeypatch.route", **versions), *_chain(order.eventlet.chain if order.eventlet else ())),
        remedies=options[0],
        alternatives=tuple(options[1:]),
        folds=(Fold("known-break", ("eventlet", "dnspython")),),
        proof="import eventlet",
    )


def _eventlet_imports_trio_first(facts: Facts) -> bool:
    accepted = ">=0.30" if facts.has("dnspython", ">=2.8") else ">=0.23"
    versions_allow = (
        facts.has("eventlet", ">=0.41.4") and facts.has("dnspython", ">=2.6") and facts.has("trio", accepted)
    )
    return versions_allow and not _green_dns_is_off(facts)


def _trio_fails(facts: Facts, patch: Patch) -> bool:
    """Up to 0.25, trio reads `select.epoll` on import. Later it fails instead on eventlet's socket class."""
    is_eventlet = patch.library == "eventlet"
    fails = patch.removes_epoll if facts.has("trio", "<0.26") else is_eventlet and patch.replaces_socket
    return fails and not (is_eventlet and _eventlet_imports_trio_first(facts))


def _edit(arrival: Arrival) -> tuple[Remedy, ...]:
    return (EditSource(*arrival.edit),) if arrival.edit else ()


def _order_evidence(patch: Patch, arrival: Arrival) -> tuple[Message, ...]:
    patched = say("monkeypatch.patched", place=_chain(patch.chain)[-1])
    return (patched, *_chain(arrival.chain)) if arrival.after_patch else (*_chain(arrival.chain), patched)


@rule("patch-order", "monkeypatch", needs=("import_order", "distributions"), rank=34)
def patch_order(facts: Facts) -> Iterator[Finding]:
    order = facts.snapshot.import_order
    patch, trio = order.patch, order.trio
    if patch is None:
        return
    if trio and trio.after_patch and not trio.caught and _has_epoll(facts) and _trio_fails(facts, patch):
        upgrade: tuple[Remedy, ...] = (Require("trio", ">=0.26"),) if patch.library == "gevent" else ()
        yield Finding(
            "error" if trio.certain else "warning",
            (patch.library, "trio"),
            say(f"monkeypatch.trio-after-{patch.library}", trio=facts.version("trio")),
            evidence=_order_evidence(patch, trio),
            remedies=_edit(trio) or upgrade,
            alternatives=(upgrade,) if upgrade and trio.edit else (),
        )
    early = [arrival for arrival in (order.ssl_context, order.ssl) if arrival and not arrival.after_patch]
    if patch.replaces_ssl and early:
        arrival = early[0]
        holders = tuple(step.owner for step in reversed(arrival.chain) if step.owner)
        yield Finding(
            "warning",
            (patch.library, *holders),
            say("monkeypatch.ssl-before", library=patch.library),
            evidence=_order_evidence(patch, arrival),
            remedies=_edit(arrival),
        )
