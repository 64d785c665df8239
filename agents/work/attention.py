"""Keeps a context's working memory within its bounds, moves its focus, and saves and loads it."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Literal

from pydantic import JsonValue

from retold.agents.recall.terms import terms
from retold.agents.work import goals
from retold.agents.work.memories import is_live, overlap
from retold.agents.work.relevance import last_touched, ranked, relevance
from retold.agents.work.unit_of_work import UnitOfWork, joined
from retold.schemas.errors import IllegalChange, NotFound
from retold.schemas.work.actions import Action
from retold.schemas.work.details import WorkingMemory
from retold.schemas.work.memories import CognitiveState, Memory, StateSaved, WorkingSet, WorkingSetChanged
from retold.schemas.work.workflows import Goal, Workflow

Strategy = Literal["relevance", "importance", "recency", "diversity"]
_RECENT_ACTIONS, _CANDIDATES = 5, 200
_ON_GOAL, _JUST_DONE = 0.5, 0.1  # what raises a memory's claim to the focus


def shown(working: WorkingSet, held: Sequence[Memory], now: datetime, left: Sequence[str] = ()) -> WorkingMemory:
    live = sorted(
        (ranked(memory, now) for memory in held if is_live(memory, now)), key=lambda memory: -memory.relevance
    )
    return WorkingMemory(
        context_id=working.context_id,
        version=working.version,
        capacity=working.capacity,
        focus_id=working.focus_id if any(memory.id == working.focus_id for memory in live) else None,
        memories=live,
        evicted_ids=list(left),
    )


def unknown(context_id: str) -> NotFound:
    return NotFound(f"no context is called {context_id!r:.80}; name a workflow's id, or add a memory to it first")


class WorkingContext:
    """A context's working memory, locked. Each change gives what it has become."""

    def __init__(
        self, unit: UnitOfWork, context_id: str, expected_version: int | None = None, *, new: bool = False
    ) -> None:
        self._unit = unit
        unit.lock(context_id)
        if found := unit.find(WorkingSet, context_id=context_id):
            self._set = found[0]
        elif (workflow := unit.get_or_none(Workflow, context_id)) or new:
            own, workflow_id = unit.new_id(), workflow.id if workflow else None
            self._set = WorkingSet(
                stream_id=workflow_id or own, working_set_id=own, context_id=context_id, workflow_id=workflow_id
            )
        else:
            raise unknown(context_id)
        unit.expect(self._set, expected_version)
        self._held = self._live(self._set.memory_ids)

    def _live(self, memory_ids: Sequence[str]) -> list[Memory]:
        found = {memory.id: memory for memory in self._unit.find(Memory, memory_id=list(memory_ids))}
        return [
            found[memory_id]
            for memory_id in memory_ids
            if memory_id in found and is_live(found[memory_id], self._unit.now)
        ]

    def _become(self, kept: Sequence[Memory], focus_id: str | None, capacity: int | None = None) -> WorkingMemory:
        memory_ids = joined([memory.id for memory in kept])
        changed = self._set.replace(
            memory_ids=memory_ids,
            focus_id=focus_id if focus_id in memory_ids else None,
            capacity=capacity or self._set.capacity,
        )
        left = [memory_id for memory_id in self._set.memory_ids if memory_id not in memory_ids]
        if changed != self._set:
            self._set = self._unit.put(WorkingSetChanged, changed)
        self._held = list(kept)
        return shown(self._set, kept, self._unit.now, left)

    def add(self, memory_id: str, *, focus: bool = False, capacity: int | None = None) -> WorkingMemory:
        """The newcomer always gets in, and the least relevant of the others make room."""
        if not is_live(memory := self._unit.get(Memory, memory_id), self._unit.now):
            raise IllegalChange(f"the memory {memory_id} is archived or has expired; update it to make it active")
        among = self._held if memory_id in self._set.memory_ids else [*self._held, memory]
        focus_id = memory_id if focus else self._set.focus_id
        size = capacity or self._set.capacity
        return self._become(_best(among, size, "relevance", self._unit.now, memory_id, focus_id), focus_id, capacity)

    def remove(self, memory_id: str) -> WorkingMemory:
        if memory_id not in self._set.memory_ids:
            raise NotFound(f"this working memory holds no memory with the id {memory_id!r:.80}")
        return self._become([memory for memory in self._held if memory.id != memory_id], self._set.focus_id)

    def optimize(self, strategy: Strategy, size: int | None, capacity: int | None, *, refill: bool) -> WorkingMemory:
        among, focus_id = self._held, self._set.focus_id
        if refill and self._set.workflow_id:
            latest = self._unit.find(Memory, "-created_at", _CANDIDATES, workflow_id=self._set.workflow_id)
            among = [*among, *(m for m in latest if m.id not in self._set.memory_ids and is_live(m, self._unit.now))]
        bound = capacity or self._set.capacity
        kept = _best(among, min(size or bound, bound), strategy, self._unit.now, focus_id)
        return self._become(kept, focus_id, capacity)

    def auto_focus(self, step: str | None = None) -> WorkingMemory:
        """On what is relevant, bears on the step or else the current goal, and came of the latest actions."""
        stack, action_ids = self._where_it_stands()
        topic = set(terms(step or (stack[-1].title if stack else "")))

        def claim(memory: Memory) -> float:
            on_goal = overlap(topic, set(terms(memory.content)))
            return (
                relevance(memory, self._unit.now) + _ON_GOAL * on_goal + _JUST_DONE * (memory.action_id in action_ids)
            )

        return self._become(self._held, max(self._held, key=claim).id if self._held else None)

    def _where_it_stands(self) -> tuple[list[Goal], list[str]]:
        if not (workflow_id := self._set.workflow_id):
            return [], []
        latest = self._unit.find(Action, "-number", _RECENT_ACTIONS, workflow_id=workflow_id)
        return goals.stack(self._unit.find(Goal, workflow_id=workflow_id)), [action.id for action in latest]

    def save(self, title: str, metadata: dict[str, JsonValue] | None = None) -> CognitiveState:
        stack, action_ids = self._where_it_stands()
        state = CognitiveState(
            stream_id=self._set.stream_id,
            state_id=self._unit.new_id(),
            context_id=self._set.context_id,
            workflow_id=self._set.workflow_id,
            title=title,
            capacity=self._set.capacity,
            memory_ids=tuple(memory.id for memory in self._held),
            focus_id=self._set.focus_id,
            goal_ids=tuple(goal.id for goal in stack),
            action_ids=tuple(action_ids),
            metadata=metadata,
        )
        return self._unit.put(StateSaved, state)

    def load(self, state: CognitiveState) -> WorkingMemory:
        return self._become(self._live(state.memory_ids), state.focus_id, state.capacity)


