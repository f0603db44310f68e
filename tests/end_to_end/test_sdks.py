"""The official SDKs' features, through the real stack."""

import json

import anthropic
import openai
import pydantic
import pytest

from coatcheck.local.echo.replies import responses_reply
from coatcheck.shield.policy.policy import Policy
from tests.support.pipeline import unique
from tests.support.provider import DONE, chunk, completion, in_turn, streaming
from tests.support.sdks import blocks, handles_in, saying, user

NAME, EMAIL = "Ilka Brandvold", "ilka@fjordlab.example.org"
TICKET = f"{NAME} ({EMAIL}) cannot print."
ARGUMENTS = {"type": "object", "properties": {"to": {"type": "string"}}}


@pytest.fixture
def model(provider):
    yield (echoing := provider.model(saying()))
    assert not [call for call in echoing.calls if b"lka" in call.raw]


@pytest.fixture
async def tenant(store):
    await store.tenants.create(name := unique("t"), Policy(internal_tools=["look_up"]), actor="test")
    return name


def originals(result):
    return [replacement["original"] for replacement in result.anonymization["replacements"]]


@pytest.mark.parametrize("kind", [openai.OpenAI, openai.AzureOpenAI])
def test_chat(sdks, model, kind):
    chat = sdks.make(kind).chat.completions
    reply = chat.create(**model.chat(TICKET))
    assert (reply.choices[0].message.content, originals(reply), reply.unresolved) == (TICKET, [NAME, EMAIL], [])
    assert reply._request_id
    chunks = list(chat.create(**model.chat(TICKET), stream=True))
    assert "".join(each.choices[0].delta.content or "" for each in chunks) == TICKET
    assert originals(chunks[0]) == [NAME, EMAIL]
    with chat.stream(**model.chat(TICKET), stream_options={"include_usage": True}) as stream:
        final = stream.get_final_completion()
    assert (final.choices[0].message.content, originals(final), final.usage.total_tokens) == (TICKET, [NAME, EMAIL], 0)


@pytest.mark.parametrize("kind", [openai.OpenAI, openai.AzureOpenAI])
def test_responses(sdks, model, kind):
    responses = sdks.make(kind).responses
    with responses.stream(model=model.name, input=TICKET) as stream:
        assert "".join(event.delta for event in stream if event.type == "response.output_text.delta") == TICKET
        final = stream.get_final_response()
    for reply in (final, responses.create(model=model.name, input=TICKET)):
        assert (reply.output_text, originals(reply)) == (TICKET, [NAME, EMAIL])


@pytest.mark.parametrize("beta", [False, True])
def test_messages(sdks, model, beta):
    messages = (sdks.claude().beta if beta else sdks.claude()).messages
    asked = model.chat(TICKET, max_tokens=50) | ({"betas": ["files-api-2025-04-14"]} if beta else {})
    with messages.stream(**asked) as stream:
        assert "".join(stream.text_stream) == TICKET
        final = stream.get_final_message()
    for reply in (final, messages.create(**asked)):
        assert (reply.content[0].text, originals(reply)) == (TICKET, [NAME, EMAIL])
    assert model.calls[1].headers["anthropic-version"] == sdks.claude().default_headers["anthropic-version"]
    assert ("anthropic-beta" in model.calls[1].headers) == beta


@pytest.mark.parametrize("kind", [openai.AsyncOpenAI, openai.AsyncAzureOpenAI])
async def test_async_openai(sdks, model, kind):
    async with sdks.make(kind) as gpt:
        assert (await gpt.chat.completions.create(**model.chat(TICKET))).choices[0].message.content == TICKET
        async with gpt.chat.completions.stream(**model.chat(TICKET)) as stream:
            assert "".join([event.delta async for event in stream if event.type == "content.delta"]) == TICKET
        async with gpt.responses.stream(model=model.name, input=TICKET) as stream:
            assert (await stream.get_final_response()).output_text == TICKET


async def test_async_anthropic(sdks, model):
    async with sdks.make(anthropic.AsyncAnthropic) as claude:
        assert (await claude.messages.create(**model.chat(TICKET, max_tokens=50))).content[0].text == TICKET
        async with claude.messages.stream(**model.chat(TICKET, max_tokens=50)) as stream:
            assert await stream.get_final_text() == TICKET


