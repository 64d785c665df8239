"""Lists a space's entities and relations, and the spaces themselves."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from psycopg import sql

from retold.agents.memory import KnownRelation
from retold.projections.db.database import VIEWS, Connection
from retold.projections.facts.entities import find, names_of
from retold.projections.facts.profiles import known_relation
from retold.projections.registry import TABLES
from retold.schemas.base import Frozen
from retold.schemas.rows import RelationRow


class ListedEntity(Frozen):
    entity_id: str
    name: str
    kind: str
    status: str
    company: str | None = None
    position: str | None = None
    city: str | None = None
    last_contact_at: datetime | None = None
    producer_id: str | None = None  # the id under which they write, or were stated


def entities(
    connection: Connection, space: str, search: str | None, kind: str | None, after: Sequence[str] | None, limit: int
) -> list[ListedEntity]:
    """By name. `search` is a part of any of their names, or a nickname or another spelling."""
    query = """
        SELECT (to_jsonb(e) || coalesce((SELECT to_jsonb(p) FROM retold.people p
                                         WHERE p.space = e.space AND p.entity_id = e.entity_id), '{}')
                || jsonb_build_object('producer_id', (SELECT producer_id FROM entities
                                                      WHERE space = e.space AND entity_id = e.entity_id)))::text
        FROM (SELECT * FROM retold.entities
              WHERE space = %(space)s AND kind = coalesce(%(kind)s, kind)
                AND (%(name)s::text IS NULL OR (lower(name), entity_id) > (lower(%(name)s), %(id)s))
                AND (%(like)s::text IS NULL OR entity_id = ANY (%(alike)s::text[]) OR entity_id IN (
                    SELECT root_id FROM entities
                    WHERE space = %(space)s AND array_to_string(aliases || name, ' ') ILIKE %(like)s))
              ORDER BY lower(name), entity_id LIMIT %(limit)s) e
        ORDER BY lower(name), entity_id"""
    name, entity_id = after or (None, None)
    asked: dict[str, object] = {
        "like": "%" + re.sub(r"[%_\\]", r"\\\g<0>", search.strip()) + "%" if search else None,
        "alike": [entity.entity_id for entity in find(connection, space, search, 100)] if search else [],
    }
    asked |= {"space": space, "kind": kind, "name": name, "id": entity_id, "limit": limit}
    return [ListedEntity.model_validate_json(body) for (body,) in connection.execute(query, asked)]


def relations(
    connection: Connection, space: str, entity_id: str | None, relation_type: str | None, after: str, limit: int
) -> list[KnownRelation]:
    """By id, past ones too, and without quotes."""
    query = """
        SELECT to_json(r) FROM relations r
        WHERE space = %(space)s AND status = 'accepted' AND relation_id > %(after)s
          AND relation_type = coalesce(%(type)s, relation_type)
          AND (%(entity)s::text IS NULL
               OR members @> jsonb_build_array(jsonb_build_object('entity_id', %(entity)s::text))
               AND relation_id IN (SELECT relation_id FROM memberships
                                   WHERE space = %(space)s AND entity_id = %(entity)s))
        ORDER BY relation_id LIMIT %(limit)s"""
    asked = {"space": space, "entity": entity_id, "type": relation_type, "after": after, "limit": limit}
    rows = [RelationRow(**row) for (row,) in connection.execute(query, asked)]
    names = names_of(connection, space, {member.entity_id for row in rows for member in row.members})
    return [known_relation(row, names, datetime.now(UTC)) for row in rows]


def spaces(connection: Connection, after: str, limit: int) -> list[str]:
    """Those that hold anything. It hops from one to the next along each table's key."""
    hop = """(WITH RECURSIVE found (space) AS (
                  SELECT min(space) FROM {0} WHERE space > %(after)s
                  UNION ALL SELECT (SELECT min(space) FROM {0} WHERE space > found.space) FROM found
                  WHERE space IS NOT NULL)
              SELECT space FROM found WHERE space IS NOT NULL LIMIT %(limit)s)"""
    all_tables = " UNION ".join(hop.format(name) for name in TABLES)
    query = f"SELECT space FROM ({all_tables}) every WHERE space <> '*' ORDER BY space LIMIT %(limit)s"
    return [space for (space,) in connection.execute(query, {"after": after, "limit": limit + 1})][:limit]


def view_rows(connection: Connection, space: str, view: str) -> list[dict[str, Any]]:
    """All that a public view has of a small space, as JSON objects."""
    query = sql.SQL("SELECT to_json(v) FROM {} v WHERE space = %s").format(sql.Identifier(VIEWS, view))
    return [row for (row,) in connection.execute(query, (space,))]
