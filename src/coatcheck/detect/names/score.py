"""Scores a lone capitalised word: its own odds of being a name, plus learned weights for its neighbours."""

import re
from itertools import repeat

from coatcheck.detect.names.lexicon import LexiconEntry, built_weights
from coatcheck.detect.text.normalizing import BLANK

_REACH = 24
# A word or one mark. The end of a line reads as nothing.
_NEXT_TOKEN = re.compile(r"[^\S\n]*+(\w++|.|)").match
_LINKS = {" ": "space", ", ": "comma"} | dict.fromkeys((" and ", " und ", " y ", " & ", " or ", " oder ", "/"), "and")


def is_likely_name(text: str, start: int, end: int, at: int, known: list[LexiconEntry], gaps: list[str]) -> bool:
    """For word number `at` of the text's capitalised words. Each weight is in units of the word's own log odds."""
    features = features_of(text, start, end, at, known, gaps)
    return bool(features) and sum(map(built_weights("context").get, features, repeat(0.0)), known[at].odds) > 0


def features_of(text: str, start: int, end: int, at: int, known: list[LexiconEntry], gaps: list[str]) -> list[str]:
    """Empty near a handle, because the words that it replaced may have shown that this is no name."""
    before, after = text[start - _REACH if start > _REACH else 0 : start], text[end : end + _REACH]
    if BLANK in before or BLANK in after:
        return []
    left, right = _NEXT_TOKEN(before[::-1]), _NEXT_TOKEN(after)
    assert left and right
    features = ["bias", known[at].traits, "<" + left[1][::-1], ">" + right[1]]
    if gaps[at] in _LINKS:
        features.append(f"left:{_LINKS[gaps[at]]}:{known[at - 1].traits}")
    if gaps[at + 1] in _LINKS:
        features.append(f"right:{_LINKS[gaps[at + 1]]}:{known[at + 1].traits}")
    return features
