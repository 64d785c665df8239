"""The `decisions` topic: what fusion concluded and why, ordered by space. It is a change feed."""

from enum import StrEnum

from pydantic import Field

from retold.schemas.events.payload import Impersonal, Payload
from retold.schemas.rows import Rows
from retold.schemas.topics import Topic


class DecisionKind(StrEnum):
    CREATE = "CREATE"
    CONFIRM = "CONFIRM"
    ENRICH = "ENRICH"
    SUPERSEDE = "SUPERSEDE"
    CONFLICT = "CONFLICT"
    END = "END"
    RETRACT = "RETRACT"
    IDENTIFY = "IDENTIFY"  # an entity is met, named, merged or parted
    RESTATE = "RESTATE"  # rows change as a consequence of other decisions


class DecisionsEvent(Payload):
    TOPIC = Topic.DECISIONS


class DecisionMade(DecisionsEvent):
    NAME = "decision.made"

    kind: DecisionKind
    version: int = Field(default=0, description="Rises in a space with each round of decisions")
    reason: str = Field(description="Holds none of people's words")
    entity_id: str | None = None
    predicate: str | None = None
    fact_id: str | None = None
    relation_id: str | None = None
    item_id: str | None = None
    claim_id: str | None = Field(default=None, description="The claim that caused it")
    rows: Rows

    def subjects(self, space: str) -> tuple[str, ...]:
        return ()  # it is erased row by row, by the ids and versions in `RowsErased`


class RowsErased(DecisionsEvent, Impersonal):
    """Every version of these rows up to `version` is gone. Those that survive are stated again after it."""

    NAME = "rows.erased"

    erasure_id: str
    version: int
    row_ids: tuple[str, ...]
    everything: bool = False


class ClaimsFused(DecisionsEvent, Impersonal):
    """Ends each of fusion's commits, so that a replay knows which claims are still to be fused."""

    NAME = "claims.fused"

    through_seq: int
    version: int
