"""Wraps a text in each API's reply format, both as one body and as stream events."""

import time
import uuid
from collections.abc import Iterator
from typing import Any

ECHO_MODEL = "coatcheck-echo"

Body = dict[str, Any]

# Pieces are shorter than a handle, so that streams split handles as a real model's do. A long text gets longer pieces.
_PIECE_LENGTH = 8
_MAX_PIECES = 500


def chat_reply(text: str) -> Body:
    return {
        "id": _new_id(),
        "object": "chat.completion",
        "created": int(time.time()),
        "model": ECHO_MODEL,
        "choices": [{"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0},
    }


def chat_events(text: str) -> Iterator[Body]:
    """The last one is the usage chunk."""
    reply = chat_reply(text) | {"object": "chat.completion.chunk"}
    for delta in [{"role": "assistant", "content": ""}, *({"content": piece} for piece in _pieces(text)), {}]:
        choice = {"index": 0, "delta": delta, "finish_reason": None if delta else "stop"}
        yield reply | {"choices": [choice], "usage": None}
    yield reply | {"choices": []}


def responses_reply(text: str) -> Body:
    part = {"type": "output_text", "text": text, "annotations": []}
    return {
        "id": _new_id(),
        "object": "response",
        "created_at": int(time.time()),
        "model": ECHO_MODEL,
        "status": "completed",
        "output": [{"id": _new_id(), "type": "message", "role": "assistant", "status": "completed", "content": [part]}],
        "parallel_tool_calls": False,
        "tool_choice": "none",
        "tools": [],
        "usage": {"input_tokens": 0, "output_tokens": 0, "total_tokens": 0},
    }


def responses_events(text: str) -> Iterator[Body]:
    reply = responses_reply(text)
    [item] = reply["output"]
    [part] = item["content"]
    place = {"item_id": item["id"], "output_index": 0, "content_index": 0}
    begun = {"status": "in_progress"}
    events: list[tuple[str, Body]] = [
        ("created", {"response": reply | begun | {"output": [], "usage": None}}),
        ("output_item.added", {"output_index": 0, "item": item | begun | {"content": []}}),
        ("content_part.added", place | {"part": part | {"text": ""}}),
        *(("output_text.delta", place | {"delta": piece, "logprobs": []}) for piece in _pieces(text)),
        ("output_text.done", place | {"text": text, "logprobs": []}),
        ("content_part.done", place | {"part": part}),
        ("output_item.done", {"output_index": 0, "item": item}),
        ("completed", {"response": reply}),
    ]
    for number, (kind, fields) in enumerate(events):
        yield {"type": f"response.{kind}", "sequence_number": number, **fields}


def messages_reply(text: str) -> Body:
    return {
        "id": _new_id(),
        "type": "message",
        "role": "assistant",
        "model": ECHO_MODEL,
        "content": [{"type": "text", "text": text}],
        "stop_reason": "end_turn",
        "stop_sequence": None,
        "usage": {"input_tokens": 0, "output_tokens": 0},
    }


def messages_events(text: str) -> Iterator[Body]:
    yield {"type": "message_start", "message": messages_reply("") | {"content": [], "stop_reason": None}}
    yield {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}
    for piece in _pieces(text):
        yield {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": piece}}
    yield {"type": "content_block_stop", "index": 0}
    ending = {"stop_reason": "end_turn", "stop_sequence": None}
    yield {"type": "message_delta", "delta": ending, "usage": {"output_tokens": 0}}
    yield {"type": "message_stop"}


def _pieces(text: str) -> list[str]:
    length = max(_PIECE_LENGTH, len(text) // _MAX_PIECES)
    return [text[start : start + length] for start in range(0, len(text), length)]


def _new_id() -> str:
    return f"echo-{uuid.uuid4().hex}"
