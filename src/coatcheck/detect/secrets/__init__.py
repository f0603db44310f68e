"""Passwords, keys and tokens, which are withheld and get no handle."""
