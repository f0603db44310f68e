"""Separates a person's name from the titles, teams and firms that directories write beside it."""

import re
from collections.abc import Iterator

from coatcheck.detect.names.lexicon import Kind, kind_of
from coatcheck.shield.policy.vetting import is_filler

_ASIDE = re.compile(r"\([^()]*\)|\[[^\[\]]*\]|<[^<>]*>")
_HONORIFICS = re.compile(r"^(?:(?:Dr|Dra|Prof|Mr|Mrs|Ms|Sr|Sra|Herr|Frau)\.? )+(?=\S+ \S)")
_AFTER_A_NAME = re.compile(r"[JS]r\.?|II|III|IV|Ph\.?D\.?|M\.?D\.?|MBA|[BM]\.?Sc\.?|CPA|Esq\.?|Dr\.|Prof\.")
_NAME_SHAPE = re.compile(r"[^\W\d_]+(?:[ ,.'’-]{1,2}[^\W\d_]+){0,5}")
_FORMER_NAME = re.compile(
    rf"(?i)(?:n[eé]e?|born|formerly|geb\.|geborene?r?|nacid[ao]|de soltera) ({_NAME_SHAPE.pattern})"
)
_SEPARATOR = re.compile(r" [-–—/·•@] ")
_STARTS_OF_NAMES = (Kind.GIVEN, Kind.GIVEN_OR_ORDINARY, Kind.FAMILY_OR_ORDINARY)
_LATIN_LETTER = re.compile("[A-Za-z]")


def name_in(value: str) -> str:
    """`Brandvold, Dr. Ilka (IT)` is `Ilka Brandvold`."""
    name = _without_asides(value)
    if "," in name:
        parts = [part for part in map(str.strip, name.split(",")) if not is_filler(part)]
        parts = [part for part in parts if not _AFTER_A_NAME.fullmatch(part)]
        name = f"{parts[1]} {parts[0]}" if len(parts) == 2 else ", ".join(parts)
    return _HONORIFICS.sub("", name)


def names_among(values: list[str], cell: str) -> tuple[list[str], bool]:
    """The names among a cell's values, and whether anything else was left out.

    `Ilka Berg | Initech` and `Initech - Ilka Berg` give only `Ilka Berg`. A firm may be named like a person, so a
    second, unrelated name is kept only in a simple list such as `Ilka Berg; Jo Lund`.
    """
    parts = [part for value in values for part in _parts_of(value)]
    aliases = [alias for value in values for alias in _aliases_in_brackets(value)]
    if len(parts) < 2:
        return parts + aliases, False
    main = max(parts, key=_name_score)
    is_list = len(parts) == len(values) and " | " not in cell
    others = [it for it in parts if it is not main and (_is_variant(main, it) or (is_list and _is_namelike(it)))]
    return [main, *others, *aliases], len(others) + 1 < len(parts)


def looks_like_a_name(cell: str, *, words: int = 1) -> bool:
    if not _NAME_SHAPE.fullmatch(cell):
        return False
    kinds = _kinds(cell)
    given_and_more = Kind.GIVEN_OR_ORDINARY in kinds and min(kinds) >= Kind.FAMILY_OR_ORDINARY and len(kinds) > 1
    return len(kinds) >= words and (max(kinds) >= Kind.FAMILY or given_and_more)


def words_of(name: str) -> set[str]:
    return set(re.findall(r"\w+", name.casefold()))


def _aliases_in_brackets(value: str) -> Iterator[str]:
    """`Mary Jones (née Quill)` is also `Mary Quill`, and `Wei Wang (王伟)` is also `王伟`. `(IT)` is nothing."""
    for aside in _ASIDE.findall(value):
        name, inside = name_in(value), aside[1:-1].strip()
        if former := _FORMER_NAME.fullmatch(inside):
            given = name.partition(" ")[0]
            yield former[1] if given in former[1].split() else f"{given} {former[1]}"
        elif _NAME_SHAPE.fullmatch(inside) and _LATIN_LETTER.search(name) and not _LATIN_LETTER.search(inside):
            yield inside


def _parts_of(value: str) -> list[str]:
    if not _SEPARATOR.search(value):
        return _name_and_label(value) if "," in value else [value]
    parts = _SEPARATOR.split(_without_asides(value))
    is_double_surname = len(parts) == 2 and " - " in value and _kinds(parts[1]) == [Kind.FAMILY]
    return [value] if is_double_surname else parts


def _name_score(part: str) -> tuple[bool, bool]:
    kinds = _kinds(name_in(part))
    return len(kinds) > 1 and min(kinds) > Kind.ORDINARY, max(kinds) >= Kind.FAMILY


def _is_variant(name: str, other: str) -> bool:
    in_another_script = bool(_LATIN_LETTER.search(name)) != bool(_LATIN_LETTER.search(other))
    return in_another_script or not words_of(name).isdisjoint(words_of(other))


def _is_namelike(part: str) -> bool:
    kinds = _kinds(name_in(part))
    return min(kinds) > Kind.ORDINARY and (max(kinds) >= Kind.FAMILY or Kind.GIVEN_OR_ORDINARY in kinds)


def _name_and_label(value: str) -> list[str]:
    """Splits `Ilka Berg, Marketing` in two. `García López, Luz` and `Berg, Precious` are names, and stay whole."""
    name, _, last = map(str.strip, _without_asides(value).rpartition(","))
    if len(_kinds(name)) < 2 or len(last) < 3 or _AFTER_A_NAME.fullmatch(last):
        return [value]
    starts_like_a_name = "," in name or _kinds(name)[0] in _STARTS_OF_NAMES
    return [name, last] if starts_like_a_name and max(_kinds(last)) <= Kind.ORDINARY else [value]


def _kinds(text: str) -> list[Kind]:
    return [kind_of(word.capitalize()) for word in re.findall(r"[^ ,.]+", text[:300])] or [Kind.FUNCTION]


def _without_asides(value: str) -> str:
    return " ".join(_ASIDE.sub(" ", value).split()) or value
