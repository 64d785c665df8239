"""What an operator must provide on a Kafka cluster where Retold may not create it."""

from retold.schemas.base import Frozen
from retold.schemas.topics import Topic
from retold.settings import Settings
from retold.streams.log.kafka.cluster import Cluster
from retold.streams.log.kafka.requirements import Right, rights, topic_settings


class TopicNeed(Frozen):
    name: str
    partitions: int
    settings: dict[str, str]


class Requirements(Frozen):
    topics: list[TopicNeed]
    acls: list[Right]
    notes: list[str]


def requirements(settings: Settings) -> Requirements:
    cluster = settings.kafka or Cluster("", settings.topic_prefix)
    return Requirements(
        topics=[
            TopicNeed(name=cluster.topic(each), partitions=cluster.partitions, settings=topic_settings(each))
            for each in Topic
        ],
        acls=rights(cluster),
        notes=[
            "Replication is the broker's default. For durability use 3 replicas and min.insync.replicas=2.",
            "Only the inbox may gain partitions later. For the others, export and restore.",
            "The broker's transaction.max.timeout.ms must be at least 900000, its default.",
        ],
    )