def _best(among: Sequence[Memory], size: int, strategy: Strategy, now: datetime, *sure: str | None) -> list[Memory]:
    """They keep their order. The `sure` ones are chosen first."""
    worth = {memory.id: relevance(memory, now) for memory in among}
    chosen = [memory_id for memory_id in dict.fromkeys(sure) if memory_id in worth][:size]
    left = {memory.id: memory for memory in among if memory.id not in chosen}
    own = {memory.id: set(terms(memory.content)) for memory in among} if strategy == "diversity" else {}
    likeness = dict.fromkeys(left, 0.0)  # to the nearest of those chosen
    keys: dict[Strategy, Callable[[Memory], tuple[float, float]]] = {
        "relevance": lambda memory: (worth[memory.id], 0),
        "importance": lambda memory: (memory.importance, worth[memory.id]),
        "recency": lambda memory: (last_touched(memory).timestamp(), 0),
        "diversity": lambda memory: (worth[memory.id] - likeness[memory.id], 0),
    }
    by_id, compared = {memory.id: memory for memory in among}, 0
    while left and len(chosen) < size:
        for taken in (by_id[str(chosen_id)] for chosen_id in chosen[compared:] if own):
            for memory in left.values():
                alike = 0.8 * overlap(own[taken.id], own[memory.id]) + 0.2 * (taken.type == memory.type)
                likeness[memory.id] = max(likeness[memory.id], alike)
        compared = len(chosen)
        chosen.append(left.pop(max(left.values(), key=keys[strategy]).id).id)
    return [memory for memory in among if memory.id in chosen]
