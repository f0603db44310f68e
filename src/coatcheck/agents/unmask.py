"""ai.replies.masked ─▶ unmask ─▶ ai.responses"""

from functools import partial

from coatcheck.engine.chunk import Chunks, Stage
from coatcheck.engine.faust_app import StageApp
from coatcheck.messages import topics
from coatcheck.stages.batch import Batch
from coatcheck.stages.refusing import Refuser
from coatcheck.stages.replies import FollowUp, look_up_values, open_ticket, refuse_reply, restore_and_send
from coatcheck.store.redis.retry import RedisRetry
from coatcheck.store.store import Store

STAGE = Stage("unmask", topics.MASKED_REPLIES, capacity=16 * 2**20)


def unmask_app(store: Store, retry: RedisRetry, follow_up: FollowUp) -> StageApp:
    refuse = partial(refuse_reply, Refuser(STAGE.name, store), store.keys)
    app = StageApp(STAGE, refuse, large_records_alone=True)

    @app.agent(app.chunks)
    async def unmask(chunks: Chunks) -> None:
        async for chunk in chunks:
            async with chunk:
                records = Batch.of(chunk)
                opened = await records.each(lambda record, _: open_ticket(store.keys, record))
                replies = await opened.together(partial(look_up_values, store, retry))

                await restore_and_send(chunk, replies.only(lambda each: not each.ticket.follow_up))
                if unfinished := replies.only(lambda each: each.ticket.follow_up):
                    await restore_and_send(chunk, await follow_up(chunk, unfinished))
                for record, refusal in records.refused.items():
                    refuse(chunk, record, refusal)

    return app
