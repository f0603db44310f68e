"""Imports a tenant's directory of people. `people.read_directory` is the way in."""
