"""The rules about GPUs. `rules/hardware.py` declares them, and a machine without one never imports these."""
