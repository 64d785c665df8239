"""A home, and a database with its Kafka log, as 0.1.0 left them: with an erasure, a dead letter and unread messages."""

import gzip
import json
import subprocess
from pathlib import Path

from confluent_kafka.admin import NewTopic

from retold.projections.db.embedded import EmbeddedPostgres
from tests.events import post
from tests.product import Product, eventually
from tests.streams.admin.traces import in_tables, verified
from tests.streams.log.clients import admin, producer
from tests.streams.runtime import workers

HOME, KAFKA = Path(__file__).with_name("0.1.0-home"), Path(__file__).with_name("0.1.0-kafka")


def unpacked(path):
    return json.loads(gzip.decompress(path.read_bytes()))


def check_and_go_on(retold, release):
    for view, rows in unpacked(release / "views.json.gz").items():
        found = retold.json("sql", f"SELECT {', '.join(rows[0])} FROM {view}")
        assert sorted(map(json.dumps, found)) == sorted(map(json.dumps, rows)), view
    assert retold.ingest(post(1, "Zorblat Fox", "I live in Turku"), post(11, "Dee Orr", "I live in Pau"))["erased"] == 1
    assert {("Bob Ray", "city", "Riga"), ("Dee Orr", "city", "Pau")} <= set(retold.facts())
    assert in_tables(retold) == []
    assert verified(retold)


def test_a_home_opens_whole(open_folder):
    retold = Product(open_folder)
    server = EmbeddedPostgres(retold.system.settings.home, retold.system.settings.cache)
    server.start()
    try:
        restoring = [server._programs() / "pg_restore", "--dbname", server.conninfo, HOME / "database.dump"]
        subprocess.run(restoring, check=True)
        check_and_go_on(retold, HOME)
    finally:
        retold.close()
        server.stop()


def put_back(retold, topics):
    """Each record gets its old offset, since each transaction ends where the old one's marker was."""
    client = admin(retold)
    wanted = [NewTopic(name, 2, config=topic["settings"]) for name, topic in topics.items()]
    for created in client.create_topics(wanted).values():
        created.result(90)
    eventually(lambda: topics.keys() <= client.list_topics(timeout=90).topics.keys())
    plain, relay = producer(retold), producer(retold, transactional_id="released", retry_backoff_ms=10)
    relay.init_transactions(90)
    commits = []
    for name, topic in topics.items():
        for partition, records in enumerate(topic["partitions"]):
            for number, (offset, key, value) in enumerate(records):
                if name.endswith("inbox"):
                    plain.produce(name, value, key, partition)
                    continue
                commits += [[] for _ in range(offset - number + 1 - len(commits))]
                commits[offset - number].append((name, value, key, partition))
    plain.flush(90)
    for commit in commits:
        relay.begin_transaction()
        for record in commit:
            relay.produce(*record)
        relay.commit_transaction(90)


def test_a_database_and_its_kafka_log_open_whole(new_product, postgres):
    retold = new_product("kafka", RETOLD_TOPIC_PREFIX="released")
    put_back(retold, unpacked(KAFKA / "topics.json.gz"))
    postgres.restore(retold, (KAFKA / "database.dump").read_bytes())
    check_and_go_on(retold, KAFKA)
    worker = workers.start(retold)
    workers.until(lambda: ("Cy Day", "city", "Graz") in retold.facts(), worker)
    workers.stop(worker)
    assert len(retold.sql("TABLE dead_letters")) == 1
