"""Finds, lists and describes the entities and relations that one person may see."""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from typing import Any

import orjson

from retold.agents import names
from retold.agents.fusion import keys
from retold.agents.memory import KnownEntity, KnownRelation, Profile, Quote
from retold.agents.values import value_key
from retold.projections.facts.directory import ListedEntity
from retold.projections.facts.entities import keys_for
from retold.projections.facts.profiles import ProfileOptions, ProfileReader, known_relation
from retold.projections.facts.quotes import first_and_latest_quotes
from retold.projections.visible.claims import live_claims
from retold.projections.visible.items import VisibleItems
from retold.projections.visible.memory import VisibleMemory
from retold.projections.visible.names import VisibleEntity
from retold.schemas import ids
from retold.schemas.claims import PERSON
from retold.schemas.errors import Ambiguous, InvalidInput, NotFound
from retold.schemas.rows import RelationRow

_LOOKED_AT = 200  # for each key
_LISTED = 10
_COLUMNS = ("company", "position", "city")


def visible_profile(memory: VisibleMemory, entity_id: str, options: ProfileOptions, unknown_as: str) -> Profile:
    """`unknown_as` is the name for someone whom nothing visible names, or whom the memory has not met."""
    if options.known_at:
        raise InvalidInput("known_at is only for the owner of the whole space; leave it out, or use as_of")
    if not (cluster := memory.cluster(entity_id)):
        return Profile(entity_id=entity_id, name=unknown_as, kind=PERSON)
    root = cluster[0].root_id
    reader = _VisibleReader(memory, root, options)
    found = memory.entities([root]).get(root)
    return reader.profile(found.entity if found else KnownEntity(entity_id=root, name=unknown_as, kind=cluster[0].kind))


class _VisibleReader(ProfileReader):
    """Reads the stored facts of timelines in which nothing is hidden, and for the others the ones worked out again."""

    def __init__(self, memory: VisibleMemory, root: str, options: ProfileOptions) -> None:
        identities = [row.entity_id for row in memory.cluster(root)]
        super().__init__(memory.connection, memory.visibility.space, identities, options)
        self._memory, topics = memory, memory.topics([root])
        self._relations, self._differing = memory.relations(topics), memory.differing(topics)
        self._facts = [vars(row) | {"space": self._space} for row in memory.facts(self._differing)]
        memory.entities([root, *(member.entity_id for row in self._relations for member in row.members)])

    def _as_known(self, kind: str) -> str:
        return """(SELECT * FROM facts WHERE predicate <> ALL (%(differing)s::text[])
                   UNION ALL SELECT * FROM json_populate_recordset(NULL::facts, %(visible)s::json))"""

    def _rows(self, query: str, **more: object) -> list[dict[str, Any]]:
        differing = [topic for _, topic in self._differing]
        return super()._rows(query, differing=differing, visible=orjson.dumps(self._facts).decode(), **more)

    def _item_reader(self) -> VisibleItems:
        return VisibleItems(self._memory, self._options.as_of)

    def _relation_rows(self) -> list[RelationRow]:
        return self._relations

    def _names(self, entity_ids: Collection[str]) -> dict[str, str]:
        return self._memory.names(entity_ids)

    def _quotes(self, target_ids: list[str]) -> dict[str, list[Quote]]:
        evidence = self._memory.evidence
        quotes = super()._quotes([target_id for target_id in target_ids if target_id not in evidence])
        targets = {entry.claim_id: target_id for target_id in target_ids for entry in evidence.get(target_id, ())}
        quotes.update(first_and_latest_quotes(self._connection, self._space, targets if self._options.quotes else {}))
        return quotes


def the_one(memory: VisibleMemory, name: str) -> VisibleEntity:
    """By id, handle or visible name. Someone hidden gets the same answer as someone who does not exist."""
    identities = [name, ids.entity_id(memory.visibility.space, name)]
    if by_id := memory.entities(identities):
        return next(iter(by_id.values()))
    candidates = _distinct(memory, memory.with_keys(keys_for(name), _LOOKED_AT))
    best = max((_fit(name, candidate) for candidate in candidates), default=0)
    if not (found := [candidate for candidate in candidates if best and _fit(name, candidate) == best]):
        raise NotFound(f"nobody is called {name!r} in the user's chats; see list_entities")
    if len(found) > 1:
        listed = "; ".join(f"{candidate.entity.entity_id} {candidate.entity.name}" for candidate in found[:_LISTED])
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
    by_root = {found.entity.entity_id: found for found in memory.entities(entity_ids).values()}
    return sorted(by_root.values(), key=lambda found: (found.entity.name.lower(), found.entity.entity_id))


def _everyone(memory: VisibleMemory) -> list[VisibleEntity]:
    query = f"""SELECT entity_id FROM entities e WHERE space = %(space)s AND status <> 'gone' AND EXISTS (
                    SELECT FROM {live_claims("entity_id = e.entity_id")} AND {memory.visibility.claim} OFFSET 0)"""
    return _distinct(
        memory, [entity_id for (entity_id,) in memory.connection.execute(query, memory.visibility.parameters)]
    )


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

    page = [candidate for candidate in _everyone(memory) if fits(candidate)][:limit]
    now = datetime.now(UTC)
    facts = memory.facts([(found.entity.entity_id, predicate) for found in page for predicate in _COLUMNS])
    current = {
        (row.entity_id, row.predicate): row.value
        for row in sorted(facts, key=lambda row: (row.confidence, row.valid_from))
        if row.holds_at(now)
    }
    return [_listed(memory, found, current) for found in page]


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
    roots = [entity_id] if entity_id else [found.entity.entity_id for found in _everyone(memory)]
    rows = [row for row in memory.relations(memory.topics(roots)) if relation_type in (None, row.relation_type)]
    rows = sorted((row for row in rows if row.relation_id > after), key=lambda row: row.relation_id)[:limit]
    called, now = memory.names({member.entity_id for row in rows for member in row.members}), datetime.now(UTC)
    return [known_relation(row, called, now) for row in rows]
