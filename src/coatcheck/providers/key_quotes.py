"""Takes the operator's key out of a provider's error, whether it is quoted whole or in part."""

import re
from typing import Any

_STAND_IN = "(key)"
# Shorter keys are the stand-ins that local servers take, such as "none", and may be any word of a message.
_SHORTEST_KEY = 8
_SHORTEST_END = 4
_GAP = re.compile(r"\*+|\.{2,}|[…•]+|[xX]{4,}")
_WORD = re.compile(r"(?:[\w+/*…•-]|\.{2,})++")


def without_key(value: Any, key: str) -> Any:
    """A JSON value in which `sk-abcd1234efgh`, `sk-ab****efgh` and `ending in efgh` all say `(key)`."""
    if len(key) < _SHORTEST_KEY:
        return value
    stretches = [key[start : start + _SHORTEST_KEY] for start in range(len(key) - _SHORTEST_KEY + 1)]
    any_stretch = re.compile("|".join(map(re.escape, stretches)))

    def quotes_key(word: str) -> bool:
        if any_stretch.search(word):
            return True
        head, *rest = _GAP.split(word)
        if not rest:
            return len(word) >= _SHORTEST_END and (key.startswith(word) or key.endswith(word))
        return bool((head and key.startswith(head)) or (rest[-1] and key.endswith(rest[-1])))

    def cleaned(part: Any) -> Any:
        if isinstance(part, dict):
            return {cleaned(name): cleaned(member) for name, member in part.items()}
        if isinstance(part, list):
            return list(map(cleaned, part))
        if isinstance(part, str):
            return _WORD.sub(lambda word: _STAND_IN if quotes_key(word[0]) else word[0], part.replace(key, _STAND_IN))
        return part

    return cleaned(value)
