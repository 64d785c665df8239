"""Adds a thought to a chain, with its number and its branch, and ends and resumes chains."""

from dataclasses import dataclass

from retold.agents.thinking.notation import in_plain_words
from retold.agents.work import memories
from retold.agents.work.unit_of_work import UnitOfWork, joined
from retold.schemas.errors import Conflict, IllegalChange, InvalidInput, NotFound
from retold.schemas.work.actions import Action, Artifact
from retold.schemas.work.memories import Memory
from retold.schemas.work.record import Change
from retold.schemas.work.thoughts import (
    ChainChanged,
    ChainEnded,
    ChainResumed,
    ChainStatus,
    Direction,
    Thought,
    ThoughtAdded,
    ThoughtBranched,
    ThoughtChain,
    ThoughtRevised,
    ThoughtType,
)

MAIN = "main"
"""A name for the line that is no branch."""
_REMEMBERED_IMPORTANCE = 7


@dataclass(frozen=True)
class NewThought:
    """A thought as its thinker gives it. What is None follows from the thought before."""

    content: str
    type: ThoughtType = "reasoning"
    number: int | None = None
    total: int | None = None
    next_needed: bool = True
    direction: Direction | None = None
    branch_id: str | None = None
    branch_from: int | None = None
    from_branch_id: str | None = None  # where `branch_from` is, if not on the main line
    revises: int | None = None
    critique: str | None = None
    action_id: str | None = None
    artifact_id: str | None = None
    memory_id: str | None = None
    repeats: tuple[str, ...] = ()  # records whose words it holds, and with which it is erased


def add(unit: UnitOfWork, chain_id: str, given: NewThought, expected_version: int | None = None) -> Thought:
    """`expected_version` is the chain's."""
    chain = unit.get_for_update(ThoughtChain, chain_id, expected_version)
    if chain.status != "active":
        raise IllegalChange(f"the thought chain {chain_id} is {chain.status}; make it active again to add to it")
    for kind, related in ((Action, given.action_id), (Artifact, given.artifact_id), (Memory, given.memory_id)):
        if related:
            unit.get(kind, related)
    branch = None if given.branch_id == MAIN else given.branch_id
    previous, forks = _previous(unit, chain, branch, given)
    revised = _revised(unit, chain_id, branch, previous, given.revises) if given.revises else None
    direction = given.direction or _direction(given, previous)
    number = given.number or _next_number(unit, chain_id, branch, given, previous, direction)
    if number != given.revises and _numbered(unit, chain_id, branch, number):
        raise Conflict(
            f"{_line(branch)} already has thought {number}; leave the number out, revise that thought, or branch"
        )
    thought = Thought(
        stream_id=chain.stream_id,
        thought_id=unit.new_id(),
        chain_id=chain_id,
        workflow_id=chain.workflow_id,
        position=chain.thought_count + 1,
        type=given.type,
        content=given.content,
        number=number,
        total=max(number, given.total or (previous.total if previous else 0)),
        next_needed=given.next_needed,
        direction=direction,
        previous_id=previous.id if previous else None,
        branch_id=branch,
        branch_from=given.branch_from if forks else previous.branch_from if previous else None,
        revises=given.revises,
        revises_id=revised.id if revised else None,
        critique=given.critique,
        action_id=given.action_id,
        artifact_id=given.artifact_id,
        memory_id=given.memory_id,
        erased_with=(chain_id, *given.repeats),
    )
    event: type[Change] = ThoughtBranched if forks else ThoughtRevised if revised else ThoughtAdded
    thought = unit.put(event, _remembered(unit, thought))
    unit.put(ChainChanged, chain.replace(thought_count=thought.position, branches=joined(chain.branches, branch)))
    return thought


def _line(branch: str | None) -> str:
    return f"the branch {branch!r}" if branch else "the main line"


def _numbered(unit: UnitOfWork, chain_id: str, branch: str | None, number: int) -> Thought | None:
    return next(iter(unit.find(Thought, "-position", 1, chain_id=chain_id, branch_id=branch, number=number)), None)


