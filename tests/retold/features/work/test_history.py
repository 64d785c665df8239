"""Work memory in the log: rebuilt, exported and erased."""

import pytest

from retold.schemas.errors import NotFound
from retold.schemas.work.kinds import KINDS
from retold.settings import Settings
from retold.system import System
from tests.events import chat, fact, when
from tests.fakes.script import Answer
from tests.retold.features.work.interface import Work
from tests.streams.admin.traces import MARKER, traces, verified

OURS = ("workflows", "actions", "thoughts", "memories")


def plan_an_offsite(work):
    """Uses every part of work memory."""
    work.ingest(*chat("Ann Lee: I am allergic to peanuts", "Ben Ode: I live in Oslo"))
    workflow = work.create_workflow("Offsite", goal="Plan the spring offsite", tags=["team"], idempotency_key="first")
    venue = work.create_goal(workflow.id, "Find a venue that suits Ann", priority=1)
    search = work.start_action(
        workflow.id, reasoning="See what is free", tool="search", arguments={"q": "lodge"}, goal_id=venue.id
    )
    page = work.start_action(workflow.id, title="Open the first hit", parent_action_id=search.id)
    work.complete_action(page.id, error="404")
    work.complete_action(search.id, result=["Birch Lodge", "Pier House"], summary="Two venues are free")
    call = work.start_action(workflow.id, title="Ask both for their menus", depends_on=[search.id])
    work.complete_action(call.id, summary="Pier House cooks with peanut oil")
    work.record_thought("Pier House is cheaper", workflow_id=workflow.id, type="hypothesis", action_id=search.id)
    work.record_thought("Or stay in the office?", workflow_id=workflow.id, branch_id="home", branch_from=1)
    work.record_thought("Book Birch Lodge", workflow_id=workflow.id, type="decision", revises=2)
    oil = work.store_memory(
        "The venue Pier House uses peanut oil", workflow_id=workflow.id, entities=["Ann"], importance=9
    )
    price = work.store_memory("The venue Pier House costs least", workflow_id=workflow.id, level="working", ttl=3600)
    work.link_memories(oil.id, price.id, type="contradicts", weight=0.7)
    work.focus_memory(workflow.id, oil.id)
    work.optimize_working_memory(workflow.id, strategy="diversity", size=4, refill=True)
    work.load_cognitive_state(work.save_cognitive_state(workflow.id, "Before booking").id)
    assert work.auto_focus(workflow.id).focus_id == oil.id
    assert "peanuts" in work.get_context_package(workflow.id).text
    for _ in range(5):
        assert work.search_memories("peanut oil venue", limit=1).items[0].id == oil.id
    assert work.promote_memories().memory_ids == [oil.id]
    work.consolidate_memories(workflow_id=workflow.id, kind="procedure")
    work.reflect(workflow.id)
    work.record_artifact(workflow.id, "plan.md", content="Birch Lodge, 12 May", is_output=True, action_id=call.id)
    work.change_goal_status(venue.id, "completed")
    assert work.change_goal_status(workflow.root_goal_id, "completed").root_finished
    work.change_workflow_status(workflow.id, "completed")
    assert "Birch Lodge, 12 May" in work.get_workflow_report(workflow.id).content
    return workflow


def test_a_whole_workflow_verifies_rebuilds_and_moves_to_another_home(new_product, model):
    retold, model.respond = new_product(), lambda asked: Answer(text="Check the menu before the price.")
    chosen = {"RETOLD_PROVIDERS": "claude", "ANTHROPIC_API_KEY": model.key, "RETOLD_MODEL_URL": model.url}
    with System(Settings.load(retold.environment | chosen)) as system:
        workflow = plan_an_offsite(Work(retold, system, "offsite"))
    views = retold.views()
    own = [kind.TABLE for kind in KINDS if kind.PUBLIC and kind.__module__.split(".")[-1] in OURS]
    own.remove("thinking_states")  # only a thinking session has one
    assert [name for name in own if not views[name]] == []
    assert verified(retold)
    retold.json("rebuild")
    retold.json("export", log := retold.folder / "log.jsonl")
    (moved := new_product()).json("restore", log)
    assert retold.views() == moved.views() == views
    work = Work(moved, space="offsite")
    assert (
        work.create_workflow("Offsite", goal="Plan the spring offsite", tags=["team"], idempotency_key="first")
        == workflow
    )
    assert work.search_memories("peanut oil venue").items[0].use_count == 6
    assert model.calls == 2


