"""Makes one memory out of several, reflects on recent work, and promotes and expires memories."""

import re
from collections.abc import Sequence
from importlib.resources import files
from typing import Literal

from retold.agents.memory_text import literal
from retold.agents.models.interface import Reply, Request, Stop, UserTurn
from retold.agents.work import memories, package, thoughts
from retold.agents.work.memories import link_pair
from retold.agents.work.unit_of_work import UnitOfWork, joined
from retold.agents.work.wording import outcome_of, sentence, shortened
from retold.schemas.errors import Unavailable
from retold.schemas.work.actions import Action, Artifact
from retold.schemas.work.memories import Level, Memory, MemoryExpired, MemoryPromoted
from retold.schemas.work.record import Record
from retold.schemas.work.thoughts import Thought, ThoughtChain
from retold.schemas.work.workflows import Goal, Workflow, WorkflowStatus

Kind = Literal["summary", "insight", "procedure"]
Angle = Literal["progress", "gaps", "next_steps", "all"]
Step = Goal | Action | Artifact | Thought | Memory

SOURCE, REFLECTION = "consolidation", "reflection"
PROMOTIONS: dict[Level, tuple[Level, int, float]] = {
    "episodic": ("semantic", 5, 0.8),
    "semantic": ("procedural", 10, 0.9),
}
"""The next level, and the uses and the confidence that it takes."""

_ANGLES = {
    "progress": "Progress: what is achieved, and how far each open goal is.",
    "gaps": "Gaps: what is unknown, unchecked, contradictory or failing.",
    "next_steps": "Next steps: at most three, the most useful first.",
}
_STEPS_OF_A_PROCEDURE = 3
_JSON = re.compile(r'\[*\{\s*("[^"]*"\s*:|\}).*|^\[+(["\]]|-?[\d.]+,).*')
_PROMPT_CHARACTERS, _LONGEST_ANSWER, _EXTRACT = 60_000, 100_000, 1200


def _request(name: str, prompt: str, *more: str, max_tokens: int = 4000) -> Request:
    system = (files(__package__) / f"{name}.txt").read_text("utf-8") + "\n".join(more)
    return Request(
        system, (UserTurn(prompt),), max_tokens=max_tokens, effort="low" if name in ("summary", "text") else "medium"
    )


def request_for(kind: Kind, sources: Sequence[Memory]) -> Request:
    room = _PROMPT_CHARACTERS // len(sources)
    return _request(
        kind, "\n".join(_told(memory, room) for memory in sorted(sources, key=lambda memory: memory.created_at))
    )


def reflection_request(workflow: Workflow, tree: Sequence[Goal], steps: Sequence[Step], angle: Angle) -> Request:
    room = _PROMPT_CHARACTERS // (len(tree) + len(steps) + 1)
    goals = (package.goal_line(goal).text(room, set()) for goal in tree)
    lines = [f"Workflow {literal(workflow.title, room)}, {workflow.status}.", "Goals:", *goals, "Lately:"]
    wanted = (text for name, text in _ANGLES.items() if angle in (name, "all"))
    return _request("reflection", "\n".join([*lines, *(_told(step, room) for step in steps)]), *wanted)


def text_request(text: str, max_tokens: int) -> Request:
    length = f"Write at most {max(5, max_tokens * 2 // 5)} words."
    return _request("text", literal(text, None), length, max_tokens=2 * max_tokens + 200)


def _told(step: Step, room: int) -> str:
    match step:
        case Action():
            said = f"action {step.status}", step.title, outcome_of(step)
        case Goal():
            said = f"goal {step.status}", step.title, step.reason or ""
        case Artifact():
            said = f"artifact {step.type}", step.name, step.description or ""
        case Thought():
            said = f"thought {step.type}", step.content, ""
        case Memory():
            said = f"memory {step.type}, confidence {step.confidence:.1f}", step.content, ""
    words = " ".join(literal(shortened(text, room), None) for text in said[1:] if text)
    return f"{step.updated_at:%Y-%m-%d %H:%M} {said[0]}: {words}"


def text_of(reply: Reply) -> str:
    text = reply.text.encode(errors="replace").decode().replace("\0", "").strip()[:_LONGEST_ANSWER]
    if not text or reply.stop is not Stop.END_TURN:
        raise Unavailable(f"the model gave no whole answer ({reply.stop}), and nothing was stored; try again with less")
    return text


