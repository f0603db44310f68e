import base64
from array import array

import pytest
from hypothesis import given
from hypothesis import strategies as st

from coatcheck.errors import Refusal
from coatcheck.memory.messages import PASSAGE_LENGTH, passage_spans, vectors_in

PIECES = ["word ", "⟦Person#a91f3c07be42⟧", "⟦Person#a91f3c07be42⟧" * 60, "字" * 700, " " * 1100, "\n"]


@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join))
def test_chunks_cover_every_word_and_cut_no_handle(masked):
    spans = passage_spans(masked)
    covered = {at for start, end in spans for at in range(start, end)}
    assert all(at in covered or character.isspace() for at, character in enumerate(masked))
    for chunk in (masked[start:end] for start, end in spans):
        assert chunk.strip() and len(chunk) <= PASSAGE_LENGTH
        assert not set("⟦#⟧") & set(chunk.replace(PIECES[1], ""))


def reply(*embeddings):
    return {"data": [{"index": index, "embedding": each} for index, each in enumerate(embeddings)][::-1]}


def test_vectors_are_read_in_order_from_numbers_or_base64():
    first, second = array("f", [1, 2]).tobytes(), array("f", [0, 0]).tobytes()
    assert vectors_in(reply(base64.b64encode(first).decode(), [0, 0]), 2) == [first, second]


@pytest.mark.parametrize("second", [[], [1], [1, None], [float("nan"), 1], [3e38, 3e38], [1e99, 1], "AAA", None])
def test_a_reply_with_an_unsound_vector_is_refused(second):
    with pytest.raises(Refusal, match="no sound embedding"):
        vectors_in(reply([1, 2], second), 2)


@pytest.mark.parametrize("body", [None, {}, {"data": "x"}, reply([1]), reply([1], [1], [1])])
def test_a_reply_without_one_vector_for_each_text_is_refused(body):
    with pytest.raises(Refusal, match="no sound embedding"):
        vectors_in(body, 2)
