import json

import pytest

from coatcheck import CoatcheckError, StreamFailed
from coatcheck.messages.envelope import Response, StreamEvent
from tests.support.pipeline import until
from tests.support.provider import DONE, HANG_UP, Pause, chunk, streaming
from tests.support.sdks import saying

NAME = "Ilka Brandvold"


def text_of(event):
    return event["choices"][0]["delta"].get("content") or ""


async def test_a_piece_arrives_before_the_next_is_sent_and_only_a_handle_waits(client, provider):
    first, second = Pause(), Pause()

    def script(call):
        head, tail = call.text[:9], call.text[9:]
        steps = [chunk("Please "), first, chunk(f"ask {head}"), second, chunk(f"{tail} today.", "stop"), DONE]
        return streaming(call, steps)

    events = aiter(stream := client.stream("openai.chat", provider.model(script).chat(NAME), timeout=10))
    assert text_of(await anext(events)) == "Please "
    assert stream.anonymization.replacements[0].original == NAME
    first.is_over = True
    assert text_of(await anext(events)) == "ask "
    second.is_over = True
    assert "".join([text_of(event) async for event in events]) == f"{NAME} today."
    assert stream.response.status == 200


@pytest.mark.parametrize(
    ("ending", "code"),
    [
        ([HANG_UP], "stream_interrupted"),
        ([], "stream_interrupted"),
        ([{"error": {"message": "later", "code": "server_error"}}], "server_error"),
    ],
)
async def test_a_stream_that_fails_says_so_and_is_not_tried_again(client, provider, ending, code):
    pause, texts = Pause(), []
    model = provider.model(lambda call: streaming(call, [chunk(f"Ask {call.text[:12]}"), pause, *ending]))
    with pytest.raises(StreamFailed) as caught:
        async for event in client.stream("openai.chat", model.chat(NAME)):
            texts.append(text_of(event))
            pause.is_over = True
    assert (texts, caught.value.response.error.code, len(model.calls)) == (["Ask "], code, 1)


async def test_the_raw_messages_of_a_stream(wire, tenant, provider):
    id = await wire.publish(tenant, provider.model(saying()).chat(f"Ask {NAME} today.", stream=True))

    async def ended():
        await wire.poll()
        return any("status" in message for message in wire.responses.get(id, []))

    await until(ended)
    *events, last = wire.responses[id]
    events, last = list(map(StreamEvent.model_validate, events)), Response.model_validate(last)
    assert [(each.attempt, each.sequence) for each in events] == [(last.attempt, at) for at in range(last.sequence)]
    assert "".join(text_of(each.event) for each in events) == f"Ask {NAME} today."
    assert "coatcheck_" not in json.dumps(wire.responses[id])


async def test_misuse_of_the_client_is_explained(client, model):
    with pytest.raises(CoatcheckError, match=r"is for Client\.stream"):
        await client.request("openai.chat", model.chat("hi", stream=True))
    with pytest.raises(StreamFailed, match="embeddings do not stream"):
        await anext(aiter(client.stream("openai.embeddings", {"model": model.name, "input": "hi"})))
