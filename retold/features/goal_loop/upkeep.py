"""Runs upkeep beside the loop, one round at a time. Its model calls count towards the agent's limit on cost."""

import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import datetime
from threading import Event, Thread

from retold.agents.models.interface import Request
from retold.agents.work import consolidation
from retold.agents.work.attention import WorkingContext
from retold.agents.work.unit_of_work import UnitOfWork
from retold.features.goal_loop.runs import AgentWriter
from retold.features.operation import Call
from retold.features.work import upkeep
from retold.features.work.commands import reading
from retold.features.work.consolidation import prepare_reflection
from retold.projections.work.upkeep import unconsolidated
from retold.schemas.errors import RetoldError
from retold.schemas.work.agent_runs import AgentRun
from retold.schemas.work.memories import Memory
from retold.schemas.work.thoughts import Thought
from retold.schemas.work.workflows import Goal

ERRORS, EPISODES = 3, 20

log = logging.getLogger(__name__)

Tasks = Mapping[str, Callable[[], object]]

_RECENT, _AT_HAND = 30, 12


def why_due(run: AgentRun, episodes: int, every: int) -> str | None:
    """`episodes` are the episodic memories made since the last upkeep."""
    if run.errors_since_upkeep >= ERRORS:
        return "errors have piled up"
    if episodes >= EPISODES:
        return "episodic memories have piled up"
    return f"{every} turns have passed" if run.turns - run.upkeep_turn >= every else None


class Background:
    def __init__(self) -> None:
        self._thread: Thread | None = None
        self._ending = Event()

    @property
    def is_busy(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    def start(self, tasks: Tasks) -> None:
        self._thread = Thread(target=self._do, args=(tasks,), name="agent upkeep", daemon=True)
        self._thread.start()

    def _do(self, tasks: Tasks) -> None:
        for name, task in tasks.items():
            if self._ending.is_set():
                return
            try:
                task()
            except RetoldError as error:  # the next round makes up for it
                log.warning("Upkeep could not %s: %s", name, error)

    def end(self, *, soon: bool) -> None:
        """Waits for the round, or with `soon` only for the task that is under way."""
        if soon:
            self._ending.set()
        if self._thread:
            self._thread.join()


@dataclass(frozen=True)
class UpkeepRound:
    call: Call
    writer: AgentWriter
    run: AgentRun
    lineage: Sequence[str]  # the current workflow, and those above it
    since: datetime  # the round before

    def tasks(self) -> Tasks:
        system, space, workflow_id = self.call.system, self.call.space, self.run.current_workflow_id
        return {
            "expire memories": lambda: upkeep.expire(system, space),
            "promote memories": lambda: upkeep.promote(system, space),
            "reflect": lambda: [*map(self._reflect, self.lineage)],
            "consolidate": lambda: [*map(self._consolidate, self.lineage)],
            "tidy working memory": lambda: self.writer.decide(lambda unit, _: _tidy(unit, workflow_id)),
        }

    def _reflect(self, workflow_id: str) -> None:
        request, shown = prepare_reflection(self.call, workflow_id, "all", _RECENT)
        if not any(_is_work(step) and step.updated_at > self.since for step in shown):
            return
        text, model = self._ask("reflection", request)
        self.writer.decide(lambda unit, _: consolidation.reflect(unit, workflow_id, shown, "all", text, model))

    def _consolidate(self, workflow_id: str) -> None:
        with reading(self.call) as reader:
            sources = unconsolidated(reader, workflow_id, upkeep.MOST_SOURCES)
        if len(sources) >= 2:
            text, model = self._ask("consolidation", consolidation.request_for("summary", sources))
            source_ids = [memory.id for memory in sources]
            self.writer.decide(lambda unit, _: consolidation.consolidate(unit, "summary", source_ids, text, model))

    def _ask(self, stage: str, request: Request) -> tuple[str, str]:
        caller = replace(self.call.system.caller("SUMMARY", provider=self.run.provider), budget=self.writer.budget)
        with closing(caller.model) as model:
            return consolidation.text_of(caller.complete(self.writer.space, stage, request)), model.name


def _is_work(step: consolidation.Step) -> bool:
    """Not a goal, nor the thought and the memory with which a workflow begins, nor an earlier round's own writing."""
    match step:
        case Thought():
            return step.type not in ("goal", "reflection")
        case Memory():
            return step.source != consolidation.SOURCE
    return not isinstance(step, Goal)


def _tidy(unit: UnitOfWork, workflow_id: str) -> None:
    context = WorkingContext(unit, workflow_id)
    if context.optimize("relevance", _AT_HAND, None, refill=True).memories:
        context.auto_focus()
