"""The spelling of a found value that its handle is made from, and the spelling that is stored to restore it."""

from coatcheck.detect.findings import Category
from coatcheck.detect.text.canonical_forms import as_written, caseless
from coatcheck.detect.text.normalizing import NormalizedText


def canonical(category: Category, value: str) -> str:
    """The one spelling that all spellings of this value share."""
    if category.canonical_form is as_written:
        return value
    # A value that is nothing but punctuation keeps it, or all such values would share a handle.
    return category.canonical_form(NormalizedText(value, keep_handles=True).text) or value


def readable(category: Category, value: str) -> str:
    """A name, address or number without escapes: `lena%40example.org` becomes `lena@example.org`.

    A value without a format of its own, such as a serial number, is left alone: its `%40` may be meant as written.
    """
    has_format = category.canonical_form not in (as_written, caseless)
    return NormalizedText(value, keep_handles=True).text if has_format else value
