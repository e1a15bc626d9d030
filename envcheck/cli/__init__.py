"""The command line: wiring and exit status only."""
