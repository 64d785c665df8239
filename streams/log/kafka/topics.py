"""Creates the topics that are missing, and reads the settings of those that are there."""

import asyncio
from collections.abc import Mapping
from typing import NamedTuple

from aiokafka import errors
from aiokafka.admin import AIOKafkaAdminClient, NewTopic, RecordsToDelete
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from retold.schemas.errors import Misconfigured
from retold.schemas.topics import Topic
from retold.streams.log.interface import Partition
from retold.streams.log.kafka.loop import KafkaLoop
from retold.streams.log.kafka.requirements import replications, topic_settings

_NOT_SO_REPLICATED = {
    error.errno
    for error in (errors.InvalidReplicationFactorError, errors.PolicyViolationError, errors.InvalidConfigurationError)
}


class TopicState(NamedTuple):
    partitions: int
    settings: dict[str, str]


class Admin:
    """A client for one `with closing(...)` block."""

    def __init__(self, loop: KafkaLoop) -> None:
        self._loop, self._cluster = loop, loop.cluster
        self._client = loop.start(lambda: AIOKafkaAdminClient(**loop.cluster.client_options()), stop="close")

    def describe(self) -> dict[Topic, TopicState]:
        """The topics that exist."""
        return self._loop.call(self._describe())

    async def _describe(self) -> dict[Topic, TopicState]:
        # Asking for topics by name would make a broker create them, with its own settings.
        wanted = {self._cluster.topic(topic) for topic in Topic}
        listed = await self._client.describe_topics()
        counts = {entry["topic"]: len(entry["partitions"]) for entry in listed if entry["topic"] in wanted}
        resources = [ConfigResource(ConfigResourceType.TOPIC, name) for name, count in counts.items() if count]
        states = {}
        for response in await self._client.describe_configs(resources) if resources else ():
            for code, _, _, name, entries in response.resources:
                if code == errors.UnknownTopicOrPartitionError.errno:
                    continue
                if code:
                    raise errors.for_code(code)()
                settings = {entry[0]: entry[1] for entry in entries}
                states[self._cluster.topic_named(name)] = TopicState(counts[name], settings)
        return states

    def create(self, topics: list[Topic]) -> dict[Topic, TopicState]:
        return self._loop.call(self._create(topics), timeout=60)

    async def _create(self, topics: list[Topic]) -> dict[Topic, TopicState]:
        """The cluster is asked, and its brokers are not counted: one may be down just now."""
        cluster = self._cluster
        for factor, more in replications(cluster):
            wanted = [
                NewTopic(cluster.topic(t), cluster.partitions, 1, topic_configs=topic_settings(t) | more)
                for t in topics
            ]
            for new in wanted:
                new.replication_factor = factor  # the constructor refuses -1
            answers = (await self._client.create_topics(wanted)).topic_errors
            refusals = [answer for answer in answers if answer[1] not in (0, errors.TopicAlreadyExistsError.errno)]
            if not any(code in _NOT_SO_REPLICATED for _, code, *_ in refusals):
                break
        for name, code, *said in refusals:
            cause = ": ".join(filter(None, [errors.for_code(code).__name__, *said]))
            raise Misconfigured(f"cannot create the topic {name} ({cause}); `retold topics` lists what is needed")
        while len(states := await self._describe()) < len(Topic):
            await asyncio.sleep(0.1)
        return states

    def delete_before(self, positions: Mapping[Partition, int]) -> None:
        records = {self._loop.topic_partition(partition): RecordsToDelete(at) for partition, at in positions.items()}
        if records:
            self._loop.call(self._client.delete_records(records))

    def close(self) -> None:
        self._loop.stop(self._client.close)
