"""Erased means gone: from every table, export and topic, whatever happens afterwards."""

import json
import threading
from datetime import UTC, datetime, timedelta
from unittest import mock

import pytest

from retold.schemas.topics import Topic
from retold.streams.admin import erasure, overwriting
from retold.streams.log.kafka import requirements, topics
from tests.events import chat, delete, edit, fact, item, post, relation, withdraw
from tests.fakes.script import Answer, call, finding, nothing, record
from tests.product import eventually
from tests.streams.admin.traces import MARKER, fact_id, in_tables, in_topics, reading, traces, verified

ZOE = {"id": "tg:zorblat", "name": "Zoe Zorblat", "handle": "zorblat"}
BYSTANDERS = [post(1, "Ann Lee", "I live in Oslo"), post(1, "Bob Ray", "I work at Norvik", space="other")]
THEIR_FACTS = [("Ann Lee", "city", "Oslo"), ("Bob Ray", "company", "Norvik")]
ZOES_OWN = {"id": ZOE["id"], "name": ZOE["name"]}

CASES = {
    "a message": (
        ["--chat", "chat", "--id", "2"],
        [
            post(2, "Ann Lee", "I live in Zorblat. My wife Zorblata works at Zorblatco", metadata={"k": MARKER}),
            edit(2, "I live in Zorblatville", at=5),
            post(2, "Ann Lee", "The same id with other text: Zorblat"),
        ],
    ),
    "a deleted message": (["--chat", "chat", "--id", "2"], [post(2, ZOE, "I work at Zorblatco"), delete(2)]),
    "a chat": (
        ["--chat", "Zorblat club"],
        [
            post(2, ZOE, "I work at Zorblatco", chat="Zorblat club"),
            post(3, "Ann Lee", "I live in Zorblat", chat="Zorblat club"),
            post(5, {"id": "Ann Lee", "name": "Ann Zorblat"}, "Hi", chat="Zorblat club"),
            edit(9, "Zorblat, ahead of its post", chat="Zorblat club"),
            {"chat": "Zorblat club", "id": "4", "text": "no sender"},
        ],
    ),
    "a sender": (
        ["--entity", "Zoe Zorblat"],
        [
            post(2, ZOE, "I work at Zorblatco"),
            post(3, ZOE, "Nothing to learn from Zorblat"),
            post(4, "Ann Lee", "Hello", forwarded_from=ZOES_OWN),
            fact(1, "", "hobby", "zorblatting", entity=ZOES_OWN, metadata={"k": MARKER}),
            relation(2, "friendship", ("Cy Fox", "friend"), ("", "friend", {"entity": ZOES_OWN, "label": MARKER})),
            withdraw(3),
            fact(3, "", "city", MARKER, entity=ZOES_OWN),
            {"chat": "chat", "id": "6", "sender": ZOE, "text": "no time"},
            {"type": "fact.stated", "id": "7", "entity": {"name": "ZOE ZORBLAT"}},
        ],
    ),
    "a third person": (["--entity", "Zorblata"], [post(2, "Ann Lee", "My wife Zorblata works at Zorblatco")]),
    "someone only a deleted message named": (
        ["--entity", "Zorblata"],
        [post(2, "Ann Lee", "My wife Zorblata lives in Zorblat"), delete(2)],
    ),
    "a company": (["--entity", "Zorblatco"], [post(2, "Ann Lee", "I work at Zorblatco")]),
    "a space": (
        ["--all", "--space", "third"],
        [
            post(2, ZOE, "My wife Zorblata works at Zorblatco", chat=MARKER, space="third"),
            fact(1, MARKER, "city", MARKER, space="third"),
            {"type": "tool.called", "id": "1", "session": MARKER, "tool": "t", "arguments": {}, "space": "third"}
            | {"at": "2024-01-01T00:00:00Z"},
            {"space": "third", "text": MARKER},
        ],
    ),
}


def told(product, events):
    """One at a time, so that what is later edited away or deleted was first believed."""
    for event in events:
        product.run("ingest", product.write([event]))


def erase(product, *target):
    return product.json("erase", *target, "--yes")


def assert_gone(product):
    assert traces(product) == []
    assert product.facts() == THEIR_FACTS
    assert verified(product)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.long_after(4)
