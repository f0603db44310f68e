"""Running Lua scripts. Each is a file in the folder `lua` beside the module that runs it.

In a script, the line `-- include NAME` stands for the file NAME.lua of that folder, and `$NAME` for a constant.
One that starts with `#!lua flags=allow-oom` runs even on a full Redis: it frees memory, or keeps data safe.
"""

import hashlib
import json
import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from pathlib import Path
from string import Template
from typing import Any

from redis.asyncio import Redis
from redis.asyncio.client import Pipeline

from coatcheck.store.redis.errors import ScriptMissing

_INCLUDE = re.compile(r"^-- include (\w+)$", re.MULTILINE)


class Script:
    def __init__(self, module_file: str, name: str, **constants: str | int) -> None:
        template = Template(_with_includes(Path(module_file).with_name("lua"), name))
        self._source = template.substitute({constant: json.dumps(value) for constant, value in constants.items()})
        self._digest = hashlib.sha1(self._source.encode(), usedforsecurity=False).hexdigest()

    async def run(self, redis: Redis, *arguments: Any) -> Any:
        return await self._send(redis, lambda: redis.evalsha(self._digest, 0, *arguments))

    async def run_each(self, redis: Redis, calls: Sequence[Sequence[Any]]) -> list[Any]:
        """Runs the script once for each list of arguments, in one round trip."""

        def send_all() -> Awaitable[list[Any]]:
            pipeline = redis.pipeline(transaction=False)
            for arguments in calls:
                pipeline.evalsha(self._digest, 0, *arguments)
            return pipeline.execute()

        return list(await self._send(redis, send_all)) if calls else []

    def queue(self, transaction: Pipeline, *arguments: Any) -> None:
        """Sends the whole source: if Redis lacked the script, it would still run the rest of the transaction."""
        transaction.eval(self._source, 0, *arguments)

    async def _send(self, redis: Redis, send: Callable[[], Awaitable[Any]]) -> Any:
        with suppress(ScriptMissing):
            return await send()
        await redis.script_load(self._source)
        return await send()


def _with_includes(folder: Path, name: str) -> str:
    return _INCLUDE.sub(lambda line: _with_includes(folder, line[1]), (folder / f"{name}.lua").read_text("utf-8"))
