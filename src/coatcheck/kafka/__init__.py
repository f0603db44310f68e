"""Talking to Kafka: connecting, producing, reading outside a consumer group, and setting up topics."""
