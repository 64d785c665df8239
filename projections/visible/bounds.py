"""Which messages and claims one person may see, as conditions for SQL."""

from dataclasses import dataclass

from retold.agents.extraction.window import LOOKBACK, UNSHARED_CHATS
from retold.projections.db.database import Connection, column
from retold.projections.facts.entities import identities_of

_NEAREST = 40
_IS_PERSON = "coalesce(sender ->> 'role', 'user') = 'user'"
_IN_CHAT = "space = own.space AND chat = own.chat AND header_revision IS NOT NULL"

OWN_UNSHARED = f"""(SELECT own.* FROM unnest(%(viewer)s::text[]) AS v (id), unnest(%(unshared)s::text[]) AS u (chat),
    LATERAL (SELECT space, source, chat, message_id, sent_at, seq FROM messages
             WHERE space = %(space)s AND sender_id = v.id AND {_IS_PERSON}
             AND (sender_id, chat) >= (v.id, u.chat) AND (sender_id, chat) <= (v.id, u.chat) OFFSET 0) own)"""
"""A subquery of the person's own messages in the unshared chats. With `chat =`, Postgres may read the whole chat."""

# An assistant's message `r` with no `reply_to` may be a slow answer to anyone who wrote shortly before it. So it counts
# only if nobody else is among the last hour's nearest messages, and those cover at least ten minutes if there are more.
_NOBODY_ELSE_WROTE = f"""(
    SELECT bool_and(sender_id = ANY (%(viewer)s) OR NOT {_IS_PERSON})
           AND (count(*) < {_NEAREST} OR min(sent_at) < own.sent_at - interval '10 minutes')
    FROM (SELECT sender_id, sender, sent_at FROM messages WHERE {_IN_CHAT} AND (sent_at, seq) <= (own.sent_at, own.seq)
          AND sent_at > own.sent_at - interval '1 hour' ORDER BY sent_at DESC, seq DESC LIMIT {_NEAREST}) near)"""

REPLIES = f"""(
    SELECT reply.source FROM {OWN_UNSHARED} own, LATERAL (
        SELECT own.source
        UNION ALL
        SELECT source FROM messages
        WHERE space = own.space AND chat = own.chat AND reply_to = own.message_id AND NOT {_IS_PERSON}
        UNION ALL
        SELECT source FROM (SELECT * FROM messages WHERE {_IN_CHAT} AND (sent_at, seq) > (own.sent_at, own.seq)
                            ORDER BY sent_at, seq LIMIT 1) r
        WHERE reply_to IS NULL AND sender ->> 'role' = 'assistant' AND sent_at < own.sent_at + interval '1 hour'
          AND {_NOBODY_ELSE_WROTE}) reply (source))"""
"""A subquery of the sources of those messages, and of the assistant's or the system's replies to them."""

SHARED_OR_OWN = """(m.chat = ANY (%(shared)s)
                    OR m.sender_id = ANY (%(viewer)s) AND coalesce(m.sender ->> 'role', 'user') = 'user')"""
"""The condition on a row `m` of `messages`, but for those replies."""

# The local extractor reads an unshared chat as one conversation, so "me too" can take its value, or "she" her name,
# from a stranger's message. Words are compared without their endings, since a claim holds their base forms.
# Where the words have expired, nothing shows that they were not a stranger's.
_ECHOES_A_STRANGER = f"""(c.item ->> 'inferred' IS NOT NULL OR EXISTS (
    SELECT FROM (SELECT c.item ->> 'value'
                 UNION SELECT jsonb_path_query(c.item::jsonb, '$.** ? (!exists(@.id)).name') #>> '{{}}') AS w (word),
                lower(left(word, greatest(3, length(word) - 2))) stem
    WHERE strpos(lower(c.item ->> 'quote'), stem) = 0 AND (
        SELECT bool_or(is_person AND NOT theirs) AND NOT bool_or(has_word AND theirs)
               AND bool_or(has_word AND (is_person OR after_theirs IS NOT TRUE))
        FROM (SELECT strpos(lower(text), stem) > 0 OR is_expired AND sender_id <> ALL (%(viewer)s) AS has_word,
                     {_IS_PERSON} AS is_person,
                     sender_id = ANY (%(viewer)s) AS theirs,
                     lag(sender_id = ANY (%(viewer)s)) OVER (ORDER BY m.sent_at, m.seq) AS after_theirs
              FROM (SELECT space, chat, sent_at, seq FROM messages
                    WHERE space = c.space AND source = c.source OFFSET 0) own,
                   LATERAL (SELECT sender_id, sender, text, sent_at, seq, (cleared = 'expired') IS TRUE AS is_expired
                            FROM messages
                            WHERE {_IN_CHAT} AND (sent_at, seq) <= (own.sent_at, own.seq)
                            ORDER BY sent_at DESC, seq DESC LIMIT {LOOKBACK + 1}) m) near)))"""

