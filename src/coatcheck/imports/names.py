"""A person's name, out of what directories write around it."""

import re

from coatcheck.detect.lexicon import Kind, kind_of
from coatcheck.shield.vetting import is_filler

_ASIDE = re.compile(r"\([^()]*\)|\[[^\[\]]*\]|<[^<>]*>")
_HONORIFICS = re.compile(r"^(?:(?:Dr|Dra|Prof|Mr|Mrs|Ms|Sr|Sra|Herr|Frau)\.? )+(?=\S+ \S)")
_AFTER_A_NAME = re.compile(r"[JS]r\.?|II|III|IV|Ph\.?D\.?|M\.?D\.?|MBA|[BM]\.?Sc\.?|CPA|Esq\.?|Dr\.|Prof\.")
_NAME_SHAPE = re.compile(r"[^\W\d_]+(?:[ ,.'’-]{1,2}[^\W\d_]+){0,5}")
_SET_OFF = re.compile(r" [-–—/·•@] ")
_LATIN_LETTER = re.compile("[A-Za-z]")


def name_in(value: str) -> str:
    """`Brandvold, Dr. Ilka (IT)` is `Ilka Brandvold`."""
    name = _without_asides(value)
    if "," in name:
        parts = [part for part in map(str.strip, name.split(",")) if not is_filler(part)]
        parts = [part for part in parts if not _AFTER_A_NAME.fullmatch(part)]
        while len(parts) > 1 and _is_label(parts[-1]) and (len(parts) > 2 or _is_whole_name(parts[0])):
            parts.pop()
        name = f"{parts[1]} {parts[0]}" if len(parts) == 2 else ", ".join(parts)
    return _HONORIFICS.sub("", name)


def names_among(values: list[str]) -> tuple[list[str], bool]:
    """The names among one cell's values, and whether anything else stood there.

    Firms and teams are written beside names: of `Ilka Berg | Initech` or `Initech - Ilka Berg`, only she is a person.
    """
    parts = [part for value in values for part in _parts_of(value)]
    if len(parts) < 2:
        return parts, False
    main = max(parts, key=_likeness)
    others = [part for part in parts if part is not main and _is_also_a_name(part, main)]
    return [main, *others], len(others) + 1 < len(parts)


def looks_like_a_name(cell: str, *, words: int = 1) -> bool:
    if not _NAME_SHAPE.fullmatch(cell):
        return False
    kinds = _kinds(cell)
    given_and_more = Kind.GIVEN_OR_ORDINARY in kinds and min(kinds) >= Kind.FAMILY_OR_ORDINARY and len(kinds) > 1
    return len(kinds) >= words and (max(kinds) >= Kind.FAMILY or given_and_more)


def words_of(name: str) -> set[str]:
    return set(re.findall(r"\w+", name.casefold()))


def _parts_of(value: str) -> list[str]:
    if not _SET_OFF.search(value):
        return [value]
    parts = _SET_OFF.split(_without_asides(value))
    is_double_surname = len(parts) == 2 and " - " in value and _kinds(parts[1]) == [Kind.FAMILY]
    return [value] if is_double_surname else parts


def _likeness(part: str) -> tuple[bool, bool]:
    kinds = _kinds(name_in(part))
    return len(kinds) > 1 and min(kinds) > Kind.ORDINARY, max(kinds) >= Kind.FAMILY


def _is_also_a_name(part: str, main: str) -> bool:
    kinds = _kinds(name_in(part))
    in_another_script = bool(_LATIN_LETTER.search(part)) != bool(_LATIN_LETTER.search(main))
    is_listed = min(kinds) > Kind.ORDINARY and (max(kinds) >= Kind.FAMILY or Kind.GIVEN_OR_ORDINARY in kinds)
    return in_another_script or is_listed or not words_of(part).isdisjoint(words_of(main))


def _is_whole_name(part: str) -> bool:
    first, *rest = _kinds(part)
    return bool(rest) and first in (Kind.GIVEN, Kind.GIVEN_OR_ORDINARY, Kind.FAMILY_OR_ORDINARY)


def _is_label(part: str) -> bool:
    return len(part) > 2 and max(_kinds(part)) <= Kind.ORDINARY


def _kinds(text: str) -> list[Kind]:
    return [kind_of(word.capitalize()) for word in re.findall(r"[^ ,.]+", text[:300])] or [Kind.FUNCTION]


def _without_asides(value: str) -> str:
    return " ".join(_ASIDE.sub(" ", value).split()) or value
