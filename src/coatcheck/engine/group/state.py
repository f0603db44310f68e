"""Each stage's workers, lag and losses, read from its consumer group without joining it."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from coatcheck.engine.group.commits import Commits
from coatcheck.engine.group.handover import Handover
from coatcheck.engine.lookup import Lookup
from coatcheck.kafka.metadata import until_answered
from coatcheck.messages.topics import group_of
from coatcheck.settings import KafkaSettings

_TIMEOUT = 6


class GroupState(NamedTuple):
    workers: int
    lag: int
    lost: int = 0
    """Records that Kafka removed unread: those that no worker has come to yet, and those skipped in the last day."""
    rewound: bool = False
    """In the last day, a worker found that the topic was made anew or had lost its last records."""
    past_the_end: bool = False
    """The group's offset lies beyond a partition's end, for the same reasons. The next worker goes back."""
    offline: int = 0
    """Partitions without a leader, which the other figures leave out."""
    known: bool = True
    """False if Kafka did not answer for this group. The other figures then mean nothing."""


async def group_states(settings: KafkaSettings, inputs: Mapping[str, str]) -> dict[str, GroupState]:
    """For each stage, given with the topic that it reads."""
    async with Commits.open(settings) as commits, Lookup.open(settings) as lookup:

        async def state_of(stage: str) -> GroupState:
            with suppress(TimeoutError):
                async with asyncio.timeout(_TIMEOUT):
                    return await until_answered(_state, commits, lookup, group_of(stage), inputs[stage])
            return GroupState(0, 0, known=False)

        return dict(zip(inputs, await asyncio.gather(*map(state_of, inputs)), strict=True))


async def _state(commits: Commits, lookup: Lookup, group: str, topic: str) -> GroupState:
    leaders = await lookup.leaders(topic)
    online = [partition for partition, leader in leaders.items() if leader is not None]
    # Commits are read before the ends. The other way round, a busy worker's commit would seem to be past the end.
    found = await commits.read(group, online)
    inherited = await Handover(commits, group).inherit({each: found.get(each, (0, "")) for each in online})
    ranges = await lookup.ranges(online)
    lag, lost, past_the_end = 0, 0, False
    for partition, progress in inherited.items():
        start, end = ranges[partition]
        past_the_end |= progress.finished.first_missing() > end
        lost += progress.losses.recent().records + progress.skip_removed(start)
        lag += progress.finished.count_missing(start, end)
    rewound = any(progress.losses.recent().rewound for progress in inherited.values())
    offline = len(leaders) - len(online)
    return GroupState(await commits.count_members(group), lag, lost, rewound, past_the_end, offline)
