"""What Retold needs of a Kafka cluster: topics, their settings, and rights."""

from collections.abc import Mapping

from retold.schemas.base import Frozen
from retold.schemas.topics import Topic
from retold.streams.kafka.cluster import Cluster

MAX_RECORD_BYTES = 16 * 1024 * 1024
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
        "max.message.bytes": str(MAX_RECORD_BYTES),
    }


def flaw(topic: Topic, settings: Mapping[str, str]) -> str | None:
    """Why a topic with these settings would lose events."""
    policy = settings.get("cleanup.policy", "delete")
    if topic is Topic.INBOX:
        return (
            "is compacted, which would drop events that share a key; set cleanup.policy=delete"
            if "compact" in policy
            else None
        )
    limited = any(int(settings.get(name, -1)) >= 0 for name in ("retention.ms", "retention.bytes"))
    if "delete" in policy and limited:
        return "has a retention that would lose history; set cleanup.policy=compact"
    return None


def rights(cluster: Cluster) -> list[Right]:
    prefix, inbox = f"{cluster.prefix}.", cluster.topic(Topic.INBOX)
    needed = [
        ("topic", prefix, "prefixed", ("Read", "Write", "Describe", "DescribeConfigs"), "Retold"),
        ("topic", prefix, "prefixed", ("Create",), "Retold, unless you create the topics"),
        ("topic", inbox, "literal", ("Delete",), "Retold, for erase --purge-inbox"),
        ("group", prefix, "prefixed", ("Read", "Describe"), "Retold"),
        ("transactional-id", cluster.transactional_id, "literal", ("Write", "Describe"), "Retold"),
        ("topic", inbox, "literal", ("Write", "Describe"), "producers"),
    ]
    return [Right.model_validate(dict(zip(Right.model_fields, each, strict=True))) for each in needed]
