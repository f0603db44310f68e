"""How well the memory index finds a document under each tier, and when it is left stale.

Each row of the JSON Lines files is a document. A query is cut from one, and any document that holds it is a hit.
"""

import argparse
import asyncio
import base64
import json
import random
import re
import tempfile
import urllib.request
from collections import Counter
from pathlib import Path
from statistics import mean
from typing import NamedTuple

from coatcheck import Client
from coatcheck.batching import batched
from coatcheck.client.tiers import change_tier
from coatcheck.detect.detector import scan
from coatcheck.detect.findings import Category, Tier
from coatcheck.local.ports import LOOPBACK, free_port, is_free
from coatcheck.local.process import Child
from coatcheck.local.stack import TENANT, LocalStack
from coatcheck.memory.embedding import task_for
from coatcheck.memory.messages import passage_spans
from coatcheck.memory.store import IndexedStore
from coatcheck.shield.policy.changes import Change, PersonEntry

PASSAGE_WORDS = 8
WORDS_AROUND = 3
LIMIT = 10
KINDS = {"all": {"passage", "name", "value"}, "name": {"name"}, "value": {"value"}}


class Query(NamedTuple):
    kind: str
    text: str
    hits: frozenset[str]


def queries_from(documents):
    """From each document: a random run of words; and one name and one other value, with the words around them."""
    pick = random.Random(1)
    flat = {id: " ".join(text.split()) for id, text in documents.items()}
    for text in documents.values():
        cuts = {}
        if len(words := text.split()) >= PASSAGE_WORDS:
            start = pick.randrange(len(words) - PASSAGE_WORDS + 1)
            cuts["passage"] = " ".join(words[start : start + PASSAGE_WORDS])
        findings = [finding for finding in scan(text) if finding.category is not Category.SECRET]
        for start, end, category, _ in pick.sample(findings, len(findings)):
            before = re.search(rf"(\S+\s+){{0,{WORDS_AROUND}}}\S*\Z", text[:start])[0]
            after = re.match(rf"\S*(\s+\S+){{0,{WORDS_AROUND}}}", text[end:])[0]
            cuts["name" if category is Category.PERSON else "value"] = before + text[start:end] + after
        for kind, cut in cuts.items():
            wanted = " ".join(cut.split())
            yield Query(kind, cut, frozenset(id for id in flat if wanted in flat[id]))


def directory_from(documents):
    """Every second address, so that `identities` masks more than `off`."""
    addresses = {
        text[start:end].lower()
        for text in documents.values()
        for start, end, category, _ in scan(text)
        if category is Category.EMAIL
    }
    return [PersonEntry(id=number, emails=[address]) for number, address in enumerate(sorted(addresses)[::2])]


async def ask_each(client, api, bodies):
    responses = []
    for some in batched(bodies, 50):
        responses += await asyncio.gather(*(client.request(api, body) for body in some))
    assert not (errors := Counter(each.error.code for each in responses if each.error)), errors
    return [response.body for response in responses]


def vectors_of(reply):
    return [base64.b64decode(item["embedding"]) for item in reply["data"]]


def ranked(answer):
    return [result["document"] for result in answer["results"]]


async def unmasked_rankings(store, url, documents, queries):
    """The baseline: the same model and chunks without coatcheck, and an exact search."""

    def embed(text):
        with urllib.request.urlopen(f"{url}/embeddings", json.dumps({"input": [text]}).encode()) as reply:
            return vectors_of(json.load(reply))[0]

    command = store.redis.execute_command
    for id, text in documents.items():
        for start, end in passage_spans(text):
            await command("VADD", "unmasked", "FP32", embed(text[start:end]), f"{id} {start}", "NOQUANT")
    near = [await command("VSIM", "unmasked", "FP32", embed(query.text), "COUNT", 100, "TRUTH") for query in queries]
    return [list(dict.fromkeys(chunk.split()[0].decode() for chunk in chunks))[:LIMIT] for chunks in near]


def report(index, asked, queries, rankings):
    ranks = [
        next((rank for rank, id in enumerate(ranking, 1) if id in query.hits), float("inf"))
        for query, ranking in zip(queries, rankings, strict=True)
    ]
    cells = []
    for kinds in KINDS.values():
        own = [rank for query, rank in zip(queries, ranks, strict=True) if query.kind in kinds]
        scores = [(rank == 1, rank <= LIMIT, 1 / rank) for rank in own]
        cells.append(" / ".join(f"{mean(column):.2f}" for column in zip(*scores, strict=True)) or "-")
    print(f"| {index} | {asked} | {' | '.join(cells)} |", flush=True)


async def measure(settings, url, documents):
    queries, people = list(queries_from(documents)), directory_from(documents)
    print(f"{len(documents)} documents, {len(people)} in the directory, {dict(Counter(q.kind for q in queries))}")
    print(f"Each cell: recall@1 / recall@{LIMIT} / MRR@{LIMIT}\n\n| Index | Queries | {' | '.join(KINDS)} |")
    async with IndexedStore.open(settings) as store, Client(TENANT, settings=settings) as client:

        async def move_to(tier):
            await change_tier(settings.kafka, TENANT, tier, actor="search_quality", reason="a measurement")
            while (status := await store.rebuilds.status(TENANT)).rebuilding:
                assert not status.failed
                await asyncio.sleep(0.2)

        report("unmasked", "unmasked", queries, await unmasked_rankings(store, url, documents, queries))
        await store.editor.apply(TENANT, Change(people=people), actor="search_quality")
        query_vectors = {}
        for tier in Tier:
            await move_to(tier)
            bodies = [{"model": "m", "input": [query.text], "encoding_format": "base64"} for query in queries]
            query_vectors[tier] = [vectors_of(each)[0] for each in await ask_each(client, "openai.embeddings", bodies)]

        await ask_each(client, "memory.put", [{"document": id, "text": text} for id, text in documents.items()])
        for tier in reversed(Tier):
            await move_to(tier)
            answers = await ask_each(client, "memory.search", [{"query": q.text, "limit": LIMIT} for q in queries])
            report(tier, tier, queries, map(ranked, answers))
            # No API searches a stale index, so these go to the store.
            tenant = await store.tenants.get(TENANT)
            task = task_for(tenant, search_limit=LIMIT)
            for other in (other for other in Tier if other is not tier):
                answers = [await store.vectors.search(tenant, task, vector) for vector in query_vectors[other]]
                report(f"{tier} (stale)", other, queries, map(ranked, answers))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="JSON Lines with a `text` in each row")
    parser.add_argument("--python", required=True, help="the interpreter that can run embedding_server.py")
    arguments = parser.parse_args()
    texts = [json.loads(line)["text"] for file in arguments.files for line in file.read_bytes().splitlines()]
    documents = {str(number): text for number, text in enumerate(texts) if text.strip()}
    port = free_port()
    url = f"http://{LOOPBACK}:{port}/v1"
    with tempfile.TemporaryDirectory() as scratch:
        command = [arguments.python, Path(__file__).with_name("embedding_server.py"), str(port)]
        server = Child("The embedding server", command, Path(scratch, "model.log"))
        try:
            server.wait_until(lambda: not is_free(port))
            with LocalStack(Path(scratch, "stack"), provider_url=url) as stack:
                asyncio.run(measure(stack.settings, url, documents))
        finally:
            server.kill()


if __name__ == "__main__":
    main()
