"""Fusion's state, read from the tables that its decisions are projected into."""

from collections.abc import Collection, Iterable, Sequence
from typing import TypeVar

from pydantic import BaseModel

from retold.agents.fusion.keys import ENTITIES_A_KEY
from retold.agents.fusion.state import Entry, Position, Ruling, StoredClaim, Subject, mirror_id
from retold.projections.claims.space_settings import settings_at, shared_ontology
from retold.projections.db.database import Connection, column
from retold.projections.db.lookups import Found, Key, Lookup, Lookups
from retold.schemas.claims import Claim, FactClaim, ItemClaim, NameClaim, RelationClaim
from retold.schemas.events.claims import Origin, SourceWithdrawn
from retold.schemas.rows import EntityRow, FactRow, ItemRow, Placement, RelationRow, ReviewRow
from retold.schemas.verdicts import Assignment, Rejection

Model = TypeVar("Model", bound=BaseModel)

ITEM_TYPES: dict[str, type[Claim | Ruling]] = {
    "fact": FactClaim,
    "relation": RelationClaim,
    "name": NameClaim,
    "item": ItemClaim,
    "withdrawal": SourceWithdrawn,
    "rejection": Rejection,
    "assignment": Assignment,
}


def _stored_claim(
    claim_id: str, seq: int, kind: str, origin: str, item: str | None, placement: str | None
) -> StoredClaim:
    said = ITEM_TYPES[kind].model_validate_json(item) if item else None
    entry = Entry(claim_id, seq, Origin.model_validate_json(origin), said)
    return StoredClaim(entry, Placement.model_validate_json(placement) if placement else None)


# Each query is a chain of index lookups. OFFSET 0 keeps it one, whatever the planner's statistics say.
def _row(table: str, condition: str, alias: str = "t") -> str:
    return f"LATERAL (SELECT * FROM {table} WHERE space = s.space AND {condition} OFFSET 0) {alias}"


def _claims(key: str, rest: str) -> Lookup[StoredClaim]:
    return Lookup(key, "c.claim_id, c.seq, c.type, c.origin::text, c.item::text, to_json(p)::text", rest, _stored_claim)


def _claims_by(name: str) -> Lookup[StoredClaim]:
    claims, placements = _row("claims", f"{name} = s.id", "c"), _row("placements", "claim_id = c.claim_id", "p")
    return _claims("id, through", f"{claims} LEFT JOIN {placements} ON true WHERE c.seq <= s.through")


def _mentioned(*key: str) -> Lookup[StoredClaim]:
    mentions = _row("mentions", " AND ".join(f"{name} = s.{name}" for name in key), "m")
    behind = (_row(table, "claim_id = m.claim_id", table[0]) for table in ("placements", "claims"))
    live = "p.live AND p.topic = m.topic AND m.entity_id = ANY (p.entities)"
    return _claims(", ".join(key), f"{mentions}, {', '.join(behind)} WHERE {live}")


def _models(model: type[Model], key: str, rest: str) -> Lookup[Model]:
    return Lookup(key, "to_json(t)::text", rest, lambda body: model.model_validate_json(body))


_OF_SOURCE, _CLAIM = _claims_by("source"), _claims_by("claim_id")
_IN_ITEM_GROUP = _claims_by("item_group")
_ITEMS = _models(ItemRow, "id", _row("item_states", "item_group = s.id") + " WHERE NOT t.retracted")
_MENTIONING, _ON_SUBJECT = _mentioned("entity_id"), _mentioned("entity_id", "topic")
_IN_VALUE_GROUP = _mentioned("entity_id", "topic", "value_group")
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
    f"""{_row("memberships", "entity_id = s.id", "member")}, {_row("relations", "relation_id = member.relation_id")}
        WHERE t.relation_type = s.topic AND t.status = 'accepted' AND t.fact_id IS NULL""",
)
_REVIEW = _models(ReviewRow, "id", _row("reviews", "review_id = s.id"))
_REVIEWS_OF = _models(ReviewRow, "id", _row("reviews", "entity_id = s.id"))

# Entities by key: only the lowest ids, so that the time does not grow with how many share the key.
_WITH_KEY = "SELECT entity_id FROM entity_keys WHERE space = s.space AND key ="
_FIRST = f"{_WITH_KEY} s.key ORDER BY entity_id LIMIT {ENTITIES_A_KEY}"
_BY_KEY = Lookup("key", "k.entity_id", f"LATERAL ({_FIRST}) k", str)
# The key, and those of its entities that are in one of the scopes; or null, if the key is too common to list them.
_BY_RARE_KEY: Lookup[tuple[str, list[str] | None]] = Lookup(
    "key, scopes",
    f"""s.key, CASE WHEN cardinality(k.ids) < {ENTITIES_A_KEY} THEN ARRAY(
        SELECT id FROM unnest(k.ids) id
        WHERE (SELECT scopes && k.wanted FROM entities WHERE space = s.space AND entity_id = id)) END""",
    f"LATERAL (SELECT ARRAY({_FIRST}) AS ids, string_to_array(s.scopes, ' ') AS wanted OFFSET 0) k",
    lambda key, entity_ids: (key, entity_ids),
)
# Intersects two sorted lists of ids by skipping ahead in each in turn. The shorter list bounds the number of steps.
_INTERSECTION = f"""LATERAL (
    WITH RECURSIVE step (entity_id, in_both) AS (
        SELECT '' COLLATE "C", false
        UNION ALL
        SELECT scoped.entity_id, scoped.entity_id = keyed.entity_id
        FROM step,
             LATERAL ({_WITH_KEY} s.key AND entity_id >= step.entity_id
                      AND NOT (in_both AND entity_id = step.entity_id) ORDER BY entity_id LIMIT 1) keyed,
             LATERAL ({_WITH_KEY} s.scope AND entity_id >= keyed.entity_id ORDER BY entity_id LIMIT 1) scoped)
    SELECT entity_id FROM step WHERE in_both LIMIT {ENTITIES_A_KEY}) k"""
