"""What something outside Retold has put on the log, or taken from it, is named, and costs no remaining copy."""

import json

import pytest

from retold.schemas.topics import Topic
from retold.streams.log.interface import Partition, Record
from retold.streams.runtime.settle import settle_decisions
from retold.streams.runtime.stage import catch_up
from retold.streams.stages.intake import intake_stage
from tests.events import fact, post
from tests.streams.admin.traces import in_tables, verified
from tests.streams.log.clients import drop_records, make_again, publish_with_confluent, put, raw_records
from tests.streams.runtime import workers

ANN, BOB = post(1, "Ann Lee", "I live in Oslo"), post(2, "Bob Ray", "I live in Riga")
FACTS = [("Ann Lee", "city", "Oslo"), ("Bob Ray", "city", "Riga")]


@pytest.fixture
def cluster(new_product):
    product = new_product("kafka")
    product.json("status")
    return product


def read_inbox(product):
    catch_up(product.system.store, intake_stage())
    settle_decisions(product.system.store)


def test_records_without_a_whole_envelope_are_dead_letters_once(cluster):
    cluster.ingest(ANN)
    [(_, ours)] = raw_records(cluster, "messages")
    envelope = json.loads(ours)
    odd = [envelope | {"seq": "1"}, envelope | {"space": 5}, envelope | {"time": "2025-01-01T00:00"}]
    strangers = [b'{"type":"retold.note.v1","seq":1}', b"\xff", *(json.dumps(event).encode() for event in odd)]
    for number, value in enumerate(strangers):
        put(cluster, "messages", value, key=str(number))
    put(cluster, "claims", ours)
    assert cluster.json("export", "log.jsonl")["lost"] == []
    cluster.json("rebuild")
    cluster.ingest(BOB)
    put(cluster, "messages", b"one more", key="more")
    cluster.json("rebuild")
    expected = [body.decode(errors="replace") for body in (*strangers, ours, b"one more")]
    assert cluster.values("SELECT payload FROM dead_letters") == sorted(expected)
    assert cluster.facts() == FACTS
    assert verified(cluster)


def test_inbox_records_that_were_dropped_unread_are_a_dead_letter_with_their_range(cluster):
    [(partition, _)] = publish_with_confluent(cluster, [ANN], key="chat")
    read_inbox(cluster)
    publish_with_confluent(cluster, [post(n, "Cy", "lost") for n in (7, 8, 9)], key="chat")
    drop_records(cluster, "inbox")
    publish_with_confluent(cluster, [BOB], key="chat")
    read_inbox(cluster)
    [location] = cluster.values("SELECT location FROM dead_letters")
    assert location.startswith(f"inbox partition {partition} offsets 1 to 3 ")
    drop_records(cluster, "inbox")
    read_inbox(cluster)
    assert (len(cluster.sql("TABLE messages")), len(cluster.sql("TABLE dead_letters"))) == (2, 1)


@pytest.mark.parametrize("count", [1, 6])
def test_an_inbox_that_was_made_again_is_read_from_its_start(cluster, count):
    publish_with_confluent(cluster, [post(n, "Ann", "old") for n in range(3)], key="chat")
    read_inbox(cluster)
    cluster.close()
    make_again(cluster, "inbox")
    publish_with_confluent(cluster, [post(10 + n, "Ann", "new") for n in range(count)], key="chat")
    read_inbox(cluster)
    assert len(cluster.sql("TABLE messages")) == 3 + count
    assert ["from offset 3" in location for location in cluster.values("SELECT location FROM dead_letters")] == [True]


def lose_messages(product):
    if "RETOLD_KAFKA" in product.environment:
        drop_records(product, "messages")
    else:
        product.sql("DELETE FROM retold_log.events WHERE topic = 'messages'")


@pytest.mark.long_after(1)
def test_a_rebuild_stops_at_a_loss_and_an_export_puts_it_back(on_either_log):
    retold = on_either_log
    retold.ingest(ANN)
    retold.json("export", "whole.jsonl")
    lose_messages(retold)
    retold.ingest(BOB)
    views = retold.views()
    for command in (["verify"], ["rebuild"], ["export", "partial.jsonl"]):
        done = retold.run(*command)
        assert (done.code, "seq 1 to 1" in done.out + done.err) == (1, True), command
        assert "makes them agree" not in done.out
    assert retold.views() == views
    assert retold.json("restore", "whole.jsonl")["events"] == 1
    assert retold.views() == views
    assert verified(retold)


