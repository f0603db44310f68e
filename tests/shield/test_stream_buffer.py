from hypothesis import given, settings
from hypothesis import strategies as st

from coatcheck.shield.restore.handle_variants import forms_in
from coatcheck.shield.restore.restorer import Restorer
from coatcheck.shield.restore.stream_buffer import StreamBuffer
from tests.support.handles import DAMAGED, HASH, UNRESOLVED, VALUES

HASHES = [id[-12:] for id in VALUES]
NOISE = [*' \n[]{}<>\\⟦⟧#_"%&', "Person", "Email", "the ", "face ", "\\n", "🧯", "请", "⟦withheld⟧", "⟦x⟧"]
# A hash that runs on from a letter is a handle or not by what stands before it, which one piece cannot show.
FORMS = [f" {form}" if form == HASH else form for form in DAMAGED + UNRESOLVED]
texts = st.lists(st.sampled_from(FORMS) | st.sampled_from(NOISE), max_size=8).map("".join)
sizes = st.lists(st.integers(1, 9), min_size=1, max_size=6)


def through(buffer, text, sizes):
    at = turn = 0
    while at < len(text):
        size = sizes[turn % len(sizes)]
        yield buffer.feed(text[at : at + size])
        at, turn = at + size, turn + 1
    yield buffer.flush()


@settings(max_examples=200)
@given(texts, sizes)
def test_pieces_restore_to_what_the_whole_does(text, sizes):
    buffer, whole, piecewise = StreamBuffer(HASHES), Restorer(VALUES), Restorer(VALUES)
    pieces = list(through(buffer, text, sizes))
    assert "".join(pieces) == text
    assert "".join(map(piecewise, pieces)) == whole(text)
    assert piecewise.unresolved == whole.unresolved
    assert [form for form in buffer.forms() if HASH in form[1]] == [form for form in forms_in(text) if HASH in form[1]]


@given(st.text("[{<⟦\\%&#af09 P", max_size=300), sizes)
def test_little_is_ever_held(text, sizes):
    buffer = StreamBuffer(HASHES)
    assert max(len(buffer.held) for _ in through(buffer, text, sizes)) <= 96


@given(st.lists(st.text("ghijklmnopqrstuvwxyz äß请🧯.,!?\n", min_size=1)))
def test_ordinary_text_is_never_held(pieces):
    assert list(map(StreamBuffer(HASHES).feed, pieces)) == pieces
