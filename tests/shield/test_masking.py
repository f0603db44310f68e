import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from coatcheck.detect.tenant.directory import Person
from coatcheck.errors import Refusal
from coatcheck.shield.mask import draft as masking
from coatcheck.shield.mask import writer
from coatcheck.shield.restore.restorer import Restorer
from tests.support.core import draft, mask, restore, sent, shield, values

VALUES = [
    "Ilka Brandvold",
    "Tomas Okwuosa",
    "Łukasz Żółkiewski",
    "maren@fjordlab.example.org",
    "+44 7700 900412",
    "DE06 1203 9999 0055 5123 45",
    "4111 1111 1111 1111",
    "198.51.100.23",
    "2001:db8:4f::9a:12",
    "00:00:5e:00:53:af",
]
FILLER = ["the printer", "and", "cannot log in", "🧯", "请发给", "ticket 42", "⟦x⟧", "[see]", "über", "100%", "a\\b"]
texts = st.lists(
    st.tuples(st.sampled_from(VALUES + FILLER), st.sampled_from([", ", "; ", " - ", ".\n", " (so) ", "!\n\n"])),
    max_size=12,
).map(lambda pieces: "".join(piece + joint for piece, joint in pieces))


@given(texts)
def test_restoring_undoes_masking(text):
    assert restore(mask(text)) == text


@given(texts)
def test_masking_twice_changes_nothing(text):
    once = mask(text)
    twice = mask(once.body, known=values(once))
    assert (twice.body, twice.claims) == (once.body, [])


@given(st.lists(texts, max_size=4))
def test_no_value_survives(strings):
    assert not [value for value in VALUES if value in sent(mask(strings))]


def test_a_value_has_one_handle_wherever_it_stands():
    first, second = mask(["Ilka Brandvold reports to Tomas Okwuosa", "Tomas Okwuosa reports to Ilka Brandvold"]).body
    assert re.fullmatch("⟦Person#[0-9a-f]{12}⟧ reports to ⟦Person#[0-9a-f]{12}⟧", first)
    assert first.split(" reports to ") == second.split(" reports to ")[::-1]
    assert first != second


def test_handles_are_a_stored_format():
    masked = mask("Ilka Brandvold")
    assert masked.body == "⟦Person#b06c2688401b⟧"
    assert (
        shield().mint.value(
            masked.claims[0].handle.id,
            bytes.fromhex("01579c3d6624479dcb71940cff4409797d349f273f04fc91ec7c2fb41188dd6b677438b2293b798bbaf581"),
        )
        == "Ilka Brandvold"
    )


def test_tenants_have_unrelated_handles():
    assert mask("Ilka Brandvold").body != mask("Ilka Brandvold", using=shield(b"k" * 32)).body


@pytest.mark.parametrize(
    "spellings",
    [("Maren@Fjordlab.example.org", "maren@fjordlab.example.org"), ("NL59 ZZZB 0612 3456 78", "NL59ZZZB0612345678")],
)
def test_spellings_share_a_handle_and_come_back_as_written(spellings):
    first, second = map(mask, spellings)
    assert first.body == second.body
    assert (restore(first), restore(second)) == spellings


def test_the_label_follows_the_locale_and_the_hash_does_not():
    english, spanish = (mask("María Rossi, maria@example.com", locale=locale).body for locale in ("en", "es"))
    assert spanish == english.replace("Person", "Nombre").replace("Email", "Correo")


def test_a_secret_is_withheld_and_gets_no_handle():
    masked = mask("My password is Tr1ckle!Down9 and it fails.", tier="off")
    assert (masked.body, masked.claims) == ("My password is ⟦withheld⟧ and it fails.", [])
    assert masked.counts == {"Secret": 1}


def test_a_taken_handle_is_passed_over():
    first = mask("Ilka Brandvold")
    second = mask("Ilka Brandvold", taken={first.claims[0].handle})
    assert second.body != first.body
    assert restore(second) == "Ilka Brandvold"


def test_a_carried_handles_value_is_masked_where_it_returns_in_clear():
    earlier = mask("Hello, Herr Quistorp rang")
    [handle] = re.findall("⟦.*⟧", earlier.body)
    masked = mask([handle, "sent to Quistorp"], known=values(earlier))
    assert masked.body == [handle, f"sent to {handle}"]


