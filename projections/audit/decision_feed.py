"""Decisions as a feed shows them: with the names and values that they are about."""

from collections.abc import Sequence
from datetime import datetime

import orjson

from retold.projections.db.database import Connection, column
from retold.schemas.base import Frozen
from retold.schemas.events.decisions import DecisionKind


class Decided(Frozen):
    """`entity_name`, `value`, `relation_type` and `members` are as they stand when it is read.

    An item's `value` is its text.
    """

    decision_id: str
    seq: int
    kind: DecisionKind
    reason: str
    decided_at: datetime
    entity_id: str | None = None
    predicate: str | None = None
    fact_id: str | None = None
    relation_id: str | None = None
    item_id: str | None = None
    entity_name: str | None = None
    value: str | None = None
    relation_type: str | None = None
    members: tuple[str, ...] = ()


_NAME = """(SELECT root.name FROM entities e JOIN entities root ON (root.space, root.entity_id) = (e.space, e.root_id)
            WHERE e.space = %(space)s AND e.entity_id = {})"""
_DESCRIBED = f"""
    SELECT d || jsonb_build_object(
        'entity_name', {_NAME.format("d ->> 'entity_id'")},
        'value', coalesce((SELECT value FROM facts WHERE space = %(space)s AND fact_id = d ->> 'fact_id'),
                          (SELECT text FROM item_states WHERE space = %(space)s AND item_id = d ->> 'item_id'
                           ORDER BY retracted, number DESC LIMIT 1)),
        'relation_type', r.relation_type,
        'members', ARRAY(SELECT DISTINCT name FROM (
            SELECT {_NAME.format("m ->> 'entity_id'")} AS name FROM jsonb_array_elements(r.members) m) named
            WHERE name IS NOT NULL ORDER BY 1))
    FROM jsonb_array_elements(%(decisions)s::jsonb) WITH ORDINALITY AS given (d, place)
    LEFT JOIN LATERAL (SELECT relation_type, members FROM relations
                       WHERE space = %(space)s AND relation_id = d ->> 'relation_id' OFFSET 0) r ON true
    ORDER BY place"""


def described(connection: Connection, space: str, decisions: Sequence[Decided]) -> list[Decided]:
    given = orjson.dumps([decision.model_dump(mode="json") for decision in decisions]).decode()
    rows = connection.execute(_DESCRIBED, {"space": space, "decisions": given})
    return [Decided.model_validate(row) for (row,) in rows]


def latest(connection: Connection, space: str, limit: int) -> list[Decided]:
    """Oldest first."""
    query = "SELECT to_json(d) FROM decisions d WHERE space = %s ORDER BY seq DESC LIMIT %s"
    rows = column(connection, query, space, limit)
    return described(connection, space, [Decided.model_validate(row) for row in reversed(rows)])
