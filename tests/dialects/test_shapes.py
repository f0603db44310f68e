import base64
import json

import pytest

from coatcheck.dialects.dialect import INSTRUCTION
from coatcheck.errors import Refusal
from tests.support.core import mask, sendable, sent

EMAIL = "ilka@fjordlab.example.org"
HANDLE = mask(EMAIL).body
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA+4111111111111111/=="}}


def chat(*messages, **fields):
    return {"model": "m", "messages": list(messages) or [{"role": "user", "content": "hello"}], **fields}


def nested(value, depth):
    return nested([value], depth - 1) if depth else value


def refusal_of(body, api="openai.chat", **policy):
    with pytest.raises(Refusal) as refused:
        mask(body, api, **policy)
    return refused.value.code


@pytest.mark.parametrize(
    "body",
    [
        chat({"role": "system", "content": EMAIL}),
        chat({"role": "user", "content": [{"type": "text", "text": EMAIL}]}),
        chat({"role": "user", "content": "x", "name": EMAIL}),
        chat({"role": EMAIL, "content": "x", "new_field": {EMAIL: EMAIL}}),
        chat({"role": "assistant", "tool_calls": [{"function": {"arguments": json.dumps({"to": EMAIL})}}]}),
        chat(user=EMAIL, model=EMAIL, temperature=EMAIL, stop=[EMAIL], metadata={"user_id": EMAIL}),
        chat(tools=[{"type": "function", "function": {"name": "f", "description": EMAIL}}]),
        chat(brand_new=nested(EMAIL, 40)),
    ],
)
def test_every_place_is_masked(body):
    assert "fjordlab" not in sent(mask(body, "openai.chat"))


def test_numbers_stay_numbers_unless_they_are_values():
    masked = mask({"filter": {"any": [EMAIL, 7, 1798881234569, 0.5, True]}, "card": 4111111111111111, "pin": 4471})
    assert masked.body["filter"] == {"any": [HANDLE, 7, 1798881234569, 0.5, True]}
    assert masked.body["card"].startswith("⟦Card#")
    assert masked.body["pin"] == "⟦withheld⟧"


@pytest.mark.parametrize(
    "value",
    [{"password": "hunter2"}, {"password": {"default": "hunter2"}}, [{"name": "password", "value": "hunter2"}]],
)
def test_a_key_labels_its_value(value):
    assert "hunter2" not in sent(mask(value))
    assert "hunter2" not in mask(json.dumps(value)).body


def test_json_in_a_string_keeps_the_bytes_that_did_not_change():
    arguments = '{ "to":\t"ilka\\u0040fjordlab.example.org", "n": 1.50, "note": "caf\\u00e9", "x": [null, {}] }'
    assert mask(arguments).body == arguments.replace("ilka\\u0040fjordlab.example.org", HANDLE)


def test_a_repeated_key_hides_nothing():
    assert "fjordlab" not in mask(f'{{"to": "{EMAIL}", "to": "nobody"}}').body


def test_keys_that_would_merge_are_refused():
    assert refusal_of(chat(metadata={EMAIL: "a", EMAIL.upper(): "b"})) == "ambiguous_keys"


@pytest.mark.parametrize("name", ["Ilka_Brandvold", "ilka.brandvold"])
def test_a_speakers_name_gets_the_ascii_handle_of_that_person(name):
    [message] = mask(chat({"role": "user", "name": name, "content": "Ilka Brandvold"}), "openai.chat").body["messages"]
    assert message["name"] == message["content"].strip("⟦⟧").replace("#", "_")


def test_ids_and_tool_names_pass():
    call = {"id": "call_4111111111111111", "type": "function", "function": {"name": "Find_Owner", "arguments": "{}"}}
    body = chat({"role": "assistant", "name": "research_agent", "content": None, "tool_calls": [call]}, seed=219099999)
    assert mask(body, "openai.chat").body == body


@pytest.mark.parametrize(
    ("body", "code"),
    [
        (chat({"role": "user", "content": [IMAGE]}), "unreadable_content"),
        (chat({"role": "user", "content": [{"type": "hologram"}]}), "unknown_part"),
        (chat({"role": "user", "content": [101, 2023]}), "unreadable_content"),
        (chat({"role": "user", "content": "x", "images": ["iVBORw0KGgo+" * 20]}), "unreadable_content"),
        (chat(prompt_token_ids=list(range(40))), "unreadable_content"),
        (chat(metadata=nested("x", 70)), "too_deep"),
        (chat("hello"), "invalid_request"),
    ],
)
def test_what_cannot_be_read_is_refused(body, code):
    assert refusal_of(body) == code


