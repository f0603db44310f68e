"""Secrets given in answer to the message before: "What is your PIN?", and then "4711"."""

import re

from coatcheck.detect.findings import Category, Finding
from coatcheck.detect.rules import any_of, skeleton
from coatcheck.detect.secrets.labels import (
    CODE,
    PASSWORD,
    SECRET_LABEL,
    SSN,
    looks_like_password,
    looks_random,
    may_be_secret,
)
from coatcheck.detect.structure.assignments import VALUE, value_span
from coatcheck.detect.text.normalizing import NormalizedText

_LONGEST = 128
_MOST_WORDS = 4
_REQUEST = any_of(r"""
    what(?:\sis|'s|\swas) enter send provide give tell type paste share confirm
    lautet geben nennen senden schicken cual\ses introdu\w+ envi\w+ indi\w+ dime
""")
_ASKING = re.compile(
    rf"\b{_REQUEST}\b[^.?!]{{0,40}}?{SECRET_LABEL}\b[^.?!]{{0,60}}\W*\Z|{SECRET_LABEL}\W{{0,2}}:\s*\Z".encode(), re.I
)
_SOMETHING_ELSE = re.compile(rb"user|login|which|error|benutzer|welche|fehler|usuario", re.IGNORECASE)
_LABEL = re.compile(SECRET_LABEL.encode(), re.IGNORECASE)
_PASSWORD = re.compile(PASSWORD.encode(), re.IGNORECASE)
_OF_DIGITS = re.compile(rf"(?:{CODE}|{SSN}|{PASSWORD})\b".encode(), re.IGNORECASE)
_DIGITS = re.compile(r"\d[\d-]{1,14}\d")
_ODD = re.compile(r"[^a-zA-Z_ .,]|[a-z][A-Z]")
"""A text without this holds no secret answer. That rules out most short strings, such as JSON keys."""


def is_secret_answer(question: str, answer: str) -> bool:
    if len(answer) > _LONGEST or len(answer.split()) > _MOST_WORDS or not _ODD.search(answer):
        return False
    if not _LABEL.search(asked := skeleton(question[-160:])):
        return False
    words = [answer[found.start : found.end] for found in secrets_in(answer)]
    if any(map(looks_like_password, words)) and _PASSWORD.search(asked):
        return True
    fits = any(map(looks_random, words)) or (words and _OF_DIGITS.search(asked))
    return bool(fits and _ASKING.search(asked) and not _SOMETHING_ELSE.search(asked))


def secrets_in(answer: str) -> list[Finding]:
    """The numbers and random-looking words in an answer: "Gr4vel!Pit" in "it is Gr4vel!Pit"."""
    normalized = NormalizedText(answer, keep_escapes=True)
    spans = [value_span(word) for word in VALUE.finditer(normalized.text)]
    secrets = [Finding(start, end, Category.SECRET) for start, end in spans if _may_answer(normalized.text[start:end])]
    return normalized.locate(secrets)


def _may_answer(word: str) -> bool:
    return bool(_DIGITS.fullmatch(word)) or may_be_secret(word)