def test_a_new_database_reports_no_loss_that_an_export_has_put_back(cluster, postgres):
    cluster.ingest(ANN)
    cluster.json("export", "whole.jsonl")
    lose_messages(cluster)
    cluster.json("restore", "whole.jsonl")
    cluster.close()
    postgres.lose(cluster)
    cluster.json("rebuild")
    cluster.ingest(BOB)
    assert (cluster.facts(), cluster.sql("TABLE dead_letters")) == (FACTS, [])


@pytest.mark.long_after(1)
def test_a_loss_that_is_accepted_becomes_a_dead_letter(on_either_log):
    retold = on_either_log
    retold.ingest(ANN, BOB)
    lose_messages(retold)
    assert retold.run("rebuild").code == 1
    retold.json("rebuild", "--accept-loss")
    assert ["seq 1 to 2" in location for location in retold.values("SELECT location FROM dead_letters")] == [True]
    retold.json("rebuild")
    retold.json("export", "log.jsonl")
    assert verified(retold)


@pytest.mark.long_after(1)
def test_a_rebuild_stops_at_an_event_of_ours_that_it_cannot_read(on_either_log):
    retold = on_either_log
    retold.ingest(ANN)
    if "RETOLD_KAFKA" in retold.environment:
        [(key, value)] = raw_records(retold, "messages")
        put(retold, "messages", value.replace(b'"text"', b'"txet"'), key)
    else:
        damaged = """replace(convert_from(body, 'UTF8'), '"text"', '"txet"')"""
        retold.sql(f"UPDATE retold_log.events SET body = convert_to({damaged}, 'UTF8') WHERE topic = 'messages'")
    done = retold.run("rebuild")
    assert (done.code, "retold.message.posted.v1 event is damaged" in done.err) == (1, True)
    assert retold.values("SELECT text FROM messages") == [ANN["text"]]
    assert not retold.run("verify", "--json").json["ok"]
    retold.json("rebuild", "--accept-loss")
    retold.json("rebuild")


@pytest.mark.parametrize("first", ["read", "write", "worker"])
@pytest.mark.long_after(1)
def test_a_database_from_an_older_dump_catches_up_with_the_log(cluster, postgres, first):
    cluster.ingest(ANN, post(3, "Cy Fox", "I live in Zorblat"), flags=["--no-wait"])
    cluster.ingest()
    with cluster.system.store.commit() as commit:  # so that the dump has them in its outbox
        intake = intake_stage()
        record = Record(Partition(Topic.INBOX), 0, json.dumps(post(4, "Cy Fox", "Zorblat is my town")).encode())
        intake.apply(commit, [record])
    dump = postgres.dump(cluster)
    cluster.json("erase", "--entity", "Cy Fox", "--yes")
    cluster.ingest(BOB)
    cluster.close()
    worker = workers.start(cluster) if first == "worker" else None
    postgres.restore(cluster, dump)
    later = fact(1, "Dee", "city", "Rome")
    if first == "read":
        assert [row["text"] for row in cluster.json("sql", "TABLE messages") if "Zorblat" in row["text"]] == []
    if worker:
        publish_with_confluent(cluster, [later])
        workers.until(lambda: len(cluster.facts()) == 3 and ("Dee", "city", "Rome") in cluster.facts(), worker)
        workers.stop(worker)
    cluster.ingest(later, post(5, "Eve", "I live in Bern"))
    assert cluster.facts() == [*FACTS, ("Dee", "city", "Rome"), ("Eve", "city", "Bern")]
    assert in_tables(cluster) == []
    assert not any(b"Zorblat" in value for value in dict(raw_records(cluster, "messages")).values())
    cluster.json("export", "log.jsonl")
    assert "I live in Bern" in (cluster.folder / "log.jsonl").read_text()
    assert verified(cluster)
