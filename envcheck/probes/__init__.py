"""Reads this machine into a Snapshot."""
