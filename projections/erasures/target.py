"""Finds the one entity that an erasure names, with all that it goes by and those who share a name with it."""

from retold.agents.erasure.names import Namesake, Target, words_in
from retold.projections.claims.space_settings import settings_of
from retold.projections.db.database import Connection, column, scalar
from retold.projections.facts.claims import latest_state
from retold.projections.facts.entities import find
from retold.schemas import ids
from retold.schemas.claims import PERSON
from retold.schemas.errors import Ambiguous, NotFound
from retold.schemas.rows import FactRow
from retold.schemas.work.record import Record

_SAME = "lower(regexp_replace(trim({}), '\\s+', ' ', 'g'))"
# Also those that no view shows: all that mentioned them was deleted, their messages are unread, or they were erased.
_CALLED = f"""
    WITH known AS (
        SELECT entity_id, root_id, name, handles, status <> 'gone' AS shown,
               ARRAY(SELECT one FROM unnest(aliases) one WHERE kind <> '{PERSON}' OR one ~ '\\S\\s+\\S') AS aliases
        FROM entities WHERE space = %(space)s
        UNION ALL SELECT sender_id, coalesce(root_id, sender_id), sender ->> 'name', ARRAY[sender ->> 'handle'],
                         true, NULL
        FROM (SELECT DISTINCT sender_id, sender FROM messages WHERE space = %(space)s AND sender_id IS NOT NULL) m
        LEFT JOIN entities e ON (e.space, e.entity_id) = (%(space)s, m.sender_id)
        UNION ALL SELECT identity, identity, NULL, NULL, true, NULL FROM (
            SELECT space, identity FROM blocklist
            UNION SELECT space, identity FROM tombstones WHERE kind = 'about') erased
        WHERE space = %(space)s AND identity = ANY (%(ids)s)
          AND NOT EXISTS (SELECT FROM entities WHERE space = %(space)s AND entity_id = identity))
    SELECT root_id, coalesce(max(name) FILTER (WHERE entity_id = root_id), max(name), 'already erased'),
           bool_or(by_id), bool_or(by_name OR by_id AND name IS NULL), bool_or(shown)
    FROM known, LATERAL (
        SELECT entity_id = ANY (%(ids)s) AS by_id,
               {_SAME.format("%(name)s")} IN (
                   SELECT {_SAME.format("one")} FROM unnest(aliases || name) one
                   UNION ALL SELECT lower(at || ltrim(one, '@')) FROM unnest(handles) one, unnest('{{"",@}}'::text[]) at
               ) IS TRUE AS by_name) fit
    WHERE by_id OR by_name GROUP BY root_id ORDER BY root_id"""


def _called(connection: Connection, space: str, name: str) -> tuple[str, str]:
    """Its id and its name. A likeness will not do, since nothing can be undone."""
    asked = {"space": space, "name": name, "ids": [name, ids.entity_id(space, name)]}
    rows = connection.execute(_CALLED, asked).fetchall()
    # An id decides, unless it is a name too, as that of a sender who was given none.
    rows = [r for r in rows if r[2] and (not r[3] or r[0] == name)] or [r for r in rows if r[4]] or rows
    if len(rows) > 1:
        listed = "; ".join(f"{entity_id} {shown}" for entity_id, shown, *_ in rows[:10])
        raise Ambiguous(f"{name!r} fits several entities, so nothing was erased; give one's id: {listed}")
    if not rows:
        alike = "; ".join(f"{entity.entity_id} {entity.name}" for entity in find(connection, space, name))
        raise NotFound(
            f"nobody in the space {space!r} has the id, the handle or the exact name {name!r}; nothing was erased"
            + (f". With a similar name: {alike}" if alike else "")
        )
    return rows[0][0], rows[0][1]


_WHERE_KNOWN = """
    SELECT DISTINCT sender_id, chat, NULL FROM messages WHERE space = %(space)s AND sender_id = ANY (%(entities)s)
    UNION SELECT entity_id, c.chat, c.origin ->> 'speaker_id' FROM mentions m JOIN claims c USING (space, claim_id)
    WHERE space = %(space)s AND entity_id = ANY (%(entities)s) AND c.chat IS NOT NULL"""
