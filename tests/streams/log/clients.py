"""Plain Kafka clients, as a producer's or an operator's own programs would be."""

import asyncio
import json

from aiokafka import AIOKafkaProducer
from confluent_kafka import (
    OFFSET_BEGINNING,
    OFFSET_END,
    Consumer,
    ConsumerGroupState,
    KafkaException,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource, NewTopic

from tests.product import eventually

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


def put(product, topic, value, key="stranger", partition=0):
    """Writes to any topic, as a misdirected producer would."""
    client, errors = producer(product), []
    client.produce(named(product, topic), value, key, partition, lambda error, _: errors.append(error))
    client.flush(90)
    assert errors == [None]


def raw_records(product, topic):
    """The committed keys and values, partition by partition."""
    consumer = Consumer(_options(product) | {"group.id": "raw", "enable.partition.eof": True})
    name, found = named(product, topic), []
    for number in consumer.list_topics(name, 90).topics[name].partitions:
        consumer.assign([TopicPartition(name, number, OFFSET_BEGINNING)])
        while not (message := consumer.poll(90)).error():
            found.append((message.key(), message.value()))
    consumer.close()
    return found


def drop_records(product, topic):
    """Deletes all that the topic holds, as retention would."""
    client, name = admin(product), named(product, topic)
    policy = ConfigEntry("cleanup.policy", "compact,delete", incremental_operation=AlterConfigOpType.SET)
    if topic != "inbox":  # a broker deletes nothing from a topic that is only compacted
        [changed] = client.incremental_alter_configs(
            [ConfigResource("topic", name, incremental_configs=[policy])]
        ).values()
        changed.result(90)
    numbers = client.list_topics(name, 90).topics[name].partitions
    ends = [TopicPartition(name, number, OFFSET_END) for number in numbers]
    eventually(lambda: not any(future.exception(90) for future in client.delete_records(ends).values()))


def make_again(product, topic):
    client, name = admin(product), named(product, topic)
    client.delete_topics([name])[name].result(90)
    eventually(lambda: not client.create_topics([NewTopic(name, 2)])[name].exception(90))
    eventually(lambda: len(client.list_topics(name, 90).topics[name].partitions) == 2)


def abort(product, aborted, committed=()):
    client = producer(product, transactional_id=named(product, "producer"))
    client.init_transactions(90)
    for events, end in ((committed, client.commit_transaction), (aborted, client.abort_transaction)):
        client.begin_transaction()
        for event in events:
            client.produce(named(product, "inbox"), body(event), "key")
        client.flush(90)
        end(90)