def _previous(
    unit: UnitOfWork, chain: ThoughtChain, branch: str | None, given: NewThought
) -> tuple[Thought | None, bool]:
    """The thought that it follows, and whether it opens a branch there."""
    if given.branch_from and not branch:
        raise InvalidInput("branch_from needs a branch_id: give the new branch a name")
    last = next(iter(unit.find(Thought, "-position", 1, chain_id=chain.id, branch_id=branch)), None)
    if last and given.branch_from not in (None, last.branch_from):
        raise Conflict(f"{_line(branch)} leaves from thought {last.branch_from}; give a new branch a new name")
    if last or not branch:
        return last, False
    if not given.branch_from:
        raise InvalidInput(f"{_line(branch)} is new, so it needs branch_from: the number of the thought that it leaves")
    origin = None if given.from_branch_id == MAIN else given.from_branch_id
    fork = _numbered(unit, chain.id, origin, given.branch_from)
    if not fork and not given.from_branch_id:
        elsewhere = unit.find(Thought, "-position", chain_id=chain.id, number=given.branch_from)
        if len({thought.branch_id for thought in elsewhere}) > 1:
            raise InvalidInput(f"several branches have a thought {given.branch_from}; name one as from_branch_id")
        fork = next(iter(elsewhere), None)
    if not fork:
        raise NotFound(f"{_line(origin)} has no thought {given.branch_from} to branch from")
    return fork, True


def _revised(unit: UnitOfWork, chain_id: str, branch: str | None, previous: Thought | None, number: int) -> Thought:
    """The latest with that number on its own branch, or else on those that it came from."""
    found = _numbered(unit, chain_id, branch, number)
    while not found and previous:
        found = _numbered(unit, chain_id, previous.branch_id, number)
        first = unit.find(Thought, "position", 1, chain_id=chain_id, branch_id=previous.branch_id)[0]
        previous = unit.get_or_none(Thought, first.previous_id) if first.previous_id else None
    if not found:
        raise NotFound(f"{_line(branch)} has no thought {number} to revise")
    return found


def _direction(given: NewThought, previous: Thought | None) -> Direction:
    if previous is None:
        return "backward" if given.number and given.number > 1 and given.number == given.total else "forward"
    if given.number is None or given.revises or previous.revises or given.number == previous.number:
        return previous.direction
    return "backward" if given.number < previous.number else "forward"


def _next_number(
    unit: UnitOfWork,
    chain_id: str,
    branch: str | None,
    given: NewThought,
    previous: Thought | None,
    direction: Direction,
) -> int:
    if previous is None:
        if direction == "backward" and not given.total:
            raise InvalidInput("a backward chain starts at its conclusion, so its first thought needs a total")
        return given.total or 1 if direction == "backward" else 1
    order = "number" if direction == "backward" else "-number"
    [furthest] = unit.find(Thought, order, 1, chain_id=chain_id, branch_id=branch) or [previous]
    if direction == "forward":
        return furthest.number + 1
    if given.revises:
        return given.revises  # the numbers below are kept for the steps still to come
    if furthest.number == 1:
        raise Conflict("this backward chain has reached thought 1; give a number, or go on with direction forward")
    return furthest.number - 1


def _remembered(unit: UnitOfWork, thought: Thought) -> Thought:
    if thought.type != "goal" and thought.type != "decision":
        return thought
    earlier = unit.find(Thought, "position", chain_id=thought.chain_id) if "#" in thought.content else []
    said = in_plain_words(thought.content, earlier, thought)
    learned = memories.Learning(
        content=said.text,
        confidence=said.confidence,
        workflow_id=thought.workflow_id,
        level="semantic",
        type=thought.type,
        importance=_REMEMBERED_IMPORTANCE,
        source="thought",
        thought_id=thought.id,
    )
    return thought.replace(stored_memory_id=memories.store(unit, learned).id)


def update_chain(
    unit: UnitOfWork,
    chain_id: str,
    *,
    status: ChainStatus | None = None,
    expected_version: int | None = None,
    **fields: object,
) -> ThoughtChain:
    """A field that is None stays as it is, and so does a status that it already has."""
    chain = unit.get_for_update(ThoughtChain, chain_id, expected_version)
    changed = chain.amended(**fields)
    if status in (None, chain.status):
        return chain if changed == chain else unit.put(ChainChanged, changed)
    chain.check_can_become(str(status))
    if status == "active":
        return unit.put(ChainResumed, changed.replace(status=status, ended_at=None))
    return unit.put(ChainEnded, changed.replace(status=status, ended_at=unit.now))
