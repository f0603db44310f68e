"""Each chunk of a masked document leads back to the same passage of the document as it was written."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coatcheck.dialects.walking.source_offsets import way_back
from coatcheck.memory.messages import Put, passage_spans
from tests.support.core import mask

FILLERS = [
    "Ilka Brandvold wrote,",
    "a@example.org",
    'says "größer"',
    "🧯",
    "C:\\tmp\n",
    "PIN: 4471,",
    "+44 7700 900412,",
]


def record(rows):
    return {"type": "record", "table": "asset", "fields": {"serial": " 8HX2KL3 ", "cost": 1299.5, "notes": rows}}


FORMS = {
    "text": lambda rows: {"text": " ".join(rows)},
    "json": lambda rows: {"text": json.dumps([{"phone": 4930231254, "note": row} for row in rows], indent=2)},
    "json with a mark and half an emoji": lambda rows: {"text": "\ufeff" + json.dumps(["\ud83e " + " ".join(rows)])},
    "json in json": lambda rows: {"text": json.dumps({"result": json.dumps({"rows": rows})})},
    "a record": lambda rows: {"record": record(rows)},
    "records as json": lambda rows: {"text": json.dumps([record(row) for row in rows], indent=1)},
    "records as json lines": lambda rows: {"text": "\n".join(json.dumps(record(row)) for row in rows)},
}


def landmarks(text):
    return re.findall(r"q\d+z", text)


@pytest.mark.parametrize("form", FORMS)
@settings(max_examples=8)
@given(st.lists(st.lists(st.sampled_from(FILLERS), min_size=4, max_size=30), min_size=8, max_size=12))
def test_a_chunk_leads_back_to_its_passage(form, fillers):
    rows = [" ".join(f"q{row}{at:02}z {filler}" for at, filler in enumerate(some)) for row, some in enumerate(fillers)]
    document = Put(document="d", **FORMS[form](rows))
    request = mask({"input": [document.content]}, "openai.embeddings")
    [masked] = request.body["input"]
    back = way_back(request, document.written, masked)
    for start, end in passage_spans(masked):
        passage = document.written[back.moved(start, is_end=False) : back.moved(end, is_end=True)]
        assert landmarks(passage) == landmarks(masked[start:end])
    assert (back.moved(0, is_end=False), back.moved(len(masked), is_end=True)) == (0, len(document.written))
