"""The ways into the command. They shield envcheck's own imports from the environment that it is asked about."""

from __future__ import annotations

import gc
import os
import sys


def _demote_foreign_paths() -> None:
    """Move PYTHONPATH and the working folder to the end of `sys.path`.

    Either may be the fault: a `random.py` of the user's, or the packages of another Python. Children still get
    the variable unchanged.
    """
    home = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    foreign = {os.path.abspath(entry) for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep)}
    foreign.add(os.getcwd())
    foreign -= {home, os.path.dirname(os.__file__)}
    sys.path.sort(key=lambda entry: os.path.abspath(entry) in foreign)


def _start(default_python: str | None) -> None:
    try:
        _demote_foreign_paths()
    except FileNotFoundError:  # the working folder has been deleted
        os.chdir(os.sep)
        _demote_foreign_paths()
    # A run is short and makes little garbage, and the collector's passes over all that is imported cost a tenth of it.
    gc.set_threshold(200_000)
    from envcheck.cli.main import main

    status = main(sys.argv[1:], default_python)
    gc.freeze()
    sys.exit(status)


def console_script() -> None:
    """`envcheck`: look at the active environment."""
    _start(None)


def as_module() -> None:
    """`python -m envcheck` and the `.pyz`: look at the interpreter that was named."""
    _start(sys.executable)
