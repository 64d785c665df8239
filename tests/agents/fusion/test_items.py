"""An item's states follow from the set of its claims."""

from itertools import permutations

import pytest

from retold.schemas import ids
from retold.schemas.claims import ItemClaim, Mention
from retold.schemas.events.claims import ErasureRequested, RunPromoted, SourceWithdrawn, VerdictGiven
from retold.schemas.verdicts import Anchor, Rejection, SameAs
from tests.agents.fusion.given import ANN, BEN, CAT, NOW, SPACE, Fused, says, stated

FIRST = ids.message_source(SPACE, "chat", "first")


def opens(text="send the slides", subject=ANN, predicate="commitment", **more):
    return ItemClaim(subject=subject, predicate=predicate, text=text, quote=text, confidence=0.8, **more)


def follows(predicate="commitment", **more):
    return ItemClaim(subject=ANN, predicate=predicate, quote="q", confidence=0.8, opened_in=FIRST, **more)


def first(*claims, **more):
    return says(ANN, "2024-01-01", *claims or [opens(date="2024-01-05")], message="first", **more)


def history(fused):
    return [(row.text, row.status, row.date and f"{row.date:%m-%d}", row.ended) for row in fused.states]


def latest(fused):
    return sorted((row.text, row.status) for row in fused.states if row.valid_until is None)


def test_an_item_is_confirmed_moved_and_done_in_whatever_order_that_arrives():
    said = [
        first(),
        says(ANN, "2024-01-02", follows()),
        says(ANN, "2024-01-03", follows(date="2024-01-09")),
        says(BEN, "2024-01-08", follows(status="done")),
    ]
    for order in permutations(said):
        fused = Fused(*order)
        assert [state[1:3] for state in history(fused)] == [("open", "01-05"), ("open", "01-09"), ("done", "01-09")]
        assert [row.confidence for row in fused.states] == [0.96, 0.8, 0.8]
        assert [row.valid_until for row in fused.states] == [*(row.valid_from for row in fused.states[1:]), None]
    assert [d.kind for d in Fused(*said).decisions if d.item_id] == ["CREATE", "CONFIRM", "SUPERSEDE", "SUPERSEDE"]
    assert not fused.facts


def test_two_similar_promises_are_two_and_a_follow_up_touches_one():
    fused = Fused(
        first(opens("refund"), opens("refund", ordinal=1)), says(ANN, 9999, follows(ordinal=1, status="done"))
    )
    assert latest(fused) == [("refund", "done"), ("refund", "open")]


@pytest.mark.parametrize(("speaker", "left"), [(ANN, []), (BEN, [("send the slides", "open")])])
def test_only_its_owner_takes_an_item_back_and_its_history_stays(speaker, left):
    fused = Fused(first(), says(speaker, "2024-01-02", follows(ends="withdrawn")))
    assert latest(fused) == left and len(fused.states) == 1


def test_a_key_is_one_item_whoever_speaks():
    fused = Fused(
        says(ANN, 1, opens("late", key="#48213")), says(BEN, 2, opens("sent", BEN, key="48213", status="done"))
    )
    assert latest(fused) == [("sent", "done")]
    assert {(fused.entities[row.entity_id].name, row.key) for row in fused.states} == {("Ann Lee", "#48213")}


def test_deleting_a_follow_up_undoes_it_and_deleting_the_opening_takes_its_words():
    done = says(ANN, "2024-01-02", follows(status="done"))
    assert latest(Fused(first(), done, SourceWithdrawn(source=done.origin.source, at=NOW))) == [
        ("send the slides", "open")
    ]
    assert not Fused(first(), done, SourceWithdrawn(source=FIRST, at=NOW)).states


def test_what_is_left_after_an_erasure_is_stated_again():
    moved = says(ANN, "2024-01-02", follows(text="send the secret deck"))
    fused = Fused(first(), moved, ErasureRequested(erasure_id="e", target="message", identities=(moved.origin.source,)))
    last = [decision for decision in fused.decisions if decision.rows.items][-1]
    assert [(row.text, row.valid_until) for row in last.rows.items] == [("send the slides", None)]


def test_a_merge_moves_items_and_whom_they_were_promised_to():
    ann, cat = (ids.entity_id(SPACE, person.id) for person in (ANN, CAT))
    said = first(opens(parties={"to": BEN})), says(BEN, 1, opens("pay", BEN, parties={"to": ANN})), says(CAT, 2)
    fused = Fused(*said, VerdictGiven(verdict=SameAs(entity_id=ann, into=cat)))
    assert [cat in (row.entity_id, row.parties["to"]) for row in fused.states] == [True, True]


def test_an_unclear_subject_is_asked_about():
    fused = Fused(first(opens(subject=Mention(unclear=True, candidates=(BEN, CAT)))))
    assert (fused.states, fused.reviews) == ([], ["unclear_subject"])


REREAD = [
    first(
        opens("Pay the rent", predicate="plan"), opens("Send Ben the slides", predicate="plan", ordinal=1), run="new"
    ),
    RunPromoted(chain=("new", "initial")),
]


def test_an_operators_word_finds_its_item_in_a_run_that_numbers_and_types_it_differently():
    done = stated("2024-02-01", follows(status="done", about="send the slides"), "manual")
    assert latest(Fused(first(), done, *REREAD)) == [("Pay the rent", "open"), ("Send Ben the slides", "done")]
    without = first(opens("Pay the rent", predicate="plan"), run="new"), REREAD[1]
    assert latest(Fused(first(), done, *without)) == [("Pay the rent", "open"), ("send the slides", "done")]


def test_a_rejected_item_comes_back_with_no_run_and_no_follow_up():
    anchor = Anchor(source=FIRST, topic="commitment", value="send the slides", of_item=True)
    later = says(ANN, "2024-01-02", follows("plan", ordinal=1, text="the slides, tomorrow"), run="new")
    fused = Fused(first(), VerdictGiven(verdict=Rejection(anchor=anchor)), later, *REREAD)
    assert latest(fused) == [("Pay the rent", "open")]
