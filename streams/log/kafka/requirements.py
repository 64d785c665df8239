"""What Retold needs of a Kafka cluster: topics, their settings, and rights."""

from collections.abc import Iterable, Mapping

from retold.schemas.base import Frozen
from retold.schemas.events.envelope import MAX_STORED_BYTES
from retold.schemas.topics import Topic
from retold.streams.log.kafka.cluster import Cluster

STOCK_RECORD_BYTES = 1_048_588  # a broker's default `max.message.bytes`
_LEAST_RECORD_BYTES = MAX_STORED_BYTES + 10_000  # with a record's key and headers
_DAY = 24 * 3600 * 1000


class Right(Frozen):
    resource: str
    name: str
    pattern: str
    operations: tuple[str, ...]
    holder: str


def topic_settings(topic: Topic) -> dict[str, str]:
    if topic is Topic.INBOX:
        return {"cleanup.policy": "delete", "retention.ms": str(14 * _DAY), "segment.ms": str(_DAY)}
    # Records are keyed by event id, so compaction removes only duplicates and what erasure has overwritten.
    return {
        "cleanup.policy": "compact",
        "retention.ms": "-1",
        "max.compaction.lag.ms": str(_DAY),
        "max.message.bytes": str(STOCK_RECORD_BYTES),
    }


def replications(cluster: Cluster) -> list[tuple[int, dict[str, str]]]:
    """The replication factors to try in turn, each with its topic settings. -1 is the broker's default."""
    factors = [cluster.replicas] if cluster.replicas else [3, 2, -1]
    return [(factor, {"min.insync.replicas": "2"} if factor >= 3 else {}) for factor in factors]


def flaw(topic: Topic, settings: Mapping[str, str]) -> str | None:
    """Why a topic with these settings would lose or refuse events."""
    policy = settings.get("cleanup.policy", "delete")
    if topic is Topic.INBOX:
        compacted = "is compacted, which would drop events that share a key; set cleanup.policy=delete"
        return compacted if "compact" in policy else None
    limited = any(int(settings.get(name, -1)) >= 0 for name in ("retention.ms", "retention.bytes"))
    if "delete" in policy and limited:
        return "has a retention that would lose history; set cleanup.policy=compact"
    if (limit := int(settings.get("max.message.bytes", STOCK_RECORD_BYTES))) < _LEAST_RECORD_BYTES:
        return f"takes records of only {limit:,} bytes; set max.message.bytes to {_LEAST_RECORD_BYTES} or more"
    return None


def rights(cluster: Cluster, source_topics: Iterable[str] = ()) -> list[Right]:
    prefix, inbox = f"{cluster.prefix}.", cluster.topic(Topic.INBOX)
    needed = [
        ("topic", prefix, "prefixed", ("Read", "Write", "Describe", "DescribeConfigs"), "Retold"),
        ("topic", prefix, "prefixed", ("Create",), "Retold, unless you create the topics"),
        ("topic", inbox, "literal", ("Delete",), "Retold, for erase --purge-inbox"),
        ("group", prefix, "prefixed", ("Read", "Describe"), "Retold"),
        ("transactional-id", cluster.transactional_id, "literal", ("Write", "Describe"), "Retold"),
        *(("topic", name, "literal", ("Read", "Describe"), "Retold, for a source") for name in source_topics),
        ("topic", inbox, "literal", ("Write", "Describe"), "producers"),
    ]
    return [Right.model_validate(dict(zip(Right.model_fields, row, strict=True))) for row in needed]
