"""How tool calls become claims, and which ones don't."""

import pytest

from retold.schemas.claims import FactClaim, Member, Mention, NameClaim, Via
from retold.schemas.people import Named, Sender
from tests.agents.extraction.hosted.chats import (
    BOT,
    IVAN,
    IVAN_ID,
    PETR,
    extract,
    fact,
    family,
    message,
    values,
    window,
)
from tests.fakes.anthropic_server import FakeAnthropic
from tests.fakes.openai_server import FakeOpenAI
from tests.fakes.script import Answer, call

OSLO = window("I live in Oslo")
WIFE = window("My wife Ann lives in Oslo")


def pending(**arguments):
    usual = {"ref": "n1", "name": "Ann", "mentioned_as": "wife", "related_to": "e1", "quote": "My wife Ann"}
    return call("create_pending_entity", **usual | {"relation_type": "marriage"} | arguments)


def relation(*members, **arguments):
    listed = [{"entity": entity, "role": role} for entity, role in members]
    usual = {"relation_type": "marriage", "members": listed, "quote": "in Oslo"}
    return call("create_relation", **usual | arguments)


def ann(of=IVAN):
    return Mention(name="Ann", via=Via(of=of.mention(), label="wife", relation_type="marriage", role="spouse"))


@pytest.mark.parametrize("fake", [FakeAnthropic, FakeOpenAI])
def test_a_turn_of_valid_writes_ends_the_window(fake):
    written = fact(quote="IN  oslo", reading="Correction", replaces="Tver", valid_from=2020, valid_until="")
    into, server = extract(OSLO, Answer([written]), memory=family(), fake=fake)
    assert into.claims == {
        "1": [
            FactClaim(
                subject=IVAN.mention(),
                predicate="city",
                value="Oslo",
                quote="in Oslo",
                confidence=0.9,
                reading="correction",
                replaces="Tver",
                valid_from="2020",
            )
        ]
    }
    assert server.calls == 1
    assert [(c.result, c.message_ids, c.entity_ids) for c in into.tool_calls] == [("ok", ("1",), (IVAN_ID,))]


@pytest.mark.parametrize("ref", [None, "m1", "m9", 2])
def test_the_message_is_found_from_the_quote(ref):
    chat = window("Hi", "I live in Oslo", message("3", "So you live in Oslo", BOT))
    assert values(extract(chat, Answer([fact(message=ref)]))[0]) == {"2": ["Oslo"]}


@pytest.mark.parametrize(
    ("given", "subject"),
    [
        ("ivan", IVAN.mention()),
        ("tg:1", IVAN.mention()),
        ("e2", Mention(entity_id="masha", name="Маша")),
        ("Маша", Mention(entity_id="masha", name="Маша")),
    ],
)
def test_an_entity_is_given_by_id_or_name(given, subject):
    into, _ = extract(OSLO, Answer([fact(entity=given)]), memory=family())
    assert into.claims["1"][0].subject == subject


def test_a_pending_entity_serves_calls_of_the_same_turn_in_any_order():
    brother = pending(ref="n2", name=None, mentioned_as="cousin", related_to="n1", relation_type="cousinhood")
    married = relation(("e1", "spouse"), ("n1", "Spouse"), valid_from="2015")
    into, server = extract(WIFE, Answer([fact(entity="n2"), married, brother, pending()]))
    lives, marriage = into.claims["1"]
    assert lives.subject == Mention(via=Via(of=ann(), label="cousin"))
    assert marriage.members[1] == Member(entity=ann(), role="spouse", valid_from="2015")
    assert server.calls == 1
    assert into.tool_calls[0].entity_ids == (IVAN_ID,)


def test_a_pending_entity_that_nothing_uses_is_a_name_claim_if_it_has_a_quote():
    into, _ = extract(WIFE, Answer([pending(), pending(ref="n2", name="Zoe", quote=None)]))
    assert into.claims == {"1": [NameClaim(subject=ann(), quote="My wife Ann")]}


def test_an_unclear_subject_keeps_its_candidates():
    chat = window("He lives in Oslo", message("2", "Ok", PETR))
    unclear = call("create_pending_entity", ref="n1", candidates=["e1", "e2"])
    into, _ = extract(chat, Answer([unclear, fact(entity="n1")]))
    assert into.claims["1"][0].subject == Mention(unclear=True, candidates=(IVAN.mention(), PETR.mention()))


