"""A tenant's phrases that are not people: team, table and application names, field labels, choices."""

import re
from collections.abc import Iterable, Iterator
from itertools import compress, count

from coatcheck.detect.text.normalizing import NormalizedText

_WORD = re.compile(r"\w+")
_WORD_WITH_MARKS = re.compile(r"[\w'’-]+")


class Vocabulary:
    def __init__(self, phrases: Iterable[str] = ()) -> None:
        self._phrases_with: dict[str, list[tuple[int, str]]] = {}
        self._words: set[str] = set()
        for written in phrases:
            phrase = " ".join(NormalizedText(written).text.lower().split())
            for word in _WORD.finditer(phrase):
                self._phrases_with.setdefault(word[0], []).append((word.start(), phrase))
            self._words.update(_WORD.findall(phrase), _WORD_WITH_MARKS.findall(phrase))

    def __bool__(self) -> bool:
        return bool(self._phrases_with)

    def mentions_among(self, words: Iterable[str]) -> Iterator[int]:
        """The indexes of the words that are part of some phrase."""
        return compress(count(), map(self._words.__contains__, map(str.lower, words)))

    def phrase_at(self, text: str, start: int) -> str:
        """The longest phrase that stands whole in the text around the word at `start`, or nothing."""
        word = _WORD.match(text, start) if self._phrases_with else None
        if not word or not (phrases := self._phrases_with.get(word[0].lower())):
            return ""
        standing = [
            phrase
            for offset, phrase in phrases
            if text[start - offset : (end := start - offset + len(phrase))].lower() == phrase
            and not text[end : end + 1].isalnum()
        ]
        return max(standing, key=len, default="")
