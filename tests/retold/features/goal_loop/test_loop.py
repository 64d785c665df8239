"""The goal loop, through both SDKs and real MCP servers."""

import json
import os
import re
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import httpx2
import pytest

from retold.agents.chat.tools import Toolkit
from retold.agents.memory_lines import tokens
from retold.schemas.errors import Conflict, IllegalChange, NotFound
from tests.fakes.script import Answer, Failure, call
from tests.fakes.server import size
from tests.product import eventually
from tests.retold.features.chat.rig import calling, offered
from tests.served import Served

FINISH = calling("finish", answer="Done.")


def plan(*steps):
    """Each step is its id, and then those that it depends on."""
    listed = [{"id": own, "title": f"Do {own}", "depends_on": after} for own, *after in map(str.split, steps)]
    return calling("update_plan", steps=listed)


def thinking(text="Hm."):
    return calling("record_thought", content=text)


def section(asked, title):
    return asked.prompt.partition(title)[2].partition("\n\n")[0]


def statuses(agent):
    return [(step.id, step.status) for step in agent.plan]


def the_agent(memory):
    [agent] = memory.list_agents().items
    return agent


def actions_of(rig, space):
    rows = rig.product.sql("SELECT tool, status FROM actions WHERE space = %s ORDER BY created_at", space)
    return [tuple(row.values()) for row in rows]


def test_an_agent_plans_calls_tools_thinks_and_finishes(rig, memory, either, space):
    either.says(
        plan("first", "second first"),
        Answer(
            [call("literature__search_papers", query="caffeine", plan_step="first")], text="Caffeine is the suspect."
        ),
        Answer([call("end_step", id="first"), *thinking("Naps may matter too.").calls]),
        calling("literature__search_papers", query="caffeine naps", plan_step="second"),
        calling("finish", answer="Nap, and skip late coffee.", steps_done=["second"]),
    )
    agent = memory.run_agent("Find out how to sleep and learn better", model_provider=either.server.provider)

    assert (agent.status, agent.answer, agent.turns) == ("completed", "Nap, and skip late coffee.", 5)
    assert statuses(agent) == [("first", "done"), ("second", "done")]
    rows = rig.product.values(
        "SELECT w.status, g.title, g.status AS g FROM workflows w JOIN goals g USING (space) WHERE space = %s",
        space,
    )
    assert rows == [("completed", "Find out how to sleep and learn better", "completed")]
    assert actions_of(rig, space) == [("literature__search_papers", "completed")] * 2
    assert (
        len(rig.product.sql("SELECT 1 FROM tool_calls WHERE space = %s AND session = %s", space, agent.workflow_id))
        == 2
    )
    assert len(rig.product.sql("SELECT 1 FROM action_dependencies WHERE space = %s", space)) == 1
    [listed] = rig.product.values(
        "SELECT content FROM artifacts WHERE space = %s AND is_output AND type = 'bibliography'", space
    )
    assert listed.count('"doi"') == 3
    assert {"finish", "retold__recall", "odd__note"} <= set(offered(either.requests[0]))
    assert '"second" pending, waits for "first"' in section(either.requests[1], "Plan:")
    fourth = either.requests[3]
    assert "sleep and learn" in section(fourth, "Goal stack") and '"second" CURRENT' in section(fourth, "Plan:")
    assert "Naps may matter" in section(fourth, "Your thoughts") and "19 minutes" in section(fourth, "Results")
    assert [fourth.prompt.count(said) for said in ("sleep and learn", "19 minutes", "Naps may matter")] == [1, 1, 1]
    assert "Never cite them as real" in fourth.system
    own = [tool for tool in fourth.body["tools"] if "odd__" not in tool.get("function", tool)["name"]]
    assert size(own) // 4 < 3260 // 2


def test_the_prompt_keeps_to_its_budget(rig, model, space, monkeypatch):
    monkeypatch.setitem(rig.product.environment, "RETOLD_AGENT_CONTEXT_TOKENS", "1000")
    big = [
        plan(*(f"step{at}" for at in range(50))),
        thinking("Длинная мысль. " * 3000),
        calling("odd__note", times=4000),
    ]
    model.says(*big, *big, calling("no_such_tool" * 5), FINISH)
    rig.product.json("agent", "run", "A long goal. " * 2000, "--block", "literature", "--space", space)

    assert max(tokens(asked.prompt) for asked in model.requests) <= 1000
    assert all(title in model.requests[-1].prompt for title in ("A long goal", "Last error", "Plan:", "note worked"))


