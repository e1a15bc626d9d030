"""Parsers: bytes or text in, data out."""