_OTHERS = """
    SELECT entity_id, aliases, producer_id IS NOT NULL FROM entities WHERE space = %(space)s AND status <> 'gone'
    UNION ALL SELECT DISTINCT sender_id, ARRAY[sender ->> 'name'], true FROM messages
    WHERE space = %(space)s AND sender_id IS NOT NULL"""
_CONTACTS = """
    SELECT value FROM facts WHERE space = %(space)s AND predicate IN ('phone', 'email')
    AND length(value) BETWEEN 7 AND 199 GROUP BY value HAVING bool_and(entity_id = ANY (%(entities)s))"""


def target_called(connection: Connection, space: str, name: str) -> Target:
    root, shown = _called(connection, space, name)
    query = "SELECT entity_id, producer_id, aliases, handles, kind FROM entities WHERE space = %s AND root_id = %s"
    rows = connection.execute(query, (space, root)).fetchall()
    cluster = {root, *(row[0] for row in rows)}
    asked = {"space": space, "entities": sorted(cluster)}
    query = "SELECT DISTINCT sender FROM messages WHERE space = %s AND sender_id = ANY (%s)"
    headers = column(connection, query, space, sorted(cluster))
    producer_ids = {*(row[1] for row in rows), *(header["id"] for header in headers), name}
    producer_ids = {key for key in producer_ids if key and ids.entity_id(space, key) in cluster}
    query = """SELECT DISTINCT one FROM messages, jsonb_array_elements(mentions) one
               WHERE space = %s AND one ->> 'id' = ANY (%s)"""
    headers += column(connection, query, space, sorted(producer_ids))
    names = {*(alias for row in rows for alias in row[2]), *(header.get("name") for header in headers)}
    handles = {*(handle for row in rows for handle in row[3]), *(header.get("handle") for header in headers)}

    words = {word for own in filter(None, names) for word in words_in(own)}
    others: dict[str, tuple[set[str], bool]] = {}
    for entity_id, aliases, has_id in connection.execute(_OTHERS, asked):
        if entity_id not in cluster and (shared := {one for one in aliases if not words.isdisjoint(words_in(one))}):
            others.setdefault(entity_id, (set(), has_id))[0].update(shared)
    chats: dict[str, set[str]] = {entity_id: set() for entity_id in (*cluster, *others)}
    speakers = set()
    for entity_id, chat, speaker in connection.execute(_WHERE_KNOWN, {"space": space, "entities": list(chats)}):
        chats[entity_id].add(chat)
        if speaker and entity_id in cluster:
            speakers.add(speaker)
    return Target(
        entity_id=root,
        name=shown,
        identities=frozenset(cluster),
        names=frozenset(filter(None, names)),
        is_person=all(row[4] in (PERSON, "agent") for row in rows),
        producer_ids=frozenset(producer_ids),
        handles=frozenset(bare for handle in handles if handle and (bare := handle.lstrip("@"))),
        contacts=frozenset(value for (value,) in connection.execute(_CONTACTS, asked)),
        chats=frozenset(chat for entity_id in cluster for chat in chats[entity_id]),
        speakers=frozenset(speakers),
        namesakes={
            key: Namesake(key, frozenset(own), frozenset(chats[key]), has_id) for key, (own, has_id) in others.items()
        },
    )


def sent_by(connection: Connection, space: str, target: Target) -> set[str]:
    """The sources of what it wrote, and of what was forwarded under its id."""
    query = """SELECT source FROM messages WHERE space = %s
               AND (sender_id = ANY (%s) OR forwarded_from ->> 'id' = ANY (%s))"""
    return set(column(connection, query, space, list(target.identities), list(target.producer_ids)))


