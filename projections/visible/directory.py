"""Finds and lists the entities and relations that one person may see."""

from collections.abc import Sequence
from datetime import UTC, datetime

from retold.agents import names
from retold.agents.fusion import keys
from retold.agents.memory import KnownRelation
from retold.agents.values import value_key
from retold.projections.facts.directory import ListedEntity
from retold.projections.facts.entities import keys_for
from retold.projections.facts.profiles import known_relation
from retold.projections.visible.claims import live_claims
from retold.projections.visible.memory import VisibleMemory
from retold.projections.visible.names import VisibleEntity
from retold.schemas import ids
from retold.schemas.claims import PERSON
from retold.schemas.errors import Ambiguous, NotFound

_LOOKED_AT = 200  # for each key
_LISTED = 10
_COLUMNS = ("company", "position", "city")


def the_one(memory: VisibleMemory, name: str) -> VisibleEntity:
    """By id, handle or visible name. Someone hidden gets the same answer as someone who does not exist."""
    identities = [name, ids.entity_id(memory.visibility.space, name)]
    if by_id := memory.entities(identities):
        return next(iter(by_id.values()))
    candidates = _distinct(memory, memory.with_keys(keys_for(name), _LOOKED_AT))
    best = max((_fit(name, each) for each in candidates), default=0)
    if not (found := [each for each in candidates if best and _fit(name, each) == best]):
        raise NotFound(f"nobody is called {name!r} in the user's chats; see list_entities")
    if len(found) > 1:
        listed = "; ".join(f"{each.entity.entity_id} {each.entity.name}" for each in found[:_LISTED])
        raise Ambiguous(f"{name!r} fits several entities; give one's id: {listed}")
    return found[0]


def _fit(name: str, candidate: VisibleEntity) -> int:
    entity = candidate.entity
    if value_key(name) == value_key(entity.name) or keys.handle_key(name) in map(keys.handle_key, candidate.handles):
        return max(names.Likeness) + 1
    if entity.kind != PERSON:
        return names.Likeness.SAME * (names.thing_key(name) in map(names.thing_key, entity.aliases))
    return max((names.likeness(name, alias) for alias in entity.aliases), default=0)


def _distinct(memory: VisibleMemory, entity_ids: Sequence[str]) -> list[VisibleEntity]:
    by_root = {each.entity.entity_id: each for each in memory.entities(entity_ids).values()}
    return sorted(by_root.values(), key=lambda each: (each.entity.name.lower(), each.entity.entity_id))


def _everyone(memory: VisibleMemory) -> list[VisibleEntity]:
    query = f"""SELECT entity_id FROM entities e WHERE space = %(space)s AND status <> 'gone' AND EXISTS (
                    SELECT FROM {live_claims("entity_id = e.entity_id")} AND {memory.visibility.claim} OFFSET 0)"""
    return _distinct(memory, [each for (each,) in memory.connection.execute(query, memory.visibility.parameters)])


def entities(
    memory: VisibleMemory, search: str | None, kind: str | None, after: Sequence[str] | None, limit: int
) -> list[ListedEntity]:
    """As `directory.entities`."""
    last = (after[0].lower(), after[1]) if after else None

    def fits(candidate: VisibleEntity) -> bool:
        entity = candidate.entity
        if kind not in (None, entity.kind) or (last and (entity.name.lower(), entity.entity_id) <= last):
            return False
        called = " ".join((entity.name, *entity.aliases)).casefold()
        return not search or search.strip().casefold() in called or _fit(search, candidate) > 0

    page = [each for each in _everyone(memory) if fits(each)][:limit]
    now = datetime.now(UTC)
    facts = memory.facts([(each.entity.entity_id, predicate) for each in page for predicate in _COLUMNS])
    current = {
        (row.entity_id, row.predicate): row.value
        for row in sorted(facts, key=lambda row: (row.confidence, row.valid_from))
        if row.valid_from <= now and (row.valid_until is None or row.valid_until > now)
    }
    return [_listed(memory, each, current) for each in page]


def _listed(memory: VisibleMemory, found: VisibleEntity, current: dict[tuple[str, str], str]) -> ListedEntity:
    columns = {predicate: current.get((found.entity.entity_id, predicate)) for predicate in _COLUMNS}
    query = f"""SELECT max(sent_at) FROM messages m WHERE space = %(space)s AND sender_id = ANY (%(ids)s)
                AND deleted_at IS NULL AND {memory.visibility.message}"""
    [(last,)] = memory.connection.execute(query, memory.visibility.parameters | {"ids": list(found.identities)})
    return ListedEntity.model_validate(vars(found.entity) | columns | {"last_contact_at": last})


def relations(
    memory: VisibleMemory, entity_id: str | None, relation_type: str | None, after: str, limit: int
) -> list[KnownRelation]:
    """As `directory.relations`."""
    roots = [entity_id] if entity_id else [each.entity.entity_id for each in _everyone(memory)]
    rows = [row for row in memory.relations(memory.topics(roots)) if relation_type in (None, row.relation_type)]
    rows = sorted((row for row in rows if row.relation_id > after), key=lambda row: row.relation_id)[:limit]
    called, now = memory.names({member.entity_id for row in rows for member in row.members}), datetime.now(UTC)
    return [known_relation(row, called, now) for row in rows]
