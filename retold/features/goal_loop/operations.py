"""The goal loop."""

from contextlib import nullcontext
from typing import Annotated

from pydantic import Field

from retold.agents.work.unit_of_work import UnitOfWork
from retold.features.arguments import Key
from retold.features.chat.operations import Blocked, Provider
from retold.features.goal_loop.runs import MAX_COST, MAX_TURNS, RunOptions, add_advice
from retold.features.goal_loop.status import AgentStatus, agent_of, status_of
from retold.features.goal_loop.stopping import create_agent, run_here, stopping_with
from retold.features.operation import Call, Part
from retold.features.paging import Cursor, Limit, Page
from retold.features.work.arguments import IdempotencyKey, Text
from retold.features.work.commands import page_of, query, transaction
from retold.projections.work.records import Reader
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
    workflow_id = create_agent(call, goal, RunOptions(model_provider, blocked_servers, max_turns, max_cost))
    call.on_step(f"Workflow {workflow_id}")
    return _run(call, workflow_id, RunOptions())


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
    return _run(call, workflow_id, RunOptions(model_provider, blocked_servers, max_turns, max_cost))


def _run(call: Call, workflow_id: str, options: RunOptions) -> AgentStatus:
    with nullcontext(call.stop) if call.stop else stopping_with(call.system) as stop:
        run_here(call, workflow_id, options, stop)
    status = get_agent_status(call, workflow_id)
    if not call.stop and stop.is_set() and status.status == "stopped":
        raise Unavailable(f"Retold is shutting down, so the agent of {workflow_id} has stopped; resume it later")
    return status


@AGENTS.route("POST /agents/{workflow_id}/guidance", example={"advice": "Look only at trials from 2020 on"})
@transaction
def guide_agent(unit: UnitOfWork, workflow_id: Key, advice: Text, *, idempotency_key: IdempotencyKey = None) -> Memory:
    """Give an agent a person's advice, as a memory of the highest importance. It must replan before it goes on."""
    return add_advice(unit, workflow_id, advice)


@AGENTS.route("GET /agents/{workflow_id}")
@query
def get_agent_status(reader: Reader, workflow_id: Key) -> AgentStatus:
    """Tell how an agent stands: its goals, plan, last error, turns, cost and answer."""
    return status_of(reader, agent_of(reader, workflow_id))


@AGENTS.route("GET /agents")
@query
def list_agents(reader: Reader, *, cursor: Cursor | None = None, limit: Limit = 100) -> Page[AgentStatus]:
    """List the agents, the latest first."""
    found = page_of(reader, AgentRun, cursor, limit)
    return Page(items=[status_of(reader, run) for run in found.items], next_cursor=found.next_cursor)
