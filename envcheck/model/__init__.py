"""Frozen data that every other layer shares: the Snapshot, findings and remedies."""
