"""Takes the words that a person has asked to have forgotten out of the messages that an assistant is shown."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from retold.agents.recall.hits import Exchange, MessageHit, Recalled
from retold.agents.recall.terms import terms
from retold.projections.db.database import Connection
from retold.projections.search.hit_rows import Quoting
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


class _Forgotten:
    def __init__(self, connection: Connection, space: str, messages: Iterable[tuple[str, str]]) -> None:
        """Each message is a chat and an id."""
        self._space = space
        self._quotes: dict[str, list[str]] = defaultdict(list)
        self._echoes: dict[str, set[str]] = defaultdict(set)
        sources = list({ids.message_source(space, *message) for message in messages})
        rows = connection.execute(_QUOTES, {"space": space, "sources": sources}) if sources else ()
        for source, is_own, quote, gist in rows:
            if is_own:
                self._quotes[source] += quote, gist
            else:
                self._echoes[source].update(terms(gist))

    def _left_of(self, chat: str, message_id: str, text: str) -> str | None:
        source, left = ids.message_source(self._space, chat, message_id), text
        if source in self._echoes and not self._echoes[source].isdisjoint(terms(text)):
            return None
        for words in sorted(filter(None, self._quotes[source]), key=len, reverse=True):
            left = left.replace(words, "…")
        return left if left == text or terms(left) else None

    def message(self, hit: MessageHit | None) -> MessageHit | None:
        """None if nothing of it is left."""
        left = self._left_of(hit.chat, hit.id, hit.text) if hit else None
        return hit.model_copy(update={"text": left}) if hit and left is not None else None

    def quoting(self, hit: Quoting) -> Quoting:
        left = ((quote, self._left_of(quote.chat, quote.message_id, quote.text)) for quote in hit.quotes)
        return hit.model_copy(update={"quotes": tuple(q.model_copy(update={"text": text}) for q, text in left if text)})


def without_forgotten(connection: Connection, space: str, found: Recalled) -> Recalled:
    quotes = (*(q for hit in found.facts for q in hit.quotes), *(q for hit in found.items for q in hit.quotes))
    shown = [*((hit.chat, hit.id) for hit in found.messages), *((quote.chat, quote.message_id) for quote in quotes)]
    forgotten = _Forgotten(connection, space, shown)
    return Recalled(
        messages=list(filter(None, map(forgotten.message, found.messages))),
        facts=[forgotten.quoting(hit) for hit in found.facts],
        items=[forgotten.quoting(hit) for hit in found.items],
    )


def neighbours_without_forgotten(connection: Connection, space: str, found: Sequence[Exchange]) -> list[Exchange]:
    shown = ((hit.chat, hit.id) for one in found for hit in (one.before, one.after) if hit)
    cleared = _Forgotten(connection, space, shown).message
    return [Exchange(one.hit, cleared(one.before), cleared(one.after)) for one in found]
