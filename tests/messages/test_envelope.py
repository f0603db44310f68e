import json

import pytest

from coatcheck.errors import Refusal
from coatcheck.messages.envelope import Caller, caller_of, parse_request

GOOD = {"id": "r-1", "tenant": "acme", "api": "openai.chat", "body": {}}


def parse(key=b"acme", **changes):
    return parse_request(key, json.dumps(GOOD | changes).encode())


def test_optional_fields_may_be_absent_or_null():
    assert parse(None) == parse(provider=None, reply_to=None, keep_handles=None, deadline=None)
    assert parse().provider == "default"


@pytest.mark.parametrize("deadline", ["2027-01-01T01:00:00+01:00", 1798761600, 1798761600000])
def test_a_deadline_is_a_time_with_a_zone_or_unix_time(deadline):
    assert parse(deadline=deadline).deadline.timestamp() == 1798761600


@pytest.mark.parametrize(
    ("changes", "code", "cause"),
    [
        ({"priority": 1}, "unknown_field", "priority"),
        ({"Ilka Brandvold": 1}, "unknown_field", "(not shown)"),
        ({"tier": "off"}, "tenant_decides", "administrator"),
        ({"body": {"anonymize": False}}, "tenant_decides", "administrator"),
        ({"key": b"other"}, "key_mismatch", "key"),
        ({"api": "Ilka Brandvold"}, "invalid_request", "api"),
        ({"reply_to": "ai.requests"}, "invalid_request", "reply_to"),
        ({"reply_to": "ai.responses.x\n"}, "invalid_request", "reply_to"),
        ({"deadline": "2027-01-01T00:00:00"}, "invalid_request", "timezone"),
        ({"tenant": "acme:handles"}, "invalid_request", "tenant"),
        ({"body": "Ilka Brandvold"}, "invalid_request", "body"),
    ],
)
def test_a_refusal_names_the_cause_and_not_the_content(changes, code, cause):
    with pytest.raises(Refusal) as refused:
        parse(**changes)
    assert (refused.value.status, refused.value.code) == (422, code)
    assert cause in refused.value.message
    assert "Ilka" not in refused.value.message


@pytest.mark.parametrize(
    "value",
    [
        b'{"id": "r-1", "tenant": "acme", "body": {"id": "inner", "text": "cut of',
        b'{"body": {"id": "inner", "x": [1,]}, "tenant": "acme", "id": "r-1"}',
        b'{"id": "r-1", "tenant": "acme", "body": "\xff"}',
        b'{"body": ' + b"[" * 100_000 + b"]" * 100_000 + b', "id": "r-1", "tenant": "acme"}',
    ],
    ids=["cut off", "trailing comma", "not UTF-8", "deep"],
)
def test_the_caller_is_read_from_broken_json(value):
    with pytest.raises(Refusal):
        parse_request(None, value)
    assert caller_of(value) == Caller("r-1", "acme")


@pytest.mark.parametrize("value", [None, b"", b"\x00\x01", b"[]", b'{"id": {"a": 1}}'])
def test_some_requests_have_no_caller(value):
    assert caller_of(value).id is None
