"""The entities and chats to look at. Noting them lets the offset move on, however slow the writing is."""

from collections.abc import Sequence
from datetime import datetime

from retold.projections.database import Connection
from retold.schemas.events.decisions import DecisionMade
from retold.schemas.events.messages import MessageEvent
from retold.schemas.topics import Topic
from retold.streams.log import Record
from retold.streams.stage import Stage, events_in
from retold.streams.store import Commit

_NOTE = """INSERT INTO due AS d (space, kind, subject, since) {} ORDER BY 1, 2, 3 ON CONFLICT (space, kind, subject)
           DO UPDATE SET since = least(d.since, excluded.since), noted_at = excluded.noted_at,
                         not_before = CASE WHEN d.kind = 'chat' AND excluded.since > now() - interval '1 hour'
                                           THEN d.not_before ELSE least(d.not_before, now()) END"""


def _note(commit: Commit, records: Sequence[Record]) -> None:
    sources: set[tuple[str, str]] = set()
    entities: set[tuple[str, str]] = set()
    for event in events_in(records, "consolidation", commit):
        if isinstance(event.data, MessageEvent):
            sources.add((event.space, event.data.source))
        elif isinstance(event.data, DecisionMade):
            rows = event.data.rows
            seated = (member.entity_id for row in rows.relations if not row.fact_id for member in row.members)
            entities.update((event.space, each) for each in (*(row.entity_id for row in rows.facts), *seated))
    commit.lock(space for space, _ in sources)  # a chat's name must not be noted after its erasure
    found = """SELECT m.space, 'chat', m.chat, min(m.sent_at) FROM unnest(%b::text[], %b::text[]) AS s (space, source),
                   LATERAL (SELECT * FROM messages WHERE space = s.space AND source = s.source OFFSET 0) m
               WHERE m.sent_at IS NOT NULL GROUP BY m.space, m.chat
               UNION ALL SELECT space, 'entity', id, now() FROM unnest(%b::text[], %b::text[]) AS s (space, id)"""
    columns = [[pair[side] for pair in pairs] for pairs in (sources, entities) for side in (0, 1)]
    commit.connection.execute(_NOTE.format(found), columns)


CONSOLIDATION = Stage("consolidation", (Topic.MESSAGES, Topic.DECISIONS), _note)


def note_space(connection: Connection, space: str) -> None:
    """After an erasure: forgets what is gone, and has the summaries that went with it written again."""
    connection.execute("DELETE FROM due WHERE space = %s", (space,))
    found = """SELECT DISTINCT space, 'chat', chat, %(ever)s FROM chat_senders WHERE space = %(space)s
               UNION SELECT space, 'entity', entity_id, now() FROM facts WHERE space = %(space)s"""
    connection.execute(_NOTE.format(found), {"space": space, "ever": datetime.fromisoformat("0001-01-02T00:00Z")})
