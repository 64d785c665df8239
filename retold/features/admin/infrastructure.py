"""The operator's operations on the servers: what Kafka must provide, and stopping the embedded database."""

from retold.features.operation import Call, local
from retold.homes import check_home
from retold.projections.db.embedded import EmbeddedPostgres
from retold.running import commands_using
from retold.schemas.base import Frozen
from retold.schemas.errors import Conflict
from retold.schemas.topics import Topic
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


@local
def requirements(call: Call) -> Requirements:
    """List the topics and ACLs to provide on a cluster where Retold may not create them."""
    cluster = call.system.settings.kafka or Cluster("", call.system.settings.topic_prefix)
    return Requirements(
        topics=[
            TopicNeed(name=cluster.topic(topic), partitions=cluster.partitions, settings=topic_settings(topic))
            for topic in Topic
        ],
        acls=rights(cluster, sorted({one.source.topic for one in call.system.sources().values() if one.source.topic})),
        notes=[
            f"Give each topic {cluster.replicas or 3} replicas if you can, and min.insync.replicas=2 with 3 or more.",
            "Only the inbox may gain partitions later. For the others, export and restore.",
            "The broker's transaction.max.timeout.ms must be at least 900000, its default.",
        ],
    )


@local
def stop_database(call: Call) -> bool:
    """Stop the embedded database, and remove what was erased from its files. Returns whether it was running."""
    check_home(call.system.settings)
    if users := commands_using(call.system.settings.home):
        raise Conflict(f"the database would be started again by {', '.join(users)}; end that first")
    server = EmbeddedPostgres(call.system.settings.home, call.system.settings.cache)
    was_running = server.stop()
    server.remove_erased_bytes()
    return was_running
