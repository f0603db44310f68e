"""One campaign, from starting the servers to the report."""

import asyncio
import os
import sys
import time
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import aiohttp
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError

from coatcheck import Client, CoatcheckError
from coatcheck.client.tiers import change_tier
from coatcheck.kafka.connection import connected
from coatcheck.kafka.consuming.reader import history, reading
from coatcheck.kafka.producing.outbox import Outbox
from coatcheck.local.ports import free_port, is_free
from coatcheck.local.process import Child
from coatcheck.memory.store import IndexedStore
from coatcheck.shield.policy.changes import Change
from tests.faults.campaign.faults import FAULTS, STAGES
from tests.faults.campaign.load import Load
from tests.faults.campaign.provider import PLANTED
from tests.faults.campaign.site import Site
from tests.faults.campaign.verdicts import Judge
from tests.support.pipeline import Workers, run_cli, until

_MUST_HOLD_NO_VALUE = (
    *("ai.requests.masked", "ai.requests.parked", "ai.replies.masked"),
    *("ai.dead-letters", "ai.audit", "ai.erasures", "ai.vectors"),
)
_TOP_TIER = "identities_and_values"


@dataclass
class Report:
    tally: dict
    leaks: list
    crashes: list
    wrong_in_index: list
    documents: int
    examples: list

    @property
    def holds(self):
        repeats_are_rare = 1000 * self.tally["repeated otherwise"] < self.tally["provider calls"]
        failures = self.tally["lost"], self.tally["wrong"], self.leaks, self.crashes, self.wrong_in_index
        return repeats_are_rare and not any(failures)


class Run:
    def __init__(self, site, store, outbox, load):
        self.site, self.store, self.outbox, self.load = site, store, outbox, load
        self.judge = Judge()
        self.started = []
        self.workers = {stage: self.start_worker(stage) for stage in STAGES}
        self._hidden_terms = []

    def start_worker(self, stage):
        self.started.append(Workers(self.site).start([stage]))
        return self.started[-1]

    def stop(self):
        for worker in self.started:
            worker.child.kill()

    async def hide(self, term):
        self._hidden_terms.append(term)
        for tenant in self.load.tenants:
            await self.store.editor.apply(tenant, Change(hidden_terms=[term]), actor="campaign")

    async def lower_tier(self, tenant):
        """Only once no request is under way whose address must be masked."""
        self.load.on_a_lower_tier.add(tenant)
        earlier = [case for case in self.load.unsettled if case.tenant == tenant]
        await until(lambda: all(case.is_settled or case.events for case in earlier), timeout=120)
        await self._set_tier(tenant, "identities")

    async def raise_tier(self, tenant, after):
        await asyncio.sleep(after)
        await self._set_tier(tenant, _TOP_TIER)
        self.load.on_a_lower_tier.remove(tenant)

    async def _set_tier(self, tenant, tier):
        deadline = time.monotonic() + 180
        while True:
            try:
                return await change_tier(self.site.settings.kafka, tenant, tier, actor="campaign", reason=None)
            except CoatcheckError:
                if time.monotonic() > deadline:
                    raise
                await asyncio.sleep(1)

    async def follow_the_runbook(self):
        """Makes the lost changes of each tenant that is held back again, confirms it, and replays."""
        for tenant in (await self.store.guard.compare()).held:
            change = Change(hidden_terms=self._hidden_terms)
            await self.store.editor.apply(tenant, change, actor="campaign", tier=_TOP_TIER)
            await self.store.editor.confirm(tenant, actor="campaign")
        await asyncio.sleep(1)
        for reason in ("policy_outdated", "store_unavailable") if any(c.responses for c in self.load.unsettled) else ():
            done = await asyncio.to_thread(run_cli, self.site.env, "dead-letters", "replay", "--reason", reason)
            assert done.returncode == 0, done.stderr

    async def in_sync(self):
        async def is_in_sync():
            with suppress(KafkaError, CoatcheckError):
                async with connected(AIOKafkaAdminClient, self.site.settings.kafka) as admin:
                    topics = await admin.describe_topics()
                return all(len(each["isr"]) == 3 for topic in topics for each in topic["partitions"])

        await until(is_in_sync, timeout=120)

    async def recovered(self):
        """Seconds until every tenant has had a new request served, and every worker is ready."""
        start = time.monotonic()
        probes = [self.load.send("echo", tenant) for tenant in self.load.tenants]
        await until(lambda: all(case.responses for case in probes), timeout=180)
        await until(lambda: all(worker.is_ready() or not worker.child.running for worker in self.workers.values()), 60)
        return time.monotonic() - start

    async def go_through(self, fault):
        """Causes the fault while a tenant's tier is being raised. Returns the time to recover, and the longest wait."""
        await self.lower_tier(tenant := self.load.random.choice(self.load.tenants))
        first = len(self.load.cases)
        await asyncio.gather(fault(self), self.raise_tier(tenant, after=self.load.random.uniform(0, 3)))
        recovery = await self.recovered()
        if any(case.responses for case in self.load.unsettled):
            await self.follow_the_runbook()
        quick = [case for case in self.load.cases[first:] if case.model == "echo" and case.responses]
        return recovery, max(case.responses[0]["at"] - case.sent_at for case in quick)

    async def wrong_in_index(self):
        """Each tenant must have exactly the documents last put, each with the vector of today's masking."""
        wrong = []
        for tenant in self.load.tenants:

            async def is_built(tenant=tenant):
                return not (await self.store.rebuilds.status(tenant)).rebuilding

            with suppress(AssertionError):
                await until(is_built, timeout=20)
            last = [case for (owner, _), case in self.load.documents.items() if owner == tenant]
            wanted = {case.document: case.text for case in last if case.manner == "put"}
            async with Client(tenant, settings=self.site.settings) as client:
                asked = [client.request("memory.search", {"query": text, "limit": 100}) for text in wanted.values()]
                for document, answer in zip(wanted, await asyncio.gather(*asked), strict=True):
                    results = answer.body["results"] if answer.body else []
                    if not results or (results[0]["document"], results[0]["text"]) != (document, wanted[document]):
                        wrong.append(f"{tenant}/{document} is missing")
                    elif results[0]["score"] < 0.99:
                        wrong.append(f"{tenant}/{document} has another text's vector")
            if (await self.store.rebuilds.status(tenant)).documents != len(wanted):
                wrong.append(f"{tenant}: the number of documents")
        return wrong


