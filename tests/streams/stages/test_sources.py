"""A team's own records, from a file and from Kafka."""

import json
import time

from confluent_kafka.admin import NewTopic
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer

from retold.streams.log.interface import Partition, Record
from retold.streams.runtime.stage import catch_up
from retold.streams.stages.sources import context_of, source_stages
from tests.agents.sources.test_mapping import agent_spans, export
from tests.e2e.docs.pages import blocks
from tests.events import chat, post
from tests.fakes.registry import FakeRegistry
from tests.product import eventually
from tests.retold.adapters.sources.test_binary import record_of, serializer
from tests.streams.log import clients
from tests.streams.runtime import workers

SUPPORT = blocks("sources.md", "toml")[0]
PAYLOAD = record_of(
    "Payload",
    conversation=record_of("Conversation", id="string"),
    id="string",
    author=record_of("Author", id="string", name="string"),
    ts="string",
    body=["null", "string"],
)


def theirs(event, tenant="acme"):
    author = {"id": event["sender"], "name": event["sender"]}
    payload = {"conversation": {"id": event["chat"]}, "id": event["id"], "author": author}
    return {
        "event": "message_created",
        "tenant": tenant,
        "payload": payload | {"ts": event["sent_at"], "body": event["text"]},
    }


def define(product, *definitions):
    (path := product.folder / "sources.toml").write_text("\n".join(definitions))
    product.environment["RETOLD_SOURCES"] = str(path)


def on_topic(product, name, more=""):
    return SUPPORT.replace('"support"', f'"{name}"\n{more}').replace("support.events", clients.named(product, name))


def create(product, name):
    client, topic = clients.admin(product), clients.named(product, name)
    client.create_topics([NewTopic(topic, 2)])[topic].result(90)
    eventually(lambda: topic in client.list_topics(timeout=90).topics)


def send(product, name, bodies, **more):
    client = clients.producer(product)
    for body in bodies:
        client.produce(clients.named(product, name), clients.body(body), **{"partition": 0} | more)
    assert client.flush(90) == 0


def log_text(product):
    return product.run("events").out + str(product.sql("TABLE retold_state.dead_letters"))


def test_the_manuals_record_gives_its_answer_however_the_file_is_laid_out(retold):
    define(retold, SUPPORT)
    record = json.loads(blocks("sources.md", "json")[0])
    layouts = [json.dumps(record), json.dumps(record, indent=2), json.dumps([record, {"event": "typing"}], indent=2)]
    done = [
        retold.run("ingest", "-", "--source", "support", "--json", stdin=text.encode("utf-16")).json for text in layouts
    ]
    assert [(one["accepted"], one["duplicates"], one["skipped"]) for one in done] == [
        (1, 0, {}),
        (0, 1, {}),
        (0, 1, {"unmapped": 1}),
    ]
    assert retold.values(blocks("sources.md", "sql")[0]) == [
        ("Dana Whitfield", "company", "Norvik", "I work at Norvik")
    ]


def test_a_retry_maps_a_record_anew_and_none_stays_in_the_sources_own_space(retold):
    define(retold, SUPPORT)
    renamed, spaceless, unwanted = map(theirs, chat("Ann: I live in Riga", "Bob: Hello", "Eve: a secret"))
    renamed["payload"]["words"] = renamed["payload"].pop("body")
    spaceless["org"] = spaceless.pop("tenant")
    del unwanted["tenant"]
    assert retold.run("ingest", retold.write([renamed, spaceless, unwanted]), "--source", "support").code == 1

    mended = SUPPORT.replace('"payload.body"', '"payload.body || payload.words"').replace('"tenant"', '"tenant || org"')
    define(retold, mended)
    done = retold.run("dead-letters", "retry", "--json").json
    assert done["retried"] == 2 and ["tenant || org" in reason for reason in done["failed"].values()] == [True]
    assert retold.values("SELECT space, text FROM messages") == [("acme", "Hello"), ("acme", "I live in Riga")]
    assert retold.facts() == [("Ann", "city", "Riga")]

    assert "Hello" not in retold.run("events", "--space", "source.support").out
    assert "a secret" in log_text(retold)
    retold.json("dead-letters", "discard", "--all")
    assert "a secret" not in log_text(retold)


