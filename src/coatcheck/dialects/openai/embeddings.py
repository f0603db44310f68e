"""Where the text is in requests of OpenAI's Embeddings API. Its replies hold none."""

from typing import Any

from coatcheck.dialects.dialect import Dialect, user_id
from coatcheck.dialects.walking.free_form import scanned
from coatcheck.dialects.walking.replies import left
from coatcheck.dialects.walking.shapes import each, fields, record_text
from coatcheck.dialects.walking.unscanned import keyword, number, opaque, unreadable
from coatcheck.dialects.walking.walk import Walk


def _text_only(value: Any, walk: Walk) -> Any:
    if isinstance(value, dict) and value.get("type") == "record":
        return record_text(value, walk)
    if not isinstance(value, str):
        raise unreadable("the input holds token numbers or objects")
    return scanned(value, walk)


DIALECT = Dialect(
    path="embeddings",
    request=fields(model=opaque, input=each(_text_only), encoding_format=keyword, dimensions=number, user=user_id),
    reply=left,
    splits_input=True,
    body_for=lambda text: {"input": text},
)