@pytest.mark.long_after(1)
def test_an_erased_entity_takes_what_concerns_it_or_was_made_from_that_and_is_blanked_in_the_rest(on_either_log):
    work, name = Work(on_either_log), f"Ann {MARKER}"
    work.ingest(fact(1, name, "city", "Oslo"))
    workflow = work.create_workflow("Offsite")
    about_her = work.store_memory("She hates Quuxberries", entities=[name], context_id=workflow.id, idempotency_key="k")
    work.update_memory(about_her.id, entities=[])
    reworded = work.store_memory(f"{name.upper()} is late")
    work.update_memory(reworded.id, content="Someone is late")
    kept = work.store_memory("Annual budget is 400", context_id=workflow.id)
    work.link_memories(kept.id, about_her.id, description="Quuxberries cost")
    work.consolidate_memories([about_her.id, kept.id], method="extractive")
    work.auto_focus(workflow.id, idempotency_key="shows them")
    action = work.start_action(workflow.id, tool="mail", arguments={"to": [f"Dear\n{name}"], "about": "Quuxberries"})
    work.complete_action(action.id)
    work.record_thought(f"Ask {name}", workflow_id=workflow.id, type="decision")
    work.ingest({"type": "tool.called", "id": "1", "session": "s", "tool": "t", "arguments": [name], "at": when(0)})
    calls = work.create_workflow("Calls", goal=f"Call {name}")
    work.update_thought_chain(calls.main_chain_id, title=f"On {name}")
    work.use(about_her, 2)
    work.flush()

    on_either_log.json("erase", "--entity", name, "--space", work.space, "--yes")
    for _ in ("live", "rebuilt"):
        assert traces(on_either_log) == traces(on_either_log, "Quuxberr") == []
        left = ["Annual budget is 400", "Ask [erased]", "Call [erased]", "Offsite", "Someone is late"]
        assert work.rows("content", "memories") == left
        on_either_log.json("rebuild")
    with pytest.raises(NotFound, match="erased"):
        work.store_memory("She hates Quuxberries", idempotency_key="k")
    assert [item.id for item in work.get_working_memory(workflow.id).memories] == [kept.id]
    work.record_thought("Go on", workflow_id=workflow.id)
    assert "Go on" in work.get_workflow_report(workflow.id, style="technical").content
    goal, thought = work.create_goal(calls.id, "Under it"), work.record_thought("Anew", workflow_id=calls.id)
    assert (goal.parent_goal_id, thought.chain_id) == (calls.root_goal_id, calls.main_chain_id)
    assert "On [erased]" in work.rows("title", "thought_chains")
    assert verified(on_either_log)


def test_a_workflow_a_memory_and_a_space_are_each_erased_whole(retold):
    work, other = Work(retold), Work(retold)
    kept = other.store_memory("Elsewhere")
    doomed, spared = work.create_workflow(f"{MARKER} plan", idempotency_key="k"), work.create_workflow("Quux plan")
    part = work.create_workflow(f"{MARKER} part", parent_workflow_id=doomed.id)
    work.complete_action(work.start_action(part.id, tool="t", arguments=MARKER).id, result=MARKER)
    work.record_artifact(doomed.id, "a", content=MARKER)
    work.save_cognitive_state(doomed.id, MARKER)
    loose = work.store_memory(f"{MARKER} note", context_id="c")
    retold.json("export", before := retold.folder / "before.jsonl")
    work.use(loose, 1)
    work.delete_workflow(doomed.id)
    work.delete_memory(loose.id)
    retold.json("restore", before)
    assert traces(retold) == []
    assert work.list_workflows().items == [spared]

    work.use(work.store_memory("Quux again"), 1)
    work.flush()
    retold.json("erase", "--all", "--space", work.space, "--yes")
    afterwards = work.store_memory("A new start", context_id="c")
    assert traces(retold, "Quux") == []
    assert verified(retold)
    assert retold.values("SELECT memory_id FROM memories") == sorted([kept.id, afterwards.id])
