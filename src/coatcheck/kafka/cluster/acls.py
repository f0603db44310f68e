"""Kafka's access rules, from the readers and writers in `topics/topics.toml`."""

from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import NamedTuple

from aiokafka import AIOKafkaClient
from aiokafka.errors import SecurityDisabled, for_code
from aiokafka.protocol.admin import CreateAclsRequest

from coatcheck.errors import CoatcheckError
from coatcheck.kafka.cluster.topic_specs import topic_specs
from coatcheck.kafka.connection import connected
from coatcheck.messages.topics import REQUESTS, RESPONSES, group_of
from coatcheck.settings import KafkaSettings

_OUTSIDERS = ("service", "upstream", "admin", "operator")
_LITERAL, _PREFIXED, _ALLOW = 3, 4, 3


class Resource(IntEnum):
    TOPIC = 2
    GROUP = 3


class Operation(IntEnum):
    READ = 3
    WRITE = 4
    DESCRIBE = 8
    DESCRIBE_CONFIGS = 10


class Grant(NamedTuple):
    account: str
    operation: Operation
    resource: Resource
    name: str
    """Ends in `*` to stand for all names that start like it."""


def grants(reply_topics: Iterable[str] = ()) -> Iterator[Grant]:
    """A reply topic `ai.responses.NAME` has an account of its own, `service-NAME`, which reads no other replies."""
    specs = topic_specs()
    for topic, spec in specs.items():
        yield from (Grant(account, Operation.READ, Resource.TOPIC, topic) for account in spec.readers)
        yield from _writing(spec.writers, topic)
    yield from _writing(specs[RESPONSES].writers, f"{RESPONSES}.*")
    for account in sorted({account for spec in specs.values() for account in spec.readers}):
        yield Grant(account, Operation.READ, Resource.GROUP, f"{group_of(account)}{'.' * (account in _OUTSIDERS)}*")
    for topic in reply_topics:
        account = f"service-{topic.removeprefix(f'{RESPONSES}.')}"
        yield from _writing([account], REQUESTS)
        yield Grant(account, Operation.READ, Resource.TOPIC, topic)
        yield Grant(account, Operation.READ, Resource.GROUP, f"{group_of(account)}.*")
    yield Grant("operator", Operation.DESCRIBE, Resource.TOPIC, "ai.*")
    yield Grant("operator", Operation.DESCRIBE_CONFIGS, Resource.TOPIC, "ai.*")
    yield Grant("operator", Operation.DESCRIBE, Resource.GROUP, group_of("*"))


def _writing(accounts: Iterable[str], topic: str) -> Iterator[Grant]:
    """A writer looks up the topic's size limit before it sends a large message."""
    for account in accounts:
        yield Grant(account, Operation.WRITE, Resource.TOPIC, topic)
        yield Grant(account, Operation.DESCRIBE_CONFIGS, Resource.TOPIC, topic)


async def apply_acls(settings: KafkaSettings, principal_prefix: str, reply_topics: Iterable[str] = ()) -> list[Grant]:
    """Adds the rules, and takes none away."""
    if ":" not in principal_prefix:
        raise CoatcheckError("--principal-prefix should start with a type, as in User:coatcheck-")
    wanted = list(grants(reply_topics))
    async with connected(AIOKafkaClient, settings) as client:
        for account, operation, resource, name in wanted:
            pattern = _PREFIXED if name.endswith("*") else _LITERAL
            principal = f"{principal_prefix}{account}"
            request = CreateAclsRequest(resource, name.removesuffix("*"), pattern, principal, "*", operation, _ALLOW)
            [(code, _)] = (await client.send(client.get_random_node(), request)).creation_responses
            if code == SecurityDisabled.errno:
                raise CoatcheckError("Kafka keeps no access rules: set authorizer.class.name on its nodes")
            if code:
                raise CoatcheckError(f"Kafka refused an access rule for {principal}: {for_code(code).__name__}")
    return wanted
