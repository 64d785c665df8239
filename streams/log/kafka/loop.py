"""An event loop on a thread of its own, through which synchronous code calls aiokafka."""

import asyncio
import ssl
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from threading import Thread
from typing import Any, TypeVar

from aiokafka import TopicPartition, errors
from aiokafka.conn import collect_hosts, create_conn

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
            except errors.KafkaConnectionError as error:
                if cause := await self._handshake_failure():
                    raise Unavailable(f"cannot connect to Kafka at {self.cluster.servers}: {cause}") from error
                raise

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

    async def _handshake_failure(self) -> str | None:
        """Connects once more, since aiokafka only logs why TLS or SASL failed."""
        cluster = self.cluster
        if cluster.protocol == "PLAINTEXT" or (cluster.tokens and cluster.tokens.failure):
            return None
        options = cluster.client_options() | {"request_timeout_ms": 3000}
        host, port, _ = collect_hosts(options.pop("bootstrap_servers"))[0]
        try:
            (await create_conn(host, port, **options)).close()
        except ssl.SSLCertVerificationError as error:
            reason = error.verify_message.rstrip(".")
            return f"its certificate is not trusted ({reason}); check RETOLD_KAFKA_CA_FILE and the host's name"
        except errors.SaslAuthenticationFailed:
            return f"it refused the login by {cluster.mechanism}; check the username, and the password or token"
        except errors.UnsupportedSaslMechanismError:
            return f"it does not offer {cluster.mechanism}; check RETOLD_KAFKA_SASL_MECHANISM"
        except (errors.KafkaError, OSError):
            pass
        return None

    def _explain(self, error: Exception) -> str:
        cluster = self.cluster
        if isinstance(error, errors.KafkaConnectionError | errors.NodeNotReadyError | TimeoutError | OSError):
            check = "RETOLD_KAFKA"
            if cluster.protocol != "PLAINTEXT":
                check += " and the RETOLD_KAFKA_* settings: protocol, mechanism, password or token, certificate and CA"
            elif cluster.password or cluster.ca_file:
                check += ". RETOLD_KAFKA_SECURITY_PROTOCOL is PLAINTEXT, which uses no password and no CA"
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
