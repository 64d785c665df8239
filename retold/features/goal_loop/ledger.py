"""The commits of the process that runs an agent."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from retold.agents.goal_loop import runs
from retold.agents.work.unit_of_work import UnitOfWork
from retold.schemas.errors import Conflict
from retold.schemas.work.agent_runs import AgentChanged, AgentRun, AgentStopped
from retold.streams.runtime.store import Store
from retold.streams.stages.extraction.budget import Budget
from retold.streams.stages.work.commands import execute

T = TypeVar("T")


@dataclass
class Ledger:
    store: Store
    space: str
    taken_up: AgentRun
    budget: Budget  # what this process has spent

    def decide(self, decider: Callable[[UnitOfWork, AgentRun], T]) -> T:
        """Gives the decider the agent as it stands. A process that has lost its lease writes nothing."""

        def fenced(unit: UnitOfWork) -> T:
            run = runs.held(unit, self.taken_up.workflow_id)
            if run.starts != self.taken_up.starts:
                raise Conflict(f"another process has taken over the agent of {run.workflow_id}")
            return decider(unit, run.replace(cost=self.taken_up.cost + self.budget.spent))

        return execute(self.store, self.space, fenced)

    def change(self, decider: Callable[[UnitOfWork, AgentRun], AgentRun]) -> AgentRun:
        """Also keeps what the decider has made of the agent, with the cost so far."""

        def kept(unit: UnitOfWork, run: AgentRun) -> AgentRun:
            changed = decider(unit, run)
            if changed == unit.get(AgentRun, run.id):
                return changed
            return unit.put(AgentChanged if changed.status == run.status else AgentStopped, changed)

        return self.decide(kept)