def test_a_cycle_is_refused_and_the_plan_stays(memory, model):
    model.says(plan("a"), plan("a c", "b a", "c b"), FINISH)
    agent = memory.run_agent("Go round")

    assert "cycle" in section(model.requests[2], "Last error:") and statuses(agent) == [("a", "skipped")]


def test_no_tool_runs_while_every_step_waits_for_a_failed_one(rig, memory, model, space):
    steps = [{"id": "a", "title": "A", "status": "failed"}, {"id": "b", "title": "B", "depends_on": ["a"]}]
    model.says(calling("update_plan", steps=steps), calling("odd__note"), FINISH)
    memory.run_agent("Skip ahead")

    assert "'b' waits for a" in section(model.requests[2], "Last error:") and not actions_of(rig, space)


def test_a_failed_step_puts_finding_out_why_first(rig, memory, model, space):
    model.says(plan("fetch", "read fetch"), calling("literature__get_paper", doi="10.1/none", plan_step="fetch"))
    agent = memory.run_agent("Read a paper", max_turns=2)

    assert statuses(agent) == [("recover", "active"), ("fetch", "failed"), ("read", "pending")]
    assert agent.plan[0].title == "Find out why literature__get_paper failed, and replan"
    assert actions_of(rig, space) == [("literature__get_paper", "failed")]

    model.says(FINISH)
    memory.resume_agent(agent.workflow_id, max_turns=3)
    assert "no paper has the DOI" in section(model.requests[0], "Last error:")


def test_the_plan_and_the_report_follow_what_happened(memory, model):
    def search(step, query):
        return call("literature__search_papers", query=query, plan_step=step)

    model.says(
        Answer([*plan("naps", "zebras", "write", "spare").calls, search("zebras", "zebras"), search("naps", "naps")]),
        Answer([search("naps", "memory"), call("end_step", id="naps")]),
        FINISH,
        calling("finish", answer="Nap.", steps_done=["naps", "write"]),
    )
    agent = memory.run_agent("Go")

    assert '"zebras" active' in section(model.requests[1], "Plan:")
    assert "not seen the result" in section(model.requests[2], "Last error:")
    assert "open: naps, zebras" in section(model.requests[3], "Last error:")
    assert statuses(agent) == [("naps", "done"), ("zebras", "failed"), ("write", "done"), ("spare", "skipped")]
    actions = memory.list_actions(agent.workflow_id).items[::-1]
    assert [action.title.partition(": ")[2] for action in actions] == ["Do zebras", "Do naps", "Do naps"]
    assert actions[0].arguments == {"query": "zebras"}
    report = memory.get_workflow_report(agent.workflow_id).content
    assert "**Done:** Do naps. Actions 2, 3." in report and "**Failed:** Do zebras. Action 1." in report


def test_an_agent_reads_the_end_of_a_long_result_and_an_artifact(memory, model):
    long = "".join(f"Line {at} says nothing.\n" for at in range(1800)) + "The code is 4711."
    result = {"content": [{"type": "text", "text": long}], "artifacts": [{"title": "Key", "content": "brass " * 9}]}
    foreign = memory.record_artifact(memory.create_workflow("Other").id, "Theirs", content="hidden")

    def read_on(asked):
        [(at, whole, own)] = re.findall(
            r"cut at (\d+) of (\d+) characters; read_result with the id (\w+)", asked.prompt
        )
        [artifact] = re.findall(r'\[(\w+)\] "Key", 54 characters', asked.prompt)
        assert int(whole) == len(long) and json.dumps(long[: int(at)]) in asked.prompt
        reads = [{"id": own, "offset": -100}, {"id": artifact}, {"id": foreign.id}]
        return Answer([call("read_result", **arguments) for arguments in reads])

    model.says(calling("odd__give", result=result), read_on, FINISH)
    agent = memory.run_agent("Find the code")

    cut, read = (asked.prompt for asked in model.requests[1:])
    assert "4711" not in cut and "The code is 4711." in read and "brass brass" in read and agent.status == "completed"
    assert "none of your results" in read and "hidden" not in read and len(read) < len(cut) / 2


