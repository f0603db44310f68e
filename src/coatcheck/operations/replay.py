"""ai.dead-letters ─▶ replay ─▶ the topic that each came from

A replay is safe to run at any time. It pays for no request that was answered since, and overtakes no later write.
"""

import hashlib
from collections.abc import AsyncIterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import orjson

from coatcheck.engine.backlog import CHUNK_BYTES, CHUNK_RECORDS
from coatcheck.errors import Refusal
from coatcheck.kafka.consuming.reader import history
from coatcheck.kafka.producing.outbox import Delivery, Message, Outbox
from coatcheck.memory.storage.documents import TOMBSTONE_DAYS
from coatcheck.messages import topics
from coatcheck.messages.audit import AuditEvent
from coatcheck.messages.dead_letter import Contents, DeadLetter, replayed_place
from coatcheck.messages.envelope import MAX_REQUEST_BYTES, Request, caller_of, parse_request
from coatcheck.operations.dead_letters import Selection, find_letters
from coatcheck.settings import KafkaSettings
from coatcheck.shield.keys import CannotOpen
from coatcheck.stages.requests import id_digest
from coatcheck.store.store import Store
from coatcheck.store.tenants.records import Tenant

SkipReason = str | None
"""Why a letter was skipped; None if it was replayed."""

_WRITES = ("memory.put", "memory.delete")
# For each topic of changes, the audit events that a late change could undo.
_OVERTAKEN = {topics.TIER_CHANGES: ("tier_changed",), topics.TENANT_CHANGES: ("tenant_changed", "erased")}


@dataclass(repr=False)
class _Letter:
    """A dead letter, opened."""

    tenant: str | None
    """None if the letter was refused because there was no such tenant."""
    topic: str
    contents: Contents
    published: datetime
    request: Request | None

    @property
    def is_write(self) -> bool:
        return self.request is not None and self.request.api in _WRITES

    @property
    def identity(self) -> bytes:
        """The same for a request and its caller's retry, which differ in their deadlines at most."""
        if self.request is None or self.is_write:
            text = b"%r %s" % (self.published if self.is_write else None, self.contents.value)
        else:
            is_late = self.request.deadline and self.request.deadline < datetime.now(UTC)
            text = orjson.dumps([bool(is_late), self.request.model_dump(exclude={"deadline"})])
        return hashlib.sha256(text).digest()


class _WhatHappenedSince:
    def __init__(self) -> None:
        self._served: dict[tuple[str, str], datetime] = {}
        """When each of the letters' requests was last masked and sent on, by tenant and id."""
        self._changed: dict[tuple[str, str], datetime] = {}
        """When each tenant last changed, by tenant and topic of changes."""
        self._tenants: dict[str, Tenant | Refusal] = {}

    async def read(self, kafka: KafkaSettings, store: Store, selection: Selection, *, again: bool) -> None:
        requests: dict[str, set[str]] = {}
        earliest = datetime.now(UTC)
        async for _, sealed in find_letters(kafka, selection):
            if isinstance(letter := _opened(sealed, store), str):
                continue
            if letter.tenant and letter.tenant not in self._tenants:
                self._tenants |= await store.tenants.load([letter.tenant], fresh=True)
            if letter.topic in _OVERTAKEN and (tenant := caller_of(letter.contents.value).tenant):
                await self._note_changes(store, tenant, letter.topic)
            elif letter.request and not letter.is_write and not again:
                requests.setdefault(letter.request.tenant, set()).add(letter.request.id)
                earliest = min(earliest, letter.published)
        if requests:
            await self._note_served(kafka, store, requests, earliest)

    def objection(self, letter: _Letter) -> str | None:
        tenant = self._tenants.get(letter.tenant or "")
        if isinstance(tenant, Tenant) and letter.published.timestamp() < tenant.begun_anew:
            return "its tenant has been erased since"
        if letter.topic in _OVERTAKEN:
            changed = self._changed.get((caller_of(letter.contents.value).tenant or "", letter.topic))
            if changed and changed >= letter.published:
                return "the tenant has been changed since, so publish the change anew if it still holds"
        elif letter.is_write:
            if letter.published < datetime.now(UTC) - timedelta(days=TOMBSTONE_DAYS):
                return "too old to tell whether the document has been deleted since"
        elif letter.request:
            served = self._served.get((letter.request.tenant, letter.request.id))
            if served and served >= letter.published:
                return "its id has been answered since (--again includes them)"
        return None

    async def _note_changes(self, store: Store, tenant: str, topic: str) -> None:
        if (tenant, topic) not in self._changed:
            times = [
                each.time for each in await store.pending.recent_changes(tenant) if each.event in _OVERTAKEN[topic]
            ]
            self._changed[tenant, topic] = max(times, default=datetime.min.replace(tzinfo=UTC))

    async def _note_served(
        self, kafka: KafkaSettings, store: Store, requests: dict[str, set[str]], since: datetime
    ) -> None:
        # For each tenant: from an id, or from the digest that the audit has in its place, to the id.
        ids: dict[bytes | None, dict[str, str]] = {}
        for name, tenant in (await store.tenants.load(requests)).items():
            if isinstance(tenant, Tenant):
                ids[name.encode()] = {shown: id for id in requests[name] for shown in (id, id_digest(tenant, id))}
        async for record in history(kafka, topics.AUDIT, since=since):
            if wanted := ids.get(record.key):
                with suppress(ValueError):
                    event = AuditEvent.model_validate_json(record.value or b"")
                    for entry in event.details["requests"] if event.event == "requests_masked" else ():
                        if id := wanted.get(entry.get("digest", entry["id"])):
                            self._served[event.tenant, id] = event.time


