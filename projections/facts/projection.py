"""The projection `facts`: the rows that fusion's decisions carry, and the indexes by which it finds them again."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from importlib.resources import files
from typing import Any

from sqlalchemy.dialects.postgresql import JSONB

from retold.agents.fusion import keys
from retold.agents.fusion.strands import TIED
from retold.projections.built_in import BuiltIn, in_schemas
from retold.projections.db import deletions
from retold.projections.db.database import Connection
from retold.projections.db.tables import (
    BIG,
    FLAG,
    HASH,
    HASHES,
    INT,
    NEWEST,
    REAL,
    TEXT,
    TEXTS,
    TIME,
    Wins,
    index,
    table,
)
from retold.projections.db.writer import Write, write
from retold.schemas.events.decisions import ClaimsFused, DecisionMade
from retold.schemas.events.envelope import Event
from retold.schemas.rows import EntityRow, Rows

fused = table("fused", "", Wins("through_seq"), through_seq=BIG, version=BIG, erased=())

placements = table(
    "placements",
    "claim_id",
    NEWEST,
    claim_id=HASH,
    version=BIG,
    topic=TEXT,
    entities=HASHES,
    live=FLAG,
    target_id=HASH,
    former=HASHES,
    strand=HASH,
    erased=(deletions.erased_row("claim_id"), deletions.WIPED_BY_VERSION),
)
index(placements, "target_id")

entities = table(
    "entities",
    "entity_id",
    NEWEST,
    entity_id=HASH,
    version=BIG,
    root_id=HASH,
    merged_into=HASH,
    name=TEXT,
    name_rank=TEXT,
    kind=TEXT,
    status=TEXT,
    gender=TEXT,
    producer_id=TEXT,
    handles=TEXTS,
    aliases=TEXTS,
    scopes=HASHES,
    distinct_from=HASHES,
    erased=(deletions.erased_row("entity_id"), deletions.WIPED_BY_VERSION),
)
index(entities, "root_id")
index(entities, "merged_into", "merged_into IS NOT NULL")

_FACT: dict[str, Any] = {
    "fact_id": HASH,
    "version": BIG,
    "entity_id": HASH,
    "predicate": TEXT,
    "value": TEXT,
    "value_entity_id": HASH,
    "valid_from": TIME,
    "from_precision": TEXT,
    "valid_until": TIME,
    "until_precision": TEXT,
    "confidence": REAL,
    "source": TEXT,
    "evidence_count": INT,
    "last_confirmed_at": TIME,
    "recorded_at": TIME,
    "status": TEXT,
}
facts = table("facts", "fact_id", NEWEST, **_FACT, erased=(deletions.erased_row("fact_id"), deletions.WIPED_BY_VERSION))
index(facts, "entity_id predicate")
index(facts, "predicate value", "predicate IN ('phone', 'email', 'birthday') AND length(value) < 200")
fact_versions = table(
    "fact_versions",
    "fact_id version",
    **_FACT,
    known_from=TIME,
    erased=(deletions.erased_row("fact_id"), deletions.WIPED_BY_VERSION),
)
index(fact_versions, "entity_id")

_RELATION: dict[str, Any] = {
    "relation_id": HASH,
    "version": BIG,
    "relation_type": TEXT,
    "members": JSONB(),
    "source": TEXT,
    "confidence": REAL,
    "metadata": JSONB(),
    "fact_id": HASH,
    "status": TEXT,
}
relations = table(
    "relations",
    "relation_id",
    NEWEST,
    **_RELATION,
    erased=(deletions.erased_row("relation_id"), deletions.WIPED_BY_VERSION),
)
relation_versions = table(
    "relation_versions",
    "relation_id version",
    **_RELATION,
    known_from=TIME,
    erased=(deletions.erased_row("relation_id"), deletions.WIPED_BY_VERSION),
)

reviews = table(
    "reviews",
    "review_id",
    NEWEST,
    review_id=HASH,
    version=BIG,
    kind=TEXT,
    status=TEXT,
    entity_id=HASH,
    predicate=TEXT,
    fact_ids=HASHES,
    candidate_ids=HASHES,
    claim_id=HASH,
    opened_at=TIME,
    erased=(deletions.erased_row("review_id"), deletions.WIPED_BY_VERSION),
)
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
    "entity_id topic strand claim_id",
    entity_id=HASH,
    topic=TEXT,
    strand=HASH,
    claim_id=HASH,
    erased=(deletions.orphaned("placements", "claim_id"),),
    compared=False,
)
seats = table(
    "seats",
    "entity_id relation_id",
    entity_id=HASH,
    relation_id=HASH,
    erased=(deletions.orphaned("relation_versions", "relation_id"),),
    compared=False,
)
index(seats, "relation_id")


class Facts(BuiltIn):
    name, version, inline = "facts", 1, True
    tables = (
        fused,
        placements,
        entities,
        facts,
        fact_versions,
        relations,
        relation_versions,
        reviews,
        entity_keys,
        mentions,
        seats,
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
        for entity_id in filter(None, placement.entities):
            mention = {"entity_id": entity_id, "topic": placement.topic, "claim_id": placement.claim_id}
            yield mentions, {"space": space, "strand": placement.strand or TIED, **mention}
    for fact in rows.facts:
        yield facts, {"space": space, **vars(fact)}
        yield fact_versions, {"space": space, "known_from": time, **vars(fact)}
    for relation in rows.relations:
        yield relations, {"space": space, **vars(relation)}
        yield relation_versions, {"space": space, "known_from": time, **vars(relation)}
        for member in relation.members:
            yield seats, {"space": space, "entity_id": member.entity_id, "relation_id": relation.relation_id}
    for entity in rows.entities:
        yield entities, {"space": space, **vars(entity)}
        yield from _keys(space, entity)
    for review in rows.reviews:
        yield reviews, {"space": space, **vars(review)}
