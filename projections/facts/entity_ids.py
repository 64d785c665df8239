"""Finds entities' ids: by the keys of their names, and across merges."""

from retold.projections.db.database import Connection, column


def entities_with_keys(connection: Connection, space: str, keys: list[str]) -> list[str]:
    query = """SELECT entity_id FROM unnest(%b::text[]) AS s (key),
               LATERAL (SELECT entity_id FROM entity_keys WHERE space = %s AND key = s.key LIMIT 50) k"""
    return column(connection, query, keys, space)


def cluster_of(connection: Connection, space: str, root_id: str) -> list[str]:
    """An entity's own id, and those of all that were merged into it."""
    return column(connection, "SELECT entity_id FROM entities WHERE space = %s AND root_id = %s", space, root_id)


def roots_of(connection: Connection, space: str, entity_ids: list[str]) -> list[str]:
    """What each entity that still exists was merged into, or else itself, in the order given."""
    query = """SELECT e.root_id FROM unnest(%s::text[]) WITH ORDINALITY AS s (id, place)
               JOIN entities e ON e.space = %s AND e.entity_id = s.id AND e.status <> 'gone' ORDER BY place"""
    return column(connection, query, entity_ids, space)