_REPLIES = """
    WITH RECURSIVE own AS (
        SELECT chat, message_id FROM messages
        WHERE space = %(space)s AND sender_id = ANY (%(entities)s)
          AND coalesce(sender ->> 'role', 'user') = 'user'
    ), theirs AS MATERIALIZED (
        SELECT source, chat, message_id, reply_to, coalesce(sender ->> 'role', 'user') AS role FROM messages
        WHERE space = %(space)s AND sender_id <> ALL (%(entities)s)
          AND chat IN (SELECT chat FROM own UNION SELECT 'user:' || unnest(%(ids)s::text[]))
    ), answered AS (
        SELECT chat, message_id FROM own
        UNION SELECT t.chat, t.message_id FROM answered a
        JOIN theirs t ON (t.chat, t.reply_to) = (a.chat, a.message_id) WHERE role = 'assistant')
    SELECT source FROM theirs JOIN answered USING (chat, message_id)
    UNION SELECT source FROM theirs
    WHERE role = 'assistant' AND chat NOT IN (SELECT chat FROM theirs WHERE role = 'user')"""


def replies_to(connection: Connection, space: str, target: Target) -> set[str]:
    """What assistants answered it, or wrote in a chat with no other user. That may repeat its words in any form."""
    asked = {"space": space, "entities": list(target.identities), "ids": list(target.producer_ids)}
    return {source for (source,) in connection.execute(_REPLIES, asked)}


def claimed_about(connection: Connection, space: str, target: Target) -> set[str]:
    """The sources of the claims that fusion ever put on it."""
    query = """SELECT c.source FROM mentions m JOIN claims c USING (space, claim_id)
               WHERE space = %s AND entity_id = ANY (%s)"""
    return set(column(connection, query, space, list(target.identities)))


_ENDED_WITH_IT = """
    SELECT DISTINCT f.fact_id FROM relations r, jsonb_array_elements(members) one, facts f
    WHERE r.space = %(space)s AND relation_type = %(type)s AND r.status = 'accepted'
      AND EXISTS (SELECT FROM jsonb_array_elements(members) own WHERE own ->> 'entity_id' = ANY (%(entities)s))
      AND (f.space, f.entity_id, f.predicate) = (r.space, one ->> 'entity_id', %(predicate)s)
      AND lower(f.value) = lower(%(value)s) AND f.status = 'accepted' AND f.entity_id <> ALL (%(entities)s)
      AND f.valid_until IN (SELECT (any_one ->> 'valid_until')::timestamptz FROM jsonb_array_elements(members) any_one)
"""


def ended_with(connection: Connection, space: str, target: Target) -> dict[tuple[str, str], FactRow]:
    """Others' facts that ended when a relation with it did, by the relation's type and each identity of theirs."""
    found, asked = dict[tuple[str, str], FactRow](), {"space": space, "entities": list(target.identities)}
    identities = "SELECT entity_id FROM entities WHERE space = %s AND root_id = %s"
    for predicate, definition in settings_of(connection, [space])[space].ontology.predicates.items():
        for kind, value in definition.ends_with.items():
            rows = connection.execute(_ENDED_WITH_IT, asked | {"type": kind, "predicate": predicate, "value": value})
            for fact in latest_state(connection, space).facts_by_id([fact_id for (fact_id,) in rows]):
                found |= {(kind, key): fact for key in column(connection, identities, space, fact.entity_id)}
    return found


def chats_left(connection: Connection, space: str, erased: set[str]) -> list[str]:
    """Those that keep a message when these sources have gone."""
    query = """SELECT DISTINCT chat FROM messages m WHERE space = %s AND NOT EXISTS (
               SELECT FROM unnest(%b::text[]) erased (source) WHERE erased.source = m.source) ORDER BY 1"""
    return column(connection, query, space, list(erased))


def is_current(connection: Connection, space: str, record: Record) -> bool:
    """Whether it has no later version."""
    query = f"SELECT version <= %s FROM {record.TABLE} WHERE space = %s AND {record.KEY} = %s"
    return bool(scalar(connection, query, record.version, space, record.id))
