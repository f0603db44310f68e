"""The SDK route when things fail, and among threads and processes."""

import asyncio
import gc
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import anthropic
import openai
import pytest

import coatcheck
from coatcheck.local.echo.replies import messages_events, responses_events
from coatcheck.local.ports import free_port
from coatcheck.messages.envelope import Failure, Response
from coatcheck.settings import Settings
from tests.support.pipeline import until
from tests.support.provider import DONE, HANG_UP, Gate, Pause, chunk, rejecting, streaming
from tests.support.sdks import user


def said(gpt, model, text):
    return gpt.chat.completions.create(**model.chat(text)).choices[0].message.content


def clients_of(tenant):
    return [each for each in gc.get_objects() if type(each) is coatcheck.Client and each.tenant == tenant]


def test_an_endpoint_that_is_not_masked_is_refused(sdks, provider):
    gpt, claude, seen = sdks.gpt(), sdks.claude(), len(provider.calls)
    for call in (
        gpt.models.list,
        gpt.chat.completions.list,
        lambda: gpt.completions.create(model="m", prompt="hi"),
        lambda: gpt.files.create(file=b"hi", purpose="batch"),
        lambda: gpt.moderations.create(input="hi"),
        lambda: gpt.responses.retrieve("resp_1"),
        lambda: gpt.chat.completions.update("c-1", metadata={}),
        lambda: claude.messages.count_tokens(model="m", messages=user("hi")),
        lambda: claude.messages.batches.create(requests=[]),
    ):
        with pytest.raises((openai.NotFoundError, anthropic.NotFoundError), match="coatcheck masks only"):
            call()
    assert len(provider.calls) == seen


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("status", "name", "calls"),
    [(400, "BadRequestError", 1), (429, "RateLimitError", 3), (500, "InternalServerError", 3)],
)
def test_a_providers_failure_is_the_sdks_own_and_only_the_worker_retries(sdks, provider, status, name, calls, stream):
    model = provider.model(rejecting(status, {"retry-after-ms": "1"}, code="its_own", param="n"))
    with pytest.raises(getattr(openai, name)) as caught:
        sdks.gpt().chat.completions.create(**model.chat("hi"), stream=stream)
    assert (caught.value.code, caught.value.param, len(model.calls)) == ("its_own", "n", calls)
    with pytest.raises(getattr(anthropic, name)):
        sdks.claude().messages.create(**model.chat("hi"), max_tokens=9, stream=stream)
    assert len(model.calls) == 2 * calls


