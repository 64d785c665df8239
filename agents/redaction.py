"""What is left of an event once its space's erasures are applied."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime

from retold.agents.fusion.producer_ids import with_producer_ids
from retold.schemas import ids
from retold.schemas.events.claims import ErasureCompleted, ErasureRequested
from retold.schemas.events.decisions import DecisionKind, DecisionMade, DecisionsEvent
from retold.schemas.events.envelope import Event
from retold.schemas.events.payload import Erased, Payload
from retold.schemas.rows import FactRow, ItemRow, MemberRow, Rows
from retold.schemas.topics import Topic


@dataclass(frozen=True)
class Wipe:
    """Where a whole space was last erased: in its claims, in its decisions, and in time."""

    seq: int
    version: int
    time: datetime


@dataclass(frozen=True)
class Redaction:
    identities: frozenset[str]
    rows: Mapping[str, int]  # each erased row's last erased version
    wipe: Wipe | None = None
    surviving: frozenset[str] = frozenset()  # the entities among `rows` that were stated again

    def apply(self, event: Event) -> Event:
        """The very same event if it holds nothing erased."""
        data = self._left(event)
        return event if data is event.data else replace(event, data=data)

    def _left(self, event: Event) -> Payload:
        data, wipe = event.data, self.wipe
        if isinstance(data, DecisionMade):
            return Erased() if wipe and data.version <= wipe.version else self._left_of_decision(event.space, data)
        if isinstance(data, Erased | ErasureRequested | ErasureCompleted | DecisionsEvent):
            return data  # these hold only hashes and numbers, and later replays need them
        wiped = wipe and (event.seq <= wipe.seq if event.topic is Topic.CLAIMS else event.time <= wipe.time)
        return Erased() if wiped or not self.identities.isdisjoint(data.subjects(event.space)) else data

    def _stands(self, row_id: str | None, version: int) -> bool:
        return row_id is None or version > self.rows.get(row_id, -1)

    def _left_of_decision(self, space: str, decision: DecisionMade) -> Payload:
        def producer_id(row: FactRow | ItemRow | MemberRow) -> str | None:
            """Someone else's rows may have had an erased entity's id, while the two were merged."""
            identity = row.producer_id and ids.entity_id(space, row.producer_id)
            return row.producer_id if identity in self.surviving or stands(identity, decision.version) else None

        rows, stands = decision.rows, self._stands
        left = Rows(
            entities=tuple(row for row in rows.entities if stands(row.entity_id, row.version)),
            facts=tuple(row for row in rows.facts if stands(row.fact_id, row.version)),
            relations=tuple(row for row in rows.relations if stands(row.relation_id, row.version)),
            items=tuple(row for row in rows.items if stands(row.item_id, row.version)),
            reviews=tuple(row for row in rows.reviews if stands(row.review_id, row.version)),
            placements=tuple(row for row in rows.placements if stands(row.claim_id, row.version)),
        )
        if not left:
            return Erased()
        left = with_producer_ids(left, producer_id)
        if not stands(decision.fact_id or decision.relation_id or decision.item_id, decision.version):
            reason = "what is left of an erased decision"
            return DecisionMade(kind=DecisionKind.RESTATE, version=decision.version, reason=reason, rows=left)
        return decision if left == rows else decision.model_copy(update={"rows": left})