def test_the_next_agent_is_shown_what_was_learned_and_not_the_records_of_calls(memory, model):
    searches = [call("literature__search_papers", query=f"caffeine sleep {at}") for at in range(9)]
    learned = call("remember", content="To study caffeine, search the literature first.", type="procedure")
    model.says(Answer([*searches[:5], learned]), calling("finish", answer="Caffeine shortens sleep."))
    memory.run_agent("Study caffeine and sleep")
    model.says(calling("retold__search_memories", query="search papers on caffeine and sleep"), FINISH)
    second = memory.run_agent("Search papers on caffeine")

    first = model.requests[0]
    assert "To study caffeine" in section(first, "Procedures:") and "Started:" not in first.prompt
    assert first.prompt.index("Caffeine shortens sleep.") < first.prompt.index("Completed:")
    assert first.prompt.count("Completed:") <= 2
    [found] = memory.list_actions(second.workflow_id).items
    assert "Caffeine shortens sleep." in found.result and "literature__" not in found.result and len(found.result) < 800


def test_upkeep_reflects_on_the_parent_and_not_on_a_sub_workflow_that_has_just_begun(rig, memory, model, space):
    notes = Answer([*[call("odd__note")] * 10, call("start_subworkflow", goal="Look closer")])
    model.says(notes, Answer(text="Hm."))
    agent = memory.run_agent("Go", max_turns=2)

    written = "SELECT type, workflow_id FROM memories WHERE space = %s AND type IN ('reflection', 'summary')"
    assert rig.product.values(written, space) == [("reflection", agent.workflow_id), ("summary", agent.workflow_id)]


def test_a_tool_that_the_provider_refuses_is_left_out(memory, model):
    def refusing(asked):
        return Failure(400, f"tools.{offered(asked).index('odd__pid')}.custom.input_schema: too strange")

    model.says(refusing, thinking(), FINISH)

    assert memory.run_agent("Go").status == "completed" and "odd__pid" not in offered(model.requests[2])
    assert "odd__pid is left out" in section(model.requests[2], "Notices:")


def test_goals_and_sub_workflows_are_added_and_ended(rig, memory, model, space):
    model.says(
        calling("add_goal", title="Choose a town"),
        calling("start_subworkflow", goal="Compare rents"),
        FINISH,
        calling("end_subworkflow", result="Riga is cheapest."),
        Answer([call("end_goal", reason="Riga"), call("remember", content="Rents are low in Riga.")]),
        calling("finish", answer="No flat was free.", outcome="failed"),
    )
    agent = memory.run_agent("Move house")

    inside = section(model.requests[2], "Goal stack")
    assert "Move house" in inside and "Compare rents" in inside
    assert "end_subworkflow first" in section(model.requests[3], "Last error:")
    assert "Riga is cheapest" in model.requests[4].prompt and "Choose a town" in section(
        model.requests[4], "Goal stack"
    )
    assert "Rents are low" in section(model.requests[5], "Working memory:")
    goals = rig.product.values("SELECT title, status FROM goals WHERE space = %s", space)
    assert goals == [("Choose a town", "completed"), ("Compare rents", "completed"), ("Move house", "failed")]
    flows = rig.product.values("SELECT title, parent_workflow_id FROM workflows WHERE space = %s", space)
    assert flows == [("Compare rents", agent.workflow_id), ("Move house", None)] and agent.status == "failed"


def test_passing_errors_are_retried_but_a_call_that_may_have_taken_effect_is_not(rig, memory, either, space, tmp_path):
    reads, writes = tmp_path / "reads", tmp_path / "writes"
    dying = [calling("odd__die_once", file=str(reads)), calling("odd__die", file=str(writes))]
    either.says(Failure(500), Failure(429), Answer(stop="max_tokens"), *dying, FINISH)
    agent = memory.run_agent("Go", model_provider=either.server.provider)

    assert agent.status == "completed"
    assert [len(item.read_text().splitlines()) for item in (reads, writes)] == [2, 1]
    assert actions_of(rig, space) == [("odd__die_once", "completed"), ("odd__die", "failed")]


@pytest.mark.parametrize("error", [Failure(503), Answer(text="Just talk."), calling("add_goal", titel="x")])
def test_too_many_errors_in_a_row_stop_it_and_it_can_be_resumed(rig, memory, model, space, error):
    model.says(*[error] * 4, thinking(), *[error] * 5, FINISH)
    agent = memory.run_agent("Go")

    assert agent.status == "stopped" and "5 errors came in a row" in agent.reason and len(model.requests) == 10
    assert rig.product.values("SELECT status FROM workflows WHERE space = %s", space) == ["paused"]
    assert memory.resume_agent(agent.workflow_id).status == "completed"


def test_an_answer_in_plain_words_is_shown_with_the_error(memory, model):
    model.says(Answer(text="It is 42."))

    assert "It is 42." in memory.run_agent("Go", max_turns=1).last_error


