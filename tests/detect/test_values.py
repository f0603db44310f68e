"""The cases in `secrets.cases` and `values.cases`, read without the name scan."""

import re
from pathlib import Path

import pytest

from coatcheck.detect.detector import Detector
from coatcheck.detect.findings import Category, Tier
from coatcheck.detect.text.windowed_search import WINDOW, matches, split


def cases(name):
    category = None
    for line in Path(__file__).with_name(name).read_text("utf-8").split("\n"):
        if heading := re.fullmatch(r"\[(\w+)\]", line):
            category = heading[1]
        elif line and not line.startswith("#"):
            yield category, line.replace("⏎", "\n").replace("⇥", "\t")


CASES = [*cases("secrets.cases"), *cases("values.cases")]


def unmarked(case):
    return re.sub("[«»]", "", case)


def marked(text, findings):
    for start, end in (found.span for found in reversed(findings)):
        text = f"{text[:start]}«{text[start:end]}»{text[end:]}"
    return text


@pytest.mark.parametrize(("category", "case"), CASES, ids=ascii)
def test_exactly_the_marked_values_are_found(category, case):
    text = unmarked(case)
    findings = Detector(Tier.IDENTITIES_AND_VALUES).find(text, names=False)
    assert marked(text, findings) == case
    assert all(finding.category == category for finding in findings)
    assert Detector(Tier.OFF).find(text, names=False) == (findings if category == Category.SECRET else [])


def test_a_column_of_names_is_read_by_its_heading():
    case = "id;Vorname;Ort\n1;«zdravka»;nord\n2;«ilka»;sued"
    assert marked(unmarked(case), Detector(Tier.OFF).find(unmarked(case))) == case


@pytest.mark.parametrize("filler", ["", "and so on. " * 1000], ids=["short", "long"])
def test_a_repeat_is_withheld_whole_even_where_it_starts_like_a_name(filler):
    case = f"password: «Maren#41x»\n{filler}\nI tried «Maren#41x» twice"
    assert marked(unmarked(case), Detector(Tier.OFF).find(unmarked(case))) == case


@pytest.mark.parametrize("shift", range(-4, 2))
def test_a_search_in_windows_finds_what_one_search_does(shift):
    pattern, text = re.compile("(ab+)"), f"{' ' * (WINDOW + shift)}abbb ab{' ' * WINDOW}ab"
    assert [match.span() for match in matches(pattern, text)] == [match.span() for match in pattern.finditer(text)]
    assert split(pattern, text) == pattern.split(text)
    assert split(pattern, 2 * WINDOW * " " + text) == pattern.split(2 * WINDOW * " " + text)
