"""Where the text is in requests and replies of Anthropic's Messages API."""

from collections.abc import Iterator
from typing import Any

from coatcheck.dialects.anthropic.messages_stream import MessagesRecutter
from coatcheck.dialects.dialect import NUMBERS, Body, Dialect, dig, instructed, signed_memo, user_id
from coatcheck.dialects.streams import objects
from coatcheck.dialects.walking import replies
from coatcheck.dialects.walking.free_form import scanned
from coatcheck.dialects.walking.replies import answer, having, json_text, left, of_type, tool_call
from coatcheck.dialects.walking.shapes import by_role, by_type, each, fields, id_or, later, record_part, returned, text
from coatcheck.dialects.walking.unscanned import attachment, credential, keyword, opaque, untouched
from coatcheck.dialects.walking.walk import Shape, Walk
from coatcheck.errors import Refusal
from coatcheck.shield.mask.draft import Masked
from coatcheck.shield.offsets import Offsets, Swap, reversed_swaps
from coatcheck.shield.text_context import PLAIN, TextContext

_IDS = dict.fromkeys(
    (
        *("id", "tool_use_id", "tool_id", "file_id", "skill_id", "name", "tool_name", "toolset_name", "server_name"),
        *("mcp_server_name", "model", "tab_id", "download_id"),
        *("signature", "encrypted_content", "encrypted_index", "encrypted_stdout"),
    ),
    opaque,
)
_CHARACTERS = "start_char_index", "end_char_index"
_SIGNED = {"thinking": "thinking", "compaction": "content"}
"""Blocks that must go back as the provider wrote them, and where each has its text."""
_TOOL_USES = ("tool_use", "server_tool_use", "mcp_tool_use")
_CODE_TOOLS = ("code_execution", "bash_code_execution", "text_editor_code_execution")
_SERVER_TOOLS = ("web_search", "web_fetch", "tool_search", "advisor", *_CODE_TOOLS)
_SERVER_RESULTS = [f"{tool}_tool_result" for tool in _SERVER_TOOLS]

_ids_and_text = fields(**_IDS)
_blocks = each(later(lambda: _block))
_tool: Shape = fields(
    **_IDS,
    **dict.fromkeys(("description", "input_schema", "input_examples"), scanned),
    **dict.fromkeys(("tools", "tool", "definition"), each(later(lambda: _tool))),
    url_sources=fields(**dict.fromkeys(("server_tool_results", "client_tool_results"), later(lambda: _tool))),
)
_binary_source = attachment(fields(data=untouched, url=untouched, file_id=opaque))
_source = by_type(
    "source",
    {
        "text": fields(data=text(PLAIN)),
        "content": fields(content=_blocks),
        **dict.fromkeys(("base64", "url", "file"), _binary_source),
    },
)


def _server_result(result: Any, walk: Walk) -> Any:
    if dig(result, "type") == "document":
        return _block(result, walk)
    return (_server_result_fields if isinstance(result, dict) else fields())(result, walk)


_server_result_fields = fields(
    **_IDS,
    caller=_ids_and_text,
    content=each(later(lambda: _server_result)),
    tool_references=each(_ids_and_text),
    stdout=scanned,
)
_block: Shape = by_type(
    "content block",
    {
        "text": fields(text=scanned, citations=each(_ids_and_text), parsed_output=scanned),
        "record": record_part("text"),
        "image": fields(source=_binary_source),
        "document": fields(source=_source),
        "search_result": fields(content=_blocks),
        "container_upload": attachment(_ids_and_text),
        "redacted_thinking": fields(data=opaque),
        **{
            kind: fields(**_IDS, **{key: text(TextContext(signed=True))}, tool_changes=each(_tool))
            for kind, key in _SIGNED.items()
        },
        **dict.fromkeys(_TOOL_USES, fields(**_IDS, input=scanned, caller=_ids_and_text)),
        **dict.fromkeys(("tool_result", "mcp_tool_result"), returned(fields(**_IDS, content=_blocks))),
        **dict.fromkeys(_SERVER_RESULTS, _server_result),
        **dict.fromkeys(("tool_reference", "tool_addition", "tool_removal", "mcp_tool_listing"), _tool),
        "browser_state": fields(tabs=each(_ids_and_text), state_changes=each(_ids_and_text)),
        "fallback": fields(**dict.fromkeys(("from", "to"), _ids_and_text)),
    },
)
_message = fields(role=keyword, content=_blocks)


