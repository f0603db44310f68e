"""Swapping the values in a request's texts for handles."""
