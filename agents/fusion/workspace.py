"""One batch's view of a space: what was read from the state, under what the batch has changed."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping
from typing import TypeVar

from retold.agents.fusion.keys import ENTITIES_A_KEY, KeyIndex
from retold.agents.fusion.state import ANY_VALUE, Entry, Position, State, StoredClaim, Subject, item_group_of
from retold.schemas.rows import EntityRow, FactRow, ItemRow, Placement, RelationRow, ReviewRow

Key = TypeVar("Key", bound=Hashable)


class Workspace:
    """The decider's only way to the state. It reads each key at most once, and a row that is here already wins."""

    def __init__(self, position: Position, state: State | None) -> None:
        self.space, self.chain, self.ontology = position.space, position.chain, position.ontology
        self.state = state  # None: the space is empty
        self._read: dict[str, set[Hashable]] = defaultdict(set)
        self._erased: set[str] = set()

        self.entries: dict[str, Entry] = {}
        self.placements: dict[str, Placement] = {}
        self.entities: dict[str, EntityRow] = {}
        self.facts: dict[str, FactRow] = {}
        self.relations: dict[str, RelationRow] = {}
        self.reviews: dict[str, ReviewRow] = {}
        self.items: dict[str, list[ItemRow]] = defaultdict(list)  # by group, without the retracted

        self._by_source: dict[str, list[str]] = defaultdict(list)
        self._by_entity: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        self._by_item_group: dict[str, set[str]] = defaultdict(set)
        self._by_key = KeyIndex()
        self._by_root: dict[str, set[str]] = defaultdict(set)
        self._rows_on: dict[Subject, set[str]] = defaultdict(set)
        self._mirrors: dict[str, str] = {}
        self._reviews_of: dict[str | None, set[str]] = defaultdict(set)

        # What the next decisions must carry. Dicts, because their order is the order of the log.
        self.changed_placements: dict[str, None] = {}
        self.changed_entities: dict[str, str] = {}  # with the reason
        self.changed_reviews: dict[str, None] = {}
        self.dirty: dict[Subject, set[str] | None] = {}  # with its value groups; None for the whole
        self.dirty_items: dict[str, None] = {}  # their groups
        self.to_recheck: dict[str, None] = {}  # entities that have lost a claim

    def _not_yet_read(self, question: str, keys: Iterable[Key]) -> list[Key]:
        asked = self._read[question]
        new = [key for key in dict.fromkeys(keys) if key not in asked]
        asked.update(new)
        return new

    # Claims

    def add(self, entry: Entry) -> None:
        if entry.claim_id not in self.entries:
            self.entries[entry.claim_id] = entry
            self._by_source[entry.origin.source].append(entry.claim_id)
            if group := item_group_of(self.space, entry):
                self._by_item_group[group].add(entry.claim_id)

    def place(self, placement: Placement) -> None:
        self._index(placement)
        self.changed_placements[placement.claim_id] = None

    def _index(self, placement: Placement) -> None:
        self.placements[placement.claim_id] = placement
        for entity_id in filter(None, placement.entities):
            self._by_entity[entity_id][placement.topic].add(placement.claim_id)

    def _take(self, stored: Iterable[StoredClaim]) -> None:
        for entry, placement in stored:
            if entry.claim_id not in self.entries and entry.claim_id not in self._erased:
                self.add(entry)
                if placement:
                    self._index(placement)

    def load_sources(self, sources: Iterable[str]) -> None:
        if (new := self._not_yet_read("source", sources)) and self.state:
            self._take(self.state.of_sources(new))

    def of_source(self, source: str) -> list[Entry]:
        self.load_sources([source])
        return [self.entries[claim_id] for claim_id in self._by_source[source] if claim_id in self.entries]

    def load_subjects(self, subjects: Iterable[Subject]) -> None:
        """Reads the claims and rows of these timelines and relations, for all merged identities."""
        wanted = ((member, predicate) for entity_id, predicate in subjects for member in self.cluster(entity_id))
        if not ((new := self._not_yet_read("subject", wanted)) and self.state):
            return
        self._take_with_entities(self.state.on_subjects(new))
        types = self.ontology.relations
        facts = self.state.facts(on) if (on := [subject for subject in new if subject[1] not in types]) else []
        relations = [*self.state.relations(on)] if (on := [subject for subject in new if subject[1] in types]) else []
        if mirrored := [fact.fact_id for fact in facts if fact.value_entity_id]:
            relations += self.state.mirrors(mirrored)
        self._take_facts(facts)
        for relation in relations:
            if relation.relation_id not in self.relations and relation.relation_id not in self._erased:
                self.put_relation(relation)

    def load_value_groups(self, value_groups: Mapping[Subject, Collection[str]]) -> None:
        """Reads these value groups' claims and facts, and any claims that may bear on every value."""
        wanted = (
            (member, predicate, value_group)
            for (entity_id, predicate), own in value_groups.items()
            for member in self.cluster(entity_id)
            for value_group in (ANY_VALUE, *own)
        )
        if not ((new := self._not_yet_read("value group", wanted)) and self.state):
            return
        self._take_with_entities(stored := self.state.in_value_groups(new))
        if fact_ids := {placed.target_id for _, placed in stored if placed and placed.target_id}:
            self._take_facts(self.state.facts_by_id(fact_ids))

    def _take_with_entities(self, stored: Collection[StoredClaim]) -> None:
        self._take(stored)
        self.load_entities(entity_id for _, placed in stored if placed for entity_id in placed.entities if entity_id)
        self.load_entities(entry.origin.speaker_id for entry, _ in stored if entry.origin.speaker_id)

    def _take_facts(self, facts: Iterable[FactRow]) -> None:
        for fact in facts:
            if fact.fact_id not in self.facts and fact.fact_id not in self._erased:
                self.put_fact(fact)

    def on_subject(
        self, entity_id: str, predicate: str, value_groups: Collection[str] | None = None
    ) -> list[tuple[Entry, Placement]]:
        """The live claims under a predicate that mention the entity, or one that is merged with it."""
        if value_groups is None:
            self.load_subjects([(entity_id, predicate)])
        else:
            self.load_value_groups({(entity_id, predicate): value_groups})
        cluster = self.cluster(entity_id)
        found = {claim_id for member in cluster for claim_id in self._by_entity[member][predicate]}
        if value_groups is not None:
            placed = filter(None, map(self.placements.get, found))
            found = {placement.claim_id for placement in placed if (placement.strand or ANY_VALUE) in value_groups}
        return self._live(found, cluster)

    def load_item_groups(self, groups: Iterable[str]) -> None:
        if (new := self._not_yet_read("item group", groups)) and self.state:
            self._take_with_entities(self.state.in_item_groups(new))
            for row in self.state.items(new):
                self.items[row.item_group].append(row)

    def in_item_group(self, group: str) -> list[tuple[Entry, Placement]]:
        """The live claims on a group's items."""
        self.load_item_groups([group])
        placed = filter(None, map(self.placements.get, sorted(self._by_item_group[group])))
        return [(self.entries[placement.claim_id], placement) for placement in placed if placement.live]

    def load_mentions(self, entity_ids: Iterable[str]) -> None:
        if (new := self._not_yet_read("mentioning", entity_ids)) and self.state:
            self._take(self.state.mentioning(new))

    def mentioning(self, entity_id: str) -> list[tuple[Entry, Placement]]:
        """The live claims that mention this very identity."""
        self.load_mentions([entity_id])
        return self._live(set().union(*self._by_entity[entity_id].values()), {entity_id})

    def _live(self, claim_ids: set[str], among: set[str]) -> list[tuple[Entry, Placement]]:
        placed = (self.placements[claim_id] for claim_id in claim_ids if claim_id in self.placements)
        live = [(self.entries[p.claim_id], p) for p in placed if p.live and not among.isdisjoint(p.entities)]
        return sorted(live, key=lambda pair: pair[0].order)

    # Entities

    def load_entities(self, entity_ids: Iterable[str]) -> None:
        new = self._not_yet_read("entity", (entity_id for entity_id in entity_ids if entity_id not in self.entities))
        if new and self.state:
            for row in self.state.entities(new):
                if row.entity_id not in self.entities and row.entity_id not in self._erased:
                    self._keep(row)

    def entity(self, entity_id: str) -> EntityRow | None:
        if entity_id not in self.entities:
            self.load_entities([entity_id])
        return self.entities.get(entity_id)

    def root(self, entity_id: str) -> str:
        row = self.entity(entity_id)
        return row.root_id if row else entity_id

    def cluster(self, entity_id: str) -> set[str]:
        return self._by_root.get(self.root(entity_id)) or {entity_id}

    def put_entity(self, row: EntityRow, reason: str) -> None:
        self._keep(row)
        self.changed_entities.setdefault(row.entity_id, reason)

    def _keep(self, row: EntityRow) -> None:
        if old := self.entities.get(row.entity_id):
            self._by_root[old.root_id].discard(row.entity_id)
        self.entities[row.entity_id] = row
        self._by_root[row.root_id].add(row.entity_id)
        self._by_key.add(row)

    def load_keys(self, keys: Iterable[str]) -> None:
        if (new := self._not_yet_read("key", keys)) and self.state:
            self.load_entities(self.state.by_keys(new, None))

    def find(self, keys: Collection[str], limit: int | None = ENTITIES_A_KEY) -> list[EntityRow]:
        """Entities that may have one of the keys."""
        self.load_keys(keys)
        return self._rows({entity_id for key in keys for entity_id in self._by_key.with_key(key, limit)})

    def find_within(self, keys: Collection[str], scopes: frozenset[str]) -> list[EntityRow]:
        """Entities that may have one of the keys, and are in one of the scopes."""
        if (new := self._not_yet_read("scoped", ((key, scopes) for key in keys))) and self.state:
            self.load_entities(self.state.by_keys([key for key, _ in new], scopes))
        rows = self._rows({entity_id for key in keys for entity_id in self._by_key.within(key, scopes)})
        return [row for row in rows if not scopes.isdisjoint(row.scopes)]

    def _rows(self, entity_ids: set[str]) -> list[EntityRow]:
        return [self.entities[entity_id] for entity_id in sorted(entity_ids) if entity_id in self.entities]

    # Facts, relations and reviews

    def put_fact(self, row: FactRow) -> None:
        self.facts[row.fact_id] = row
        self._rows_on[row.entity_id, row.predicate].add(row.fact_id)

    def put_relation(self, row: RelationRow) -> None:
        self.relations[row.relation_id] = row
        if row.fact_id:
            self._mirrors[row.fact_id] = row.relation_id
            return
        for member in row.members:
            self._rows_on[member.entity_id, row.relation_type].add(row.relation_id)

    def facts_on(self, entity_id: str, predicate: str) -> list[FactRow]:
        cluster = self.cluster(entity_id)
        rows = (self.facts.get(row_id) for row_id in self._row_ids(cluster, predicate))
        return [row for row in rows if row and row.status != "retracted" and row.entity_id in cluster]

    def relations_on(self, entity_id: str, relation_type: str) -> list[RelationRow]:
        cluster = self.cluster(entity_id)
        rows = (self.relations.get(row_id) for row_id in self._row_ids(cluster, relation_type))
        return [r for r in rows if r and r.status == "accepted" and any(m.entity_id in cluster for m in r.members)]

    def _row_ids(self, cluster: set[str], predicate: str) -> list[str]:
        return sorted({row_id for member in cluster for row_id in self._rows_on.get((member, predicate), ())})

    def subjects_of(self, row_ids: set[str]) -> list[Subject]:
        """The subjects of these facts and relations."""
        here = [subject for subject, rows in self._rows_on.items() if not rows.isdisjoint(row_ids)]
        rows = self.state.rows(row_ids).values() if self.state else ()
        facts = {(row.entity_id, row.predicate) for row in rows if isinstance(row, FactRow)}
        relations = (row for row in rows if isinstance(row, RelationRow) and row.fact_id is None)
        return [*here, *sorted(facts | {(row.members[0].entity_id, row.relation_type) for row in relations})]

    def mirror(self, fact_id: str) -> RelationRow | None:
        return self.relations.get(self._mirrors.get(fact_id, ""))

    def load_reviews(self, review_ids: Iterable[str] = (), entity_ids: Iterable[str] = ()) -> None:
        by_id, by_entity = self._not_yet_read("review", review_ids), self._not_yet_read("reviews of", entity_ids)
        if (by_id or by_entity) and self.state:
            for row in self.state.reviews(by_id, by_entity):
                if row.review_id not in self.reviews and row.review_id not in self._erased:
                    self.reviews[row.review_id] = row
                    self._reviews_of[row.entity_id].add(row.review_id)

    def review(self, review_id: str) -> ReviewRow | None:
        self.load_reviews([review_id])
        return self.reviews.get(review_id)

    def reviews_of(self, entity_ids: Collection[str]) -> list[ReviewRow]:
        self.load_reviews(entity_ids=entity_ids)
        found = sorted({review_id for entity_id in entity_ids for review_id in self._reviews_of.get(entity_id, ())})
        return [self.reviews[review_id] for review_id in found if review_id in self.reviews]

    def put_review(self, row: ReviewRow) -> None:
        self.reviews[row.review_id] = row
        self._reviews_of[row.entity_id].add(row.review_id)
        self.changed_reviews[row.review_id] = None

    def forget(self, row_id: str) -> None:
        """Drops an erased claim or row, and keeps the state's copy from being read again."""
        self._erased.add(row_id)
        if entity := self.entities.get(row_id):
            self._by_root[entity.root_id].discard(row_id)
        for table in (self.entries, self.placements, self.entities, self.facts, self.relations, self.reviews):
            table.pop(row_id, None)
        for changed in (self.changed_placements, self.changed_entities, self.changed_reviews):
            changed.pop(row_id, None)
