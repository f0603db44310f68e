"""Finds free ports on the loopback address."""

import secrets
import socket

LOOPBACK = "127.0.0.1"

# Outgoing connections get higher ports, so none of them can take a server's port while it restarts.
_PORTS = range(15000, 32000)
_handed_out: set[int] = set()


def is_free(port: int) -> bool:
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError:
        return False
    return True


def free_port(preferred: int | None = None) -> int:
    """`preferred` if it is free, else a free port that this process has not been given before."""
    port = preferred
    while port is None or not is_free(port):
        candidate = secrets.choice(_PORTS)
        port = None if candidate in _handed_out else candidate
    _handed_out.add(port)
    return port
