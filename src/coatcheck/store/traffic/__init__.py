"""What requests leave in Redis, and how much of it a tenant may have."""
