"""The requests: chats, streams and writes to the memory index, with planted values."""

import asyncio
import random
import re
import time
from dataclasses import dataclass, field

import orjson

from coatcheck.kafka.producing.outbox import Message

_LETTERS = str.maketrans("0123456789", "aeioulmnrs")
_DOCUMENTS_PER_TENANT = 40
_MIX = {
    "echo": 788,
    "echo 0.5": 100,
    "stream 0.05": 48,
    "stream 8": 2,
    "put": 35,
    "delete": 15,
    "throttle": 10,
    "garbage": 1,
    "hang 30": 1,
}


@dataclass
class Case:
    tenant: str
    text: str
    model: str
    sent_at: float
    document: str | None = None
    responses: list = field(default_factory=list)
    events: dict = field(default_factory=dict)
    """A stream's events, by attempt and number."""

    @property
    def manner(self):
        return self.model.partition(" ")[0]

    @property
    def expected(self):
        return re.sub(r"Xyl0\S+", "⟦withheld⟧", self.text)

    @property
    def is_settled(self):
        """It has a response that no replay is to follow."""
        return self.manner == "aborted" or any(not is_replayable(response) for response in self.responses)


def is_replayable(response):
    return bool(response["error"]) and response["error"]["code"] in ("store_unavailable", "policy_outdated")


class Load:
    def __init__(self, seed, tenants, outbox):
        self.random = random.Random(seed)
        self.tenants = tenants
        self.cases = []
        self.hidden_term = ""
        self.on_a_lower_tier = set()
        """Tenants whose addresses the provider may see just now."""
        self.documents = {}
        """The last write to each tenant's document."""
        self.is_paused = False
        self._outbox = outbox
        self._settled = 0

    def envelope(self, tenant, model, document=None):
        number, person = len(self.cases), self.random.randrange(10**4, 10**6)
        is_write = model in ("put", "delete")
        # A document is embedded again under every tier that its tenant goes through.
        domain = "open" if is_write or tenant in self.on_a_lower_tier else "planted"
        text = (
            f"case {number}: Ilka Zq{str(person).translate(_LETTERS)} wrote from u{person}@{domain}.example.org "
            f"about the printer{self.hidden_term}. Her password: Xyl0phone!{person}"
        )
        self.cases.append(case := Case(tenant, text, model, time.monotonic()))
        if is_write:
            case.document = document or f"d{self.random.randrange(_DOCUMENTS_PER_TENANT)}"
            self.documents[tenant, case.document] = case
            fields = {"api": f"memory.{model}", "body": {"document": case.document}}
            fields["body"] |= {"text": text} if model == "put" else {}
        else:
            body = {"model": model, "messages": [{"role": "user", "content": text}], "stream": case.manner == "stream"}
            fields = {"api": "openai.chat", "provider": "hasty" if case.manner == "hang" else "default", "body": body}
        return orjson.dumps({"id": f"r-{number}", "tenant": tenant, **fields})

    def send(self, model=None, tenant=None, document=None):
        tenant = tenant or self.random.choice(self.tenants)
        [usual] = self.random.choices(list(_MIX), list(_MIX.values()))
        self._outbox.send("ai.requests", Message(tenant.encode(), self.envelope(tenant, model or usual, document)))
        return self.cases[-1]

    async def keep_sending(self, rate):
        last = time.monotonic()
        while True:
            await asyncio.sleep(0.02)
            due = int((time.monotonic() - last) * rate)
            last += due / rate
            for _ in range(0 if self.is_paused else min(due, rate)):
                self.send()

    async def keep_listening(self, consumer):
        while True:
            for records in (await consumer.getmany(timeout_ms=1000)).values():
                for record in records:
                    message = orjson.loads(record.value) | {"at": time.monotonic()}
                    if message["id"].startswith("r-"):
                        case = self.cases[int(message["id"][2:])]
                        if "event" in message:
                            case.events.setdefault(message["attempt"], {})[message["sequence"]] = message
                        else:
                            case.responses.append(message)

    @property
    def unsettled(self):
        while self._settled < len(self.cases) and self.cases[self._settled].is_settled:
            self._settled += 1
        return [case for case in self.cases[self._settled :] if not case.is_settled]
