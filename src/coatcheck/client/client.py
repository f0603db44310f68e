"""`Client`, which publishes a request on Kafka and waits for its response."""

import asyncio
import secrets
import time
import uuid
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any, Self, TypedDict, Unpack

import orjson
from aiokafka import AIOKafkaConsumer, ConsumerRecord
from aiokafka.errors import KafkaError

from coatcheck.client.stream import Inbox, NoResponse, Stream, next_answer
from coatcheck.errors import CoatcheckError, Refusal
from coatcheck.kafka.consuming.reader import reading
from coatcheck.kafka.producing.outbox import TOO_LARGE, Delivery, Message, Outbox
from coatcheck.messages import topics
from coatcheck.messages.envelope import (
    CORRELATION_HEADER,
    MAX_REQUEST_BYTES,
    Caller,
    Response,
    failure,
    parse_object,
    parse_request,
    response,
)
from coatcheck.settings import Settings, load_settings
from coatcheck.shield.policy.policy import check_tenant_name

DEFAULT_TIMEOUT = 600.0
_MISSING_TOPIC_SECONDS = 30
_STALLED_AFTER_SECONDS = 1


class Options(TypedDict, total=False):
    id: str
    provider: str
    keep_handles: bool
    deadline: datetime
    """The provider is not called after this. By default it is when `timeout` ends, as nobody waits any longer."""
    headers: Mapping[str, str]
    """`traceparent`, `anthropic-version`, `anthropic-beta`."""


class Client:
    """Sends one tenant's requests. Use it with `async with`; any number of requests may be in flight at once.

    Without `settings`, they come from `coatcheck.toml` and `COATCHECK_*` variables. Only `kafka` is used.
    """

    def __init__(self, tenant: str, *, settings: Settings | None = None, reply_to: str = topics.RESPONSES) -> None:
        self.tenant = check_tenant_name(tenant)
        self._kafka = (settings or load_settings()).kafka
        self._reply_to = reply_to
        self._ids: set[str] = set()
        self._inboxes: dict[bytes, Inbox] = {}
        """By correlation header rather than by request id, since another service may use the same ids."""
        self._stack = AsyncExitStack()
        self._listener: asyncio.Task[None] | None = None

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            consumer = await stack.enter_async_context(reading(self._kafka, self._reply_to))
            self._outbox = await stack.enter_async_context(Outbox.open(self._kafka, patience=_MISSING_TOPIC_SECONDS))
            self._listener = asyncio.create_task(self._listen(consumer))
            stack.callback(self._listener.cancel)
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        # Closing waits for the broker to read what was sent, which would take for ever if the broker is frozen.
        with suppress(TimeoutError):
            async with asyncio.timeout(5):
                await self._stack.aclose()

    @property
    def is_connected(self) -> bool:
        return self._listener is not None and not self._listener.done()

    async def request(
        self, api: str, body: Mapping[str, Any], *, timeout: float = DEFAULT_TIMEOUT, **options: Unpack[Options]
    ) -> Response:
        """The response, also when it reports a failure. Raises `NoResponse` after `timeout` seconds."""
        if body.get("stream"):
            raise CoatcheckError("a body with `stream` set is for Client.stream")
        async with self._exchange(api, body, timeout, options) as inbox:
            return Response.model_validate(await next_answer(inbox, timeout))

    def stream(
        self, api: str, body: Mapping[str, Any], *, timeout: float = DEFAULT_TIMEOUT, **options: Unpack[Options]
    ) -> Stream:
        """For `async for`, which sends the request. `timeout` is the longest wait for each next event."""
        return Stream(lambda: self._exchange(api, {**body, "stream": True}, timeout, options), timeout)

    @asynccontextmanager
    async def _exchange(
        self, api: str, body: Mapping[str, Any], timeout: float, options: Options
    ) -> AsyncIterator[Inbox]:
        if not self.is_connected:
            raise CoatcheckError("the client is not connected: use it with `async with`")
        defaults = {"id": uuid.uuid4().hex, "deadline": datetime.now(UTC) + timedelta(seconds=timeout)}
        envelope: dict[str, Any] = {**defaults, **options, "tenant": self.tenant, "api": api, "body": body}
        if not isinstance(id := envelope["id"], str) or not id or id in self._ids:
            raise CoatcheckError("an id is a string that no other request in flight has")
        correlation = secrets.token_hex(16).encode()
        headers = {name: value.encode() for name, value in envelope.pop("headers", {}).items()}
        headers[CORRELATION_HEADER] = correlation
        self._ids.add(id)
        self._inboxes[correlation] = inbox = Inbox()
        try:
            await self._await_kafka(timeout)
            if self.is_connected:  # otherwise the inbox holds the reason
                self._publish(envelope | {"reply_to": self._reply_to}, headers, inbox)
            yield inbox
        finally:
            self._ids.remove(id)
            del self._inboxes[correlation]

    async def _await_kafka(self, timeout: float) -> None:
        """While Kafka is down, requests wait here, so that those which time out do not pile up in the outbox."""
        end = time.monotonic() + timeout
        while self.is_connected and self._outbox.stalled_for > _STALLED_AFTER_SECONDS:
            if time.monotonic() > end:
                raise NoResponse(timeout)
            await asyncio.sleep(0.1)

    def _publish(self, envelope: dict[str, Any], headers: dict[str, bytes], inbox: Inbox) -> None:
        caller = Caller(envelope["id"], self.tenant)
        try:
            value = orjson.dumps(envelope)
            if len(value) > MAX_REQUEST_BYTES:
                parse_request(None, value)
        except Refusal as refusal:
            inbox.put_nowait(_refused(caller, refusal))
        except orjson.JSONEncodeError:
            raise CoatcheckError("the body cannot be written as JSON") from None
        else:
            message = Message(self.tenant.encode(), value, list(headers.items()), source=inbox)
            self._outbox.send(topics.REQUESTS, message).add_done_callback(partial(_report_rejection, caller, inbox))

    async def _listen(self, consumer: AIOKafkaConsumer) -> None:
        """Puts each response in its request's inbox. A late duplicate finds no inbox, and is dropped."""
        reason = CoatcheckError("the client was closed")
        try:
            while True:
                for records in (await consumer.getmany(timeout_ms=10_000)).values():
                    for record in records:
                        self._deliver(record)
        except KafkaError as error:
            reason = CoatcheckError(f"cannot read {self._reply_to}: {type(error).__name__}")
        finally:
            for inbox in self._inboxes.values():
                inbox.put_nowait(reason)

    def _deliver(self, record: ConsumerRecord) -> None:
        for name, value in record.headers:
            if name == CORRELATION_HEADER and (inbox := self._inboxes.get(value)):
                with suppress(Refusal):
                    answer = parse_object(record.value)
                    if answer.get("tenant") == self.tenant and str(answer.get("id")) in self._ids:
                        inbox.put_nowait(answer)


def _report_rejection(caller: Caller, inbox: Inbox, delivery: Delivery) -> None:
    reason = type(error).__name__ if (error := delivery.exception()) else delivery.result().get(inbox)
    if reason == TOO_LARGE:
        refusal = Refusal("too_large", f"the request is larger than the topic {topics.REQUESTS} allows", status=413)
        inbox.put_nowait(_refused(caller, refusal))
    elif reason:
        inbox.put_nowait(CoatcheckError(f"Kafka did not take the request: {reason}"))


def _refused(caller: Caller, refusal: Refusal) -> dict[str, Any]:
    """The error response that the mask stage would have sent for this request."""
    return parse_object(response(caller, refusal.status, error=failure(refusal)))
