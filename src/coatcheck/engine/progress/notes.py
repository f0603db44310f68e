"""What workers tell each other in the text that Kafka keeps with a committed offset."""

import time
from typing import NamedTuple, Self

from pydantic import BaseModel, ValidationError

from coatcheck.engine.progress.offsets import OffsetSet

_MOST_CHARACTERS = 4096
"""Kafka's default `offset.metadata.max.bytes`."""
_MOST_PLAIN_RANGES = 100
_DAY = 24 * 3600


class Bookmark(NamedTuple):
    """A record that was read. If the log has another in its place, the log was cut short or replaced."""

    offset: int
    timestamp: int


class Losses(BaseModel, frozen=True):
    """What a partition has lost. `coatcheck status` shows it until a day after `at`, the time of the last loss."""

    records: int = 0
    """Removed from the log before they were read."""
    rewound: bool = False
    """The log was cut short or replaced, which takes an unknown number of records."""
    at: int = 0

    def recent(self) -> "Losses":
        return self if time.time() - self.at < _DAY else Losses()

    def plus(self, *, records: int = 0, rewound: bool = False) -> "Losses":
        earlier = self.recent()
        return Losses(records=earlier.records + records, rewound=earlier.rewound or rewound, at=int(time.time()))


class _Metadata(BaseModel):
    @classmethod
    def from_text(cls, text: str) -> Self:
        try:
            return cls.model_validate_json(text)
        except ValidationError:  # another tool set the offset, so all records from there on are unfinished
            return cls()

    def to_text(self) -> str:
        return self.model_dump_json(exclude_defaults=True)

    def _room(self) -> int:
        """Characters that are left for one more field's value."""
        return _MOST_CHARACTERS - len(self.to_text()) - 32


class Note(_Metadata):
    """From a partition's owner to the next, committed in the stage's group."""

    owner: str = ""
    finished: list[tuple[int, int]] = []
    """Ranges, counted from the committed offset. At offset 10, `[(1, 3)]` means that 11 and 12 are finished."""
    packed: str = ""
    """In place of `finished`, when there are many."""
    holders: dict[str, int] = {}
    """The workers that may have records in hand, each with the slot in which it reports on them."""
    starts: int = 0
    """How many owners in a row began at this offset, and neither advanced it nor left in good order."""
    suspect: int | None = None
    """The record that was being handled, alone, when this was written."""
    strikes: dict[int, int] = {}
    """How many workers died with each record as their suspect."""
    bookmark: Bookmark | None = None
    losses: Losses = Losses()

    def list_finished(self, finished: OffsetSet) -> None:
        offset = finished.first_missing()
        beyond = [(start - offset, end - offset) for start, end in finished.ranges() if start > offset]
        if len(beyond) <= _MOST_PLAIN_RANGES:
            self.finished = beyond
        else:
            self.packed = finished.pack(self._room())

    def all_finished(self, offset: int) -> OffsetSet:
        """All that is finished, given the offset that this was committed with."""
        finished = OffsetSet.unpack(self.packed) if self.packed else OffsetSet()
        finished.update([(0, offset), *((offset + start, offset + end) for start, end in self.finished)])
        return finished


class Report(_Metadata):
    """From a worker that has given a partition up, on the records that it goes on with."""

    holder: str = ""
    beat: int = 0
    """A heartbeat: it counts up with each report, and so shows that the worker is alive."""
    in_hand: str = ""
    finished: str = ""
    in_line: int | None = None
    """A record in hand that later ones must not overtake."""
    bookmark: Bookmark | None = None

    def list_offsets(self, in_hand: OffsetSet, finished: OffsetSet) -> None:
        self.in_hand = in_hand.pack(self._room() // 2)
        self.finished = finished.pack(self._room())
