import asyncio
import html
import re
import threading

from coatcheck.detect.findings import Tier
from coatcheck.messages.audit import AuditEvent
from coatcheck.shield.policy.changes import Change
from coatcheck.shield.policy.data_map import FieldClass
from coatcheck.store.redis.names import key
from coatcheck.web import previews
from coatcheck.web.wording import CLASSES, describe_event
from tests.support.pipeline import until
from tests.support.provider import echo, in_turn, rejecting

ILKA = {"id": "1", "names": ["Ilka Brandvold"], "usernames": ["ibrandvold"]}


def views(response):
    found = re.findall(r"<pre[^>]*>\n(.*?)</pre>", response.html, re.DOTALL)
    return [html.unescape(re.sub("<[^>]+>", "", view)) for view in found]


async def tier_changes(store, tenant):
    events = await store.pending.recent_changes(tenant)
    return [(each.actor, each.details["tier"]["to"], each.reason) for each in events if each.event == "tier_changed"]


async def test_the_preview_stores_nothing_and_shows_what_the_provider_then_gets(site, store, client, model):
    await store.editor.apply(client.tenant, Change(people=[ILKA]), actor="test")
    text = "Ilka Brandvold is ibrandvold,\nat 10.20.4.17."
    seen = views(await site.post(f"/tenants/{client.tenant}/preview", text=text.replace("\n", "\r\n")))
    assert [re.sub("#[0-9a-f]+", "", view) for view in seen] == [
        "⟦Person⟧ is ibrandvold,\nat 10.20.4.17.",
        "⟦Person⟧ is ⟦User⟧,\nat 10.20.4.17.",
        "⟦Person⟧ is ⟦User⟧,\nat ⟦IP⟧.",
    ]
    assert (await store.mask_lists.sizes(client.tenant))["handles"] == 0

    await client.request("openai.chat", model.chat(text))
    assert [call.text for call in model.calls] == [seen[2]]
    assert views(await site.post(f"/tenants/{client.tenant}/preview", text=seen[2])) == [seen[2]] * 3


async def test_the_preview_follows_a_change_and_keeps_tenants_apart(site, store, tenant):
    async def seen(name):
        return views(await site.post(f"/tenants/{name}/preview", text="the osprey plan, by Ilka Brandvold"))[1]

    before = await seen(tenant)
    await store.editor.apply(tenant, Change(hidden_terms=["osprey"]), actor="test")
    assert "osprey" in before and "osprey" not in await seen(tenant)
    other = await seen("demo")
    assert "osprey" in other and other != before


async def test_a_record_is_laid_out_and_other_json_keeps_all_that_it_had(site, tenant):
    path = f"/tenants/{tenant}/preview"
    record = '{"type": "record", "table": "asset", "fields": {"cost": 1849, "model": "X1"}}'
    assert '\n  "cost": "⟦withheld⟧",\n' in views(await site.post(path, text=record))[0]
    assert views(await site.post(path, text='{"a": 1.10}'))[0] == '{"a": 1.10}'


async def test_a_text_that_cannot_be_previewed_gets_a_reason(site, tenant):
    deep = "[" * 200 + '"x"' + "]" * 200
    for text, reason in [(" ", "something first"), ("x" * 50_001, "up to 50,000"), (deep, "would be refused")]:
        response = await site.post(f"/tenants/{tenant}/preview", text=text)
        assert (response.status, views(response)) == (422, [])
        assert reason in response.words


async def test_other_pages_are_served_during_a_preview(site, tenant, monkeypatch):
    started, served, real = threading.Event(), threading.Event(), previews.preview

    def held(shield, text):
        started.set()
        assert served.wait(10)
        return real(shield, text)

    monkeypatch.setattr(previews, "preview", held)
    previewing = asyncio.create_task(site.post(f"/tenants/{tenant}/preview", text="Ask Ilka Brandvold. " * 2500))
    await until(started.is_set)
    assert (await site.get(f"/tenants/{tenant}")).status == 200
    served.set()
    assert "2,500 handles" in (await previewing).words


