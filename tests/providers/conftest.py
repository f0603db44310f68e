from contextlib import nullcontext

import aiohttp
import pytest

from coatcheck.messages.transit import MaskedRequest
from coatcheck.providers.provider import Provider
from coatcheck.providers.streaming import StreamForwarder
from coatcheck.settings import ProviderSettings
from tests.support.pipeline import unique


class Configured:
    """A `Provider`, called as its stage calls it."""

    def __init__(self, settings, session):
        self.name = unique("p")
        self.provider = Provider(self.name, settings, session)
        self.events = []

    async def call(self, body, **fields):
        return await self.provider.call(self._request(body, fields), nullcontext)

    async def stream(self, body, **fields):
        request = self._request(body | {"stream": True}, fields)
        forwarder = StreamForwarder(request, lambda reply: self.events.extend(reply.events))
        try:
            await self.provider.stream(request, forwarder, nullcontext)
        finally:
            self.events += forwarder.last_reply().events

    def _request(self, body, fields):
        defaults = {"id": "r-1", "tenant": "acme", "api": "openai.chat", "provider": self.name, "ticket": ""}
        return MaskedRequest(**defaults | fields, body=body)


@pytest.fixture
async def configured(provider):
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        yield lambda **settings: Configured(ProviderSettings(**{"url": provider.url} | settings), session)