def test_nothing_is_left_or_comes_back(hosted, case):
    retold, (target, events) = hosted(), CASES[case]
    retold.ingest(*BYSTANDERS)
    told(retold, events)
    standby = retold.json("reprocess")["run"]
    retold.json("export", "older")
    assert "retold_log.events" in in_tables(retold)

    erase(retold, *target)
    assert_gone(retold)

    retold.run("ingest", retold.write(events))
    retold.json("restore", "older")
    retold.json("promote", standby)
    retold.json("rebuild")
    retold.ingest(post(50, "Ann Lee", "Still here", at="2030-01-01"))
    assert_gone(retold)


@pytest.mark.long
def test_kafka_drops_the_bytes_by_the_time_on_the_receipt(hosted, postgres):
    def hasty(topic):
        return requirements.topic_settings(topic) | ({} if topic is Topic.INBOX else {"max.compaction.lag.ms": "1000"})

    retold, (target, events) = hosted("kafka"), CASES["a sender"]
    with mock.patch.object(topics, "topic_settings", hasty):
        retold.ingest(*BYSTANDERS)
    retold.run("ingest", retold.write(events))
    retold.system.store.log.publish([json.dumps(post(8, ZOE, "Zorblat, still in the inbox")).encode()])
    assert {"inbox", "messages", "claims", "decisions", "tool-calls", "dead-letters"} == set(in_topics(retold))

    receipt = erase(retold, *target, "--purge-inbox")
    assert datetime.fromisoformat(receipt["inbox_dropped_by"]) <= datetime.now(UTC)
    assert_gone(retold)
    eventually(lambda: not in_topics(retold))
    assert datetime.now(UTC) < datetime.fromisoformat(receipt["bytes_dropped_by"])

    views = retold.views()
    retold.close()
    postgres.lose(retold)
    retold.json("rebuild")
    assert retold.views() == views
    retold.run("ingest", retold.write(events))
    assert_gone(retold)


@pytest.mark.long
def test_a_replay_honours_erasures_that_kafka_has_not_compacted_yet(hosted, postgres):
    retold, cases = hosted("kafka"), [CASES["a chat"], CASES["a space"]]
    retold.run("ingest", retold.write([*BYSTANDERS, *(event for _, events in cases for event in events)]))
    receipt = [erase(retold, *target) for target, _ in cases][-1]
    assert in_topics(retold)
    assert datetime.fromisoformat(receipt["log_dropped_by"]) > datetime.now(UTC) + timedelta(days=1)
    assert datetime.fromisoformat(receipt["bytes_dropped_by"]) > datetime.now(UTC) + timedelta(days=14)

    views = retold.views()
    retold.close()
    postgres.lose(retold)
    retold.json("rebuild")
    assert retold.views() == views
    assert_gone(retold)


def test_a_superseded_fact_becomes_current_again(hosted):
    retold = hosted()
    retold.ingest(*BYSTANDERS, post(2, "Ann Lee", "I live in Zorblat", at="2024-06-01"))
    assert ("Ann Lee", "city", "Oslo") not in retold.facts()
    erase(retold, "--chat", "chat", "--id", "2")
    assert_gone(retold)


def test_what_only_a_standby_run_has_read_of_someone_goes_with_them(hosted, model):
    retold = hosted()
    retold.ingest(*BYSTANDERS, post(2, "Ann Lee", "My wife Zorblata lives in Rome"))
    model.script.append(nothing)
    retold.ingest(post(3, "Ann Lee", "My wife Zorblata works at Acme"))
    retold.json("reprocess")
    assert erase(retold, "--entity", "Zorblata")["messages_redacted"] == 2
    assert_gone(retold)


def test_a_short_id_matches_nobody_elses_words(hosted):
    retold = hosted()
    retold.ingest(post(1, {"id": "7", "name": "Zoe Zorblat"}, "Hello"))
    retold.run("ingest", retold.write([{"chat": "chat", "id": "7", "sender": "Ann Lee", "text": "no time"}]))
    erase(retold, "--entity", "7")
    assert (traces(retold), retold.values("SELECT count(*) FROM dead_letters")) == ([], [1])


