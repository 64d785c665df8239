"""Asks a broker for its topics' ids, which tell a topic from an earlier one of the same name.

They came with version 10 of the Metadata request, and aiokafka stops at 5.
"""

from collections.abc import Collection
from typing import NamedTuple

import aiokafka.client
from aiokafka.client import AIOKafkaClient
from aiokafka.errors import KafkaConnectionError
from aiokafka.protocol.api import Request, RequestStruct, Response
from aiokafka.protocol.metadata import MetadataRequest
from aiokafka.protocol.types import Boolean, CompactArray, CompactString, Int16, Int32, Int64, Schema, TaggedFields

_TEXT, _TAGS = CompactString("utf-8"), ("tags", TaggedFields)
_ID = ("id_high", Int64), ("id_low", Int64)
_PARTITION = (
    *(("error", Int16), ("number", Int32), ("leader", Int32), ("epoch", Int32)),
    *((name, CompactArray(Int32)) for name in ("replicas", "in_sync", "offline")),
)
_TOPIC = (
    ("error", Int16),
    ("name", _TEXT),
    *_ID,
    ("internal", Boolean),
    ("partitions", CompactArray(*_PARTITION, _TAGS)),
)


class TopicIdentity(NamedTuple):
    id: str
    partitions: int


class _Response(Response):  # type: ignore[misc]
    API_KEY, API_VERSION = 3, 10
    SCHEMA = Schema(
        ("throttle", Int32),
        ("brokers", CompactArray(("id", Int32), ("host", _TEXT), ("port", Int32), ("rack", _TEXT), _TAGS)),
        ("cluster", _TEXT),
        ("controller", Int32),
        ("topics", CompactArray(*_TOPIC, ("rights", Int32), _TAGS)),
        ("rights", Int32),
        _TAGS,
    )


class _Struct(RequestStruct):  # type: ignore[misc]
    API_KEY, API_VERSION, FLEXIBLE_VERSION, RESPONSE_TYPE = 3, 10, True, _Response
    SCHEMA = Schema(
        ("topics", CompactArray(*_ID, ("name", _TEXT), _TAGS)),
        *((name, Boolean) for name in ("create", "cluster_rights", "topic_rights")),
        _TAGS,
    )


class _Request(Request[_Struct]):  # type: ignore[misc]
    API_KEY = 3

    def __init__(self, names: Collection[str]) -> None:
        self._names = names

    def build(self, request_struct_class: type[_Struct]) -> _Struct:
        return request_struct_class([(0, 0, name, {}) for name in self._names], False, False, False, {})


_NEVER_CREATED: set[str] = set()


def never_create(topic: str) -> None:
    """aiokafka has no setting for this: its consumers ask the broker to create any topic of theirs that is missing."""
    _NEVER_CREATED.add(topic)
    aiokafka.client.MetadataRequest = lambda topics: MetadataRequest(topics, _NEVER_CREATED.isdisjoint(topics or ()))


class MetadataClient(AIOKafkaClient):  # type: ignore[misc]
    async def start(self) -> None:
        await self.bootstrap()

    async def identities(self, names: Collection[str]) -> dict[str, TopicIdentity]:
        """Of the topics that exist. A broker from before Kafka 2.8 has no ids, and gives none."""
        if (node := self.get_random_node()) is None:
            raise KafkaConnectionError
        try:
            response = await self.send(node, _Request(names))
        except NotImplementedError:
            return {}
        return {
            name: TopicIdentity(f"{high % 2**64:016x}{low % 2**64:016x}", len(partitions))
            for error, name, high, low, _, partitions, *_ in response.topics
            if not error
        }
