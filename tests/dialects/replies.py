"""What a provider says in each dialect, whole or as a stream, and what the SDKs make of it."""

import json
from collections.abc import Callable
from itertools import zip_longest
from typing import NamedTuple

import anthropic
import openai
import orjson
from anthropic.lib.streaming._messages import accumulate_event
from openai._models import construct_type
from openai.lib.streaming.chat import ChatCompletionStreamState
from openai.lib.streaming.responses._responses import ResponseStreamState

from coatcheck.dialects.registry import DIALECTS
from coatcheck.dialects.sse import EventReader
from tests.support.core import answers


class Api(NamedTuple):
    name: str
    whole: Callable
    """A reply, from its text and its calls: pairs of a tool's name and its arguments."""
    events: Callable
    """The same as a stream, with the text and each call's arguments as lists of pieces."""
    pieces: Callable
    """The pieces in an event, each with its channel: 0 for the text, then one for each call."""
    accumulated: Callable
    """The text and each call's parsed arguments, as the official SDK puts them together."""


def _interleaved(channels):
    rounds = zip_longest(*channels)
    return [(index, piece) for pieces in rounds for index, piece in enumerate(pieces) if piece is not None]


def _chat_call(index, name, arguments):
    return {"id": f"call_{index}", "type": "function", "function": {"name": name, "arguments": arguments}}


def _chat_whole(text, calls=(), **more):
    message = {"role": "assistant", "content": text, **more}
    message["tool_calls"] = [_chat_call(index, *call) for index, call in enumerate(calls)] or None
    choice = {"index": 0, "message": message, "finish_reason": "stop"}
    return {"id": "c", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice]}


def chunk(delta, finish_reason=None, index=0):
    choice = {"index": index, "delta": delta, "finish_reason": finish_reason}
    return {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [choice]}


def _chat_events(text, calls=()):
    yield chunk({"role": "assistant", "content": ""})
    for index, (name, _) in enumerate(calls):
        yield chunk({"tool_calls": [{"index": index, **_chat_call(index, name, "")}]})
    for channel, piece in _interleaved([text, *(pieces for _, pieces in calls)]):
        call = {"index": channel - 1, "function": {"arguments": piece}}
        yield chunk({"tool_calls": [call]} if channel else {"content": piece})
    yield chunk({}, "stop")


def _chat_pieces(event):
    for choice in event["choices"]:
        delta = choice.get("delta", {})
        yield 0, delta.get("content", "")
        yield from ((call["index"] + 1, call["function"]["arguments"]) for call in delta.get("tool_calls", ()))


def _chat_accumulated(events):
    state = ChatCompletionStreamState()
    for event in events:
        state.handle_chunk(openai.types.chat.ChatCompletionChunk.model_validate(event))
    message = state.get_final_completion().choices[0].message
    return message.content, [json.loads(call.function.arguments) for call in message.tool_calls or ()]


def _responses_whole(text, calls=(), annotations=()):
    part = {"type": "output_text", "text": text, "annotations": list(annotations)}
    output = [{"type": "message", "id": "msg_0", "role": "assistant", "status": "completed", "content": [part]}]
    for index, (name, arguments) in enumerate(calls):
        ids = {"id": f"fc_{index}", "call_id": f"call_{index}"}
        output.append({"type": "function_call", **ids, "name": name, "arguments": arguments})
    return {"id": "resp_1", "object": "response", "created_at": 1, "model": "m", "output": output}


def _responses_events(text, calls=()):
    whole = _responses_whole("".join(text), [(name, "".join(pieces)) for name, pieces in calls])
    empty = _responses_whole("", [(name, "") for name, _ in calls])["output"]

    def about(index, phase, **fields):
        subject = "function_call_arguments" if index else "output_text"
        more = {} if index else {"content_index": 0, "logprobs": []}
        return f"{subject}.{phase}", {"output_index": index, "item_id": empty[index]["id"], **more, **fields}

    part = {"output_index": 0, "content_index": 0, "item_id": "msg_0"}
    events = [("created", {"response": whole | {"output": []}})]
    events += [("output_item.added", {"output_index": 0, "item": empty[0] | {"content": []}})]
    events += [("content_part.added", {**part, "part": empty[0]["content"][0]})]
    events += [("output_item.added", {"output_index": at, "item": item}) for at, item in enumerate(empty) if at]
    events += [about(at, "delta", delta=piece) for at, piece in _interleaved([text, *(pieces for _, pieces in calls)])]
    for at, item in enumerate(whole["output"]):
        events += [about(at, "done", **({"arguments": item["arguments"]} if at else {"text": "".join(text)}))]
        events += [] if at else [("content_part.done", {**part, "part": item["content"][0]})]
        events += [("output_item.done", {"output_index": at, "item": item})]
    events += [("completed", {"response": whole})]
    return [{"type": f"response.{kind}", "sequence_number": at, **fields} for at, (kind, fields) in enumerate(events)]


