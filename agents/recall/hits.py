"""What a search may be limited to, and what it finds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from pydantic import Field, JsonValue

from retold.agents.memory import KnownFact, KnownItem
from retold.schemas.base import Frozen
from retold.schemas.people import Attachment


@dataclass(frozen=True)
class Filters:
    """`until` is exclusive, and `as_of` inclusive. `identities` are those of one entity."""

    identities: Sequence[str] | None = None
    chats: Sequence[str] | None = None
    since: datetime | None = None
    until: datetime | None = None
    as_of: datetime | None = None
    metadata: Mapping[str, JsonValue] | None = None  # that a message's must contain

    @property
    def limits_messages(self) -> bool:
        return self.chats is not None or bool(self.since or self.before or self.metadata)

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
    attachments: tuple[Attachment, ...] = ()
    metadata: dict[str, JsonValue] | None = None
    score: float


class FactHit(KnownFact):
    """`metadata` is that of the latest message that it quotes."""

    entity_id: str
    entity_name: str
    current: bool
    metadata: dict[str, JsonValue] | None = None
    score: float


class ItemHit(KnownItem):
    metadata: dict[str, JsonValue] | None = None
    score: float


class Recalled(Frozen):
    messages: list[MessageHit]
    facts: list[FactHit]
    items: list[ItemHit] = Field(default=[])


@dataclass(frozen=True)
class Exchange:
    """A hit, with the message that it follows or replies to, and the one after it."""

    hit: MessageHit
    before: MessageHit | None = None
    after: MessageHit | None = None


@dataclass(frozen=True)
class Found:
    exchanges: Sequence[Exchange]
    facts: Sequence[FactHit]
    items: Sequence[ItemHit]
