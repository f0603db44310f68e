"""ai.tenant-changes, ai.tier-changes ─▶ control ─▶ Redis

The same agent reads each topic in an app of its own. A change, its audit event and the mark that a rebuild is due are
one transaction in Redis. Background tasks then publish the event to ai.audit, and the rebuild's jobs to ai.reembed.
"""

import math
from functools import partial

from coatcheck.engine.chunk import Chunks, Stage
from coatcheck.engine.faust_app import StageApp
from coatcheck.messages import topics
from coatcheck.messages.changes import Confirmation, TenantChange, TierChange
from coatcheck.messages.envelope import Caller, parse_message, response
from coatcheck.shield.policy.changes import Change
from coatcheck.stages.refusing import Refuser, as_refusal
from coatcheck.store.redis.retry import RedisRetry
from coatcheck.store.store import Store

STAGE = Stage("control", topics.TENANT_CHANGES, capacity=16 * 2**20)
TIERS_STAGE = Stage("control-tiers", topics.TIER_CHANGES, capacity=16 * 2**20)


def control_app(stage: Stage, store: Store) -> StageApp:
    refuser = Refuser(stage.name, store)
    app = StageApp(stage, refuser.refuse)
    # A change that was dropped would leave someone unmasked, so it waits for Redis however long that takes.
    retry = RedisRetry(stage.name, math.inf)

    @app.agent(app.chunks)
    async def control(chunks: Chunks) -> None:
        async for chunk in chunks:
            async with chunk:
                for record in chunk.records:
                    try:
                        event: TenantChange | TierChange
                        if stage is TIERS_STAGE:
                            event = parse_message(TierChange, record.key, record.value)
                            apply = partial(store.editor.apply, event.tenant, Change(), tier=event.tier)
                        else:
                            event = parse_message(TenantChange, record.key, record.value)
                            apply = partial(store.editor.apply, event.tenant, event)

                        event_id = f"{stage.topic} {event.id}"
                        changed = await retry(partial(apply, actor=event.actor, reason=event.reason, event_id=event_id))
                        hold = (await retry(partial(store.tenants.get, event.tenant))).hold

                        confirmation = Confirmation(changed=changed, held_back=hold.message if hold else None)
                        caller = Caller(event.id, event.tenant, event.reply_to)
                        message = response(caller, 200, body=confirmation.model_dump(exclude_defaults=True))
                        chunk.send(record, caller.reply_to, event.tenant, message)
                    except Exception as error:
                        # The id stays hidden, as it may name a person who is not in the directory yet.
                        refuser.refuse(chunk, record, as_refusal(error))

    return app
