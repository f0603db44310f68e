"""Publishing the events that wait in Redis, where a change stores them, to `ai.audit` and `ai.vectors`."""

import asyncio
from contextlib import suppress

from coatcheck.kafka.producing.outbox import Message, Outbox
from coatcheck.store.redis.errors import StoreError
from coatcheck.store.store import Store

_PAUSE = 0.25


async def relay_pending(store: Store, outbox: Outbox) -> None:
    """Several workers may move the same event, so it may arrive twice."""
    while True:
        with suppress(StoreError):
            deliveries = {
                position: outbox.send(topic, Message(tenant, value, source=position))
                for position, topic, tenant, value in await store.pending.read(count=500)
            }
            await store.pending.forget([at for at, done in deliveries.items() if at not in await asyncio.shield(done)])
        await asyncio.sleep(_PAUSE)
