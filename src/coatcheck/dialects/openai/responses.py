"""Where the text is in requests and replies of OpenAI's Responses API."""

from typing import Any

from coatcheck.dialects.dialect import INSTRUCTION, NUMBERS, Body, ConversationRef, Dialect, dig, instructed, user_id
from coatcheck.dialects.openai.citations import cited, move_replayed_annotations
from coatcheck.dialects.openai.responses_stream import ResponsesRecutter, memos_of
from coatcheck.dialects.streams import objects
from coatcheck.dialects.walking import replies
from coatcheck.dialects.walking.free_form import scanned
from coatcheck.dialects.walking.replies import answer, having, json_text, left, of_type, restored, tool_call
from coatcheck.dialects.walking.shapes import by_role, by_type, each, fields, id_or, later, record_part, returned, text
from coatcheck.dialects.walking.unscanned import attachment, credential, file, keyword, opaque, untouched
from coatcheck.dialects.walking.walk import Shape, Walk
from coatcheck.errors import Refusal
from coatcheck.shield.mask.draft import Masked
from coatcheck.shield.text_context import NARROW

_IDS = dict.fromkeys(
    (
        *("id", "call_id", "caller_id", "approval_request_id", "file_id", "file_ids", "container_id", "video_id"),
        *("vector_store_ids", "skill_id", "tunnel_id", "name", "namespace", "server_label"),
        *("encrypted_content", "fingerprint"),
    ),
    opaque,
) | {"role": keyword, "status": keyword}
_ids_and_text = fields(**_IDS)
_binary = attachment(untouched)
_media_fields = fields(**_IDS, **dict.fromkeys(("image_url", "audio_url", "file_url", "file_data"), untouched))
_media = attachment(_media_fields)

_part = by_type(
    "content part",
    {
        # Log probabilities are dropped, because they spell the text again, token by token.
        **dict.fromkeys(
            ("input_text", "output_text", "text"),
            fields(text=scanned, annotations=each(_ids_and_text), logprobs=lambda value, walk: [], parsed=scanned),
        ),
        "refusal": fields(refusal=scanned),
        "record": record_part("input_text"),
        "input_file": file(_media_fields),
        **dict.fromkeys(("input_image", "input_audio", "input_video_reference"), _media),
    },
)
_environment = fields(
    **_IDS,
    skills=each(fields(**_IDS, source=fields(data=_binary), description=scanned)),
    network_policy=fields(domain_secrets=credential),
)
_tool_names = fields(tool_names=opaque)
_tool: Shape = fields(
    **_IDS,
    description=scanned,
    parameters=scanned,
    output_schema=scanned,
    input_schema=scanned,
    tools=each(later(lambda: _tool)),
    container=id_or(_environment),
    model=opaque,
    svg=fields(model=opaque),
    allowed_tools=id_or(_tool_names),
    require_approval=fields(always=_tool_names, never=_tool_names),
    authorization=credential,
    environment=_environment,
    input_image_mask=_media,
)
_tool_entry = each(fields(**_IDS, definition=_tool, reference=_ids_and_text))
_text_settings = fields(format=fields(name=opaque, schema=scanned, description=scanned))

_message = fields(**_IDS, content=each(_part))
_call = returned(
    fields(
        **_IDS,
        **dict.fromkeys(("arguments", "input", "code", "action", "actions", "operation", "error", "result"), scanned),
        **dict.fromkeys(("caller", "results", "pending_safety_checks", "summary", "content"), each(_ids_and_text)),
        output=scanned,
        parsed_arguments=scanned,
        outputs=each(
            by_type("tool output", {"logs": fields(logs=scanned), "image": attachment(fields(url=untouched))})
        ),
        environment=_environment,
        tools=each(_tool),
    )
)
_output_in_parts = returned(fields(**_IDS, caller=_ids_and_text, output=each(_part)))
_CALLS = (
    *("function_call", "custom_tool_call", "file_search_call", "web_search_call", "computer_call", "tool_search_call"),
    *("code_interpreter_call", "local_shell_call", "shell_call", "apply_patch_call", "clock_call", "program"),
    *("mcp_call", "mcp_approval_request", "video_metadata_call", "video_read_call"),
)
_OTHER_ITEMS = (
    *("tool_search_output", "local_shell_call_output", "shell_call_output", "apply_patch_call_output"),
    *("clock_call_output", "video_metadata_call_output", "mcp_list_tools", "mcp_approval_response", "additional_tools"),
    *("reasoning", "reasoning_deadline", "current_time_reminder", "compaction", "compaction_trigger", "item_reference"),
    "program_output",
)
_item = by_type(
    "input item",
    {
        **dict.fromkeys((None, "message"), by_role(_message, assistant=returned(_message))),
        **dict.fromkeys((*_CALLS, *_OTHER_ITEMS), _call),
        **dict.fromkeys(("function_call_output", "custom_tool_call_output"), _output_in_parts),
        "computer_call_output": fields(**_IDS, output=_media, acknowledged_safety_checks=each(_ids_and_text)),
        "image_generation_call": returned(fields(**_IDS, result=_binary, svg_usage=fields(model=opaque))),
        "video_read_call_output": attachment(fields(**_IDS, output=fields(audio=_media, frames=each(_media)))),
        "configuration_update": fields(
            id=opaque, text=_text_settings, tools=fields(replace=_tool_entry, add=_tool_entry, remove=_tool_entry)
        ),
    },
)


