"""Odd but well-formed events of every inbound type stop nothing, and are each stored or named."""

import json
from datetime import timedelta, timezone

from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from retold.schemas.inbound import INBOUND_TYPES
from retold.schemas.ontology import default_ontology
from retold.streams.intake import intake_stage
from retold.streams.stage import catch_up
from tests.events import post
from tests.history.traces import verified

ONTOLOGY = default_ontology()
AWKWARD = [
    "\0",
    "\ud800",
    "%s %(x)s {0}",
    "'; --",
    "\\u0000",
    "\u202e\u200b",
    "İß𝒳",
    " ",
    "x" * 255,
    "я" * 1000,
    "a b " * 200,
]
words = st.one_of(st.sampled_from(AWKWARD), st.text(max_size=30), st.sampled_from(["Ann Lee", "Oslo", "1990-02-28"]))
keys = st.one_of(st.integers(0, 3), st.integers(0, 3), st.text(min_size=1, max_size=256), st.just("😀" * 256))
zones = st.integers(-1439, 1439).map(lambda minutes: timezone(timedelta(minutes=minutes)))
times = st.one_of(
    st.datetimes(timezones=zones | st.none()).map(lambda time: time.isoformat()),
    st.sampled_from(["1001-01-01T00:00:00+15:59", "8999-12-31T23:59:59.999999-15:59", "2025-03-05T10:00:00+16:00"]),
    st.integers(-(10**10), 10**13),
)
dates = st.dates().map(str) | st.sampled_from(["0001", "9999", "9999-12-31", "2024-02"])
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
    max_leaves=5,
)
objects = st.dictionaries(words, values, max_size=3)
people = st.fixed_dictionaries({"id": keys}, optional={"name": words, "handle": words})
entities = st.fixed_dictionaries({}, optional={"id": keys, "name": words, "kind": st.sampled_from(ONTOLOGY.kinds)})
phrases = st.sampled_from(["I live in {}", "I started at {} yesterday", "My wife {} is moving to Oslo next year", "{}"])
texts = st.builds(str.format, phrases, words) | st.sampled_from(["z" * 5000, "I like tea. " * 300, "Я живу в Риге"])
span = {"valid_from": dates, "valid_until": dates}
stated = {"confidence": st.floats(0, 1), "source": st.sampled_from(["imported", "manual"])}


def event(kind, optional=None, **required):
    fields = {"type": st.just(kind), "id": keys, **required}
    return st.fixed_dictionaries(fields, optional={"metadata": objects, **(optional or {})})


def relation(name):
    roles = ONTOLOGY.relations[name].roles
    more = {"label": words, "properties": objects, **span}
    members = [st.fixed_dictionaries({"entity": people, "role": st.just(role)}, optional=more) for role in roles * 2]
    return event(
        "relation.stated", stated, relation_type=st.just(name), members=st.tuples(*members[:2]), stated_at=times
    )


post_extras = {"reply_to": keys, "mentions": st.lists(people, max_size=2), "forwarded_from": people, "edited_at": times}
predicates = st.sampled_from(sorted(ONTOLOGY.predicates))
EVENTS = {
    "message.posted": event("message.posted", post_extras, chat=keys, sender=people, sent_at=times, text=texts),
    "message.edited": event("message.edited", chat=keys, text=texts, edited_at=times),
    "message.deleted": event("message.deleted", chat=keys, deleted_at=times),
    "fact.stated": event(
        "fact.stated", span | stated, entity=entities, predicate=predicates, value=words, stated_at=times
    ),
    "relation.stated": st.one_of(*map(relation, ONTOLOGY.relations)),
    "statement.withdrawn": event("statement.withdrawn", at=times),
    "tool.called": event("tool.called", session=keys, tool=keys, arguments=values, at=times),
    "tool.returned": event("tool.returned", {"error": values}, session=keys, result=values, at=times),
}


def odd_events():
    drawn = []

    @settings(max_examples=150, phases=[Phase.generate], database=None)
    @given(st.tuples(*EVENTS.values()))
    def draw(events):
        space = f"odd {len(drawn) // 200}"
        drawn.extend(each | {"space": space} for each in events)

    draw()
    return drawn


def test_after_odd_events_another_space_flows_and_the_log_verifies_and_restores(on_either_log, new_product):
    retold, events = on_either_log, odd_events()
    assert EVENTS.keys() == INBOUND_TYPES.keys()
    by_file, by_inbox = events[: len(events) // 2], events[len(events) // 2 :]
    retold.system.store.log.publish([json.dumps(each).encode() for each in by_inbox])
    catch_up(retold.system.store, intake_stage())
    done = retold.run("ingest", retold.write(by_file, "odd.jsonl"), "--json").json
    assert done["accepted"] > 200 and done["accepted"] + done["duplicates"] + done["rejected"] == len(by_file)
    assert len(retold.sql("SELECT 1 FROM dead_letters WHERE starts_with(location, 'odd.jsonl')")) == done["rejected"]
    assert (
        retold.sql("SELECT stage, reason FROM dead_letters WHERE stage <> 'intake' OR reason ~ 'failed|Postgres'") == []
    )

    retold.ingest(post(1, "Ann Lee", "I live in Oslo", space="plain"))
    assert retold.values("SELECT value FROM current_facts WHERE space = 'plain'") == ["Oslo"]
    for space in retold.values("SELECT DISTINCT space FROM messages"):
        retold.json("consolidate", "--space", space)
    assert verified(retold)
    retold.json("export", "log.jsonl")
    (copy := new_product()).json("restore", retold.folder / "log.jsonl")
    assert copy.views() == retold.views()