# A verdict on a fact repeats that fact's words, and cites the sources that they came from.
_CITES_NOTHING_HIDDEN = """NOT EXISTS (
    SELECT FROM json_array_elements_text(c.origin -> 'cites') AS cited (source) WHERE NOT EXISTS (
        SELECT FROM claims o WHERE o.space = c.space AND o.source = cited.source AND o.type IN ('fact', 'relation')
        AND ({shared}
             OR o.chat IS NULL AND coalesce(json_array_length(o.origin -> 'cites'), 0) = 0)
        OFFSET 0))"""

# An order or a promise is the business of those whom it names. An operator's word on one cites its opening.
_IS_THEIR_ITEM = """CASE WHEN coalesce(json_array_length(c.origin -> 'cites'), 0) = 0
    THEN (SELECT entities && %(viewer)s::text[] FROM placements WHERE space = c.space AND claim_id = c.claim_id)
    ELSE EXISTS (SELECT FROM claims o WHERE o.space = c.space AND o.source = c.origin -> 'cites' ->> 0
                 AND o.type = 'item' AND {shared} OFFSET 0) END"""


@dataclass(frozen=True)
class Visibility:
    """A person sees the shared chats in which they have written as a user, stated facts, the stated items that name
    them, and in the unshared chats their own messages and the replies to them.
    """

    space: str
    identities: tuple[str, ...]  # the person's own, and those merged with it
    shared: tuple[str, ...]
    unshared: tuple[str, ...]
    together: bool = False  # the identities are several people's, and it is what all of them may see

    @property
    def parameters(self) -> dict[str, object]:
        """What the conditions and subqueries of this module take."""
        chats = {"shared": list(self.shared), "unshared": list(self.unshared)}
        return {"space": self.space, "viewer": list(self.identities), **chats}

    @property
    def message(self) -> str:
        """The condition on a row `m` of `messages`."""
        is_reply = f"m.chat = ANY (%(unshared)s) AND m.source IN {REPLIES}" if self.unshared else "false"
        return f"({SHARED_OR_OWN} OR {is_reply})"

    @property
    def claim(self) -> str:
        """The condition on a row `c` of `claims`."""
        own = f"""WHEN c.chat = ANY (%(unshared)s) AND c.origin ->> 'speaker_id' = ANY (%(viewer)s)
                  THEN NOT {_ECHOES_A_STRANGER}"""
        return f"""CASE WHEN c.chat IS NULL AND c.type = 'item'
                   THEN {_IS_THEIR_ITEM.format(shared=self._is_shared("o"))}
                   WHEN c.chat IS NULL THEN {_CITES_NOTHING_HIDDEN.format(shared=self._is_shared("o"))}
                   {own if self.unshared else ""} ELSE {self._is_shared("c")} END"""

    def _is_shared(self, claim: str) -> str:
        """A model may have copied into a claim what the chat's people of that time had said elsewhere."""
        admitted = f"({claim}.origin -> 'audience')::jsonb {'?&' if self.together else '?|'} %(viewer)s::text[]"
        return f"{claim}.chat = ANY (%(shared)s) AND coalesce({admitted}, true)"


def visibility_of(connection: Connection, space: str, entity_id: str, writing_in: str | None = None) -> Visibility:
    """For any of a person's identities, also one that is not known yet. `writing_in` counts as written in."""
    identities = identities_of(connection, space, entity_id) or [entity_id]
    # It hops from one chat to the next along the index, however much they wrote in each.
    query = f"""WITH RECURSIVE written (sender_id, chat) AS (
                   SELECT id, (SELECT min(chat) FROM messages WHERE space = %s AND sender_id = id)
                   FROM unnest(%s::text[]) id
                   UNION ALL
                   SELECT w.sender_id, (SELECT min(chat) FROM messages
                                        WHERE space = %s AND sender_id = w.sender_id AND chat > w.chat)
                   FROM written w WHERE w.chat IS NOT NULL)
               SELECT chat FROM written w WHERE EXISTS (
                   SELECT FROM messages WHERE space = %s AND sender_id = w.sender_id AND chat = w.chat
                   AND {_IS_PERSON} OFFSET 0)"""
    chats = {*column(connection, query, space, identities, space, space), *filter(None, [writing_in])}
    shared, unshared = chats.difference(UNSHARED_CHATS), chats.intersection(UNSHARED_CHATS)
    return Visibility(space, tuple(identities), tuple(sorted(shared)), tuple(sorted(unshared)))
