"""A stage's consumer group: who owns which partition, and how partitions change hands."""
