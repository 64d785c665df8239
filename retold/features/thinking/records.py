"""Reads a thinking session, and moves it through its stages."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Annotated

from pydantic import Field

from retold.agents.thinking import stages
from retold.agents.thinking.stages import Progress
from retold.agents.work import thoughts
from retold.agents.work.thoughts import update_chain
from retold.agents.work.unit_of_work import UnitOfWork
from retold.features.operation import Part
from retold.projections.work.records import Reader
from retold.schemas.errors import IllegalChange, NotFound
from retold.schemas.work.record import Change
from retold.schemas.work.thoughts import OperationsRevealed, Revealed, SessionState, Thought, ThoughtChain
from retold.system import System

THINKING = Part("Thinking")
SESSION = "/thinking/sessions/{session_id}"

SessionId = Annotated[str, Field(min_length=1, max_length=256, description="From start_new or list_sessions")]
RootName = Annotated[
    str, Field(min_length=1, max_length=4096, description="A name from list_roots, a file:// URI or an absolute path")
]
Latest = Annotated[int, Field(ge=0, le=500, description="How many of the latest thoughts to give")]

REVEALED_FOR_THOUGHTS = 5

_LONGEST_REVEAL = 365 * 86400


def progress_of(unit: UnitOfWork, session_id: str) -> Progress:
    chain = unit.get_or_none(ThoughtChain, session_id)
    if chain is None or chain.workflow_id:
        raise NotFound(f"no thinking session has the id {session_id!r:.80} in this space; see list_sessions")
    [state] = unit.find(SessionState, chain_id=session_id) or [unprimed(chain)]
    return Progress(chain, state, unit.now)


def unprimed(chain: ThoughtChain) -> SessionState:
    """It gets an id when it is first put."""
    return SessionState(stream_id=chain.stream_id, state_id="", chain_id=chain.id)


def enter(unit: UnitOfWork, session_id: str, operation: str) -> Progress:
    """Holds the session, and raises unless it may use the operation."""
    unit.lock(session_id)
    progress = progress_of(unit, session_id)
    stages.check(operation, progress)
    return progress


def change_state(unit: UnitOfWork, session_id: str, event: type[Change], **fields: object) -> None:
    unit.lock(session_id)
    state = progress_of(unit, session_id).state
    if (changed := state.replace(**fields)) != state:
        unit.put(event, changed.replace(state_id=state.id or unit.new_id()))


def use_revealed(unit: UnitOfWork, session_id: str, operation: str, span: timedelta) -> Progress:
    """Enters an operation that reveals others, or is itself revealed, and keeps those open for `span`."""
    progress = enter(unit, session_id, operation)
    opened, until_thoughts = stages.REVEALS.get(operation, (operation,)), progress.chain.thought_count
    kept = [entry for entry in progress.state.revealed if entry.operation not in opened]
    fresh = [
        Revealed(operation=name, until=unit.now + span, until_thoughts=until_thoughts + REVEALED_FOR_THOUGHTS)
        for name in opened
    ]
    change_state(unit, session_id, OperationsRevealed, revealed=(*kept, *fresh))
    return progress_of(unit, session_id)


def add_to_session(
    unit: UnitOfWork, session_id: str, given: thoughts.NewThought, expected_version: int | None = None
) -> Thought:
    """The main line's last thought completes the session, and one more opens it again."""
    chain = enter(unit, session_id, "add_thought").chain
    unit.get_for_update(ThoughtChain, session_id, expected_version)
    if chain.status == "abandoned":
        raise IllegalChange("this session was abandoned; call resume_session to add to it")
    update_chain(unit, session_id, status="active")
    thought = thoughts.add(unit, session_id, given)
    if not thought.next_needed and thought.branch_id is None:
        update_chain(unit, session_id, status="completed")
    return thought


class _Unlocked(Reader):
    def lock(self, name: str) -> None:
        """A snapshot doesn't change."""


@contextmanager
def dry_run(system: System, space: str) -> Iterator[UnitOfWork]:
    """A unit of work over one snapshot. What is put in it is thrown away."""
    with system.database.snapshot() as connection:
        yield UnitOfWork(space, _Unlocked(connection, space), "dry run")


def read_progress(system: System, space: str, session_id: str) -> Progress:
    with dry_run(system, space) as unit:
        return progress_of(unit, session_id)


def reveal_span(system: System) -> timedelta:
    return timedelta(seconds=min(system.settings.reveal_seconds, _LONGEST_REVEAL))


def learning_source(session_id: str) -> str:
    """The `source` of the memories that are extracted from a session."""
    return f"thinking:{session_id}"