def test_azures_deployment_is_the_model(sdks, model):
    sdks.make(openai.AzureOpenAI, azure_deployment=model.name).chat.completions.create(model="x", messages=user("hi"))
    assert len(model.calls) == 1


def test_a_stream_that_opens_with_azures_filter_results(sdks, provider):
    filtered = {"id": "", "object": "", "created": 0, "model": "", "choices": [], "prompt_filter_results": []}
    model = provider.model(lambda call: streaming(call, [filtered, chunk(call.text, "stop", role="assistant"), DONE]))
    with sdks.gpt().chat.completions.stream(**model.chat(NAME)) as stream:
        assert originals(stream.get_final_completion()) == [NAME]


def test_a_handle_that_cannot_be_restored_is_reported(sdks, provider):
    model, chat = provider.model(saying(lambda call: "It was ⟦Person⟧.")), sdks.gpt().chat.completions
    assert chat.create(**model.chat(NAME)).unresolved == ["⟦Person⟧"]
    chunks = chat.create(**model.chat(NAME), stream=True)
    assert [form for each in chunks for form in getattr(each, "unresolved", [])] == ["⟦Person⟧"]


def test_embeddings(sdks, provider):
    model = provider.model()
    reply = sdks.gpt().embeddings.create(model=model.name, input=[EMAIL, "jam"])
    assert [item.embedding for item in reply.data] == [[len(handles_in(model.calls[0])[0]), 1], [3, 1]]
    assert originals(reply) == [EMAIL]


def test_embeddings_are_split_by_their_masked_size(sdks, provider):
    model, texts = provider.model(), [f"a{number}@b.org " * 10 for number in range(1500)]
    assert len("".join(texts)) < 300_000
    reply = sdks.gpt().embeddings.create(model=model.name, input=texts)
    assert [item.index for item in reply.data] == list(range(1500))
    assert [len("".join(call.body["input"]).encode()) <= 300_000 for call in model.calls] == [True, True]


class Requester(pydantic.BaseModel):
    name: str
    email: str


def test_structured_output(sdks, provider):
    model = provider.model(saying(lambda call: json.dumps(dict(zip(("name", "email"), handles_in(call), strict=True)))))
    gpt, claude = sdks.gpt(), sdks.claude()
    with gpt.chat.completions.stream(**model.chat(TICKET), response_format=Requester) as stream:
        streamed = stream.get_final_completion()
    assert [
        streamed.choices[0].message.parsed,
        gpt.chat.completions.parse(**model.chat(TICKET), response_format=Requester).choices[0].message.parsed,
        gpt.responses.parse(model=model.name, input=TICKET, text_format=Requester).output_parsed,
        claude.messages.parse(**model.chat(TICKET), max_tokens=50, output_format=Requester).parsed_output,
    ] == [Requester(name=NAME, email=EMAIL)] * 4


async def calling_both_tools(call):
    arguments = json.dumps({"to": handles_in(call)[0]})
    calls = [
        {"id": f"call_{name}", "type": "function", "function": {"name": name, "arguments": arguments}}
        for name in ("send_mail", "look_up")
    ]
    if not call.body.get("stream"):
        return completion(None, tool_calls=calls)
    events = [chunk(role="assistant")]
    for index, each in enumerate(calls):
        events += [chunk(tool_calls=[each | {"index": index, "function": each["function"] | {"arguments": ""}}])]
        events += [chunk(tool_calls=[{"index": index, "function": {"arguments": letter}}]) for letter in arguments]
    return await streaming(call, [*events, chunk(finish_reason="tool_calls"), DONE])


