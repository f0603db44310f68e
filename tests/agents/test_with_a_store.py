"""The agents that need Redis, each on its own and without a worker."""

import pytest

from coatcheck.agents import control
from coatcheck.agents.reembed import reembed_app
from coatcheck.shield.policy.changes import Change
from coatcheck.worker.assembly import mask_with_own_apis, unmask_with_memory
from tests.support.agents import run_agent
from tests.support.pipeline import said
from tests.support.provider import completion

TEXT = "Write to maren@example.org"


@pytest.fixture
def mask(stack, store):
    return mask_with_own_apis(stack.settings, store)


@pytest.fixture
def unmask(stack, store):
    return unmask_with_memory(stack.settings, store)


def chat(tenant, id, text=TEXT, **fields):
    body = {"model": "m", "messages": [{"role": "user", "content": text}]}
    return {"id": id, "tenant": tenant, "api": "openai.chat", "body": body, **fields}


def reply_to(request, body):
    return {"id": request["id"], "ticket": request["ticket"], "body": body}


async def test_mask_gives_each_record_of_a_mixed_chunk_exactly_one_outcome(mask, tenant):
    search = {"id": "r-5", "tenant": tenant, "api": "memory.search", "body": {"query": TEXT}}
    resolve = {"id": "r-6", "tenant": tenant, "api": "handles.resolve", "body": {"handles": ["⟦IP#0123456789ab⟧"]}}
    lost = chat(tenant, "r-4", reply_to="ai.responses.absent")
    sent = await run_agent(mask, chat(tenant, "r-1"), b"{", chat("nobody", "r-3"), lost, search, resolve)
    assert sorted(request["id"] for request in sent.to("ai.requests.masked")) == ["r-1", "r-5"]
    assert {each["id"]: each["status"] for each in sent.to("ai.responses")} == {"r-3": 404, "r-4": 422, "r-6": 200}
    reasons = {letter["reason"] for letter in sent.to("ai.dead-letters")}
    assert reasons == {"malformed_json", "unknown_tenant", "unknown_reply_topic"}
    assert "maren" not in str(sent.messages)


async def test_mask_follows_a_change_that_its_cache_has_missed(mask, store, tenant):
    await run_agent(mask, chat(tenant, "r-1"))
    await store.editor.apply(tenant, Change(hidden_terms=["kestrel"]), actor="test")
    [request] = (await run_agent(mask, chat(tenant, "r-2", "the kestrel plan"))).to("ai.requests.masked")
    assert "kestrel" not in str(request["body"])


async def test_an_identifier_that_a_put_teaches_is_masked_in_a_chat_of_the_same_chunk(mask, store, tenant):
    await store.editor.apply(tenant, Change(data_map={"staff": {"fields": {"badge": "identifier"}}}), actor="test")
    record = {"table": "staff", "fields": {"badge": "QX-48213"}}
    put = {"id": "r-1", "tenant": tenant, "api": "memory.put", "body": {"document": "d", "record": record}}
    await run_agent(mask, chat(tenant, "warm-up"))
    sent = await run_agent(mask, chat(tenant, "r-0", "Is QX-48213 in?"), put, chat(tenant, "r-2", "And QX-48213?"))
    assert ["QX-" in str(request["body"]) for request in sent.to("ai.requests.masked")] == [False] * 3


async def test_unmask_restores_a_reply_and_dead_letters_a_foreign_ticket(mask, unmask, tenant):
    [request] = (await run_agent(mask, chat(tenant, "r-1"))).to("ai.requests.masked")
    reply = reply_to(request, completion(request["body"]["messages"][-1]["content"]))
    sent = await run_agent(unmask, reply | {"ticket": "AAAA"}, reply)
    assert list(map(said, sent.to("ai.responses"))) == [TEXT]
    assert [letter["reason"] for letter in sent.to("ai.dead-letters")] == ["bad_ticket"]


async def test_unmask_indexes_the_embedding_of_a_put(mask, unmask, tenant):
    put = {"id": "r-1", "tenant": tenant, "api": "memory.put", "body": {"document": "d", "text": TEXT}}
    [request] = (await run_agent(mask, put)).to("ai.requests.masked")
    sent = await run_agent(unmask, reply_to(request, {"data": [{"index": 0, "embedding": [1.0, 2.0]}]}))
    assert [response["body"] for response in sent.to("ai.responses")] == [{"document": "d", "indexed": True}]
    assert [event["type"] for event in sent.to("ai.vectors")] == ["put"]


async def test_control_applies_changes_in_order_and_each_id_once(store, tenant):
    first = {"id": "c-1", "tenant": tenant, "actor": "rosa", "tier": "identities"}
    second = first | {"id": "c-2", "tier": "off", "reason": "a trial"}
    sent = await run_agent(control.control_app(control.TIERS_STAGE, store), first, second, first, first | {"tier": "x"})
    *confirmations, refusal = sent.to("ai.responses")
    assert [each["body"]["changed"].get("tier", {}).get("to") for each in confirmations] == ["identities", "off", None]
    assert (refusal["status"], (await store.tenants.get(tenant)).policy.tier) == (422, "off")


async def test_reembed_drops_jobs_that_are_over_and_answers_nobody(stack, store, tenant):
    await store.editor.apply(tenant, Change(locale="de"), actor="test")
    job = {"tenant": tenant, "generation": 0, "documents": ["0" * 32]}
    sent = await run_agent(reembed_app(stack.settings, store), job, job | {"tenant": "erased"}, {"id": "r-1"})
    assert [topic for topic, _ in sent.messages] == ["ai.dead-letters"]
