"""The hashes that tell an erased message, statement or tool call from a new one that reuses its id."""

from collections.abc import Collection

from retold.agents.inbound.histories import ID, USER, WORDS
from retold.projections.db.database import Connection
from retold.projections.facts.claims import latest_state
from retold.schemas import ids
from retold.schemas.claims import Claim, RelationClaim
from retold.schemas.events.calls import ToolReturned
from retold.schemas.events.claims import ClaimsMade, SourceWithdrawn
from retold.schemas.events.messages import MessageDeleted, MessagePosted
from retold.schemas.events.payload import Payload

_MESSAGES = """
    SELECT source, r.key, r.content, m.sender ->> 'id', m.sent_at, m.deleted_at
    FROM messages m JOIN receipts r ON (r.space, r.identity) = (m.space, m.source)
    WHERE m.space = %s AND source IN (SELECT unnest(%b::text[])) AND m.sent_at IS NOT NULL"""
_STATEMENTS = """SELECT DISTINCT source FROM claims WHERE space = %s AND source IN (SELECT unnest(%b::text[]))
                 AND origin ->> 'statement_id' IS NOT NULL"""
# A call with no receipt is Retold's own, whose id never comes again.
_CALLS = """
    SELECT identity, r.key, r.content, c.returned_at FROM tool_calls c JOIN receipts r USING (space, identity)
    WHERE space = %s AND identity IN (SELECT unnest(%b::text[])) AND EXISTS (
        SELECT FROM receipts WHERE (space, identity, key) = (c.space, c.identity, 'called'))"""
_TURNS = f"""
    SELECT chat, before, own, after FROM (
        SELECT source, chat, lag(own) OVER turns AS before, own, lead(own) OVER turns AS after
        FROM messages, left(message_id, {WORDS}) own
        WHERE space = %(space)s AND message_id ~ '{ID}' AND sent_at IS NOT NULL AND chat IN (
            SELECT chat FROM messages WHERE space = %(space)s AND source IN (SELECT unnest(%(sources)b::text[]))
            AND message_id ~ '{ID}')
        WINDOW turns AS (PARTITION BY chat, left(message_id, {USER}) ORDER BY sent_at, seq)) t
    WHERE source IN (SELECT unnest(%(sources)b::text[]))"""
_WITHOUT_IDS = """
    SELECT chat, split_part(message_id, '-', 1), sender ->> 'id', metadata -> 'edited' IS DISTINCT FROM 'false',
        ARRAY(SELECT content FROM receipts WHERE (space, identity) = (m.space, m.source) AND key LIKE 'edited%%')
    FROM messages m WHERE space = %s AND source IN (SELECT unnest(%b::text[])) AND sent_at IS NOT NULL
        AND message_id ~ '^[^-]+-[0-9a-f]{16}(-[0-9]+)?$'"""


def of_event(space: str, data: Payload) -> list[str]:
    match data:
        case MessagePosted():
            return ids.post_fingerprints(data.source, data.sender.id, data.sent_at, data.content(space))
        case MessageDeleted(deleted_at=at) | SourceWithdrawn(at=at):
            return [ids.fingerprint(data.source, "deleted", at)]
        case ToolReturned():  # with its time, since many calls return the same
            return [ids.fingerprint(*receipt, data.outcome.at) for receipt in data.receipts(space)]
        case ClaimsMade():
            return [key for claim in data.claims for key in _of_statement(data.origin.source, claim)]
    return [ids.fingerprint(*receipt) for receipt in data.receipts(space)]


def _of_statement(source: str, claim: Claim) -> list[str]:
    """Not by its time, since an address book is stated anew whenever it is imported."""
    is_relation = isinstance(claim, RelationClaim)
    whom = [member.entity for member in claim.members] if isinstance(claim, RelationClaim) else [claim.subject]
    topic = vars(claim).get("relation_type" if is_relation else "predicate", "")
    return [ids.fingerprint(source, topic, one.id or one.name or "") for one in whom]


def of_stored(connection: Connection, space: str, sources: Collection[str]) -> tuple[set[str], set[str]]:
    """The messages, statements and tool calls among these sources, and the fingerprints of all their events."""
    found, prints = set(), set()
    for source, key, content, sender, sent_at, deleted_at in connection.execute(_MESSAGES, (space, list(sources))):
        found.add(source)
        if key.startswith("posted"):
            prints.update(ids.post_fingerprints(source, sender, sent_at, content))
        else:
            prints.add(ids.fingerprint(source, key, deleted_at if key == "deleted" else content))
    for identity, key, content, returned_at in connection.execute(_CALLS, (space, list(sources))):
        found.add(identity)
        prints.add(ids.fingerprint(identity, key, content, *filter(None, [key == "returned" and returned_at])))
    stated = [source for (source,) in connection.execute(_STATEMENTS, (space, list(sources)))]
    for entry, _ in latest_state(connection, space).of_sources(stated):
        if entry.claim:
            prints.update(_of_statement(entry.origin.source, entry.claim))
        elif isinstance(entry.item, SourceWithdrawn):
            prints.update(of_event(space, entry.item))
    return found.union(stated), prints


def of_turns(connection: Connection, space: str, sources: Collection[str]) -> set[str]:
    """By which `add` knows the turns among these messages again, whose ids depend on where a history begins."""
    turns = connection.execute(_TURNS, {"space": space, "sources": list(sources)})
    return {key for chat, *words in turns for key in ids.turn_fingerprints(ids.chat_id(space, chat), *words)}


def of_other_texts(connection: Connection, space: str, sources: Collection[str]) -> set[str]:
    """By which an importer knows these messages again in an export that has other words, and so other ids, for them."""
    prints = set()
    for chat, stamp, sender, marked, edits in connection.execute(_WITHOUT_IDS, (space, list(sources))):
        chat_id = ids.chat_id(space, chat)
        prints.add(ids.moment_fingerprint(chat_id, stamp, sender, marked))
        prints.update(ids.edit_fingerprint(chat_id, stamp, content) for content in edits)
    return prints