@pytest.mark.parametrize("streamed", [False, True])
def test_a_chat_tool_loop(sdks, provider, streamed):
    model, chat = provider.model(in_turn(calling_both_tools, saying())), sdks.gpt().chat.completions
    tools = [{"type": "function", "function": {"name": n, "parameters": ARGUMENTS}} for n in ("send_mail", "look_up")]

    def ask(messages):
        if not streamed:
            return chat.create(model=model.name, messages=messages, tools=tools).choices[0].message
        with chat.stream(model=model.name, messages=messages, tools=tools) as stream:
            return stream.get_final_completion().choices[0].message

    history = user(f"Write to {EMAIL}")
    history.append(turn := ask(history))
    [handle] = handles_in(model.calls[0])
    given = [json.loads(call.function.arguments)["to"] for call in turn.tool_calls]
    assert given == [EMAIL, handle]
    for call, to in zip(turn.tool_calls, given, strict=True):
        history.append({"role": "tool", "tool_call_id": call.id, "content": f"done for {to}"})
    assert ask(history).content == f"done for {EMAIL}"
    first, second = (call.body["messages"] for call in model.calls)
    assert second[: len(first)] == first
    assert [message["content"] for message in second[-2:]] == [f"done for {handle}"] * 2
    assert b"lka" not in model.calls[1].raw


def test_a_responses_tool_loop_that_the_provider_keeps(sdks, provider):
    async def calling(call):
        item = {"type": "function_call", "arguments": json.dumps({"to": handles_in(call)[0]})}
        output = [item | {"call_id": f"call_{name}", "name": name} for name in ("send_mail", "look_up")]
        return responses_reply("") | {"output": output}

    model = provider.model(in_turn(calling, saying(lambda call: f"Sent to {handles_in(model.calls[0])[0]}")))
    responses = sdks.gpt().responses
    tools = [{"type": "function", "name": name, "parameters": ARGUMENTS} for name in ("send_mail", "look_up")]
    first = responses.create(model=model.name, input=f"Write to {EMAIL}", tools=tools)
    assert [json.loads(item.arguments)["to"] for item in first.output] == [EMAIL, *handles_in(model.calls[0])]
    results = [{"type": "function_call_output", "call_id": item.call_id, "output": "ok"} for item in first.output]
    with responses.stream(model=model.name, input=results, previous_response_id=first.id) as stream:
        second = stream.get_final_response()
    third = responses.create(model=model.name, input="Again?", previous_response_id=second.id)
    assert second.output_text == third.output_text == f"Sent to {EMAIL}"


def test_another_tenant_cannot_continue_a_response(sdks, model):
    theirs = sdks.gpt().responses.create(model=model.name, input=TICKET)
    sdks.tenant = "demo"
    with pytest.raises(openai.NotFoundError) as caught:
        sdks.gpt().responses.create(model=model.name, input="Who?", previous_response_id=theirs.id)
    assert (caught.value.code, len(model.calls)) == ("unknown_conversation", 1)


@pytest.mark.parametrize("streamed", [False, True])
def test_an_anthropic_tool_loop_with_thinking(sdks, provider, streamed):
    def written(call):
        [handle] = set(handles_in(call))
        thinking = {"type": "thinking", "thinking": f"Maren Quistorp would ask {handle}.", "signature": "c2ln"}
        uses = [{"type": "tool_use", "id": n, "name": n, "input": {"to": handle}} for n in ("send_mail", "look_up")]
        return [thinking, {"type": "text", "text": f"Writing to {handle}"}, *uses]

    model, messages = provider.model(lambda call: blocks(call, written(call))), sdks.claude().messages
    tools = [{"name": name, "input_schema": ARGUMENTS} for name in ("send_mail", "look_up")]

    def ask(history):
        if not streamed:
            return messages.create(model=model.name, max_tokens=50, messages=history, tools=tools).content
        with messages.stream(model=model.name, max_tokens=50, messages=history, tools=tools) as stream:
            return stream.get_final_message().content

    thinking, text, *uses = ask(history := user(f"Write to {EMAIL}"))
    assert text.text == f"Writing to {EMAIL}"
    assert [use.input["to"] for use in uses] == [EMAIL, *handles_in(model.calls[0])]
    results = user([{"type": "tool_result", "tool_use_id": use.id, "content": use.input["to"]} for use in uses])
    ask([*history, {"role": "assistant", "content": [thinking, text, *uses]}, *results])
    assert model.calls[1].body["messages"][1]["content"] == written(model.calls[0])
    assert b"lka" not in model.calls[1].raw

    forged = thinking.model_copy(update={"thinking": f"{NAME} would ask."})
    with pytest.raises(anthropic.UnprocessableEntityError, match="that the provider did not write"):
        ask([*history, {"role": "assistant", "content": [forged, text, *uses]}, *results])
    assert len(model.calls) == 2
