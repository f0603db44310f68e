"""Replaces the handles in a text with their values, also handles that the model has damaged."""

from collections.abc import Iterable, Mapping

import orjson
import regex

from coatcheck.detect.text.handle_form import CATEGORY_OF_LABEL, HANDLE, HASH_DIGITS
from coatcheck.detect.text.windowed_search import split
from coatcheck.shield.handles import spell
from coatcheck.shield.offsets import Swap
from coatcheck.shield.restore.handle_variants import ANY_FORM, may_hold_a_handle

_CATEGORY_OF_ANY_CASE = {label.lower(): category for label, category in CATEGORY_OF_LABEL.items()}


class Restorer:
    """Restores the handles in `values`, which are those of one request, and no others.

    A value of None stands for a handle that the request held but the table no longer has.
    """

    def __init__(self, values: Mapping[str, str | None], locale: str = "en", *, keep_handles: bool = False) -> None:
        """With `keep_handles`, damaged handles are mended and stay handles."""
        self._values = {id: value and spell(id, locale) for id, value in values.items()} if keep_handles else values
        self._locale = locale
        self._ids_by_hash: dict[str, list[str]] = {}
        self.unresolved: list[str] = []
        """What looked like a handle and was left as it is, once for each time that it was met."""

    def __call__(self, text: str, in_json: bool = False) -> str:
        """If the text is JSON, or a piece of JSON, the values are escaped."""
        if "⟦" not in text:
            return self._mend(text, in_json)
        pieces = split(HANDLE, text)  # text, label, digits, text, label, digits, ..., text
        has_damage = may_hold_a_handle(" ".join(pieces[::3]))
        restored = [self._mend(pieces[0], in_json) if has_damage else pieces[0]]
        for at in range(1, len(pieces), 3):
            label, digits, after = pieces[at : at + 3]
            value = self._values.get(f"{CATEGORY_OF_LABEL[label]}#{digits}")
            restored.append(self._mend(f"⟦{label}#{digits}⟧", in_json) if value is None else _written(value, in_json))
            restored.append(self._mend(after, in_json) if has_damage else after)
        return "".join(restored)

    def keeping_handles(self) -> "Restorer":
        return Restorer(self._values, self._locale, keep_handles=True)

    def swaps(self, forms: Iterable[tuple[int, str]], in_json: bool) -> list[Swap]:
        """How restoring these forms, each given with its offset, moves the text around them."""
        measure = Restorer(self._values)
        return [(start, start + len(form), len(measure(form, in_json))) for start, form in forms]

    def _mend(self, text: str, in_json: bool) -> str:
        if len(text) < len("⟦IP") or not may_hold_a_handle(text):
            return text
        return ANY_FORM.sub(lambda form: self._mend_one(form, in_json), text)

    def _mend_one(self, form: regex.Match[str], in_json: bool) -> str:
        ids = self._ids_with((form["hash"] or "").lower())
        category = _CATEGORY_OF_ANY_CASE.get((form["label"] or "").lower())
        # A directory person's name and address share a hash. Only the label says which is meant.
        meant = ids if len(ids) == 1 else [id for id in ids if id.startswith(f"{category}#")]
        if meant and (value := self._values[meant[0]]) is not None:
            return _written(value, in_json)
        if ids or form["ours"] or (category and form["sign"]):
            self.unresolved.append(form[0])
        return form[0]

    def _ids_with(self, digits: str) -> list[str]:
        if not self._ids_by_hash:
            for id in self._values:
                self._ids_by_hash.setdefault(id[-HASH_DIGITS:], []).append(id)
        return self._ids_by_hash.get(digits, [])


def _written(value: str, in_json: bool) -> str:
    return orjson.dumps(value)[1:-1].decode() if in_json else value
