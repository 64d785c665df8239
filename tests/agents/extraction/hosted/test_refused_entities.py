"""A call that names a refused new entity lands on nobody else."""

import pytest

from tests.agents.extraction.hosted.chats import extract, fact, family, new_entity, values, window
from tests.agents.extraction.hosted.test_tools import pending, relation
from tests.fakes.script import Answer, call

TWO = window("My wife Ann is here. My sister Eva lives in Oslo")


def sister(**arguments):
    usual = {"name": "Eva", "mentioned_as": "sister", "relation_type": "", "quote": "My sister Eva"}
    return pending(**usual | arguments)


def written(into):
    return [claim for claims in into.claims.values() for claim in claims if not claim.quote.startswith("My ")]


@pytest.mark.parametrize(
    "calls",
    [
        [pending(), sister(), fact(who="n1")],
        [fact(who="n1"), pending(), sister()],
        [pending(), sister(kind="no such kind"), fact(who="n1")],
        [pending(), sister(candidates=7), fact(who="n1")],
        [pending(), sister(), relation(("e1", "spouse"), ("n1", "spouse"))],
        [pending(), pending(ref="n2", name="Tom", related_to="n1"), sister(), fact(who="n2")],
        [sister(ref="e1"), fact(who="e1")],
        [sister(ref="", name="Маша", kind="no such kind"), fact(who="Маша")],
    ],
)
def test_it_is_refused_too(calls):
    into, server = extract(TWO, Answer(calls), memory=family())
    assert written(into) == []
    assert any("was refused" in text for text, _ in server.requests[1].results)


def test_a_ref_from_an_earlier_turn_is_not_taken_over():
    first = Answer([pending(), call("find_entity_by_name", name="Eva")])
    into, _ = extract(TWO, first, Answer([sister(), fact(who="n1")]))
    assert written(into) == []


@pytest.mark.parametrize(
    ("calls", "ref"),
    [
        ([pending(), sister()], "n1"),
        ([pending(), sister(kind="no such kind")], "n1"),
        ([sister(ref="e1")], "e1"),
        ([sister(name="Маша", kind="no such kind")], "Маша"),
    ],
)
def test_a_ref_or_name_that_was_used_for_two_stays_refused_in_later_turns(calls, ref):
    into, _ = extract(TWO, Answer([*calls, fact(who=ref)]), Answer([fact(who=ref)]), memory=family())
    assert written(into) == []
    assert "names neither" in into.tool_calls[-1].error


def test_a_sender_whose_ref_was_taken_gets_facts_under_the_new_one():
    into, server = extract(TWO, Answer([sister(ref="e1")]), Answer([fact(who="e2")]))
    assert "call the first one e2" in server.requests[1].results[0][0]
    assert [claim.subject for claim in written(into)] == [TWO.messages[0].sender.mention()]


def test_the_model_can_mend_it():
    mended = Answer([sister(ref="n2"), fact(who="n2"), fact(who="e2", value="Tver", quote="is here")])
    into, server = extract(TWO, Answer([pending(), sister(), fact(who="n1")]), mended)
    assert "call the first one e2" in server.requests[1].results[1][0]
    assert [(claim.subject.name, claim.value) for claim in written(into)] == [("Eva", "Oslo"), ("Ann", "Tver")]


def test_declaring_a_listed_person_again_costs_them_no_fact():
    into, _ = extract(TWO, Answer([new_entity(ref="e1", name="Ivan"), fact()]))
    assert values(into) == {"1": ["Oslo"]}
