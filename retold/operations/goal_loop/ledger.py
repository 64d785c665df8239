"""The commits of the process that runs an agent."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from retold.agents.goal_loop import runs
from retold.agents.work.desk import Desk
from retold.schemas.errors import Conflict
from retold.schemas.work.agent_runs import AgentChanged, AgentRun, AgentStopped
from retold.streams.extraction.budget import Budget
from retold.streams.store import Store
from retold.streams.work.commands import execute

T = TypeVar("T")


@dataclass
class Ledger:
    store: Store
    space: str
    taken_up: AgentRun
    budget: Budget  # what this process has spent

    def decide(self, decider: Callable[[Desk, AgentRun], T]) -> T:
        """Gives the decider the agent as it stands. A process that has lost its lease writes nothing."""

        def fenced(desk: Desk) -> T:
            run = runs.held(desk, self.taken_up.workflow_id)
            if run.starts != self.taken_up.starts:
                raise Conflict(f"another process has taken over the agent of {run.workflow_id}")
            return decider(desk, run.but(cost=self.taken_up.cost + self.budget.spent))

        return execute(self.store, self.space, fenced)

    def change(self, decider: Callable[[Desk, AgentRun], AgentRun]) -> AgentRun:
        """Also keeps what the decider has made of the agent, with the cost so far."""

        def kept(desk: Desk, run: AgentRun) -> AgentRun:
            changed = decider(desk, run)
            if changed == desk.get(AgentRun, run.id):
                return changed
            return desk.put(AgentChanged if changed.status == run.status else AgentStopped, changed)

        return self.decide(kept)