def test_verdicts_go_with_the_words_that_they_repeat(hosted):
    retold = hosted()
    retold.ingest(*BYSTANDERS, post(2, "Cy Fox", "I live in Zorblat. I work at Zorblatco"))
    retold.json("review", "reject", fact_id(retold, "Zorblat"))
    retold.json("review", "end", fact_id(retold, "Zorblatco"))
    erase(retold, "--chat", "chat", "--id", "2")
    assert_gone(retold)


def test_an_entity_goes_with_all_that_is_merged_into_it(hosted):
    retold = hosted()
    retold.ingest(*BYSTANDERS, post(2, ZOE, "I live in Zorblat"), fact(1, "Zed", "hobby", "zorblatting"))
    retold.json("merge", "Zed", "Zoe Zorblat")
    retold.json("set", "Zed", "diet", "zorblats")
    erase(retold, "--entity", "Zed")
    assert_gone(retold)

    retold.ingest(post(3, ZOE | {"name": "Zoe"}, "I live in Rome", at="2099-01-01"))
    assert ("Zoe", "city", "Rome") in retold.facts("fact_history")


def test_erasing_the_messages_of_one_merged_identity_leaves_the_other_its_facts(hosted):
    retold = hosted()
    retold.ingest(*BYSTANDERS, post(2, ZOE, "I work at Zorblatco", chat="hers"))
    retold.json("merge", "Ann Lee", "Zoe Zorblat")
    erase(retold, "--chat", "hers")
    assert_gone(retold)


def test_a_namesake_keeps_their_messages(hosted):
    retold = hosted()
    retold.ingest(post(1, "Ann Lee", "My friend Masha lives in Zorblat"))
    retold.ingest(post(1, "Bob Ray", "My wife Masha lives in Oslo", chat="his"))
    retold.json("reprocess")
    erase(retold, "--entity", *retold.values("SELECT entity_id FROM current_facts WHERE value = %s", MARKER))
    assert (traces(retold), retold.facts()) == ([], [("Masha", "city", "Oslo")])


def test_a_name_goes_from_those_who_were_called_after_it(hosted, model):
    def of_a_wife(asked):
        said = asked.messages[0]
        wife = {"ref": "n1", "mentioned_as": "wife", "related_to": said.sender}
        city = finding("facts", said.text, who="n1", predicate="city", value="Rome")
        return nothing(asked) if asked.turn else Answer([record(city, people=[wife])])

    retold = hosted()
    retold.ingest(post(1, {"id": "7", "name": "Cy Zorblat"}, "Hello", at="2024-06-01", chat="secret"))
    model.respond = of_a_wife
    retold.ingest(post(1, {"id": "7", "name": "Cy"}, "The wife is in Rome"))
    assert retold.facts() == [("wife (Cy Zorblat)", "city", "Rome")]
    erase(retold, "--chat", "secret")
    assert (traces(retold), retold.facts()) == ([], [("wife (Cy)", "city", "Rome")])


@pytest.mark.parametrize("flags", [["--no-wait"], ["--max-cost", "0.000001"]])
def test_a_sender_whose_messages_are_still_unread_can_be_erased(hosted, flags):
    retold = hosted()
    retold.run("ingest", retold.write([*BYSTANDERS, post(2, ZOE, "I live in Zorblat", chat=MARKER)]), *flags)
    assert erase(retold, "--entity", "Zoe Zorblat")["messages"] == 1
    retold.ingest(*BYSTANDERS)
    assert_gone(retold)


@pytest.mark.long
def test_prompts_that_wait_in_a_batch_are_dropped(hosted, model):
    retold, model.hold_batches = hosted(), True
    file = retold.write([*BYSTANDERS, post(2, ZOE, "I live in Zorblat")])
    importer = retold.spawn("ingest", file, "--batch")
    eventually(lambda: "retold_log.batched" in in_tables(retold))
    erase(retold, "--chat", "chat", "--id", "2")
    assert in_tables(retold) == []
    model.hold_batches = False
    assert importer.wait(90) == 0, importer.log.read_text()
    assert_gone(retold)


