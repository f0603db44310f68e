"""Forgetting a person, a value or a whole tenant."""
