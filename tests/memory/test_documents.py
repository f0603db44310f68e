"""The order of writes to a document, and the state of a rebuild, under redelivery."""

import asyncio

import pytest

from coatcheck.memory.messages import Delete, Put
from coatcheck.memory.storage.documents import OUT_OF_DATE, Write, document_slot
from coatcheck.memory.storage.rebuilds import LISTED
from coatcheck.messages.erasures import Place
from coatcheck.shield.policy.changes import Change

HOUR = 3_600_000


async def write(store, name, text, *place, is_replay=False):
    body = Put(document="a", text=text) if text else Delete(document="a")
    [revision] = await store.documents.write([Write(await store.tenants.get(name), body, Place(*place), is_replay)])
    return revision


async def stored(store, name):
    tenant = await store.tenants.get(name)
    return [each.body.text for each in await store.documents.read(tenant, [document_slot(tenant, "a")])]


@pytest.mark.parametrize("later_text", ["later", None])
@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        pytest.param((0, 5, HOUR), (0, 6, HOUR), id="one partition"),
        pytest.param((0, 5, HOUR), (0, 6, HOUR - 1000), id="clocks that differ"),
        pytest.param((0, 9, HOUR), (1, 2, HOUR + 1), id="two partitions"),
        pytest.param((0, 9, HOUR), (1, 2, HOUR), id="two partitions at one time"),
    ],
)
async def test_the_later_write_wins_however_often_both_are_delivered(store, tenant, earlier, later, later_text):
    await write(store, tenant, "earlier", *earlier)
    revision = await write(store, tenant, later_text, *later)
    assert await write(store, tenant, "earlier", *earlier) == 0
    assert await write(store, tenant, later_text, *later) == revision
    assert await stored(store, tenant) == ([later_text] if later_text else [])


@pytest.mark.parametrize(
    "later",
    [
        pytest.param((0, 6, 0), id="a producer's old time"),
        pytest.param((0, 1, 2 * HOUR), id="a new topic"),
        pytest.param((0, 1, HOUR + 5000, True), id="a new topic, at once"),
    ],
)
async def test_a_new_write_is_not_taken_for_a_redelivery(store, tenant, later):
    await write(store, tenant, "earlier", 0, 5, HOUR, True)
    await write(store, tenant, "later", *later)
    assert await stored(store, tenant) == ["later"]


async def test_a_replay_from_a_former_topic_does_not_win_by_its_higher_offset(store, tenant):
    await write(store, tenant, "current", 0, 5, HOUR, True)
    assert await write(store, tenant, "stale", 0, 900, HOUR - 5000, True, is_replay=True) == 0


async def test_no_revision_is_given_out_twice_after_redis_went_back(store, tenant):
    lost = await write(store, tenant, "lost", 0, 1, 0)
    await store.redis.delete(*(f"coatcheck:{tenant}:{part}" for part in ("revision", "revisions", "documents")))
    await asyncio.sleep(0.002)
    assert await write(store, tenant, "next", 0, 2, 0) > lost


async def test_a_deletion_is_forgotten_in_time_but_a_document_put_after_it_is_not(store, tenant):
    lifetime = f"coatcheck:{tenant}:revisions", document_slot(await store.tenants.get(tenant), "a")
    await write(store, tenant, None, 0, 1, 0)
    assert (await store.redis.httl(*lifetime))[0] > 0
    await write(store, tenant, "back", 0, 2, 0)
    assert await store.redis.httl(*lifetime) == [-1]


async def test_a_write_that_was_masked_before_a_change_is_turned_back(store, tenant):
    before = await store.tenants.get(tenant)
    await store.editor.apply(tenant, Change(locale="de"), actor="test")
    assert await store.documents.write([Write(before, Put(document="a", text="x"), Place(0, 0, 0))]) == [OUT_OF_DATE]
    assert await stored(store, tenant) == []


async def test_a_worker_that_outlived_its_lease_cannot_move_or_end_a_later_run(store, tenant):
    rebuilds = store.rebuilds
    await rebuilds.start(await rebuilds.status(tenant))
    outdated = await rebuilds.status(tenant)
    await rebuilds.start(outdated)
    later = await rebuilds.status(tenant)
    await rebuilds.move(outdated, outdated.run.model_copy(update={"cursor": LISTED}))
    await rebuilds.finish(outdated)
    assert await rebuilds.status(tenant) == later
    assert (later.run.cursor, later.run.finished) == (0, None)
