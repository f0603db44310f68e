"""The messages on `ai.vectors`, for those who keep an index of their own."""

from typing import Any, Literal

import orjson
from pydantic import BaseModel, Field


class VectorChunk(BaseModel):
    start: int
    end: int
    vector: str = Field(description="Little-endian 32-bit floats, in base64.")


class VectorEvent(BaseModel):
    """A message on `ai.vectors`. For each document, the highest revision and then the highest epoch counts."""

    format: Literal[1] = 1
    type: Literal["put", "delete", "generation", "complete", "erase"]
    tenant: str
    generation: int
    document: str | None = None
    revision: int | None = None
    epoch: int | None = None
    chunks: list[VectorChunk] | None = None


def vector_event(type: str, tenant: str, generation: int, **fields: Any) -> bytes:
    return orjson.dumps({"format": 1, "type": type, "tenant": tenant, "generation": generation, **fields})
