"""Finds personal data and secrets in text. Does no I/O."""
