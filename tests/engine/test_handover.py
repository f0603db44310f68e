"""What a partition's next owner does about the records that earlier owners still have in hand."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from coatcheck.engine.progress.notes import Note, Report
from coatcheck.engine.progress.offsets import BEYOND_ALL
from coatcheck.engine.progress.partition import Progress


def hand_over(in_line=None):
    """The holder has finished record 0, has 1 and 2 in hand, and has only fetched 3."""
    holder = Progress(0, Note())
    for offset in range(4):
        holder.admit(offset)
    holder.finish(0)
    holder.in_hand, holder.in_line = {1, 2}, in_line
    offset, note = holder.checkpoint(leaving=True)
    return holder, Progress(offset, Note.from_text(note), [report_of(holder)])


def report_of(holder):
    return Report.from_text(holder.report())


def test_the_owner_skips_what_is_in_hand_and_commits_past_it_only_once_it_is_finished():
    holder, owner = hand_over()
    assert owner.slot != holder.slot
    assert [offset for offset in range(1, 5) if owner.admit(offset)] == [3, 4]
    owner.finish(3)
    assert owner.checkpoint()[0] == 1
    holder.finish(1)
    holder.finish(2)
    owner.apply_report(holder.owner, report_of(holder), seconds=1, timeout=5)
    assert (owner.checkpoint()[0], owner.loans) == (4, {})


def test_a_record_that_its_holder_drops_comes_back_at_once_and_counts_as_begun():
    holder, owner = hand_over()
    owner.must_seek = False
    holder.give_back(2)
    owner.apply_report(holder.owner, report_of(holder), seconds=0, timeout=5)
    assert (owner.first_wanted(), owner.must_seek, owner.redone_until) == (2, True, 3)


@pytest.mark.parametrize("slot_is_reused", [False, True])
def test_records_come_back_only_after_their_holder_has_been_silent_for_long(slot_is_reused):
    holder, owner = hand_over()
    for _ in range(10):
        owner.apply_report(holder.owner, last := report_of(holder), seconds=1, timeout=2.5)
    stranger, wanted = Progress(100, Note()), []
    for _ in range(3):
        owner.apply_report(holder.owner, report_of(stranger) if slot_is_reused else last, seconds=1, timeout=2.5)
        wanted.append(owner.first_wanted())
    assert wanted == [3, 3, 1]


def test_the_owner_waits_only_while_the_holder_is_at_a_record_that_must_not_be_overtaken():
    assert not hand_over()[1].must_wait
    holder, owner = hand_over(in_line=2)
    assert owner.must_wait
    holder.in_line = None
    owner.apply_report(holder.owner, report_of(holder), seconds=1, timeout=5)
    assert not owner.must_wait


def test_a_report_from_a_worker_that_the_note_does_not_name_is_ignored():
    holder, _ = hand_over()
    assert Progress(0, Note(), [report_of(holder)]).first_wanted() == 0


def test_after_a_rewind_no_report_on_the_old_log_counts():
    holder, owner = hand_over()
    reports = [report_of(holder), report_of(owner)]
    owner.rewind(0, BEYOND_ALL)
    offset, note = owner.checkpoint()
    after = Progress(offset, Note.from_text(note), reports)
    assert all(after.admit(offset) for offset in range(4))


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
        slots[progress.slot] = Report.from_text(progress.report())

    def take_a_turn(share):
        for holder in [holder for holder in holders if holder.in_hand]:
            if random.random() < 0.1:
                holders.remove(holder)  # killed
            else:
                work(holder, share)
                report(holder)
        for name, loan in list(owner.loans.items()):
            owner.apply_report(name, slots[loan.slot], seconds=1, timeout=1.5)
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
        owner = Progress(offset, Note.from_text(note), slots.values())
    for _ in range(3):
        take_a_turn(1)
    assert times_finished == [1] * 40
    assert owner.checkpoint()[0] == 40
