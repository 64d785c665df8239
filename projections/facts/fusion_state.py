"""Fusion's state, read from the tables that its decisions are projected into."""

from collections.abc import Collection, Iterable, Sequence
from typing import TypeVar

from pydantic import BaseModel

from retold.agents.fusion.foresight import Foresight
from retold.agents.fusion.mirrors import mirror_id
from retold.agents.fusion.state import Entry, Filed, Position, Ruling, Subject
from retold.projections.claims.space_settings import settings_at, shared_ontology
from retold.projections.db.database import Connection, column
from retold.projections.db.lookups import Found, Key, Lookup, Lookups
from retold.projections.facts.key_lookup import entity_ids_by_keys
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


def _filed(claim_id: str, seq: int, kind: str, origin: str, item: str | None, placement: str | None) -> Filed:
    said = ITEM_TYPES[kind].model_validate_json(item) if item else None
    entry = Entry(claim_id, seq, Origin.model_validate_json(origin), said)
    return Filed(entry, Placement.model_validate_json(placement) if placement else None)


# Each query is a chain of index lookups. OFFSET 0 keeps it one, whatever the planner's statistics say.
def _row(table: str, condition: str, alias: str = "t") -> str:
    return f"LATERAL (SELECT * FROM {table} WHERE space = s.space AND {condition} OFFSET 0) {alias}"


def _claims(key: str, rest: str) -> Lookup[Filed]:
    return Lookup(key, "c.claim_id, c.seq, c.type, c.origin::text, c.item::text, to_json(p)::text", rest, _filed)


def _claims_by(name: str) -> Lookup[Filed]:
    claims, placements = _row("claims", f"{name} = s.id", "c"), _row("placements", "claim_id = c.claim_id", "p")
    return _claims("id, through", f"{claims} LEFT JOIN {placements} ON true WHERE c.seq <= s.through")


def _mentioned(*key: str) -> Lookup[Filed]:
    mentions = _row("mentions", " AND ".join(f"{name} = s.{name}" for name in key), "m")
    behind = (_row(table, "claim_id = m.claim_id", table[0]) for table in ("placements", "claims"))
    live = "p.live AND p.topic = m.topic AND m.entity_id = ANY (p.entities)"
    return _claims(", ".join(key), f"{mentions}, {', '.join(behind)} WHERE {live}")


def _models(model: type[Model], key: str, rest: str) -> Lookup[Model]:
    return Lookup(key, "to_json(t)::text", rest, lambda body: model.model_validate_json(body))


_OF_SOURCE, _CLAIM = _claims_by("source"), _claims_by("claim_id")
_MENTIONING, _ON_SUBJECT = _mentioned("entity_id"), _mentioned("entity_id", "topic")
_ON_STRAND = _mentioned("entity_id", "topic", "strand")
_CLUSTER = _models(
    EntityRow, "id", f"{_row('entities', 'entity_id = s.id', 'e')}, {_row('entities', 'root_id = e.root_id')}"
)
_FACT = _models(FactRow, "id", _row("facts", "fact_id = s.id"))
_FACTS = _models(
    FactRow, "id, topic", _row("facts", "entity_id = s.id AND predicate = s.topic") + " WHERE t.status <> 'retracted'"
)
_RELATION = _models(RelationRow, "id", _row("relations", "relation_id = s.id"))
_RELATIONS = _models(
    RelationRow,
    "id, topic",
    f"""{_row("seats", "entity_id = s.id", "seat")}, {_row("relations", "relation_id = seat.relation_id")}
        WHERE t.relation_type = s.topic AND t.status = 'accepted' AND t.fact_id IS NULL""",
)
_REVIEW = _models(ReviewRow, "id", _row("reviews", "review_id = s.id"))
_REVIEWS_OF = _models(ReviewRow, "id", _row("reviews", "entity_id = s.id"))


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


def read_ahead(connection: Connection, sights: Sequence[Foresight]) -> Lookups:
    """A live batch holds a few claims each of many spaces, which would otherwise take several queries a space."""
    ahead = Lookups(connection)
    ahead.read_ahead(_OF_SOURCE, ((s.space, one, s.through_seq) for s in sights for one in s.sources))
    ahead.read_ahead(_CLUSTER, ((s.space, one) for s in sights for one in s.entities))
    ahead.read_ahead(_ON_SUBJECT, timelines := [(s.space, *one) for s in sights for one in s.timelines])
    ahead.read_ahead(_FACTS, timelines)
    found = ahead.read_ahead(_ON_STRAND, ((s.space, *one) for s in sights for one in s.strands))
    placed = ((key[0], placement) for key, filed in found.items() for _, placement in filed)
    ahead.read_ahead(_FACT, ((space, one.target_id) for space, one in placed if one and one.target_id))
    return ahead


