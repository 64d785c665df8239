"""Why a fact or a relation is believed: all its evidence, and the decisions that made it."""

from datetime import datetime
from typing import Literal

from retold.agents.memory import Quote
from retold.projections.db.database import Connection, column
from retold.projections.facts.claims import quotes_of_claims, supporting
from retold.projections.facts.entities import names_of
from retold.projections.facts.profiles import dates_of
from retold.schemas.base import Frozen
from retold.schemas.errors import NotFound
from retold.schemas.rows import Period

_LATEST = 200


class Decision(Frozen):
    decision_id: str
    kind: str
    reason: str
    decided_at: datetime


class Evidence(Frozen):
    """`topic` is the predicate, or the relation's type. Of quotes and decisions it has the latest 200.

    `observed` says that `valid_from` is only when it was said.
    """

    id: str
    type: Literal["fact", "relation"]
    topic: str
    status: str
    confidence: float
    source: str
    entity_id: str | None = None
    entity_name: str | None = None
    value: str | None = None
    valid_from: str | None = None
    observed: bool = False
    valid_until: str | None = None
    quotes: tuple[Quote, ...]
    decisions: tuple[Decision, ...]


def evidence_for(connection: Connection, space: str, row_id: str, kind: Literal["fact", "relation"]) -> Evidence:
    query = f"SELECT to_json(t) FROM {kind}s t WHERE space = %s AND {kind}_id = %s"
    if not (rows := column(connection, query, space, row_id)):
        raise NotFound(f"no {kind} of the space {space!r} has the id {row_id!r}")
    row = rows[0]
    target = row["fact_id"] or row_id  # an employment shares the evidence of its company fact
    quotes = quotes_of_claims(connection, space, supporting(connection, space, target))
    decided = f"""SELECT to_json(d) FROM decisions d WHERE space = %s
                  AND {"fact_id" if row["fact_id"] else "relation_id"} = %s ORDER BY seq DESC LIMIT {_LATEST}"""
    entity_id = row.get("entity_id") or ""
    return Evidence(
        **{name: row.get(name) for name in ("status", "confidence", "source", "entity_id", "value")},
        id=row_id,
        type=kind,
        topic=row.get("predicate") or row["relation_type"],
        entity_name=names_of(connection, space, [entity_id]).get(entity_id),
        **(dates_of(Period(**row)) if kind == "fact" else {}),
        quotes=tuple(dict.fromkeys(quotes.values()))[-_LATEST:],
        decisions=tuple(map(Decision.model_validate, column(connection, decided, space, target)[::-1])),
    )
