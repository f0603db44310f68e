"""Comparing Redis with the journal in Kafka, so that an older copy of it never masks less or brings anything back.

Deletions and erasures that Redis lacks are applied again. A change that it lacks cannot be, because the journal holds
no values: its tenant is held back until an operator has made the change again.
"""

import asyncio
import logging
import secrets
from collections.abc import Awaitable, Callable, Collection, Sequence
from typing import Any, NamedTuple

from redis.asyncio import Redis

from coatcheck.messages import topics
from coatcheck.messages.erasures import DocumentDeleted
from coatcheck.store.erasure.apply import apply_erasures
from coatcheck.store.pending import Pending
from coatcheck.store.redis.client import sorted_members
from coatcheck.store.redis.errors import CommandFailed, FailingOver
from coatcheck.store.redis.names import ALL_TENANTS, key
from coatcheck.store.redis.primary import Primary, ServerIdentity
from coatcheck.store.redis.scripts import Script
from coatcheck.store.rollback.journal import Journal, Witness

log = logging.getLogger(__name__)

# How far `ai.erasures` has been applied. It is in Redis so that it goes back together with the data.
_APPLIED = "coatcheck:erasures-applied"
_PAUSE = 0.2
_NO_WITNESS = Witness(0, exists=False)

_NOTE_TOPIC_IDS = Script(__file__, "note_topic_ids")
_NOTE_APPLIED = Script(__file__, "note_applied", APPLIED=_APPLIED)
_HOLD_BACK_IF_OLDER = Script(__file__, "hold_back_if_older")

DeleteAgain = Callable[[Redis, Sequence[DocumentDeleted]], Awaitable[None]]


class Comparison(NamedTuple):
    held: list[str]
    missing: list[str]
    """Tenants that were created and never erased, and that Redis does not have."""
    unwitnessed: dict[str, Witness]
    """What the journal should say, where it says something else."""


class RollbackGuard:
    def __init__(self, primary: Primary, redis: Redis, journal: Journal, delete_again: DeleteAgain) -> None:
        """`redis` is a client whose connections do not wait for `admit`."""
        self._primary = primary
        self._redis = redis
        self._journal = journal
        self._delete_again = delete_again
        self._pending = Pending(redis)
        self._comparing = asyncio.Lock()
        self._admitting = asyncio.Lock()
        self._admitted: ServerIdentity | None = None

    async def admit(self) -> None:
        """Returns once the server that is primary now has been compared with the journal."""
        async with self._admitting:
            while not (identity := self._primary.identity) or identity != self._admitted:
                await self.compare()
                self._admitted = identity

    async def compare(self, names: Collection[str] | None = None) -> Comparison:
        """Brings Redis in line with the journal, for these tenants or for all."""
        async with self._comparing:
            await self._journal.catch_up()
            await self._repeat_erasures()
            if names is None:
                names = self._journal.highest.keys() | await sorted_members(self._redis, ALL_TENANTS)
            witnessed = {name: self.witnessed(name) for name in sorted(names)}
            version = secrets.token_hex(8)
            calls = [(key(name, "tenant"), witness.number, version) for name, witness in witnessed.items()]
            states = await _HOLD_BACK_IF_OLDER.run_each(self._redis, calls)
        found = Comparison([], [], {})
        for (name, witness), (number, is_held) in zip(witnessed.items(), states, strict=True):
            stored = Witness(int(number), exists=number != b"0")
            if is_held:
                found.held.append(name)
            if witness.exists and not stored.exists:
                found.missing.append(name)
            if (due := max(witness, stored)) != self._journal.last.get(name, _NO_WITNESS):
                found.unwitnessed[name] = due
        return found

    async def topics_made_anew(self) -> list[str]:
        """Those first seen with another id in the last day. Kafka itself keeps no trace of a deleted topic."""
        ids = [part for pair in (await self._journal.topic_ids()).items() if pair[0].startswith("ai.") for part in pair]
        return [name.decode() for name in await _NOTE_TOPIC_IDS.run(self._redis, *ids)]

    def witnessed(self, name: str) -> Witness:
        """The tenant's last change that Kafka knew of at the last comparison."""
        return self._journal.highest.get(name, _NO_WITNESS)

    async def witness(self, name: str) -> None:
        """Returns once Kafka has the number of the tenant's last change, and its audit event.

        A change that went to a primary which is being replaced is not witnessed: that would hold its tenant back.
        """
        while True:
            try:
                async with self._primary.writing(self._redis):
                    number = await self._redis.hget(key(name, "tenant"), "changed")
                    waiting = await self._pending.read()
                break
            except FailingOver:
                await asyncio.sleep(_PAUSE)
                await self._primary.locate()
        # After a restore, the audit is where an operator reads which changes to make again.
        events = {
            each.position: each.value for each in waiting if (each.topic, each.tenant) == (topics.AUDIT, name.encode())
        }
        await self._journal.audit(name, events.values())
        await self._pending.forget(events)
        if number:
            await self._journal.witness({name: Witness(int(number), exists=True)})

    async def witness_erased(self, name: str) -> None:
        await self._journal.witness({name: Witness(self.witnessed(name).number + 1, exists=False)})

    async def _repeat_erasures(self) -> None:
        stored: Any = await self._redis.hgetall(_APPLIED)
        replication_id = self._primary.identity.replication_id if self._primary.identity else "unknown"
        # An offset means nothing in a topic that was made anew, so each field has the topic's id in its name.
        ends = self._journal.erasures_end
        fields = {number: f"{self._journal.erasures_id}:{number}".encode() for number in ends}
        applied = {number: int(stored.get(field, 0)) for number, field in fields.items()}
        if applied == ends:
            return
        is_complete = True
        async for erasures in self._journal.erasures_since(applied):
            try:
                await apply_erasures(self._redis, erasures)
                await self._delete_again(self._redis, [each for each in erasures if isinstance(each, DocumentDeleted)])
            except CommandFailed as error:  # one tenant's damaged key must not keep all others from being served
                log.error("an erasure cannot be applied", extra={"cause": error.message})
                is_complete = False
        if not is_complete:
            return
        # After a fail-over in between, the new primary may lack what we have just applied to the old one.
        if not await _NOTE_APPLIED.run(
            self._redis, replication_id, *(part for n in ends for part in (fields[n], ends[n]))
        ):
            await self._primary.locate()
            await self._repeat_erasures()
