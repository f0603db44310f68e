"""What detection reports."""

from typing import NamedTuple

from coatcheck.detect.categories import Category, Tier

__all__ = ["Category", "Finding", "Tier"]


Span = tuple[int, int]
"""A start and an end in a text."""


class Finding(NamedTuple):
    """A span of text to mask, in code points. It holds no value, so it is safe to log."""

    start: int
    end: int
    category: Category
    person_id: str | None = None
    """Set when this is a directory person's name, first username or first address."""

    @property
    def span(self) -> tuple[int, int]:
        return self.start, self.end

    def moved(self, start: int, end: int) -> "Finding":
        """The same finding at other offsets. Much faster than `_replace`."""
        return tuple.__new__(Finding, (start, end, *self[2:]))
