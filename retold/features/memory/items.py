"""Operations on items: promises, plans, events and the like."""

from collections.abc import Iterator, Mapping
from typing import Annotated

from pydantic import Field, JsonValue

from retold.agents.intake import stated_properties
from retold.agents.memory import KnownItem
from retold.agents.values import item_key
from retold.features.arguments import AsOf, Day, EntityName, Key, Since, UserId
from retold.features.memory.corrections import Value
from retold.features.memory.verdicts import EventBuilder, give
from retold.features.memory.viewers import View
from retold.features.operation import Call, Part
from retold.features.paging import Cursor, Limit, Page, after, page
from retold.features.work.arguments import IdempotencyKey
from retold.projections.claims.space_settings import settings_of
from retold.projections.items.reading import ItemFilter, date_order
from retold.schemas.errors import InvalidInput, NotFound
from retold.schemas.events.claims import ClaimsMade
from retold.schemas.ontology import Ontology

ITEMS = Part("Items")


class ItemWithHistory(KnownItem):
    """An item in its latest state. `history` has every state, oldest first, and `statuses` those that it may take."""

    history: list[KnownItem]
    statuses: tuple[str, ...]


@ITEMS.route("GET /items", example={"status": "open", "predicate": "commitment"})
def list_items(
    call: Call,
    entity: EntityName | None = None,
    *,
    user_id: UserId | None = None,
    predicate: Key | None = None,
    status: Annotated[Key | None, Field(description="Such as open or done")] = None,
    overdue: bool | None = None,
    since: Annotated[Since | None, Field(description="Only those dated on or after this")] = None,
    until: Annotated[AsOf | None, Field(description="Only those dated on or before this")] = None,
    as_of: AsOf | None = None,
    cursor: Cursor | None = None,
    limit: Limit = 100,
) -> Page[KnownItem]:
    """List promises, plans, events, preferences and other items, by date: all, or those of one entity or user.

    Those with no date come last. The status `open` stands for each predicate's first, whatever it is called.
    """
    with call.system.database.snapshot() as connection:
        _check_terms(settings_of(connection, [call.space])[call.space].ontology, predicate, status)
        view, is_open = View(connection, call, user_id), (status or "").lower() == "open"
        wanted = ItemFilter(
            owners=view.identities_of(entity) if entity else view.own_identities if user_id else None,
            predicates=[predicate] if predicate else None,
            status=None if is_open else status,
            is_open=is_open or None,
            overdue=overdue,
            since=since,
            until=until,
        )
        return page(view.items(as_of).by_date(wanted, after(cursor, 3), limit + 1), limit, date_order)


def _check_terms(ontology: Ontology, predicate: str | None, status: str | None) -> None:
    """A misspelt one would pass for an empty list."""
    predicates = ontology.item_predicates
    if predicate and predicate not in predicates:
        raise InvalidInput(f"no items have the predicate {predicate!r}; use one of {', '.join(predicates)}")
    statuses = dict.fromkeys(["open", *(name.lower() for one in predicates.values() for name in one.statuses)])
    if status and status.lower() not in statuses:
        raise InvalidInput(f"no items have the status {status!r}; use one of {', '.join(statuses)}")


@ITEMS.route("GET /items/{item_id}")
def get_item(call: Call, item_id: Key, *, user_id: UserId | None = None) -> ItemWithHistory:
    """Get an item with its quotes and every state that it has had."""
    with call.system.database.snapshot() as connection:
        if not (history := View(connection, call, user_id).items().history(item_id)):
            raise NotFound(f"no item of the space {call.space!r} has the id {item_id!r}; see list_items")
        predicate = settings_of(connection, [call.space])[call.space].ontology.predicates.get(history[-1].predicate)
    states = [state.model_copy(update={"quotes": (), "overdue": False}) for state in history]
    return ItemWithHistory(**vars(history[-1]), history=states, statuses=predicate.statuses if predicate else ())


@ITEMS.route("POST /items/{item_id}", example={"item_id": "…", "status": "done"})
def update_item(
    call: Call,
    item_id: Key,
    *,
    status: Annotated[Key | None, Field(description="Such as done or cancelled")] = None,
    text: Value | None = None,
    date: Day | None = None,
    properties: Annotated[Mapping[str, JsonValue] | None, Field(description="Those that change")] = None,
    idempotency_key: IdempotencyKey = None,
) -> ItemWithHistory:
    """Complete, cancel, move or correct an item. What is not given stays, and the change outlives any reprocessing."""
    if not (status or (text or "").strip() or date or properties):
        raise InvalidInput("give what to change: status, text, date or properties")
    if None in (properties or {}).values():
        raise InvalidInput("a property can be changed, and not removed; give it a value")

    def decide(builder: EventBuilder) -> Iterator[ClaimsMade]:
        item = builder.item(item_id)
        plain, named = stated_properties(properties or {}, item.predicate, builder.ontology)
        key = builder.ontology.predicates[item.predicate].key if item.predicate in builder.ontology.predicates else None
        if key in plain and item_key(str(plain[key or ""])) != item_key(item.key or ""):
            raise InvalidInput(f"{key} is the item's key, and cannot change; forget the item, and state it anew")
        parties = {name: builder.mention(builder.entity(str(party)).entity_id) for name, party in named.items()}
        yield builder.follow_up(item, status=status, text=text, date=date, properties=plain, parties=parties)

    give(call, idempotency_key, ("item", item_id, status, text, date, properties), decide)
    return get_item.function(call, item_id)
