"""ai.requests.masked ─▶ provider ─▶ ai.replies.masked

A request whose tenant has used up its share of the provider is parked: moved to ai.requests.parked, which the
same agent reads in a second app. While it waits there, it costs no memory and holds up no other tenant.
"""

import asyncio
from collections.abc import Mapping
from contextlib import AsyncExitStack
from functools import partial

from coatcheck import metrics
from coatcheck.engine.chunk import Chunks, Stage
from coatcheck.engine.faust_app import StageApp
from coatcheck.errors import Refusal
from coatcheck.messages import topics
from coatcheck.messages.transit import MaskedRequest, decode
from coatcheck.providers.failures import OUTCOMES
from coatcheck.providers.provider import Provider
from coatcheck.stages.calls import TASK_BYTES, call_and_reply, refuse_call
from coatcheck.stages.refusing import refusing

STAGE = Stage("provider", topics.MASKED_REQUESTS, capacity=64 * 2**20)
PARKED_STAGE = Stage("provider-parked", topics.PARKED_REQUESTS, capacity=8 * 2**20)

_RECORDS_BETWEEN_PAUSES = 4


def provider_app(stage: Stage, providers: Mapping[str, Provider]) -> StageApp:
    app = StageApp(stage, refuse_call)
    metrics.series(metrics.PARKED, each=providers)
    for name in providers:
        metrics.series(metrics.PROVIDER_REQUESTS, name, each=OUTCOMES)

    @app.agent(app.chunks)
    async def provider(chunks: Chunks) -> None:
        async for chunk in chunks:
            async with chunk, AsyncExitStack() as not_yet_started:
                for number, record in enumerate(chunk.records, 1):
                    with refusing(refuse_call, chunk, record):
                        request = decode(MaskedRequest, record.value)
                        if not (endpoint := providers.get(request.provider)):
                            message = "the provider workers have no provider of that name"
                            raise Refusal("provider_missing", message, status=500)
                        if (lane := endpoint.lanes[request.tenant]).is_full and stage is STAGE:
                            metrics.PARKED.labels(request.provider).inc()
                            chunk.send(record, topics.PARKED_REQUESTS, request.tenant, record.value)
                        else:
                            not_yet_started.enter_context(lane.holding(record.weight + TASK_BYTES))
                            chunk.detach(record, partial(call_and_reply, endpoint, request))
                    # Let earlier calls start. A record takes less memory in the backlog than as a waiting task.
                    if number % _RECORDS_BETWEEN_PAUSES == 0:
                        await asyncio.sleep(0)

    return app
