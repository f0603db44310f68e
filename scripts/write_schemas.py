"""Writes each topic's JSON Schema to topics/, from the models that validate its messages."""

import json
from pathlib import Path

from pydantic import TypeAdapter

from coatcheck.memory.messages import ReembedJob
from coatcheck.messages import topics
from coatcheck.messages.audit import AuditEvent
from coatcheck.messages.changes import TenantChange, TierChange
from coatcheck.messages.dead_letter import DeadLetter
from coatcheck.messages.envelope import Request, Response, StreamEvent
from coatcheck.messages.erasures import Erasure
from coatcheck.messages.transit import MaskedReply, MaskedRequest
from coatcheck.messages.vectors import VectorEvent

FOLDER = Path(__file__).parents[1] / "topics"
MESSAGES = {
    topics.REQUESTS: Request,
    topics.MASKED_REQUESTS: MaskedRequest,
    topics.PARKED_REQUESTS: MaskedRequest,
    topics.MASKED_REPLIES: MaskedReply,
    topics.RESPONSES: Response | StreamEvent,
    topics.TENANT_CHANGES: TenantChange,
    topics.TIER_CHANGES: TierChange,
    topics.REEMBED: ReembedJob,
    topics.VECTORS: VectorEvent,
    topics.ERASURES: Erasure,
    topics.AUDIT: AuditEvent,
    topics.DEAD_LETTERS: DeadLetter,
}


def schemas():
    return {FOLDER / f"{topic}.json": TypeAdapter(model).json_schema() for topic, model in MESSAGES.items()}


if __name__ == "__main__":
    for path, schema in schemas().items():
        path.write_text(json.dumps(schema, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
