"""The ways into the command. They shield envcheck's own imports from the environment that it is asked about."""

# Only modules that are built in or loaded already: under `python -m`, the working folder is first on the path.
import atexit
import gc
import os
import sys


def _shield_imports() -> None:
    """Take the working folder off `sys.path`, and move the rest of PYTHONPATH to the end.

    The first may be a stranger's, and even from the end it would serve the modules that Python only tries for, such
    as `msvcrt`. The second may be the fault: the packages of another Python. Children get the variable unchanged.
    """
    home = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    libraries = tuple(os.path.join(prefix, "lib", "python") for prefix in (sys.prefix, sys.base_prefix))
    entries = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    local = {os.path.abspath(entry) for entry in ("", *entries) if not os.path.isabs(entry)}
    local = {folder for folder in local if folder != home and not folder.startswith(libraries)}
    foreign = set(map(os.path.abspath, entries)) - {home, os.path.dirname(os.__file__)}
    kept = (entry for entry in sys.path if os.path.abspath(entry) not in local)
    sys.path[:] = sorted(kept, key=lambda entry: os.path.abspath(entry) in foreign)


def _fill_closed_streams() -> None:
    """Or the next file to be opened would take a closed stream's number. Children do not inherit the stand-in."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode, encoding="utf-8"))  # noqa: SIM115


def _own_command() -> str:
    """`python -m envcheck` or `python envcheck.pyz`, with as much of Python's path as the shell needs."""
    import shutil

    from envcheck.formats.shell import command_line

    if shutil.which("envcheck") == sys.argv[0] and shutil.which("python3") == sys.executable:
        return "envcheck"  # the archive, under that name on PATH
    name = os.path.basename(sys.executable)
    python = name if shutil.which(name) == sys.executable else sys.executable
    is_archive = hasattr(globals()["__loader__"], "archive") and os.path.basename(sys.argv[0]) != "__main__.py"
    return command_line([python, *([sys.argv[0]] if is_archive else ["-m", "envcheck"])])


def _run(argv: "list[str]", default_python: "str | None") -> int:
    from envcheck.invocation import Spelling, spelled
    from envcheck.probes.system.kernel_process import find_kernel

    command = _own_command() if default_python else "envcheck"
    # `notebook/child.py` sets it. The commands that `run` starts must not see it.
    mark = os.environ.pop("ENVCHECK_EVENT_MARK", "")
    if mark:
        from envcheck.cli.cell import serve

        return serve(mark, command)
    kernel = find_kernel()
    with spelled(Spelling("!" * bool(kernel and kernel.is_bang) + command, command)):
        if kernel:
            from envcheck.cli.cell_shell import main_in_cell

            return main_in_cell(argv, default_python, kernel.python)
        from envcheck.cli.main import main

        return main(argv, default_python)


def _start(default_python: "str | None") -> int:
    _fill_closed_streams()
    try:
        _shield_imports()
    except FileNotFoundError:  # the working folder has been deleted
        os.chdir(os.sep)
        _shield_imports()
    # A run is short and makes little garbage, and the collector's passes over all that is imported cost a tenth of it.
    gc.set_threshold(200_000)
    status = _run(sys.argv[1:], default_python)
    gc.freeze()
    return status


def _leave(statuses: "list[int]") -> None:
    """Spares taking every module apart. Where the run or a write has failed, Python ends in its own way."""
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    except (OSError, ValueError):
        return
    for status in statuses:
        os._exit(status)


def console_script() -> None:
    """`envcheck`: look at the active environment."""
    statuses: list[int] = []
    atexit.register(_leave, statuses)  # the first to be registered is the last to run
    statuses.append(_start(None))
    sys.exit(statuses[0])


def as_module() -> None:
    """`python -m envcheck` and the `.pyz`: look at the interpreter that was named."""
    sys.exit(_start(sys.executable))
