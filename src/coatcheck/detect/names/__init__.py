"""Finds people's names without a directory."""
