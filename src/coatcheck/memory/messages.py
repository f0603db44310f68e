"""The memory index's messages: what services ask, the jobs of a rebuild, and what a ticket carries."""

import base64
import math
import re
from array import array
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

import orjson
from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

from coatcheck.detect.findings import Span
from coatcheck.errors import Refusal
from coatcheck.messages.vectors import vector_event
from coatcheck.shield.policy.policy import TenantName

MAX_DOCUMENT_BYTES = 512 * 1024
PASSAGE_LENGTH = 1000
_OVERLAP = 100
_MAX_DIMENSIONS = 16_384
_MAX_LENGTH = 1e18  # of a vector: Redis squares it, and the square must fit a 32-bit float
_LAST_GAP = re.compile(r".*\s", re.DOTALL)
_GAP = re.compile(r"\s")

DocumentId = Annotated[str, StringConstraints(min_length=1, max_length=500)]


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)


class Delete(_Body):
    document: DocumentId


class Put(_Body):
    document: DocumentId
    text: str | None = None
    record: dict[str, Any] | None = None

    @model_validator(mode="before")
    @classmethod
    def _record_in_any_place(cls, body: Any) -> Any:
        """Also accepts `{"text": {"table": …, "fields": …}}` and `{"table": …, "fields": …}` for a `record`."""
        if isinstance(body.get("text"), dict) and "record" not in body:
            return {name: item for name, item in body.items() if name != "text"} | {"record": body["text"]}
        if "fields" in body and "record" not in body:
            record = {name: body[name] for name in ("type", "table", "fields") if name in body}
            return {name: item for name, item in body.items() if name not in record} | {"record": record}
        return body

    @model_validator(mode="after")
    def _one_content(self) -> Self:
        try:
            written = self.written
        except orjson.JSONEncodeError:
            raise ValueError("the record is nested too deeply") from None
        if (self.text is None) == (self.record is None) or not written.strip():
            raise ValueError("should have either a `text` that is not empty, or a `record`")
        if len(written.encode()) > MAX_DOCUMENT_BYTES:
            raise ValueError(f"the document is larger than {MAX_DOCUMENT_BYTES:,} bytes")
        return self

    @property
    def content(self) -> str | dict[str, Any]:
        return self.text or "" if self.record is None else self.record | {"type": "record"}

    @property
    def written(self) -> str:
        return self.text or "" if self.record is None else orjson.dumps(self.record).decode()


class Search(_Body):
    query: Annotated[str, StringConstraints(pattern=r"\S", max_length=8 * PASSAGE_LENGTH)]
    limit: int = Field(default=10, ge=1, le=100)


class IndexEntry(BaseModel):
    """One revision of a document, as it is embedded."""

    document: str
    slot: str
    revision: int
    digest: str
    """A keyed hash of the model's name and the masked text. While it stays the same, so do the vectors."""
    spans: list[Span]
    """Each passage's place in the document as it was written."""


class IndexTask(BaseModel):
    """A ticket's `follow_up`: store the embeddings that come back as `entries`, or search with them."""

    birth: str  # the tenant's incarnation, under the name that stored tickets use
    generation: int
    epoch: int
    entries: list[IndexEntry] = []
    search_limit: int | None = None
    in_background: bool = False


class ReembedJob(BaseModel):
    """A message on `ai.reembed`. It names documents by a keyed hash of their id."""

    format: Literal[1] = 1
    tenant: TenantName
    generation: int
    documents: list[Annotated[str, StringConstraints(pattern="^[0-9a-f]{32}$")]] = Field(min_length=1, max_length=1000)


def put_event(tenant: str, task: IndexTask, entry: IndexEntry, vectors: Sequence[bytes]) -> bytes:
    chunks = [
        {"start": start, "end": end, "vector": base64.b64encode(vector).decode()}
        for (start, end), vector in zip(entry.spans, vectors, strict=True)
    ]
    order = {"revision": entry.revision, "epoch": task.epoch}
    return vector_event("put", tenant, task.generation, document=entry.document, **order, chunks=chunks)


def passage_spans(masked: str) -> list[Span]:
    """Overlapping passages, cut between words. Cutting after masking means that no value is cut in two and missed."""
    spans, start = [], 0
    while len(masked) - start > PASSAGE_LENGTH:
        end = start + PASSAGE_LENGTH
        if gap := _LAST_GAP.match(masked, start + PASSAGE_LENGTH // 2, end):
            end = gap.end()
        elif (bracket := masked.rfind("⟦", end - _OVERLAP, end)) > 0:
            end = bracket
        spans.append((start, end))
        gap = _GAP.search(masked, end - _OVERLAP, end)
        start = gap.end() if gap else end
    return [span for span in (*spans, (start, len(masked))) if masked[span[0] : span[1]].strip()]


def vectors_in(reply: dict[str, Any] | None, count: int) -> list[bytes]:
    """The embeddings of a provider's reply, as 32-bit floats."""
    try:
        items = sorted((reply or {})["data"], key=lambda item: item["index"])
        embeddings = (item["embedding"] for item in items)
        vectors = [array("f", base64.b64decode(each) if isinstance(each, str) else each) for each in embeddings]
        sound = all(
            0 < len(each) == len(vectors[0]) <= _MAX_DIMENSIONS and math.hypot(*each) < _MAX_LENGTH for each in vectors
        )
        if sound and [item["index"] for item in items] == list(range(count)):
            return [vector.tobytes() for vector in vectors]
    except (LookupError, TypeError, ValueError, OverflowError):
        pass
    raise Refusal(
        "provider_garbled", "the provider's reply has no sound embedding for each text", status=502, retryable=True
    )
