"""A stage as a Faust app, whose one agent reads chunks of records.

Faust's own Kafka transport loses messages: it acks an event whose agent raised, commits past unfinished ones, and
ignores failed deliveries. So the app boots without it, and its agent reads from a channel that the engine fills.
"""

import logging
from collections.abc import AsyncIterator, Callable
from typing import Any, Self

import faust
from faust.app.base import BootStrategy

from coatcheck.engine.backlog import Record
from coatcheck.engine.chunk import Chunk, Chunks, Stage
from coatcheck.errors import Refusal
from coatcheck.messages.topics import group_of

Refuse = Callable[[Chunk, Record, Refusal], None]


class _AgentsOnly(BootStrategy):
    enable_kafka = False
    enable_web = False
    enable_sensors = False


class _ChunkChannel(faust.Channel[Any]):
    """Has no queue. Each chunk is made when the agent asks for it, so it holds the latest records of every tenant."""

    source: AsyncIterator[Chunk]

    def __aiter__(self) -> Self:
        return self

    def clone(self, **_: Any) -> Self:
        return self

    async def __anext__(self) -> Any:
        return await anext(self.source)


class StageApp(faust.App):
    BootStrategy = _AgentsOnly
    logger = logging.getLogger("faust")  # or logs.py would trust Faust's lines as ours, and print their arguments

    def __init__(self, stage: Stage, refuse: Refuse, *, large_records_alone: bool = False) -> None:
        """`refuse` answers for a record that the engine gives up on: it kills workers, or Kafka rejects its output."""
        super().__init__(group_of(stage.name), store="memory://")
        self.stage = stage
        self.refuse = refuse
        self.large_records_alone = large_records_alone
        self.chunks = _ChunkChannel(self)

    async def run_agent_on(self, chunk: Chunk) -> None:
        """Runs the agent's function once more, beside the running agent, on a stream of just this chunk."""

        async def one_chunk() -> Chunks:
            yield chunk

        [agent] = self.agents.values()
        await agent.fun(one_chunk())

    async def on_first_start(self) -> None:
        """There are no tables, so no data directory to make."""

    async def on_start(self) -> None:
        self.finalize()

    async def on_started(self) -> None:
        """There are no tables, so no recovery to wait for."""
