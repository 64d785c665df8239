"""What intake accepts, drops and rejects."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from retold import Retold
from retold.streams.runtime.settle import settle_decisions
from retold.streams.runtime.stage import catch_up
from retold.streams.stages.intake import intake_stage
from tests.events import delete, edit, fact, post, relation

HELLO = post(1, "Ann", "hello")


def line(event):
    return json.dumps(event).encode()


BAD = {
    b"{not json": "not valid JSON",
    b"[1, 2]": "not a JSON object",
    b'{"text": "caf\xe9"}': "not UTF-8",
    b'{"metadata":' + b"[" * 5000 + b"]" * 5000 + b"}": "nested",
    line(HELLO | {"text": "x" * 600_000}): "larger than 512 KiB",
    line({key: value for key, value in HELLO.items() if key != "sent_at"}): "sent_at is missing; add an ISO 8601 time",
    line(HELLO | {"sent_at": "yesterday"}): "sent_at is not a time",
    line(HELLO | {"sent_at": 20250304}): "sent_at is too small for Unix seconds",
    line(HELLO | {"edited_at": 0}): "edited_at is too small for Unix seconds",
    line(HELLO | {"sent_at": 1e300}): "sent_at is out of range",
    line(HELLO | {"text": 5}): "text should be a valid string",
    line(HELLO | {"id": ""}): "id is empty",
    line(HELLO | {"id": "x" * 5000}): "id should have at most 256",
    line(HELLO | {"sender": {}}): "sender needs an id or a name",
    line(HELLO | {"sender": {"id": "a", "role": "boss"}}): "sender.role should be 'user'",
    line(HELLO | {"space": "*"}): "space cannot be",
    line(HELLO | {"type": "message.liked"}): "unknown type 'message.liked'",
    line(HELLO | {"type": ["x"]}): "unknown type",
    line(HELLO | {"metadata": {"x": float("nan")}}): "NaN",
    line(HELLO | {"text": "other text"}): "already known with other text; add edited_at",
    line(fact(1, "Ann", "shoe_size", "41")): "unknown predicate: 'shoe_size'",
    line(fact(1, "Ann", "birthday", "1990-02-30")): "not a birthday",
    line(fact(1, "Ann", "city", " ")): "value is empty",
    line(fact(1, "Ann", "city", "Oslo", valid_from="2020-13")): "valid_from",
    line(fact(1, "Ann", "city", "Oslo", valid_from="2020", valid_until="2019")): "before valid_from",
    line(fact(1, "Ann", "city", "Oslo", confidence=2)): "confidence should be less than or equal to 1",
    line(relation(1, "marriage", *[(name, "spouse") for name in "ABC"])): "marriage takes 2 members, not 3",
    line(relation(1, "marriage", ("A", "spouse"), ("A", "spouse"))): "same member twice",
    line(relation(1, "parenthood", ("A", "parent"), ("B", "parent"))): "one member in each role",
    line(relation(1, "team", ("A", "member"), ("B", "mascot"))): "unknown role of team: 'mascot'",
    line({"type": "tool.returned", "id": 1, "session": "s", "at": 1700000000}): "result and error are both missing",
}


def test_each_bad_line_is_named_with_its_cause_and_kept_and_the_rest_goes_on(on_either_log):
    retold = on_either_log
    (retold.folder / "in.jsonl").write_bytes(b"\n".join([line(HELLO), *BAD, line(post(2, "Ann", "I live in Oslo"))]))
    for accepted in (2, 0):
        done = retold.run("ingest", "in.jsonl", "--encoding", "utf-8", "--json")
        assert (done.code, done.json["accepted"], done.json["rejected"]) == (1, accepted, len(BAD))
        letters = {row["location"]: row for row in retold.sql("TABLE dead_letters")}
        assert len(letters) == len(BAD)
    for number, (body, cause) in enumerate(BAD.items(), 2):
        letter = letters[f"in.jsonl:{number}"]
        assert cause in letter["reason"]
        assert f"in.jsonl:{number}: {letter['reason']}" in done.err
        assert letter["payload"] == body.decode(errors="replace")
    assert retold.facts() == [("Ann", "city", "Oslo")]
    assert retold.json("verify")["ok"]


def test_a_record_from_the_inbox_takes_the_same_path(on_either_log):
    store = on_either_log.system.store
    store.log.publish([line(HELLO), b"\x00junk", line(HELLO)])
    catch_up(store, intake_stage())
    settle_decisions(store)
    assert on_either_log.values("SELECT text FROM messages") == ["hello"]
    assert on_either_log.values("SELECT location FROM dead_letters") == ["inbox partition 0 offset 1"]


def test_sending_a_known_revision_again_changes_nothing(retold):
    events = [
        HELLO,
        edit(1, "hi"),
        HELLO | {"text": "hey", "edited_at": "2025-06-01T00:00Z"},
        delete(2),
        fact(1, "A", "city", "Oslo"),
    ]
    assert retold.ingest(*events)["accepted"] == 5
    before = retold.views()
    again = retold.ingest(*events, edit(1, "hey", "2025-06-01T03:00+03:00"))
    assert (again["accepted"], again["duplicates"]) == (0, 6)
    assert retold.views() == before


def test_an_edit_or_a_deletion_may_come_before_its_post(retold):
    retold.ingest(edit(1, "I live in Riga", "2025-02-01"), delete(2))
    assert retold.sql("TABLE messages") == []
    retold.ingest(
        post(1, "Ann", "I live in Oslo"), edit(1, "I live in Bern", "2025-01-01"), post(2, "Ann", "I am vegan")
    )
    retold.ingest(edit(2, "I am vegetarian", "2026-01-01"))
    assert retold.values("SELECT text, status FROM messages") == [("I live in Riga", "edited"), (None, "deleted")]
    assert retold.facts("fact_history") == [("Ann", "city", "Riga")]


@pytest.mark.parametrize(
    ("sent_at", "flags", "hours"),
    [
        (1700000000, (), 0),
        (1700000000000, (), 0),
        ("1700000000", (), 0),
        ("2023-11-14T22:13:20", (), 0),
        ("2023-11-15 01:13:20", ("--tz", "Europe/Moscow"), 3),
        ("2023-11-14T17:13:20-05:00", ("--tz", "Europe/Moscow"), -5),
    ],
)
def test_times_are_read_in_every_form_and_keep_their_offset(retold, sent_at, flags, hours):
    retold.ingest(HELLO | {"sent_at": sent_at}, flags=flags)
    expected = datetime.fromtimestamp(1700000000, UTC), timedelta(hours=hours)
    assert retold.values("SELECT sent_at, utc_offset FROM messages") == [expected]


def test_yesterday_is_the_senders_yesterday(retold):
    retold.ingest(post(1, "Ann", "I started at Norvik yesterday", "2025-03-04T01:00:00+12:00"))
    assert retold.values("SELECT valid_from::text, from_precision FROM current_facts") == [
        ("2025-03-03 00:00:00+00", "day")
    ]


def test_what_was_assumed_or_ignored_gets_one_warning(retold):
    events = [post(n, "Ann", "hi", "2024-01-01T10:00", likes=3, metadata={"k": n}) for n in range(3)]
    done = retold.run("ingest", retold.write(events))
    assert (done.code, done.err.count("'likes'"), done.err.count("--tz")) == (0, 1, 1)
    assert retold.values("SELECT metadata ->> 'k' FROM messages") == ["0", "1", "2"]


def test_a_caller_of_publish_is_told_what_was_assumed_in_each_event(retold):
    with Retold(settings=retold.system.settings) as memory:
        done = memory.publish([post(n, "Ann", "hi", "2024-01-01T10:00") for n in (1, 2)] + [post(3, "Ann", "hi")])
    warned = ("a time has no offset and was read as UTC; add one",)
    assert [result.warnings for result in done.results] == [warned, warned, ()]


def test_nul_and_lone_surrogates_are_replaced_and_integer_ids_are_strings(retold):
    retold.ingest(HELLO | {"id": 2**70, "chat": 7, "sender": {"id": 5, "name": "A\0"}, "text": "a\0b\ud800"})
    row = "SELECT chat, message_id, sender_name, text FROM messages"
    assert retold.values(row) == [("7", str(2**70), "A\ufffd", "a\ufffdb\ufffd")]


def test_an_events_own_space_wins_and_nothing_crosses(retold):
    retold.ingest(post(1, "Ann", "I live in Oslo"), post(1, "Ann", "I live in Riga", space="b"), flags=("--space", "a"))
    assert retold.values("SELECT space, value FROM current_facts") == [("a", "Oslo"), ("b", "Riga")]
    assert len(set(retold.values("SELECT entity_id FROM entities"))) == 2


def test_a_tools_result_may_come_before_its_call(retold):
    call = {"id": "1", "session": "s", "at": "2024-01-01T00:00Z"}
    retold.ingest(
        call | {"type": "tool.returned", "result": {"hits": [1]}},
        call | {"type": "tool.returned", "session": "t", "error": "no"},
    )
    retold.ingest(call | {"type": "tool.called", "tool": "search", "arguments": {"q": "x"}})
    rows = retold.values("SELECT session, tool, arguments, result, error FROM tool_calls")
    assert rows == [("s", "search", {"q": "x"}, {"hits": [1]}, None), ("t", None, None, None, "no")]


def test_a_dead_letter_that_fails_for_another_reason_gives_that_too(retold):
    retold.run("ingest", retold.write([fact(1, "Ann", "car", "Saab")]))
    [(letter, first)] = retold.values("SELECT dead_letter_id, reason FROM dead_letters")
    retold.ingest(fact(1, "Ann", "city", "Oslo"))
    (retold.folder / "own.toml").write_text('[predicates.car]\nrule = "many"\n')
    retold.json("ontology", "set", "own.toml")
    for _ in range(2):
        assert retold.run("dead-letters", "retry").code == 1
        reason = f"this id is already known with other content; send it under a new id (at first: {first})"
        assert retold.values("SELECT dead_letter_id, reason FROM dead_letters") == [(letter, reason)]
    retold.json("rebuild")
    assert retold.values("SELECT dead_letter_id, reason FROM dead_letters") == [(letter, reason)]


def test_a_statement_whose_aliases_were_not_stored_is_a_duplicate(retold):
    """As 0.1.0 stored it, which ignored aliases."""
    stated = fact(1, "Ann", "city", "Oslo")
    retold.ingest(stated)
    again = stated | {"entity": stated["entity"] | {"aliases": ["Annie"]}}
    done = retold.run("ingest", retold.write([again, again | {"value": "Riga"}]), "--json").json
    assert (done["duplicates"], done["rejected"], "new id" in done["warnings"][0]) == (1, 1, True)
