"""Passing a partition on while some of its records are still in hand.

A worker that gives a partition up goes on with what it has begun, and reports on it several times a second. The next
owner leaves those records alone, keeps its committed offset behind them, and does them itself if the reports stop.

A report is a commit without an offset in a side group, such as `coatcheck.provider.handover-0`. The number is a slot:
each owner takes the lowest that the partition's other holders leave free, so there are only ever a few such groups.
"""

import asyncio
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress

from aiokafka import TopicPartition
from aiokafka.errors import KafkaError

from coatcheck.engine.group.commits import Commit, Commits, Member
from coatcheck.engine.progress.notes import Note, Report
from coatcheck.engine.progress.partition import Progress

_INTERVAL = 0.2
_NO_OFFSET = -1


class Handover:
    def __init__(self, commits: Commits, group: str) -> None:
        self._commits = commits
        self._group = group
        self._reported: dict[Progress, TopicPartition] = {}
        self._reporting = asyncio.Lock()

    async def inherit(self, committed: Mapping[TopicPartition, Commit]) -> dict[TopicPartition, Progress]:
        """The progress on each partition, from its last commit and from its holders' reports."""
        notes = {partition: Note.from_text(text) for partition, (_, text) in committed.items()}
        reports: dict[TopicPartition, list[Report]] = {partition: [] for partition in notes}
        for slot in {slot for note in notes.values() for slot in note.holders.values()}:
            for partition, report in (await self._read(slot, list(notes))).items():
                reports[partition].append(report)
        return {
            partition: Progress(offset, notes[partition], reports[partition])
            for partition, (offset, _) in committed.items()
        }

    def report_on(self, partition: TopicPartition, progress: Progress) -> None:
        """Reports go on until `progress` has nothing in hand."""
        self._reported[progress] = partition

    def stop_reporting(self, on: Iterable[Progress]) -> None:
        for progress in on:
            self._reported.pop(progress, None)

    async def keep_reporting(self) -> None:
        while True:
            await asyncio.sleep(_INTERVAL)
            await self.report()

    async def report(self) -> bool:
        """Returns whether Kafka took all reports."""
        async with self._reporting:
            slots = {progress.slot for progress in self._reported}
            return all(await asyncio.gather(*map(self._report_in, slots)))

    async def close(self) -> None:
        """Writes a last report with nothing in hand, so that the next owners do what is unfinished."""
        for progress in self._reported:
            progress.in_hand.clear()
        while not await self.report():
            await asyncio.sleep(_INTERVAL)

    async def keep_listening(self, owned: Mapping[TopicPartition, Progress], timeout: float) -> None:
        """Reads the reports of our partitions' earlier owners. `owned` changes with each rebalance."""
        while True:
            started = time.monotonic()
            await asyncio.sleep(_INTERVAL)
            for slot in {loan.slot for progress in owned.values() for loan in progress.loans.values()}:
                # Silence counts only while Kafka answers, as in an outage a live worker cannot report either.
                with suppress(KafkaError):
                    seconds, asked = min(time.monotonic() - started, 1), dict(owned)
                    reports = await self._read(slot, list(asked))
                    for partition, progress in asked.items():
                        for holder in [holder for holder, loan in progress.loans.items() if loan.slot == slot]:
                            progress.apply_report(holder, reports.get(partition, Report()), seconds, timeout)

    async def _report_in(self, slot: int) -> bool:
        due = {partition: progress for progress, partition in self._reported.items() if progress.slot == slot}
        last = [progress for progress in due.values() if not progress.in_hand]
        reports = {partition: (_NO_OFFSET, progress.report()) for partition, progress in due.items()}
        try:
            await self._commits.write(self._group_of(slot), reports, Member())
        except KafkaError:
            return False
        self.stop_reporting(progress for progress in last if not progress.in_hand)
        return True

    async def _read(self, slot: int, partitions: list[TopicPartition]) -> dict[TopicPartition, Report]:
        found = await self._commits.read(self._group_of(slot), partitions)
        return {partition: Report.from_text(text) for partition, (_, text) in found.items()}

    def _group_of(self, slot: int) -> str:
        return f"{self._group}.handover-{slot}"
