"""`Producer`: publishes inbound events, and loads nothing that reading needs."""

import asyncio
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple, Self

from retold.agents import intake
from retold.destinations import announce_kafka
from retold.forking import PerProcess
from retold.schemas.errors import InvalidInput, Misconfigured
from retold.schemas.inbound import DEFAULT_SPACE, Leniency, checked_space, event_bytes
from retold.schemas.topics import Topic
from retold.settings import Settings
from retold.streams.log.kafka.cluster import Cluster

_EVENTS_AT_ONCE, _BYTES_AT_ONCE = 1000, 512 * 1024


class _Sender(NamedTuple):
    send: Callable[[Sequence[bytes]], object]
    close: Callable[[], None]


class Producer:
    """Sends to a server's `url`, or else to the log that the settings choose.

    With RETOLD_KAFKA it needs no Postgres. A worker or a server extracts the facts.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        key: str | None = None,
        space: str | None = None,
        settings: Settings | None = None,
    ) -> None:
        if (url is not None and settings) or (key and url is None):
            raise Misconfigured("give a url with its key, or settings, and not both")
        self._space = None if space is None else checked_space(space)
        if url is not None:
            open_ = partial(_to_server, url, key)
        elif (settings := settings or Settings.load()).kafka:
            announce_kafka(settings)
            open_ = partial(_to_kafka, settings.kafka)
        else:
            open_ = partial(_to_database, settings)
        self._sender = PerProcess(open_)

    def publish(self, events: Sequence[Mapping[str, Any]]) -> None:
        """Returns once all are kept. If one breaks the contract, it raises before any is sent. Repeats are harmless."""
        trace = _current_trace()
        bodies = [self._checked(n, event, trace) for n, event in enumerate(events)]
        start = size = 0
        for end, body in enumerate(bodies, 1):
            size += len(body)
            if end == len(bodies) or end - start >= _EVENTS_AT_ONCE or size >= _BYTES_AT_ONCE:
                self._sender.get().send(bodies[start:end])
                start, size = end, 0

    def _checked(self, n: int, event: Mapping[str, Any], trace: Mapping[str, str]) -> bytes:
        try:
            if not isinstance(event, Mapping):
                raise InvalidInput("the event is not a mapping; pass a list of dicts")
            body = event_bytes({**trace, **event} | ({"space": self._space} if event.get("space") is None else {}))
            intake.parse(intake.read_event(body), DEFAULT_SPACE, Leniency())
        except InvalidInput as error:
            raise InvalidInput(f"events[{n}]: {error}") from None
        return body

    def close(self) -> None:
        self._sender.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _current_trace() -> dict[str, str]:
    """Of a program that uses OpenTelemetry, and is inside a span."""
    carrier: dict[str, str] = {}
    if "opentelemetry.trace" in sys.modules:
        from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

        TraceContextTextMapPropagator().inject(carrier)
    carrier.pop("tracestate", None)
    return carrier


def _to_server(url: str, key: str | None) -> _Sender:
    from retold.client.http import Server

    server = Server(url, key)
    return _Sender(lambda bodies: server.request("POST", "/events", {}, b"[%b]" % b",".join(bodies)), server.close)


def _to_database(settings: Settings) -> _Sender:
    from retold.features.memory.messages import append
    from retold.features.operation import Call
    from retold.system import System

    system = System(settings)
    return _Sender(lambda bodies: append(Call(system, DEFAULT_SPACE), bodies, wait=False), system.close)


def _to_kafka(cluster: Cluster) -> _Sender:
    from aiokafka import AIOKafkaProducer

    from retold.streams.log.kafka.loop import KafkaLoop

    with ExitStack() as opening:
        loop = KafkaLoop(cluster)
        opening.callback(loop.close)
        options = cluster.client_options()
        producer = loop.start(lambda: AIOKafkaProducer(**options, enable_idempotence=True, acks="all"))
        opening.callback(loop.stop, producer.stop)
        exits = opening.pop_all()

    async def send(bodies: Sequence[bytes]) -> None:
        await asyncio.gather(*[await producer.send(cluster.topic(Topic.INBOX), body) for body in bodies])

    return _Sender(lambda bodies: loop.call(send(bodies)), exits.close)