async def test_off_needs_a_reason_and_a_double_submit_changes_once(site, store, tenant, workers):
    path = f"/tenants/{tenant}/tier"
    form = (await site.get(f"{path}?to=off")).hidden
    for reason in ("  ", "x" * 1001):
        assert (await site.post(path, **form, reason=reason)).status == 422
    assert (await site.post(path, **form | {"to": "none"})).status == 400
    both = await asyncio.gather(*(site.post(path, **form, reason="a trial", actor="forged") for _ in range(2)))
    assert [response.status for response in both] == [303, 303]
    assert await tier_changes(store, tenant) == [(site.actor, "off", "a trial")]


async def test_a_stale_form_changes_nothing_even_if_the_tier_is_back_where_it_was(site, store, tenant):
    path = f"/tenants/{tenant}/tier"
    form = (await site.get(f"{path}?to=off")).hidden
    for tier in (Tier.IDENTITIES, Tier.IDENTITIES_AND_VALUES):
        await store.editor.apply(tenant, Change(), tier=tier, actor="other")
    response = await site.post(path, **form, reason="a trial")
    assert response.status == 409
    assert response.hidden["seen"] != form["seen"]
    assert [actor for actor, *_ in await tier_changes(store, tenant)] == ["other", "other"]


async def test_the_cost_of_a_change_to_a_large_index_comes_from_a_sample(site, client, monkeypatch):
    monkeypatch.setattr(previews, "_SAMPLE_DOCUMENTS", 2)
    record = {"table": "incident", "fields": {"note": "from 10.20.4.17"}}
    await asyncio.gather(*(client.request("memory.put", {"document": name, "record": record}) for name in "abcde"))
    response = await site.get(f"/tenants/{client.tenant}/tier?to=identities")
    assert "Going by a sample of 2, about 5 of 5 documents" in response.words


async def test_documents_that_failed_are_counted_by_cause(site, store, client, provider):
    model = provider.model(in_turn(echo, rejecting(400)))
    await store.editor.apply(client.tenant, Change(embedding_model=model.name), actor="test")
    await client.request("memory.put", {"document": "a", "text": "from 10.20.4.17"})
    await store.editor.apply(client.tenant, Change(), tier=Tier.IDENTITIES, actor="test")
    [code] = await until(lambda: store.rebuilds.failures(client.tenant))
    assert f"1 document failed with {code}." in (await site.get(f"/tenants/{client.tenant}/live")).words


async def test_fields_and_changes_are_told_in_plain_words(site, store, tenant):
    fields = {"caller": "person", "passport": "identifier"}
    change = Change(people=[ILKA], data_map={"hr": {"fields": fields}}, locale="de", allow_attachments=True)
    await store.editor.apply(tenant, change, actor="ops")
    words = (await site.get(f"/tenants/{tenant}")).words
    assert "passport Identifier A handle, wherever the value appears" in words
    assert "purchase_cost Withheld" in words
    assert (
        "ops changed the locale from en to de; let attachments pass unmasked; changed the data map for hr; "
        "changed the directory (1 added)."
    ) in words
    await store.editor.apply(tenant, Change(), tier=Tier.OFF, actor="ops")
    assert "passport Identifier Only scanned" in (await site.get(f"/tenants/{tenant}")).words


def test_every_class_has_words_and_an_unknown_event_is_still_shown():
    assert set(CLASSES) == set(FieldClass)
    event = AuditEvent(tenant="t", event="moon_landed", details={"crew_size": 2})
    assert describe_event(event) == "recorded “moon landed” (crew size: 2)"


async def test_a_damaged_tenant_does_not_take_the_list_with_it(site, store, tenant):
    policy = await store.redis.hget(key(tenant, "tenant"), "policy")
    await store.redis.hset(key(tenant, "tenant"), "policy", b"damaged")
    try:
        assert f"{tenant} Unreadable" in (await site.get(f"/?q={tenant.upper()}")).words
        assert "policy cannot be read" in (await site.get(f"/tenants/{tenant}")).words
    finally:
        await store.redis.hset(key(tenant, "tenant"), "policy", policy)
