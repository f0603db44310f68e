"""How an attempt at a stream is named."""

REDONE = "redo-"
"""Starts the name of an attempt that stands in for a worker that is gone. Other attempts may run beside a live one."""