@pytest.mark.parametrize("in_flight", [post(3, ZOE, "I live in Zorblat"), post(3, "Ann Lee", "Guess who", chat="x")])
@pytest.mark.long
def test_an_answer_that_was_under_way_is_not_logged(hosted, model, in_flight):
    asked_for, erased = threading.Event(), threading.Event()

    def copying_memory(asked):
        asked_for.set()
        erased.wait(90)
        return Answer([call("find_entity_by_name", name="Zoe Zorblat"), *reading()(asked).calls])

    retold = hosted()
    retold.ingest(*BYSTANDERS, post(2, ZOE, "I work at Zorblatco"))
    model.script.append(copying_memory)
    importer = retold.spawn("ingest", retold.write([in_flight]))
    assert asked_for.wait(90)
    erase(retold, "--entity", "Zoe Zorblat")
    erased.set()
    assert importer.wait(90) == 0, importer.log.read_text()
    assert_gone(retold)


@pytest.mark.parametrize("step", ["complete", "scan", "ErasureCompleted"])
def test_an_interrupted_erasure_is_completed_by_the_same_command(hosted, step):
    class Killed(BaseException):
        pass

    retold = hosted()
    retold.ingest(*BYSTANDERS, post(2, ZOE, "I work at Zorblatco"))
    with (
        mock.patch.object(erasure if step == "complete" else overwriting, step, side_effect=Killed),
        pytest.raises(Killed),
    ):
        retold.run("erase", "--entity", "Zoe Zorblat", "--yes")
    assert "interrupted erasure" in retold.run("erase", "--entity", "Zoe Zorblat", "--yes").err
    assert_gone(retold)


def test_a_newer_export_brings_its_erasures_to_a_copy(hosted):
    retold, copy = hosted(), hosted()
    retold.ingest(*BYSTANDERS, post(2, ZOE, "I work at Zorblatco"))
    retold.json("export", "older")
    erase(retold, "--entity", "Zoe Zorblat")
    retold.json("export", "newer")
    copy.json("restore", retold.folder / "older")
    copy.json("restore", retold.folder / "newer")
    assert_gone(copy)
    assert copy.views() == retold.views()


def test_a_mistaken_command_erases_nothing(hosted):
    retold = hosted()
    retold.ingest(*chat("Ann Lee: I live in Oslo"))
    views = retold.views()
    for target in (["--chat", "none"], ["--chat", "chat", "--id", "9"], ["--entity", "Zed"], ["--all", "--space", "x"]):
        assert retold.run("erase", *target, "--yes").code == 1
    for usage in (["--all"], ["--yes"], ["--id", "1", "--yes"], ["--all", "--chat", "chat", "--yes"]):
        assert retold.run("erase", *usage).code == 2
    assert retold.views() == views


def test_the_feed_has_the_producers_ids_and_loses_an_erased_one_from_the_rows_of_someone_once_merged(retold):
    def ids_in_the_feed():
        printed = retold.run("events", "--topic", "decisions").out.splitlines()
        changes = [json.loads(line)["data"].get("rows", {}) for line in printed]
        found = {(row["predicate"], row.get("producer_id")) for rows in changes for row in rows.get("facts", ())}
        found |= {(row["predicate"], row.get("producer_id")) for rows in changes for row in rows.get("items", ())}
        members = (member for rows in changes for row in rows.get("relations", ()) for member in row["members"])
        return found | {(member["role"], member.get("producer_id")) for member in members}

    retold.ingest(
        fact(1, MARKER, "city", "Oslo"),
        fact(2, "Bob Ray", "position", "cook"),
        item(3, "Bob Ray", "note", "Likes figs"),
        relation(4, "parenthood", ("Bob Ray", "parent"), ("Cy Fox", "child")),
    )
    bobs = {(name, "crm:Bob Ray") for name in ("position", "note", "parent")} | {("child", "crm:Cy Fox")}
    assert ids_in_the_feed() == {("city", f"crm:{MARKER}"), *bobs}
    retold.json("merge", "Bob Ray", MARKER)
    assert ("position", f"crm:{MARKER}") in ids_in_the_feed()
    retold.json("unmerge", "Bob Ray")
    retold.json("erase", "--entity", MARKER, "--yes")
    assert traces(retold) == [] and ids_in_the_feed() >= bobs
    assert verified(retold)
