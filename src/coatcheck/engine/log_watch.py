"""Noticing that a partition has lost records: by retention, a broker's crash, or its topic being recreated."""

import asyncio
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

from aiokafka import TopicPartition
from aiokafka.errors import KafkaError

from coatcheck import metrics
from coatcheck.engine.chunk import Stage
from coatcheck.engine.group.membership import Membership
from coatcheck.engine.lookup import Lookup
from coatcheck.engine.progress.losses import announce_removal, announce_rewind
from coatcheck.engine.progress.notes import Bookmark
from coatcheck.engine.progress.offsets import BEYOND_ALL
from coatcheck.engine.progress.partition import Progress
from coatcheck.kafka.consuming.ranges import Range

_INTERVAL = 2


class LogWatch:
    def __init__(
        self, stage: Stage, membership: Membership, lookup: Lookup, on_rewind: Callable[[Progress, int, int], None]
    ) -> None:
        self.ends: dict[TopicPartition, int] = {}
        self.last_probe = time.monotonic()
        self._stage = stage
        self._membership = membership
        self._lookup = lookup
        self._on_rewind = on_rewind
        self._is_due = asyncio.Event()
        metrics.LOST_RECORDS.labels(stage.name)

    def out_of_range(self, partitions: Iterable[TopicPartition]) -> None:
        """Kafka has refused our offset in these partitions, so the next probe comes at once."""
        for partition in partitions:
            if (progress := self._membership.owned.get(partition)) and not progress.must_seek:
                progress.is_out_of_range = True
        self._is_due.set()

    async def keep_probing(self, has_leader: Callable[[TopicPartition], bool]) -> None:
        """Fetching alone would not tell: a full worker does not fetch, and a new log may have grown past our offset."""
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._is_due.wait(), _INTERVAL)
            self._is_due.clear()
            await self._membership.active.wait()
            owned = {each: progress for each, progress in self._membership.owned.items() if has_leader(each)}
            with suppress(KafkaError, TimeoutError):
                await self._probe(owned)
                if len(owned) == len(self._membership.owned):
                    self.last_probe = time.monotonic()

    async def _probe(self, owned: dict[TopicPartition, Progress]) -> None:
        out_of_range = {partition for partition, progress in owned.items() if progress.is_out_of_range}
        bookmarks = {each: [*p.pauses, *filter(None, [p.bookmark])] for each, p in owned.items()}
        ranges = await self._lookup.ranges(owned)
        gone = await self._find_gone(bookmarks, ranges)
        made_anew = await self._membership.dropped_commits()
        for partition, progress in owned.items():
            start, end = ranges[partition]
            self.ends[partition] = end
            if marks := gone.get(partition):
                # What we read after the pause that follows the last lost bookmark is already from the new log.
                pauses = progress.pauses
                old_until = max(pauses[mark].offset if mark in pauses else BEYOND_ALL for mark in marks)
                self._rewind(partition, progress, 0 if partition in made_anew else min(marks.values()), old_until)
            elif partition in made_anew and not bookmarks[partition]:
                self._rewind(partition, progress, 0, BEYOND_ALL)
            elif partition in out_of_range and progress.next_offset < start:
                if removed := progress.skip_removed(start):
                    announce_removal(self._stage.name, partition, progress, removed)
            elif partition in out_of_range:
                intact = progress.bookmark.offset + 1 if progress.bookmark else start
                self._rewind(partition, progress, min(max(intact, start), end), BEYOND_ALL)
            # These pauses are now checked. A pause after the latest bookmark began during this probe, and is not.
            for mark in bookmarks[partition] if marks else bookmarks[partition][:-1]:
                progress.pauses.pop(mark, None)

    async def _find_gone(
        self, bookmarks: dict[TopicPartition, list[Bookmark]], ranges: dict[TopicPartition, Range]
    ) -> dict[TopicPartition, dict[Bookmark, int]]:
        """The bookmarks that their log has lost, each with the offset from which the log is new."""
        gone: dict[TopicPartition, dict[Bookmark, int]] = {}
        for at in range(max(map(len, bookmarks.values()), default=0)):
            some = {partition: marks[at] for partition, marks in bookmarks.items() if at < len(marks)}
            for partition, offset in (await self._lookup.divergences(some, ranges)).items():
                gone.setdefault(partition, {})[some[partition]] = offset
        return gone

    def _rewind(self, partition: TopicPartition, progress: Progress, start: int, end: int) -> None:
        if not progress.is_revoked:
            self._on_rewind(progress, start, end)
            progress.rewind(start, end)
            announce_rewind(self._stage.name, partition, progress)