class StoredState:
    def __init__(self, connection: Connection, position: Position, lookups: Lookups | None = None) -> None:
        self._connection, self._space, self._through = connection, position.space, position.through_seq
        self._lookups = lookups or Lookups(connection)

    def _by_id(self, lookup: Lookup[Found], ids: Iterable[str]) -> list[Found]:
        return self._lookups.get(lookup, ((self._space, each) for each in ids))

    def _by_key(self, lookup: Lookup[Found], keys: Iterable[Key]) -> list[Found]:
        return self._lookups.get(lookup, ((self._space, *each) for each in keys))

    def _fused(self, lookup: Lookup[Filed], ids: Iterable[str]) -> list[Filed]:
        return sorted(self._by_key(lookup, ((each, self._through) for each in ids)), key=lambda one: one.entry.seq)

    def of_sources(self, sources: Collection[str]) -> Sequence[Filed]:
        return self._fused(_OF_SOURCE, sources)

    def claims(self, claim_ids: Collection[str]) -> list[Filed]:
        return self._fused(_CLAIM, claim_ids)

    def rows(self, row_ids: Collection[str]) -> dict[str, FactRow | RelationRow]:
        """Facts and relations, retracted ones included."""
        facts = {row.fact_id: row for row in self.facts_by_id(row_ids)}
        return facts | {row.relation_id: row for row in self._by_id(_RELATION, row_ids)}

    def on_subjects(self, subjects: Collection[Subject]) -> Sequence[Filed]:
        return self._by_key(_ON_SUBJECT, subjects)

    def on_strands(self, strands: Collection[tuple[str, str, str]]) -> Sequence[Filed]:
        return self._by_key(_ON_STRAND, strands)

    def mentioning(self, entity_ids: Collection[str]) -> Sequence[Filed]:
        return self._by_id(_MENTIONING, entity_ids)

    def entities(self, entity_ids: Collection[str]) -> Sequence[EntityRow]:
        return self._by_id(_CLUSTER, entity_ids)

    def by_keys(self, keys: Collection[str], scopes: Collection[str] | None) -> Sequence[str]:
        return entity_ids_by_keys(self._connection, self._space, keys, scopes)

    def facts(self, subjects: Collection[Subject]) -> Sequence[FactRow]:
        return self._by_key(_FACTS, subjects)

    def facts_by_id(self, fact_ids: Collection[str]) -> Sequence[FactRow]:
        return self._by_id(_FACT, fact_ids)

    def relations(self, subjects: Collection[Subject]) -> Sequence[RelationRow]:
        return self._by_key(_RELATIONS, subjects)

    def mirrors(self, fact_ids: Collection[str]) -> Sequence[RelationRow]:
        return self._by_id(_RELATION, (mirror_id(self._space, each) for each in fact_ids))

    def reviews(self, review_ids: Collection[str], entity_ids: Collection[str]) -> Sequence[ReviewRow]:
        return self._by_id(_REVIEW, review_ids) + self._by_id(_REVIEWS_OF, entity_ids)

    def subjects_of(self, row_ids: Collection[str]) -> Sequence[Subject]:
        query = """SELECT entity_id, predicate FROM facts WHERE space = %(space)s AND fact_id = ANY (%(ids)b)
                   UNION SELECT members -> 0 ->> 'entity_id', relation_type FROM relations
                   WHERE space = %(space)s AND relation_id = ANY (%(ids)b) AND fact_id IS NULL"""
        return sorted(self._connection.execute(query, {"space": self._space, "ids": list(row_ids)}))

    def sources_read_by(self, runs: Collection[str]) -> Sequence[str]:
        query = "SELECT DISTINCT source FROM claims WHERE space = %s AND run = ANY (%b) AND seq <= %s"
        return column(self._connection, query, self._space, list(runs), self._through)

    def subjects_under(self, topics: Collection[str]) -> Sequence[Subject]:
        query = "SELECT DISTINCT entity_id, topic FROM mentions WHERE space = %s AND topic = ANY (%b)"
        return sorted(self._connection.execute(query, (self._space, list(topics))))
