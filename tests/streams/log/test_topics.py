"""Missing topics are created, and topics that would lose events are refused."""

import pytest
from aiokafka.admin import AIOKafkaAdminClient
from confluent_kafka.admin import ConfigResource, NewPartitions, NewTopic

from tests.events import fact
from tests.product import eventually
from tests.streams.log.clients import admin, named


@pytest.fixture
def cluster(new_product):
    return new_product("kafka")


def partitions(product):
    prefix, listed = named(product, ""), admin(product).list_topics(timeout=90).topics
    return {name: len(topic.partitions) for name, topic in listed.items() if name.startswith(prefix)}


def done(futures):
    return [future.result(90) for future in futures.values()]


def create(product, name, count=2, **settings):
    client, config = admin(product), {key.replace("_", "."): value for key, value in settings.items()}
    done(client.create_topics([NewTopic(named(product, name), count, config=config)]))
    eventually(lambda: named(product, name) in partitions(product))


def grow(product, name):
    client = admin(product)
    done(client.create_partitions([NewPartitions(named(product, name), 3)]))
    eventually(lambda: partitions(product)[named(product, name)] == 3)


def refusal(product):
    outcome = product.run("ingest", product.write([fact("new", "Ann Lee", "city", "Riga")]))
    assert (outcome.code, outcome.err.count("\n")) == (1, 1), outcome.err
    return outcome.err


def test_the_topics_are_created_as_the_topics_command_describes_them(cluster):
    needs = cluster.json("topics")["topics"]
    assert (len(needs), partitions(cluster)) == (7, {})
    cluster.json("status")
    assert partitions(cluster) == {need["name"]: need["partitions"] for need in needs}
    client = admin(cluster)
    for need in needs:
        [settings] = done(client.describe_configs([ConfigResource("topic", need["name"])]))
        assert {name: settings[name].value for name in need["settings"]} == need["settings"]


def test_three_replicas_are_asked_for_first_and_a_chosen_number_is_never_lowered(cluster, monkeypatch):
    asked, create_topics = [], AIOKafkaAdminClient.create_topics

    def noting(client, topics):
        asked.extend({(new.replication_factor, new.topic_configs.get("min.insync.replicas")) for new in topics})
        return create_topics(client, topics)

    monkeypatch.setattr(AIOKafkaAdminClient, "create_topics", noting)
    cluster.environment["RETOLD_KAFKA_REPLICATION_FACTOR"] = "4"
    assert "InvalidReplicationFactor" in refusal(cluster)
    del cluster.environment["RETOLD_KAFKA_REPLICATION_FACTOR"]
    cluster.json("status")
    assert (asked, len(partitions(cluster))) == ([(4, "2"), (3, "2"), (2, None), (-1, None)], 7)


def test_an_operators_own_topics_are_used_as_they_are(cluster):
    create(cluster, "claims", 5, retention_ms="-1")
    cluster.ingest(fact(1, "Ann Lee", "city", "Oslo"))
    assert cluster.facts() == [("Ann Lee", "city", "Oslo")]
    assert partitions(cluster)[named(cluster, "claims")] == 5


@pytest.mark.parametrize(
    ("topic", "settings", "cause"),
    [
        ("claims", {}, "retention"),
        ("claims", {"cleanup_policy": "compact,delete"}, "retention"),
        ("messages", {"retention_ms": "-1", "retention_bytes": "9999999"}, "retention"),
        ("inbox", {"cleanup_policy": "compact"}, "compacted"),
        ("decisions", {"cleanup_policy": "compact", "max_message_bytes": "500000"}, "only 500,000 bytes"),
    ],
)
def test_a_topic_that_would_lose_events_is_refused(cluster, topic, settings, cause):
    create(cluster, topic, **settings)
    line = refusal(cluster)
    assert named(cluster, topic) in line and cause in line


def test_a_topics_higher_limit_is_not_lowered(cluster):
    create(cluster, "claims", cleanup_policy="compact", max_message_bytes="16777216")
    cluster.ingest(fact(1, "Ann Lee", "city", "Oslo"))
    client = admin(cluster)
    [settings] = done(client.describe_configs([ConfigResource("topic", named(cluster, "claims"))]))
    assert settings["max.message.bytes"].value == "16777216"


def test_a_refusal_to_create_a_topic_comes_with_the_brokers_reason(new_product):
    product = new_product("kafka")
    prefix = product.environment["RETOLD_TOPIC_PREFIX"]
    client = admin(product)
    done(client.create_topics([NewTopic(f"{prefix}_claims", 1)]))
    line = refusal(product)
    assert f"{prefix}.claims" in line and f"collides with existing topic: {prefix}_claims" in line


def test_only_the_inbox_may_gain_partitions(cluster):
    cluster.json("status")
    grow(cluster, "inbox")
    cluster.json("status")
    grow(cluster, "claims")
    assert "had 2 partitions and has 3" in refusal(cluster)


def test_a_topic_that_was_deleted_is_refused_also_when_it_is_made_again(cluster):
    cluster.ingest(fact(1, "Ann Lee", "city", "Oslo"))
    client, name = admin(cluster), named(cluster, "claims")
    done(client.delete_topics([name]))
    eventually(lambda: name not in partitions(cluster))
    assert f"{name} has lost its events" in refusal(cluster)
    create(cluster, "claims", cleanup_policy="compact")
    assert f"{name} has lost its events" in refusal(cluster)
