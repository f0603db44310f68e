"""Requests of Kafka's protocol that aiokafka lacks, written with its types."""

from io import BytesIO
from typing import Any

from aiokafka.protocol.api import RequestStruct, Response
from aiokafka.protocol.metadata import MetadataRequest_v4
from aiokafka.protocol.types import (
    AbstractType,
    Array,
    Boolean,
    CompactArray,
    CompactString,
    Int8,
    Int16,
    Int32,
    Schema,
    String,
    TaggedFields,
)

from coatcheck.kafka.internals import CustomRequest

_TEXT, _COMPACT_TEXT, _TAGS = String("utf-8"), CompactString("utf-8"), ("tags", TaggedFields)
_BROKER = ("node_id", Int32), ("host", _COMPACT_TEXT), ("port", Int32), ("rack", _COMPACT_TEXT)
_NO_ID = bytes(16)
_BROKER_ENDPOINTS, _TOPIC, _SET = 1, 2, 0


class _Uuid(AbstractType):  # type: ignore[misc]
    @classmethod
    def encode(cls, value: bytes) -> bytes:
        return value

    @classmethod
    def decode(cls, data: BytesIO) -> bytes:
        return data.read(16)


def _version(key: int, version: int, request: Schema, response: Schema) -> Any:
    numbers = {"API_KEY": key, "API_VERSION": version}
    answer = type("Response", (Response,), numbers | {"SCHEMA": response})
    fields = {"SCHEMA": request, "RESPONSE_TYPE": answer, "FLEXIBLE_VERSION": "tags" in request.names}
    return type("Request", (RequestStruct,), numbers | fields)


_PARTITIONS = CompactArray(
    ("error_code", Int16),
    ("partition", Int32),
    ("leader", Int32),
    ("leader_epoch", Int32),
    ("replicas", CompactArray(Int32)),
    ("isr", CompactArray(Int32)),
    ("offline_replicas", CompactArray(Int32)),
    _TAGS,
)
_TOPICS = CompactArray(
    ("error_code", Int16),
    ("topic", _COMPACT_TEXT),
    ("id", _Uuid),
    ("is_internal", Boolean),
    ("partitions", _PARTITIONS),
    ("topic_operations", Int32),
    _TAGS,
)
_METADATA_V10 = _version(
    3,
    10,
    Schema(
        ("topics", CompactArray(("id", _Uuid), ("topic", _COMPACT_TEXT), _TAGS)),
        ("allow_auto_topic_creation", Boolean),
        ("include_cluster_operations", Boolean),
        ("include_topic_operations", Boolean),
        _TAGS,
    ),
    Schema(
        ("throttle_time_ms", Int32),
        ("brokers", CompactArray(*_BROKER, _TAGS)),
        ("cluster_id", _COMPACT_TEXT),
        ("controller_id", Int32),
        ("topics", _TOPICS),
        ("cluster_operations", Int32),
        _TAGS,
    ),
)
_DESCRIBE_CLUSTER_V2 = _version(
    60,
    2,
    Schema(("include_cluster_operations", Boolean), ("endpoint_type", Int8), ("include_fenced", Boolean), _TAGS),
    Schema(
        ("throttle_time_ms", Int32),
        ("error_code", Int16),
        ("error_message", _COMPACT_TEXT),
        ("endpoint_type", Int8),
        ("cluster_id", _COMPACT_TEXT),
        ("controller_id", Int32),
        ("brokers", CompactArray(*_BROKER, ("is_fenced", Boolean), _TAGS)),
        ("cluster_operations", Int32),
        _TAGS,
    ),
)
_RESOURCE = ("resource_type", Int8), ("resource_name", _TEXT)
_INCREMENTAL_ALTER_CONFIGS_V0 = _version(
    44,
    0,
    Schema(
        ("resources", Array(*_RESOURCE, ("configs", Array(("name", _TEXT), ("operation", Int8), ("value", _TEXT))))),
        ("validate_only", Boolean),
    ),
    Schema(
        ("throttle_time_ms", Int32),
        ("resources", Array(("error_code", Int16), ("error_message", _TEXT), *_RESOURCE)),
    ),
)


class TopicsRequest(CustomRequest, versions=(MetadataRequest_v4, _METADATA_V10)):
    """Metadata, with each topic's id where the broker has one. It never creates a topic. `None` asks for all."""

    def __init__(self, topics: list[str] | None) -> None:
        self._topics = topics

    def build(self, version: Any) -> Any:
        if version is MetadataRequest_v4:
            return version(self._topics, False)
        topics: Any = None if self._topics is None else [(_NO_ID, topic, {}) for topic in self._topics]
        return version(topics, False, False, False, {})


class AllBrokersRequest(CustomRequest, versions=(_DESCRIBE_CLUSTER_V2,)):
    """Every registered broker, also those that are down. Kafka answers it from 4.0 on."""

    def build(self, version: Any) -> Any:
        return version(False, _BROKER_ENDPOINTS, True, {})


class SetTopicConfigRequest(CustomRequest, versions=(_INCREMENTAL_ALTER_CONFIGS_V0,)):
    """Sets some of a topic's settings. aiokafka's own request would replace them all."""

    def __init__(self, topic: str, config: dict[str, str]) -> None:
        self._resource = _TOPIC, topic, [(name, _SET, value) for name, value in config.items()]

    def build(self, version: Any) -> Any:
        return version([self._resource], False)