async def campaign(directory, site, *, requests, rate, seed, faults=None, settings=None, say=lambda line: None):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    settings = {
        **{f"PROVIDERS__{name}__URL": f"{url}/v1" for name in ("DEFAULT", "HASTY")},
        **{"PROVIDERS__HASTY__TIMEOUT": "1", "PROVIDERS__HASTY__RETRIES": "1", "LOG_LEVEL": "DEBUG"},
        **(settings or {}),
    }
    faults = {name: fault for name, fault in FAULTS[site].items() if name in (faults or [name])}
    async with AsyncExitStack() as running:
        site = await running.enter_async_context(Site.open(directory, settings, is_replicated=site == "replicated"))
        command = [sys.executable, "-m", "tests.faults.campaign.provider", str(port)]
        paths = [str(Path(__file__).parents[3]), *filter(None, [os.environ.get("PYTHONPATH")])]
        environ = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
        provider = Child("The provider", command, site.directory.logs / "provider.log", environ=environ)
        running.callback(provider.kill)
        store = await running.enter_async_context(IndexedStore.open(site.settings))
        outbox = await running.enter_async_context(Outbox.open(site.settings.kafka))
        load = Load(seed, [f"tenant-{number}" for number in range(16)], outbox)
        for tenant in load.tenants:
            await store.tenants.create(tenant, actor="campaign")
        run = Run(site, store, outbox, load)
        running.callback(run.stop)
        consumer = await running.enter_async_context(reading(site.settings.kafka, "ai.responses"))
        await until(lambda: not is_free(port))

        crashes = []
        async with asyncio.TaskGroup() as tasks:
            listening = tasks.create_task(load.keep_listening(consumer))
            await run.recovered()
            sending = tasks.create_task(load.keep_sending(rate))
            for name in load.random.sample(list(faults), len(faults)):
                await asyncio.sleep(load.random.uniform(0.5, 2))
                recovery, longest_wait = await run.go_through(faults[name])
                say(f"{name}: recovered in {recovery:.1f} s; the longest wait was {longest_wait:.1f} s")
                for stage, worker in run.workers.items():
                    if not worker.child.running:
                        crashes.append(f"{stage} after {name}")
                        worker.launch()
            aborted = sum(case.manner == "aborted" for case in load.cases)
            await until(lambda: len(load.cases) - aborted >= requests, timeout=requests / rate + 60)
            sending.cancel()
            with suppress(AssertionError):
                await until(lambda: not load.unsettled, timeout=120)
            listening.cancel()

        wrong_in_index = await run.wrong_in_index()
        async with aiohttp.ClientSession() as session, session.get(f"{url}/report") as response:
            seen = await response.json()
        leaks = [f"the provider, in case {case}" for case in seen["leaked"]] + await _leaks_on_the_side(site)
        documents = sum(case.manner == "put" for case in load.documents.values())
        failed = [c for c in load.cases if c.manner != "aborted" and run.judge.verdict(c) in ("lost", "wrong")]
        return Report(run.judge.tally(load.cases, seen["calls"]), leaks, crashes, wrong_in_index, documents, failed[:5])


async def _leaks_on_the_side(site):
    leaks = []
    for topic in _MUST_HOLD_NO_VALUE:
        async for record in history(site.settings.kafka, topic):
            if PLANTED.search(record.value or b""):
                leaks.append(f"{topic}:{record.partition}:{record.offset}")
    files = [*site.directory.logs.glob("*"), *(f for each in site.redis_servers for f in each.directory.rglob("*"))]
    return leaks + [file.name for file in files if file.is_file() and PLANTED.search(file.read_bytes())]
