"""Workers on real Kafka, fed by plain producers."""

from random import Random
from urllib.request import ProxyHandler, build_opener

import pytest
from psycopg.conninfo import make_conninfo

from infra.kafka import free_port
from tests.e2e.faults import traps
from tests.events import chat, delete, edit, fact, post, relation, withdraw
from tests.streams.log.clients import (
    STAGES,
    abort,
    body,
    members,
    publish_with_aiokafka,
    publish_with_confluent,
)
from tests.streams.runtime.workers import is_idle, start, stop, until

CHAT = [
    *chat(
        "Ann Lee: I live in Berlin",
        "Bob Ray: I work at Norvik",
        "Ann Lee: My husband Tom is allergic to peanuts",
        "Bob Ray: I live in Oslo",
        "Ann Lee: I moved to Paris",
        "Bob Ray: I speak Spanish",
    ),
    edit(4, "I live in Bergen"),
    delete(6),
    post(7, "Bob Ray", "I left Norvik"),
]
STATED = [
    *(fact(n, f"Customer {n % 4}", "city", f"Town {n % 3}", at=f"20{10 + n}-01-01") for n in range(14)),
    fact("born", "Customer 0", "birthday", "--03-15"),
    fact("born again", "Customer 0", "birthday", "1985-03-15", at="2024-06-01"),
    fact("one town", "Customer 1", "hometown", "Riga"),
    fact("another", "Customer 1", "hometown", "Cork", at="2024-06-01"),
    relation("wed", "marriage", ("Customer 0", "spouse"), ("Customer 1", "spouse")),
    withdraw(5),
]


@pytest.fixture
def cluster(new_product):
    product = new_product("kafka")
    product.json("status")
    return product


def in_space(space, events):
    return [event | {"space": space} for event in events]


def test_two_workers_end_as_the_embedded_run_does_though_one_is_killed(cluster, retold):
    publishers = {"aiokafka": publish_with_aiokafka, "confluent": publish_with_confluent}
    retold.ingest(*(event for name in publishers for event in in_space(name, CHAT) + in_space(f"{name} crm", STATED)))
    expected = retold.knowledge()
    assert ("aiokafka", "Bob Ray", "city", "Bergen") in [fact[:4] for fact in expected["facts"]]

    url = cluster.environment["RETOLD_DATABASE_URL"]
    traps.install(url)
    workers = {n: cluster.spawn("worker", RETOLD_DATABASE_URL=make_conninfo(url, application_name=n)) for n in "ab"}
    until(lambda: set(members(cluster).values()) == {2}, *workers.values())
    assert set(cluster.json("status")["workers"].values()) == {2}

    def publish(part):
        for name, send in publishers.items():
            send(cluster, in_space(name, CHAT)[part], key="one key")
            send(cluster, Random(name).sample(in_space(f"{name} crm", STATED), len(STATED))[part])

    with traps.at_write(url, "fusion", lambda: publish(slice(5))) as name:
        workers.pop(name).kill()
    publish(slice(3, None))
    until(lambda: is_idle(cluster), *workers.values())
    assert cluster.knowledge() == expected
    assert cluster.run("verify").code == 0
    assert "Berlin" not in stop(*workers.values())


@pytest.mark.long
def test_each_worker_runs_only_the_stages_that_it_was_given(cluster):
    first = start(cluster, "intake", "extraction")
    publish_with_confluent(cluster, CHAT[:1])
    until(lambda: cluster.json("status")["lag"]["fusion"], first)
    assert cluster.json("status")["workers"] == {
        "intake": 1,
        "extraction": 1,
        "fusion": 0,
        "projection": 0,
        "consolidation": 0,
    }
    assert cluster.facts() == []

    second = start(cluster, "fusion", "projection")
    until(lambda: cluster.values("SELECT kind FROM fact_decisions"), first, second)
    assert cluster.facts() == [("Ann Lee", "city", "Berlin")]


def test_aborted_transactions_are_never_applied_and_leave_no_lag(cluster):
    worker = start(cluster, "intake")
    abort(cluster, [post(n, "Ann Lee", "aborted") for n in range(2, 6)], committed=[post(1, "Ann Lee", "kept")])
    until(lambda: cluster.values("SELECT text FROM messages") and not cluster.json("status")["lag"]["intake"], worker)
    assert cluster.values("SELECT text FROM messages") == ["kept"]


@pytest.mark.long
def test_a_bad_record_is_named_by_partition_and_offset_and_kept(cluster):
    worker = start(cluster, "intake", "projection")
    bad = [b"my secret, not JSON", b"\xff\x00 secret", None, {"chat": "c", "id": "1", "text": "secret"}]
    places = publish_with_confluent(cluster, [*bad, post(1, "Ann Lee", "a good secret")], key="key")
    until(lambda: len(cluster.json("dead-letters")) == len(bad) and cluster.json("status")["messages"], worker)

    log, letters = stop(worker), {letter["location"]: letter["payload"] for letter in cluster.json("dead-letters")}
    locations = [f"inbox partition {partition} offset {offset}" for partition, offset in places[:-1]]
    assert sorted(letters) == locations
    assert letters[locations[0]] == "my secret, not JSON"
    assert all(f"{location}: " in log for location in locations)
    assert "secret" not in log


@pytest.mark.long
def test_a_worker_serves_metrics_that_agree_with_status_and_stops_cleanly(on_either_log):
    retold, port = on_either_log, free_port()
    retold.system.store.log.publish([body(event) for event in (*CHAT[:2], b"{")])
    assert retold.json("status")["lag"] == {
        "intake": 3,
        "extraction": 0,
        "fusion": 0,
        "projection": 0,
        "consolidation": 0,
    }

    worker = start(retold, "--metrics-port", port)
    until(lambda: len(retold.facts()) == 2 and is_idle(retold), worker)
    status = retold.json("status")
    assert (status["messages"], status["unread"], status["dead_letters"]) == (2, 0, 1)
    with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/metrics") as response:
        metrics = set(response.read().decode().splitlines())
    assert metrics >= {
        *("retold_up 1.0", "retold_dead_letters 1.0", "retold_messages_total 2.0"),
        f"retold_events_total {status['events']}.0",
        *(f'retold_lag{{stage="{stage}"}} 0.0' for stage in STAGES),
        *(f'retold_workers{{stage="{stage}"}} 1.0' for stage in STAGES),
    }

    taken = retold.spawn("worker", "fusion", "--metrics-port", port)
    assert taken.wait(90) == 1
    assert "cannot serve metrics" in taken.log.read_text()
    assert "Berlin" not in stop(worker)
    until(lambda: not any(retold.json("status")["workers"].values()))
