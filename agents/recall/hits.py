"""What a search may be limited to, and what it finds."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from retold.agents.memory import KnownFact
from retold.schemas.base import Frozen


@dataclass(frozen=True)
class Filters:
    """`until` is exclusive, and `as_of` inclusive. `identities` are those of one entity."""

    identities: Sequence[str] | None = None
    chats: Sequence[str] | None = None
    since: datetime | None = None
    until: datetime | None = None
    as_of: datetime | None = None

    @property
    def before(self) -> datetime | None:
        return min(filter(None, (self.until, self.as_of and self.as_of + timedelta.resolution)), default=None)


class MessageHit(Frozen):
    """A score compares the hits of one search, and nothing else."""

    chat: str
    id: str
    sender: str
    sent_at: datetime
    text: str
    score: float


class FactHit(KnownFact):
    entity_id: str
    entity_name: str
    current: bool
    score: float


class Recalled(Frozen):
    messages: list[MessageHit]
    facts: list[FactHit]
