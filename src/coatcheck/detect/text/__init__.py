"""Tools for text: normalizing it, splitting it into words, and spelling values and handles."""
