"""Prometheus metrics. Every label is ours, or a name that the operator gave: never a request's own text.

A series that first appears at 1 shows no increase, so whoever counts starts its series at zero with `series`.
"""

from collections.abc import Iterable
from typing import TypeVar

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

disable_created_metrics()  # type: ignore[no-untyped-call]

Metric = TypeVar("Metric", Counter, Gauge)

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600)

RECORDS = Counter("coatcheck_records", "Records that a stage has finished.", ["stage"])
STAGE_SECONDS = Histogram(
    "coatcheck_stage_seconds", "From fetching a chunk to delivering its output.", ["stage"], buckets=_SECONDS
)
STAGE_READY = Gauge("coatcheck_stage_ready", "Whether a stage has joined its consumer group.", ["stage"])
LAG = Gauge("coatcheck_consumer_lag", "Records that are not finished, in this worker's partitions.", ["stage", "topic"])
KAFKA_SILENCE = Gauge("coatcheck_kafka_silence_seconds", "Time since Kafka last answered a probe.", ["stage"])
LOST_RECORDS = Counter("coatcheck_lost_records", "Records that Kafka removed before they were read.", ["stage"])
DEAD_LETTERS = Counter("coatcheck_dead_letters", "Records that were refused.", ["stage", "fault", "reason"])

MASKED = Counter("coatcheck_masked_requests", "Requests that were masked.", ["tier"])
FINDINGS = Counter("coatcheck_findings", "Values that were masked.", ["category"])
COLLISIONS = Counter("coatcheck_handle_collisions", "Handles that were passed over as taken or erased.")
UNRESOLVED = Counter("coatcheck_unresolved_handles", "Handles in replies that could not be restored.")
VOCABULARY_FALLBACKS = Counter("coatcheck_vocabulary_fallbacks", "Loads of a tenant whose vocabulary was unreadable.")
WITHOUT_VOCABULARY = Gauge("coatcheck_tenants_without_vocabulary", "Tenants in memory whose vocabulary is unreadable.")
HELD_BACK = Gauge("coatcheck_tenants_held_back", "Tenants that are not served, as Redis has an older copy of them.")
TENANT_EVICTIONS = Counter("coatcheck_tenant_evictions", "Tenants whose directory left memory to make room.")

REDIS_UP = Gauge("coatcheck_redis_up", "Whether Redis answered the last probe.", ["stage"])
REDIS_ERRORS = Counter("coatcheck_redis_errors", "Attempts at a stage's work that Redis failed.", ["stage"])
REDIS_BYTES = Gauge("coatcheck_redis_bytes", "Redis's memory: used, and its limit or 0.", ["kind"])
REDIS_SECONDS = Histogram("coatcheck_redis_seconds", "Round trips to the handle table.", buckets=_SECONDS)

PROVIDER_REQUESTS = Counter("coatcheck_provider_requests", "Requests, after all retries.", ["provider", "outcome"])
PROVIDER_CALLS = Counter("coatcheck_provider_calls", "HTTP calls to providers.", ["provider", "outcome"])
PROVIDER_SECONDS = Histogram("coatcheck_provider_seconds", "Length of a provider call.", ["provider"], buckets=_SECONDS)
PROVIDER_IN_FLIGHT = Gauge("coatcheck_provider_in_flight", "Provider calls under way.", ["provider"])
PROVIDER_RETRIES = Counter("coatcheck_provider_retries", "Calls that were repeated.", ["provider"])
PARKED = Counter("coatcheck_parked_requests", "Requests that found their tenant's share full.", ["provider"])
TOKENS = Counter("coatcheck_tokens", "Tokens that providers report.", ["provider", "tenant", "direction"])

REEMBEDDED = Counter("coatcheck_reembedded_documents", "Documents that rebuilds have handled.", ["outcome"])
REBUILDS = Gauge("coatcheck_rebuilds", "Rebuilds that this worker is driving.")
REBUILD_DOCUMENTS = Gauge("coatcheck_rebuild_documents", "Documents of those rebuilds.", ["state"])

REASONS = {
    "sender": (
        "ambiguous_keys",
        "deadline_exceeded",
        "invalid_change",
        "invalid_record",
        "invalid_request",
        "key_mismatch",
        "malformed_json",
        "tenant_decides",
        "too_deep",
        "too_large",
        "too_many_values",
        "unknown_conversation",
        "unknown_field",
        "unknown_handles",
        "unknown_part",
        "unknown_provider",
        "unknown_reply_topic",
        "unknown_tenant",
        "unmasked_thinking",
        "unreadable_content",
        "unsupported",
    ),
    "service": (
        "bad_ticket",
        "directory_unreadable",
        "document_unreadable",
        "internal_error",
        "malformed_message",
        "memory_unavailable",
        "other",
        "other_dimensions",
        "poison",
        "policy_outdated",
        "policy_unreadable",
        "provider_garbled",
        "provider_missing",
        "quota_exceeded",
        "store_error",
        "store_unavailable",
        "too_many_identifiers",
        "undeliverable",
    ),
}
"""Why records are refused, by whose fault it is. Any other code counts as `other`: some arrive in messages."""


def series(metric: Metric, *shared: str, each: Iterable[str]) -> dict[str, Metric]:
    """One series for each value of the metric's last label."""
    return {value: metric.labels(*shared, value) for value in each}
