"""`Dialect.scan` walks a body once, and its draft can be masked any number of times."""

import copy
import json

import pytest

from coatcheck.dialects.dialect import INSTRUCTION
from coatcheck.dialects.registry import DIALECTS
from tests.support.core import sent, shield

ADDRESS = "ilka@example.org"


@pytest.mark.parametrize("api", ["openai.chat", "openai.responses", "anthropic.messages"])
def test_after_a_collision_only_the_handle_differs(api):
    body = DIALECTS[api].body_for(json.dumps({ADDRESS: [ADDRESS]}))
    as_sent = copy.deepcopy(body)
    draft = DIALECTS[api].scan(body, shield())
    first = draft.mask({})
    [taken] = first.claims
    second = draft.mask({}, {taken.handle})
    [free] = second.claims
    assert free.handle != taken.handle
    assert sent(second) == sent(first).replace(taken.handle.id, free.handle.id)
    assert (sent(second).count(INSTRUCTION), sent(second).count(free.handle.id), body) == (1, 2, as_sent)


@pytest.mark.parametrize(
    ("api", "body", "leaves_memo"),
    [
        ("openai.responses", {}, True),
        ("anthropic.messages", {"thinking": {"type": "enabled"}}, True),
        ("anthropic.messages", {}, False),
        ("openai.chat", {"thinking": {"type": "enabled"}}, False),
    ],
)
def test_which_replies_leave_a_memo(api, body, leaves_memo):
    assert DIALECTS[api].leaves_memo(body) is leaves_memo
