"""Putting the values back into a reply."""
