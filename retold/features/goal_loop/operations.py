"""The goal loop."""

from collections.abc import Callable
from threading import Event
from typing import Annotated

from pydantic import Field

from retold.agents.goal_loop import runs
from retold.agents.goal_loop.runs import MAX_COST, MAX_TURNS, Terms
from retold.features.arguments import Arguments, Key
from retold.features.chat.operations import Blocked, Provider
from retold.features.chat.own_tools import own_tools
from retold.features.goal_loop.running import Runner
from retold.features.goal_loop.status import AgentStatus, agent_of, status_of
from retold.features.goal_loop.stopping import stopping_with
from retold.features.operation import Call, Part
from retold.features.paging import Cursor, Limit, Page
from retold.features.work.arguments import IdempotencyKey, Text
from retold.features.work.commands import Command, command, reading
from retold.features.work.pages import page_of
from retold.schemas.errors import Unavailable
from retold.schemas.work.agent_runs import AgentRun
from retold.schemas.work.memories import Memory

AGENTS = Part("Goal loop")
Turns = Annotated[int, Field(ge=1, le=100_000, description="The limit on turns, earlier ones included")]
Dollars = Annotated[float, Field(ge=0, le=1e6, description="The limit on cost in US dollars, earlier cost included")]


@AGENTS.route("POST /agents", example={"goal": "Find out what is known of sleep and memory", "max_turns": 20})
def run_agent(
    call: Call,
    goal: Text,
    *,
    model_provider: Provider = None,
    blocked_servers: Blocked = (),
    max_turns: Turns = MAX_TURNS,
    max_cost: Dollars = MAX_COST,
) -> AgentStatus:
    """Have an agent work towards a goal in a new workflow. It answers when the agent has finished or stopped."""
    terms = Terms(model_provider, blocked_servers, max_turns, max_cost)
    return _take_up(call, Runner(call.system, call.space, own_tools(call)).create(goal, terms), Terms())


@AGENTS.route("POST /agents/{workflow_id}/resume")
def resume_agent(
    call: Call,
    workflow_id: Key,
    *,
    model_provider: Provider = None,
    blocked_servers: Blocked | None = None,
    max_turns: Turns | None = None,
    max_cost: Dollars | None = None,
) -> AgentStatus:
    """Go on with an agent that has stopped, or whose process has died. What is not given stays as it was."""
    return _take_up(call, workflow_id, Terms(model_provider, blocked_servers, max_turns, max_cost))


def _take_up(call: Call, workflow_id: str, terms: Terms) -> AgentStatus:
    with stopping_with(call.system) as stop:
        Runner(call.system, call.space, own_tools(call), stop).take_up(workflow_id, terms)
    status = get_agent_status(call, workflow_id)
    if stop.is_set() and status.status == "stopped":
        raise Unavailable(f"Retold is shutting down, so the agent of {workflow_id} has stopped; resume it later")
    return status


def run_in_view(call: Call, arguments: Arguments, stop: Event, tell: Callable[[str], None]) -> AgentStatus:
    """`run_agent` or `resume_agent`, by the arguments, for a door that shows progress and can ask it to stop."""
    call.access.check(call.space, run_agent.scope)
    given, runner = dict(arguments), Runner(call.system, call.space, own_tools(call), stop, tell)
    terms = Terms(given["model_provider"], given["blocked_servers"], given["max_turns"], given["max_cost"])
    if not (workflow_id := given.get("workflow_id")):
        workflow_id = runner.create(given["goal"], terms)
        tell(f"Workflow {workflow_id}")
    runner.take_up(workflow_id, terms)
    return get_agent_status(call, workflow_id)


@AGENTS.route("POST /agents/{workflow_id}/guidance", example={"advice": "Look only at trials from 2020 on"})
@command
def guide_agent(call: Command, workflow_id: Key, advice: Text, *, idempotency_key: IdempotencyKey = None) -> Memory:
    """Give an agent a person's advice, as a memory of the highest importance. It must replan before it goes on."""
    return call.run(lambda unit: runs.guide(unit, workflow_id, advice))


@AGENTS.route("GET /agents/{workflow_id}")
def get_agent_status(call: Call, workflow_id: Key) -> AgentStatus:
    """Tell how an agent stands: its goals, plan, last error, turns, cost and answer."""
    with reading(call) as reader:
        return status_of(reader, agent_of(reader, workflow_id))


@AGENTS.route("GET /agents")
def list_agents(call: Call, *, cursor: Cursor | None = None, limit: Limit = 100) -> Page[AgentStatus]:
    """List the agents, the latest first."""
    with reading(call) as reader:
        found = page_of(reader, AgentRun, order="-created_at", cursor=cursor, limit=limit)
        return Page(items=[status_of(reader, each) for each in found.items], next_cursor=found.next_cursor)
