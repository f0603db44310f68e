from contextlib import ExitStack

import aiohttp
import pytest

from coatcheck.agents.provider import PARKED_STAGE, STAGE, provider_app
from coatcheck.providers.provider import Provider
from coatcheck.settings import ProviderSettings
from tests.support.agents import run_agent
from tests.support.provider import DONE, chunk, rejecting, streaming

REPLIES = "ai.replies.masked"


@pytest.fixture
async def providers(provider):
    async with aiohttp.ClientSession() as session:
        yield {"default": Provider("default", ProviderSettings(url=provider.url, retries=0), session)}


def masked(body, **fields):
    return {
        "id": "r-1",
        "tenant": "acme",
        "api": "openai.chat",
        "provider": "default",
        "ticket": "T",
        "body": body,
    } | fields


async def test_each_record_gets_a_reply_whatever_becomes_of_the_others(providers, provider, model):
    rejected = provider.model(rejecting(400, code="too_long"))
    records = masked(model.chat("hi")), b"junk", masked(model.chat("hi"), provider="other"), masked(rejected.chat("hi"))
    replies = (await run_agent(provider_app(STAGE, providers), *records)).to(REPLIES)
    assert {(reply["status"], reply["error"] and reply["error"]["code"], reply["refused"]) for reply in replies} == {
        (200, None, None),
        (400, "malformed_json", "ai.requests.masked:0:1"),
        (500, "provider_missing", "ai.requests.masked:0:2"),
        (400, "too_long", None),
    }
    assert len(model.calls) == 1


async def test_a_full_lane_parks_its_tenant_alone_and_only_once(providers, model):
    ours, theirs = masked(model.chat("hi")), masked(model.chat("hi"), tenant="other")
    with ExitStack() as waiting:
        waiting.enter_context(providers["default"].lanes["acme"].holding(30 * 2**20))
        sent = await run_agent(provider_app(STAGE, providers), ours, theirs)
        again = await run_agent(provider_app(PARKED_STAGE, providers), ours)
    assert (sent.to("ai.requests.parked"), len(sent.to(REPLIES))) == ([ours], 1)
    assert (again.to("ai.requests.parked"), len(again.to(REPLIES))) == ([], 1)


async def test_a_stream_ends_with_one_final_reply(providers, provider):
    model = provider.model(lambda call: streaming(call, [chunk("a "), chunk("b", finish_reason="stop"), DONE]))
    replies = (await run_agent(provider_app(STAGE, providers), masked(model.chat("hi", stream=True)))).to(REPLIES)
    assert [reply["final"] for reply in replies] == [False] * (len(replies) - 1) + [True]
    assert "".join(event["choices"][0]["delta"]["content"] for reply in replies for event in reply["events"]) == "a b"
