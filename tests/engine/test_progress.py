"""Which records count as finished, from one owner of a partition to the next."""

from itertools import accumulate
from random import Random

from hypothesis import given
from hypothesis import strategies as st

from coatcheck.engine.progress.notes import Note
from coatcheck.engine.progress.partition import Progress


def successor(progress, **options):
    offset, note = progress.checkpoint(**options)
    assert len(note) <= 4096
    return Progress(offset, Note.from_text(note))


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


def test_only_crashes_without_progress_lead_to_care():
    progress = Progress(0, Note())
    for _ in range(10):
        progress = successor(progress, leaving=True)
    assert not progress.keeps_crashing
    for _ in range(3):
        progress = successor(progress)
    assert progress.keeps_crashing


def test_a_record_is_poison_once_two_workers_have_died_on_it_alone():
    progress, verdicts = Progress(0, Note()), []
    for leaving in (True, False, True, False):
        progress.suspect = 7
        progress = successor(progress, leaving=leaving)
        verdicts.append(progress.is_poison(7))
    assert verdicts == [False, False, False, True]
    assert not progress.is_poison(6)
    progress.pass_to(8)
    assert not successor(progress).keeps_crashing


@given(st.lists(st.sampled_from(["finished", "fetched", "given back"]), max_size=30), st.integers(0, 40))
def test_what_retention_removed_is_lost_unless_it_was_finished_or_is_in_memory(fates, log_start):
    progress = Progress(0, Note())
    for offset, fate in enumerate(fates):
        progress.admit(offset)
        if fate != "fetched":
            (progress.finish if fate == "finished" else progress.give_back)(offset)
    saved = sum(fate != "given back" for fate in fates[:log_start])
    assert progress.skip_removed(log_start) == log_start - saved
    assert progress.checkpoint()[0] >= log_start
    assert progress.skip_removed(log_start) == 0


@given(st.integers(0, 20), st.integers(0, 20))
def test_a_rewind_has_exactly_its_offsets_read_again(start, end):
    progress = Progress(0, Note())
    for offset in range(20):
        progress.admit(offset)
        if offset % 3:
            progress.finish(offset)
    progress.rewind(start, end)
    assert [offset for offset in range(20) if progress.admit(offset)] == list(range(start, end))


def test_of_the_pauses_between_fetches_the_first_and_the_longest_are_kept_for_checking():
    progress = Progress(0, Note())
    for offset, timestamp in enumerate(accumulate([0, 300, 10, 9000, 400, 5000, 500])):
        progress.starts_a_fetch = True
        progress.admit(offset, timestamp)
    assert [after.offset for after in progress.pauses.values()] == [1, 3, 5]
