from random import Random

from hypothesis import given
from hypothesis import strategies as st

from coatcheck.engine.backlog import CHUNK_RECORDS, Backlog, Record
from coatcheck.engine.progress.notes import Note, Report
from coatcheck.engine.progress.offsets import Offsets
from coatcheck.engine.progress.partition import Progress


def successor(progress, **options):
    offset, note = progress.checkpoint(**options)
    assert len(note) <= 4096
    return Progress(offset, Note.read(note))


@given(st.lists(st.integers(0, 120), unique=True).map(sorted), st.randoms())
def test_each_next_owner_repeats_exactly_what_is_unfinished(offsets, random):
    progress, unfinished = Progress(0, Note()), set(offsets)
    for _ in range(4):
        fetched = offsets[: random.randint(0, len(offsets))]
        admitted = [offset for offset in fetched if progress.admit(offset)]
        assert admitted == sorted(unfinished.intersection(fetched))
        for offset in random.sample(admitted, random.randint(0, len(admitted))):
            progress.finish(offset)
            unfinished.remove(offset)
        progress = successor(progress)


def test_ranges_that_do_not_fit_the_note_are_repeated_and_not_lost():
    offsets = sorted(Random(1).sample(range(10**9), 10_000))
    progress = Progress(0, Note())
    for offset in offsets:
        progress.admit(offset)
    for offset in offsets[1::2]:
        progress.finish(offset)
    after = successor(progress)
    assert {offset for offset in offsets if after.admit(offset)} > set(offsets[::2])


def test_the_note_holds_thousands_of_slow_calls_among_quick_ones():
    progress, slow = Progress(10**9, Note()), set(Random(1).sample(range(10**9, 10**9 + 12_000), 2000))
    offsets = range(10**9, 10**9 + 12_000)
    for offset in offsets:
        if progress.admit(offset) and offset not in slow:
            progress.finish(offset)
    after = successor(progress)
    assert {offset for offset in offsets if after.admit(offset)} == slow


def test_a_note_that_the_last_release_wrote_is_read():
    progress = Progress(10, Note.read('{"owner":"5c01d2e7a9f4","finished":[[1,3],[4,5]],"starts":1}'))
    assert [offset for offset in range(10, 16) if progress.admit(offset)] == [10, 13, 15]


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 30), st.integers(0, 30))))
def test_ranges_of_offsets_behave_as_a_set(steps):
    offsets, expected = Offsets(), set()
    for adds, start, end in steps:
        (offsets.add if adds else offsets.remove)(start, end)
        (expected.update if adds else expected.difference_update)(range(start, end))
    offsets = Offsets.unpack(offsets.pack(4096))
    assert {offset for offset in range(32) if offset in offsets} == expected
    assert offsets.first_missing(5) == min(set(range(5, 32)) - expected)
    assert offsets.count_missing(5, 20) == len(set(range(5, 20)) - expected)


@given(st.randoms(use_true_random=True))
def test_through_handovers_in_a_row_each_record_is_finished_once(random):
    owner, slots, holders, times_finished = Progress(0, Note()), {}, [], [0] * 40

    def work(progress, share):
        for offset in [offset for offset in sorted(progress.in_hand) if random.random() < share]:
            if random.random() < 0.2 and share < 1:
                progress.give_back(offset)
            else:
                progress.finish(offset)
                times_finished[offset] += 1

    def report(progress):
        slots[progress.slot] = Report.read(progress.report())

    def take_a_turn(share):
        for holder in [holder for holder in holders if holder.in_hand]:
            if random.random() < 0.1:
                holders.remove(holder)  # killed
            else:
                work(holder, share)
                report(holder)
        for name, loan in list(owner.loans.items()):
            owner.hear(name, slots[loan.slot], seconds=1, patience=1.5)
        owner.next_offset = owner.first_wanted()
        end = 40 if share == 1 else random.randint(0, 40)
        owner.in_hand |= {offset for offset in range(owner.next_offset, end) if owner.admit(offset)}
        work(owner, share)

    for _ in range(8):
        take_a_turn(0.2)
        if owner.in_hand:
            report(owner)
            holders.append(owner)
        offset, note = owner.checkpoint(leaving=True)
        owner = Progress(offset, Note.read(note), slots.values())
    for _ in range(3):
        take_a_turn(1)
    assert times_finished == [1] * 40
    assert owner.checkpoint()[0] == 40


def test_an_offset_set_by_another_tool_replays_everything_after_it():
    progress = Progress(5, Note.read(""))
    assert [progress.admit(offset) for offset in (4, 5, 6)] == [False, True, True]


def test_only_crashes_without_progress_lead_to_care():
    progress = Progress(0, Note())
    for _ in range(10):
        progress = successor(progress, leaving=True)
    assert not progress.keeps_crashing
    for _ in range(3):
        progress = successor(progress)
    assert progress.keeps_crashing


def test_a_flood_does_not_keep_another_tenant_out_of_the_next_chunk():
    backlog = Backlog()
    for offset, key in enumerate([b"flood"] * 10_000 + [b"quiet"]):
        backlog.add(Record("t", 0, offset, 0, key, b"x", (), None, 0))
    chunk = backlog.take()
    assert b"quiet" in [record.key for record in chunk]
    assert len(chunk) < CHUNK_RECORDS / 4
    alone = backlog.take()
    assert len(alone) == CHUNK_RECORDS
    offsets = [record.offset for record in chunk + alone if record.key == b"flood"]
    assert offsets == list(range(len(offsets)))
