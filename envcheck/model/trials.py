"""What really happened when packages were imported and exercised."""

from typing import NamedTuple, Tuple

from envcheck.model.log import Log


class Trial(NamedTuple):
    # The distribution that it is about, and the Python that was run.
    name: str
    code: str
    # Part of the stack, or imported by the entry, rather than merely installed.
    is_wanted: bool = True
    # For a failure: the signal that ended it, if one did, and what it printed.
    signal: str = ""
    log: Log = Log()


class Trials(NamedTuple):
    passed: Tuple[Trial, ...] = ()
    failed: Tuple[Trial, ...] = ()
