"""A Faust app on Faust's own transport, which copies TOPIC to TOPIC.out. Run it with SERVERS and TOPIC.

Three values get special treatment: `raises`, `slow` and `too large`.
"""

import asyncio
import sys

import faust

servers, topic = sys.argv[1:]
app = faust.App(
    topic,
    broker=f"kafka://{servers}",
    value_serializer="raw",
    broker_commit_interval=0.2,
    topic_allow_declare=False,
    topic_disable_leader=True,
    web_enabled=False,
)
copies = app.topic(f"{topic}.out")
has_raised = asyncio.Event()


@app.agent(app.topic(topic), concurrency=2 if topic.startswith("concurrent") else 1)
async def copy(values):
    async for value in values:
        if value == b"raises" and not has_raised.is_set():
            has_raised.set()
            raise RuntimeError("a second try would succeed")
        if value == b"slow":
            await asyncio.sleep(3600)
        if value == b"too large":
            await copies.send(value=value.ljust(10_000))
        else:
            delivery = await copies.send(value=value)
            await delivery


faust.Worker(app, loglevel="warning").execute_from_commandline()