def test_a_refusal_is_the_sdks_own_error(sdks, model):
    image = [{"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}]
    for content, code, status in ((image, "unreadable_content", 422), ("x" * 5_000_000, "too_large", 413)):
        with pytest.raises(openai.APIStatusError) as caught:
            said(sdks.gpt(), model, content)
        assert (caught.value.code, caught.value.status_code, model.calls) == (code, status, [])


@pytest.mark.parametrize("ending", [[HANG_UP], [{"type": "error", "error": {"type": "overloaded_error"}}]])
def test_a_stream_that_fails_raises_the_sdks_own_error(sdks, provider, ending):
    def breaking(events):
        steps = [*list(events)[:4], *ending]
        return provider.model(lambda call: streaming(call, steps))

    gpt, claude = sdks.gpt(), sdks.claude()
    for stream in (
        gpt.chat.completions.create(**breaking([chunk("Hello ")]).chat("hi"), stream=True),
        gpt.responses.create(model=breaking(responses_events("Hello there")).name, input="hi", stream=True),
        claude.messages.create(**breaking(messages_events("Hello there")).chat("hi"), max_tokens=9, stream=True),
    ):
        assert next(stream)
        with pytest.raises((openai.APIError, anthropic.APIStatusError)) as caught:
            list(stream)
        assert ("stream_interrupted" if ending == [HANG_UP] else "overloaded_error") in str(caught.value.body)


def test_an_sdk_that_retries_after_a_time_out_pays_once(sdks, provider, model):
    slow, gpt, claude = provider.model(gate := Gate()), sdks.gpt(max_retries=1), sdks.claude(max_retries=1)
    with pytest.raises(openai.APITimeoutError):
        gpt.chat.completions.create(**slow.chat("hi"), timeout=0.5)
    with pytest.raises(anthropic.APITimeoutError):
        claude.messages.create(**slow.chat("hi"), max_tokens=9, timeout=0.5)
    gate.is_open = True
    assert said(gpt, model, "next") == "next"
    assert max(sum(call.path == each.path for call in slow.calls) for each in slow.calls) == 1


async def test_an_async_sdk_pays_once_too(sdks, provider):
    slow = provider.model(gate := Gate())
    async with sdks.make(openai.AsyncOpenAI, max_retries=1, timeout=1) as gpt:
        with pytest.raises(openai.APITimeoutError):
            await gpt.chat.completions.create(**slow.chat("hi"))
    gate.is_open = True
    assert len(slow.calls) == 1


def test_without_kafka_the_sdk_has_a_connection_error(sdks, model):
    nowhere = Settings(kafka={"servers": f"127.0.0.1:{free_port()}"})
    with pytest.raises(openai.APIConnectionError) as caught:
        said(sdks.gpt(http=sdks.http(settings=nowhere), max_retries=0), model, "hi")
    assert "cannot connect to Kafka" in str(caught.value.__cause__)


def test_options(sdks, model):
    assert said(sdks.gpt(http=sdks.http(keep_handles=True)), model, "Ilka Brandvold") == model.calls[0].text
    with pytest.raises(openai.InternalServerError, match="connection to the provider failed"):
        said(sdks.gpt(http=sdks.http(provider="dead")), model, "hi")


def test_threads_share_one_client(sdks, model):
    gpt, texts = sdks.gpt(), [f"user{number}@example.org" for number in range(60)]
    with ThreadPoolExecutor(20) as pool:
        assert list(pool.map(lambda text: said(gpt, model, text), texts)) == texts
    assert len(clients_of(sdks.tenant)) == 1


async def test_closing_ends_the_calls_in_flight(sdks, provider):
    slow, gpt = provider.model(gate := Gate()), sdks.gpt(max_retries=0)
    waiting = asyncio.create_task(asyncio.to_thread(said, gpt, slow, "hi"))
    await until(lambda: slow.calls)
    gpt.close()
    with pytest.raises(openai.APIConnectionError):
        await waiting
    gate.is_open = True


async def test_a_forgotten_client_disconnects(sdks, model):
    said(sdks.gpt(http=coatcheck.http_client(sdks.tenant, settings=sdks.settings)), model, "hi")
    clients = clients_of(sdks.tenant)
    gc.collect()
    assert await until(lambda: not any(client.is_connected for client in clients), timeout=5)


async def test_abandoned_streams_leave_nothing_behind(sdks, provider):
    pause = Pause()
    model = provider.model(lambda call: streaming(call, [chunk("Hello "), pause, chunk("there", "stop"), DONE]))
    gpt = sdks.gpt()
    with gpt.chat.completions.create(**model.chat("closed"), stream=True) as stream:
        next(stream)
    next(gpt.chat.completions.create(**model.chat("dropped"), stream=True))
    gpt.chat.completions.create(**model.chat("never read"), stream=True)
    async with sdks.make(openai.AsyncOpenAI) as later:
        stream = await later.chat.completions.create(**model.chat("cancelled"), stream=True)
        await anext(stream)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(anext(stream), 0.05)
        gc.collect()
        clients = clients_of(sdks.tenant)
        await until(lambda: not any(client._inboxes for client in clients), timeout=5)
    pause.is_over = True


FORKING = """
import os, sys, coatcheck, openai
gpt = openai.OpenAI(http_client=coatcheck.http_client(tenant=sys.argv[1]), base_url=sys.argv[2], api_key="none")
def say(text):
    reply = gpt.chat.completions.create(model="m", messages=[{"role": "user", "content": text}], timeout=20)
    print(reply.choices[0].message.content, flush=True)
say("before")
if not os.fork():
    say("child")
    sys.exit()
os.wait()
say("parent")
"""


def test_a_forked_child_and_its_parent_both_work_and_exit_quietly(stack, sdks, bypass):
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", FORKING, sdks.tenant, bypass.url]
    done = subprocess.run(command, env=os.environ | stack.env, capture_output=True, text=True, timeout=60)
    assert (done.stdout.split(), done.stderr, done.returncode) == (["before", "child", "parent"], "", 0)


def test_a_retry_by_the_sdk_keeps_the_first_attempts_id(sdks, model, monkeypatch):
    ids, request = [], coatcheck.Client.request

    async def refused_at_first(client, *arguments, **options):
        ids.append(options["id"])
        if len(ids) > 1:
            return await request(client, *arguments, **options)
        error = Failure(code="store_unavailable", message="Redis is away", retryable=True)
        return Response(id=options["id"], tenant=client.tenant, status=503, body=None, error=error, anonymization=None)

    monkeypatch.setattr(coatcheck.Client, "request", refused_at_first)
    gpt = sdks.gpt()
    assert [said(gpt, model, text) for text in ("one", "two")] == ["one", "two"]
    assert ids[0] == ids[1] != ids[2]
