"""Finds the value that belongs to a label: under a JSON key, in a table's column, or in an assignment."""
