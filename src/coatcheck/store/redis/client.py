"""redis-py's client, raising our errors in place of its own, which may quote a command and so a user's data."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar, cast

from redis.asyncio import Redis
from redis.asyncio.client import Pipeline

from coatcheck.store.redis.errors import translating_errors

T = TypeVar("T")


class RedisClient(Redis):
    async def execute_command(self, *arguments: Any, **options: Any) -> Any:
        with translating_errors():
            return await super().execute_command(*arguments, **options)  # type: ignore[no-untyped-call]

    def pipeline(self, transaction: bool = True, shard_hint: str | None = None) -> Pipeline:
        return _Pipeline(self.connection_pool, self.response_callbacks, transaction, shard_hint)


class _Pipeline(Pipeline):
    async def execute(self, raise_on_error: bool = True) -> list[Any]:
        with translating_errors():
            return await super().execute(raise_on_error)


async def transact(redis: Redis, watched: str, work: Callable[[Pipeline], Awaitable[T]]) -> T:
    """Commits what `work` queues after its `multi()`. If the key `watched` changes meanwhile, `work` is run again."""
    with translating_errors():
        return cast(T, await redis.transaction(work, watched, value_from_callable=True))


async def sorted_members(redis: Redis, set_key: str) -> list[str]:
    members: Any = await redis.smembers(set_key)
    return sorted(member.decode() for member in members)
