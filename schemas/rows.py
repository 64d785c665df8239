"""The rows that decisions carry whole. Of two rows with one id, the higher version wins."""

from datetime import datetime
from enum import StrEnum
from operator import not_
from typing import Annotated, Any, Literal

from pydantic import Field, JsonValue

from retold.schemas.base import Frozen
from retold.schemas.claims import Ending, Gender
from retold.schemas.dates import Moment, Precision

Source = Literal["extracted", "imported", "manual"]
# Left out at 0, since the summaries of 0.1.0 know a relation by a hash of its members as stored.
Offset = Annotated[int, Field(exclude_if=not_)]
ProducerId = Annotated[
    str | None,
    Field(
        exclude_if=not_,
        description="The producer's id for `entity_id`, or else for an entity merged into it. Only the log has it",
    ),
]


class Row(Frozen):
    version: int = 0


class EntityRow(Row):
    """One identity with its own names. A merge only links identities, so that it can be undone."""

    entity_id: str
    root_id: str = Field(description="The entity that it is shown as: itself, unless merged")
    merged_into: str | None = None
    name: str
    name_rank: str = Field(default="", description="Sorts higher for a name with more authority")
    kind: str
    status: Literal["active", "pending", "gone"] = Field(description="Gone: no live claim mentions it")
    gender: Gender | None = None
    producer_id: str | None = None
    handles: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()
    scopes: tuple[str, ...] = Field(default=(), description="Hashes of where, by whom and as what it was mentioned")
    distinct_from: tuple[str, ...] = ()


class Period(Frozen):
    """When something held. The offsets are the seconds by which its speakers' clocks were ahead of UTC."""

    valid_from: datetime
    from_precision: Precision
    from_offset: Offset = 0
    valid_until: datetime | None = None
    until_precision: Precision | None = None
    until_offset: Offset = 0

    @property
    def start(self) -> Moment:
        return Moment(self.valid_from, self.from_precision, self.from_offset)

    @property
    def end(self) -> Moment | None:
        until = self.valid_until
        return Moment(until, self.until_precision or Precision.DAY, self.until_offset) if until else None

    def over_by(self, at: datetime) -> bool:
        return (end := self.end) is not None and end.holds_from(at)

    def holds_at(self, at: datetime) -> bool:
        return self.start.holds_from(at) and not self.over_by(at)


def period_of(start: Moment, end: Moment | None) -> dict[str, Any]:
    """The fields of a `Period`."""
    return dict(zip(Period.model_fields, (*start, *(end or (None, None, 0))), strict=True))


class FactRow(Period, Row):
    fact_id: str
    entity_id: str
    producer_id: ProducerId = None
    predicate: str
    value: str
    value_entity_id: str | None = None
    confidence: float
    source: Source
    evidence_count: int
    last_confirmed_at: datetime
    recorded_at: datetime
    status: Literal["accepted", "disputed", "retracted"] = "accepted"


class MemberRow(Period):
    entity_id: str
    producer_id: ProducerId = None
    role: str
    label: str | None = None
    properties: dict[str, JsonValue] | None = None


class RelationRow(Row):
    relation_id: str
    relation_type: str
    members: tuple[MemberRow, ...]
    source: Source
    confidence: float
    metadata: dict[str, JsonValue] | None = None
    fact_id: str | None = Field(default=None, description="The fact that it mirrors")
    status: Literal["accepted", "retracted"] = "accepted"


class ItemRow(Row):
    """One state of an item, whole. Its id is `item_id` with `number`. The state with no `valid_until` is the latest."""

    item_id: str
    number: int = Field(description="From 0, in the order said")
    item_group: str = Field(description="The source that opened the item, or the hash of its key")
    entity_id: str
    producer_id: ProducerId = None
    predicate: str
    text: str
    status: str | None = None
    is_open: bool = False
    date: datetime | None = None
    date_precision: Precision | None = None
    key: str | None = None
    properties: dict[str, str | int | float] = Field(default={})
    parties: dict[str, str] = Field(default={}, description="The entity that each of its other properties names")
    confidence: float
    source: Source
    first_said_at: datetime
    last_said_at: datetime
    valid_from: datetime
    valid_until: datetime | None = None
    ended: Ending | None = None
    retracted: bool = False


class ReviewKind(StrEnum):
    CONFLICT = "conflict"
    PENDING_ENTITY = "pending_entity"
    DUPLICATE = "duplicate"
    UNCLEAR_SUBJECT = "unclear_subject"
    UNPLACED_VERDICT = "unplaced_verdict"


class ReviewRow(Row):
    review_id: str
    kind: ReviewKind
    status: Literal["open", "resolved", "dismissed"] = "open"
    entity_id: str | None = None
    predicate: str | None = None
    fact_ids: tuple[str, ...] = ()
    candidate_ids: tuple[str, ...] = ()
    claim_id: str | None = None
    opened_at: datetime


class Placement(Row):
    """Where fusion put a claim."""

    claim_id: str
    topic: str = Field(description="The predicate or the relation type. Empty for a name")
    entities: tuple[str | None, ...] = Field(description="The identity of each mention, before merges")
    live: bool = True
    target_id: str | None = Field(default=None, description="The fact, relation or item that it supports")
    former: tuple[str, ...] = Field(default=(), description="Rows that once held its words, for erasure to find")
    strand: str | None = Field(default=None, description="A hash of its value, if it bears on no other value")


class Rows(Frozen):
    entities: tuple[EntityRow, ...] = ()
    facts: tuple[FactRow, ...] = ()
    relations: tuple[RelationRow, ...] = ()
    items: tuple[ItemRow, ...] = ()
    reviews: tuple[ReviewRow, ...] = ()
    placements: tuple[Placement, ...] = ()

    def __bool__(self) -> bool:
        return any(vars(self).values())
