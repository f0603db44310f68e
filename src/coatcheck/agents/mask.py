"""ai.requests ─▶ mask ─▶ ai.requests.masked"""

from collections.abc import Mapping
from functools import partial

from coatcheck import metrics
from coatcheck.detect.findings import Category, Tier
from coatcheck.dialects.registry import DIALECTS
from coatcheck.engine.chunk import Chunks, Stage
from coatcheck.engine.faust_app import StageApp
from coatcheck.messages import topics
from coatcheck.messages.envelope import parse_request
from coatcheck.settings import Settings
from coatcheck.stages.batch import Batch
from coatcheck.stages.masker import Masker
from coatcheck.stages.refusing import Refuser
from coatcheck.stages.requests import (
    Prepare,
    audit,
    mask_together,
    prepare_each_api,
    prepare_model_calls,
    with_reply_topics,
)
from coatcheck.store.redis.retry import RedisRetry
from coatcheck.store.store import Store

STAGE = Stage("mask", topics.REQUESTS, capacity=24 * 2**20)


def mask_app(settings: Settings, store: Store, retry: RedisRetry, own_apis: Mapping[str, Prepare]) -> StageApp:
    """`own_apis` says who serves each API that is not a provider's, such as `handles.resolve`."""
    apis: dict[str, Prepare] = {
        **dict.fromkeys(DIALECTS, partial(prepare_model_calls, settings, store.keys)),
        **own_apis,
    }
    masker = Masker(store, retry, enforces_quotas=True)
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

                prepared = await prepare_each_api(apis, chunk, requests)
                masked = await mask_together(masker, chunk, requests, prepared)
                for api in prepared:  # for a model call, this sends the request on
                    audit(chunk, await api.serve(masked.among(api.bodies)))
                await refuser.refuse_all(chunk, records.refused)

    return app
