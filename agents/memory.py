"""What an agent may read of one space's memory."""

from collections.abc import Sequence
from datetime import datetime
from typing import Protocol

from pydantic import Field

from retold.agents.fusion.state import Entry
from retold.schemas.base import Frozen
from retold.schemas.claims import Claim, Ending


class Quote(Frozen):
    chat: str
    message_id: str
    text: str
    sender: str
    sent_at: datetime


class KnownEntity(Frozen):
    entity_id: str
    name: str
    kind: str
    status: str = "active"
    aliases: tuple[str, ...] = ()


class KnownFact(Frozen):
    """Dates are written at their precision. `observed` says that `valid_from` is only when it was said."""

    fact_id: str
    predicate: str
    value: str
    valid_from: str
    observed: bool = False
    valid_until: str | None = None
    confidence: float
    source: str = "extracted"
    quotes: tuple[Quote, ...] = ()
    quote_expired: bool = False


class KnownMember(Frozen):
    entity_id: str
    name: str
    role: str
    label: str | None = None
    valid_from: str | None = None
    valid_until: str | None = None
    current: bool = True


class KnownRelation(Frozen):
    """`members` includes the entity whose profile this is."""

    relation_id: str
    relation_type: str
    members: tuple[KnownMember, ...]
    current: bool = True
    source: str = "extracted"
    quotes: tuple[Quote, ...] = ()
    quote_expired: bool = False


class KnownItem(Frozen):
    """One state of an item. `is_open` says that it has its predicate's first status, whatever that is called.

    A property that names an entity holds its name, and `NAME_id` its id.
    """

    item_id: str
    entity_id: str
    entity_name: str
    predicate: str
    text: str
    status: str | None = None
    is_open: bool = False
    overdue: bool = False
    date: str | None = None
    key: str | None = None
    properties: dict[str, str | int | float] = Field(default={})
    confidence: float
    source: str = "extracted"
    first_said_at: datetime
    last_said_at: datetime
    valid_from: datetime
    valid_until: datetime | None = None
    ended: Ending | None = None
    quotes: tuple[Quote, ...] = ()
    quote_expired: bool = False


class Profile(KnownEntity):
    facts: tuple[KnownFact, ...] = ()  # best first
    history: tuple[KnownFact, ...] = ()  # latest first
    announced: tuple[KnownFact, ...] = ()
    relations: tuple[KnownRelation, ...] = ()
    items: tuple[KnownItem, ...] = ()  # the latest of each predicate, and the open ones nearest in date; latest first


OPENINGS = 25
"""How many items of each predicate can be followed up: of a chat, of a person in it, and of a person anywhere."""


class ItemMemory(Protocol):
    def item_claims(
        self, chat: str, entity_ids: Sequence[str], predicates: Sequence[str], until: datetime
    ) -> Sequence[Entry]:
        """The claims on the latest items of the chat, and of these senders from the chats that they were in.

        The latest are those opened by `until`, and as many opened after it. They are this run's own,
        and those that no run made. Extractors read them through an `ItemBook`.
        """


class Memory(ItemMemory, Protocol):
    def profiles(self, entity_ids: Sequence[str]) -> dict[str, Profile]:
        """By the id asked for, capped and without quotes. An entity that fusion hasn't met is left out.

        A sender's id is `ids.entity_id(space, sender.id)`. After a merge the profile has another id.
        """

    def find(self, name: str) -> Sequence[KnownEntity]:
        """The few entities that go by this name, a nickname of it or another spelling."""

    def latest_claims(self, chat: str) -> Sequence[Claim]:
        """The chat's last few claims, oldest first. Profiles may not show them yet."""

    def for_chat(self, chat: str, writing: Sequence[str]) -> "Memory":
        """With only what everyone in the chat may see. In an unshared chat, that is those who are `writing`."""

    def showable(self, entries: Sequence[Entry]) -> Sequence[Entry]:
        """Those that may be seen. `item_claims` gives the others too, since they can be followed up unseen."""

    @property
    def audience(self) -> tuple[str, ...]:
        """The people of the chat, if this also holds what they said elsewhere."""
