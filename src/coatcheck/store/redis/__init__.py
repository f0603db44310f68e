"""Talking to Redis: connections, key names, scripts, transactions and errors."""
