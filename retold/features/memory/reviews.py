"""The questions that wait for a person, and their answers."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from pydantic import Field

from retold.agents.fusion.standing import value_of
from retold.agents.memory import KnownEntity, Quote
from retold.agents.values import value_key
from retold.features.arguments import EntityName, Key
from retold.features.memory.corrections import CORRECTIONS, Value
from retold.features.memory.verdicts import Decided, EventBuilder, give
from retold.features.operation import Call, local
from retold.features.paging import Cursor, Limit, Page, after, page
from retold.features.work.arguments import IdempotencyKey
from retold.projections.db.database import Connection
from retold.projections.facts import claims, reviews
from retold.projections.facts.quotes import quotes_of
from retold.schemas.base import Frozen
from retold.schemas.claims import Reading
from retold.schemas.errors import InvalidInput, NotFound
from retold.schemas.events.claims import ClaimsMade
from retold.schemas.rows import FactRow, ReviewKind, ReviewRow
from retold.schemas.verdicts import Assignment, Dismissal, DistinctFrom, Verdict

ANSWERS = {
    ReviewKind.CONFLICT: "--keep VALUE",
    ReviewKind.PENDING_ENTITY: "--is NAME, --confirm [--name NAME] or --reject",
    ReviewKind.DUPLICATE: "--same or --distinct",
    ReviewKind.UNCLEAR_SUBJECT: "--is NAME or --reject",
    ReviewKind.UNPLACED_VERDICT: "--dismiss, after `retold set` or `retold merge` if need be",
}
_ARGUMENTS = {  # the same answers, as `resolve_review` takes them
    ReviewKind.CONFLICT: "keep",
    ReviewKind.PENDING_ENTITY: "entity, confirm or reject",
    ReviewKind.DUPLICATE: "same or distinct",
    ReviewKind.UNCLEAR_SUBJECT: "entity or reject",
    ReviewKind.UNPLACED_VERDICT: "dismiss",
}
_QUOTES = 3


class Contender(Frozen):
    fact_id: str
    value: str
    current: bool
    confidence: float
    source: str
    quotes: tuple[Quote, ...]


class Review(Frozen):
    review_id: str
    space: str
    kind: ReviewKind
    status: str
    opened_at: datetime
    entity: KnownEntity | None
    predicate: str | None
    value: str | None
    facts: tuple[Contender, ...]
    candidates: tuple[KnownEntity, ...]
    quotes: tuple[Quote, ...]


@dataclass(frozen=True)
class Answer:
    """Its `repr` identifies a request with an idempotency key, so its name and its fields stay as they are."""

    keep: str | None = None
    is_: str | None = None
    confirm: bool = False
    name: str | None = None
    same: bool = False
    distinct: bool = False
    reject: bool = False
    dismiss: bool = False


@CORRECTIONS.route("GET /reviews")
def list_reviews(
    call: Call, kind: ReviewKind | None = None, *, cursor: Cursor | None = None, limit: Limit = 50
) -> Page[Review]:
    """List the questions that wait for a person, with the competing quotes."""
    with call.system.database.snapshot(routine=True) as connection:
        rows = reviews.open_reviews(connection, call.space, kind, after(cursor, 4), limit + 1)
        found = [_described(connection, call.space, row) for row in rows]
    return page(
        found,
        limit,
        lambda review: (review.kind is ReviewKind.PENDING_ENTITY, review.kind, review.opened_at, review.review_id),
    )


@local
def count_reviews(call: Call, kind: ReviewKind | None = None) -> int:
    """Count the open reviews."""
    with call.system.database.connection() as connection:
        return reviews.count_open(connection, call.space, kind)


def _described(connection: Connection, space: str, row: ReviewRow) -> Review:
    state = claims.latest_state(connection, space)
    known = {
        entity.entity_id: entity for entity in state.entities([*filter(None, [row.entity_id]), *row.candidate_ids])
    }

    def entity(entity_id: str | None) -> KnownEntity | None:
        found = known.get(entity_id or "")
        return KnownEntity.model_validate(found, from_attributes=True) if found else None

    facts, quotes = state.rows(row.fact_ids), quotes_of(connection, space, row.fact_ids)
    about = claims.stored_claims(connection, space, [row.claim_id]) if row.claim_id else []
    if row.entity_id and not row.fact_ids and (subject := known.get(row.entity_id)) and not subject.producer_id:
        about = sorted(state.mentioning([row.entity_id]), key=lambda claim: claim.entry.order)
    said = claims.quotes_of_claims(connection, space, [entry.claim_id for entry, _ in about[: 3 * _QUOTES]])
    return Review(
        **{name: getattr(row, name) for name in ("review_id", "kind", "status", "opened_at", "predicate")},
        space=space,
        entity=entity(row.entity_id),
        value=value_of(about[0].entry, row.predicate or "") if row.claim_id and about else None,
        facts=tuple(
            Contender(
                **{name: getattr(fact, name) for name in ("fact_id", "value", "confidence", "source")},
                current=fact.status == "accepted",
                quotes=tuple(quotes[fact.fact_id]),
            )
            for fact in map(facts.get, row.fact_ids)
            if isinstance(fact, FactRow)
        ),
        candidates=tuple(filter(None, map(entity, row.candidate_ids))),
        quotes=tuple(dict.fromkeys(said.values()))[:_QUOTES],
    )


@CORRECTIONS.route("POST /reviews/{review_id}/resolve", example={"review_id": "…", "keep": "1985-03-15"})
def resolve_review(
    call: Call,
    review_id: Key,
    *,
    keep: Annotated[Value | None, Field(description="Conflict: the right value, or its fact's id")] = None,
    entity: Annotated[EntityName | None, Field(description="Pending entity or unclear subject: who it is")] = None,
    confirm: Annotated[bool, Field(description="Pending entity: it is someone new")] = False,
    name: Annotated[Value | None, Field(description="With `confirm`: their proper name")] = None,
    same: Annotated[bool, Field(description="Duplicate: merge them")] = False,
    distinct: Annotated[bool, Field(description="Duplicate: keep them apart")] = False,
    reject: Annotated[bool, Field(description="Pending entity or unclear subject: drop what was said")] = False,
    dismiss: Annotated[bool, Field(description="Close it, and change nothing")] = False,
    idempotency_key: IdempotencyKey = None,
) -> Decided:
    """Give a review one answer."""
    if sum(map(bool, (keep, entity, confirm or name, same, distinct, reject, dismiss))) != 1:
        raise InvalidInput("give one answer: keep, entity, confirm, same, distinct, reject or dismiss")
    answer = Answer(keep, entity, confirm, name, same, distinct, reject, dismiss)
    return give(call, idempotency_key, (review_id, answer), lambda builder: _resolve(builder, review_id, answer))


def _resolve(builder: EventBuilder, review_id: str, answer: Answer) -> Iterator[Verdict | ClaimsMade]:
    review = next(iter(builder.state.reviews([review_id], ())), None)
    if review is None or review.status != "open":
        advice = "see `retold review` or list_reviews"
        raise NotFound(f"no open review of the space {builder.space!r} has the id {review_id!r}; {advice}")
    entity_id, kind = review.entity_id or "", review.kind
    unclear = claims.stored_claims(builder.connection, builder.space, [review.claim_id]) if review.claim_id else []
    if answer.dismiss:
        yield Dismissal(review_id=review_id)
    elif kind is ReviewKind.CONFLICT and answer.keep:
        yield from _keep(builder, review, answer.keep)
    elif kind is ReviewKind.PENDING_ENTITY and answer.is_:
        yield from builder.merge(builder.identity(entity_id), builder.entity(answer.is_))
    elif kind is ReviewKind.PENDING_ENTITY and (answer.confirm or answer.name):
        yield builder.confirm(entity_id, answer.name)
    elif kind is ReviewKind.PENDING_ENTITY and answer.reject:
        yield from builder.reject(
            builder.state.mentioning([row.entity_id for row in builder.state.entities([entity_id])])
        )
    elif kind is ReviewKind.DUPLICATE and answer.same:
        yield from builder.merge(builder.identity(entity_id), builder.identity(review.candidate_ids[0]))
    elif kind is ReviewKind.DUPLICATE and answer.distinct:
        yield DistinctFrom(entity_id=entity_id, other=review.candidate_ids[0])
    elif kind is ReviewKind.UNCLEAR_SUBJECT and answer.is_:
        yield Assignment(anchor=builder.anchor(unclear[0]), entity_id=builder.entity(answer.is_).entity_id)
    elif kind is ReviewKind.UNCLEAR_SUBJECT and answer.reject:
        yield from builder.reject(unclear)
    else:
        raise InvalidInput(f"this is a review of the kind {kind}; answer it with {_ARGUMENTS[kind]} ({ANSWERS[kind]})")


def _keep(builder: EventBuilder, review: ReviewRow, wanted: str) -> Iterator[Verdict | ClaimsMade]:
    facts = [row for row in map(builder.row, review.fact_ids) if isinstance(row, FactRow)]
    kept = next((row for row in facts if wanted == row.fact_id or value_key(wanted) == value_key(row.value)), None)
    if kept is None:
        raise InvalidInput(
            f"keep one of: {'; '.join(row.value for row in facts)}. For another, use `retold set` or set_fact"
        )
    for row in facts:
        if row is not kept:
            yield from builder.reject(builder.evidence(row))
    if facts[0].valid_until is None:  # a manual fact in the past would dispute the hearsay that followed it
        yield builder.restate(kept, Reading.PLAIN)
