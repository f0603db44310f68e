"""What travels on our Kafka topics. No I/O."""
