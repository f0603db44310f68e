"""These tests swap, restore and damage Redis, so they have a stack of their own."""

import pytest

from coatcheck.local.stack import LocalStack
from tests.support.pipeline import Workers


@pytest.fixture(scope="package")
def stack(tmp_path_factory, provider):
    extra = {"COATCHECK_LOG_LEVEL": "DEBUG", "COATCHECK_KAFKA__SESSION_TIMEOUT": "4", "COATCHECK_SHUTDOWN_GRACE": "3"}
    directory = tmp_path_factory.mktemp("redis-faults")
    with LocalStack(directory, provider_url=provider.url, workers=False, extra_env=extra) as local:
        yield local


@pytest.fixture(scope="package")
def all_workers(stack):
    workers = Workers(stack)
    yield workers
    workers.stop()
