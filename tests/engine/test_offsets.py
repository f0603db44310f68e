"""Sets of offsets, against Python's own sets."""

from hypothesis import given
from hypothesis import strategies as st

from coatcheck.engine.progress.offsets import OffsetSet


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 30), st.integers(0, 30))))
def test_ranges_of_offsets_behave_as_a_set(steps):
    offsets, expected = OffsetSet(), set()
    for adds, start, end in steps:
        (offsets.add if adds else offsets.remove)(start, end)
        (expected.update if adds else expected.difference_update)(range(start, end))
    offsets = OffsetSet.unpack(offsets.pack(4096))
    assert {offset for offset in range(32) if offset in offsets} == expected
    assert offsets.first_missing(5) == min(set(range(5, 32)) - expected)
    assert offsets.count_missing(5, 20) == len(set(range(5, 20)) - expected)


@given(st.sets(st.integers(0, 10**12)), st.integers(20, 300))
def test_packing_into_too_little_room_drops_only_the_last_ranges(members, room):
    offsets = OffsetSet((member, member + 1) for member in members)
    text = offsets.pack(room)
    assert len(text) <= room
    kept = list(OffsetSet.unpack(text).ranges())
    assert kept == list(offsets.ranges())[: len(kept)]


def test_ranges_that_touch_are_joined():
    assert list(OffsetSet([(5, 7), (0, 2), (2, 5), (9, 9)]).ranges()) == [(0, 7)]
