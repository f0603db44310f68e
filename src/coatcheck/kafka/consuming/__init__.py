"""Reading topics outside any consumer group."""
