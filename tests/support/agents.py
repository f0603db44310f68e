"""Running one agent in the test's own process, on records that the test hands it."""

import asyncio
import json

from coatcheck.engine.backlog import Record
from coatcheck.engine.chunk import Chunk
from coatcheck.engine.progress.notes import Note
from coatcheck.engine.progress.partition import Progress


class Sent:
    """Takes the outbox's place, and keeps what an agent sends."""

    def __init__(self):
        self.messages = []

    def send(self, topic, message):
        self.messages.append((topic, message))
        (delivery := asyncio.get_running_loop().create_future()).set_result({})
        return delivery

    async def missing(self, topics):
        return topics

    def to(self, topic):
        return [json.loads(message.value) for each, message in self.messages if each == topic]


def record_of(topic, value, offset=0):
    value = value if isinstance(value, bytes) else json.dumps(value).encode()
    return Record(topic, 0, offset, 1, None, value, (), Progress(0, Note()), 0)


async def run_agent(app, *values):
    """Returns what it sent for one chunk, the records that it detached included."""
    sent = Sent()
    chunk = Chunk([record_of(app.stage.topic, value, offset) for offset, value in enumerate(values)], sent)
    await app.run_agent_on(chunk)
    for record, work in chunk.detached.items():
        await (work or app.run_agent_on)(Chunk([record], sent, is_alone=True))
    return sent
