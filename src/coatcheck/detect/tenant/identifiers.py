"""Decides which values of a classified field are identifiers, which are masked in all other texts too."""

import re

from coatcheck.detect.names.lexicon import Kind, kind_of
from coatcheck.detect.text.normalizing import BLANK, NormalizedText
from coatcheck.detect.text.words import Words, is_ordinary

_SHORTEST, _LONGEST = 3, 200
_FILLER = re.compile(
    r"n ?a|n ?d|k ?a|s ?n|tb[acd]|todo|none|null|nil|nan|true|false|undefined|unknown|unassigned|redacted|withheld"
    r"|(?:not|no|nicht|keine?|sin) [a-z]+|unbekannt|desconocid[oa]|ningun[oa]|[0x ]+"
)
_MONTH = r"(?:jan|ene|feb|m[aä]r|a[pb]r|ma[iy]|jun|jul|aug|ago|sep|o[ck]t|nov|d[ei][cz])[a-z]{0,7}"
_QUANTITY = re.compile(
    rf"""
    (?: \d{{4}}[-/.]\d\d?(?:[-/.]\d\d?)? | \d\d?[-/.]\d\d?[-/.](?:\d\d){{1,2}} | \d\d?[-/.]\d{{4}}
      | (?:\d\d?[-. ]{{0,2}})?{_MONTH}[-., ]{{0,2}}(?:\d\d?,?\ )?\d{{2,4}} | (?:19|20)\d\d[- ]?q\d | q\d[- ]?\d{{4}}
      | (?=\d\d?:)
    ) (?:[T ,]{{0,2}}\d\d?:\d\d[\d:.,]*\ ?(?:[ap]m|z|utc|[-+][\d:]+)?)?
    | [-+]?(?:[$€£¥]|usd|eur|gbp|chf)\ ?-?[\d.,' ]+[km]?
    | [-+]?[\d.,' ]+(?:[$€£¥%]|usd|eur|gbp|chf|[kmgt]b|[mk]g|ml|[ck]m|ms|min|hours?|days?|years?)
    | [-+]?(?: \d+[.,]\d+ | \d{{1,3}}(?:[.,']\d{{3}}){{1,2}} | \d{{1,3}}(?:[.,' ]\d{{3}})+[.,]\d\d? )
    | v?\d\d?(?:\.\d\d?){{1,2}} | \d{{1,4}}\ ?[-/]\ ?\d{{1,3}}
    """,
    re.VERBOSE | re.IGNORECASE,
)
_ADDRESS = re.compile(r"\S+@\S+\.\S+")
_FEWEST_DIGITS_ALONE = 6
_SHORTEST_CODE = 5
_SHORTEST_WORD = 6
_MOST_GROUPS = 9


def is_identifier(value: str, *, declared: bool = False) -> bool:
    """True of "EMP-48213", but not of "diabetes" or "2027-03-04".

    `declared` means that the tenant says the field holds identifiers.
    """
    if len(value := value.strip()) > _LONGEST:
        return False
    value = NormalizedText(value, keep_escapes=True).text
    words = Words(value).words
    if len(value) < _SHORTEST or not words or BLANK in value or is_filler(words):
        return False
    if declared:
        return len(words) > 1 or not is_ordinary(value.strip(".!?"))
    if _ADDRESS.fullmatch(value):
        return True
    if _QUANTITY.fullmatch(value):
        return False
    groups, compact = value.split(), "".join(words)
    if compact.isdigit():
        return len(compact) >= _FEWEST_DIGITS_ALONE
    if any(map(str.isdigit, compact)):
        return len(compact) >= _SHORTEST_CODE and len(groups) <= _MOST_GROUPS and _is_code(groups)
    is_cased = value.lower() != value.upper()
    return len(groups) == 1 and is_cased and len(compact) >= _SHORTEST_WORD and not _is_prose(value)


def is_filler(words: list[str]) -> bool:
    """Whether these outlined words only say that a field is empty: "n/a", "not set", "0000"."""
    return bool(_FILLER.fullmatch(" ".join(words)))


def _is_code(groups: list[str]) -> bool:
    """True of "AB 123456 C", but not of "Level 2" or "took 3 days off"."""
    if len(groups) == 1:
        word = groups[0].rstrip("0123456789").rstrip("-_")
        return len(groups[0]) - len(word) > 2 or not _is_prose(word)
    digits = sum(map(str.isdigit, "".join(groups)))
    return digits > 2 and all(not group.isalpha() or (group.isupper() and len(group) < 5) for group in groups)


def _is_prose(value: str) -> bool:
    """True of "diabetes", "part-time" and "in_progress". False of "mark.brown", which may be an account."""
    words = re.findall(r"[^\W_]+", value)
    return "." not in value.rstrip(".") and all(kind_of(word.capitalize()) < Kind.UNKNOWN for word in words)
