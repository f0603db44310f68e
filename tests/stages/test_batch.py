import threading

from hypothesis import given
from hypothesis import strategies as st

from coatcheck.errors import Refusal
from coatcheck.stages.batch import Batch
from coatcheck.store.redis.errors import CommandFailed, StoreUnavailable


def batch_of(count, is_large=False):
    return Batch([(number, number) for number in range(count)], {}, is_large=is_large)


async def test_an_item_that_fails_drops_out_of_all_later_steps():
    def halve(_, number):
        if number % 2:
            raise Refusal("odd", "is odd")
        return number // 2

    first = batch_of(6)
    last = await (await first.each(halve)).each(lambda _, number: 10 // number)
    assert last == {2: 10, 4: 5}
    assert {key: why.code for key, why in first.refused.items()} == {1: "odd", 3: "odd", 5: "odd", 0: "internal_error"}


async def test_only_the_slow_steps_of_a_large_item_leave_the_event_loop():
    def thread(*_):
        return threading.current_thread()

    here = {0: threading.current_thread()}
    assert await batch_of(1).each(thread) == await batch_of(1, is_large=True).each(thread, is_quick=True) == here
    assert await batch_of(1, is_large=True).each(thread) != here


@given(st.sets(st.integers(0, 39)))
async def test_a_rejected_command_refuses_exactly_the_items_at_fault_and_keeps_the_order(at_fault):
    async def step(items):
        if at_fault & items.keys():
            raise CommandFailed("WRONGTYPE")
        return items

    batch = batch_of(40)
    assert list(await batch.together(step)) == [number for number in range(40) if number not in at_fault]
    assert batch.refused.keys() == at_fault


async def test_an_outage_refuses_all_without_trying_each():
    tries = []

    async def step(items):
        tries.append(len(items))
        raise StoreUnavailable("cannot be reached")

    batch = batch_of(40)
    assert (await batch.together(step), len(batch.refused), tries) == ({}, 40, [40])
