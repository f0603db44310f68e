"""The text that is committed with an offset."""

from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from coatcheck.engine.progress.notes import Bookmark, Losses, Note, Report
from coatcheck.engine.progress.offsets import OffsetSet
from coatcheck.engine.progress.partition import Progress


def test_a_note_that_the_last_release_wrote_is_read():
    progress = Progress(10, Note.from_text('{"owner":"5c01d2e7a9f4","finished":[[1,3],[4,5]],"starts":1}'))
    assert [offset for offset in range(10, 16) if progress.admit(offset)] == [10, 13, 15]


def test_an_offset_set_by_another_tool_replays_everything_after_it():
    progress = Progress(5, Note.from_text(""))
    assert [progress.admit(offset) for offset in (4, 5, 6)] == [False, True, True]


@pytest.mark.parametrize("text", ["", "reset by hand", "[]", '{"finished":7}'])
def test_text_that_is_not_ours_says_nothing(text):
    assert (Note.from_text(text), Report.from_text(text)) == (Note(), Report())


def test_a_field_of_a_later_release_is_passed_over():
    assert Note.from_text('{"finished":[[1,2]],"new":1}').finished == [(1, 2)]


@given(st.integers(0, 10**15), st.sampled_from([0, 1, 100, 101, 500]), st.integers())
def test_a_note_gives_back_what_was_finished(offset, ranges, seed):
    beyond = Random(seed).sample(range(offset + 1, offset + 5000, 2), ranges)
    finished, note = OffsetSet([(0, offset), *((each, each + 1) for each in beyond)]), Note()
    note.list_finished(finished)
    assert list(Note.from_text(note.to_text()).all_finished(offset).ranges()) == list(finished.ranges())


def test_a_report_fits_kafkas_limit_however_much_is_in_hand():
    scattered = OffsetSet((each, each + 1) for each in sorted(Random(1).sample(range(10**9), 10_000)))
    report = Report(holder="5c01d2e7a9f4", beat=10**9, in_line=10**15, bookmark=Bookmark(10**15, 10**13))
    report.list_offsets(scattered, scattered)
    assert len(report.to_text()) <= 4096
    assert all(next(OffsetSet.unpack(text).ranges()) for text in (report.in_hand, report.finished))


def test_losses_add_up_and_are_forgotten_after_a_day():
    losses = Losses().plus(records=2).plus(rewound=True).plus(records=3)
    assert (losses.recent().records, losses.recent().rewound) == (5, True)
    old = losses.model_copy(update={"at": losses.at - 24 * 3600})
    assert old.recent() == Losses()
    assert old.plus(records=1).records == 1
