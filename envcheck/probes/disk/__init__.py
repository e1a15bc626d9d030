"""The parts of the `layout` section."""
