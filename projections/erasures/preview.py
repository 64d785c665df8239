"""Counts and lists what an erasure takes, before it does."""

from collections.abc import Collection
from typing import Literal

from pydantic import Field

from retold.agents.erasure.search import Place
from retold.projections.db.database import Connection, scalar
from retold.projections.erasures.scope import Scope
from retold.schemas.base import Frozen
from retold.schemas.work.kinds import KINDS

MOST_LISTED = 500


class Whom(Frozen):
    entity_id: str
    name: str


class Loss(Frozen):
    """Something whose every source goes. `topic` is its predicate, or the relation's type."""

    kind: Literal["fact", "relation", "item", "workflow"]
    id: str
    entity_name: str | None = None
    topic: str | None = None
    value: str


class Extent(Frozen):
    """How much an erasure takes."""

    entity: Whom | None = Field(default=None, description="Who goes")
    messages: int = Field(default=0, description="That go whole")
    messages_redacted: int = Field(default=0, description="Others', in which only the words about the entity go")
    messages_expired: int = Field(default=0, description="That lose their text and keep their facts")
    facts: int = 0
    relations: int = 0
    items: int = 0
    items_kept: int = Field(
        default=0, description="From expired messages. Each holds a sentence, often the sender's own"
    )
    records: int = Field(default=0, description="Of work memory, that go whole")
    records_redacted: int = 0
    tool_calls: int = 0
    dead_letters: int = 0
    others_lose: tuple[Loss, ...] = Field(default=(), description=f"Up to {MOST_LISTED}, of all but the entity itself")
    others_lose_count: int = 0
    doubtful: tuple[Place, ...] = Field(default=(), description=f"Up to {MOST_LISTED} places that stay as they are")
    doubtful_count: int = 0

    def __add__(self, other: "Extent") -> "Extent":
        total = {name: value + getattr(other, name) for name, value in vars(self).items() if name != "entity"}
        return Extent(**total | {name: total[name][:MOST_LISTED] for name in ("others_lose", "doubtful")})


_THESE = "(SELECT unnest(%(identities)b::text[]))"
_NAME = "(SELECT name FROM entities WHERE space = %(space)s AND entity_id = {})"
_UNSUPPORTED = f"""
    WITH going AS MATERIALIZED (
        SELECT claim_id FROM claims WHERE space = %(space)s AND source IN {_THESE}
        UNION SELECT unnest(%(claims)b::text[])
    ), lost AS (
        SELECT target_id FROM placements p LEFT JOIN going USING (claim_id)
        WHERE space = %(space)s AND live AND target_id IN (
            SELECT target_id FROM going JOIN placements USING (claim_id) WHERE space = %(space)s AND live)
          -- An item goes with what opened and repeated it, whoever has followed it up.
          AND (SELECT item ->> 'opened_in' IS NULL OR item ->> 'repeats' IS NOT NULL FROM claims
               WHERE space = p.space AND claim_id = p.claim_id) IS NOT false
        GROUP BY target_id HAVING bool_and(going.claim_id IS NOT NULL))
    SELECT 'fact', fact_id, {_NAME.format("f.entity_id")}, predicate, value, entity_id = ANY (%(own)s)
    FROM lost JOIN facts f ON fact_id = target_id WHERE space = %(space)s AND status <> 'retracted'
    UNION ALL SELECT 'relation', relation_id, NULL, relation_type, (
        SELECT string_agg(DISTINCT {_NAME.format("member ->> 'entity_id'")}, ', ')
        FROM jsonb_array_elements(members) member
    ), false FROM lost JOIN relations ON relation_id = target_id WHERE space = %(space)s AND status = 'accepted'
    UNION ALL SELECT 'item', item_id, {_NAME.format("i.entity_id")}, predicate, text, entity_id = ANY (%(own)s)
    FROM lost JOIN item_states i ON item_id = target_id
    WHERE space = %(space)s AND valid_until IS NULL AND NOT retracted
    UNION ALL SELECT 'workflow', workflow_id, NULL, NULL, title, %(target)s = 'record' FROM workflows
    WHERE space = %(space)s AND workflow_id IN {_THESE}
    ORDER BY 1, 3, 4, 5"""


def extent_of(connection: Connection, space: str, scope: Scope) -> Extent:
    plan = scope.plan
    restated = {claim_id for claim_id, draft in plan.restated.items() if vars(draft.data)["claims"]} if plan else set()
    asked = {
        "space": space,
        "target": scope.target,
        "identities": list(scope.identities),
        "claims": [claim_id for own in scope.claims.values() for claim_id in own - restated],
        "own": list(scope.about),
    }

    def count(table: str, key: str, among: Collection[str] = scope.identities, also: str = "") -> int:
        query = f"SELECT count(*) FROM {table} WHERE space = %s AND (%s OR {key} IN (SELECT unnest(%b::text[])))"
        return int(scalar(connection, query + also, space, scope.target == "space", list(among))) if among else 0

    lost = connection.execute(_UNSUPPORTED, asked).fetchall() if scope.target != "text" or scope.claims else []
    others = [Loss(**dict(zip(Loss.model_fields, row, strict=False))) for row in lost if not row[-1]]
    doubtful = [place for key, place in plan.doubtful.items() if key not in scope.identities] if plan else []
    return Extent(
        entity=Whom(entity_id=plan.target.entity_id, name=plan.target.name) if plan else None,
        messages=count("messages", "source"),
        messages_redacted=count("messages", "source", plan.redacted.keys() - scope.identities) if plan else 0,
        messages_expired=count("messages", "source", scope.expired, " AND cleared IS DISTINCT FROM 'expired'"),
        facts=sum(row[0] == "fact" for row in lost),
        relations=sum(row[0] == "relation" for row in lost),
        items=sum(row[0] == "item" for row in lost),
        records=sum(count(kind.TABLE, kind.KEY) for kind in KINDS if kind.PUBLIC) if scope.target != "text" else 0,
        records_redacted=len(plan.records - scope.identities) if plan else 0,
        tool_calls=count("tool_calls", "identity"),
        dead_letters=count("dead_letters", "identities[1]"),
        others_lose=tuple(others[:MOST_LISTED]),
        others_lose_count=len(others),
        doubtful=tuple(doubtful[:MOST_LISTED]),
        doubtful_count=len(doubtful),
    )
