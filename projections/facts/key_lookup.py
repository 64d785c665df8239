"""Finds entities by key for fusion, in a time that doesn't grow with how many share the key."""

from collections.abc import Collection

from retold.agents.fusion.keys import ENTITIES_A_KEY
from retold.projections.db.database import Connection

_WITH_KEY = "SELECT entity_id FROM entity_keys WHERE space = %(space)s AND key ="
_FIRST = f"""FROM unnest(%(keys)b::text[]) AS s (key),
                  LATERAL ({_WITH_KEY} s.key ORDER BY entity_id LIMIT {ENTITIES_A_KEY}) k"""
_RARE_IN_SCOPE = f"""
    SELECT key, common, CASE WHEN NOT common THEN ARRAY(
        SELECT id FROM unnest(ids) id
        WHERE (SELECT scopes && %(scopes)b::text[] FROM entities WHERE space = %(space)s AND entity_id = id)) END
    FROM (SELECT key, count(*) = {ENTITIES_A_KEY} AS common, array_agg(entity_id) AS ids {_FIRST} GROUP BY key) first"""

# Intersects two sorted lists of ids by skipping ahead in each in turn. The shorter list bounds the number of steps.
_BOTH = f"""
    SELECT entity_id FROM unnest(%(keys)b::text[]) AS s (key), unnest(%(scopes)b::text[]) AS t (scope), LATERAL (
        WITH RECURSIVE step (entity_id, in_both) AS (
            SELECT '' COLLATE "C", false
            UNION ALL
            SELECT scoped.entity_id, scoped.entity_id = keyed.entity_id
            FROM step,
                 LATERAL ({_WITH_KEY} s.key AND entity_id >= step.entity_id
                          AND NOT (in_both AND entity_id = step.entity_id) ORDER BY entity_id LIMIT 1) keyed,
                 LATERAL ({_WITH_KEY} t.scope AND entity_id >= keyed.entity_id ORDER BY entity_id LIMIT 1) scoped)
        SELECT entity_id FROM step WHERE in_both LIMIT {ENTITIES_A_KEY}) found"""


def entity_ids_by_keys(
    connection: Connection, space: str, keys: Collection[str], scopes: Collection[str] | None
) -> list[str]:
    """The lowest ids of each key; with scopes, of each key within each scope."""
    asked = {"space": space, "keys": list(keys), "scopes": list(scopes or ())}
    if scopes is None:
        return [entity_id for (entity_id,) in connection.execute(f"SELECT DISTINCT entity_id {_FIRST}", asked)]
    rows = connection.execute(_RARE_IN_SCOPE, asked).fetchall()
    found = {entity_id for _, _, entity_ids in rows for entity_id in entity_ids or ()}
    if common := [key for key, is_common, _ in rows if is_common]:
        found.update(entity_id for (entity_id,) in connection.execute(_BOTH, asked | {"keys": common}))
    return sorted(found)
