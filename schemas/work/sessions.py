"""How far a thinking session has come. Its title and its thoughts are those of its chain."""

from typing import Literal

from pydantic import AwareDatetime, Field

from retold.schemas.base import Frozen
from retold.schemas.work.record import Change, Record

Domain = Literal["debugging", "design", "planning", "decisions", "research"]


class Revealed(Frozen):
    """An operation that is open until a time, or until the session has so many thoughts, whichever comes first."""

    operation: str
    until: AwareDatetime
    until_thoughts: int


class SessionState(Record):
    """What each thinking session has unlocked, and its root. A session with no row has only been started."""

    NOUN, TABLE, KEY = "session state", "thinking_states", "state_id"
    INDEXES = ("chain_id",)

    state_id: str = Field(description="This row")
    chain_id: str = Field(description="The thinking session, as in thought_chains")
    primed: bool = Field(default=False, description="Whether its thinker has been given the notation primer")
    domain: Domain | None = Field(default=None, description="The domain whose mental models it may use")
    root: str | None = Field(default=None, description="The URI of the root that it is bound to")
    revealed: tuple[Revealed, ...] = Field(default=(), description="Operations that a call opened, and until when")


class SessionPrimed(Change):
    NAME = "thinking.primed"
    record: SessionState


class DomainChosen(Change):
    NAME = "thinking.domain_chosen"
    record: SessionState


class RootBound(Change):
    NAME = "thinking.root_bound"
    record: SessionState


class OperationsRevealed(Change):
    """Also when one of them is used, which keeps it open for longer."""

    NAME = "thinking.operations_revealed"
    record: SessionState
