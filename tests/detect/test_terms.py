import random

import pytest

from coatcheck.detect.detector import Detector
from coatcheck.detect.findings import Category, Tier
from coatcheck.detect.tenant import terms as terms_module
from coatcheck.detect.tenant.identifiers import is_identifier
from coatcheck.detect.tenant.terms import Terms
from coatcheck.detect.text.words import Words

HIDDEN = [
    "Project Falcon",
    "Project Falcon Two",
    "Kestrel",
    "Grüne Straße",
    "C++",
    "Acme, Inc.",
    "猎鹰",
    "E-48213",
    "tx9000",
]


def found(text, tier=Tier.IDENTITIES, hidden=HIDDEN):
    findings = Detector(tier, terms=[Terms(Category.TERM, hidden)]).find(text)
    return [text[found.start : found.end] for found in findings if found.category is Category.TERM]


@pytest.mark.parametrize(
    ("text", "term"),
    [
        ("on Project Falcon.", "Project Falcon"),
        ("on PROJECT \n\t falcon", "PROJECT \n\t falcon"),
        ("on project falcon two", "project falcon two"),
        ("my_project_falcon_v2", "project_falcon"),
        ("https://wiki.example/project-falcon/plan", "project-falcon"),
        ("?q=project%20falcon&x=1", "project%20falcon"),
        ("关于kestrel的", "kestrel"),
        ("关于猎鹰的", "猎鹰"),
        ("gruene strasse", "gruene strasse"),
        ("GRÜNE STRASSE", "GRÜNE STRASSE"),
        ("in c++ or c", "c++"),
        ("with acme, inc. now", "acme, inc."),
        ("with acme inc now", "acme inc"),
        ("(e–48213)", "e–48213"),
        ("D:\\tx9000\\plan", "tx9000"),
    ],
)
def test_a_term_is_found(text, term):
    assert found(text) == found(text, Tier.IDENTITIES_AND_VALUES) == [term]
    assert found(text, Tier.OFF) == []


@pytest.mark.parametrize(
    "text", ["kestrels", "E-482131", "the project. Falcon", "project ⟦withheld⟧ falcon", "project"]
)
def test_near_misses_stay(text):
    assert found(text) == []


def test_overlapping_terms_leave_nothing_behind():
    assert found("the red kite hill plan", hidden=["red kite", "kite hill"]) == ["red kite hill"]


def test_a_handle_is_never_touched():
    assert found("⟦Person#a91f3c07be42⟧", hidden=["person", "a91f3c07be42"]) == []


def test_terms_are_a_set_that_the_detector_sees_grow():
    terms = Terms(Category.FIELD)
    detector = Detector(Tier.IDENTITIES, terms=[terms])
    assert detector.find("see E-48213") == []
    terms.add(["E-48213", "e-48213 ", "", "--"])
    assert len(terms) == 1
    assert "Ｅ-48213" in terms
    assert not any(value in terms for value in ("E", "48213", "E-48213 x", ""))
    assert detector.find("see E-48213") == [(4, 11, Category.FIELD, None)]


@pytest.mark.parametrize("seed", range(6))
def test_the_search_covers_what_a_naive_one_finds(seed, monkeypatch):
    monkeypatch.setattr(terms_module, "_MOST_OPENERS", 2 if seed % 2 else 100)
    pick, alphabet = random.Random(seed), ["ab", "aba", "b", "7", "b7", "öl", "ñu"]
    phrases = {tuple(pick.choices(alphabet, k=pick.randint(2, 4))) for _ in range(30)}
    words = pick.choices(alphabet, k=400)
    starts = [sum(len(word) + 1 for word in words[:index]) for index in range(len(words) + 1)]
    expected = {
        place
        for phrase in phrases
        for first in range(len(words))
        if tuple(words[first : first + len(phrase)]) == phrase
        for place in range(starts[first], starts[first + len(phrase)] - 1)
    }
    findings = Terms(Category.TERM, map(" ".join, phrases)).find(Words(" ".join(words)))
    assert {place for found in findings for place in range(*found.span)} == expected


@pytest.mark.parametrize("seed", range(5))
def test_words_know_their_places_in_any_order(seed):
    pick, text, starts = random.Random(seed), "", []
    for _ in range(200):
        starts.append(len(text))
        text += pick.choice(["a", "aa", "A", "ł", "b"]) + pick.choice([" ", "  ", ", ", "—"])
    words, order = Words(text), pick.sample(range(200), 200)
    assert [words.start(index) for index in order] == [starts[index] for index in order]


@pytest.mark.parametrize(
    "value",
    [
        "E-48213",
        "48213977",
        "jprobewald",
        "mark.brown",
        "a@b.example",
        "AB 12 34 56 C",
        "+49 170 5550123",
        "10.20.30.40",
    ],
)
def test_identifiers(value):
    assert is_identifier(value)
    assert is_identifier(value, declared=True)


@pytest.mark.parametrize(
    "value",
    [
        *("yes", "High", "42", "2027", "1,200.50", "1.200,50", "€45000", "12.5%", "diabetes", "part-time", "Level 2"),
        *("2027-03-04", "04.03.2027", "2027-03-04T10:15:00Z", "4-Mar-2027", "10:15:00", "v1.2.3", "in_progress"),
        *("She was off sick for 120 days.", "", "x1" * 101, "⟦Field#a91f3c07be42⟧"),
    ],
)
def test_other_values(value):
    assert not is_identifier(value)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        *((value, True) for value in ("482", "X7B", "2027-03-04", "Locker 12")),
        *((value, False) for value in ("42", "High", "N/A", "none", "Unknown", "not set", "---", "000", "x1" * 101)),
    ],
)
def test_declared_identifiers(value, expected):
    assert is_identifier(value, declared=True) is expected
