"""Workflows, goals and actions."""

import pytest

from retold.schemas.errors import IllegalChange


def titles(records):
    return [item.title for item in records]


def test_a_workflow_starts_with_its_root_goal_in_its_main_chain_and_in_memory(work):
    workflow = work.create_workflow("Databases", goal="Recommend one")
    details = work.get_workflow(workflow.id)
    assert [(g.id, g.title) for g in details.goals] == [(workflow.root_goal_id, "Recommend one")]
    assert [(t.chain_id, t.type) for t in details.thoughts] == [(workflow.main_chain_id, "goal")]
    assert [(m.id, m.content) for m in details.memories] == [(details.thoughts[0].stored_memory_id, "Recommend one")]


def test_workflows_are_listed_by_status_tag_and_date_a_page_at_a_time(work):
    first, second, _ = (
        work.create_workflow(title, tags=tags) for title, tags in (("a", ["x"]), ("b", ["x"]), ("c", []))
    )
    work.change_workflow_status(first.id, "failed", reason="no luck")
    assert titles(work.list_workflows(status="failed").items) == ["a"]
    assert titles(work.list_workflows(tag="x").items) == ["b", "a"]
    assert titles(work.list_workflows(since=second.created_at).items) == ["c", "b"]
    assert not work.list_workflows(until="2020").items
    page = work.list_workflows(limit=2)
    assert titles(page.items + work.list_workflows(cursor=page.next_cursor).items) == ["c", "b", "a"]
    assert work.change_workflow_status(first.id, "active").ended_at is None


def test_the_stack_follows_the_most_urgent_open_goals_until_the_root_is_done(work):
    workflow = work.create_workflow("root")
    later = work.create_goal(workflow.id, "later", priority=4)
    urgent = work.create_goal(workflow.id, "urgent", priority=1)
    leaf = work.create_goal(workflow.id, "leaf", parent_goal_id=urgent.id)
    assert titles(work.get_goal_stack(workflow.id).goals) == ["root", "urgent", "leaf"]
    assert titles(work.get_goal_stack(workflow.id, goal_id=later.id).goals) == ["root", "later"]
    assert titles(work.get_goal(urgent.id).sub_goals) == ["leaf"]
    assert titles(work.change_goal_status(leaf.id, "completed").stack) == ["root", "urgent"]
    outcome = work.change_goal_status(urgent.id, "abandoned")
    assert (outcome.root_finished, titles(outcome.stack)) == (False, ["root", "later"])
    with pytest.raises(IllegalChange, match="no sub-goal"):
        work.create_goal(workflow.id, "too late", parent_goal_id=urgent.id)
    outcome = work.change_goal_status(workflow.root_goal_id, "completed")
    assert (outcome.root_finished, outcome.stack) == (True, [])


def test_an_action_leaves_two_episodic_memories_and_its_tool_call_at_once(work):
    workflow = work.create_workflow("w")
    action = work.start_action(workflow.id, reasoning="Need the limits", tool="search", arguments={"q": "limits"})
    assert work.rows("session, call_id, arguments, returned_at", "tool_calls") == [
        (workflow.id, action.id, {"q": "limits"}, None)
    ]
    nested = work.start_action(workflow.id, title="Read it", parent_action_id=action.id)
    assert work.complete_action(action.id, error="timed out").status == "failed"
    assert work.rows("error", "tool_calls") == ["timed out"]
    details = work.get_action(action.id)
    assert [(m.level, m.type) for m in details.memories] == [("episodic", "action"), ("episodic", "error")]
    assert details.sub_actions == [nested]
    assert [item.number for item in work.list_actions(workflow.id).items] == [2, 1]
    assert work.list_actions(workflow.id, status="in_progress").items == [nested]


def test_an_unknown_outcome_can_still_come_to_light(work):
    action = work.start_action(work.create_workflow("w").id, tool="pay")
    work.complete_action(action.id, status="unknown")
    work.complete_action(action.id, result="paid")
    assert work.rows("result, error", "tool_calls") == [("paid", None)]


def test_dependencies_are_followed_both_ways_and_cycles_are_refused(work):
    workflow = work.create_workflow("w")
    a = work.start_action(workflow.id, title="a")
    b = work.start_action(workflow.id, title="b", depends_on=[a.id])
    c = work.start_action(workflow.id, title="c")
    added = work.add_action_dependency(c.id, b.id, type="informs")
    assert work.add_action_dependency(c.id, b.id, type="informs") == added
    upstream = work.get_action_dependencies(c.id).upstream
    assert [(item.action.title, item.distance, item.type) for item in upstream] == [
        ("b", 1, "informs"),
        ("a", 2, "requires"),
    ]
    assert [item.action for item in work.get_action_dependencies(a.id, depth=1).downstream] == [b]
    assert not work.get_action_dependencies(b.id, direction="upstream").downstream
    for closing in (a, c):
        with pytest.raises(IllegalChange, match="cycle"):
            work.add_action_dependency(a.id, closing.id)


def test_artifacts_keep_their_content_or_path(work):
    workflow = work.create_workflow("w")
    draft = work.record_artifact(workflow.id, "data", path="/no/such/file.csv")
    final = work.record_artifact(workflow.id, "advice", content="a\0b\r\n", is_output=True)
    assert work.list_artifacts(workflow.id, is_output=True).items == [final]
    assert work.list_artifacts(workflow.id, type="file").items == [draft]
    assert work.get_artifact(final.id).content == "a\ufffdb\r\n"
