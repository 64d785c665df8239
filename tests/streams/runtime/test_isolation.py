"""An event that a stage fails on is a dead letter, and costs no other event."""

import json
from datetime import datetime

import pytest

from retold.agents.fusion import decide, facts
from retold.schemas import ids
from retold.schemas.claims import FactClaim, Mention
from retold.schemas.events.calls import ToolCalled
from retold.schemas.events.claims import ClaimsMade, Origin
from retold.schemas.events.envelope import Draft
from retold.streams.runtime.settle import settle_decisions
from retold.streams.runtime.stage import catch_up
from retold.streams.stages.intake import intake_stage
from tests.events import fact, post, when, withdraw
from tests.streams.admin.traces import verified
from tests.streams.earlier import log_unchecked

FAR_EAST = "2025-03-05T10:00:00+16:00"


def call(id_, at=None, tool="search"):
    return {"type": "tool.called", "id": id_, "session": "s", "tool": tool, "arguments": {}, "at": at or when(0)}


def refuse(product, table, condition):
    product.json("status")
    product.sql(f"ALTER TABLE retold_state.{table} ADD CONSTRAINT refusal CHECK (NOT ({condition}))")


def test_an_offset_that_no_place_has_is_rejected_by_name(retold):
    done = retold.run("ingest", retold.write([call(1, FAR_EAST), post(1, "Ann", "hi", FAR_EAST), call(2)]), "--json")
    assert (done.json["accepted"], done.json["rejected"]) == (1, 2)
    assert "at is at an offset from UTC that no place has" in done.err


def test_a_log_that_already_has_such_an_offset_opens_whole(on_either_log, new_product):
    retold, at = on_either_log, datetime.fromisoformat(FAR_EAST)
    origin = Origin.model_construct(source="x", kind="imported", said_at=at, statement_id="1")
    claim = FactClaim(subject=Mention(id="ann", name="Ann"), predicate="city", value="Oslo", confidence=1)
    log_unchecked(
        retold,
        Draft("default", "a", ToolCalled.model_construct(session="s", call_id="1", tool="t", at=at)),
        Draft("default", "b", ClaimsMade.model_construct(origin=origin, claims=(claim,))),
    )
    retold.json("rebuild")
    retold.json("export", "log.jsonl")
    (copy := new_product()).json("restore", retold.folder / "log.jsonl")
    for product in (retold, copy):
        assert product.values("SELECT called_at FROM tool_calls") == [at]
        assert len(product.sql("TABLE fact_evidence")) == 1
        assert verified(product)
        product.json("erase", "--entity", "Ann", "--yes")


def test_what_postgres_refuses_in_the_projection_stage_can_be_retried(on_either_log):
    retold = on_either_log
    refuse(retold, "tool_calls", "tool = 'odd'")
    retold.ingest(call(1), call(2, tool="odd"), call(3), post(1, "Ann", "I live in Oslo", space="other"))
    settle_decisions(retold.system.store)
    assert retold.values("SELECT call_id FROM tool_calls") == ["1", "3"]
    assert retold.facts() == [("Ann", "city", "Oslo")]
    assert retold.values("SELECT stage, reason FROM dead_letters") == [
        ("projection", "Postgres refused it with CheckViolation")
    ]
    assert retold.run("dead-letters", "retry").code == 1
    retold.sql("ALTER TABLE retold_state.tool_calls DROP CONSTRAINT refusal")
    retold.json("dead-letters", "retry")
    assert (retold.values("SELECT call_id FROM tool_calls"), retold.sql("TABLE dead_letters")) == (["1", "2", "3"], [])
    assert verified(retold)


@pytest.mark.parametrize("route", ["file", "inbox"])
def test_what_postgres_refuses_at_intake_is_rejected_alone(retold, route):
    refuse(retold, "messages", "text = 'odd'")
    events = [post(1, "Ann", "one"), post(2, "Ann", "odd"), post(3, "Ann", "three")]
    if route == "file":
        done = retold.run("ingest", retold.write(events), "--json")
        assert (done.code, done.json["accepted"], done.json["rejected"]) == (1, 2, 1)
    else:
        retold.system.store.log.publish([json.dumps(event).encode() for event in events])
        catch_up(retold.system.store, intake_stage())
        settle_decisions(retold.system.store)
    assert retold.values("SELECT text FROM messages") == ["one", "three"]
    assert [json.loads(payload) for payload in retold.values("SELECT payload FROM dead_letters")] == [events[1]]


def test_a_decision_that_postgres_refuses_costs_its_claim_alone(retold):
    refuse(retold, "facts", "value = 'tea'")
    retold.ingest(fact(1, "Ann", "city", "Oslo"), fact(2, "Ann", "likes", "tea"), fact(3, "Ann", "diet", "vegan"))
    assert [value for *_, value in retold.facts()] == ["Oslo", "vegan"]
    assert retold.values("SELECT stage FROM dead_letters") == ["fusion"]
    assert verified(retold)


@pytest.mark.parametrize("count", [1, 8])
def test_a_passing_error_in_fusion_blames_no_claim(retold, monkeypatch, count):
    sound, errors = facts.timeline, [KeyError()]

    def once_broken(*arguments):
        if errors:
            raise errors.pop()
        return sound(*arguments)

    monkeypatch.setattr(facts, "timeline", once_broken)
    retold.ingest(*(fact(n, "Ann", "likes", f"topic {n}") for n in range(count)))
    assert (len(retold.facts()), retold.sql("TABLE dead_letters"), errors) == (count, [], [])


def test_a_withdrawal_that_fusion_fails_on_waits_as_a_dead_letter(retold, monkeypatch):
    retold.ingest(fact(1, "Ann", "city", "Oslo"))
    with monkeypatch.context() as broken:
        broken.setattr(facts.SubjectFusion, "_retractions", lambda self: [] if self._spans else 1 / 0)
        retold.ingest(withdraw(1), fact(1, "Bob", "city", "Riga", space="other"))
    assert len(retold.facts()) == 2
    retold.json("dead-letters", "retry")
    assert retold.facts() == [("Bob", "city", "Riga")]


def test_an_erasure_that_fusion_fails_on_is_not_reported_as_done(retold, monkeypatch):
    retold.ingest(fact(1, "Ann", "city", "Oslo"))
    with monkeypatch.context() as broken:
        broken.setattr(decide.erasure, "erase", lambda *_: 1 / 0)
        done = retold.run("erase", "--entity", "Ann", "--yes")
    assert (done.code, "not complete" in done.err, retold.json("status")["unfinished_erasures"]) == (1, True, 1)
    retold.json("dead-letters", "retry")
    assert (retold.facts(), retold.json("status")["unfinished_erasures"]) == ([], 0)
    assert ids.entity_id("default", "crm:Ann") not in retold.values("SELECT entity_id FROM entities")
    assert verified(retold)
