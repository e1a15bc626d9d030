"""The parts of the release-table refresh."""
