"""Fusion's state, read from the tables that its decisions are projected into."""

from collections.abc import Collection, Iterable, Sequence
from typing import TypeVar

from pydantic import BaseModel

from retold.agents.fusion.mirrors import mirror_id
from retold.agents.fusion.state import Entry, Filed, Position, Ruling, Subject
from retold.projections.database import Connection, column
from retold.projections.space_settings import settings_at, shared_ontology
from retold.schemas.claims import Claim, FactClaim, NameClaim, RelationClaim
from retold.schemas.events.claims import Origin, SourceWithdrawn
from retold.schemas.rows import EntityRow, FactRow, Placement, RelationRow, ReviewRow
from retold.schemas.verdicts import Assignment, Rejection

Model = TypeVar("Model", bound=BaseModel)

ITEM_TYPES: dict[str, type[Claim | Ruling]] = {
    "fact": FactClaim,
    "relation": RelationClaim,
    "name": NameClaim,
    "withdrawal": SourceWithdrawn,
    "rejection": Rejection,
    "assignment": Assignment,
}
_ENTITIES_A_KEY = 50

# Each query is a chain of index lookups. OFFSET 0 keeps it one, whatever the planner's statistics say.
_FILED = "SELECT c.claim_id, c.seq, c.type, c.origin::text, c.item::text, to_json(p)::text"
_BEHIND_MENTION = """
    LATERAL (SELECT * FROM placements WHERE space = m.space AND claim_id = m.claim_id OFFSET 0) p,
    LATERAL (SELECT * FROM claims WHERE space = m.space AND claim_id = m.claim_id OFFSET 0) c
    WHERE p.live AND p.topic = m.topic AND m.entity_id = ANY (p.entities)"""
_SUBJECTS = "unnest(%(ids)b::text[], %(topics)b::text[]) AS s (entity_id, topic)"
_IDS = "unnest(%(ids)b::text[]) AS s (id)"


def positions(connection: Connection, spaces: Collection[str]) -> dict[str, Position]:
    query = "SELECT space, through_seq, version FROM fused WHERE space = ANY (%b)"
    reached = dict.fromkeys(spaces, (0, 0))
    reached |= {space: (seq, version) for space, seq, version in connection.execute(query, (list(spaces),))}
    settings = settings_at(connection, {space: seq for space, (seq, _) in reached.items()})
    shared = shared_ontology(connection)
    return {
        space: Position(space, seq, version, settings[space].chain, settings[space].ontology, shared)
        for space, (seq, version) in reached.items()
    }


