"""A local Apache Kafka, with no Docker."""

from infra.kafka.broker import LocalKafka
from infra.kafka.ports import free_port

__all__ = ["LocalKafka", "free_port"]
