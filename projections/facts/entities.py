"""Finds entities by what a person would type: a name, a handle or an id."""

from collections.abc import Collection

from retold.agents import names
from retold.agents.fusion import keys
from retold.agents.memory import KnownEntity
from retold.agents.names import Likeness
from retold.agents.values import value_key
from retold.projections.db.database import Connection, column
from retold.schemas import ids
from retold.schemas.claims import PERSON
from retold.schemas.errors import Ambiguous, NotFound

_LOOKED_AT = 200  # for each key
_LISTED = 10


def keys_for(name: str) -> list[str]:
    """The keys under which the entities that may go by a name are indexed."""
    return [
        *{keys.handle_key(name), keys.exact_key(name, ""), *keys.selective_keys(name, PERSON), *keys.word_keys(name)}
    ]


def find(connection: Connection, space: str, name: str, limit: int = _LISTED) -> list[KnownEntity]:
    """The entities that fit best: by id or handle, else by exact name, else by likeness."""
    identities = [name, ids.entity_id(space, name)]
    rows = connection.execute(
        f"""SELECT root.entity_id, root.name, root.kind, root.status, e.entity_id, e.aliases || e.name, e.handles
            FROM (SELECT unnest(%(ids)s::text[]) COLLATE "C" AS entity_id
                  UNION SELECT entity_id FROM unnest(%(keys)s::text[]) AS s (key), LATERAL (
                      SELECT entity_id FROM entity_keys WHERE space = %(space)s AND key = s.key LIMIT {_LOOKED_AT}) k
                  UNION SELECT entity_id FROM entities WHERE %(placeholder)s AND space = %(space)s AND name = %(name)s
                 ) found,
                 LATERAL (SELECT * FROM entities WHERE space = %(space)s AND entity_id = found.entity_id OFFSET 0) e,
                 LATERAL (SELECT * FROM entities WHERE space = %(space)s AND entity_id = e.root_id OFFSET 0) root
            WHERE root.status <> 'gone' ORDER BY root.name, root.entity_id""",
        {"space": space, "ids": identities, "keys": keys_for(name), "name": name, "placeholder": name.endswith(")")},
    )
    ranked: dict[str, tuple[int, KnownEntity]] = {}
    for root_id, shown, kind, status, own_id, aliases, handles in rows:
        by_handle = keys.handle_key(name) in map(keys.handle_key, handles)
        rank = 9 if own_id in identities or (by_handle and name.startswith("@")) else _rank(name, shown, aliases, kind)
        if (rank := max(rank, 4 * by_handle)) > ranked.get(root_id, (0,))[0]:
            entity = KnownEntity(
                entity_id=root_id, name=shown, kind=kind, status=status, aliases=tuple(sorted({*aliases}))
            )
            ranked[root_id] = rank, entity
    best = max((rank for rank, _ in ranked.values()), default=0)
    return [entity for rank, entity in ranked.values() if rank == best][:limit]


def _rank(name: str, shown: str, aliases: list[str], kind: str) -> int:
    if value_key(name) == value_key(shown):
        return 6
    if kind != PERSON:
        return 4 * (names.thing_key(name) in map(names.thing_key, aliases))
    # That one Anna was once called just Anna doesn't make the name hers alone.
    likeness = max(names.likeness(name, alias) for alias in aliases)
    if likeness is Likeness.SAME and names.word_count(name) > 1:
        return 5
    return {Likeness.NONE: 0, Likeness.NICKNAME: 1}.get(likeness, 4)


def the_one(connection: Connection, space: str, name: str) -> KnownEntity:
    found = find(connection, space, name)
    if not found:
        raise NotFound(f"nobody is called {name!r} in the space {space!r}; see list_entities or the view entities")
    if len(found) > 1:
        listed = "; ".join(f"{entity.entity_id} {entity.name} ({entity.status} {entity.kind})" for entity in found)
        raise Ambiguous(f"{name!r} fits several entities; give one's id: {listed}")
    return found[0]


def identities_of(connection: Connection, space: str, entity_id: str) -> list[str]:
    """The ids of an entity and of all that are merged with it."""
    query = """SELECT entity_id FROM entities WHERE space = %s
               AND root_id = (SELECT root_id FROM entities WHERE space = %s AND entity_id = %s)"""
    return column(connection, query, space, space, entity_id)


def exactly(connection: Connection, space: str, name: str) -> str:
    """The id of the person whose chats are to be read. A likeness will not do: it could be a stranger's.

    `name` is a sender's id, also before their messages are read, an entity's id, or a unique whole name or @handle.
    """
    known = """SELECT id FROM unnest(%s::text[]) WITH ORDINALITY AS given (id, place)
               WHERE EXISTS (SELECT FROM messages WHERE space = %s AND sender_id = id OFFSET 0)
                  OR EXISTS (SELECT FROM entities WHERE space = %s AND entity_id = id AND status <> 'gone' OFFSET 0)
               ORDER BY place LIMIT 1"""
    named = """SELECT DISTINCT root.entity_id FROM unnest(%s::text[]) AS s (key),
                   LATERAL (SELECT * FROM entity_keys WHERE space = %s AND key = s.key OFFSET 0) k,
                   LATERAL (SELECT * FROM entities WHERE space = k.space AND entity_id = k.entity_id OFFSET 0) e,
                   LATERAL (SELECT * FROM entities WHERE space = k.space AND entity_id = e.root_id OFFSET 0) root
               WHERE root.status <> 'gone' AND (root.name = %s
                   OR lower(%s) IN (SELECT '@' || lower(ltrim(handle, '@')) FROM unnest(e.handles) handle)) LIMIT 2"""
    wanted = [keys.handle_key(name), keys.exact_key(name, PERSON), keys.exact_key(name, "")]
    found = column(connection, known, [ids.entity_id(space, name), name], space, space)
    if len(found := found or column(connection, named, wanted, space, name, name)) != 1:
        raise NotFound(
            f"{name!r} is not the id, or the unique whole name or @handle, of anyone in the space {space!r};"
            " give one of those, or read the whole space with all_chats (--all-chats)"
        )
    return str(found[0])


def names_of(connection: Connection, space: str, entity_ids: Collection[str]) -> dict[str, str]:
    query = "SELECT entity_id, name FROM entities WHERE space = %s AND entity_id = ANY (%s)"
    return dict[str, str](connection.execute(query, (space, list(entity_ids))).fetchall() if entity_ids else ())
