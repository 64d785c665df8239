"""From a producer's send to the fact in the views: Kafka, one worker, the local extractor, a steady flow."""

import asyncio
import time
from collections.abc import Iterator
from datetime import UTC, datetime

import numpy as np
import orjson
from aiokafka import AIOKafkaProducer

from benchmarks import Figure, Run
from benchmarks.rig import talk
from benchmarks.rig.scratch import Scratch, broker, scratch

RATE, CHATS, SPACES = 50, 50, 10
_PATIENCE = 120


def measure(run: Run) -> Iterator[Figure]:
    # Embeddings are on, as by default: they compete for the cores.
    with broker() as kafka, scratch(kafka, RETOLD_EMBEDDINGS="") as retold, retold.worker():
        retold.warm_up("warm")
        asyncio.run(_delays(retold, range(2 * RATE)))
        delays = asyncio.run(_delays(retold, range(2 * RATE, (2 + run.size(30, 4)) * RATE)))
    p50, p95 = map(float, np.percentile(delays, [50, 95]))
    yield Figure(f"Publish to visible fact at {RATE} messages/s, p50", p50, "s")
    yield Figure(f"Publish to visible fact at {RATE} messages/s, p95", p95, "s", at_most=1)


def _message(n: int) -> bytes:
    where = {"space": f"space {n % SPACES}", "chat": f"chat {n % CHATS}", "id": n, "sent_at": datetime.now(UTC)}
    return orjson.dumps(where | {"sender": talk.name(n % (4 * CHATS)), "text": f"My email is ann{n}@example.org"})


async def _delays(retold: Scratch, numbers: range) -> list[float]:
    cluster = retold.system.settings.kafka
    assert cluster
    unseen: dict[str, float] = {}
    delays: list[float] = []

    async def send(producer: AIOKafkaProducer) -> None:
        began = time.perf_counter()
        for count, n in enumerate(numbers):
            await asyncio.sleep(began + count / RATE - time.perf_counter())
            unseen[f"ann{n}@example.org"] = began + count / RATE  # when it was due, so that a late send counts too
            await producer.send(f"{cluster.prefix}.inbox", _message(n))

    query = "SELECT ARRAY(SELECT value FROM retold.current_facts WHERE value = ANY (%s))"
    async with AIOKafkaProducer(bootstrap_servers=cluster.servers, acks="all") as producer:
        sending = asyncio.create_task(send(producer))
        async with asyncio.timeout(len(numbers) / RATE + _PATIENCE):
            while unseen or not sending.done():
                await asyncio.sleep(0.05)
                for value in await asyncio.to_thread(retold.scalar, query, list(unseen)):
                    delays.append(time.perf_counter() - unseen.pop(value))
        await sending
    return delays
