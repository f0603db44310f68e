"""ai.tenant-changes, ai.tier-changes ─▶ control ─▶ Redis

The audit event and the rebuild are part of the same transaction. `relay` and `fan_out` take them on from there.
"""

import math
from functools import partial
from typing import Any

from coatcheck.engine.backlog import Record
from coatcheck.engine.chunk import Chunk
from coatcheck.errors import Refusal
from coatcheck.messages import topics
from coatcheck.messages.changes import Confirmation, Signed, TenantChange, TierChange
from coatcheck.messages.envelope import Caller, caller_of, parse_message, response
from coatcheck.shield.policy.changes import Change
from coatcheck.stages.refusing import Refuser, as_refusal
from coatcheck.store.redis.retry import RedisRetry
from coatcheck.store.store import Store


class ApplyChanges:
    name = "control"
    topic = topics.TENANT_CHANGES
    capacity = 16 * 2**20
    message: type[Signed] = TenantChange

    def __init__(self, store: Store) -> None:
        self._store = store
        self._refuse = Refuser(self.name, store)
        # A change that was dropped would leave someone unmasked, so it waits for Redis.
        self._retry = RedisRetry(self.name, math.inf)

    async def handle(self, chunk: Chunk) -> None:
        for record in chunk.records:
            try:
                event = parse_message(self.message, record.key, record.value)
                confirmation = await self._retry(partial(self._apply, event))
                caller = Caller(event.id, event.tenant, event.reply_to)
                chunk.send(record, caller.reply_to, event.tenant, response(caller, 200, body=confirmation))
            except Exception as error:
                await self._refuse.all(chunk, [(record, as_refusal(error), caller_of(record.value))])

    async def _apply(self, event: Signed) -> dict[str, Any]:
        changed = await self._store.editor.apply(
            event.tenant,
            event if isinstance(event, Change) else Change(),
            tier=event.tier if isinstance(event, TierChange) else None,
            actor=event.actor,
            reason=event.reason,
            event_id=f"{self.topic} {event.id}",
        )
        hold = (await self._store.tenants.get(event.tenant)).hold
        return Confirmation(changed=changed, held_back=hold.message if hold else None).model_dump(exclude_defaults=True)

    def refuse(self, chunk: Chunk, record: Record, refusal: Refusal) -> None:
        self._refuse(chunk, record, refusal, caller_of(record.value))


class ApplyTierChanges(ApplyChanges):
    name = "control-tiers"
    topic = topics.TIER_CHANGES
    message = TierChange
