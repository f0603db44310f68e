"""Refusing names and terms that would mask the wrong thing, or nothing: "n/a", "Stra?e", "EMP-*".

Only changes are vetted. What a tenant has stored opens as it is.
"""

import re
from typing import Annotated

from pydantic import AfterValidator, StringConstraints

_FILLERS = {
    *("n/a", "n.a.", "n/d", "none", "(none)", "unknown", "not set", "not available", "undefined", "tbd", "(blank)"),
    *("k.a.", "k. a.", "n.v.", "keine", "keine angabe", "unbekannt", "(leer)", "entfällt"),
    *("s/d", "desconocido", "ninguno", "sin datos", "no aplica", "#n/a", "#nv", "#n/d", "<null>", "(null)"),
}
# Null, Na and Nan are names.
_FILLERS_BY_CASE = {"NULL", "null", "NA", "NaN", "nan", "\\N"}
_WORD_CHARACTER = re.compile(r"[^\W_]")

_LOST_LETTER = re.compile(
    r"""
    \ufffd
    | \?(?!\w+=)\w              # Stra?e, but not a query: page?id=7
    | (?<![\w?])\?\?            # a word of which nothing is left
    | [ÃÅ][\x80-\x9f\xa1-\xbfŸœ–„‰]   # UTF-8 that was read as Windows-1252: JÃ¶rg
    """,
    re.VERBOSE,
)
LOST_LETTER = "has lost a letter to the program that saved it; export again as UTF-8"
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x1b\x7f]")

_NOT_IN_A_NAME = re.compile(
    r"""
    [=;\\] | \s\|\s             # CN=Berg,OU=Staff, or several values
    | \w@\w | ://
    | ^\# | ^[Xx]'[\da-fA-F]{4,}'$
    | ^\[object\ Object\]$
    """,
    re.VERBOSE,
)
_BOOLEANS = {"true", "false", "TRUE", "FALSE"}
_DIGIT = re.compile(r"\d")

_PATTERN = re.compile(
    r"""
    \\[dwsb](?![\w$]) | \\\.(?!\\)              # \d and \., but not CORP\dsmith
    | \[\^?\w*(?:[01]-9|a-[fz]|A-[FZ])[\w-]*\]
    | \S\{\d+(?:,\d*)?\} | \.[*+] | \(\?[:=!<a-z] | \(\w+(?:\|\w+)+\) | ^\^.+\$$
    | (?:\w{3}|[-_./])\*$ | ^\*[-_.@]           # wildcards, but not A* or E*TRADE
    | [-_](?:%|\#{2,}|\?{2,}|X{4,})$            # placeholders for digits
    """,
    re.VERBOSE,
)


def is_filler(value: str) -> bool:
    """What people and programs write where they have no value."""
    return value.lower() in _FILLERS or value in _FILLERS_BY_CASE or not _WORD_CHARACTER.search(value)


def has_lost_letters(value: str) -> bool:
    """A question mark at the end of a word does not count: `Approved?` may be meant."""
    return ("?" in value or not value.isascii()) and bool(_LOST_LETTER.search(value))


def can_be_a_name(value: str) -> bool:
    """This rules out what is plainly something else, and assumes nothing about how names are built.

    `N!xau`, `王小明2` and `Ann 8. Lee` can be names. `1002`, `E1002` and `12 Jan 2024` cannot.
    """
    if is_filler(value) or value in _BOOLEANS:
        return False
    if value.replace(" ", "").isalpha():  # most names, and quick to tell
        return True
    if _NOT_IN_A_NAME.search(value):
        return False
    if not _DIGIT.search(value):
        return True
    letters = list(filter(str.isalpha, value))
    # Scripts without capitals also do without spaces, and directories number their namesakes.
    if any(letter.lower() == letter.upper() for letter in letters):
        return True
    return " " in value and len(letters) > sum(map(str.isdigit, value))


def intact(value: str) -> str:
    if has_lost_letters(value):
        raise ValueError(LOST_LETTER)
    if not value.isprintable() and _CONTROL_CHARACTER.search(value):
        raise ValueError("holds a control character")
    return value


def vetted_name(value: str) -> str:
    # In a name, even a question mark that ends a word is a lost letter.
    if "?" in intact(value):
        raise ValueError(LOST_LETTER)
    if not can_be_a_name(value):
        raise ValueError("is not one person's name, but a number, a code, an address, a filler or several values")
    return value


def vetted_term(value: str) -> str:
    if _PATTERN.search(value):
        raise ValueError("looks like a pattern, but hidden terms are matched letter for letter; list each term")
    return intact(value)


_Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=300)]
Phrase = Annotated[_Text, AfterValidator(intact)]
Name = Annotated[_Text, AfterValidator(vetted_name)]
Term = Annotated[_Text, AfterValidator(vetted_term)]
