"""Says who is who: confirms an entity, merges two, lists who was merged into one, and parts them again."""

from collections.abc import Callable, Iterator, Sequence

from retold.agents import names
from retold.agents.fusion.keys import handle_key
from retold.agents.values import value_key
from retold.features.arguments import EntityName
from retold.features.memory.corrections import CORRECTIONS, Value
from retold.features.memory.verdicts import Decided, EventBuilder, give
from retold.features.operation import Call
from retold.features.paging import Cursor, Limit, Page, sorted_page
from retold.features.work.arguments import IdempotencyKey
from retold.projections.facts.claims import latest_state
from retold.projections.facts.entities import the_one
from retold.schemas.base import Frozen
from retold.schemas.claims import PERSON
from retold.schemas.errors import Ambiguous, InvalidInput
from retold.schemas.events.claims import ClaimsMade
from retold.schemas.rows import EntityRow
from retold.schemas.verdicts import DistinctFrom, Verdict


class Merged(Frozen):
    """`unmerge` with this `entity_id` parts it, together with those that were merged into it."""

    entity_id: str
    name: str
    aliases: tuple[str, ...]
    handles: tuple[str, ...]
    producer_id: str | None
    merged_into: str
    merged_into_name: str


@CORRECTIONS.route("POST /entities/{entity}/confirm", example={"entity": "Masha", "name": "Maria Petrova"})
def confirm_entity(
    call: Call, entity: EntityName, name: Value | None = None, *, idempotency_key: IdempotencyKey = None
) -> Decided:
    """Confirm someone whom only others have mentioned. With `name`, give any person their proper name."""

    def decide(builder: EventBuilder) -> Iterator[ClaimsMade]:
        found = builder.entity(entity)
        if found.status != "pending" and name and found.kind != PERSON:
            raise InvalidInput(f"{found.name} is of the kind {found.kind!r}, and only a person can be renamed")
        if found.status != "pending" and name is None:
            raise InvalidInput(f"{found.name} is confirmed already")
        yield builder.confirm(found.entity_id, name)

    return give(call, idempotency_key, ("confirm", entity, name), decide)


@CORRECTIONS.route("POST /merge", example={"entity": "Vanya", "into": "Ivan Petrov"})
def merge(call: Call, entity: EntityName, into: EntityName, *, idempotency_key: IdempotencyKey = None) -> Decided:
    """Say that two entities are one. The name and id of `into` stay, unless only `entity` has a producer's id."""
    request = ("merge", entity, into)
    return give(
        call, idempotency_key, request, lambda builder: builder.merge(builder.entity(entity), builder.entity(into))
    )


@CORRECTIONS.route("GET /entities/{entity}/merged", example={"entity": "Ivan"})
def list_merged(call: Call, entity: EntityName, *, cursor: Cursor | None = None, limit: Limit = 100) -> Page[Merged]:
    """List who was merged into an entity, by a person or by adoption. `unmerge` takes the id of each."""
    with call.system.database.snapshot() as connection:
        root_id = the_one(connection, call.space, entity).entity_id
        cluster = {row.entity_id: row for row in latest_state(connection, call.space).entities([root_id])}
    merged = [
        Merged(**vars(row), merged_into_name=cluster[row.merged_into].name)
        for row in cluster.values()
        if row.merged_into
    ]
    return sorted_page(merged, cursor, limit, lambda one: (one.name, one.entity_id))


@CORRECTIONS.route("POST /unmerge", example={"entity": "Vanya"})
def unmerge(
    call: Call, entity: EntityName, other: EntityName | None = None, *, idempotency_key: IdempotencyKey = None
) -> Decided:
    """Undo a merge, by the name or id that the merged entity had. Each fact goes back to its own mention."""
    return give(call, idempotency_key, ("unmerge", entity, other), lambda builder: _part(builder, entity, other))


def _part(builder: EventBuilder, entity: str, other: str | None) -> Iterator[Verdict]:
    root = builder.entity(entity)
    cluster = builder.state.entities([root.entity_id])
    merged = [row for row in cluster if row.merged_into]
    if not merged or (other and builder.entity(other).root_id != root.root_id):
        raise InvalidInput(f"{root.name} is not merged with {repr(other) if other else 'anyone'}")
    first, second = _called(entity, cluster), _called(other, cluster) if other else []
    if len(first) == len(second) == 1 and first != second and root not in (*first, *second):
        yield DistinctFrom(entity_id=first[0].entity_id, other=second[0].entity_id)
        return
    # The name of the one who stays says nothing of who leaves, unless a merged one has it too.
    named = [row for row in first if row.merged_into] or [row for row in second if row.merged_into]
    if len(meant := named or merged) > 1:
        listed = "; ".join(f"{row.entity_id} {row.name} ({row.producer_id or 'only mentioned'})" for row in meant)
        raise Ambiguous(f"several entities are merged into {root.name}; give the id of the one to part: {listed}")
    yield DistinctFrom(entity_id=meant[0].entity_id, other=meant[0].merged_into or root.entity_id)


def _called(name: str, cluster: Sequence[EntityRow]) -> list[EntityRow]:
    """The identities that a name fits best. A sender goes before the mention of them that they adopted."""
    fits: tuple[Callable[[EntityRow], bool], ...] = (
        lambda row: name in (row.entity_id, row.producer_id),
        lambda row: value_key(name) == value_key(row.name),
        lambda row: handle_key(name) in map(handle_key, row.handles),
        lambda row: names.thing_key(name) in map(names.thing_key, row.aliases),
        lambda row: any(names.likeness(name, alias) for alias in row.aliases),
    )
    found = next(filter(None, ([row for row in cluster if fit(row)] for fit in fits)), [])
    return [row for row in found if row.producer_id] or found
