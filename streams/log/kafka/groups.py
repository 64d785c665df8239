"""Commits a stage's offsets to its consumer group, for lag tools. Retold never reads them back."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from aiokafka import TopicPartition, errors
from aiokafka.client import AIOKafkaClient, CoordinationType
from aiokafka.protocol.admin import DescribeGroupsRequest
from aiokafka.protocol.commit import OffsetCommitRequest


class Membership(NamedTuple):
    """A group that has members takes offsets only from one of them."""

    client_id: str
    generation: int


async def commit_offsets(
    client: AIOKafkaClient, group: str, positions: Mapping[TopicPartition, int], member: Membership | None
) -> bool:
    """False if the group would not take them just now, as during a rebalance.

    It is not left to Faust, which commits only what has gone through its own streams.
    """
    node = await client.coordinator_lookup(CoordinationType.GROUP, group)
    generation, member_id = OffsetCommitRequest.DEFAULT_GENERATION_ID, ""
    if member:
        [(_, _, _, _, _, members, *_)] = (await client.send(node, DescribeGroupsRequest([group]))).groups
        generation = member.generation
        member_id = next((id_ for id_, client_id, *_ in members if client_id == member.client_id), "")
    by_topic = defaultdict(list)
    for (topic, number), position in positions.items():
        by_topic[topic].append((number, position, ""))
    keep = OffsetCommitRequest.DEFAULT_RETENTION_TIME
    answer = await client.send(node, OffsetCommitRequest(group, generation, member_id, keep, list(by_topic.items())))
    return all(code == errors.NoError.errno for _, partitions in answer.topics for _, code in partitions)
