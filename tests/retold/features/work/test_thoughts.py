"""Thoughts, branches and revisions."""

from datetime import UTC, datetime

import pytest

from retold.agents.work import thoughts
from retold.agents.work.thoughts import update_chain
from retold.agents.work.unit_of_work import UnitOfWork
from retold.features.work.commands import run_in
from retold.features.work.thoughts import create_thought_chain
from retold.schemas.errors import Conflict, IllegalChange, InvalidInput, NotFound


class Nothing:
    def find(self, *_, **__):
        return []

    def lock(self, name):
        pass

    def now(self):
        return datetime(2025, 1, 1, tzinfo=UTC)


@pytest.fixture
def unit():
    return UnitOfWork("space", Nothing(), "seed")


@pytest.fixture
def think(unit):
    chain = run_in(unit, create_thought_chain, "Session")
    return lambda **given: thoughts.add(unit, chain.id, thoughts.NewThought("…", **given))


def names(unit):
    return [event.NAME for event in unit.events if event.NAME != "thought_chain.changed"]


def test_thoughts_count_up_and_the_total_follows(think):
    added = [think(total=2), think(), think(), think(total=9), think(total=1)]
    assert [(thought.number, thought.total) for thought in added] == [(1, 2), (2, 2), (3, 3), (4, 9), (5, 5)]
    assert [thought.previous_id for thought in added] == [None, *(thought.id for thought in added[:-1])]


@pytest.mark.parametrize("first", [{"direction": "backward", "total": 3}, {"number": 3, "total": 3}])
def test_a_backward_chain_counts_down_to_one(think, first):
    added = [think(**first), think(), think(revises=3), think()]
    assert [thought.number for thought in added] == [3, 2, 3, 1]
    assert {thought.direction for thought in added} == {"backward"}
    with pytest.raises(Conflict, match="reached thought 1"):
        think()


def test_a_number_recurs_on_a_branch_but_not_on_its_own_line(unit, think):
    first, _ = think(), think()
    fork, onward = think(branch_id="b", branch_from=1), think(branch_id="b")
    assert [(t.number, t.branch_from, t.previous_id) for t in (fork, onward)] == [(2, 1, first.id), (3, 1, fork.id)]
    assert think(branch_id="main").number == 3
    assert think(branch_id="c", branch_from=3, from_branch_id="b").previous_id == onward.id
    assert names(unit)[3:5] == ["thought.branched", "thought.added"]
    with pytest.raises(Conflict, match="already has thought 2"):
        think(number=2)


def test_a_revision_finds_its_thought_on_its_branch_or_where_that_came_from(unit, think):
    first, second = think(), think()
    fork = think(branch_id="b", branch_from=1)
    assert think(branch_id="b", revises=2).revises_id == fork.id
    assert think(branch_id="b", revises=1).revises_id == first.id
    assert think(number=2, revises=2).revises_id == second.id
    assert names(unit)[-1] == "thought.revised"
    assert think().number == 3


@pytest.mark.parametrize(
    ("given", "error"),
    [
        ({"branch_from": 1}, InvalidInput),
        ({"branch_id": "new"}, InvalidInput),
        ({"branch_id": "new", "branch_from": 5}, NotFound),
        ({"revises": 5}, NotFound),
    ],
)
def test_a_thought_that_fits_nowhere_is_refused(think, given, error):
    think()
    with pytest.raises(error):
        think(**given)


def test_an_ended_session_takes_thoughts_again_once_resumed(unit, think):
    chain_id = think().chain_id
    update_chain(unit, chain_id, status="completed")
    with pytest.raises(IllegalChange):
        think()
    update_chain(unit, chain_id, status="active")
    think(type="decision")
    assert names(unit) == [
        "thought_chain.started",
        "thought.added",
        "thought_chain.ended",
        "thought_chain.resumed",
        "memory.stored",
        "thought.added",
    ]


def test_a_chain_is_read_back_by_branch_and_type(work):
    chain = work.create_thought_chain("Alone", project="p")
    added = [
        work.record_thought("Why?", chain_id=chain.id, type="question"),
        work.record_thought("Perhaps", chain_id=chain.id, branch_id="b", branch_from=1),
    ]
    assert work.get_thought_chain(chain.id).thoughts == added
    assert work.list_thoughts(chain.id, branch_id="main").items == work.list_thoughts(chain.id, type="question").items
    assert work.list_thoughts(chain.id, branch_id="b").items == [work.get_thought(added[1].id)]
    assert [(c.thought_count, c.branches) for c in work.list_thought_chains(project="p").items] == [(2, ("b",))]
