"""The ways in which one directory name may be written."""

import re
from collections.abc import Iterator
from enum import IntEnum

from coatcheck.detect.text.words import Words

_REMARK = re.compile(r"\([^()]*\)|\[[^\[\]]*\]|\"[^\"]*\"|“[^”]*”|\s[-|/]\s.*")
_TITLES = re.compile(r"^(?:(?:mrs?|ms|mx|dra?|prof|herr|sra?|dipl|ing|med)\b[-. ]+)+(?=\S+\s+\S)", re.IGNORECASE)
_SUFFIX = re.compile(r",? (?:[js]n?r|ii|iii|iv|ph\.? ?d|m\.?d|mba|esq)\.?$", re.IGNORECASE)
_MOST_WORDS = 12


class Claim(IntEnum):
    """How firmly a form belongs to a person."""

    PARTIAL = 0
    """Gives them away, but may well be someone else's name: "Anna Müller" for Anna Müller-Schmidt."""
    SHORTENED = 1
    """Without middle names, or with their initials."""
    WHOLE = 2


def units_of(name: str, *, whole: bool = False) -> list[str]:
    """The outlined names that a plain name is made of, given name first. "Hans-Peter" is one.

    Titles, suffixes and remarks such as "(Sales)" are dropped, unless `whole`.
    """
    if not whole:
        name = _SUFFIX.sub("", " ".join(_REMARK.sub(" ", name).split()) or name)
    family, _, given = name.partition(",")
    name = f"{given} {family}".strip()
    pieces = (name if whole else _TITLES.sub("", name)).split()
    return [unit for piece in pieces if (unit := " ".join(Words(piece).words))]


def forms_of(units: list[str]) -> Iterator[tuple[str, Claim]]:
    """Each form has its given name first; the search turns "Surname, Given" round."""
    whole = " ".join(units)
    yield whole, Claim.WHOLE
    words = whole.split()
    if len(units) < 2 or not 2 < len(words) <= _MOST_WORDS:
        return
    given, *rest = units
    for cut in range(1, len(rest)):
        family = " ".join(rest[cut:])
        yield f"{given} {family}", Claim.SHORTENED
        for kept in range(1, cut + 1):
            yield " ".join([given, *rest[:kept], family]), Claim.SHORTENED
            yield " ".join([given, *(middle[0] for middle in rest[:kept]), family]), Claim.SHORTENED
    for first, word in enumerate(words[:-1]):
        if len(word) > 2 and word.isalpha():
            yield from ((f"{word} {other}", Claim.PARTIAL) for other in words[first + 1 :] if len(other) > 3)
    # O'Brien as OBrien, Hans-Peter as Hanspeter.
    yield " ".join(unit.replace(" ", "") for unit in units), Claim.SHORTENED
