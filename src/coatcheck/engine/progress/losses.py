"""Saying that records are gone for good: in the log, in a metric, and in the commit's note for `coatcheck status`."""

import logging

from aiokafka import TopicPartition

from coatcheck import metrics
from coatcheck.engine.progress.partition import Progress

log = logging.getLogger(__name__)


def announce_removal(stage: str, partition: TopicPartition, progress: Progress, records: int) -> None:
    progress.losses = progress.losses.plus(records=records)
    metrics.LOST_RECORDS.labels(stage).inc(records)
    log.error("Kafka removed records before they were read", extra=partition._asdict() | {"records": records})


def announce_rewind(stage: str, partition: TopicPartition, progress: Progress) -> None:
    progress.losses = progress.losses.plus(rewound=True)
    # Nobody knows how many unread records went with the old log. One is enough to raise the alert.
    metrics.LOST_RECORDS.labels(stage).inc()
    log.error(
        "the partition was made anew or lost its last records; any that were unread are gone", extra=partition._asdict()
    )
