"""Running Lua scripts."""

import functools
import hashlib
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from redis import exceptions
from redis.asyncio import Redis

from coatcheck.store.redis.errors import reaching_redis

EVEN_WHEN_FULL = "#!lua flags=allow-oom\n"
"""The first line of a script that frees memory or keeps data safe, and so must run on a Redis that is full."""


async def run_each(redis: Redis, script: str, calls: Sequence[Sequence[Any]]) -> list[Any]:
    """Runs a script once for each list of arguments, in one round trip."""
    if not calls:
        return []
    with reaching_redis():
        for _ in range(2):
            pipeline = redis.pipeline(transaction=False)
            for arguments in calls:
                pipeline.evalsha(_digest(script), 0, *arguments)
            with suppress(exceptions.NoScriptError):
                return await pipeline.execute()
            await redis.script_load(script)
        raise exceptions.ConnectionError  # the script went missing twice, so the server is changing under us


async def run(redis: Redis, script: str, *arguments: Any) -> Any:
    [result] = await run_each(redis, script, [arguments])
    return result


@functools.cache
def _digest(script: str) -> str:
    return hashlib.sha1(script.encode(), usedforsecurity=False).hexdigest()
