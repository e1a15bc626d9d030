"""Follows imports by reading source, as the inspected interpreter would run them."""
