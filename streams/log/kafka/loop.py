"""An event loop on a thread of its own, through which synchronous code calls aiokafka."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from threading import Thread
from typing import Any, TypeVar

from aiokafka import TopicPartition, errors

from retold.schemas.errors import Misconfigured, Unavailable
from retold.streams.log.interface import Partition
from retold.streams.log.kafka.cluster import Cluster

T = TypeVar("T")

_REFUSALS = (
    errors.TopicAuthorizationFailedError,
    errors.GroupAuthorizationFailedError,
    errors.ClusterAuthorizationFailedError,
    errors.TransactionalIdAuthorizationFailed,
)


class KafkaLoop:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self._loop = asyncio.new_event_loop()
        self._loop.set_exception_handler(lambda *_: None)  # abandoned clients complain as they are collected
        Thread(target=self._loop.run_forever, name="kafka", daemon=True).start()

    def topic_partition(self, partition: Partition) -> TopicPartition:
        return TopicPartition(self.cluster.topic(partition.topic), partition.number)

    def call(self, work: Coroutine[Any, Any, T], timeout: float = 20) -> T:
        """Every call has a time limit, since aiokafka waits for a missing broker for ever."""
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            return future.result(timeout)
        except _REFUSALS as error:
            raise Misconfigured(
                f"Kafka refused: {type(error).__name__}; `retold topics` lists the rights needed"
            ) from None
        except (errors.KafkaError, TimeoutError, OSError) as error:
            if failure := self.cluster.tokens and self.cluster.tokens.failure:
                raise Unavailable(str(failure)) from None
            raise Unavailable(self._explain(error)) from error
        finally:
            future.cancel()

    def start(self, make: Callable[[], T], stop: str = "stop") -> T:
        """A started client. aiokafka's clients must be made inside their loop."""
        made: list[Any] = []

        async def start() -> None:
            try:
                made.append(make())
                await made[0].start()
            except ValueError as error:
                raise Misconfigured(f"RETOLD_KAFKA is not a list of host:port ({error})") from None

        try:
            self.call(start(), timeout=15)
        except BaseException:
            for half_started in made:
                self.stop(getattr(half_started, stop))
            raise
        client: T = made[0]
        return client

    def stop(self, stop: Callable[[], Awaitable[object]]) -> None:
        async def run() -> None:
            await stop()

        with suppress(Exception):
            self.call(run(), timeout=2)

    def _explain(self, error: Exception) -> str:
        cluster = self.cluster
        if isinstance(error, errors.KafkaConnectionError | errors.NodeNotReadyError | TimeoutError | OSError):
            check = "RETOLD_KAFKA"
            if cluster.protocol != "PLAINTEXT":
                check += " and the RETOLD_KAFKA_* settings: protocol, mechanism, password or token, certificate and CA"
            return f"cannot reach Kafka at {cluster.servers}; check that it runs, and {check}"
        return f"Kafka at {cluster.servers} failed with {str(error) or type(error).__name__:.300}"

    def close(self) -> None:
        async def cancel_the_rest() -> None:
            rest = asyncio.all_tasks() - {asyncio.current_task()}
            for task in rest:
                task.cancel()
            await asyncio.gather(*rest, return_exceptions=True)

        self.stop(cancel_the_rest)
        self._loop.call_soon_threadsafe(self._loop.stop)
