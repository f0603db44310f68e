"""A worker's place in its stage's consumer group: which partitions it owns, and their commits."""

import asyncio
import logging
from contextlib import suppress

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition
from aiokafka.errors import KafkaError

from coatcheck.engine.group.commits import Commit, Commits, Member
from coatcheck.engine.group.handover import Handover
from coatcheck.engine.lookup import Lookup
from coatcheck.engine.progress.losses import announce_rewind
from coatcheck.engine.progress.notes import Note
from coatcheck.engine.progress.partition import Progress
from coatcheck.kafka import internals
from coatcheck.kafka.metadata import PAUSE, until_answered
from coatcheck.messages.topics import group_of

log = logging.getLogger(__name__)

_GOODBYE_SECONDS = 2
_CAREFUL_RECORDS = 2000


class Membership(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, consumer: AIOKafkaConsumer, commits: Commits, lookup: Lookup, stage: str) -> None:
        self.group = group_of(stage)
        self.handover = Handover(commits, self.group)
        self.owned: dict[TopicPartition, Progress] = {}
        self.active = asyncio.Event()
        """Set once a commit has named us as the partitions' owner. Only then may we begin records."""
        self._stage = stage
        self._consumer = consumer
        self._commits = commits
        self._lookup = lookup
        self._member = Member()
        self._committed: dict[TopicPartition, Commit] = {}
        self._ever_committed: set[TopicPartition] = set()
        self._committing = asyncio.Lock()
        self._taking_over: asyncio.Task[None] | None = None
        self._has_left = False

    async def commit(self, *, leaving: bool = False) -> bool:
        """Returns whether Kafka took it."""
        async with self._committing:
            due = {
                partition: checkpoint
                for partition, progress in self.owned.items()
                if (checkpoint := progress.checkpoint(leaving=leaving)) != self._committed.get(partition)
            }
            if due:
                for partition in due:
                    self._committed.pop(partition, None)
                try:
                    await self._commits.write(self.group, due, self._member)
                except KafkaError:
                    # We may have been dropped from the group. Reports still reach the next owner.
                    for partition, progress in self.owned.items():
                        self.handover.report_on(partition, progress)
                    return False
                self._committed |= due
                self._ever_committed.update(due)
            if self.active.is_set():
                self.handover.stop_reporting(self.owned.values())
            return True

    async def dropped_commits(self) -> set[TopicPartition]:
        """Partitions whose commit has vanished, as it does with its topic. They are committed anew."""
        async with self._committing:
            committed = set(self._committed)
            dropped = committed.difference(await self._commits.read(self.group, committed))
            for partition in dropped:
                self._committed.pop(partition, None)
            return dropped

    def check(self) -> None:
        """Raises the error of a background task that has failed, unless joining the group again mends it."""
        for task in (self._taking_over, *internals.background_tasks(self._consumer)):
            if task and task.done():
                task.result()
        try:
            internals.raise_group_error(self._consumer)
        except KafkaError as error:
            self.recover(error)

    def recover(self, error: KafkaError) -> None:
        # aiokafka raises a bare KafkaError for answers that it does not expect, as from a coordinator that is loading.
        if not error.retriable and type(error) is not KafkaError:
            raise error
        log.warning("joining the group again", extra={"group": self.group, "cause": type(error).__name__})
        internals.rejoin_group(self._consumer)

    async def leave(self) -> None:
        """Gives all partitions up for good."""
        self._has_left = True
        await self._say_goodbye()
        for progress in self.owned.values():
            progress.is_revoked = True
        self.owned.clear()

    async def on_partitions_revoked(self, revoked: set[TopicPartition]) -> None:
        if not self._has_left:
            await self._say_goodbye()

    async def on_partitions_assigned(self, assigned: set[TopicPartition]) -> None:
        self._consumer.pause(*assigned)
        if not self._has_left:
            # In a task, because aiokafka sends no heartbeat until this returns.
            member = Member(*internals.generation_and_member_id(self._consumer))
            self._taking_over = asyncio.create_task(self._take_over(assigned, member))

    async def _say_goodbye(self) -> None:
        self.active.clear()
        if self._taking_over:
            self._taking_over.cancel()
            self._taking_over = None
        for partition, progress in self.owned.items():
            if progress.in_hand:
                self.handover.report_on(partition, progress)
        # The next owner starts from this report and commit. Without them, it repeats a little work.
        with suppress(TimeoutError):
            async with asyncio.timeout(_GOODBYE_SECONDS):
                while not all(await asyncio.gather(self.handover.report(), self._commit_goodbye())):
                    await asyncio.sleep(PAUSE)

    async def _commit_goodbye(self) -> bool:
        return await self.commit(leaving=True) or await self.handover.report()

    async def _take_over(self, assigned: set[TopicPartition], member: Member) -> None:
        inherited = await until_answered(self._inherit, assigned, member)
        await self._mark_crashed_ranges(inherited)
        # Until this commit names us, the next owner would not know to look for our reports.
        while not await self.commit():
            await asyncio.sleep(PAUSE)
        self.active.set()
        log.info("partitions assigned", extra={"group": self.group, "partitions": len(assigned)})

    async def _inherit(self, assigned: set[TopicPartition], member: Member) -> dict[TopicPartition, Progress]:
        """Returns the progress on those partitions that are new to us."""
        found = await self._commits.read(self.group, assigned)
        commits = {partition: found.get(partition, (0, "")) for partition in assigned}
        # Most partitions come straight back, and nobody else has had them.
        kept = {
            partition: progress
            for partition, progress in self.owned.items()
            if partition in commits and Note.from_text(commits[partition][1]).owner == progress.owner
        }
        inherited = await self.handover.inherit({each: commits[each] for each in assigned - kept.keys()})
        for partition, progress in self.owned.items():
            if partition in kept:
                self.handover.stop_reporting([progress])
                progress.must_seek = True
            else:
                progress.is_revoked = True
        for partition in (assigned & self._ever_committed) - found.keys():
            announce_rewind(self._stage, partition, inherited[partition])
        self.owned.clear()
        self.owned.update(kept | inherited)
        self._member, self._committed = member, {}
        return inherited

    async def _mark_crashed_ranges(self, inherited: dict[TopicPartition, Progress]) -> None:
        """A worker that crashed may have begun any record that the log holds now, and one of them may be the cause."""
        crashed = {each: p for each, p in inherited.items() if p.follows_a_crash or p.keeps_crashing}
        for progress in crashed.values():
            progress.redone_until = progress.next_offset + _CAREFUL_RECORDS  # a guess, in case Kafka is slow to tell
        with suppress(KafkaError, TimeoutError):
            async with asyncio.timeout(1):
                for partition, (_, end) in (await self._lookup.ranges(crashed)).items():
                    progress = crashed[partition]
                    progress.redone_until = end
                    if progress.keeps_crashing:
                        progress.careful_until = min(end, progress.next_offset + _CAREFUL_RECORDS)
