"""The memory index's data in Redis."""
