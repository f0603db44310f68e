"""The cases in `names.cases`, and what a tenant or the learned score may change about them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from coatcheck.detect.detector import Detector
from coatcheck.detect.findings import Category, Tier
from coatcheck.detect.names import score
from tests.detect.test_values import cases, marked, unmarked

CASES = [case for _, case in cases("names.cases")]


def read(case, **tenant):
    text = unmarked(case)
    return marked(text, Detector(Tier.OFF, **tenant).find(text))


@pytest.mark.parametrize("case", CASES, ids=ascii)
def test_exactly_the_marked_names_are_found(case):
    text = unmarked(case)
    findings = Detector(Tier.OFF).find(text)
    assert marked(text, findings) == case
    assert all(finding.category is Category.PERSON for finding in findings)


@pytest.mark.parametrize(
    ("phrase", "case"),
    [
        ("Zorblax Quux", "Moved to Zorblax Quux by «Maren Quistorp»."),
        ("Jennifer", "Jennifer is down, says «Maren Quistorp»."),
        ("Ada Lovelace Room", "The Ada Lovelace Room is booked by «Ada Quistorp»."),
        ("Zorblax", "Hi Zorblax, please reboot."),
    ],
)
def test_a_tenants_phrase_stays_readable_and_unmasks_nobody(phrase, case):
    assert read(case, vocabulary=[phrase]) == case
    assert read(case) != case


PHRASES = ["Carl Zeiss", "Zorbek Flintar", "Zorblax", "Service Desk", "Network Ops", "Dr Pepper", "Cost Center"]


@pytest.mark.parametrize(
    "case",
    [
        "Patient name: «Carl Zeiss»",
        "patient name: «carl zeiss»",
        "Patient: «Zorbek Flintar», ward 4",
        "Dear Mr «Carl Zeiss», we ordered it.",
        "Mrs «Zorblax» rang.",
        "Dr. «Anna Carl Zeiss» rang.",
        "Hello «Zorbek Flintar», it works.",
        "Kind regards,\n«Carl Zeiss»",
        "My name is «Carl Zeiss».",
        "my colleague «Carl Zeiss» is ill",
        "From: «Carl Zeiss» <cz@example.org>",
        "{'patient_name': '«Carl Zeiss»'",
        "Sehr geehrter Herr «Carl Zeiss»,",
        "Name des Patienten: «Carl Zeiss»",
        "Patientenname: «Carl Zeiss»",
        "Mit freundlichen Grüßen\n«Carl Zeiss»",
        "Estimado Sr. «Carl Zeiss»:",
        "Nombre del paciente: «Carl Zeiss»",
        "Un saludo,\n«Carl Zeiss»",
        "Patient name: «Carl Zeiss». Since May, «Carl» «Zeiss» has had a cough.",
        "The lenses come from Carl Zeiss, says «Carl Quistorp».",
        "Supplier name: Carl Zeiss",
        "Thanks, Carl Zeiss delivered them.",
        "Assigned to: Zorbek Flintar",
        "Dear Service Desk, it broke.\nRegards,\nNetwork Ops",
        "Caller: Network Ops",
        "We are out of Dr Pepper.",
        "Last name | Cost Center",
    ],
)
def test_a_phrase_is_a_person_only_where_the_text_says_so(case):
    assert read(case, vocabulary=PHRASES) == case


@pytest.mark.parametrize("key", ["patient_name", "patient", "Patientenname", "nombrePaciente", "supplier", "name"])
def test_a_key_may_call_a_phrase_a_person(key):
    findings = Detector(Tier.OFF, vocabulary=PHRASES).find("Carl Zeiss", label=key)
    assert [finding.span for finding in findings] == ([] if key in ("supplier", "name") else [(0, 10)])


def test_a_phrase_that_is_part_of_a_name_in_the_same_text_is_masked():
    case = "«Jennifer» is down, says «Jennifer Quistorp»."
    assert read(case, vocabulary=["Jennifer"]) == case


@pytest.mark.parametrize("verdict", [False, True])
def test_the_score_adds_names_and_never_takes_one_away(monkeypatch, verdict):
    monkeypatch.setattr(score, "is_likely_name", lambda *_: verdict)
    by_rule = "«Zorvath Okwuosa» and «Jennifer» wrote to Dr. «Stone»"
    case = f"{by_rule} about «Brandvold»." if verdict else f"{by_rule} about Brandvold."
    assert read(case) == case


@given(st.lists(st.sampled_from(CASES), min_size=2, max_size=6))
def test_other_paragraphs_never_unmask_a_name(some):
    case = "\n\n".join(some)
    assert masked_places(case) <= masked_places(read(case))


def masked_places(case):
    places, at, is_inside = set(), 0, False
    for character in case:
        if character in "«»":
            is_inside = character == "«"
            continue
        if is_inside:
            places.add(at)
        at += 1
    return places
