"""Talking to Kafka: connections, producing, and reading outside a consumer group."""