def test_the_limit_on_turns_holds_over_all_its_starts(memory, model):
    model.says(*[thinking()] * 9)
    agent = memory.run_agent("Go", max_turns=2)

    assert (agent.status, agent.turns) == ("stopped", 2) and "--max-turns" in agent.reason
    assert memory.resume_agent(agent.workflow_id).turns == 2
    assert memory.resume_agent(agent.workflow_id, max_turns=3).turns == len(model.requests) == 3


def test_the_limit_on_cost_stops_it(memory, model):
    model.says(*[thinking("Words cost money. " * 400)] * 9)
    agent = memory.run_agent("Go", max_cost=0.1)

    assert agent.status == "stopped" and "--max-cost" in agent.reason
    assert 0 < agent.turns < 9 and 0.05 < agent.cost <= 0.1
    assert memory.resume_agent(agent.workflow_id).turns <= agent.turns + 1


def test_upkeep_comes_in_time_does_all_its_tasks_and_ends_with_the_agent(rig, model, space, memory, monkeypatch):
    from retold.features.work import upkeep

    asked_of = []
    for name in ("expire", "promote"):
        task = getattr(upkeep, name)
        monkeypatch.setattr(upkeep, name, lambda *a, name=name, task=task: asked_of.append((name, a[1])) or task(*a))
    model.says(calling("odd__note"), *[thinking()] * 9, FINISH)
    agent = memory.run_agent("Go")

    assert not [item for item in threading.enumerate() if item.name == "agent upkeep"]
    [run] = rig.product.sql("SELECT * FROM agent_runs WHERE space = %s", space)
    assert run["upkeep_turn"] == 10 and {("expire", space), ("promote", space)} <= set(asked_of)
    assert {"reflection", "summary"} <= set(rig.product.values("SELECT type FROM memories WHERE space = %s", space))
    working = memory.get_working_memory(agent.workflow_id)
    assert working.memories and working.focus_id
    spent = "SELECT sum(cost)::float FROM model_usage WHERE space = %s"
    eventually(lambda: rig.product.values(spent, space) == [pytest.approx(agent.cost, abs=1e-5)])


@pytest.mark.parametrize(
    ("turns", "due"),
    [([calling("no_such_tool")] * 3, 3), ([Answer([call("odd__note")] * 10)], 1), ([thinking()] * 3, 0)],
)
def test_upkeep_comes_sooner_when_errors_or_episodes_pile_up(rig, memory, model, space, turns, due):
    model.says(*turns, FINISH)
    memory.run_agent("Go")

    assert rig.product.values("SELECT upkeep_turn FROM agent_runs WHERE space = %s", space) == [due]


def test_a_slow_round_of_upkeep_holds_up_no_turn_and_no_second_one_starts(rig, memory, model, space, monkeypatch):
    finishing, respond, reflections = threading.Event(), model.server.respond, []

    def slowly(asked):
        if "Reflect" in asked.system:
            reflections.append(finishing.wait(60))
        return respond(asked)

    monkeypatch.setattr(model.server, "respond", slowly)
    model.says(*[Answer([call("odd__note")] * 10)] * 3, lambda asked: finishing.set() or FINISH)
    memory.run_agent("Go")

    assert reflections == [True]


def test_advice_reaches_a_running_agent_and_makes_it_replan(rig, memory, model, space, tmp_path):
    send = calling("odd__note", file=str(tmp_path / "sent"))

    def advised(asked):
        running = the_agent(memory)
        assert running.status == "running"
        rig.served.post(f"/v1/agents/{running.workflow_id}/guidance", {"advice": "Do not send it."}, space=space)
        return send

    model.says(plan("send"), advised, send, plan("wait"), FINISH)
    agent = memory.run_agent("Send the letter")

    assert not (tmp_path / "sent").exists() and (agent.status, agent.advice_waiting) == ("completed", 0)
    assert 'NEW "Do not send it."' in section(model.requests[2], "Advice")
    assert '"heed-advice" CURRENT' in section(model.requests[2], "Plan:")
    assert "call update_plan" in section(model.requests[3], "Last error:")
    assert section(model.requests[4], "Advice").endswith('- "Do not send it."')
    kept = rig.product.values("SELECT content, importance FROM memories WHERE space = %s AND type = 'guidance'", space)
    assert kept == [("Do not send it.", 10)]
    with pytest.raises(IllegalChange, match="has completed"):
        memory.guide_agent(agent.workflow_id, "Too late.")


def test_pausing_its_workflow_stops_an_agent(memory, model):
    model.says(lambda asked: memory.change_workflow_status(the_agent(memory).workflow_id, "paused") and thinking())

    assert memory.run_agent("Go").reason == "its workflow is paused"


