"""The entities and chats that consolidation has yet to look at."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from retold.projections.db.database import Connection, arrays, column, scalar
from retold.projections.summaries.queries import ENOUGH_CHANGES
from retold.schemas.events.work import SummaryKind

_EVER = datetime.fromisoformat("0001-01-02T00:00Z")

_MARK = """INSERT INTO due AS d (space, kind, subject, since) {} ORDER BY 1, 2, 3 ON CONFLICT (space, kind, subject)
           DO UPDATE SET since = least(d.since, excluded.since), noted_at = excluded.noted_at,
                         not_before = CASE WHEN d.kind = 'chat' AND excluded.since > now() - interval '1 hour'
                                           THEN d.not_before ELSE least(d.not_before, now()) END"""


class Due(NamedTuple):
    space: str
    kind: SummaryKind
    subject: str
    since: datetime
    noted_at: datetime


def mark_changed(
    connection: Connection, sources: Collection[tuple[str, str]], entities: Collection[tuple[str, str]]
) -> None:
    """Marks the chats of these messages, and these entities. Each comes after its space."""
    found = """SELECT m.space, 'chat', m.chat, min(m.sent_at) FROM unnest(%b::text[], %b::text[]) AS s (space, source),
                   LATERAL (SELECT * FROM messages WHERE space = s.space AND source = s.source OFFSET 0) m
               WHERE m.sent_at IS NOT NULL GROUP BY m.space, m.chat
               UNION ALL SELECT space, 'entity', id, now() FROM unnest(%b::text[], %b::text[]) AS s (space, id)"""
    columns = [[pair[side] for pair in pairs] for pairs in (sources, entities) for side in (0, 1)]
    connection.execute(_MARK.format(found), columns)


def mark_space_due(connection: Connection, space: str) -> None:
    """After an erasure: forgets what is gone, and has the summaries that went with it written again."""
    connection.execute("DELETE FROM due WHERE space = %s", (space,))
    found = """SELECT DISTINCT space, 'chat', chat, %(ever)s FROM chat_senders WHERE space = %(space)s
               UNION SELECT space, 'entity', entity_id, now() FROM facts WHERE space = %(space)s"""
    connection.execute(_MARK.format(found), {"space": space, "ever": _EVER})


def mark_all_due(connection: Connection) -> None:
    found = """SELECT space, 'chat', chat, min(first_sent_at) FROM chat_senders GROUP BY space, chat
               UNION ALL SELECT space, 'entity', entity_id, now() FROM (
                   SELECT space, entity_id FROM facts UNION SELECT space, entity_id FROM item_states
                   UNION SELECT space, entity_id FROM memberships) known"""
    connection.execute(_MARK.format(found))


def mark_again(connection: Connection, space: str, kind: str, subjects: Sequence[str]) -> None:
    connection.execute(_MARK.format("SELECT %s, %s, unnest(%s::text[]), %s"), (space, kind, subjects, _EVER))


def count(connection: Connection) -> int:
    return int(scalar(connection, "SELECT count(*) FROM due WHERE not_before <= now()"))


def take(connection: Connection, limit: int, seconds: float, noted_by: datetime | None, quiet: float) -> list[Due]:
    """Puts them off for so many seconds, so that no other worker starts on them. That is all the lease there is."""
    query = """
        UPDATE due SET not_before = now() + %s * interval '1 second' WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM due d WHERE not_before <= now()
            AND noted_at <= coalesce(%s, now() - %s * interval '1 second')
            AND NOT EXISTS (SELECT FROM erasures e WHERE e.space = d.space AND completed_at IS NULL)
            ORDER BY not_before LIMIT %s FOR UPDATE SKIP LOCKED))
        RETURNING space, kind, subject, since, noted_at"""
    return [Due(*row) for row in connection.execute(query, (seconds, noted_by, quiet, limit))]


def too_little_known(connection: Connection, entities: Sequence[Due]) -> set[Due]:
    """Those with too little for a summary and nothing to find a duplicate by: most of an address book, in one query."""
    query = f"""
        SELECT n - 1 FROM unnest(%b::text[], %b::text[]) WITH ORDINALITY AS s (space, id, n), LATERAL (
            SELECT count(*) AS size, bool_or(predicate IN ('phone', 'email', 'birthday')) AS identifying FROM (
                SELECT predicate FROM facts WHERE space = s.space AND entity_id = s.id
                UNION ALL SELECT '' FROM memberships WHERE space = s.space AND entity_id = s.id
                UNION ALL SELECT '' FROM item_states WHERE space = s.space AND entity_id = s.id
                LIMIT {ENOUGH_CHANGES}) some_rows) known
        WHERE size < {ENOUGH_CHANGES} AND identifying IS NOT TRUE
          AND (SELECT count(*) FROM entities WHERE space = s.space AND root_id = s.id) = 1
          AND NOT EXISTS (SELECT FROM summaries
                          WHERE space = s.space AND kind = 'entity' AND subject = s.id OFFSET 0)"""
    asked = arrays((due.space, due.subject) for due in entities)
    return {entities[n] for n in column(connection, query, *asked)} if entities else set()


def put_off(connection: Connection, again: Mapping[Due, datetime | None]) -> None:
    """Forgets those that are done with, unless they were marked again meanwhile."""
    these = """unnest(%b::text[], %b::text[], %b::text[], %b::timestamptz[], %b::timestamptz[])
               AS s (space, kind, subject, noted_at, at)"""
    same = "(d.space, d.kind, d.subject) = (s.space, s.kind, s.subject)"
    asked = arrays((*due[:3], due.noted_at, at) for due, at in again.items())
    done = "d.noted_at = s.noted_at AND at IS NULL"
    connection.execute(f"DELETE FROM due d USING {these} WHERE {same} AND {done}", asked)
    later = "CASE WHEN d.noted_at = s.noted_at THEN at ELSE now() END"
    connection.execute(f"UPDATE due d SET not_before = {later} FROM {these} WHERE {same}", asked)


def erased_since(connection: Connection, spaces: list[str], since: datetime) -> list[str]:
    query = """SELECT DISTINCT space FROM erasures
               WHERE space = ANY (%s) AND target <> 'record' AND (completed_at IS NULL OR completed_at >= %s)"""
    return column(connection, query, spaces, since)


def written_summaries(connection: Connection, spaces: list[str], summary_ids: list[str]) -> list[str]:
    query = "SELECT summary_id FROM summaries WHERE space = ANY (%s) AND summary_id = ANY (%s)"
    return column(connection, query, spaces, summary_ids)


def is_unresolved(connection: Connection, space: str, review_id: str) -> bool:
    query = "SELECT true FROM reviews WHERE space = %s AND review_id = %s AND status <> 'resolved'"
    return bool(scalar(connection, query, space, review_id))
