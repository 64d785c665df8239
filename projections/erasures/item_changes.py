"""Carries a person's changes to an item over to its repeat, when they are erased with the words that they name."""

from collections.abc import Collection, Iterator

from retold.projections.db.database import Connection
from retold.schemas import ids
from retold.schemas.claims import ItemClaim
from retold.schemas.events.claims import ClaimsMade, Origin
from retold.schemas.events.envelope import Draft

_CHANGES = """
    SELECT changed.origin::text, changed.item::text, repeat.source, repeat.item::text
    FROM unnest(%(sources)b::text[]) AS s (source),
         LATERAL (SELECT * FROM claims WHERE space = %(space)s AND source = s.source AND item_group IS NOT NULL
                  AND origin ->> 'kind' = 'manual' OFFSET 0) changed,
         LATERAL (SELECT * FROM claims c WHERE space = changed.space AND item_group = changed.item_group
                  AND item ->> 'repeats' IS NOT NULL AND source <> ALL (%(touched)b::text[])
                  AND (SELECT target_id FROM placements WHERE space = c.space AND claim_id = c.claim_id AND live)
                    = (SELECT target_id FROM placements WHERE space = c.space AND claim_id = changed.claim_id)
                  ORDER BY (origin ->> 'said_at')::timestamptz, seq LIMIT 1) repeat"""


def carried_over(connection: Connection, space: str, erased: Collection[str], cut: Collection[str]) -> Iterator[Draft]:
    """Their status, date and ending. What the person typed may repeat the erased words, and goes.

    A repeat that is `cut` by the same erasure has no words to lend.
    """
    asked = {"space": space, "sources": list(erased), "touched": [*erased, *cut]}
    for *bodies, source, repeated in connection.execute(_CHANGES, asked).fetchall():
        old, change = Origin.model_validate_json(bodies[0]), ItemClaim.model_validate_json(bodies[1])
        repeat = ItemClaim.model_validate_json(repeated)
        claim = ItemClaim(
            **change.model_dump(include={"confidence", "status", "date", "ends"}),
            **repeat.model_dump(include={"subject", "predicate", "opened_in", "ordinal"}),
            about=repeat.text,
        )
        own = ids.digest(space, old.source, "carried over")
        origin = Origin(source=own, kind="manual", said_at=old.said_at, cites=(source,))
        yield Draft(space, own, ClaimsMade(origin=origin, claims=(claim,)))
