"""Where the text is in requests and replies of OpenAI's Chat Completions API."""

from typing import Any

from coatcheck.dialects.dialect import INSTRUCTION, NUMBERS, Body, Dialect, dig, instructed, user_id
from coatcheck.dialects.openai.chat_stream import ChatRecutter
from coatcheck.dialects.openai.citations import cited, move_replayed_annotations
from coatcheck.dialects.walking.free_form import scanned
from coatcheck.dialects.walking.replies import answer, having, json_text, left, tool_call
from coatcheck.dialects.walking.shapes import by_role, by_type, each, fields, id_or, record_part, returned, text
from coatcheck.dialects.walking.unscanned import attachment, file, keyword, opaque, untouched
from coatcheck.dialects.walking.walk import Walk
from coatcheck.errors import Refusal
from coatcheck.shield.mask.draft import Masked
from coatcheck.shield.text_context import NARROW, TextContext

_content = each(
    by_type(
        "content part",
        {
            "text": fields(text=scanned),
            "record": record_part("text"),
            "refusal": fields(refusal=scanned),
            "image_url": attachment(fields(image_url=fields(url=untouched))),
            "input_audio": attachment(fields(input_audio=fields(data=untouched))),
            "file": fields(file=file(fields(file_data=untouched, file_id=opaque))),
        },
    )
)


def _text_or_parts(content: Any, walk: Walk) -> Any:
    if isinstance(content, str):  # the usual case, spared two calls
        return scanned(content, walk)
    return _content([content] if isinstance(content, dict) else content, walk)


_call = fields(name=opaque, arguments=scanned, input=scanned, parsed_arguments=scanned)
_MESSAGE = {
    "role": keyword,
    "content": _text_or_parts,
    "tool_calls": each(fields(id=opaque, function=_call, custom=_call)),
    "tool_call_id": opaque,
    "function_call": _call,
    "audio": fields(id=opaque, data=lambda value, walk: None),  # a replayed reply's sound: its id is enough
    "parsed": scanned,
}
_speaker_message = fields(**_MESSAGE, name=text(TextContext(narrow=True, speaker=True)))
_tool_message = returned(fields(**_MESSAGE, name=opaque))
_message = by_role(_speaker_message, assistant=returned(_speaker_message), tool=_tool_message, function=_tool_message)
_definition = fields(name=opaque, description=scanned, parameters=scanned, schema=scanned)
_tool = fields(function=_definition, custom=_definition)


def _finish(body: Body, masked: Masked) -> None:
    messages = masked.body.get("messages")
    if not isinstance(messages, list) or not messages:
        raise Refusal("invalid_request", "field body.messages: should be a list of at least one message")
    for message, masked_message in zip(body["messages"], messages, strict=True):
        move_replayed_annotations(message, masked_message, "content", masked)
    # Many chat templates allow one system message only.
    if messages[0].get("role") in ("system", "developer"):
        messages[0]["content"] = instructed(messages[0].get("content"))
    else:
        messages.insert(0, {"role": "system", "content": INSTRUCTION})


_arguments = having(name=left, arguments=json_text)
_reply_message = cited(
    "content",
    having(
        content=answer,
        tool_calls=tool_call(having(function=_arguments, custom=having(name=left))),
        function_call=tool_call(_arguments),
        audio=having(data=left),
    ),
)
_choice = having(message=_reply_message, delta=_reply_message, logprobs=left, finish_reason=left)
_reply = having(choices=_choice, usage=left, system_fingerprint=left, obfuscation=left)

DIALECT = Dialect(
    path="chat/completions",
    request=fields(
        **NUMBERS,
        model=opaque,
        messages=each(_message),
        prediction=fields(content=_content),
        tools=each(_tool),
        tool_choice=fields(function=_definition, custom=_definition, allowed_tools=fields(tools=each(_tool))),
        functions=each(_definition),
        function_call=_definition,
        response_format=fields(json_schema=_definition),
        audio=fields(voice=id_or(fields(id=opaque))),
        moderation=fields(model=opaque),
        user=user_id,
        safety_identifier=user_id,
        prompt_cache_key=text(NARROW),
    ),
    reply=_reply,
    event=_reply,
    recutter=ChatRecutter,
    stream_end=b"data: [DONE]\n\n",
    usage_is_optional=True,
    body_for=lambda text: {"messages": [{"role": "user", "content": text}]},
    said=lambda reply: dig(reply, "choices", 0, "message", "content"),
    finish=_finish,
    wants_json=lambda body: dig(body, "response_format", "type") in ("json_object", "json_schema"),
)