def _variables(variables: Any, walk: Walk) -> Any:
    if not isinstance(variables, dict):
        return scanned(variables, walk)
    return walk.object(
        variables, lambda name, value: _part(value, walk) if isinstance(value, dict) else scanned(value, walk, name)
    )


def _in_the_foreground(background: Any, walk: Walk) -> Any:
    if background:
        raise Refusal("unsupported", "field body.background: its result would be fetched past coatcheck")
    return background


def _finish(body: Body, masked: Masked) -> None:
    masked.body["instructions"] = instructed(masked.body.get("instructions"))
    for item, masked_item in zip(objects(body.get("input")), objects(masked.body.get("input")), strict=True):
        for parts in zip(objects(item.get("content")), objects(masked_item.get("content")), strict=False):
            move_replayed_annotations(*parts, "text", masked)


def _conversation(body: Body) -> ConversationRef | None:
    if isinstance(previous := body.get("previous_response_id"), str) and previous:
        return ConversationRef(f"response {previous}", must_be_known=True)
    conversation = dig(body, "conversation", "id") or body.get("conversation")
    return ConversationRef(f"conversation {conversation}", must_be_known=False) if conversation else None


def _without_our_instruction(instructions: Any, context: replies.RestoreContext) -> Any:
    if isinstance(instructions, str):
        instructions = instructions.removeprefix(INSTRUCTION).removeprefix("\n\n") or None
    return restored(instructions, context)


_KEPT = dict.fromkeys(_IDS, left)
_reply_part = of_type({"output_text": cited("text", having(text=answer, logprobs=left, annotations=having(**_KEPT)))})
_reply_item = of_type(
    {
        "message": having(content=_reply_part),
        "image_generation_call": having(result=left),
        **dict.fromkeys(("reasoning", "compaction"), having(**_KEPT)),
        **dict.fromkeys(_CALLS, tool_call(having(**_KEPT, arguments=json_text))),
    }
)
_reply = having(output=_reply_item, instructions=_without_our_instruction, usage=left, previous_response_id=left)
_EVENT = {"item_id": left, "obfuscation": left, "logprobs": left}
_arguments_event = tool_call(having(**_EVENT, name=left, delta=json_text, arguments=json_text))

DIALECT = Dialect(
    path="responses",
    request=fields(
        **NUMBERS,
        model=opaque,
        instructions=scanned,
        input=each(_item),
        prompt=fields(id=opaque, version=opaque, variables=_variables),
        tools=each(_tool),
        tool_choice=_tool,
        text=_text_settings,
        previous_response_id=opaque,
        conversation=id_or(_ids_and_text),
        moderation=fields(model=opaque),
        prompt_cache_options=fields(comparison_response_id=opaque),
        background=_in_the_foreground,
        background_options=_in_the_foreground,
        user=user_id,
        safety_identifier=user_id,
        prompt_cache_key=text(NARROW),
        storage_routing=fields(routing_key=text(NARROW)),
    ),
    reply=_reply,
    event=of_type(
        {
            **dict.fromkeys(
                ("response.output_text.delta", "response.output_text.done"), having(**_EVENT, delta=answer, text=answer)
            ),
            **{
                f"response.{what}.{phase}": _arguments_event
                for what in ("function_call_arguments", "mcp_call_arguments")
                for phase in ("delta", "done")
            },
            **{f"response.custom_tool_call_input.{phase}": tool_call(having(**_EVENT)) for phase in ("delta", "done")},
            "response.output_text.annotation.added": cited("text", having(**_EVENT, annotation=having(**_KEPT))),
            "response.audio.delta": left,
            "response.image_generation_call.partial_image": left,
        },
        otherwise=having(**_EVENT, response=_reply, item=_reply_item, part=_reply_part),
    ),
    recutter=ResponsesRecutter,
    stream_result="response",
    has_azure_deployments=False,
    body_for=lambda text: {"input": text},
    said=lambda reply: "".join(
        str(part.get("text", ""))
        for item in objects(reply.get("output"))
        if item.get("type") == "message"
        for part in objects(item.get("content"))
    ),
    finish=_finish,
    wants_json=lambda body: dig(body, "text", "format", "type") in ("json_object", "json_schema"),
    conversation=_conversation,
    memos=memos_of,
    leaves_memo=lambda body: True,
)