@pytest.mark.parametrize(
    ("bad", "error"),
    [
        (fact(quote="in Paris"), "none of the new messages"),
        (fact(quote="in Rome", message="c1"), "none of the new messages"),
        (fact(quote="I live", message=None), "m1, m3"),
        (fact(quote="in Bern", message="m2"), "no evidence"),
        (fact(entity="e99"), "unknown entity"),
        (fact(entity="Ivan"), "fits e1, e3"),
        (fact(predicate="mood"), "unknown predicate"),
        (fact(value=""), "value is empty"),
        (fact(confidence=7), "confidence"),
        (fact(valid_from="2025-13"), "valid_from"),
        (("create_fact", ["city"]), "arguments"),
        (relation(("e1", "spouse")), "takes 2 members"),
        (relation(("e1", "spouse"), ("e3", "boss")), "unknown role"),
        (relation(("e1", "spouse"), ("e1", "spouse")), "twice"),
        (pending(ref="e1"), "taken"),
        (pending(relation_type="parenthood"), "parent, child"),
        (pending(), "none of the new messages"),
        (call("delete_everything"), "no such tool"),
    ],
)
def test_a_call_that_stays_bad_is_dropped_and_recorded(bad, error):
    chat = window(
        "I live in Oslo",
        message("2", "You live in Bern", BOT),
        message("3", "I live here", Sender(id="tg:3", name="Ivan")),
        earlier=(message("0", "I live in Rome"),),
    )
    into, server = extract(chat, respond=lambda asked: Answer([bad]))
    assert (into.claims, into.failures, server.calls) == ({}, {}, 2)
    assert [error in logged.error for logged in into.tool_calls] == [True, True]
    assert into.tool_calls[0].message_ids == ("0", "1", "2", "3")


@pytest.mark.parametrize("fake", [FakeAnthropic, FakeOpenAI])
def test_a_mended_call_joins_the_good_ones_which_are_not_doubled(fake):
    chat = window("I live in Oslo with a cat")
    first = Answer([fact(), fact(predicate="pet", value="cat", quote="my cat")], thinking="Two facts")
    second = Answer([fact(confidence=0.8), fact(predicate="pet", value="cat", quote="a cat")])
    into, server = extract(chat, first, second, fake=fake)
    assert values(into) == {"1": ["Oslo", "cat"]}
    assert [is_error for _, is_error in server.requests[1].results] == [False, True]


@pytest.mark.parametrize(
    "calls",
    [
        [fact()],
        [pending(quote=None), fact(entity="n1")],
        [call("create_pending_entity", ref="n1", name="ivan"), fact(entity="n1")],
        [relation(("e1", "spouse"), ("e2", "spouse"))],
    ],
)
def test_a_forward_says_nothing_of_its_sender(calls):
    bram = Named(name="Bram")
    chat = window(message("1", "I live in Oslo", forwarded_from=bram))
    into, server = extract(chat, Answer(calls), Answer([fact(entity="e2")]))
    assert "its author is e2" in server.requests[1].results[-1][0]
    assert [claim.subject for claim in into.claims["1"]] == [bram.mention()]


def test_a_forward_of_ones_own_message_is_ones_own_word():
    chat = window(message("1", "I live in Oslo", forwarded_from=Named(id=IVAN.id)))
    assert values(extract(chat, Answer([fact()]))[0]) == {"1": ["Oslo"]}


@pytest.mark.parametrize("fake", [FakeAnthropic, FakeOpenAI])
def test_reads_continue_the_loop_and_are_logged_by_reference(fake):
    into, server = extract(
        window("Olga lives in Oslo"),
        Answer([call("find_entity_by_name", name="Olga"), call("find_entity_by_name", name="Ivan")]),
        Answer([call("get_entity_context", entity="e3")]),
        Answer([fact(entity="e3")]),
        memory=family(),
        fake=fake,
    )
    assert server.requests[1].results == [('e3 "Olga"', False), ('e1 "Ivan"', False)]
    assert "ferret" in server.requests[2].results[0][0]
    assert into.claims["1"][0].subject == Mention(entity_id="olga", name="Olga")
    assert (into.tool_calls[2].result, into.tool_calls[2].entity_ids) == ({"entity_ids": ["olga"]}, ("olga",))
    assert "ferret" not in repr(into.tool_calls)


def test_nul_from_the_model_is_not_stored():
    into, _ = extract(OSLO, Answer([fact(value="Os\0lo")]))
    assert values(into) == {"1": ["Os\ufffdlo"]}
    assert into.tool_calls[0].arguments["value"] == "Os\ufffdlo"
