"""Which records of a partition are finished, and how that is written down. Nothing here talks to Kafka."""
