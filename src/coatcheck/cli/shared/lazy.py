"""Wrappers that put off slow imports until a command runs, so that `--help` is quick."""

import functools
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any, ParamSpec

if TYPE_CHECKING:
    from coatcheck.store.store import Store

P = ParamSpec("P")


def asynchronous(command: Callable[P, Coroutine[Any, Any, None]]) -> Callable[P, None]:
    @functools.wraps(command)
    def run(*args: P.args, **kwargs: P.kwargs) -> None:
        import asyncio

        asyncio.run(command(*args, **kwargs))

    return run


@asynccontextmanager
async def open_store() -> AsyncIterator["Store"]:
    from coatcheck.settings import load_settings
    from coatcheck.store.store import Store

    async with Store.open(load_settings()) as store:
        yield store
