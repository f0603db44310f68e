"""`coatcheck reembed`"""

import json
from datetime import UTC, datetime

from coatcheck.operations.rebuild_costs import slots_in_topic
from tests.support.memory import mail
from tests.support.pipeline import unique, until


async def test_a_dry_run_counts_exactly_the_calls_that_the_rebuild_makes(memory, cli):
    await memory.fill(1100)
    await memory.put(long="The printer is jammed. " * 10_000)
    memory.embedder.calls.clear()
    unchanged = cli("reembed", "start", memory.tenant, "--dry-run").stdout
    assert unchanged == f"{memory.tenant}: 0 provider calls, to embed 0 of 1,101 documents.\n"
    estimate = cli("reembed", "start", memory.tenant, "--all", "--dry-run").stdout
    assert memory.embedder.calls == []
    watched = cli("reembed", "start", memory.tenant, "--all", "--watch").stdout
    assert watched.endswith(f"{'█' * 24}  1,101 of 1,101 documents, generation 2, up to date\n")
    calls = len(memory.embedder.calls)
    assert estimate == f"{memory.tenant}: {calls} provider calls, to embed 1,101 of 1,101 documents.\n"


async def test_status_shows_progress_and_an_estimate(memory, cli):
    await memory.fill(2)
    await memory.put(a="plain", b="plain too")
    memory.embedder.holds = lambda text: "@" in text
    await memory.set_tier("identities")
    await memory.reaches(lambda status: status.remaining == 2)
    line = cli("reembed", "status", memory.tenant).stdout
    assert line.startswith(f"{memory.tenant}  {'█' * 12}{'░' * 12}  2 of 4 documents, generation 2, about 0:0")
    [own] = [each for each in json.loads(cli("reembed", "status", "--json").stdout) if each["tenant"] == memory.tenant]
    assert {"documents": 4, "remaining": 2, "failed": 0, "rebuilding": True}.items() <= own.items()


async def test_what_failed_is_replayed_and_a_second_replay_costs_nothing(memory, cli, store, wire):
    await memory.fill(4)
    memory.embedder.rejects = lambda text: text == mail(3)
    await memory.set_tier("identities")
    watched = cli("reembed", "status", memory.tenant, "--watch")
    assert (watched.returncode, "1 failed with not_this" in watched.stdout) == (1, True)

    memory.embedder.rejects = lambda text: False
    memory.embedder.calls.clear()
    replay = "reembed", "replay", "--tenant", memory.tenant
    assert "1 provider calls, to embed 1 of 1 documents" in cli(*replay, "--failed", "--dry-run").stdout
    assert "replayed 1 documents" in cli(*replay, "--failed", "--actor", "maren").stdout
    await memory.rebuilt()
    assert "replayed 4 documents" in cli(*replay, "--since", "1h").stdout

    async def announced_again():
        events = await memory.events(wire, {"type": "complete", "generation": 2})
        return sum(event["type"] == "put" and event["generation"] == 2 for event in events) == 8

    await until(announced_again)
    assert memory.embedder.calls == [[mail(3)]]
    assert await memory.search() == ({"d0", "d1", "d2", "d3"}, False)
    replays = [
        event for event in await store.pending.recent_changes(memory.tenant) if event.event == "rebuild_replayed"
    ]
    assert (len(replays), replays[-1].actor, replays[-1].details) == (2, "maren", {"documents": 1})


async def test_jobs_are_chosen_by_tenant_time_and_offset(memory, stack, wire, cli):
    await memory.fill(2)
    await memory.answer("delete", document="d0")
    between = datetime.now(UTC)
    await memory.set_tier("identities")
    await memory.rebuilt()
    _, second = [record for record in await wire.records("ai.reembed") if record.key == memory.tenant.encode()]

    async def chosen(tenant=memory.tenant, since=None, until=None, offsets=None):
        return len((await slots_in_topic(stack.settings.kafka, tenant, since, until, offsets)).get(memory.tenant, []))

    assert [await chosen(), await chosen(None), await chosen("another")] == [2, 2, 0]
    assert [await chosen(since=between), await chosen(until=between)] == [1, 2]
    assert await chosen(offsets={second.partition: second.offset + 1}) == 0
    replayed = cli("reembed", "replay", "--offset", f"{second.partition}:{second.offset}").stdout
    assert f"{memory.tenant}: replayed 1 documents.\n" in replayed


async def test_a_tenant_that_cannot_be_read_does_not_stop_a_replay_for_the_others(memory, store, cli):
    await memory.change(embedding_provider="dead")
    await memory.ask("put", document="a", text="plain")
    await store.tenants.create(damaged := unique("a"), actor="test")
    await store.redis.hset(f"coatcheck:{damaged}:tenant", "policy", "damaged")
    await store.redis.hset(f"coatcheck:{damaged}:failed", "0" * 32, "policy_unreadable")
    result = cli("reembed", "replay", "--failed", "--dry-run")
    await store.eraser.erase_tenant(damaged, actor="test", reason=None)
    assert f"{memory.tenant}: 1 provider calls" in result.stdout
    assert (result.returncode, f"{damaged}: the tenant's policy cannot be read" in result.stderr) == (1, True)
