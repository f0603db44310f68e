"""Wrappers that put off slow imports until a command runs, so that `--help` is quick."""

import functools
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any, ParamSpec

if TYPE_CHECKING:
    from coatcheck.memory.store import IndexedStore
    from coatcheck.settings import Settings

P = ParamSpec("P")


def asynchronous(command: Callable[P, Coroutine[Any, Any, None]]) -> Callable[P, None]:
    @functools.wraps(command)
    def run(*args: P.args, **kwargs: P.kwargs) -> None:
        import asyncio

        asyncio.run(command(*args, **kwargs))

    return run


def load_settings() -> "Settings":
    from coatcheck import settings

    return settings.load_settings()


@asynccontextmanager
async def open_store() -> AsyncIterator["IndexedStore"]:
    from coatcheck.memory.store import IndexedStore

    async with IndexedStore.open(load_settings()) as store:
        yield store
