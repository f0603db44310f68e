"""Recognises a handle that a model has written in another form: `[Person#a91f3c07be42]`, or the bare hash."""

import regex

from coatcheck.detect.text.handle_form import CATEGORY_OF_LABEL, HASH_DIGITS

# Our own brackets, their look-alikes, and their JSON, HTML and URL escapes. A pair of backslashes is never parted.
_OPEN = r"(?:[⟦〚]|(?<!\\)(?:\\\\){1,4}u27e6|\\u27e6|&\#10214;|&\#x27e6;|&lobrk;|%E2%9F%A6)"
_CLOSE = r"(?:[⟧〛]|\\{1,8}u27e7|&\#10215;|&\#x27e7;|&robrk;|%E2%9F%A7)"
# Brackets with other uses count only in pairs. Parentheses stay: `call(Person#…)` needs them.
_PAIRS = [
    (r"\[\[", r"\]\]"),
    (r"\\{1,2}\[", r"\\{1,2}\]"),
    (r"\[", r"\]"),
    (r"\{\{", r"\}\}"),
    (r"\{", r"\}"),
    ("<", ">"),
    ("&lt;", "&gt;"),
    ("%5B", "%5D"),
    ("[【《«⟨]", "[】》»⟩]"),
]
_NUMBER_SIGN = r"(?:\\{0,2}\#|%23|&\#35;|&\#x23;|&num;|\\u0023)"
_SEPARATOR = rf"(?:\ ?(?P<sign>{_NUMBER_SIGN})\ ?|\\{{0,2}}_|:\ ?|[-\ ])"
_KNOWN_LABEL = f"(?P<label>{'|'.join(sorted(CATEGORY_OF_LABEL, key=len, reverse=True))})"
_HASH = rf"(?P<hash>[0-9a-f]{{{HASH_DIGITS}}})(?![0-9a-f])"
_INSIDE = rf"\ ?(?:(?P<label>\p{{L}}{{1,20}})?{_SEPARATOR})?{_HASH}"
_WORD_START = r"(?:(?<![a-z0-9])|(?<=\\[nrt]))"

ANY_FORM = regex.compile(
    "|".join(
        [
            rf"(?P<ours>{_OPEN}){_INSIDE}(?:\ ?{_CLOSE})?",
            *(rf"{opening}{_INSIDE}\ ?{closing}" for opening, closing in _PAIRS),
            # Letter case counts here, or a stream would hold back every "a", "in" and "no".
            rf"(?-i:{_KNOWN_LABEL})(?:(?P<sign>{_NUMBER_SIGN})|\\{{0,2}}_){_HASH}{_CLOSE}?",
            rf"{_WORD_START}(?P<bare>{_HASH})",
            # Beyond mending: the hash is cut short, too long, or gone.
            rf"(?P<ours>{_OPEN})\ ?{_KNOWN_LABEL}(?!\p{{L}})(?:{_NUMBER_SIGN}\w{{0,24}})?{_CLOSE}?",
        ]
    ),
    regex.IGNORECASE,
)

_HEX_AS_ZEROS = bytes(ord("0") if chr(byte) in "0123456789abcdefABCDEF" else ord(" ") for byte in range(256))
# Unlike `re`, `regex` releases the GIL while it searches.
_OPENING = regex.compile(_OPEN, regex.IGNORECASE)


def may_hold_a_handle(text: str) -> bool:
    """A quick test that spares most text the slow pattern."""
    if "⟦" in text or "〚" in text or b"0" * HASH_DIGITS in text.encode().translate(_HEX_AS_ZEROS):
        return True
    return ("\\" in text or "&" in text or "%" in text) and _OPENING.search(text) is not None


def forms_in(text: str, offset: int = 0) -> list[tuple[int, str]]:
    """All that looks like a handle, each with its start. `offset` is added to the starts."""
    return [(offset + form.start(), form[0]) for form in ANY_FORM.finditer(text)] if may_hold_a_handle(text) else []