def test_guessing_handles_is_refused():
    guesses = [f"⟦Person#{number:012x}⟧" for number in range(masking.MAX_UNKNOWN_HANDLES + 1)]
    assert mask(guesses[1:]).carried == []
    with pytest.raises(Refusal, match="unknown handles"):
        mask(guesses)


def test_erased_handles_are_not_guesses():
    erased = {f"Person#{number:012x}": None for number in range(50)}
    assert mask([f"⟦{id}⟧" for id in erased], known=erased).carried == []


LOOK_ALIKES = [
    ("Card_4111111111111111.pdf", "4111111111111111"),
    ("Telefon_017612345678", "017612345678"),
    ("User_201912345678@example.org", "201912345678"),
    ("⟦Telefon#017612345678⟧", "017612345678"),
    ("⟦Card#411111111117⟧", "411111111117"),
    ({"type": "record", "table": "asset", "fields": {"serial": "Serial_201912345678"}}, "201912345678"),
    ({"type": "record", "table": "asset", "fields": {"serial": "⟦Serial#201912345678⟧"}}, "201912345678"),
]


@pytest.mark.parametrize(("body", "value"), LOOK_ALIKES)
def test_what_only_looks_like_a_handle_is_masked(body, value):
    masked = mask(body)
    assert value not in sent(masked)
    assert any(spelling in str(body) and value in spelling for spelling in values(masked).values())


@pytest.mark.parametrize("value", ["a stored value", None])
@pytest.mark.parametrize("handle", ["Telefon_017612345678", "⟦Telefon#017612345678⟧"])
def test_a_handle_that_the_tenant_has_is_left_alone_beside_a_look_alike(handle, value):
    body = [f"{handle}, Telefon_017687654321", {"type": "record", "table": "asset", "fields": {"serial": handle}}]
    assert "Phone#017612345678" in draft(body, None, shield()).carried
    text, record = mask(body, known={"Phone#017612345678": value}).body
    assert re.fullmatch(f"{handle}, Telefon_⟦Phone#[0-9a-f]{{12}}⟧", text)
    assert record["fields"]["serial"] == handle


def test_ascii_look_alikes_in_free_text_are_neither_guesses_nor_restored():
    files = " ".join(f"Field_{number:012x}.txt" for number in range(50))
    masked = mask(files, known={"Field#000000000001": "diabetes"})
    assert (masked.body, masked.carried) == (files, [])


def test_too_many_values_are_refused(monkeypatch):
    monkeypatch.setattr(writer, "MAX_HANDLES", 2)
    with pytest.raises(Refusal, match="distinct values"):
        mask("a@example.org b@example.org c@example.org")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Refund DE06 1203 9999 0055 5123 45, then close.", ["DE06 1203 9999 0055 5123 45"]),
        ("🧯🧯 Maren Quistorp 🙂 rang", ["Maren Quistorp"]),
        ("Bo Ek met Annabelle Featherstonehaugh. Why?", ["Bo Ek", "Annabelle Featherstonehaugh"]),
        ("请发给maren@fjordlab.example.org谢谢", ["maren@fjordlab.example.org"]),
        ("адрес198.51.100.23", ["198.51.100.23"]),
        ("Write to ilka.brandvold@fjordlab.example.org", ["ilka.brandvold@fjordlab.example.org"]),
        ("Tag INV-88213-07", ["INV-88213-07"]),
    ],
)
def test_the_table_holds_exactly_the_values_and_their_neighbours_stay(text, expected):
    people = [Person("u-1", ("Ilka Brandvold",), ("ilka.brandvold",))]
    masked = mask(text, using=shield(people=people, hidden_terms=["INV-88213", "88213-07"]))
    assert (list(values(masked).values()), restore(masked)) == (expected, text)


def test_each_request_restores_its_own_person_only():
    first, second = mask("Call Ilka Brandvold"), mask("Call Tomas Okwuosa")
    assert (restore(second), restore(first)) == ("Call Tomas Okwuosa", "Call Ilka Brandvold")
    assert Restorer(values(first))(second.body) == second.body


def test_many_values_have_as_many_handles_and_the_last_is_not_missed():
    masked = mask("\n".join(f"user{number}@example.org" for number in range(2000)))
    assert len(values(masked)) == masked.counts["Email"] == 2000
    assert "@" not in masked.body


def test_a_detector_that_fails_lets_nothing_through(monkeypatch):
    using = shield()
    monkeypatch.setattr(using.detector, "find_all", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        mask(["Pay BE64 9991 2345 6748", "x"], using=using)
