"""Takes the words that a person has asked to have forgotten out of the messages that an assistant is shown."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from retold.agents.recall.hits import Exchange, MessageHit
from retold.agents.recall.terms import terms
from retold.projections.db.database import Connection
from retold.schemas import ids

# An assistant tends to repeat what it has just been told, so its reply is checked against the message before.
_QUOTES = """
    SELECT s.source, said.is_own, c.item ->> 'quote', coalesce(c.item ->> 'value', c.item ->> 'quote')
    FROM unnest(%(sources)s::text[]) AS s (source),
         LATERAL (SELECT * FROM messages WHERE space = %(space)s AND source = s.source OFFSET 0) m,
         LATERAL (SELECT m.source, true UNION ALL (
                      SELECT source, false FROM messages WHERE m.sender ->> 'role' = 'assistant'
                      AND space = m.space AND chat = m.chat AND (sent_at, seq) < (m.sent_at, m.seq)
                      ORDER BY sent_at DESC, seq DESC LIMIT 2)) said (source, is_own),
         LATERAL (SELECT * FROM claims WHERE space = m.space AND source = said.source OFFSET 0) c
    WHERE c.item ->> 'quote' IS NOT NULL AND (
        EXISTS (SELECT FROM claims v WHERE v.space = c.space AND v.source = c.source AND v.type = 'rejection'
                AND v.item ->> 'forgets' = c.claim_id OFFSET 0)
        OR c.type = 'item' AND (
            SELECT ended = 'withdrawn' FROM item_states WHERE space = c.space AND NOT retracted
            AND item_id = (SELECT target_id FROM placements WHERE space = c.space AND claim_id = c.claim_id AND live)
            ORDER BY number DESC LIMIT 1))"""


class Forgotten:
    def __init__(self, connection: Connection, space: str, hits: Iterable[MessageHit | None]) -> None:
        self._space = space
        self._quotes: dict[str, list[str]] = defaultdict(list)
        self._echoes: dict[str, set[str]] = defaultdict(set)
        sources = list({ids.message_source(space, hit.chat, hit.id) for hit in hits if hit})
        rows = connection.execute(_QUOTES, {"space": space, "sources": sources}) if sources else ()
        for source, is_own, quote, gist in rows:
            if is_own:
                self._quotes[source].append(quote)
            else:
                self._echoes[source].update(terms(gist))

    def cleared(self, hit: MessageHit | None) -> MessageHit | None:
        """None if nothing of it is left."""
        if hit is None:
            return None
        source, text = ids.message_source(self._space, hit.chat, hit.id), hit.text
        if source in self._echoes and not self._echoes[source].isdisjoint(terms(text)):
            return None
        for quote in sorted(self._quotes[source], key=len, reverse=True):
            text = text.replace(quote, "…")
        return hit if text == hit.text else hit.model_copy(update={"text": text}) if terms(text) else None


def hits_without_forgotten(connection: Connection, space: str, hits: Sequence[MessageHit]) -> list[MessageHit]:
    return list(filter(None, map(Forgotten(connection, space, hits).cleared, hits)))


def exchanges_without_forgotten(connection: Connection, space: str, found: Sequence[Exchange]) -> list[Exchange]:
    cleared = Forgotten(connection, space, (hit for one in found for hit in (one.hit, one.before, one.after))).cleared
    return [Exchange(hit, cleared(one.before), cleared(one.after)) for one in found if (hit := cleared(one.hit))]
