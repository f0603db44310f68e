"""How long a topic really keeps a record."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta

from aiokafka import AIOKafkaClient
from aiokafka.admin.config_resource import ConfigResourceType
from aiokafka.errors import KafkaError
from aiokafka.protocol.admin import DescribeConfigsRequest

from coatcheck.kafka.cluster.survey import surveying
from coatcheck.settings import KafkaSettings

_CHECK_INTERVAL = "log.retention.check.interval.ms"
_USUAL_CHECK_INTERVAL_MS = 300_000
_USUAL_DELETE_DELAY_MS = 60_000
_FOREVER_MS = 10**15


async def retention_bounds(settings: KafkaSettings) -> dict[str, timedelta | None]:
    """For each topic whose settings this account may see, reply topics included. None where there is no bound."""
    async with surveying(settings) as (client, survey):
        intervals = [await _check_interval_ms(client, node) for node in survey.live]
        interval = max(intervals, default=_USUAL_CHECK_INTERVAL_MS)
        return {name: kept_for(t.config.effective, interval) for name, t in survey.topics.items() if t.config}


def kept_for(config: Mapping[str, str | int], check_interval_ms: int = _USUAL_CHECK_INTERVAL_MS) -> timedelta | None:
    """A record waits for its segment's last one to expire, then for the broker's next check, then for the deletion."""
    if unbounded_by(config):
        return None
    delay = int(config.get("file.delete.delay.ms", _USUAL_DELETE_DELAY_MS))
    milliseconds = int(config["retention.ms"]) + int(config["segment.ms"]) + check_interval_ms + delay
    return timedelta(milliseconds=milliseconds) if milliseconds < _FOREVER_MS else None


def unbounded_by(config: Mapping[str, str | int]) -> list[str]:
    """The keys whose values let a record stay for ever."""
    is_bounded = {key: 0 <= int(config.get(key, -1)) < _FOREVER_MS for key in ("retention.ms", "segment.ms")}
    is_bounded["cleanup.policy"] = "delete" in str(config.get("cleanup.policy", "delete"))
    # With producers' timestamps, a record that is dated in the future holds back all that follow it.
    is_bounded["message.timestamp.type"] = config.get("message.timestamp.type") == "LogAppendTime"
    return [key for key in is_bounded if not is_bounded[key]]


async def _check_interval_ms(client: AIOKafkaClient, node: int) -> int:
    """Few accounts may see a broker's settings."""
    request = DescribeConfigsRequest([(ConfigResourceType.BROKER, str(node), [_CHECK_INTERVAL])])
    with suppress(KafkaError):
        [(*_, entries)] = (await client.send(node, request)).resources
        for _, value, *_ in entries:
            return int(value or _USUAL_CHECK_INTERVAL_MS)
    return _USUAL_CHECK_INTERVAL_MS
