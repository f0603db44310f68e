"""Runs a `Client` on a background thread, so that any thread, event loop or forked process can use it."""

import asyncio
import os
import selectors
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

from coatcheck.client.client import Client

T = TypeVar("T")

# One loop for each process id: threads do not survive a fork, and servers such as gunicorn fork after making clients.
# A forked process never closes the loop or clients that it inherited, as that would close its parent's connections.
_loops: dict[int, asyncio.AbstractEventLoop] = {}


def submit(work: Coroutine[Any, Any, T]) -> Future[T]:
    if (loop := _loops.get(os.getpid())) is None:
        # Unlike epoll, poll keeps no state in the kernel that a child would share.
        new = asyncio.SelectorEventLoop(selectors.PollSelector())
        if (loop := _loops.setdefault(os.getpid(), new)) is new:
            threading.Thread(target=new.run_forever, name="coatcheck", daemon=True).start()
        else:
            new.close()
    return asyncio.run_coroutine_threadsafe(work, loop)


def wait(work: Coroutine[Any, Any, T]) -> T:
    future = submit(work)
    try:
        return future.result()
    finally:
        future.cancel()


async def wait_async(work: Coroutine[Any, Any, T]) -> T:
    return await asyncio.wrap_future(submit(work))


class LazyClient:
    """Connects on first use in each process, and again after a failure. Run its coroutines with `submit` or `wait`."""

    def __init__(self, new_client: Callable[[], Client]) -> None:
        self._new_client = new_client
        self._clients: dict[int, Client] = {}
        self._locks: dict[int, asyncio.Lock] = {}

    @property
    def was_used(self) -> bool:
        return os.getpid() in self._locks

    async def connected(self) -> Client:
        async with self._lock():
            if not (client := self._clients.get(os.getpid())) or not client.is_connected:
                await self._disconnect()
                client = self._clients[os.getpid()] = await self._new_client().__aenter__()
            return client

    async def close(self) -> None:
        async with self._lock():
            await self._disconnect()

    def _lock(self) -> asyncio.Lock:
        return self._locks.setdefault(os.getpid(), asyncio.Lock())

    async def _disconnect(self) -> None:
        if client := self._clients.pop(os.getpid(), None):
            await client.__aexit__()
