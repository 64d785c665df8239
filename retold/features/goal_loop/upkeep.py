"""The chores of a round of upkeep. Their model calls count towards the agent's limit on cost."""

from contextlib import closing
from dataclasses import dataclass, replace

from retold.agents.models.interface import Request
from retold.agents.work import consolidation
from retold.agents.work.attention import Context
from retold.agents.work.unit_of_work import UnitOfWork
from retold.features.goal_loop.background import Chores
from retold.features.goal_loop.ledger import Ledger
from retold.features.work import upkeep
from retold.projections.work.records import Reader
from retold.projections.work.upkeep import recent_steps, unconsolidated
from retold.schemas.work.agent_runs import AgentRun
from retold.schemas.work.workflows import Goal, Workflow
from retold.system import System

_RECENT, _GOALS, _AT_HAND = 30, 50, 12


@dataclass(frozen=True)
class Round:
    system: System
    ledger: Ledger
    run: AgentRun

    def tasks(self) -> Chores:
        system, space, workflow_id = self.system, self.ledger.space, self.run.current_workflow_id
        return {
            "expire memories": lambda: upkeep.expire(system, space),
            "promote memories": lambda: upkeep.promote(system, space),
            "reflect": lambda: self._reflect(workflow_id),
            "consolidate": lambda: self._consolidate(workflow_id),
            "tidy working memory": lambda: self.ledger.decide(lambda unit, _: _tidy(unit, workflow_id)),
        }

    def _reflect(self, workflow_id: str) -> None:
        with self.system.database.snapshot() as connection:
            reader = Reader(connection, self.ledger.space)
            workflow, steps = reader.get(Workflow, workflow_id), recent_steps(reader, workflow_id, _RECENT)
            tree = reader.find(Goal, {"workflow_id": workflow_id}, limit=_GOALS)
        text, model = self._ask("reflection", consolidation.reflection_request(workflow, tree, steps, "all"))
        self.ledger.decide(
            lambda unit, _: consolidation.reflect(unit, workflow_id, [*tree, *steps], "all", text, model)
        )

    def _consolidate(self, workflow_id: str) -> None:
        with self.system.database.snapshot() as connection:
            sources = unconsolidated(Reader(connection, self.ledger.space), workflow_id, upkeep.MOST_SOURCES)
        if len(sources) >= 2:
            text, model = self._ask("consolidation", consolidation.request_for("summary", sources))
            source_ids = [each.id for each in sources]
            self.ledger.decide(lambda unit, _: consolidation.consolidate(unit, "summary", source_ids, text, model))

    def _ask(self, stage: str, request: Request) -> tuple[str, str]:
        caller = replace(self.system.caller("SUMMARY", provider=self.run.provider), budget=self.ledger.budget)
        with closing(caller.model) as model:
            return consolidation.text_of(caller.complete(self.ledger.space, stage, request)), model.name


def _tidy(unit: UnitOfWork, workflow_id: str) -> None:
    context = Context(unit, workflow_id)
    if context.optimize("relevance", _AT_HAND, None, refill=True).memories:
        context.auto_focus()
