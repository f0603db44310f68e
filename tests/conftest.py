from functools import partial

import pytest
from hypothesis import HealthCheck, settings

from coatcheck import Client
from coatcheck.local.ports import free_port
from coatcheck.local.stack import LocalStack
from coatcheck.memory.store import IndexedStore
from tests.support.memory import Embedder, Memory
from tests.support.pipeline import Wire, Workers, run_cli, unique
from tests.support.provider import StandIn

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"stack", "own_broker"}.intersection(item.fixturenames):
            item.add_marker("broker")


@pytest.fixture(scope="session")
def provider():
    with StandIn() as stand_in:
        yield stand_in


@pytest.fixture(scope="session")
def stack(tmp_path_factory, provider):
    """Real Kafka and Redis, for the whole run."""
    extra = {
        "COATCHECK_LOG_LEVEL": "DEBUG",
        "COATCHECK_KAFKA__SESSION_TIMEOUT": "4",
        "COATCHECK_REDIS__PATIENCE": "1",
        "COATCHECK_SHUTDOWN_GRACE": "3",
        "COATCHECK_PROVIDERS__DEFAULT__RETRIES": "2",
        "COATCHECK_PROVIDERS__DEAD__URL": f"http://127.0.0.1:{free_port()}/v1",
        "COATCHECK_PROVIDERS__DEAD__RETRIES": "0",
    }
    directory = tmp_path_factory.mktemp("stack")
    with LocalStack(directory, provider_url=provider.url, workers=False, extra_env=extra) as local:
        yield local


@pytest.fixture(scope="session")
def all_workers(stack):
    workers = Workers(stack)
    yield workers
    workers.stop()


@pytest.fixture
def workers(stack, all_workers):
    """Running servers and workers, whatever an earlier test killed."""
    stack.kafka.start()
    stack.redis.start()
    all_workers.ensure()
    return all_workers


@pytest.fixture
async def store(stack):
    stack.kafka.start()
    stack.redis.start()
    async with IndexedStore.open(stack.settings) as opened:
        yield opened


@pytest.fixture
async def tenant(store):
    name = unique("t")
    await store.tenants.create(name, actor="test")
    return name


@pytest.fixture
async def wire(stack, workers):
    async with Wire.open(stack.settings.kafka) as opened:
        yield opened


@pytest.fixture
async def client(stack, workers, tenant):
    async with Client(tenant, settings=stack.settings) as opened:
        yield opened


@pytest.fixture
def model(provider):
    return provider.model()


@pytest.fixture
async def memory(stack, store, client, provider):
    made = Memory(stack.settings, store, client, Embedder())
    await made.change(embedding_model=provider.model(made.embedder).name)
    yield made
    made.embedder.release()


@pytest.fixture
def cli(stack):
    return partial(run_cli, stack.env)
