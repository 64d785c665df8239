"""Plain Kafka clients, as a producer's or an operator's own programs would be."""

import asyncio
import json

from aiokafka import AIOKafkaProducer
from confluent_kafka import ConsumerGroupState, KafkaException, Producer
from confluent_kafka.admin import AdminClient

STAGES = ("intake", "extraction", "fusion", "projection")


def named(product, name):
    return f"{product.environment['RETOLD_TOPIC_PREFIX']}.{name}"


def _options(product):
    return {"bootstrap.servers": product.environment["RETOLD_KAFKA"], "log_level": 0}


def admin(product):
    return AdminClient(_options(product))


def producer(product, **options):
    return Producer(_options(product) | {name.replace("_", "."): value for name, value in options.items()})


def body(event):
    return json.dumps(event).encode() if isinstance(event, dict) else event


def publish_with_confluent(product, events, key=None, **options):
    """Returns the (partition, offset) of each. With no `key`, each has one of its own."""
    client, delivered = producer(product, **options), []
    for number, event in enumerate(events):
        client.produce(
            named(product, "inbox"), body(event), key or str(number), on_delivery=lambda *each: delivered.append(each)
        )
    client.flush(90)
    assert [error for error, _ in delivered] == [None] * len(events)
    return [(message.partition(), message.offset()) for _, message in delivered]


def publish_with_aiokafka(product, events, key=None):
    async def publish():
        async with AIOKafkaProducer(bootstrap_servers=product.environment["RETOLD_KAFKA"], acks="all") as client:
            for number, event in enumerate(events):
                await client.send_and_wait(named(product, "inbox"), body(event), (key or str(number)).encode())

    asyncio.run(publish())


def members(product, stages=STAGES):
    """For each stage, how many workers are in its group. None while it is rebalancing."""
    client, found = admin(product), dict.fromkeys(stages)
    asked = client.describe_consumer_groups([named(product, stage) for stage in stages])
    for stage in stages:
        try:
            group = asked[named(product, stage)].result()
        except KafkaException:
            continue
        if group.state in (ConsumerGroupState.STABLE, ConsumerGroupState.EMPTY):
            found[stage] = len(group.members)
    return found
