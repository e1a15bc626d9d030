"""What a bug report carries, and what it must not."""

from typing import Mapping, NamedTuple, Tuple

from envcheck.model.snapshot import Snapshot


class Saved(NamedTuple):
    snapshot: Snapshot
    # Facts for people and for `envcheck diff` that no rule reads, under collect_env's labels.
    details: Mapping[str, str] = {}
    # The release of envcheck that wrote it.
    written_by: str = ""


class Identity(NamedTuple):
    """What would tell a reader whose machine this is, or let them in."""

    users: Tuple[str, ...] = ()
    hosts: Tuple[str, ...] = ()
    # Of the instance, the pod or the job.
    ids: Tuple[str, ...] = ()
    secrets: Tuple[str, ...] = ()
