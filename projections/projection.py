"""`Projection`: the contract for a read model, ours or a user's."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import ClassVar

from sqlalchemy import Table

from retold.projections.db.database import Connection
from retold.schemas.events.envelope import PAYLOADS, Event
from retold.schemas.events.payload import Payload
from retold.schemas.topics import Topic


class Projection(ABC):
    """Tables that are a function of the log. Subclass it, and name the class in RETOLD_PROJECTIONS.

    Each event of its types reaches `apply` exactly once, from the start of the log. After an erasure, the space's rows
    are deleted, and what is left of the space is delivered again.
    """

    name: ClassVar[str]
    version: ClassVar[int] = 1
    """Raise it with any change to the tables, the views or `apply`. It is then rebuilt beside the live tables."""

    tables: ClassVar[Sequence[Table]]
    """Each has a text column `space`, by which erasure and analysts' logins find its rows."""

    events: ClassVar[Sequence[str | type[Payload]]]
    """The types that it takes, by name, such as `message.posted`, or by class."""

    inline: ClassVar[bool] = False
    """Whether it is written inside the commit that logs the event. Only ours can be: a failure stops the writer."""

    @property
    def views(self) -> Mapping[str, str]:
        """Its public views in the schema `retold`, each with its query. By default, each table as it is."""
        return {table.name: f'SELECT * FROM "{table.name}"' for table in self.tables}

    @abstractmethod
    def apply(self, connection: Connection, events: Sequence[Event]) -> None:
        """Writes a batch, in the transaction that also moves the offsets."""

    @cached_property
    def types(self) -> frozenset[type[Payload]]:
        classes = tuple(event for event in self.events if isinstance(event, type))
        return frozenset(
            payload for payload in PAYLOADS.values() if payload.NAME in self.events or issubclass(payload, classes)
        )

    @cached_property
    def topics(self) -> tuple[Topic, ...]:
        return tuple(sorted({payload.TOPIC for payload in self.types if hasattr(payload, "TOPIC")}))

    def taken(self, events: Sequence[Event]) -> list[Event]:
        return [event for event in events if type(event.data) in self.types]
