"""Operations that read entities, their facts and their relations."""

from typing import Annotated

from pydantic import Field

from retold.agents.memory import KnownFact, KnownRelation, Profile
from retold.features.arguments import AsOf, EntityName, Key
from retold.features.memory.viewers import View
from retold.features.operation import Call, Part
from retold.features.paging import Cursor, Limit, Page, after, page, sorted_page
from retold.projections.facts import directory
from retold.projections.facts.directory import ListedEntity
from retold.projections.facts.entities import the_one
from retold.projections.facts.evidence import Evidence, evidence_for
from retold.projections.facts.profiles import ProfileOptions
from retold.projections.visible import directory as visible_directory
from retold.projections.visible.memory import memory_of

ENTITIES = Part("Entities")
_ITEMS = 50  # of each predicate


@ENTITIES.route("GET /entities", example={"search": "iva", "kind": "person"})
def list_entities(
    call: Call,
    search: Annotated[str | None, Field(max_length=1000, description="A part of a name, or a nickname")] = None,
    *,
    kind: Key | None = None,
    cursor: Cursor | None = None,
    limit: Limit = 100,
) -> Page[ListedEntity]:
    """List people, organisations and other things, by name."""
    with call.system.database.snapshot(routine=not (search or call.viewer)) as connection:
        if call.viewer:
            memory = memory_of(connection, call.space, call.viewer)
            found = visible_directory.entities(memory, search, kind, after(cursor, 2), limit + 1)
        else:
            found = directory.entities(connection, call.space, search, kind, after(cursor, 2), limit + 1)
    return page(found, limit, lambda entity: (entity.name, entity.entity_id))


@ENTITIES.route("GET /entities/{entity}", example={"entity": "Ivan"})
def profile(call: Call, entity: EntityName, *, as_of: AsOf | None = None, known_at: AsOf | None = None) -> Profile:
    """Get someone's facts, history, relations and latest items, each with its quotes.

    `as_of` shows what was true at that time, and `known_at` what the memory held then.
    """
    with call.system.database.snapshot(routine=True) as connection:
        view = View(connection, call)
        return view.profile(view.entity_id(entity), ProfileOptions(as_of, known_at, items=_ITEMS), entity)


@ENTITIES.route("GET /entities/{entity}/timeline", example={"entity": "Ivan", "predicate": "city"})
def timeline(
    call: Call,
    entity: EntityName,
    predicate: Key | None = None,
    *,
    as_of: AsOf | None = None,
    known_at: AsOf | None = None,
    cursor: Cursor | None = None,
    limit: Limit = 100,
) -> Page[KnownFact]:
    """List someone's past, present and announced facts, earliest first. With `as_of`, those begun by then."""
    found = profile.function(call, entity, as_of=as_of, known_at=known_at)
    facts = [fact for fact in (*found.history, *found.facts, *found.announced) if predicate in (None, fact.predicate)]
    return sorted_page(facts, cursor, limit, lambda fact: (fact.valid_from, fact.valid_until or "open", fact.fact_id))


@ENTITIES.route("GET /relations", example={"entity": "Ivan"})
def list_relations(
    call: Call,
    entity: EntityName | None = None,
    *,
    relation_type: Key | None = None,
    cursor: Cursor | None = None,
    limit: Limit = 100,
) -> Page[KnownRelation]:
    """List past and present relations with their members: all, or those of one entity."""
    with call.system.database.snapshot() as connection:
        [last] = after(cursor, 1) or [""]
        if call.viewer:
            memory = memory_of(connection, call.space, call.viewer)
            entity_id = visible_directory.the_one(memory, entity).entity.entity_id if entity else None
            found = visible_directory.relations(memory, entity_id, relation_type, last, limit + 1)
        else:
            entity_id = the_one(connection, call.space, entity).entity_id if entity else None
            found = directory.relations(connection, call.space, entity_id, relation_type, last, limit + 1)
    return page(found, limit, lambda relation: [relation.relation_id])


@ENTITIES.route("GET /facts/{fact_id}")
def get_fact(call: Call, fact_id: Key) -> Evidence:
    """Get a fact with its quotes and the decisions that made it."""
    with call.system.database.snapshot() as connection:
        return evidence_for(connection, call.space, fact_id, "fact")


@ENTITIES.route("GET /relations/{relation_id}")
def get_relation(call: Call, relation_id: Key) -> Evidence:
    """Get a relation's quotes and the decisions that made it."""
    with call.system.database.snapshot() as connection:
        return evidence_for(connection, call.space, relation_id, "relation")