class StoredState:
    def __init__(self, connection: Connection, position: Position) -> None:
        self._connection, self._space, self._through = connection, position.space, position.through_seq

    def _parameters(self, ids: Iterable[str], more: dict[str, object]) -> dict[str, object]:
        return {"space": self._space, "through": self._through, "ids": list(ids), **more}

    def _models(self, model: type[Model], query: str, ids: Iterable[str], **more: object) -> list[Model]:
        rows = self._connection.execute(f"SELECT to_json(t)::text FROM {query}", self._parameters(ids, more))
        return [model.model_validate_json(body) for (body,) in rows.fetchall()]

    def _filed(self, query: str, ids: Iterable[str], **more: object) -> list[Filed]:
        rows = self._connection.execute(f"{_FILED} FROM {query}", self._parameters(ids, more)).fetchall()
        return [
            Filed(
                Entry(
                    claim_id,
                    seq,
                    Origin.model_validate_json(origin),
                    ITEM_TYPES[kind].model_validate_json(item) if item else None,
                ),
                Placement.model_validate_json(placement) if placement else None,
            )
            for claim_id, seq, kind, origin, item, placement in rows
        ]

    def of_sources(self, sources: Collection[str]) -> Sequence[Filed]:
        return self._claims_by("source", sources)

    def _claims_by(self, key: str, wanted: Collection[str]) -> list[Filed]:
        query = f"""{_IDS},
            LATERAL (SELECT * FROM claims WHERE space = %(space)s AND {key} = s.id OFFSET 0) c
            LEFT JOIN LATERAL (SELECT * FROM placements WHERE space = c.space AND claim_id = c.claim_id OFFSET 0) p
                ON true
            WHERE c.seq <= %(through)s ORDER BY c.seq"""
        return self._filed(query, wanted)

    def claims(self, claim_ids: Collection[str]) -> list[Filed]:
        return self._claims_by("claim_id", claim_ids)

    def rows(self, row_ids: Collection[str]) -> dict[str, FactRow | RelationRow]:
        """Facts and relations, retracted ones included."""
        query = _IDS + ", LATERAL (SELECT * FROM {0}s WHERE space = %(space)s AND {0}_id = s.id OFFSET 0) t"
        facts = {row.fact_id: row for row in self._models(FactRow, query.format("fact"), row_ids)}
        return facts | {row.relation_id: row for row in self._models(RelationRow, query.format("relation"), row_ids)}

    def on_subjects(self, subjects: Collection[Subject]) -> Sequence[Filed]:
        query = f"""{_SUBJECTS},
            LATERAL (SELECT * FROM mentions
                     WHERE space = %(space)s AND entity_id = s.entity_id AND topic = s.topic OFFSET 0) m,
            {_BEHIND_MENTION}"""
        return self._filed(query, (each for each, _ in subjects), topics=[topic for _, topic in subjects])

    def mentioning(self, entity_ids: Collection[str]) -> Sequence[Filed]:
        mentions = "LATERAL (SELECT * FROM mentions WHERE space = %(space)s AND entity_id = s.id OFFSET 0) m"
        return self._filed(f"{_IDS}, {mentions}, {_BEHIND_MENTION}", entity_ids)

    def entities(self, entity_ids: Collection[str]) -> Sequence[EntityRow]:
        query = f"""{_IDS},
            LATERAL (SELECT root_id FROM entities WHERE space = %(space)s AND entity_id = s.id OFFSET 0) e,
            LATERAL (SELECT * FROM entities WHERE space = %(space)s AND root_id = e.root_id OFFSET 0) t"""
        return self._models(EntityRow, query, entity_ids)

    def by_keys(self, keys: Collection[str], scopes: Collection[str] | None) -> Sequence[str]:
        found = "SELECT entity_id FROM entity_keys k WHERE space = %(space)s AND key = s.id"
        if scopes is None:
            found += f" ORDER BY entity_id LIMIT {_ENTITIES_A_KEY}"
        else:
            found += """ AND (SELECT scopes && %(scopes)b::text[] FROM entities e
                              WHERE e.space = k.space AND e.entity_id = k.entity_id) OFFSET 0"""
        query = f"SELECT DISTINCT entity_id FROM {_IDS}, LATERAL ({found}) found"
        rows = self._connection.execute(query, self._parameters(keys, {"scopes": list(scopes or ())}))
        return [entity_id for (entity_id,) in rows]

    def facts(self, subjects: Collection[Subject]) -> Sequence[FactRow]:
        query = f"""{_SUBJECTS}, LATERAL (
            SELECT * FROM facts WHERE space = %(space)s AND entity_id = s.entity_id AND predicate = s.topic OFFSET 0) t
            WHERE t.status <> 'retracted'"""
        return self._models(FactRow, query, (each for each, _ in subjects), topics=[topic for _, topic in subjects])

    def relations(self, subjects: Collection[Subject]) -> Sequence[RelationRow]:
        query = f"""{_SUBJECTS},
            LATERAL (SELECT * FROM seats WHERE space = %(space)s AND entity_id = s.entity_id OFFSET 0) seat,
            LATERAL (SELECT * FROM relations WHERE space = seat.space AND relation_id = seat.relation_id OFFSET 0) t
            WHERE t.relation_type = s.topic AND t.status = 'accepted' AND t.fact_id IS NULL"""
        return self._models(RelationRow, query, (each for each, _ in subjects), topics=[t for _, t in subjects])

    def mirrors(self, fact_ids: Collection[str]) -> Sequence[RelationRow]:
        query = f"{_IDS}, LATERAL (SELECT * FROM relations WHERE space = %(space)s AND relation_id = s.id OFFSET 0) t"
        return self._models(RelationRow, query, (mirror_id(self._space, each) for each in fact_ids))

    def reviews(self, review_ids: Collection[str], entity_ids: Collection[str]) -> Sequence[ReviewRow]:
        query = _IDS + ", LATERAL (SELECT * FROM reviews WHERE space = %(space)s AND {} = s.id OFFSET 0) t"
        asked = (("review_id", review_ids), ("entity_id", entity_ids))
        return [row for key, ids in asked if ids for row in self._models(ReviewRow, query.format(key), ids)]

    def subjects_of(self, row_ids: Collection[str]) -> Sequence[Subject]:
        query = """SELECT entity_id, predicate FROM facts WHERE space = %(space)s AND fact_id = ANY (%(ids)b)
                   UNION SELECT members -> 0 ->> 'entity_id', relation_type FROM relations
                   WHERE space = %(space)s AND relation_id = ANY (%(ids)b) AND fact_id IS NULL"""
        return sorted(self._connection.execute(query, self._parameters(row_ids, {})))

    def sources_read_by(self, runs: Collection[str]) -> Sequence[str]:
        query = "SELECT DISTINCT source FROM claims WHERE space = %s AND run = ANY (%b) AND seq <= %s"
        return column(self._connection, query, self._space, list(runs), self._through)

    def subjects_under(self, topics: Collection[str]) -> Sequence[Subject]:
        query = "SELECT DISTINCT entity_id, topic FROM mentions WHERE space = %s AND topic = ANY (%b)"
        return sorted(self._connection.execute(query, (self._space, list(topics))))