@pytest.mark.parametrize("tokens", [[101, 2023], [[101, 2023]]])
def test_token_arrays_are_refused_even_with_attachments_allowed(tokens):
    assert refusal_of({"input": tokens}, "openai.embeddings", allow_attachments=True) == "unreadable_content"


def test_allowed_attachments_pass_and_the_text_around_them_is_masked():
    def body(address):
        call = {"id": "c", "type": "function", "function": {"name": "f", "arguments": f'{{"to":"{address}"}}'}}
        body_for = {"role": "user", "content": [{"type": "text", "text": address}, IMAGE]}
        return chat(body_for, {"role": "assistant", "content": "", "tool_calls": [call]})

    assert mask(body(EMAIL), "openai.chat", allow_attachments=True).body == body(HANDLE)


@pytest.mark.parametrize("system", [[], [{"role": "system", "content": "Be brief."}]])
def test_the_instruction_is_given_once_in_one_system_message(system):
    body = chat(*system, {"role": "user", "content": "hello"})
    for _ in range(2):
        body = sendable(body, "openai.chat").body
        assert [message["role"] for message in body["messages"]] == ["system", "user"]
        assert body["messages"][0]["content"].count(INSTRUCTION) == 1


def data_url(content, media_type="text/plain"):
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def with_file(api, data):
    if api == "openai.chat":
        return chat({"role": "user", "content": [{"type": "file", "file": {"filename": "a.txt", "file_data": data}}]})
    return {"input": [{"role": "user", "content": [{"type": "input_file", "filename": "a.txt", "file_data": data}]}]}


@pytest.mark.parametrize("api", ["openai.chat", "openai.responses"])
@pytest.mark.parametrize("allowed", [False, True])
def test_a_text_file_is_decoded_and_masked(api, allowed):
    clear, masked = (with_file(api, data_url(f"Grüße an {address}".encode())) for address in (EMAIL, HANDLE))
    assert mask(clear, api, allow_attachments=allowed).body == masked


@pytest.mark.parametrize(
    "data",
    [
        data_url(EMAIL.encode("utf-16-le")),
        data_url("Grüße".encode("latin-1")),
        data_url(b"%PDF-1.4"),
        data_url(b"text", "application/pdf"),
        "data:text/plain;base64,é!",
    ],
)
def test_any_other_file_is_an_attachment(data):
    assert refusal_of(with_file("openai.chat", data)) == "unreadable_content"


def test_a_tools_credential_is_refused():
    assert refusal_of({"tools": [{"type": "mcp", "authorization": "abc"}]}, "openai.responses") == "unsupported"
    assert refusal_of({"mcp_servers": [{"authorization_token": "abc"}]}, "anthropic.messages") == "unsupported"


def test_a_setting_is_opaque_only_as_a_number():
    assert "NL59" not in sent(mask(chat(temperature="NL59ZZZB0612345678"), "openai.chat"))


@pytest.mark.parametrize("wrap", [lambda item: [None, item], json.dumps, lambda item: ["\ud83d", item]])
def test_a_record_is_found_in_odd_json(wrap):
    record = {"type": "record", "table": "asset", "fields": {"serial": "8HX2KL3", "asset_tag": 10**30}}
    masked = mask(json.dumps(wrap(record)))
    assert (masked.counts, b"8HX2KL3" in masked.body.encode()) == ({"Serial": 1, "AssetTag": 1}, False)


def test_tool_schemas_keep_their_structure_and_have_their_text_scanned():
    def tools(address):
        described = {"type": "string", "description": f"such as {address}", "maxLength": 4096}
        properties = dict.fromkeys(("password", "name", "email", "pin", "card_number"), described)
        schema = {"type": "object", "properties": properties, "required": [*properties], "$ref": "#/$defs/Person"}
        return [{"type": "function", "function": {"name": f"Tool_{n}", "parameters": schema}} for n in range(40)]

    assert mask(chat(tools=tools(EMAIL)), "openai.chat").body == chat(tools=tools(HANDLE))


def test_a_document_and_a_later_query_are_embedded_with_one_handle():
    document, query = (
        mask({"input": text}, "openai.embeddings").body["input"]
        for text in ("Maren Quistorp lost her laptop", "Maren Quistorp laptop")
    )
    assert document == query.replace("laptop", "lost her laptop")
    assert "Quistorp" not in query
