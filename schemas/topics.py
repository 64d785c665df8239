"""Retold's seven topics, and those of sources."""

from enum import StrEnum


class Topic(StrEnum):
    INBOX = "inbox"
    MESSAGES = "messages"
    TOOL_CALLS = "tool-calls"
    CLAIMS = "claims"
    DECISIONS = "decisions"
    WORK = "work"
    DEAD_LETTERS = "dead-letters"


class SourceTopic(str):
    """A team's own topic as one source reads it: `source:topic`. No name on Kafka can have the colon."""

    @property
    def value(self) -> str:
        return str(self)

    @property
    def source(self) -> str:
        return self.partition(":")[0]

    @property
    def on_kafka(self) -> str:
        return self.partition(":")[2]


AnyTopic = Topic | SourceTopic

SOURCE_STAGE = "source."
"""With a source's name after it: the name of its stage."""


def topic_of(value: str) -> AnyTopic:
    return SourceTopic(value) if ":" in value else Topic(value)


def is_input(topic: AnyTopic) -> bool:
    """Whether producers write it. Such a topic may lose records, gain partitions, and be made again."""
    return topic is Topic.INBOX or isinstance(topic, SourceTopic)


PERMANENT = tuple(topic for topic in Topic if topic is not Topic.INBOX)
"""The log proper: all state can be replayed from these."""

ALL_SPACES = "*"
"""The space of an event that concerns every space. No producer may use it."""
