"""Changes a tenant's tier by publishing on `ai.tier-changes`, as any service would."""

import asyncio
import uuid
from contextlib import suppress
from typing import Any

import orjson
from aiokafka.errors import KafkaError

from coatcheck.errors import CoatcheckError, Refusal
from coatcheck.kafka.consuming.reader import reading
from coatcheck.kafka.producing.outbox import Message, Outbox
from coatcheck.messages import topics
from coatcheck.messages.changes import Confirmation, TierChange
from coatcheck.messages.envelope import Response, parse_message, parse_object
from coatcheck.settings import KafkaSettings


async def change_tier(
    kafka: KafkaSettings, tenant: str, tier: str, *, actor: str, reason: str | None, timeout: float = 30
) -> Confirmation:
    """Returns once the control stage has confirmed the change."""
    id = uuid.uuid4().hex
    event = {"id": id, "tenant": tenant, "tier": tier, "actor": actor, "reason": reason}
    value = orjson.dumps(event | {"reply_to": topics.OPERATOR_RESPONSES})
    parse_message(TierChange, None, value)
    async with (
        reading(kafka, topics.OPERATOR_RESPONSES) as consumer,
        Outbox.open(kafka, patience=timeout / 2) as outbox,
    ):
        outcome = "Kafka has not taken it so far"
        try:
            async with asyncio.timeout(timeout):
                if rejected := await outbox.send(topics.TIER_CHANGES, Message(tenant.encode(), value)):
                    raise CoatcheckError(f"Kafka did not take the change: {rejected[None]}")
                outcome = "it takes effect when a control worker runs"
                answer: dict[str, Any] = {}
                while answer.get("id") != id:
                    with suppress(Refusal):
                        answer = parse_object((await consumer.getone()).value)
        except TimeoutError:
            raise CoatcheckError(f"the change is not confirmed after {timeout:g} s; {outcome}") from None
        except KafkaError as error:
            raise CoatcheckError(f"cannot read the change's confirmation: {type(error).__name__}") from None
    response = Response.model_validate(answer)
    if response.error:
        raise Refusal(response.error.code, response.error.message, status=response.status)
    return Confirmation.model_validate(response.body)
