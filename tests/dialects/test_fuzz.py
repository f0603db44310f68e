"""Seeded noise: whatever comes in, there is a result or a refusal, and no leak."""

import base64
import copy
import json
import random
from contextlib import suppress

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coatcheck.dialects.registry import DIALECTS
from coatcheck.dialects.sse import EventReader
from coatcheck.dialects.streams import FORMS_NOTE, TOOL_NOTE
from coatcheck.errors import Refusal
from coatcheck.messages.envelope import caller_of, parse_request
from tests.dialects.replies import APIS
from tests.dialects.sdk_types import REQUEST_TYPES, SLOT, places_of
from tests.support.core import answers, shield
from tests.support.handles import HASH, VALUES

ROUNDS = 200
ADDRESS = "ilka@fjordlab.example.org"
RECORD = {"type": "record", "table": "asset", "fields": {"serial": ADDRESS, "owner": {"id": 10**19}}}
SCALARS = [
    *(None, True, 0, -1, 3, 1e308, 2**63, "", "x", "text", "message", "assistant", "document", "record", "thinking"),
    *(ADDRESS, f"⟦Person#{HASH}⟧", "⟦Per", HASH, json.dumps(RECORD), f'["\\ud83d {ADDRESS}", NaN, 1e999]'),
    json.dumps(RECORD).replace("1000", "1" * 30),
    f"data:text/plain;base64,{base64.b64encode(b'x').decode()}",
]
KEYS = [
    *("type", "role", "content", "text", "name", "source", "data", "citations", "annotations", "annotation", "index"),
    *("delta", "usage", "response", "function", "file_data", "document_index", ADDRESS, FORMS_NOTE, TOOL_NOTE),
]


def noise(pick, depth=2):
    kind = pick.randrange(5 if depth else 3)
    if kind < 3:
        return pick.choice(SCALARS)
    items = [noise(pick, depth - 1) for _ in range(pick.randrange(3))]
    return items if kind == 3 else {pick.choice(KEYS): item for item in items}


def mutated(value, pick):
    """A valid message with a few parts swapped for noise, which reaches further than noise alone."""
    value = copy.deepcopy(value)
    for _ in range(pick.randint(1, 3)):
        containers = [value]
        for container in containers:
            inner = container.values() if isinstance(container, dict) else container
            containers += (item for item in inner if isinstance(item, dict | list))
        container = pick.choice(containers)
        if isinstance(container, dict):
            container[pick.choice([*container, *container, pick.choice(KEYS)])] = noise(pick)
        else:
            container.insert(0, noise(pick))
    return value


@pytest.mark.parametrize("name", REQUEST_TYPES)
def test_requests(name):
    pick, api, using, sent = random.Random(name), REQUEST_TYPES[name][0], shield(), 0
    dialect, valid = DIALECTS[api], [place.body for place in places_of(name) if not place.keyword]
    for _ in range(ROUNDS):
        body = mutated(json.loads(json.dumps(pick.choice(valid)).replace(SLOT, ADDRESS)), pick)
        with suppress(Refusal):
            dialect.conversation(body), dialect.wants_json(body)
            if not (scanned := dialect.scan(body, using)).signed_with_values:
                masked = scanned.mask({})
                assert b"fjordlab" not in orjson.dumps(masked.body), body
                sent += 1
    assert sent > ROUNDS / 10


@pytest.mark.parametrize("api", APIS, ids=lambda api: api.name)
def test_replies(api):
    pick, dialect = random.Random(api.name), DIALECTS[api.name]
    cited = [{"type": "file_citation", "index": 3, "start_index": 1, "document_index": 0, "end_char_index": 2}]
    more = {"citations" if "anthropic" in api.name else "annotations": cited}
    valid = api.whole(f"⟦Person#{HASH}⟧", [("f", f'["{HASH}"]')], **more)
    for _ in range(ROUNDS):
        body = mutated(valid, pick)
        dialect.memos(body), dialect.said(body)
        [response] = answers(api.name, VALUES, body=body, documents=[[(0, 1, 5)]])
        assert response["body"].keys() == body.keys()


@pytest.mark.parametrize("api", APIS, ids=lambda api: api.name)
def test_streams(api):
    pick, restored = random.Random(api.name), 0
    valid = list(api.events(["a ⟦Per", f"son#{HASH}"], [("f", ['["', HASH[:4]])]))
    for _ in range(ROUNDS):
        recutter, events = DIALECTS[api.name].recutter([HASH]), []
        with suppress(LookupError, TypeError, AttributeError):
            for event in valid:
                events += recutter.recut(mutated(event, pick) if pick.random() < 0.2 else copy.deepcopy(event))
            events += recutter.done()
        recutter.needs_values(events)
        assert isinstance(recutter.usage, dict)
        restored += len(answers(api.name, VALUES, events=orjson.loads(orjson.dumps(events))))
    assert restored > ROUNDS * len(valid) / 2


def test_envelopes():
    pick, refusals = random.Random(1), []
    valid = {"id": "r", "tenant": "acme", "api": "openai.chat", "body": {}, "deadline": None, "reply_to": None}
    for _ in range(ROUNDS):
        sent = orjson.dumps(mutated(valid, pick))[: pick.choice([None, None, pick.randrange(99)])]
        try:
            parse_request(None, sent)
        except Refusal as refusal:
            refusals.append(refusal.message)
            caller_of(sent)
    assert refusals
    assert "fjordlab" not in str(refusals)


LINES = [b"data:", b"data: ", b"event: x", b":", b"\n", b"\r", b"\r\n", b"\xef\xbb\xbf", "⟦".encode()]


@given(st.lists(st.sampled_from(LINES) | st.binary(max_size=3), max_size=30).map(b"".join), st.integers(1, 5))
def test_any_bytes_give_the_same_events_however_they_are_cut(sent, size):
    reader = EventReader()
    events = [event for at in range(0, len(sent), size) for event in reader.feed(sent[at : at + size])]
    assert events == EventReader().feed(sent)
