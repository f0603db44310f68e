"""People's names that no directory lists."""
