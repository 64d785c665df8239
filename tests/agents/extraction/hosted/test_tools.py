"""How tool calls become claims, and which ones don't."""

import json

import pytest

from retold.schemas.claims import FactClaim, Member, Mention, NameClaim, Via
from retold.schemas.people import Attachment, Named, Sender
from tests.agents.extraction.hosted.chats import (
    BOT,
    IVAN,
    IVAN_ID,
    PETR,
    extract,
    fact,
    family,
    message,
    new_entity,
    values,
    window,
)
from tests.fakes.anthropic_server import FakeAnthropic
from tests.fakes.openai_server import FakeOpenAI
from tests.fakes.script import Answer, call, finding, record

OSLO = window("I live in Oslo")
WIFE = window("My wife Ann lives in Oslo")


def pending(**arguments):
    usual = {"ref": "n1", "name": "Ann", "mentioned_as": "wife", "related_to": "e1", "quote": "My wife Ann"}
    return new_entity(**usual | {"relation_type": "marriage"} | arguments)


def relation(*members, **arguments):
    listed = [{"entity": entity, "role": role} for entity, role in members]
    usual = {"type": "marriage", "members": listed, "quote": "in Oslo"}
    return record(finding("relations", **usual | arguments))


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
    into, _ = extract(OSLO, Answer([fact(who=given)]), memory=family())
    assert into.claims["1"][0].subject == subject


def test_a_pending_entity_serves_calls_of_the_same_turn_in_any_order():
    brother = pending(ref="n2", name=None, mentioned_as="cousin", related_to="n1", relation_type="cousinhood")
    married = relation(("e1", "spouse"), ("n1", "Spouse"), valid_from="2015")
    into, server = extract(WIFE, Answer([fact(who="n2"), married, brother, pending()]))
    lives, marriage = into.claims["1"]
    assert lives.subject == Mention(via=Via(of=ann(), label="cousin"))
    assert marriage.members[1] == Member(entity=ann(), role="spouse", valid_from="2015")
    assert server.calls == 1
    assert into.tool_calls[0].entity_ids == (IVAN_ID,)


def test_a_new_entity_with_a_quote_gives_its_relation_or_else_its_name():
    dentist = pending(ref="n3", name="Oslo", mentioned_as="dentist", relation_type=None)
    into, _ = extract(WIFE, Answer([pending(), pending(ref="n2", name="Zoe", quote=None), dentist]))
    marriage, named = into.claims["1"]
    wife = Member(entity=ann(), role="spouse", label="wife")
    assert (marriage.members, marriage.quote) == ((Member(entity=IVAN.mention(), role="spouse"), wife), "My wife Ann")
    assert named == NameClaim(
        subject=Mention(name="Oslo", via=Via(of=IVAN.mention(), label="dentist")), quote="My wife Ann"
    )


def test_one_call_holds_a_window_and_a_bad_entry_costs_no_other():
    chat = window(
        "Call me Vanya. I live in Oslo, and not by choice, with my cat", message("2", "He skis, I think", PETR)
    )
    facts = [{"predicate": "city", "value": "Oslo"}, {"predicate": "phone", "value": "none"}]
    own = {"quote": "call me … with my cat", "facts": facts, "names": ["Vanya"]}
    told = [
        finding("facts", "He skis", who="e1", guess=guess, predicate=name, value="skiing")
        for name, guess in (("hobby", None), ("likes", True))
    ]
    into, server = extract(chat, Answer([call("record", findings=json.dumps([own, *told]))]))
    city, name = into.claims["1"]
    assert (city.quote, city.confidence, name.subject.aliases) == (chat.messages[0].text, 0.9, ("Vanya",))
    assert [claim.confidence for claim in into.claims["2"]] == [0.7, 0.5]
    assert server.requests[1].results[0][0].startswith("1 refused; any other entry is kept.\nfindings[0].facts[1]: ")
    assert len(into.tool_calls) == 1


def test_an_attachments_description_is_shown_and_cannot_be_quoted():
    photo = Attachment(kind="image", name="me.jpg", description="I live in Oslo")
    into, server = extract(window(message("1", "Look", attachments=(photo,))), respond=lambda _: Answer([fact()]))
    assert '[attachment "image me.jpg" described as "I live in Oslo"]: "Look"' in server.requests[0].prompt
    assert (into.claims, "nobody's own word" in into.tool_calls[0].error) == ({}, True)


def test_an_unclear_subject_keeps_its_candidates():
    chat = window("He lives in Oslo", message("2", "Ok", PETR))
    unclear = new_entity(ref="n1", candidates=["e1", "e2"])
    into, _ = extract(chat, Answer([unclear, fact(who="n1")]))
    assert into.claims["1"][0].subject == Mention(unclear=True, candidates=(IVAN.mention(), PETR.mention()))


@pytest.mark.parametrize(
    ("bad", "error"),
    [
        (fact(quote="in Paris"), "none of the new messages"),
        (fact(quote="in Rome", message="c1"), "none of the new messages"),
        (fact(quote="I live", message=None), "m1, m3"),
        (fact(quote="in Bern", message="m2"), "no evidence"),
        (fact(who="e99"), "unknown entity"),
        (fact(who="Ivan"), "fits e1, e3"),
        (fact(predicate="mood"), "unknown predicate"),
        (fact(value=""), "value is empty"),
        (fact(guess="rather"), "guess"),
        (fact(predicate="plan"), "state it as an item"),
        (record({"quote": "in Oslo", "predicate": "city", "value": "Oslo"}), "at least one of facts"),
        (call("record", facts=[{"predicate": "city"}]), "findings and people"),
        (call("record", findings="[{"), "a finding is an object"),
        (fact(valid_from="2025-13"), "valid_from"),
        (("record", ["city"]), "arguments"),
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
    second = Answer([fact(guess=True), fact(predicate="pet", value="cat", quote="a cat")])
    into, server = extract(chat, first, second, fake=fake)
    assert values(into) == {"1": ["Oslo", "cat"]}
    assert [is_error for _, is_error in server.requests[1].results] == [False, True]


@pytest.mark.parametrize(
    "calls",
    [
        [fact(who="e1")],
        [record(finding("items", "in Oslo", who="e1", predicate="note", text="Oslo"))],
        [pending(quote=None), fact(who="n1")],
        [new_entity(ref="n1", name="ivan"), fact(who="n1")],
        [relation(("e1", "spouse"), ("e2", "spouse"))],
    ],
)
def test_a_forward_says_nothing_of_its_sender(calls):
    bram = Named(name="Bram")
    chat = window(message("1", "I live in Oslo", forwarded_from=bram))
    into, server = extract(chat, Answer(calls), Answer([fact(who="e2")]))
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
        Answer([fact(who="e3")]),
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
    assert into.tool_calls[0].arguments["findings"][0]["facts"][0]["value"] == "Os\ufffdlo"
