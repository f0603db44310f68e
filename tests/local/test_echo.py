import base64
import struct

import aiohttp
import anthropic
import openai
import pytest

from coatcheck.local.echo.server import EchoProvider


@pytest.fixture(scope="module")
def post():
    async def post(path, body):
        async with aiohttp.ClientSession() as session, session.post(f"{echo.url}/{path}", json=body) as response:
            return response.status, await response.json()

    with EchoProvider() as echo:
        yield post


@pytest.mark.parametrize("content", ["second", [{"type": "text", "text": "second"}]])
async def test_chat_answers_with_the_last_user_message(post, content):
    messages = [
        {"role": "user", "content": "first"},
        {"role": "user", "content": content},
        {"role": "assistant", "content": "third"},
    ]
    _, reply = await post("chat/completions", {"model": "gpt-x", "messages": messages})
    assert reply["choices"][0]["message"]["content"] == "second"
    assert reply["model"] == "coatcheck-echo"


async def test_embeddings_depend_on_the_words_alone(post):
    _, reply = await post("embeddings", {"input": ["printer jam", "Jam, printer!", "refund"]})
    first, same_words, other_words = (each["embedding"] for each in reply["data"])
    assert first == same_words != other_words


async def test_base64_holds_the_same_vector(post):
    _, plain = await post("embeddings", {"input": "printer jam", "dimensions": 8})
    _, packed = await post("embeddings", {"input": "printer jam", "dimensions": 8, "encoding_format": "base64"})
    vector = struct.unpack("<8f", base64.b64decode(packed["data"][0]["embedding"]))
    assert vector == pytest.approx(plain["data"][0]["embedding"])


@pytest.mark.parametrize(("path", "body"), [("chat/completions", {"messages": []}), ("embeddings", {"input": [1]})])
async def test_a_body_without_text_is_a_bad_request(post, path, body):
    status, reply = await post(path, body)
    assert (status, reply["error"]["type"]) == (400, "invalid_request_error")


HELLO = [{"role": "user", "content": "Hello, this is more than one piece."}]


@pytest.fixture(scope="module")
def sdks():
    with EchoProvider() as echo:
        yield (
            openai.OpenAI(base_url=echo.url, api_key="none"),
            anthropic.Anthropic(base_url=echo.url.removesuffix("/v1"), api_key="none"),
        )


def test_the_sdks_read_its_replies(sdks):
    gpt, claude = sdks
    assert gpt.responses.create(model="m", input="Hello").output_text == "Hello"
    assert claude.messages.create(model="m", max_tokens=9, messages=HELLO).content[0].text == HELLO[0]["content"]


def test_the_sdks_read_its_streams(sdks):
    gpt, claude = sdks
    chunks = gpt.chat.completions.create(model="m", messages=HELLO, stream=True)
    pieces = [chunk.choices[0].delta.content or "" for chunk in chunks]
    assert len(pieces) > 4
    with gpt.responses.stream(model="m", input=HELLO) as stream:
        response = stream.get_final_response()
    with claude.messages.stream(model="m", max_tokens=9, messages=HELLO) as stream:
        assert "".join(pieces) == response.output_text == stream.get_final_text() == HELLO[0]["content"]
