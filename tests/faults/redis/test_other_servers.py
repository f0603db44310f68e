"""Valkey and Redis 7, which have no vector sets."""

import pytest

from coatcheck.local.servers import Redis
from scripts.programs import servers_without_vector_sets
from tests.support.pipeline import run_cli, said, unique


class OtherServer(Redis):
    program = None

    def _prepare(self):
        return [self.program, *super()._prepare()[1:]]


@pytest.mark.parametrize("kind", ["Valkey", "Redis 7"])
async def test_chat_and_erasure_work_and_memory_is_refused_by_name(stack, wire, workers, model, tmp_path, kind):
    server = OtherServer(tmp_path)
    server.program = servers_without_vector_sets()[kind]
    env, name = stack.env | {"COATCHECK_REDIS__URL": server.url}, unique("t")
    workers.shield.stop()
    with server:
        assert run_cli(env, "tenant", "create", name).returncode == 0
        workers.shield = workers.start(["mask", "unmask", "control"], **env)
        try:
            put = await wire.ask(name, {"document": "d", "text": "The printer is jammed"}, api="memory.put")
            assert (put["status"], put["error"]["code"]) == (501, "memory_unavailable")
            assert run_cli(env, "tenant", "set-tier", name, "identities").returncode == 0
            assert said(await wire.ask(name, model.chat("Ilka Brandvold"))) == "Ilka Brandvold"
            assert "Ilka" not in model.calls[0].text
            assert run_cli(env, "erase", name, "--value", "Ilka Brandvold").stdout.startswith("Erased handles: 1;")
            assert run_cli(env, "erase", name, "--everything", "--yes").returncode == 0
        finally:
            workers.shield.stop()
