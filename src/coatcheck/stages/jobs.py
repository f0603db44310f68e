"""Taking the records of a chunk through steps, where one record's failure spares the rest."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from time import monotonic
from typing import TypeVar

from coatcheck.engine.backlog import Record
from coatcheck.engine.chunk import Chunk, under_way
from coatcheck.errors import Refusal
from coatcheck.stages.refusing import as_refusal
from coatcheck.stages.turns import turn_of

LARGE_BYTES = 64 * 1024
_SECONDS_AT_A_STRETCH = 0.002
"""A fetch or a delivery takes many turns of the event loop, and must not wait a whole chunk for each."""
_THREADS = ThreadPoolExecutor(2, "large-records")


@dataclass(slots=True, eq=False, repr=False)
class Job:
    size: int
    refusal: Refusal | None = None


J = TypeVar("J", bound=Job)


async def handle_by_size(chunk: Chunk, handle: Callable[[Chunk, list[Record]], Awaitable[None]]) -> None:
    """Small records together, and each large one on the side, when it is its turn."""
    small = []
    for record in chunk.records:
        if len(record.value) > LARGE_BYTES:
            chunk.detach(record, partial(_handle_in_turn, handle))
        else:
            small.append(record)
    if small:
        await handle(chunk, small)


async def _handle_in_turn(handle: Callable[[Chunk, list[Record]], Awaitable[None]], chunk: Chunk) -> None:
    [record] = chunk.records
    async with turn_of(chunk, record):
        await handle(chunk, chunk.records)


async def advance(jobs: Sequence[J], step: Callable[[J], None], *, in_thread: bool = True) -> list[J]:
    """Takes each job that is not refused through `step`, and returns those that are still not.

    A large record's step runs in a thread, where it shares the processor with other tenants and does not block them.
    """
    pause_at = monotonic() + _SECONDS_AT_A_STRETCH
    for job in jobs:
        if job.refusal is None:
            try:
                if job.size > LARGE_BYTES and in_thread:
                    with under_way():
                        await asyncio.get_running_loop().run_in_executor(_THREADS, step, job)
                else:
                    step(job)
            except Exception as error:
                job.refusal = as_refusal(error)
            if monotonic() > pause_at:
                await asyncio.sleep(0)
                pause_at = monotonic() + _SECONDS_AT_A_STRETCH
    return [job for job in jobs if job.refusal is None]
