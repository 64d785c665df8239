"""What holds for every command of work memory."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from retold.schemas.errors import Conflict, IllegalChange, InvalidInput, NotFound, StaleVersion, TooLarge
from retold.schemas.work.workflows import Workflow, WorkflowChanged
from retold.streams.runtime.commands import execute
from tests.retold.features.work.interface import Work


def at_once(count, call):
    """What each call returned or raised."""
    with ThreadPoolExecutor(min(count, 8)) as pool:
        futures = [pool.submit(call, n) for n in range(count)]
    return [item.exception() or item.result() for item in futures]


def test_concurrent_writers_get_gapless_distinct_numbers(on_either_log):
    work = Work(on_either_log)
    workflow = work.create_workflow("Race")

    def write(n):
        return work.record_thought(f"t{n}", workflow_id=workflow.id), work.start_action(workflow.id, title=f"a{n}")

    thoughts, actions = zip(*at_once(24, write), strict=True)
    assert sorted(thought.number for thought in thoughts) == list(range(2, 26))
    assert sorted(action.number for action in actions) == list(range(1, 25))
    assert work.rows("count(DISTINCT position), max(position)", "thoughts") == [(25, 25)]
    events = work.events()
    assert len({event.stream for event in events}) == 1
    assert [event.seq for event in events] == list(range(1, len(events) + 1))
    assert on_either_log.json("verify")["ok"]


def test_a_retry_gets_the_first_answer_and_writes_nothing(work):
    workflow = work.create_workflow("Once", metadata={"z": None, "a": [1e100, 2**63]}, idempotency_key="k")
    work.change_workflow_status(workflow.id, "paused")
    logged = work.events()
    assert work.create_workflow("Once", metadata={"z": None, "a": [1e100, 2**63]}, idempotency_key="k") == workflow
    with pytest.raises(Conflict, match="another request"):
        work.create_workflow("Another", idempotency_key="k")
    assert work.events() == logged
    assert list(work.get_workflow(workflow.id).workflow.metadata.items()) == [("z", None), ("a", [1e100, 2**63])]
    assert Work(work.product).create_workflow("Another", idempotency_key="k").title == "Another"


def test_retries_that_race_take_effect_once(work):
    stored = at_once(8, lambda _: work.store_memory("Only once", idempotency_key="k"))
    assert work.rows("memory_id", "memories") == list({item.id for item in stored})


def test_of_writers_that_expect_one_version_one_wins(work):
    memory = work.store_memory("First")
    outcomes = at_once(8, lambda n: work.update_memory(memory.id, content=f"Text {n}", expected_version=1))
    assert sum(isinstance(item, StaleVersion) for item in outcomes) == 7
    assert work.rows("version", "memories") == [2]


def test_commands_that_lock_in_opposite_order_both_succeed(work):
    ids, meeting, met = [work.create_workflow(title).id for title in "ab"], Barrier(2), set()

    def decide(unit, n):
        unit.get_for_update(Workflow, ids[n])
        if n not in met:
            met.add(n)
            meeting.wait()
        return unit.put(WorkflowChanged, unit.get_for_update(Workflow, ids[1 - n]).replace(title="done")).title

    assert at_once(2, lambda n: execute(work.system.store, work.space, lambda d: decide(d, n))) == ["done", "done"]


def test_a_refused_command_writes_nothing(work):
    workflow, other = work.create_workflow("Refusals"), work.create_workflow("Other")
    action, memory = work.start_action(workflow.id, tool="t"), work.store_memory("m")
    work.complete_action(action.id)
    work.change_workflow_status(other.id, "completed")
    logged = work.events()
    refusals = [
        (NotFound, lambda: work.create_goal("nope", "g")),
        (NotFound, lambda: work.start_action(workflow.id, title="a", depends_on=["nope"])),
        (NotFound, lambda: work.record_thought("t", workflow_id=workflow.id, memory_id="nope")),
        (NotFound, lambda: work.link_memories(memory.id, "nope")),
        (NotFound, lambda: work.store_memory("m", entities=["Nobody"])),
        (NotFound, lambda: work.store_memory("m", workflow_id="nope", idempotency_key="k")),
        (NotFound, lambda: work.delete_workflow("nope")),
        (IllegalChange, lambda: work.change_workflow_status(other.id, "active")),
        (IllegalChange, lambda: work.start_action(other.id, title="late")),
        (IllegalChange, lambda: work.complete_action(action.id, error="again")),
        (StaleVersion, lambda: work.change_goal_status(workflow.root_goal_id, "completed", expected_version=7)),
        (InvalidInput, lambda: work.create_goal(workflow.id, "g", parent_goal_id=other.root_goal_id)),
        (InvalidInput, lambda: work.record_artifact(workflow.id, "empty")),
        (InvalidInput, lambda: work.store_memory("  \n")),
        (InvalidInput, lambda: work.query_memories(cursor="WyJhIiwiYiIsImMiXQ")),
        (InvalidInput, lambda: work.list_workflows(cursor="WyJhIiwiYiJd")),
        (TooLarge, lambda: work.record_artifact(workflow.id, "big", content="я" * 600_000)),
    ]
    for error, refused in refusals:
        with pytest.raises(error):
            refused()
    assert work.events() == logged


def test_nothing_crosses_spaces(work):
    workflow = work.create_workflow("Secret plan")
    memory, stranger = work.store_memory("Secret recipe"), Work(work.product)
    own = stranger.store_memory("Own words")
    for reach in (
        lambda: stranger.get_workflow(workflow.id),
        lambda: stranger.get_memory(memory.id),
        lambda: stranger.link_memories(own.id, memory.id),
        lambda: stranger.add_to_working_memory("c", memory.id),
        lambda: stranger.get_context_package(workflow.id),
        lambda: stranger.delete_memory(memory.id),
    ):
        with pytest.raises(NotFound):
            reach()
    assert not stranger.search_memories("secret").items
    assert not stranger.list_workflows().items
    assert "Secret" not in stranger.get_memory_network().content
    assert stranger.get_memory_statistics().memories == 1
