"""The Compose file's commands, scripts and settings, as docs/deployment.md uses them."""

import subprocess
import sys

import pytest

from coatcheck.agents import STAGES
from coatcheck.local.ports import free_port
from tests.deploy.containers import compose_containers, compose_file
from tests.deploy.site import Site, with_redis_on_path

pytestmark = pytest.mark.broker


@pytest.fixture(scope="module")
def site(tmp_path_factory, provider):
    with Site(tmp_path_factory.mktemp("compose"), compose_containers(), provider.url).running(tls=False) as running:
        yield running


def test_the_first_commands_work(site, model):
    text = "Write to maren@example.org"
    site.run("operator", "tenant", "create", "acme", "--actor", "rosa")
    assert text in site.run("service", "send", "--tenant", "acme", "--model", model.name, text)
    assert "maren" not in model.calls[0].text
    assert "Problems: none" in site.run("operator")


def test_a_workers_health_check_follows_the_worker(site):
    def passes(stage, port):
        _, _, *arguments = compose_file()["services"][stage]["healthcheck"]["test"]
        arguments = [each.replace(":9464", f":{port}") for each in arguments]
        return subprocess.run([sys.executable, *arguments], capture_output=True).returncode == 0

    assert all(passes(stage, site.services[stage].port) for stage in STAGES)
    assert not passes("mask", free_port())


def test_the_health_check_of_redis_needs_the_password(site, tmp_path):
    def passes(**more):
        _, command = compose_file()["services"]["redis"]["healthcheck"]["test"]
        command = site.localized("redis", command.replace("$$", "$"), **more)
        return subprocess.run(["sh", "-c", command], env=with_redis_on_path(), capture_output=True).returncode == 0

    (tmp_path / "redis-password").write_text("hunter2")
    assert passes()
    assert not passes(**{"/run/secrets": str(tmp_path)})
