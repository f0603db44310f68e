"""Workers that die in the middle of a rebuild."""

import asyncio

from tests.faults.test_workers import with_sabotage
from tests.support.memory import mail
from tests.support.pipeline import until

DOCUMENTS = 1200
DYING_IN_THE_FAN_OUT = """
import os, signal
from coatcheck.memory import fan_out
send_jobs, pages = fan_out.send_jobs, []
async def dying(outbox, status, slots):
    pages.append(slots)
    await send_jobs(outbox, status, slots if len(pages) == 1 else slots[:100])
    if len(pages) == 2:
        os.kill(os.getpid(), signal.SIGKILL)
fan_out.send_jobs = dying
"""


async def assert_whole_and_fresh(memory):
    await memory.rebuilt()
    assert await memory.vector_sets() == {2: DOCUMENTS}
    assert set(memory.embedder.texts) - {"anything"} == set(map(mail, range(DOCUMENTS)))
    numbers = range(0, DOCUMENTS, 7)
    assert await asyncio.gather(*(memory.exact(mail(n)) for n in numbers)) == [[f"d{n}"] for n in numbers]


async def test_kill_9_during_a_fan_out_loses_no_document(memory, store, workers, tmp_path):
    await memory.fill(DOCUMENTS)
    for name in await store.rebuilds.due():  # what other tests left would use up the two pages
        await store.redis.srem("coatcheck:rebuilding", name)
    workers.shield.stop()
    workers.shield = workers.start(["control"], **with_sabotage(tmp_path, DYING_IN_THE_FAN_OUT))
    change = asyncio.create_task(memory.set_tier("identities"))
    await until(lambda: not workers.shield.child.running)
    assert 0 < (await memory.status()).run.listed < DOCUMENTS
    workers.ensure()
    await change
    await assert_whole_and_fresh(memory)
    assert [event.event for event in await store.pending.recent_changes(memory.tenant)].count("tier_changed") == 1


async def test_kill_9_during_a_rebuild_loses_no_document_and_shows_no_old_vector(memory, workers):
    await memory.fill(DOCUMENTS)
    embedder = memory.embedder
    embedder.holds = lambda text: "@" in text and len(embedder.calls) > 6
    await memory.set_tier("identities")
    await until(lambda: len(embedder.calls) > 6)
    await memory.reaches(lambda status: status.remaining < DOCUMENTS)
    found, rebuilding = await memory.search()
    assert found and rebuilding
    assert {mail(id[1:]) for id in found} <= set(embedder.texts)

    workers.shield.child.kill()
    workers.provider.child.kill()
    embedder.release()
    workers.ensure()
    await assert_whole_and_fresh(memory)


async def test_documents_that_failed_are_tried_again_unasked(memory, workers):
    await memory.fill(3)
    memory.embedder.rejects, memory.embedder.status = bool, 404
    await memory.set_tier("identities")
    await memory.reaches(lambda status: status.only_failures_remain)
    memory.embedder.rejects = lambda text: False
    workers.shield.stop()
    workers.shield = workers.start(["control", "reembed", "unmask"], COATCHECK_REEMBED_RETRY_AFTER="0.5")
    try:
        await memory.rebuilt()
    finally:
        workers.shield.stop()
    assert await memory.vector_sets() == {2: 3}
