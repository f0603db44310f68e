"""The campaign's provider. It echoes or misbehaves as each request's model says, and notes what it is sent."""

import asyncio
import re
import sys
import time
from collections import defaultdict

import orjson
import uvloop
from aiohttp import web

from tests.support.memory import vector_of
from tests.support.provider import DONE, chunk, completion

# Each is too long, or has a character, for base64 to spell it by chance.
PLANTED = re.compile(rb"planted\.|plantedplanted|Ilka | Zq[aeioulmnrs]{5}|Xyl0phone|kestrelwing")
CASE = re.compile(rb"case (\d+):")

calls, leaked = defaultdict(list), set()


async def read(request):
    raw = await request.read()
    case = int(CASE.search(raw)[1])
    if PLANTED.search(raw):
        leaked.add(case)
    return orjson.loads(raw), case


async def complete(request):
    body, case = await read(request)
    calls[case].append(time.monotonic())
    manner, _, seconds = body["model"].partition(" ")
    text = body["messages"][-1]["content"]
    if manner == "stream":
        return await stream(request, text, float(seconds))
    await asyncio.sleep(float(seconds or 0))
    if manner == "throttle" and len(calls[case]) == 1:
        return web.json_response({"error": {"message": "slow down"}}, status=429, headers={"retry-after": "1"})
    if manner == "garbage":
        return web.Response(body=b"<html>\xff\x00")
    return web.Response(body=orjson.dumps(completion(text)))


async def stream(request, text, pause):
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    for start in range(0, len(text), 31):
        await response.write(b"data: %s\n\n" % orjson.dumps(chunk(text[start : start + 31])))
        await asyncio.sleep(pause)
    await response.write(b"data: %s\n\n%s" % (orjson.dumps(chunk(finish_reason="stop")), DONE))
    return response


async def embed(request):
    body, _ = await read(request)
    data = [{"index": at, "embedding": vector_of(text)} for at, text in enumerate(body["input"])]
    return web.Response(body=orjson.dumps({"data": data}))


async def report(request):
    return web.json_response({"calls": calls, "leaked": sorted(leaked)})


if __name__ == "__main__":
    app = web.Application()
    app.add_routes(
        [web.post("/v1/chat/completions", complete), web.post("/v1/embeddings", embed), web.get("/report", report)]
    )
    web.run_app(
        app, host="127.0.0.1", port=int(sys.argv[1]), access_log=None, backlog=4096, loop=uvloop.new_event_loop()
    )
