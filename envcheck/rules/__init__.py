"""Pure functions from a Snapshot and the matrices to findings, one module for each topic."""