def _not_continued(message_id: Any, walk: Walk) -> Any:
    """Nothing records which tenant a message belongs to, or which handles its thread holds."""
    raise Refusal("unsupported", "field body.thread: a thread cannot be continued; send the history instead")


def _all_blocks(content: Any) -> Iterator[dict[str, Any]]:
    for block in objects(content if isinstance(content, list) else [content]):
        yield block
        yield from _all_blocks(block.get("content"))


def _documents(body: Body) -> list[dict[str, Any]]:
    return [block for block in _all_blocks(body.get("messages")) if block.get("type") == "document"]


def _swaps_in_documents(body: Body, masked: Masked) -> list[list[Swap]]:
    return [
        masked.swaps(dig(document, "source", "data"), dig(sent, "source", "data"))
        if dig(document, "citations", "enabled")
        else []
        for document, sent in zip(_documents(body), _documents(masked.body), strict=False)
    ]


def _move_citation(citation: Any, documents: list[Offsets]) -> None:
    """Anthropic's offsets count characters of a document in the request."""
    index = dig(citation, "document_index")
    if isinstance(index, int) and 0 <= index < len(documents):
        documents[index].move(citation, *_CHARACTERS)


def _finish(body: Body, masked: Masked) -> None:
    masked.body["system"] = instructed(masked.body.get("system"))
    if documents := _swaps_in_documents(body, masked):
        offsets = list(map(Offsets, documents))
        for block in _all_blocks(masked.body.get("messages")):
            for citation in objects(block.get("citations")):
                _move_citation(citation, offsets)
        masked.documents = list(map(reversed_swaps, documents))


_KEPT = dict.fromkeys(_IDS, left)
_restored_but_for_ids = having(**_KEPT)


def _citations(citations: Any, context: replies.RestoreContext) -> Any:
    copy = _restored_but_for_ids(citations, context)
    for citation in copy if isinstance(copy, list) else [copy]:
        _move_citation(citation, context.documents)
    return copy


_result_fields: replies.ReplyShape = having(**_KEPT, content=lambda inner, context: _result_fields(inner, context))
_reply_block = of_type(
    {
        "text": having(text=answer, citations=_citations),
        **dict.fromkeys((*_SIGNED, "redacted_thinking"), left),
        **dict.fromkeys(_TOOL_USES, tool_call(_restored_but_for_ids)),
    },
    otherwise=_result_fields,
)
_reply = having(content=_reply_block, usage=left)
_delta = of_type(
    {
        "text_delta": having(text=answer),
        "input_json_delta": tool_call(having(partial_json=json_text)),
        "citations_delta": having(citation=_citations),
        **dict.fromkeys(("thinking_delta", "signature_delta", "compaction_delta"), left),
    }
)

DIALECT = Dialect(
    path="messages",
    sdk_prefix="/v1/",  # OpenAI's threads have messages too
    request=fields(
        **NUMBERS,
        model=opaque,
        system=_blocks,
        messages=each(by_role(_message, assistant=returned(_message))),
        tools=each(_tool),
        mcp_servers=each(
            fields(name=opaque, authorization_token=credential, tool_configuration=fields(allowed_tools=opaque))
        ),
        context_management=fields(edits=each(fields(exclude_tools=opaque, clear_tool_inputs=opaque))),
        fallbacks=each(_ids_and_text),
        fallback_credit_token=id_or(fields(token=opaque)),
        thread=fields(previous_message_id=_not_continued),
        resumption=fields(token=opaque),
        output_format=fields(schema=scanned),
        tool_choice=_ids_and_text,
        output_config=fields(format=fields(schema=scanned)),
        container=id_or(fields(**_IDS, skills=each(_ids_and_text))),
        diagnostics=fields(previous_message_id=opaque),
        metadata=fields(user_id=user_id),
    ),
    reply=_reply,
    event=having(message=_reply, content_block=_reply_block, delta=_delta, usage=left),
    recutter=MessagesRecutter,
    stream_result="message",
    body_for=lambda text: {"max_tokens": 4096, "messages": [{"role": "user", "content": text}]},
    said=lambda reply: "".join(str(block.get("text", "")) for block in objects(reply.get("content"))),
    finish=_finish,
    wants_json=lambda body: bool(dig(body, "output_config", "format") or body.get("output_format")),
    memos=lambda reply: [
        signed_memo(str(block.get(key)))
        for block in objects(reply.get("content"))
        if (key := _SIGNED.get(str(block.get("type"))))
    ],
    leaves_memo=lambda body: "thinking" in body,
    headers=("anthropic-version", "anthropic-beta"),
)
