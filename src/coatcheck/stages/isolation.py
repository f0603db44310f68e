"""Keeping a command that Redis rejects for one job from failing the others of its batch."""

from collections.abc import Awaitable, Callable, Sequence

from coatcheck.stages.jobs import J
from coatcheck.store.redis.errors import CommandFailed, StoreError, StoreFull


async def isolating_failures(jobs: Sequence[J], step: Callable[[Sequence[J]], Awaitable[None]]) -> None:
    """Takes `jobs` through `step` together, and if that fails in halves, until the jobs at fault are found and refused.

    An outage refuses them all. `step` must be safe to repeat.
    """
    try:
        if jobs:
            await step(jobs)
    except StoreError as error:
        if len(jobs) > 1 and isinstance(error, CommandFailed | StoreFull):
            await isolating_failures(jobs[: len(jobs) // 2], step)
            await isolating_failures(jobs[len(jobs) // 2 :], step)
        else:
            for job in jobs:
                job.refusal = error
