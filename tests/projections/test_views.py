"""The public SQL views."""

from datetime import date, timedelta

import pytest

from tests.events import chat, fact

FACT = "fact_id entity_id entity_name predicate value value_entity_id valid_from from_precision confidence source evidence_count last_confirmed_at"  # noqa: E501
ITEM = "item_id entity_id entity_name predicate text status date date_precision key properties confidence source first_said_at last_said_at"  # noqa: E501
PROMISED = {
    "items": ITEM,
    "item_history": f"{ITEM} valid_from valid_until",
    "item_evidence": "item_id chat message_id quote run",
    "messages": "chat message_id sender_entity_id sender_name sent_at text reply_to status",
    "entities": "entity_id name kind status",
    "entity_aliases": "entity_id alias",
    "entity_identifiers": "entity_id identifier",
    "current_facts": FACT,
    "fact_history": f"{FACT} valid_until until_precision recorded_at",
    "fact_versions": f"{FACT} valid_until until_precision recorded_at known_from known_until",
    "fact_evidence": "fact_id chat message_id quote run",
    "relation_evidence": "relation_id chat message_id quote run",
    "fact_decisions": "decision_id kind entity_id predicate fact_id reason decided_at",
    "entity_relations": "relation_id relation_type source confidence metadata",
    "entity_relation_members": "relation_id entity_id role label properties valid_from valid_until",
    "reviews": "review_id kind status entity_id predicate fact_ids",
    "people": "entity_id name company position city next_birthday last_contact_at",
    "chats": "chat",
    "runs": "run",
    "model_usage": "model stage calls cost",
    "tool_calls": "session call_id tool arguments result error called_at returned_at",
    "dead_letters": "dead_letter_id stage reason payload failed_at",
}


def test_every_view_has_its_promised_columns_and_comments(retold):
    retold.json("status")
    commented = """SELECT relname || '.' || attname FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
                   WHERE relnamespace = 'retold'::regnamespace AND obj_description(c.oid) IS NOT NULL
                     AND col_description(c.oid, attnum) IS NOT NULL"""
    promised = {f"{view}.{name}" for view, names in PROMISED.items() for name in ["space", *names.split()]}
    assert promised <= set(retold.values(commented))
    assert retold.values("SELECT '[1,2]'::vector::text") == ["[1,2]"]


@pytest.mark.parametrize("days", [0, 3, -3])
def test_people_has_the_next_birthday(retold, days):
    day = retold.values("SELECT current_date")[0] + timedelta(days=days)
    retold.ingest(fact(1, "Ann", "birthday", f"1984-{day:%m-%d}"), fact(2, "Ben", "birthday", "1985"))
    expected = day if days >= 0 else date(day.year + 1, day.month, 1) + timedelta(days=day.day - 1)
    assert retold.values("SELECT name, next_birthday FROM people") == [("Ann", expected), ("Ben", None)]


def test_chats_runs_and_people_sum_up_what_was_read(retold):
    retold.ingest(*chat("Ann: I work at Alda", "Ben: hi", "Ann: I live in Oslo"))
    assert retold.values("SELECT chat, messages, senders FROM chats") == [("chat", 3, 2)]
    assert retold.values("SELECT run, extractor, status, messages FROM runs") == [("initial", "local", "live", 3)]
    ann = "SELECT company, city, last_contact_at::text FROM people WHERE name = 'Ann'"
    assert retold.values(ann) == [("Alda", "Oslo", "2024-01-01 12:03:00+00")]