def test_an_agent_is_not_found_from_another_space(rig, memory, model, space):
    model.says(thinking())
    agent = memory.run_agent("Go", max_turns=1)

    for route in ("resume", "guidance"):
        body = {"advice": "Stop"} if route == "guidance" else {}
        assert rig.served.http.post(f"/v1/agents/{agent.workflow_id}/{route}", json=body).status_code == 404
    with pytest.raises(NotFound, match="no agent has the workflow"):
        memory.get_agent_status("nothing")


def test_a_process_that_has_lost_its_lease_writes_nothing_more(rig, memory, model, space):
    def taken_over(asked):
        ours = "database = (SELECT oid FROM pg_database WHERE datname = current_database())"
        rig.product.sql(f"SELECT pg_terminate_backend(pid) FROM pg_locks WHERE classid = {0x52540201} AND {ours}")
        memory.resume_agent(the_agent(memory).workflow_id)
        return calling("finish", answer="The stale one.")

    model.says(taken_over, calling("finish", answer="The new one."))
    with pytest.raises(Conflict, match="taken over"):
        memory.run_agent("Go")

    assert the_agent(memory).answer == "The new one."


def test_after_kill_9_it_resumes_repeats_no_call_and_tells_of_the_unknown_one(rig, memory, model, space, tmp_path):
    done, hung = tmp_path / "done", tmp_path / "hung"
    first = calling("odd__note", file=str(done), plan_step="pay")
    model.says(plan("pay", "ship pay"), first, Answer([call("end_step", id="pay"), call("odd__hang", file=str(hung))]))
    process = rig.product.spawn("agent", "run", "Pay and ship", "--block", "literature", "--space", space)
    server = int(eventually(lambda: hung.exists() and hung.read_text()).split()[1])
    try:
        workflow_id = the_agent(memory).workflow_id
        with pytest.raises(Conflict, match="another process is running"):
            memory.resume_agent(workflow_id)
    finally:
        process.kill()
        os.kill(server, signal.SIGKILL)
    eventually(lambda: the_agent(memory).status == "interrupted")

    model.says(first, FINISH)
    agent = rig.product.json("agent", "resume", workflow_id, "--space", space)

    assert (agent["status"], agent["turns"]) == ("completed", 5)
    assert [len(item.read_text().splitlines()) for item in (done, hung)] == [1, 1]
    assert actions_of(rig, space) == [("odd__note", "completed"), ("odd__hang", "unknown"), ("odd__note", "skipped")]
    resumed = model.requests[0]
    assert "odd__hang" in section(resumed, "Calls whose outcome is unknown:") and "note worked" in resumed.prompt
    assert '"pay" done' in section(resumed, "Plan:") and "literature__get_paper" not in offered(resumed)


def test_a_signal_stops_it_cleanly_after_the_call_under_way(rig, memory, model, space, monkeypatch):
    run_tool = Toolkit.call

    def signalled(toolkit, use):
        assert callable(signal.getsignal(signal.SIGTERM))  # or it would end the tests
        signal.raise_signal(signal.SIGTERM)
        return run_tool(toolkit, use)

    monkeypatch.setattr(Toolkit, "call", signalled)
    model.says(calling("odd__note"), FINISH)
    outcome = rig.product.run("agent", "run", "Wait", "--block", "literature", "--space", space)

    assert outcome.code == 1 and "retold agent resume" in outcome.out
    assert the_agent(memory).reason == "it was asked to stop"
    assert actions_of(rig, space) == [("odd__note", "completed")]


def test_a_server_that_shuts_down_stops_its_agent_and_answers_503(rig, memory, model, space, monkeypatch):
    monkeypatch.setattr("retold.api.server._GRACE", 1)
    answered = threading.Event()
    model.says(lambda asked: answered.wait(60) and Answer(text="Late."), Failure(429, retry_after=60))
    with ThreadPoolExecutor(2) as pool:
        with Served(rig.product) as server:
            post = partial(httpx2.post, params={"space": space}, timeout=60, trust_env=False)
            chat = pool.submit(post, f"{server.url}/v1/chat", json={"message": "Hi", "wait": False})
            eventually(lambda: model.requests)
            agent = pool.submit(post, f"{server.url}/v1/agents", json={"goal": "Wait"})
            eventually(lambda: len(model.requests) == 2)
        answered.set()

    assert [item.result().json()["status"] for item in (chat, agent)] == [503, 503]
    stopped = eventually(lambda: (now := the_agent(memory)).status == "stopped" and now)
    assert stopped.reason == "it was asked to stop"
