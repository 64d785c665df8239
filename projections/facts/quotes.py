"""The quotes behind facts, relations and items."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime

from retold.agents.memory import Quote
from retold.projections.db.database import Connection, column
from retold.projections.facts.claims import quotes_of_claims

_QUOTES = 3
_SUPPORTS = "SELECT * FROM placements WHERE space = %(space)s AND target_id = s.id AND live"
_OWN_WORDS = """SELECT s.id FROM unnest(%b::text[]) AS s (id),
    LATERAL (SELECT * FROM claims WHERE space = %s AND claim_id = s.id OFFSET 0) c,
    LATERAL (SELECT * FROM placements WHERE space = c.space AND claim_id = s.id OFFSET 0) p
    WHERE to_json(p.entities) ->> 0 = c.origin ->> 'speaker_id'"""
_SUPPORTED = """
    SELECT * FROM evidence_versions v WHERE space = %(space)s AND target_id = s.id AND known_from <= %(known)s
    AND NOT EXISTS (SELECT FROM evidence_versions later WHERE later.space = v.space AND later.claim_id = v.claim_id
                    AND later.version > v.version AND later.known_from <= %(known)s OFFSET 0)
    AND (SELECT (SELECT deleted_at IS NULL FROM messages WHERE space = c.space AND source = c.source)
         FROM claims c WHERE space = v.space AND claim_id = v.claim_id)"""


def quotes_of(
    connection: Connection, space: str, target_ids: Sequence[str], known_at: datetime | None = None
) -> dict[str, list[Quote]]:
    """With `known_at`, those that were the evidence then, unless their messages have been deleted since."""
    query = f"""SELECT p.claim_id, p.target_id FROM unnest(%(ids)b::text[]) AS s (id),
                LATERAL ({_SUPPORTED if known_at else _SUPPORTS} OFFSET 0) p"""
    asked = {"ids": list(set(target_ids)), "space": space, "known": known_at}
    targets = dict[str, str](connection.execute(query, asked).fetchall() if target_ids else ())
    return first_and_latest_quotes(connection, space, targets)


def first_and_latest_quotes(connection: Connection, space: str, targets: Mapping[str, str]) -> dict[str, list[Quote]]:
    """For each fact, relation or item, given the one that each claim supports.

    What someone last said of themselves is kept, however many others have repeated it since.
    """
    said: dict[str, dict[Quote, str]] = defaultdict(dict)
    for claim_id, quote in quotes_of_claims(connection, space, list(targets)).items():
        said[targets[claim_id]].setdefault(quote, claim_id)
    doubtful = [claim_id for claims in said.values() if len(claims) > _QUOTES for claim_id in claims.values()]
    own = set(column(connection, _OWN_WORDS, doubtful, space) if doubtful else ())
    quotes: dict[str, list[Quote]] = defaultdict(list)
    for target, claims in said.items():
        first, *later = claims
        theirs = [quote for quote in later if claims[quote] in own][-1:]
        kept = list(dict.fromkeys([first, *theirs, *reversed(later)]))[:_QUOTES]
        quotes[target] = [quote for quote in claims if quote in kept]
    return quotes
