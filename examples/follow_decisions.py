"""Follows the `decisions` topic as a change feed, with a plain Kafka client, and prints each change to a fact.

RETOLD_KAFKA=127.0.0.1:9092 python examples/follow_decisions.py
"""

import asyncio
import json
import os

from aiokafka import AIOKafkaConsumer


async def follow() -> None:
    consumer = AIOKafkaConsumer(
        f"{os.environ.get('RETOLD_TOPIC_PREFIX', 'retold')}.decisions",
        bootstrap_servers=os.environ["RETOLD_KAFKA"],
        auto_offset_reset="earliest",
        isolation_level="read_committed",
    )
    seen: dict[str, int] = {}  # a real consumer stores this with its output
    async with consumer:
        async for record in consumer:
            event = json.loads(record.value)
            if event["seq"] <= seen.get(event["stream"], 0):  # after a crash, an event may be published again
                continue
            seen[event["stream"]], data = event["seq"], event["data"]
            if event["type"] == "retold.decision.made.v1":
                for fact in data["rows"].get("facts", ()):
                    print(json.dumps([event["space"], data["kind"], fact["predicate"], fact["value"]]), flush=True)
            elif event["type"] == "retold.rows.erased.v1":  # a copy must be erased too
                print(json.dumps([event["space"], "ERASE", "all" if data.get("everything") else data["row_ids"]]))


if __name__ == "__main__":
    asyncio.run(follow())
