"""Writing to topics, and learning whether each message has arrived."""