def _responses_accumulated(events):
    state = ResponseStreamState(input_tools=openai.omit, text_format=openai.omit)
    snapshots = {}
    for event in events:
        for seen in state.handle_event(construct_type(type_=openai.types.responses.ResponseStreamEvent, value=event)):
            if seen.type.endswith(".delta"):
                snapshots[seen.output_index] = seen.snapshot
    assert [event["sequence_number"] for event in events] == list(range(len(events)))
    message, *calls = events[-1]["response"]["output"]
    assert snapshots == dict(enumerate([message["content"][0]["text"], *(call["arguments"] for call in calls)]))
    return snapshots[0], [json.loads(call["arguments"]) for call in calls]


def _messages_whole(text, calls=(), **more):
    content = [{"type": "text", "text": text, **more}]
    for index, (name, arguments) in enumerate(calls):
        content.append({"type": "tool_use", "id": f"call_{index}", "name": name, "input": json.loads(arguments)})
    usage = {"input_tokens": 1, "output_tokens": 1}
    return {"id": "msg_1", "type": "message", "role": "assistant", "model": "m", "content": content, "usage": usage}


def _messages_events(text, calls=()):
    empty = _messages_whole("", [(name, "{}") for name, _ in calls])
    yield {"type": "message_start", "message": empty | {"content": []}}
    for index, pieces in enumerate([text, *(pieces for _, pieces in calls)]):
        yield {"type": "content_block_start", "index": index, "content_block": empty["content"][index]}
        kind, key = ("input_json_delta", "partial_json") if index else ("text_delta", "text")
        for piece in pieces:
            yield {"type": "content_block_delta", "index": index, "delta": {"type": kind, key: piece}}
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 2}}
    yield {"type": "message_stop"}


def _messages_pieces(event):
    if event["type"] == "content_block_delta":
        yield event["index"], event["delta"].get("text", "") + event["delta"].get("partial_json", "")


def _messages_accumulated(events):
    message, buffers = None, {}
    for event in events:
        typed = construct_type(type_=anthropic.types.RawMessageStreamEvent, value=event)
        message = accumulate_event(event=typed, current_snapshot=message, json_bufs=buffers)
    return message.content[0].text, [block.input for block in message.content[1:]]


CHAT = Api("openai.chat", _chat_whole, _chat_events, _chat_pieces, _chat_accumulated)
RESPONSES = Api(
    "openai.responses",
    _responses_whole,
    _responses_events,
    lambda event: [(event["output_index"], event["delta"])] if "delta" in event else [],
    _responses_accumulated,
)
MESSAGES = Api("anthropic.messages", _messages_whole, _messages_events, _messages_pieces, _messages_accumulated)
APIS = [CHAT, RESPONSES, MESSAGES]


def relayed(api, events, table, *, read_size=None, **options):
    """The caller's messages for a stream. As between the stages, only events that need the values get them."""
    recutter = DIALECTS[api.name].recutter([id[-12:] for id in table])
    sent = b"".join(b"data: %s\r\n\r\n" % orjson.dumps(event) for event in events)
    reader, size = EventReader(), read_size or len(sent)
    read = [data for at in range(0, len(sent), size) for data in reader.feed(sent[at : at + size])]
    recut = [event for data in read for event in recutter.recut(orjson.loads(data))] + list(recutter.done())
    assert recutter.ended
    return [
        answers(api.name, table if recutter.needs_values([event]) else {}, events=[event], **options)[0]
        for event in orjson.loads(orjson.dumps(recut))
    ]


def streamed(api, events, table, **options):
    return [message["event"] for message in relayed(api, events, table, **options)]


def pieces_of(api, events, channel=0):
    return [piece for event in events for index, piece in api.pieces(event) if index == channel and piece]
