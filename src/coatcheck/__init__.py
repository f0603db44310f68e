"""A privacy shield for AI traffic: personal data out, handles in, replies restored."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from coatcheck.client.client import Client
    from coatcheck.client.sdk import async_http_client, http_client
    from coatcheck.client.stream import NoResponse, StreamFailed
    from coatcheck.detect.detector import scan
    from coatcheck.detect.findings import Category, Finding, Tier
    from coatcheck.errors import CoatcheckError
    from coatcheck.messages.envelope import Response

__all__ = [
    "Category",
    "Client",
    "CoatcheckError",
    "Finding",
    "NoResponse",
    "Response",
    "StreamFailed",
    "Tier",
    "async_http_client",
    "http_client",
    "scan",
]

# Loaded on first use, so that a client does not pay for the detector, nor `--help` for either.
_HOMES = {
    "Category": "detect.findings",
    "Client": "client.client",
    "CoatcheckError": "errors",
    "Finding": "detect.findings",
    "NoResponse": "client.stream",
    "Response": "messages.envelope",
    "StreamFailed": "client.stream",
    "Tier": "detect.findings",
    "async_http_client": "client.sdk",
    "http_client": "client.sdk",
    "scan": "detect.detector",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'coatcheck' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"coatcheck.{_HOMES[name]}"), name)
    return value
