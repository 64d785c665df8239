"""What all records of work memory have in common, and the event that carries one."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import ClassVar, Self

from pydantic import AwareDatetime, Field

from retold.schemas.base import Frozen
from retold.schemas.errors import IllegalChange
from retold.schemas.events.payload import Payload
from retold.schemas.topics import Topic

_UNSTAMPED = datetime(1970, 1, 1, tzinfo=UTC)


class Record(Frozen):
    """A row that events carry whole. Its docstring and its fields' descriptions become the comments of its view."""

    NOUN: ClassVar[str]
    TABLE: ClassVar[str]
    KEY: ClassVar[str]
    INDEXES: ClassVar[tuple[str, ...]] = ()
    COUNTERS: ClassVar[tuple[str, ...]] = ()  # columns that rise apart from the version; the first one decides
    PUBLIC: ClassVar[bool] = True
    NEXT_STATUSES: ClassVar[Mapping[str, tuple[str, ...]]] = {}

    stream_id: str = Field(description="What orders its events: its workflow, or whatever else it belongs to")
    version: int = Field(default=0, description="From 1, and one more with each change")
    created_at: AwareDatetime = Field(default=_UNSTAMPED, description="When it was first recorded")
    updated_at: AwareDatetime = Field(default=_UNSTAMPED, description="When it last changed")
    erased_with: tuple[str, ...] = Field(
        default=(), description="The records, entities and messages whose erasure takes it too"
    )

    @property
    def id(self) -> str:
        return str(getattr(self, self.KEY))

    def replace(self, **changes: object) -> Self:
        return self.model_validate(vars(self) | changes)

    def amended(self, **changes: object) -> Self:
        """Like `replace`, with None for what stays as it is."""
        return self.replace(**{name: value for name, value in changes.items() if value is not None})

    def check_can_become(self, wanted: str) -> None:
        status = vars(self)["status"]
        if wanted not in (allowed := self.NEXT_STATUSES.get(status, ())):
            advice = f"it can become {' or '.join(allowed)}, not {wanted}" if allowed else "that is final"
            raise IllegalChange(f"the {self.NOUN} {self.id} is {status}; {advice}")


class Change(Payload):
    """A record as a command left it. Of two with one id, the higher version wins."""

    TOPIC = Topic.WORK

    record: Record

    def stream_key(self) -> str:
        return self.record.stream_id

    def subjects(self, space: str) -> tuple[str, ...]:
        return (self.record.id,)
