"""Moves a thinking session through its stages."""

from datetime import timedelta

from retold.agents.thinking import stages
from retold.agents.thinking.stages import Standing
from retold.agents.work import chains, thoughts
from retold.agents.work.unit_of_work import UnitOfWork
from retold.schemas.errors import IllegalChange, NotFound
from retold.schemas.work.record import Change
from retold.schemas.work.sessions import (
    Domain,
    DomainChosen,
    OperationsRevealed,
    Revealed,
    RootBound,
    SessionPrimed,
    SessionState,
)
from retold.schemas.work.thoughts import Thought, ThoughtChain

REVEALED_FOR_THOUGHTS = 5


def standing_of(unit: UnitOfWork, session_id: str) -> Standing:
    chain = unit.get_or_none(ThoughtChain, session_id)
    if chain is None or chain.workflow_id:
        raise NotFound(f"no thinking session has the id {session_id!r:.80} in this space; see list_sessions")
    [state] = unit.find(SessionState, chain_id=session_id) or [unprimed(chain)]
    return Standing(chain, state, unit.now)


def unprimed(chain: ThoughtChain) -> SessionState:
    """It gets an id when it is first put."""
    return SessionState(stream_id=chain.stream_id, state_id="", chain_id=chain.id)


def enter(unit: UnitOfWork, session_id: str, operation: str) -> Standing:
    """Holds the session, and raises unless it may use the operation."""
    unit.lock(session_id)
    standing = standing_of(unit, session_id)
    stages.check(operation, standing)
    return standing


def _change(unit: UnitOfWork, session_id: str, event: type[Change], **fields: object) -> None:
    unit.lock(session_id)
    state = standing_of(unit, session_id).state
    if (changed := state.replace(**fields)) != state:
        unit.put(event, changed.replace(state_id=state.id or unit.new_id()))


def prime(unit: UnitOfWork, session_id: str) -> None:
    _change(unit, session_id, SessionPrimed, primed=True)


def choose_domain(unit: UnitOfWork, session_id: str, domain: Domain) -> None:
    _change(unit, session_id, DomainChosen, domain=domain)


def bind(unit: UnitOfWork, session_id: str, root: str) -> None:
    _change(unit, session_id, RootBound, root=root)


def use(unit: UnitOfWork, session_id: str, operation: str, span: timedelta) -> Standing:
    """Enters an operation that reveals others, or is itself revealed, and keeps those open for `span`."""
    standing = enter(unit, session_id, operation)
    opened, until_thoughts = stages.REVEALS.get(operation, (operation,)), standing.chain.thought_count
    kept = [each for each in standing.state.revealed if each.operation not in opened]
    fresh = [
        Revealed(operation=each, until=unit.now + span, until_thoughts=until_thoughts + REVEALED_FOR_THOUGHTS)
        for each in opened
    ]
    _change(unit, session_id, OperationsRevealed, revealed=(*kept, *fresh))
    return standing_of(unit, session_id)


def think(unit: UnitOfWork, session_id: str, given: thoughts.Thinking, expected_version: int | None = None) -> Thought:
    """The main line's last thought completes the session, and one more opens it again."""
    chain = enter(unit, session_id, "add_thought").chain
    unit.get_for_update(ThoughtChain, session_id, expected_version)
    if chain.status == "abandoned":
        raise IllegalChange("this session was abandoned; call resume_session to add to it")
    chains.update(unit, session_id, status="active")
    thought = thoughts.add(unit, session_id, given)
    if not thought.next_needed and thought.branch_id is None:
        chains.update(unit, session_id, status="completed")
    return thought
