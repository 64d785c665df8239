"""The projection `facts`: the rows that fusion's decisions carry, and the indexes by which it finds them again."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from importlib.resources import files
from typing import Any

from sqlalchemy import Table
from sqlalchemy.dialects.postgresql import JSONB

from retold.agents.fusion import keys
from retold.agents.fusion.state import ANY_VALUE
from retold.projections.built_in import BuiltIn, in_schemas
from retold.projections.db import deletions
from retold.projections.db.database import Connection
from retold.projections.db.tables import BIG, FLAG, HASH, INT, NEWEST, REAL, TEXT, TEXTS, TIME, Wins, index, table
from retold.projections.db.writer import Write, write
from retold.projections.erasures.applied import only_text
from retold.schemas.events.decisions import ClaimsFused, DecisionMade
from retold.schemas.events.envelope import Event
from retold.schemas.rows import EntityRow, FactRow, Placement, RelationRow, ReviewRow, Row, Rows

_TYPES: dict[object, Any] = {
    int: BIG,
    float: REAL,
    bool: FLAG,
    datetime: TIME,
    datetime | None: TIME,
    tuple[str, ...]: TEXTS,
    tuple[str | None, ...]: TEXTS,
}


def _row_table(name: str, row: type[Row], key: str, *, history: bool = False, **types: Any) -> Table:
    """Has a column for each field of the row, and keeps the newest version of each, or with `history` all versions."""
    columns = {n: _TYPES.get(f.annotation, HASH if n.endswith("_id") else TEXT) for n, f in row.model_fields.items()}
    if row is FactRow:
        del columns["producer_id"]  # it is the entity's, and goes with that row
    erased = deletions.erased_row(key), deletions.WIPED_BY_VERSION
    if history:
        return table(name, f"{key} version", **(columns | types), known_from=TIME, erased=erased)
    return table(name, key, NEWEST, **(columns | types), erased=erased)


fused = table("fused", "", Wins("through_seq"), through_seq=BIG, version=BIG, erased=())

placements = _row_table("placements", Placement, "claim_id", strand=HASH)
index(placements, "target_id")

evidence_versions = table(
    "evidence_versions",
    "claim_id version",
    claim_id=HASH,
    version=BIG,
    target_id=HASH,  # null from when the claim supports nothing
    known_from=TIME,
    erased=(deletions.erased_row("claim_id"), deletions.WIPED_BY_VERSION),
)
index(evidence_versions, "target_id")

entities = _row_table("entities", EntityRow, "entity_id", merged_into=HASH, producer_id=TEXT)
index(entities, "root_id")
index(entities, "merged_into", "merged_into IS NOT NULL")

facts = _row_table("facts", FactRow, "fact_id", evidence_count=INT)
index(facts, "entity_id predicate")
index(facts, "predicate value", "predicate IN ('phone', 'email', 'birthday') AND length(value) < 200")
fact_versions = _row_table("fact_versions", FactRow, "fact_id", history=True, evidence_count=INT)
index(fact_versions, "entity_id")

relations = _row_table("relations", RelationRow, "relation_id", members=JSONB(), metadata=JSONB())
relation_versions = _row_table(
    "relation_versions", RelationRow, "relation_id", history=True, members=JSONB(), metadata=JSONB()
)

reviews = _row_table("reviews", ReviewRow, "review_id")
index(reviews, "entity_id")

# These three only grow, so a reader checks what they lead to.
entity_keys = table(
    "entity_keys",
    "key entity_id",
    key=HASH,
    entity_id=HASH,
    erased=(deletions.erased_row("entity_id", versioned=False), deletions.WIPED),
    compared=False,
)
mentions = table(
    "mentions",
    "entity_id topic value_group claim_id",
    entity_id=HASH,
    topic=TEXT,
    value_group=HASH,
    claim_id=HASH,
    erased=(deletions.orphaned("placements", "claim_id"),),
    compared=False,
)
memberships = table(
    "memberships",
    "entity_id relation_id",
    entity_id=HASH,
    relation_id=HASH,
    erased=(deletions.orphaned("relation_versions", "relation_id"),),
    compared=False,
)
index(memberships, "relation_id")


class Facts(BuiltIn):
    name, version, inline = "facts", 2, True
    tables = (
        fused,
        placements,
        evidence_versions,
        entities,
        facts,
        fact_versions,
        relations,
        relation_versions,
        reviews,
        entity_keys,
        mentions,
        memberships,
    )
    events = (DecisionMade, ClaimsFused)
    view_names = (
        "entities",
        "entity_aliases",
        "entity_identifiers",
        "fact_history",
        "current_facts",
        "disputed_facts",
        "fact_versions",
        "fact_evidence",
        "fact_evidence_history",
        "entity_relations",
        "entity_relation_members",
        "relation_evidence",
        "reviews",
        "people",
    )

    def rows(self, event: Event) -> Iterator[Write]:
        if isinstance(data := event.data, DecisionMade):
            yield from _decided(event.space, data.rows, event.time)
        else:
            yield fused, {"space": event.space, **vars(data)}

    def erase(self, connection: Connection, space: str, erasure_ids: Sequence[str]) -> None:
        """An entity that survives gets its keys back, without those of the names that it has lost."""
        if only_text(connection, space, erasure_ids):
            return
        super().erase(connection, space, erasure_ids)
        survivors = """
            SELECT to_json(t)::text FROM entities t WHERE space = %(space)s AND (
                entity_id IN (SELECT row_id FROM erased_rows
                              WHERE space = %(space)s AND erasure_id = ANY (%(erasures)s))
                OR EXISTS (SELECT FROM erasures
                           WHERE space = %(space)s AND erasure_id = ANY (%(erasures)s) AND version IS NOT NULL))"""
        found = connection.execute(survivors, {"space": space, "erasures": list(erasure_ids)}).fetchall()
        write(connection, (row for (body,) in found for row in _keys(space, EntityRow.model_validate_json(body))))

    def create_views(self, connection: Connection, views: str, state: str) -> None:
        super().create_views(connection, views, state)
        function = files(__package__).joinpath("views", "facts_as_of.sql").read_text("utf-8")
        connection.execute(in_schemas(function, views, state))


def _keys(space: str, entity: EntityRow) -> Iterator[Write]:
    return (
        (entity_keys, {"space": space, "key": key, "entity_id": entity.entity_id}) for key in keys.entity_keys(entity)
    )


def _decided(space: str, rows: Rows, time: datetime) -> Iterator[Write]:
    for placement in rows.placements:
        yield placements, {"space": space, **vars(placement)}
        if placement.target_id or placement.former:
            supports = {"target_id": placement.target_id if placement.live else None, "known_from": time}
            version = {"claim_id": placement.claim_id, "version": placement.version}
            yield evidence_versions, {"space": space, **version, **supports}
        for entity_id in filter(None, placement.entities):
            mention = {"entity_id": entity_id, "topic": placement.topic, "claim_id": placement.claim_id}
            yield mentions, {"space": space, "value_group": placement.strand or ANY_VALUE, **mention}
    for fact in rows.facts:
        yield facts, {"space": space, **vars(fact)}
        yield fact_versions, {"space": space, "known_from": time, **vars(fact)}
    for relation in rows.relations:
        members = [member.model_dump(exclude={"producer_id"}) for member in relation.members]
        row = {"space": space, **vars(relation), "members": members}
        yield relations, row
        yield relation_versions, {"known_from": time, **row}
        for member in relation.members:
            yield memberships, {"space": space, "entity_id": member.entity_id, "relation_id": relation.relation_id}
    for entity in rows.entities:
        yield entities, {"space": space, **vars(entity)}
        yield from _keys(space, entity)
    for review in rows.reviews:
        yield reviews, {"space": space, **vars(review)}
