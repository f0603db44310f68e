"""A tenant's memory index, on a model whose vectors say exactly which text they were made from."""

import asyncio
import base64
import hashlib
import json
from array import array

from aiohttp import web

from coatcheck.client.tiers import change_tier
from coatcheck.memory.messages import Put
from coatcheck.memory.storage.documents import Write
from coatcheck.messages.erasures import Place
from coatcheck.shield.policy.changes import Change
from tests.support.pipeline import until


def vector_of(text, dimensions=64):
    return [component / 50 for component in array("b", hashlib.shake_128(text.encode()).digest(dimensions))]


def floats(chunk):
    return array("f", base64.b64decode(chunk["vector"])).tolist()


def mail(number):
    """Masked under the default tier, and under no other."""
    return f"Ticket {number} came from user{number}@example.org"


class Embedder:
    """A provider's script. A call waits while `holds` is true of one of its texts, and fails if `rejects` is."""

    def __init__(self):
        self.holds = self.rejects = lambda text: False
        self.status = 400
        self.dimensions = 64
        self.calls = []

    @property
    def texts(self):
        return [text for call in self.calls for text in call]

    def release(self):
        self.holds = lambda text: False

    async def __call__(self, call):
        self.calls.append(texts := call.body["input"])
        while any(map(self.holds, texts)):
            await asyncio.sleep(0.01)
        if any(map(self.rejects, texts)):
            return web.json_response({"error": {"message": "no", "code": "not_this"}}, status=self.status)
        return {"data": [{"index": at, "embedding": vector_of(text, self.dimensions)} for at, text in enumerate(texts)]}


class Memory:
    def __init__(self, settings, store, client, embedder):
        self._settings, self._store, self.client, self.embedder = settings, store, client, embedder
        self.tenant = client.tenant

    async def ask(self, api, **body):
        return await self.client.request(f"memory.{api}", body, timeout=45)

    async def answer(self, api, **body):
        response = await self.ask(api, **body)
        assert response.error is None
        return response.body

    async def put(self, **texts):
        for answer in await asyncio.gather(*(self.answer("put", document=id, text=text) for id, text in texts.items())):
            assert answer["indexed"]

    async def fill(self, count):
        """Indexes that many mails, in far fewer calls than puts would take."""
        tenant = await self._store.tenants.get(self.tenant)
        puts = [Put(document=f"d{number}", text=mail(number)) for number in range(count)]
        await self._store.documents.write([Write(tenant, put, Place(-1, 0, 0)) for put in puts])
        await self._store.editor.rebuild(self.tenant, from_scratch=False, actor="test")
        await self.rebuilt()
        self.embedder.calls.clear()

    async def search(self, query="anything", limit=100):
        """The documents found, and whether the index is incomplete."""
        answer = await self.answer("search", query=query, limit=limit)
        return {result["document"] for result in answer["results"]}, answer["rebuilding"]

    async def exact(self, query):
        """The documents with a vector of the very text that the query masks to now."""
        answer = await self.answer("search", query=query)
        return [result["document"] for result in answer["results"] if result["score"] > 0.99]

    async def set_tier(self, tier):
        return (await change_tier(self._settings.kafka, self.tenant, tier, actor="test", reason="a test")).changed

    async def change(self, **change):
        return await self._store.editor.apply(self.tenant, Change(**change), actor="test")

    async def status(self):
        return await self._store.rebuilds.status(self.tenant)

    async def reaches(self, condition):
        async def is_there():
            return condition(await self.status())

        await until(is_there, timeout=60)

    async def rebuilt(self):
        await self.reaches(lambda status: status.run.finished and not status.rebuilding)

    async def vector_sets(self):
        keys = await self._store.redis.keys(f"coatcheck:{self.tenant}:vectors:*")
        return {int(key.split(b":")[-1]): await self._store.redis.execute_command("VCARD", key) for key in keys}

    async def events(self, wire, until_there_is):
        """The tenant's messages on ai.vectors, once one of them has these fields."""

        async def read():
            records = await wire.records("ai.vectors")
            events = [json.loads(record.value) for record in records if record.key == self.tenant.encode()]
            return any(until_there_is.items() <= event.items() for event in events) and events

        return await until(read)
