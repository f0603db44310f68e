import asyncio
import json

import pytest

from coatcheck.errors import Refusal
from coatcheck.shield.policy.changes import Change
from coatcheck.store.redis.names import key
from coatcheck.store.tenants.shields import Shields
from tests.support.pipeline import unique


def people(*names, start=0):
    return Change(people=[{"id": f"u{number}", "names": [name]} for number, name in enumerate(names, start)])


@pytest.fixture
def apply(store, tenant):
    return lambda change, **options: store.editor.apply(tenant, change, actor="test", **options)


async def test_lists_are_added_to_unless_replaced(store, tenant, apply):
    await apply(Change(hidden_terms=["a"], data_map={"Role": {"kind": "configuration", "fields": {"name": "short"}}}))
    await apply(Change(hidden_terms=["b"], data_map={"role": {"fields": {"head": "person"}}}))
    policy = (await store.tenants.get(tenant)).policy
    assert policy.hidden_terms == ("a", "b")
    assert policy.data_map["role"].model_dump() == {
        "kind": "configuration",
        "fields": {"name": "short", "head": "person"},
    }
    assert await apply(Change(hidden_terms=["c"], replace=True)) == {"hidden_terms": {"added": 1, "removed": 2}}


async def test_a_failed_change_changes_nothing(store, tenant, apply):
    before = await store.tenants.get(tenant)
    with pytest.raises(Refusal, match="phone_regions"):
        await apply(people("Ilka Brandvold").model_copy(update={"phone_regions": ["Mars"]}))
    assert await store.tenants.get(tenant) is before
    assert (await store.mask_lists.sizes(tenant))["people"] == 0


async def test_concurrent_changes_all_hold(store, tenant, apply):
    await asyncio.gather(*(apply(Change(hidden_terms=[f"term {number}"])) for number in range(10)))
    assert len((await store.tenants.get(tenant)).policy.hidden_terms) == 10


async def test_a_replayed_event_changes_nothing(store, tenant, apply):
    await apply(Change(locale="de"), event_id="e-1")
    await apply(Change(locale="es"), event_id="e-2")
    assert await apply(Change(locale="de"), event_id="e-1") == {}
    assert (await store.tenants.get(tenant)).policy.locale == "es"


async def test_one_changed_person_is_taken_in_without_reading_the_rest(store, tenant, apply):
    await apply(people("Ilka Brandvold", "Tomas Okwuosa"))
    copy = await store.mask_lists.catch_up(await store.tenants.get(tenant), None)
    assert await apply(people("Ilka Brandvold", "Tomas Lindqvar")) == {"people": {"added": 0, "updated": 1}}
    assert await store.mask_lists.catch_up(await store.tenants.get(tenant), copy) is copy
    assert copy.directory.identify("Tomas Lindqvar") == copy.directory.identify("Tomas Okwuosa") == "u1"


async def test_a_copy_that_fell_behind_the_log_is_read_again(store, tenant, apply):
    await apply(people("Ilka Brandvold"))
    copy = await store.mask_lists.catch_up(await store.tenants.get(tenant), None)
    await apply(people("Tomas Okwuosa", start=1))
    await apply(people("Maren Quistorp", start=2))
    await store.redis.xtrim(key(tenant, "log"), maxlen=1, approximate=False)
    assert len((await store.mask_lists.catch_up(await store.tenants.get(tenant), copy)).directory) == 3


async def test_the_cache_of_shields_is_bounded(store):
    shields, tenants = Shields(store.mask_lists, max_entries=100), []
    for _ in range(3):
        await store.tenants.create(name := unique("t"), actor="test")
        await store.editor.apply(name, people(*(f"Ilka Brandvold{'o' * count}" for count in range(25))), actor="test")
        tenants.append(await store.tenants.get(name))
    first = [await shields.of(tenant) for tenant in tenants]
    assert await shields.of(tenants[2]) is first[2]
    assert (again := await shields.of(tenants[0])) is not first[0]
    assert len(again.directory) == 25


def test_an_unknown_field_class_is_rejected():
    with pytest.raises(ValueError, match="data_map"):
        Change.model_validate_json(json.dumps({"data_map": {"t": {"fields": {"id": "Pasport"}}}}))