async def replay_letters(
    kafka: KafkaSettings, store: Store, selection: Selection, *, again: bool, dry_run: bool
) -> AsyncIterator[SkipReason]:
    # Letters that arrive while we work are left for the next run, as nothing has been read about them.
    selection = selection._replace(until=min(selection.until or datetime.now(UTC), datetime.now(UTC)))
    await (since := _WhatHappenedSince()).read(kafka, store, selection, again=again)
    seen: set[bytes] = set()
    async with Outbox.open(kafka) as outbox:
        async for batch in _batches(find_letters(kafka, selection)):
            async with nullcontext() if dry_run else store.replays.lock():
                done = set() if again else await store.replays.among(list(batch))
                sent: dict[str, Delivery | None] = {}
                for mark, sealed in batch.items():
                    letter = "replayed before (--again includes them)" if mark in done else _opened(sealed, store)
                    if isinstance(letter, str):
                        yield letter
                    elif objection := since.objection(letter):
                        yield objection
                    elif (identity := letter.identity) in seen:
                        sent[mark] = None
                        yield "the same message as another letter"
                    elif dry_run:
                        seen.add(identity)
                        yield None
                    else:
                        seen.add(identity)
                        _, key, value, headers = letter.contents
                        sent[mark] = outbox.send(letter.topic, Message(key, value, headers, source=mark))
                for mark, delivery in list(sent.items()):
                    if delivery:
                        if rejection := (await delivery).get(mark):
                            del sent[mark]
                        yield rejection
                if not dry_run:
                    await store.replays.add(sent)


def _opened(sealed: DeadLetter, store: Store) -> _Letter | str:
    """The opened letter, or else the reason why it cannot be replayed."""
    topic = sealed.origin.partition(":")[0]
    if topic in (topics.MASKED_REQUESTS, topics.PARKED_REQUESTS):
        return "masked under an earlier policy, so the caller must send the request again"
    try:
        contents = sealed.open(store.keys)
    except CannotOpen:
        return "sealed under another master key"
    if contents.value is None or (topic == topics.REQUESTS and len(contents.value) > MAX_REQUEST_BYTES):
        return "too large"
    request = None
    if topic == topics.REQUESTS:
        with suppress(Refusal):
            request = parse_request(contents.key, contents.value)
    place = replayed_place(contents.headers)
    milliseconds = min(place.timestamp if place else float("inf"), sealed.time.timestamp() * 1000)
    tenant = None if sealed.reason == "unknown_tenant" else caller_of(contents.value).tenant or sealed.tenant
    return _Letter(tenant, topic, contents, datetime.fromtimestamp(milliseconds / 1000, UTC), request)


async def _batches(letters: AsyncIterator[tuple[str, DeadLetter]]) -> AsyncIterator[dict[str, DeadLetter]]:
    """Batches of letters. Each key is the mark that Redis keeps to show that the letter has been replayed."""
    batch: dict[str, DeadLetter] = {}
    async for name, letter in letters:
        # A name is used again when a topic is made anew; with the time it is unique.
        batch[f"{name}@{letter.time.timestamp()}"] = letter
        if len(batch) == 8 * CHUNK_RECORDS or len(letter.sealed) > CHUNK_BYTES:
            yield batch
            batch = {}
    if batch:
        yield batch
