"""What the client makes of messages that come late, twice, or from two attempts."""

import asyncio
import random
from contextlib import nullcontext

import pytest

from coatcheck import CoatcheckError, NoResponse, StreamFailed
from coatcheck.client import stream as streams

CALLER = {"id": "r-1", "tenant": "acme"}
REFUSAL = CALLER | {"status": 500, "body": None, "anonymization": None, "error": {"code": "poison", "message": "no"}}


def attempt(name, count):
    events = [CALLER | {"attempt": name, "sequence": at, "event": {"text": f"{name}{at}"}} for at in range(count)]
    return [*events, REFUSAL | {"status": 200, "error": None, "attempt": name, "sequence": count}]


def stream_of(messages, timeout=0.1):
    inbox = streams.Inbox()
    for message in messages:
        inbox.put_nowait(message)
    return streams.Stream(lambda: nullcontext(inbox), timeout)


async def read(stream):
    texts = []
    try:
        async for event in stream:
            texts.append(event["text"])
    except (StreamFailed, NoResponse) as error:
        texts.append(error.response.error.code if isinstance(error, StreamFailed) else "no response")
    return texts


@pytest.mark.parametrize("seed", range(10))
async def test_events_come_in_order_and_once(seed):
    messages = attempt("a", 6) * 2
    random.Random(seed).shuffle(messages)
    assert await read(stream := stream_of(messages)) == [f"a{at}" for at in range(6)]
    assert stream.response.status == 200


async def test_of_two_live_attempts_the_first_is_followed():
    messages = [message for pair in zip(attempt("a", 3), attempt("b", 3), strict=True) for message in pair]
    assert await read(stream_of(messages)) == ["a0", "a1", "a2"]


async def test_a_second_attempt_never_continues_the_first():
    assert await read(stream_of(attempt("a", 5)[:2] + attempt("b", 5))) == ["a0", "a1", "stream_interrupted"]


@pytest.mark.parametrize(("rival", "outcome"), [("b", ["a1", "a2"]), ("redo-b", ["stream_interrupted"])])
async def test_a_pause_is_taken_for_death_only_beside_an_attempt_that_replaces_a_worker(rival, outcome, monkeypatch):
    monkeypatch.setattr(streams, "_SILENCE_WHEN_REDONE", 0.01)
    first, *rest = attempt("a", 3)
    inbox = streams.Inbox()
    reading = asyncio.create_task(read(streams.Stream(lambda: nullcontext(inbox), 30)))
    for messages in ([first, *attempt(rival, 3)], rest):
        for message in messages:
            inbox.put_nowait(message)
        await asyncio.sleep(0.1)
    assert await reading == ["a0", *outcome]


async def test_a_missing_event_is_never_passed_over():
    first, _, *rest = attempt("a", 3)
    assert await read(stream_of([first, *rest])) == ["a0", "no response"]


async def test_a_refusal_ends_the_stream():
    assert await read(stream_of([*attempt("a", 3)[:2], REFUSAL])) == ["a0", "a1", "poison"]


async def test_unresolved_handles_add_up():
    first, second, last = attempt("a", 2)
    await read(stream := stream_of([first | {"unresolved": ["⟦A⟧"]}, second | {"unresolved": ["⟦A⟧", "⟦B⟧"]}, last]))
    assert stream.response.unresolved == ["⟦A⟧", "⟦B⟧"]


async def test_a_stream_is_not_sent_again_by_reading_it_again():
    await read(stream := stream_of(attempt("a", 1) + attempt("b", 1)))
    with pytest.raises(CoatcheckError, match="read once"):
        await read(stream)
