"""Removes the operator's API key from a provider's error, whether it is quoted whole or in part."""

import re
from typing import Any

_REDACTED = "(key)"
# A shorter key is a dummy for a local server, such as "none", and removing it would damage ordinary words.
_SHORTEST_KEY = 8
_SHORTEST_END = 4
_ELISION = re.compile(r"\*+|\.{2,}|[…•]+|[xX]{4,}")
_WORD = re.compile(r"(?:[\w+/*…•-]|\.{2,})++")


def without_key(value: Any, key: str) -> Any:
    """A JSON value in which `sk-abcd1234efgh`, `sk-ab****efgh` and `ending in efgh` all say `(key)`."""
    if len(key) < _SHORTEST_KEY:
        return value
    substrings = [key[start : start + _SHORTEST_KEY] for start in range(len(key) - _SHORTEST_KEY + 1)]
    any_substring = re.compile("|".join(map(re.escape, substrings)))

    def quotes_key(word: str) -> bool:
        if any_substring.search(word):
            return True
        head, *rest = _ELISION.split(word)
        if not rest:
            return len(word) >= _SHORTEST_END and (key.startswith(word) or key.endswith(word))
        return bool((head and key.startswith(head)) or (rest[-1] and key.endswith(rest[-1])))

    def cleaned(part: Any) -> Any:
        if isinstance(part, dict):
            return {cleaned(name): cleaned(member) for name, member in part.items()}
        if isinstance(part, list):
            return list(map(cleaned, part))
        if isinstance(part, str):
            return _WORD.sub(lambda word: _REDACTED if quotes_key(word[0]) else word[0], part.replace(key, _REDACTED))
        return part

    return cleaned(value)
