"""Finds values by their format: accounts, cards, phone numbers, national ids and network addresses."""
