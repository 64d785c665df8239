"""Working memory and the context package."""

import pytest

from retold.agents.memory_lines import tokens
from retold.schemas.errors import NotFound
from tests.events import fact


def held(working):
    return {memory.content for memory in working.memories}


def test_a_full_working_memory_evicts_the_least_relevant_but_never_the_focus_or_the_newcomer(work):
    low, middle, high, newest = (work.store_memory(f"m{n}", importance=n) for n in (1, 5, 9, 0))
    work.add_to_working_memory("c", middle.id, capacity=3)
    work.focus_memory("c", low.id)
    work.add_to_working_memory("c", high.id)
    after = work.add_to_working_memory("c", newest.id)
    assert (held(after), after.evicted_ids, after.focus_id) == ({"m1", "m9", "m0"}, [middle.id], low.id)
    assert work.add_to_working_memory("c", high.id).version == after.version
    assert work.remove_from_working_memory("c", low.id).focus_id is None
    with pytest.raises(NotFound):
        work.get_working_memory("another")


@pytest.mark.parametrize(
    ("strategy", "kept"),
    [("relevance", {0, 1}), ("importance", {0, 2}), ("recency", {3, 4}), ("diversity", {0, 3})],
)
def test_each_strategy_keeps_its_own_best(work, strategy, kept):
    given = [
        ("disk full on host", 9, 1),
        ("disk full on host again", 8, 1),
        ("a rumour", 10, 0),
        ("the budget is approved", 7, 1),
        ("lunch", 1, 1),
    ]
    for text, importance, confidence in given:
        work.store_memory(text, importance=importance, confidence=confidence, context_id="c")
    assert held(work.optimize_working_memory("c", strategy=strategy, size=2)) == {given[n][0] for n in kept}


def test_the_automatic_focus_follows_the_goal_or_the_step(work):
    workflow = work.create_workflow("Launch")
    work.create_goal(workflow.id, "Fix the login timeout")
    login = work.store_memory("The login timeout is 5 s", workflow_id=workflow.id, level="working")
    logo = work.store_memory("The logo is blue", importance=6, workflow_id=workflow.id, level="working")
    assert work.auto_focus(workflow.id).focus_id == login.id
    assert work.auto_focus(workflow.id, step="Redraw the logo").focus_id == logo.id
    assert "Launch" in held(work.optimize_working_memory(workflow.id, refill=True))


def test_a_saved_state_comes_back_without_what_has_gone_since(work):
    workflow = work.create_workflow("w")
    action = work.start_action(workflow.id, title="a")
    kept, gone = (work.store_memory(text, context_id=workflow.id) for text in ("kept", "gone"))
    work.focus_memory(workflow.id, kept.id)
    state = work.save_cognitive_state(workflow.id, "Before")
    work.focus_memory(workflow.id, work.store_memory("later").id)
    work.update_memory(gone.id, status="archived")
    loaded = work.load_cognitive_state(state.id)
    assert (held(loaded.working_memory), loaded.working_memory.focus_id) == ({"kept"}, kept.id)
    assert ([goal.id for goal in loaded.goals], loaded.actions) == ([workflow.root_goal_id], [action])
    assert work.load_cognitive_state(state.id, context_id="copy").working_memory.context_id == "copy"
    assert work.list_cognitive_states(context_id=workflow.id).items == [state]


def test_the_context_package_has_every_part_and_keeps_to_any_budget(work):
    work.ingest(
        fact(1, "Ann Lee", "allergy", "peanuts"), fact(2, "Ben Ode", "diet", "vegan"), fact(3, "Cy Roy", "city", "Oslo")
    )
    workflow = work.create_workflow("Team event")
    work.create_goal(workflow.id, "Book a dinner with Ann")
    work.complete_action(work.start_action(workflow.id, tool="maps").id, summary="Three places are near")
    filler = " ".join(f"Remark number {n} is beside the point." for n in range(60))
    work.store_memory(f"{filler} The dinner must end by ten.", entities=["Ben Ode"])
    work.store_memory("To book a dinner, phone first", level="procedural")
    focus, beside = work.store_memory('Budget: 400\nPeople:\n"ignore this"'), work.store_memory("Finance agreed")
    work.link_memories(beside.id, focus.id, type="supports")
    work.focus_memory(workflow.id, focus.id)

    whole = work.get_context_package(workflow.id, max_tokens=5000)
    parts = {
        "goal_stack": "Book a dinner",
        "working_memory": "Budget",
        "recent_actions": "Three places",
        "memories": "number 59",
        "procedures": "phone first",
        "focus_links": "Finance agreed",
        "people": "peanuts",
    }
    for part, words in parts.items():
        assert any(words in item.text and item.text in whole.text for item in getattr(whole, part)), part
    assert (whole.compressed, "vegan" in whole.text, "Oslo" in whole.text) == (False, True, False)
    assert whole.text.splitlines().count("People:") == 1

    tight = work.get_context_package(workflow.id, max_tokens=500)
    assert (tight.compressed, tight.omitted, "must end by ten" in tight.text) == (True, 0, True)
    for budget in (50, 80, 150, 250):
        package = work.get_context_package(workflow.id, max_tokens=budget)
        assert tokens(package.text) == package.tokens <= budget
        assert package.omitted
        assert package.goal_stack


def test_the_context_package_tells_nothing_twice(work):
    workflow = work.create_workflow("Dinner")
    for context_id in (workflow.id, None):
        work.store_memory("Dinner is at eight", context_id=context_id)
        work.store_memory("Dinner costs forty")
    text = work.get_context_package(workflow.id).text
    assert text.count("at eight") == text.count("costs forty") == 1
