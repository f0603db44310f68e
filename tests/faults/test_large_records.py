"""One tenant's large requests beside another's small ones."""

from aiokafka.partitioner import murmur2

from tests.support.pipeline import said, unique
from tests.support.provider import completion


async def test_more_large_requests_than_mask_can_hold_keep_nobody_waiting_and_arrive_whole(
    wire, store, provider, tenant, model
):
    async def measure(call):
        return completion(f"{call.text[:2]} {len(call.text)}")

    measuring = provider.model(measure)
    partitions = len(await wire.producer.partitions_for("ai.requests"))
    while partition_of(neighbour := unique("t"), partitions) != partition_of(tenant, partitions):
        pass
    await store.tenants.create(neighbour, actor="test")
    await wire.ask(neighbour, model.chat("hello"))

    table = "item,count\n" + "bolts and nuts for the left wing,12\n" * 100_000
    ids = [await wire.publish(tenant, measuring.chat(f"{number:02} {table}")) for number in range(14)]
    assert said(await wire.ask(neighbour, model.chat("hello"))) == "hello"
    # The stage has room for seven. If it stopped fetching there, the neighbour would wait until seven more are done.
    assert len(measuring.calls) < 6
    answers = await wire.await_responses(ids, timeout=120)
    assert list(map(said, answers)) == [f"{number:02} {len(table) + 3}" for number in range(14)]
    assert len(measuring.calls) == 14


def partition_of(tenant, partitions):
    return (murmur2(tenant.encode()) & 0x7FFFFFFF) % partitions
