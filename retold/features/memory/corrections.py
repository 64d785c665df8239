"""Operations for a person's decisions."""

from typing import Annotated

from pydantic import Field

from retold.features.arguments import Day, EntityName, Key
from retold.features.memory import reviews
from retold.features.memory.reviews import Review
from retold.features.memory.verdicts import Ruling, give
from retold.features.operation import Call, Part
from retold.features.paging import Cursor, Limit, Page, after, page
from retold.features.work.arguments import IdempotencyKey
from retold.schemas.base import Frozen
from retold.schemas.errors import InvalidInput
from retold.schemas.rows import ReviewKind

CORRECTIONS = Part("Reviews and corrections")
Value = Annotated[str, Field(min_length=1, max_length=1000)]


class Decided(Frozen):
    """The ids of the events. The views show their effect by now."""

    events: list[str]


def _give(call: Call, key: str | None, request: tuple[object, ...], ruling: Ruling) -> Decided:
    return Decided(events=give(call.system, call.space, ruling, key, repr(request)))


@CORRECTIONS.route("GET /reviews")
def list_reviews(
    call: Call, kind: ReviewKind | None = None, *, cursor: Cursor | None = None, limit: Limit = 50
) -> Page[Review]:
    """List the questions that wait for a person, with the competing quotes."""
    found, _ = reviews.reviews(call.system, call.space, kind, limit + 1, after(cursor, 4))
    return page(found, limit, reviews.place_of)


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
    answer = reviews.Answer(keep, entity, confirm, name, same, distinct, reject, dismiss)
    return _give(call, idempotency_key, (review_id, answer), lambda bench: reviews.resolve(bench, review_id, answer))


@CORRECTIONS.route("POST /facts", example={"entity": "Ivan", "predicate": "city", "value": "Porto"})
def set_fact(
    call: Call,
    entity: EntityName,
    predicate: Key,
    value: Value,
    *,
    valid_from: Day | None = None,
    also: Annotated[bool, Field(description="Add it beside the current value")] = False,
    idempotency_key: IdempotencyKey = None,
) -> Decided:
    """State a fact by hand. It outlives any reprocessing."""
    stated = (entity, predicate, value, valid_from, also)
    return _give(call, idempotency_key, stated, lambda bench: bench.set(*stated))


@CORRECTIONS.route("POST /facts/{fact_id}/end")
def end_fact(call: Call, fact_id: Key, *, on: Day | None = None, idempotency_key: IdempotencyKey = None) -> Decided:
    """End a fact that was true once."""
    return _give(call, idempotency_key, ("end", fact_id, on), lambda bench: bench.end(fact_id, on, None))


@CORRECTIONS.route("POST /relations/{relation_id}/end")
def end_relation(
    call: Call,
    relation_id: Key,
    *,
    on: Day | None = None,
    member: Annotated[EntityName | None, Field(description="Only this member leaves")] = None,
    idempotency_key: IdempotencyKey = None,
) -> Decided:
    """End a relation that held once."""
    ended = (relation_id, on, member)
    return _give(call, idempotency_key, ("end", *ended), lambda bench: bench.end(*ended))


@CORRECTIONS.route("POST /facts/{fact_id}/reject", destructive=True)
def reject_fact(call: Call, fact_id: Key, *, idempotency_key: IdempotencyKey = None) -> Decided:
    """Reject a fact that was never true. It will not come back from the same evidence."""
    return _reject(call, fact_id, idempotency_key)


@CORRECTIONS.route("POST /relations/{relation_id}/reject", destructive=True)
def reject_relation(call: Call, relation_id: Key, *, idempotency_key: IdempotencyKey = None) -> Decided:
    """Reject a relation that never held. It will not come back from the same evidence."""
    return _reject(call, relation_id, idempotency_key)


def _reject(call: Call, row_id: str, key: str | None) -> Decided:
    return _give(call, key, ("reject", row_id), lambda bench: bench.reject(bench.evidence(bench.row(row_id))))


@CORRECTIONS.route("POST /merge", example={"entity": "Vanya", "into": "Ivan Petrov"})
def merge(call: Call, entity: EntityName, into: EntityName, *, idempotency_key: IdempotencyKey = None) -> Decided:
    """Say that two entities are one. The name and id of `into` stay, unless only `entity` is a sender or was stated."""
    request = ("merge", entity, into)
    return _give(call, idempotency_key, request, lambda bench: bench.merge(bench.entity(entity), bench.entity(into)))


@CORRECTIONS.route("POST /unmerge", example={"entity": "Vanya"})
def unmerge(
    call: Call, entity: EntityName, other: EntityName | None = None, *, idempotency_key: IdempotencyKey = None
) -> Decided:
    """Undo a merge, by the name or id that the merged entity had. Each fact goes back to its own mention."""
    return _give(call, idempotency_key, ("unmerge", entity, other), lambda bench: bench.unmerge(entity, other))
