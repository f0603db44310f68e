"""Turns the files that operators bring (directories, word lists, data maps) into changes to a tenant. Does no I/O."""
