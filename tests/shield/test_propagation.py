"""What is remembered of earlier requests must never show in the result."""

import re

from hypothesis import given, settings
from hypothesis import strategies as st

from coatcheck.detect.detector import Detector
from coatcheck.detect.tenant.directory import Person
from coatcheck.shield.cache import Recent
from tests.support.core import draft, mask, shield, values

PEOPLE = [Person("u-1", ("Jan Berg",), (), ("jan@example.org",)), Person("u-2", ("Jan Berg",), (), ())]
SHIELD = shield(people=PEOPLE, data_map={"case": {"fields": {"note": "classified", "caller": "person"}}})
EARLIER = mask("Oskar Linmertal, +44 7700 900412", using=SHIELD)
WORDS = [
    *("Maren Quistorp", "MAREN QUISTORP", "Quistorp", "Quist\\u006frp", "Herr Wuokgar", "Wuokgar", "Linmertal"),
    *("Jan Berg", "jan@example.org", "account number 0532013000", "0532013000", "Tel: 0532013000", "diabetes"),
    *("password: Tr1ckle!Down9", "Tr1ckle!Down9", "8HX2KL3", "the printer", "über", EARLIER.body),
]
RECORDS = [
    ("case", {"note": "diabetes"}),
    ("case", {"note": "Wuokgar"}),
    ("asset", {"serial": "8HX2KL3"}),
    *(("case", {"caller": {"id": id, "name": "Jan Berg"}}) for id in ("u-1", "u-2")),
]
content = st.lists(st.sampled_from(WORDS), min_size=1, max_size=3).map("; then ".join) | st.sampled_from(
    [[{"type": "record", "table": table, "fields": fields}] for table, fields in RECORDS]
)
message = st.fixed_dictionaries({"role": st.sampled_from(["user", "assistant", "tool"]), "content": content})
steps = st.lists(st.tuples(st.integers(0, 2), st.lists(message, max_size=2)), min_size=1, max_size=5)
PADDING = [{"role": "user", "content": f"line {number}"} for number in range(8)]


def outcome(messages, using, taken=()):
    masked = draft({"messages": PADDING + messages}, "openai.chat", using).mask(values(EARLIER), taken)
    return masked.body, masked.claims, masked.carried, masked.counts


@settings(max_examples=60)
@given(st.lists(message, max_size=5), steps)
def test_a_chat_that_grows_and_slides_is_masked_as_if_first_seen(messages, steps):
    remembering = SHIELD.refreshed()
    for dropped, added in steps:
        messages = messages[dropped:] + added
        first_seen = outcome(messages, SHIELD.refreshed())
        assert outcome(messages, remembering) == first_seen
        taken = {claim.handle for claim in first_seen[1][:1]}
        assert outcome(messages, remembering, taken) == outcome(messages, SHIELD.refreshed(), taken)


def test_one_string_gives_another_away():
    _, second = draft(["Maren Quistorp, password: Gr4vel!Pit", "Quistorp tried Gr4vel!Pit"], None, SHIELD).mask({}).body
    assert re.fullmatch("⟦Person#[0-9a-f]{12}⟧ tried ⟦withheld⟧", second)


def test_of_the_old_strings_only_those_that_a_new_value_touches_are_searched(monkeypatch):
    using = SHIELD.refreshed()
    messages = [
        {"role": "user", "content": text} for text in ("ask Maren Quistorp", "the Quistorp file", "the Wuokgar file")
    ]
    assert outcome(messages, using)[0]["messages"][-1]["content"] == "the Wuokgar file"
    searched, search = [], Detector.with_repeats
    monkeypatch.setattr(Detector, "with_repeats", lambda *given: searched.append(given[1]) or search(*given))
    body, *_ = outcome([*messages, {"role": "user", "content": "ask Oskar Wuokgar"}], using)
    assert searched == ["the Wuokgar file"]
    assert "Wuokgar" not in str(body)


def test_what_a_shield_learns_is_found_in_strings_that_it_has_seen():
    using = shield()
    assert draft(["badge E-48213", "x"], None, using).mask({}).claims == []
    using.identifiers.add(["E-48213"])
    assert len(draft(["badge E-48213", "x"], None, using.refreshed()).mask({}).claims) == 1


def test_the_cache_keeps_what_is_used_and_stays_in_bounds():
    recent = Recent(100)
    recent.put("used", 1, 10)
    recent.put("too large", 1, 100)
    for number in range(50):
        recent.put(number, 1, 10)
        assert recent.get("used")
    assert [recent.get(key) for key in (0, "too large", 49)] == [None, None, 1]
