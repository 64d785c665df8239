"""What became of one message."""

from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from retold.projections.claims.space_settings import settings_of
from retold.projections.db.database import Connection, arrays, scalar
from retold.schemas import ids
from retold.schemas.base import Frozen
from retold.schemas.errors import NotFound


class Finding(Frozen):
    """A fact, a relation or an item that the message is evidence for.

    `topic` is its predicate, or the relation's type. An item's `value` is its text.
    """

    id: str
    type: Literal["fact", "relation", "item"]
    topic: str
    entity_id: str | None = None
    entity_name: str | None = None
    value: str | None = None
    quote: str | None = None


class MessageReceipt(Frozen):
    """`none` means that it gave no fact, whatever its `items`. What is unclear in it waits in the reviews named."""

    chat: str
    id: str
    status: Literal["pending", "facts", "none", "failed", "deleted"]
    facts: tuple[Finding, ...] = ()
    items: tuple[Finding, ...] = ()
    review_ids: tuple[str, ...] = ()
    reason: str | None = None
    warnings: tuple[str, ...] = Field(default=(), description="From `add_message`: what was assumed in reading it")


_CLAIMS = """(SELECT * FROM claims WHERE space = %(space)s AND source = %(source)s OFFSET 0) c"""
_FINDINGS = f"""
    SELECT DISTINCT ON (p.target_id) json_build_object(
        'id', p.target_id, 'type', CASE WHEN f.fact_id IS NULL THEN 'relation' ELSE 'fact' END,
        'topic', coalesce(f.predicate, r.relation_type), 'entity_id', f.entity_id,
        'value', CASE WHEN %(as_said)s THEN c.item ->> 'value' ELSE f.value END,
        'entity_name', (SELECT name FROM entities WHERE space = c.space AND entity_id = f.entity_id),
        'quote', c.item ->> 'quote')
    FROM {_CLAIMS}
    JOIN LATERAL (SELECT * FROM placements WHERE space = c.space AND claim_id = c.claim_id OFFSET 0) p ON p.live
    LEFT JOIN LATERAL (SELECT * FROM facts WHERE space = c.space AND fact_id = p.target_id OFFSET 0) f ON true
    LEFT JOIN LATERAL (SELECT * FROM relations WHERE space = c.space AND relation_id = p.target_id OFFSET 0) r ON true
    WHERE coalesce(f.status, r.status) <> 'retracted' ORDER BY p.target_id, c.claim_id"""
_ITEMS = f"""
    SELECT DISTINCT ON (i.item_id) json_build_object(
        'id', i.item_id, 'type', 'item', 'topic', i.predicate, 'entity_id', i.entity_id,
        'value', CASE WHEN %(as_said)s THEN c.item ->> 'text' ELSE i.text END,
        'entity_name', (SELECT name FROM entities WHERE space = c.space AND entity_id = i.entity_id),
        'quote', c.item ->> 'quote')
    FROM {_CLAIMS},
         LATERAL (SELECT * FROM placements WHERE space = c.space AND claim_id = c.claim_id AND live OFFSET 0) p,
         LATERAL (SELECT * FROM item_states WHERE space = c.space AND item_id = p.target_id OFFSET 0) i
    WHERE c.type = 'item' AND NOT i.retracted ORDER BY i.item_id, i.number DESC"""
_REVIEWS = f"""SELECT r.review_id FROM {_CLAIMS} JOIN reviews r USING (space, claim_id)
               WHERE r.space = %(space)s AND r.status = 'open' ORDER BY 1"""
_READING = """
    SELECT m.deleted_at IS NOT NULL, r.failed, r.seq <= (SELECT through_seq FROM fused WHERE space = m.space)
    FROM messages m LEFT JOIN LATERAL (
        SELECT * FROM readings WHERE space = m.space AND source = m.source AND revision = m.revision
           AND (run = ANY (%(chain)s) OR m.cleared IS NOT NULL)
           AND NOT EXISTS (SELECT FROM queue WHERE space = m.space AND source = m.source AND run = '')
        ORDER BY array_position(%(chain)s::text[], run) LIMIT 1) r ON true
    WHERE m.space = %(space)s AND m.source = %(source)s"""


def receipt(connection: Connection, space: str, chat: str, message_id: str, *, as_said: bool = False) -> MessageReceipt:
    """With `as_said`, a value is the message's own, and not what all the evidence has made of it."""
    source = ids.message_source(space, chat, message_id)
    asked = {
        "space": space,
        "source": source,
        "as_said": as_said,
        "chain": list(settings_of(connection, [space])[space].chain),
    }
    pending = MessageReceipt(chat=chat, id=message_id, status="pending")
    row = connection.execute(_READING, asked).fetchone()
    deleted, failed, fused = row or (False, True, False)
    if deleted:
        return pending.model_copy(update={"status": "deleted"})
    if failed:
        letter = """SELECT reason FROM dead_letters WHERE space = %s AND %s = ANY (identities)
                    ORDER BY recorded_at DESC LIMIT 1"""
        if reason := scalar(connection, letter, space, source):
            return pending.model_copy(update={"status": "failed", "reason": reason})
        if row is None:
            raise NotFound(f"the space {space!r} has no message {message_id!r} in the chat {chat!r}")
    if failed or not fused:
        return pending
    facts, items = (
        tuple(Finding.model_validate(body) for (body,) in connection.execute(query, asked))
        for query in (_FINDINGS, _ITEMS)
    )
    reviews = tuple(review_id for (review_id,) in connection.execute(_REVIEWS, asked))
    found = {"facts": facts, "items": items, "review_ids": reviews}
    return pending.model_copy(update={"status": "facts" if facts else "none", **found})


def any_queued(connection: Connection, messages: Sequence[tuple[str, str]]) -> bool:
    """Whether any of these messages, each a space and a source, waits for the live run."""
    query = """SELECT FROM unnest(%b::text[], %b::text[]) AS s (space, source), LATERAL (
               SELECT FROM queue WHERE space = s.space AND source = s.source AND run = '' OFFSET 0) q LIMIT 1"""
    return connection.execute(query, arrays(messages)).rowcount > 0
