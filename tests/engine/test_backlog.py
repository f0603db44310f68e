"""How fetched records are put into chunks."""

from random import Random

from hypothesis import given
from hypothesis import strategies as st

from coatcheck.engine.backlog import CHUNK_BYTES, CHUNK_RECORDS, Backlog, Record
from coatcheck.messages.envelope import CORRELATION_HEADER


def record(offset, key=b"acme", value=b"x", headers=()):
    return Record("t", 0, offset, 0, key, value, headers, None, 0)


def test_a_flood_does_not_keep_another_tenant_out_of_the_next_chunk():
    backlog = Backlog()
    for offset, key in enumerate([b"flood"] * 10_000 + [b"quiet"]):
        backlog.add(record(offset, key))
    chunk = backlog.take()
    assert b"quiet" in [record.key for record in chunk]
    assert len(chunk) < CHUNK_RECORDS / 4
    alone = backlog.take()
    assert len(alone) == CHUNK_RECORDS
    offsets = [record.offset for record in chunk + alone if record.key == b"flood"]
    assert offsets == list(range(len(offsets)))


@given(st.sampled_from([1, 3, 200]), st.sampled_from([1, 5000, CHUNK_BYTES]), st.integers())
def test_chunks_are_bounded_and_hold_each_record_once_in_its_tenants_order(tenants, most_bytes, seed):
    random, backlog, added, taken = Random(seed), Backlog(), [], []
    values = b"", bytes(most_bytes)
    while backlog or len(added) < 300:
        for _ in range(random.randint(1, 200) if len(added) < 300 else 0):
            key, value = b"%d" % random.randrange(tenants), random.choice(values)
            added.append(record(len(added), key, value))
            backlog.add(added[-1])
        taken += (chunk := backlog.take())
        assert 0 < len(chunk) <= CHUNK_RECORDS
        assert sum(len(each.value) for each in chunk[:-1]) < CHUNK_BYTES
    assert sorted(taken, key=lambda each: each.key) == sorted(added, key=lambda each: each.key)


def test_every_tenant_has_a_turn_before_any_has_a_second():
    backlog, keys = Backlog(), [b"%d" % number for number in range(5)]
    for offset, key in enumerate(sorted(keys * 3)):
        backlog.add(record(offset, key, bytes(CHUNK_BYTES)))
    assert [each.key for _ in range(15) for each in backlog.take()] == keys * 3


def test_only_headers_with_no_room_for_a_value_are_handed_on():
    safe = [("traceparent", b"00-%s-%s-01" % (b"a" * 32, b"b" * 16)), (CORRELATION_HEADER, b"c" * 32)]
    unsafe = [("traceparent", b"Ann Lee"), (CORRELATION_HEADER, None), ("tracestate", b"c" * 32)]
    assert record(0, headers=unsafe + safe).trace == safe
