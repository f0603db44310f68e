"""Records that are fetched and wait their turn."""

import re
from collections import deque
from dataclasses import dataclass
from itertools import islice

from coatcheck.engine.progress.partition import Progress
from coatcheck.messages.envelope import CORRELATION_HEADER, Headers

CHUNK_RECORDS = 128
CHUNK_BYTES = 192 * 1024
_LEAST_SHARE = 12
_OVERHEAD_BYTES = 600
# The headers that are copied from a record to its output. Only hex digits pass, so no personal data can.
_HANDED_ON = {
    "traceparent": re.compile(rb"[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}"),
    CORRELATION_HEADER: re.compile(rb"[0-9a-f]{32}"),
}


@dataclass(slots=True, eq=False, repr=False)
class Record:
    topic: str
    partition: int
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes
    headers: Headers
    progress: Progress
    fetched_at: float
    has_broker_time: bool = False
    """The broker set `timestamp`, and not the producer, whose clock may be wrong."""

    @property
    def origin(self) -> str:
        return f"{self.topic}:{self.partition}:{self.offset}"

    @property
    def weight(self) -> int:
        return len(self.value) + _OVERHEAD_BYTES

    @property
    def trace(self) -> Headers:
        """The headers that follow a request from stage to stage, and into its response."""
        if not self.headers:
            return ()
        return [
            (name, value)
            for name, value in self.headers
            if name in _HANDED_ON and _HANDED_ON[name].fullmatch(value or b"")
        ]


class Backlog:
    """One queue for each key. Chunks take from the queues in turn, so a tenant's flood delays only that tenant."""

    def __init__(self) -> None:
        self._queues: dict[bytes | None, deque[Record]] = {}

    def __bool__(self) -> bool:
        return bool(self._queues)

    def add(self, record: Record) -> None:
        if (queue := self._queues.get(record.key)) is None:
            queue = self._queues[record.key] = deque()
        queue.append(record)

    def take(self) -> list[Record]:
        """The next chunk. A tenant with few records keeps it small, since they are done only when all of it is."""
        keys = list(islice(self._queues, CHUNK_RECORDS))
        shortest = min(len(self._queues[key]) for key in keys)
        share = max(min(shortest, CHUNK_RECORDS // len(keys)), _LEAST_SHARE)
        records: list[Record] = []
        size = 0
        for key in keys:
            queue = self._queues.pop(key)
            for _ in range(min(share, len(queue), CHUNK_RECORDS - len(records))):
                records.append(queue.popleft())
                if (size := size + len(records[-1].value)) >= CHUNK_BYTES:
                    break
            if queue:
                self._queues[key] = queue
            if len(records) == CHUNK_RECORDS or size >= CHUNK_BYTES:
                break
        return records