def extract(sources: Sequence[Memory]) -> str:
    """A summary out of the sources' own sentences. That an action began is not worth telling once it has ended."""
    ended = {
        memory.action_id for memory in sources if memory.source == memories.ACTION_SOURCE and memory.type != "action"
    }
    told = sorted((m for m in sources if m.type != "action" or m.action_id not in ended), key=lambda m: m.created_at)
    lines = (sentence(_in_words(memory.content) if memory.action_id else memory.content, _EXTRACT) for memory in told)
    return shortened(" ".join(dict.fromkeys(lines)), _EXTRACT)


def _in_words(content: str) -> str:
    """What an action left, without the JSON of its arguments or its result."""
    return " – ".join(filter(None, (_JSON.sub("", line).strip() for line in content.split("\n"))))


def kinds_after(status: WorkflowStatus, sources: Sequence[Memory]) -> list[Kind]:
    """What is worth writing once a workflow has ended: how to do it again, or why it failed."""
    results = sum(memory.type == "result" and memory.source != "agent" for memory in sources)
    if status == "completed" and results >= _STEPS_OF_A_PROCEDURE:
        return ["summary", "procedure"]
    return ["summary", "insight"] if status == "failed" else ["summary"]


def consolidate(unit: UnitOfWork, kind: Kind, source_ids: Sequence[str], text: str, model: str | None) -> Memory:
    """It is as sure as its sources are on average, and goes if any of them is erased."""
    sources = [unit.get(Memory, memory_id) for memory_id in source_ids]
    workflow_ids = {memory.workflow_id for memory in sources}
    learned = memories.Learning(
        content=text,
        workflow_id=workflow_ids.pop() if len(workflow_ids) == 1 else None,
        level="procedural" if kind == "procedure" else "semantic",
        type=kind,
        importance=min(10, 1 + max(memory.importance for memory in sources)),
        confidence=round(sum(memory.confidence for memory in sources) / len(sources), 3),
        tags=joined(*(memory.tags for memory in sources))[:50],
        source=SOURCE,
        entity_ids=joined(*(memory.entity_ids for memory in sources)),
        metadata={"method": "model", "model": model} if model else {"method": "extractive"},
        erased_with=source_ids,
    )
    memory = memories.store(unit, learned)
    for source_id in source_ids:
        link_pair(unit, memory.id, source_id, "derived_from")
    return memory


def reflect(unit: UnitOfWork, workflow_id: str, shown: Sequence[Record], angle: Angle, text: str, model: str) -> Memory:
    """The reflection becomes a memory, and a thought of the main chain."""
    workflow = unit.get_for_update(Workflow, workflow_id)
    learned = memories.Learning(
        content=text,
        workflow_id=workflow_id,
        type="reflection",
        importance=7,
        source=REFLECTION,
        metadata={"method": "model", "model": model, "kind": angle},
        erased_with=[unit.get(type(record), record.id).id for record in shown],  # one may have been erased meanwhile
    )
    memory = memories.store(unit, learned)
    if (chain := unit.get_or_none(ThoughtChain, workflow.main_chain_id)) and chain.status == "active":
        thinking = thoughts.NewThought(
            text, "reflection", direction="forward", memory_id=memory.id, repeats=(memory.id,)
        )
        thoughts.add(unit, chain.id, thinking)
    return memory


def promote(unit: UnitOfWork, memory_ids: Sequence[str]) -> list[str]:
    """One level at a time. Gives those that rose."""
    risen = []
    for memory in _held(unit, memory_ids):
        if memory.level in PROMOTIONS and memories.is_live(memory, unit.now):
            level, uses, confidence = PROMOTIONS[memory.level]
            if memory.use_count >= uses and memory.confidence >= confidence:
                risen.append(unit.put(MemoryPromoted, memory.replace(level=level)).id)
    return risen


def expire(unit: UnitOfWork, memory_ids: Sequence[str]) -> list[str]:
    over = [
        memory
        for memory in _held(unit, memory_ids)
        if memory.status == "active" and not memories.is_live(memory, unit.now)
    ]
    return [unit.put(MemoryExpired, memory.replace(status="expired")).id for memory in over]


def _held(unit: UnitOfWork, memory_ids: Sequence[str]) -> list[Memory]:
    for stream_id in sorted({memory.stream_id for memory in unit.find(Memory, memory_id=list(memory_ids))}):
        unit.lock(stream_id)
    return unit.find(Memory, memory_id=list(memory_ids))
