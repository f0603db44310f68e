"""Walks a request or a reply along the shapes that its dialect declares."""