def test_binary_keys_and_headers_stay_apart():
    def seen(raw):
        context = context_of(Record(Partition("desk"), 0, b"{}", key=raw, headers=(("tenant", raw),)))
        return context.key, context.headers["tenant"]

    assert [seen(number.to_bytes(2)) for number in (200, 201)] == [("00c8", "00c8"), ("00c9", "00c9")]
    assert seen("чат".encode()) == ("чат", "чат")


def test_a_check_begins_where_the_source_would_and_nothing_from_before_its_start_is_read(new_product):
    retold, now = new_product("kafka"), int(time.time())
    create(retold, "desk")
    for hours, event in zip((3, 2, 1), chat("Ann: first", "Ann: second", "Ann: third"), strict=True):
        send(retold, "desk", [theirs(event)], timestamp=(now - hours * 3600) * 1000)
    starts = {"timed": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(now - 9000)), "now": '"now"', "later": '"2999"'}
    desk = on_topic(retold, "desk", "start = START")
    define(retold, *(desk.replace('"desk"', f'"{name}"').replace("START", start) for name, start in starts.items()))
    checked = [retold.json("sources", "check", name, "--limit", 1) for name in starts]
    assert [record["events"][0]["event"]["text"] for [record] in checked] == ["second", "third", "third"]
    later = source_stages(store := retold.system.store)[-1]
    catch_up(store, later)
    send(retold, "desk", [theirs(post(9, "Ann", "too early"))])
    catch_up(store, later)
    assert not retold.sql("TABLE messages")


def test_spans_that_repeat_a_conversation_store_it_once(retold):
    define(retold, '[[source]]\nname = "agent"\nformat = "otlp"')
    assert retold.ingest(export(*agent_spans()), flags=("--source", "agent"))["rejected"] == 0
    assert retold.values("SELECT text FROM messages") == ["I live in Riga", "It rains"]
    assert retold.values("SELECT tool, result FROM tool_calls WHERE session = 'c1'") == [("weather", {"sky": "rain"})]
    assert retold.facts() == [("Ann", "city", "Riga")]
    retold.json("erase", "--entity", "u1", "--yes")
    assert not retold.sql("TABLE tool_calls")