_BY_COMMON_KEY = Lookup("key, scope", "k.entity_id", _INTERSECTION, str)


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
    def __init__(self, connection: Connection, position: Position, lookups: Lookups | None = None) -> None:
        self._connection, self._space, self._through = connection, position.space, position.through_seq
        self._lookups = lookups or Lookups(connection)

    def _by_id(self, lookup: Lookup[Found], ids: Iterable[str]) -> list[Found]:
        return self._lookups.get(lookup, ((self._space, row_id) for row_id in ids))

    def _by_key(self, lookup: Lookup[Found], keys: Iterable[Key]) -> list[Found]:
        return self._lookups.get(lookup, ((self._space, *key) for key in keys))

    def _fused(self, lookup: Lookup[StoredClaim], ids: Iterable[str]) -> list[StoredClaim]:
        found = self._by_key(lookup, ((row_id, self._through) for row_id in ids))
        return sorted(found, key=lambda stored: stored.entry.seq)

    def of_sources(self, sources: Collection[str]) -> Sequence[StoredClaim]:
        return self._fused(_OF_SOURCE, sources)

    def claims(self, claim_ids: Collection[str]) -> list[StoredClaim]:
        return self._fused(_CLAIM, claim_ids)

    def rows(self, row_ids: Collection[str]) -> dict[str, FactRow | RelationRow]:
        """Facts and relations, retracted ones included."""
        facts = {row.fact_id: row for row in self.facts_by_id(row_ids)}
        return facts | {row.relation_id: row for row in self._by_id(_RELATION, row_ids)}

    def on_subjects(self, subjects: Collection[Subject]) -> Sequence[StoredClaim]:
        return self._by_key(_ON_SUBJECT, subjects)

    def in_value_groups(self, value_groups: Collection[tuple[str, str, str]]) -> Sequence[StoredClaim]:
        return self._by_key(_IN_VALUE_GROUP, value_groups)

    def in_item_groups(self, groups: Collection[str]) -> Sequence[StoredClaim]:
        return self._fused(_IN_ITEM_GROUP, groups)

    def items(self, groups: Collection[str]) -> Sequence[ItemRow]:
        return self._by_id(_ITEMS, groups)

    def mentioning(self, entity_ids: Collection[str]) -> Sequence[StoredClaim]:
        return self._by_id(_MENTIONING, entity_ids)

    def entities(self, entity_ids: Collection[str]) -> Sequence[EntityRow]:
        return self._by_id(_CLUSTER, entity_ids)

    def by_keys(self, keys: Collection[str], scopes: Collection[str] | None) -> Sequence[str]:
        if scopes is None:
            return self._by_id(_BY_KEY, keys)
        listed = " ".join(scopes)
        in_scope = dict(self._by_key(_BY_RARE_KEY, ((key, listed) for key in keys)))
        common = ((key, scope) for key, entity_ids in in_scope.items() if entity_ids is None for scope in scopes)
        rare = (entity_id for entity_ids in in_scope.values() for entity_id in entity_ids or ())
        return sorted({*rare, *self._by_key(_BY_COMMON_KEY, common)})

    def facts(self, subjects: Collection[Subject]) -> Sequence[FactRow]:
        return self._by_key(_FACTS, subjects)

    def facts_by_id(self, fact_ids: Collection[str]) -> Sequence[FactRow]:
        return self._by_id(_FACT, fact_ids)

    def relations(self, subjects: Collection[Subject]) -> Sequence[RelationRow]:
        return self._by_key(_RELATIONS, subjects)

    def mirrors(self, fact_ids: Collection[str]) -> Sequence[RelationRow]:
        return self._by_id(_RELATION, (mirror_id(self._space, fact_id) for fact_id in fact_ids))

    def reviews(self, review_ids: Collection[str], entity_ids: Collection[str]) -> Sequence[ReviewRow]:
        return self._by_id(_REVIEW, review_ids) + self._by_id(_REVIEWS_OF, entity_ids)

    def sources_read_by(self, runs: Collection[str]) -> Sequence[str]:
        query = "SELECT DISTINCT source FROM claims WHERE space = %s AND run = ANY (%b) AND seq <= %s"
        return column(self._connection, query, self._space, list(runs), self._through)

    def subjects_under(self, predicates: Collection[str]) -> Sequence[Subject]:
        query = "SELECT DISTINCT entity_id, topic FROM mentions WHERE space = %s AND topic = ANY (%b)"
        return sorted(self._connection.execute(query, (self._space, list(predicates))))
