"""What a summary would be written from, and the summaries that stand."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from retold.agents import names
from retold.agents.fusion import keys
from retold.agents.fusion.namesakes import MAX_SHARING
from retold.agents.memory import Profile, Quote
from retold.projections.db.database import Connection, scalar
from retold.projections.facts.profiles import ProfileOptions, profiles
from retold.projections.messages.rows import HEADER, quote_of
from retold.schemas.base import Frozen
from retold.schemas.claims import PERSON
from retold.schemas.events.work import SummarySource

SILENCE = timedelta(hours=3)
"""A stretch of a chat is finished after this long with no message, or at `MAX_STRETCH` messages."""
MIN_STRETCH, MAX_STRETCH = 6, 200  # views/summaries.sql relies on MAX_STRETCH and SILENCE too
ENOUGH_CHANGES = 3

_OF_AN_ENTITY = ProfileOptions(facts=20, history=10, relations=15, items=3, quotes=False)


class Summary(Frozen):
    text: str
    method: str
    chat: str | None = None
    last_sent_at: datetime | None = None


@dataclass(frozen=True)
class Material:
    sources: tuple[SummarySource, ...]
    about: Profile | tuple[Quote, ...]
    kept: tuple[Quote, ...] = ()  # of a stretch: its words that items stand on, best first


def entity_material(connection: Connection, space: str, entity_id: str) -> Material | None:
    """None unless enough has changed since its summary, or that has fallen."""
    profile = profiles(connection, space, [entity_id], _OF_AN_ENTITY).get(entity_id)
    if profile is None or profile.entity_id != entity_id:
        return None
    rows = connection.execute(
        # The marks are checked in views/summaries.sql.
        """SELECT 'fact', fact_id, md5(concat_ws('|', entity_id, value, extract(epoch FROM valid_until))), false
           FROM facts WHERE space = %(space)s AND fact_id = ANY (%(facts)s)
           UNION ALL SELECT 'relation', relation_id, md5(members::text), fact_id IS NOT NULL
           FROM relations WHERE space = %(space)s AND relation_id = ANY (%(relations)s)
           UNION ALL SELECT 'item', item_id,
                            md5(concat_ws('|', entity_id, text, status, extract(epoch FROM date))), false
           FROM item_states
           WHERE space = %(space)s AND item_id = ANY (%(items)s) AND valid_until IS NULL AND NOT retracted
           UNION ALL SELECT 'entity', entity_id, '', true FROM entities
           WHERE space = %(space)s AND root_id = ANY (%(entities)s) ORDER BY 1, 2""",
        {
            "space": space,
            "facts": [fact.fact_id for fact in (*profile.facts, *profile.history, *profile.announced)],
            "relations": [relation.relation_id for relation in profile.relations],
            "items": [item.item_id for item in profile.items],
            "entities": [
                entity_id,
                *(member.entity_id for relation in profile.relations for member in relation.members),
            ],
        },
    ).fetchall()
    telling = {row_id for _, row_id, _, derived in rows if not derived}
    of_it = "WHERE space = %s AND kind = 'entity' AND"
    listed = scalar(connection, f"SELECT sources FROM retold.summaries {of_it} entity_id = %s", space, entity_id)
    fallen = listed is None and scalar(connection, f"SELECT true FROM summaries {of_it} subject = %s", space, entity_id)
    if len(telling - {source["id"] for source in listed or ()}) < (1 if fallen else ENOUGH_CHANGES):
        return None
    return Material(tuple(SummarySource(type=kind, id=row_id, mark=mark) for kind, row_id, mark, _ in rows), profile)


_STRETCHES = f"""
    WITH recent AS (
        SELECT source, revision, sent_at, seq, sent_at - lag(sent_at) OVER (ORDER BY sent_at,
            seq) > %(silence)s AS opens
        FROM messages WHERE space = %(space)s AND chat = %(chat)s AND deleted_at IS NULL
        AND cleared IS DISTINCT FROM 'expired' AND sent_at >= coalesce(
            (SELECT max(first_at) FROM summaries
             WHERE space = %(space)s AND kind = 'chat' AND subject = %(chat)s AND first_at < %(since)s), '-infinity')
    ), sittings AS (
        SELECT *, count(*) FILTER (WHERE opens) OVER (ORDER BY sent_at, seq) AS sitting FROM recent
    ), parts AS (
        SELECT *, (row_number() OVER (PARTITION BY sitting ORDER BY sent_at, seq) - 1) / {MAX_STRETCH} AS part
            FROM sittings
    ), stretches AS (
        SELECT jsonb_agg(jsonb_build_object('type', 'message', 'id', source, 'mark', revision::text)
                         ORDER BY sent_at, seq) AS sources,
               min(sent_at) AS first_at, max(sent_at) AS last_at, count(*) AS size
        FROM parts GROUP BY sitting, part
    )
    SELECT sources, CASE WHEN size < {MAX_STRETCH} AND last_at + %(silence)s > now() THEN last_at + %(silence)s END
    FROM stretches t WHERE NOT EXISTS (
        SELECT FROM retold.summaries s WHERE s.space = %(space)s AND s.kind = 'chat' AND s.chat = %(chat)s
        AND s.first_sent_at = t.first_at AND s.sources = t.sources OFFSET 0)
    AND (size >= {MIN_STRETCH} OR EXISTS (
        SELECT FROM summaries WHERE space = %(space)s AND kind = 'chat' AND subject = %(chat)s
        AND first_at BETWEEN t.first_at - {MAX_STRETCH} * %(silence)s AND t.last_at
        AND last_at >= t.first_at OFFSET 0))
    ORDER BY first_at"""

_KEPT = f"""
    SELECT c.item ->> 'quote', {HEADER} FROM unnest(%b::text[]) AS s (source),
        LATERAL (SELECT * FROM messages WHERE space = %s AND source = s.source OFFSET 0) m,
        LATERAL (SELECT * FROM claims WHERE space = m.space AND source = m.source AND type = 'item' OFFSET 0) c,
        LATERAL (SELECT * FROM placements WHERE space = c.space AND claim_id = c.claim_id AND live OFFSET 0) p,
        LATERAL (SELECT * FROM item_states WHERE space = c.space AND item_id = p.target_id
                 AND valid_until IS NULL AND NOT retracted OFFSET 0) i
    WHERE c.item ->> 'quote' IS NOT NULL
    ORDER BY i.predicate IN ('commitment', 'decision') DESC, i.date IS NULL, i.confidence DESC, m.seq, c.claim_id"""


def stretches(connection: Connection, space: str, chat: str, since: datetime) -> Iterator[Material | datetime]:
    """Each finished stretch that has no standing summary; and for one that is still going on, when it may end."""
    found = connection.execute(_STRETCHES, {"space": space, "chat": chat, "since": since, "silence": SILENCE})
    for sources, ends_at in found.fetchall():
        if ends_at:
            yield ends_at
            continue
        rows = connection.execute(
            f"""SELECT m.text, {HEADER} FROM unnest(%b::text[]) AS s (source),
               LATERAL (SELECT * FROM messages WHERE space = %s AND source = s.source OFFSET 0) m
                   ORDER BY sent_at, seq""",
            ([source["id"] for source in sources], space),
        )
        messages = tuple(quote_of(*row) for row in rows)
        rows = connection.execute(_KEPT, ([source["id"] for source in sources], space))
        yield Material(
            tuple(map(SummarySource.model_validate, sources)), messages, tuple(quote_of(*row) for row in rows)
        )


def lookalikes(connection: Connection, space: str, entity_id: str) -> list[str]:
    """People with its phone or email, or with its birthday and a name that is alike. What many share is no sign."""
    query = """
        SELECT DISTINCT other.entity_id, mine.predicate, mine.value, me.name, them.name,
                        them.entity_id = ANY (me.distinct_from)
        FROM facts mine, LATERAL (
                 SELECT entity_id FROM facts WHERE space = mine.space AND predicate = mine.predicate
                     AND value = mine.value
                 AND predicate IN ('phone', 'email', 'birthday') AND length(value) < 200 AND status = 'accepted'
                 AND valid_until IS NULL AND entity_id <> mine.entity_id LIMIT 20) other,
             LATERAL (SELECT * FROM entities WHERE space = mine.space AND entity_id = mine.entity_id OFFSET 0) me,
             LATERAL (SELECT * FROM entities WHERE space = mine.space AND entity_id = other.entity_id OFFSET 0) them
        WHERE mine.space = %s AND mine.entity_id = %s AND mine.predicate IN ('phone', 'email', 'birthday')
          AND mine.status = 'accepted' AND mine.valid_until IS NULL AND me.kind = them.kind"""
    sharing: dict[tuple[str, str], dict[str, bool]] = defaultdict(dict)
    for other, predicate, value, mine, theirs, apart in connection.execute(query, (space, entity_id)).fetchall():
        if predicate != "birthday" or (names.likeness(mine, theirs) and not _common(connection, space, mine, theirs)):
            sharing[predicate, value][other] = apart
    few = (others for others in sharing.values() if len(others) < MAX_SHARING)  # or it is an office's number
    return sorted({other for others in few for other, apart in others.items() if not apart})


def _common(connection: Connection, space: str, *people: str) -> bool:
    """Whether one of these names is shared by too many to be a sign of anything."""
    query = """SELECT true FROM unnest(%s::text[]) AS s (key),
                   LATERAL (SELECT FROM entity_keys WHERE space = %s AND key = s.key OFFSET %s LIMIT 1) one_more"""
    return bool(scalar(connection, query, [keys.exact_key(name, PERSON) for name in people], space, MAX_SHARING))


def summaries_for(connection: Connection, space: str, entity_id: str, chats: list[str], limit: int) -> list[Summary]:
    """The entity's own, and the latest of these chats."""
    columns = "SELECT text, method, chat, last_sent_at FROM retold.summaries WHERE space = %(space)s"
    rows = connection.execute(
        f"""({columns} AND kind = 'entity' AND entity_id = %(entity)s)
            UNION ALL ({columns} AND kind = 'chat' AND chat = ANY (%(chats)s) ORDER BY last_sent_at DESC
                LIMIT %(limit)s)""",
        {"space": space, "entity": entity_id, "chats": chats, "limit": limit},
    )
    return [Summary(text=text, method=method, chat=chat, last_sent_at=at) for text, method, chat, at in rows]
