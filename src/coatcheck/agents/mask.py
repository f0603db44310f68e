"""ai.requests ─▶ mask ─▶ ai.requests.masked"""

from collections.abc import Mapping
from functools import partial

from coatcheck import metrics
from coatcheck.detect.findings import Category, Tier
from coatcheck.engine.chunk import Chunks, Stage
from coatcheck.engine.faust_app import StageApp
from coatcheck.messages import topics
from coatcheck.messages.envelope import parse_request
from coatcheck.settings import Settings
from coatcheck.stages.batch import Batch
from coatcheck.stages.masker import Masker
from coatcheck.stages.refusing import Refuser
from coatcheck.stages.requests import (
    OwnApi,
    audit,
    mask_bodies,
    model_call,
    send_to_provider,
    serve_own_apis,
    with_reply_topics,
)
from coatcheck.store.store import Store

STAGE = Stage("mask", topics.REQUESTS, capacity=24 * 2**20)


def mask_app(settings: Settings, store: Store, masker: Masker, own_apis: Mapping[str, OwnApi]) -> StageApp:
    """`own_apis` says who serves each API that is not a provider's, such as `handles.resolve`."""
    refuser = Refuser(STAGE.name, store)
    app = StageApp(STAGE, refuser.refuse, large_records_alone=True)
    metrics.series(metrics.MASKED, each=Tier)
    metrics.series(metrics.FINDINGS, each=Category)

    @app.agent(app.chunks)
    async def mask(chunks: Chunks) -> None:
        async for chunk in chunks:
            async with chunk:
                records = Batch.of(chunk)
                requests = await records.each(lambda r, _: parse_request(r.key, r.value, settings.max_request_bytes))
                requests = await with_reply_topics(chunk, requests)

                calls = requests.only(lambda request: request.api not in own_apis)
                bodies = await calls.each(lambda _, request: model_call(settings, request), is_quick=True)
                masked = await mask_bodies(masker, chunk, calls, bodies)
                sent = await masked.each(partial(send_to_provider, store.keys, chunk), is_quick=True)
                audit(chunk, sent)

                await serve_own_apis(own_apis, chunk, requests)
                await refuser.refuse_all(chunk, records.refused)

    return app
