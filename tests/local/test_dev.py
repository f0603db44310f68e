import json
import os
import stat
import subprocess
import sys
import time
from contextlib import contextmanager

import aiohttp
import psutil
import pytest

from coatcheck import Client
from coatcheck.settings import load_settings

pytestmark = pytest.mark.broker

COATCHECK = [sys.executable, "-m", "coatcheck"]


def wait_for(condition, process):
    deadline = time.monotonic() + 300
    while not (result := condition()):
        assert process.poll() is None
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


@contextmanager
def dev(home, *options):
    """Runs among settings of the user's own, each of which would stop a worker that read it."""
    (home / "coatcheck.toml").write_text("not TOML")
    environ = {**os.environ, "COATCHECK_LOG_LEVEL": "loud", "MY_PROVIDER_KEY": "invented"}
    with subprocess.Popen([*COATCHECK, "dev", *options], cwd=home, env=environ) as process:
        try:
            yield process
        finally:
            process.kill()


def ready(home, process):
    file = home / ".coatcheck" / "ready.json"
    wait_for(file.exists, process)
    return json.loads(file.read_text())


def workers(process):
    children = psutil.Process(process.pid).children()
    running = (child for child in children if child.status() != psutil.STATUS_ZOMBIE)
    return {"provider" in child.cmdline(): child for child in running if "worker" in child.cmdline()}


def terminate(process):
    """Returns the processes that are left."""
    descendants = psutil.Process(process.pid).children(recursive=True)
    process.terminate()
    assert process.wait(60) == 0
    return [each for each in descendants if each.is_running()]


async def chat(env, text):
    async with Client(tenant="demo", settings=load_settings(env)) as client:
        response = await client.request("openai.chat", {"model": "m", "messages": [{"role": "user", "content": text}]})
    return response.body["choices"][0]["message"]["content"], response.anonymization.replacements


async def test_dev_serves_and_keeps_handles_across_a_restart(tmp_path):
    directory = tmp_path / ".coatcheck"
    with dev(tmp_path) as process:
        first = ready(tmp_path, process)
        reply, (replacement,) = await chat(first["env"], "Write to Ilka Brandvold.")
        assert reply == "Write to Ilka Brandvold."
        for name in ("ready.json", "env", "master.key", "admin.token"):
            assert stat.S_IMODE((directory / name).stat().st_mode) == 0o600
        async with aiohttp.ClientSession(first["admin"], headers={"Origin": first["admin"]}) as http:
            token = {"token": (directory / "admin.token").read_text()}
            assert (await http.post("/sign-in", data=token, allow_redirects=False)).status == 303

        second = subprocess.run([*COATCHECK, "dev", "--dir", directory], capture_output=True, text=True, timeout=60)
        assert second.returncode != 0
        assert "already runs" in second.stderr
        assert (directory / "ready.json").exists()

        assert terminate(process) == []
        assert not (directory / "ready.json").exists()

    with dev(tmp_path) as process:
        assert ready(tmp_path, process) == first
        reply, _ = await chat(first["env"], f"Who is {replacement.placeholder}?")
        assert reply == "Who is Ilka Brandvold?"
        assert terminate(process) == []


def test_each_worker_gets_only_its_own_keys_and_is_replaced_when_it_dies(tmp_path, unused_tcp_port):
    provider_url = f"http://127.0.0.1:{unused_tcp_port}/v1"
    with dev(tmp_path, "--provider-url", provider_url, "--provider-key-env", "MY_PROVIDER_KEY") as process:
        ready(tmp_path, process)
        shield, provider = workers(process)[False], workers(process)[True]
        keys = {"COATCHECK_MASTER_KEY", "COATCHECK_REDIS__URL", "MY_PROVIDER_KEY"}
        assert keys & set(provider.environ()) == {"MY_PROVIDER_KEY"}
        assert keys & set(shield.environ()) == {"COATCHECK_MASTER_KEY", "COATCHECK_REDIS__URL"}

        provider.kill()
        wait_for(lambda: not provider.is_running(), process)
        assert wait_for(lambda: workers(process).get(True), process).pid != provider.pid
        assert terminate(process) == []


def test_a_signal_during_start_up_leaves_no_process_and_no_stale_ready_file(tmp_path):
    directory = tmp_path / ".coatcheck"
    directory.mkdir()
    (directory / "ready.json").write_text("{}")
    with dev(tmp_path) as process:
        wait_for((directory / "kafka" / "kafka.log").exists, process)
        assert not (directory / "ready.json").exists()
        time.sleep(0.2)
        assert terminate(process) == []


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--provider-url", "localhost/v1"], "--provider-url should be"),
        (["--provider-key-env", "HOME"], "needs --provider-url"),
        (["--dir", "a-file"], "Not a directory"),
    ],
)
def test_a_wrong_option_gets_one_line(tmp_path, options, cause):
    (tmp_path / "a-file").touch()
    result = subprocess.run([*COATCHECK, "dev", *options], cwd=tmp_path, capture_output=True, text=True, timeout=60)
    (line,) = result.stderr.splitlines()
    assert result.returncode != 0
    assert cause in line