def test_json_and_avro_topics_end_in_the_facts_of_plain_events_through_kill_9(new_product):
    retold = new_product("kafka")
    cities = ("Riga", "Oslo", "Lima", "Bern")
    plain = [post(n, f"Person{n % 10}", f"I moved to {cities[n % 4]}", n * 10_000, f"c{n % 10}") for n in range(60)]
    with FakeRegistry() as registry:
        schema = json.dumps(record_of("Event", event="string", tenant="string", payload=PAYLOAD))
        as_avro = serializer(AvroSerializer, SchemaRegistryClient({"url": registry.url}), schema)
        avro = on_topic(retold, "avro", f'format = "avro"\nregistry = "{registry.url}"')
        define(retold, on_topic(retold, "json"), avro, on_topic(retold, "missing"))
        for name in ("json", "avro"):
            create(retold, name)

        def publish(events, partition):
            send(retold, "json", [theirs(event, "json") for event in events], partition=partition)
            send(retold, "avro", [as_avro(theirs(event, "avro")) for event in events], partition=partition)

        publish([plain[0] | {"text": None}, *plain[:30]], 0)
        send(retold, "json", [{"event": "typing"}, None])
        checked = retold.run("sources", "check", "avro", "--limit", 2, "--json")
        assert [record["events"][0]["status"] for record in checked.json] == ["rejected", "accepted"]
        assert checked.code == 1 and not retold.sql("TABLE messages")

        # The kill falls inside a commit that has mapped its records and moved its offsets.
        with retold.system.database.transaction() as connection:
            connection.execute("LOCK retold_state.messages IN SHARE MODE")
            worker = workers.start(retold, "intake")
            waiting = (
                "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'relation'"
            )
            workers.until(lambda: retold.values(waiting) == [2], worker)
            worker.kill()
            worker.wait()
        publish(plain[20:], 1)
        worker = workers.start(retold)
        retold.ingest(*plain, flags=("--space", "plain"))
        workers.until(
            lambda: retold.values("SELECT count(*) FROM messages") == [180] and workers.is_idle(retold), worker
        )
        [pause] = retold.json("status")["paused"]
        workers.stop(worker)

    assert pause["stage"] == "source.missing" and "no topic" in pause["cause"]
    assert clients.named(retold, "missing") not in clients.admin(retold).list_topics(timeout=90).topics
    for name, rows in retold.knowledge().items():
        of_json, of_avro, of_plain = (
            [row[1:] for row in rows if row[0] == space] for space in ("json", "avro", "plain")
        )
        assert of_json == of_avro == of_plain, name
    assert len(retold.facts()) == 30
    assert [
        json.loads(line)["data"]["id"]
        for line in retold.run("events", "--topic", "messages", "--space", "avro").out.splitlines()
    ].count("25") == 1
    reason = "text is missing (map.text is 'payload.body')"
    assert retold.values("SELECT space, location, reason FROM dead_letters") == [
        (name, f"source {name}: {clients.named(retold, name)} partition 0 offset 0", reason)
        for name in ("avro", "json")
    ]


def test_a_source_starts_where_it_is_told_and_follows_its_topic(new_product, postgres):
    retold = new_product("kafka")
    old, recent, new, reborn = map(theirs, chat("Ann: old", "Ann: recent", "Ann: new", "Ann: reborn"))
    now = int(time.time())
    create(retold, "desk")
    send(retold, "desk", [old], timestamp=(now - 7200) * 1000)
    send(retold, "desk", [recent])
    starts = {"now": '"now"', "timed": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(now - 3600))}
    desk = on_topic(retold, "desk", "start = START")
    define(
        retold,
        *(
            desk.replace('"desk"', f'"{name}"').replace("START", start).replace('"tenant"', f"\"'{name}'\"")
            for name, start in starts.items()
        ),
    )

    def read():
        store = retold.system.store
        for stage in source_stages(store):
            catch_up(store, stage)
        store.log.flush()
        return retold.values("SELECT space, text FROM messages")

    assert read() == [("timed", "recent")]
    send(retold, "desk", [new])
    retold.close()
    postgres.lose(retold)
    assert read() == [("now", "new"), ("timed", "new"), ("timed", "recent")]

    clients.make_again(retold, "desk")
    send(retold, "desk", [reborn])
    assert {("now", "reborn"), ("timed", "reborn")} < set(read())

    send(retold, "desk", [theirs(post(9, "Ann", "unread"))])
    attributes = {"ce_specversion": "1.0", "ce_type": "message.posted", "ce_id": "1", "ce_space": "now"}
    send(retold, "inbox", [post(7, "Bob", "in binary mode", chat="other")], headers=attributes)
    receipt = retold.json("erase", "--space", "now", "--chat", "chat", "--yes", "--purge-inbox")
    assert receipt["messages"] == 3
    assert "desk" not in str(receipt), "Retold neither searched nor changed that topic"
    assert retold.values("SELECT text FROM messages WHERE space = 'now'") == ["in binary mode"]
    assert len(clients.raw_records(retold, "desk")) == 2
    assert "unread" not in retold.run("events", "--space", "now").out  # though Kafka has yet to compact it
    assert ["deleted and made again" in reason for reason in retold.values("SELECT reason FROM dead_letters")] == [
        True
    ] * 2
