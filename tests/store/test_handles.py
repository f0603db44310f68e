import asyncio

import pytest

from coatcheck.shield.handles import Claim
from coatcheck.store.redis.names import key
from coatcheck.store.tenants.records import TenantExists
from tests.support.pipeline import unique


def claim_of(tenant, identity, spelling=None, id=None):
    handle = tenant.mint.handle("Person", identity)
    handle = handle._replace(id=id or handle.id)
    return Claim(handle, spelling or identity, tenant.mint.entry(handle, spelling or identity))


@pytest.fixture
async def acme(store, tenant):
    return await store.tenants.get(tenant)


async def test_a_collision_is_detected_and_nothing_is_overwritten(store, acme):
    ilka = claim_of(acme, "Ilka Brandvold")
    tomas = claim_of(acme, "Tomas Okwuosa", id=ilka.handle.id)
    outcome = (await store.handles.claim({acme: [ilka, tomas]}, fresh=False))[acme]
    assert outcome.taken == {tomas.handle}
    assert await store.handles.look_up({acme: [ilka.handle.id]}, fresh=False) == {
        acme: {ilka.handle.id: "Ilka Brandvold"}
    }


async def test_another_spelling_is_no_collision(store, acme):
    first, second = claim_of(acme, "ilka", "Ilka"), claim_of(acme, "ilka", "ILKA")
    outcome = (await store.handles.claim({acme: [first, first, second]}, fresh=False))[acme]
    assert outcome == (set(), {second.entry})


async def test_fifty_first_sightings_make_one_entry(store, acme):
    claims = {acme: [claim_of(acme, "Maren Quistorp")]}
    outcomes = await asyncio.gather(*(store.handles.claim(claims, fresh=False) for _ in range(50)))
    assert all(outcome == {acme: (set(), set())} for outcome in outcomes)
    assert await store.redis.hlen(key(acme.name, "handles")) == 1


async def test_twenty_thousand_handles_of_two_tenants_take_one_call(store, acme):
    await store.tenants.create(name := unique("t"), actor="test")
    claims = {
        tenant: [claim_of(tenant, f"Person {number}") for number in range(10_000)]
        for tenant in (acme, await store.tenants.get(name))
    }
    await store.handles.claim({acme: []}, fresh=False)
    calls = []
    execute = store.redis.execute_command
    store.redis.execute_command = lambda *arguments, **options: calls.append(1) or execute(*arguments, **options)
    await store.handles.claim(claims, fresh=False)
    assert len(calls) == 1
    assert [await store.redis.hlen(key(tenant.name, "handles")) for tenant in claims] == [10_000, 10_000]


async def test_nothing_is_stored_for_a_tenant_that_is_out_of_date(store, acme):
    await store.redis.hset(key(acme.name, "tenant"), "version", "newer")
    assert await store.handles.claim({acme: [claim_of(acme, "Ilka")]}, fresh=False) == {}
    assert not await store.redis.exists(key(acme.name, "handles"))


async def test_creating_a_tenant_twice_keeps_its_key(store, acme):
    with pytest.raises(TenantExists):
        await store.tenants.create(acme.name, actor="test")
    assert (await store.tenants.get(acme.name)).incarnation == acme.incarnation
