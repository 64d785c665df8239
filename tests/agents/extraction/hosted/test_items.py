"""How a model opens items and follows them up."""

from dataclasses import replace

import pytest

from retold.agents.extraction.hosted.window_memory import entry_of
from retold.agents.memory import KnownMember, KnownRelation, Profile
from retold.schemas.claims import ItemClaim
from retold.schemas.ids import message_source
from retold.schemas.ontology import parse_ontology
from tests.agents.extraction.hosted.chats import BOT, IVAN, IVAN_ID, PETR, FakeMemory, extract, fact, message, window
from tests.fakes.script import Answer, finding, record

DESK = parse_ontology(
    """
    [predicates.tier]
    rule = "one"
    format = "choice"
    values = ["Free", "Pro"]
    subject_kind = "organization"
    [predicates.refund]
    rule = "item"
    key = "order"
    statuses = ["promised", "paid"]
    properties = { order = "text", amount = "money" }
    evidence = ["user", "assistant"]
    """,
    "test",
)


def item(quote, **entry):
    return finding("items", quote, **entry)


def knowing(text, chat="home chat", predicate="plan"):
    claim = ItemClaim(subject=IVAN.mention(), predicate=predicate, text=text, quote=text, confidence=0.9)
    return FakeMemory(entries=[entry_of(window(chat=chat), message("old", text), claim)])


def opening(key, chat="home chat"):
    return message_source("home", chat, key)


def test_items_of_one_window_are_opened_and_followed_up_by_their_refs():
    chat = window("I'll send the deck and the bill by Friday", message("2", "Got the bill", PETR))
    promise = {"predicate": "commitment", "date": "2025-03-07", "properties": {"to": "e2"}}
    both = [promise | {"text": "Send the deck"}, promise | {"text": "Send the bill", "ref": "t1"}]
    written = record({"quote": "I'll send … Friday", "items": both}, item("Got the bill", of="t1", status="Done"))
    into, server = extract(chat, Answer([written, written]))
    [(deck, bill), [done]] = into.claims.values()
    assert (deck.ordinal, bill.ordinal, bill.parties, server.calls) == (0, 1, {"to": PETR.mention()}, 1)
    assert (done.opened_in, done.ordinal, done.status, done.text) == (opening("1"), 1, "done", None)


def test_a_ref_that_was_used_for_two_items_names_neither():
    two = [item("Rome", predicate="plan", text=text, ref="t1") for text in ("Rome", "Oslo")]
    into, _ = extract(window("Rome, then Oslo", "It is off"), Answer([record(*two, item("off", of="t1"))]))
    assert (list(into.claims), "no single item" in into.tool_calls[0].error) == (["1"], True)


def test_a_listed_item_is_replaced_by_a_new_one():
    memory = knowing("Window seats", predicate="preference")
    into, server = extract(
        window("Aisle now"), Answer([record(item("Aisle", text="Aisle", replaces="i1"))]), memory=memory
    )
    assert '# Items\ni1 e1 preference "Window seats" said 2025-03-04' in server.requests[0].prompt
    new, old = into.claims["1"]
    assert (new.predicate, new.opened_in, old.opened_in, old.ends) == ("preference", None, opening("old"), "replaced")


def test_an_item_from_a_hidden_chat_shows_only_the_words_that_its_teller_repeats():
    memory = knowing("Fly to Lisbon for surgery", chat="private")
    cancel = Answer([record(item("off", of="i1", status="cancelled"))])
    into, server = extract(window("Lisbon is off", message("2", "And the surgery?", PETR)), cancel, memory=memory)
    assert 'i1 plan told elsewhere by e1, with "Lisbon"\n' in server.requests[0].prompt
    assert into.claims["1"][0].opened_in == opening("old", "private")
    assert (
        "# Items" not in extract(window("Any news", message("2", "Lisbon?", PETR)), memory=memory)[1].requests[0].prompt
    )


def test_the_second_half_of_a_split_window_follows_up_the_first_and_a_failed_attempt_leaves_nothing():
    rome = record(item("Rome", predicate="plan", text="Rome"))
    script = [Answer([rome, fact(quote="wrong")]), Answer(stop="max_tokens"), Answer([rome])]
    into, _ = extract(
        window("Rome next", "It is off"), *script, Answer([record(item("off", of="i1", status="cancelled"))])
    )
    assert [claim.opened_in for [claim] in into.claims.values()] == [None, opening("1")]


@pytest.mark.parametrize(
    ("wrong", "reason"),
    [
        ({"status": "open"}, "not one of promised, paid"),
        ({"properties": {"order": 7, "amount": "lots"}}, "the property amount"),
        ({"properties": {"colour": "red"}}, "unknown property"),
        ({"predicate": "commitment", "properties": {}}, "no evidence"),
        ({"of": "i9"}, "no single item"),
    ],
)
def test_what_does_not_fit_is_refused_with_its_reason_and_may_be_mended(wrong, reason):
    chat = window(message("1", "We refund $249 for order 7", BOT), earlier=(message("0", "Help"),), ontology=DESK)
    right = {"who": "e2", "predicate": "refund", "text": "Refund", "properties": {"order": 7, "amount": "$249"}}
    into, server = extract(chat, *(Answer([record(item("We refund", **one))]) for one in (right | wrong, right)))
    assert "the property order identifies it; from messages of the role user or assistant" in server.requests[0].system
    assert reason in server.requests[1].results[0][0]
    assert [(claim.subject, claim.key) for claim in into.claims["1"]] == [(IVAN.mention(), "7")]


def test_a_choice_lands_only_on_an_entity_of_its_kind():
    members = [
        KnownMember(entity_id=IVAN_ID, name="Ivan", role="vendor"),
        KnownMember(entity_id="a", name="Acme", role="client"),
    ]
    ivan = Profile(entity_id=IVAN_ID, name="Ivan", kind="person")
    ivan = ivan.model_copy(
        update={"relations": (KnownRelation(relation_id="r", relation_type="client_vendor", members=members),)}
    )
    memory = FakeMemory({IVAN_ID: ivan, "a": Profile(entity_id="a", name="Acme", kind="organization")})
    tier = {"predicate": "tier", "quote": "pro"}
    answer = Answer(
        [fact(value="pro", **tier), fact(who="e2", value="Gold", **tier), fact(who="e2", value="pro", **tier)]
    )
    into, server = extract(replace(window("They are on pro"), ontology=DESK), answer, memory=memory)
    assert "one of Free | Pro; only on an entity of the kind organization" in server.requests[0].system
    assert [is_error for _, is_error in server.requests[1].results] == [True, True, False]
    assert [(claim.subject.name, claim.value) for claim in into.claims["1"]] == [("Acme", "Pro")]
