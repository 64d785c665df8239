"""The memory as one person may see it. Fusion's own rules work it out again from the claims visible to them.

Filtering the stored rows would not do: hidden words may have ended, disputed, enriched or renamed any of them.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import UTC, datetime
from functools import cached_property

from retold.agents.fusion.entities import UNNAMED
from retold.agents.fusion.facts import SubjectFusion
from retold.agents.fusion.items import rows_of, timelines_of
from retold.agents.fusion.outcome import Step
from retold.agents.fusion.relations import settle_relations
from retold.agents.fusion.state import Entry, Position, StoredClaim, Subject
from retold.agents.fusion.workspace import Workspace
from retold.agents.values import words
from retold.projections.claims.space_settings import LATEST
from retold.projections.db.database import Connection
from retold.projections.facts.fusion_state import positions
from retold.projections.visible.bounds import Visibility, visibility_of
from retold.projections.visible.claims import STORED_CLAIM, VisibleState, live_claims, stored_claims_of
from retold.projections.visible.names import VisibleEntity, is_naming, mentions_in, named
from retold.schemas.claims import PERSON, Mention, Reading, RelationClaim
from retold.schemas.rows import EntityRow, FactRow, ItemRow, RelationRow

_NAMED_BY = 10  # the claims of each topic that are read for an identity's names
_FEW_CLAIMS = 2000


class VisibleMemory:
    """For one snapshot. It writes nothing: the decisions that settling yields are dropped."""

    def __init__(self, connection: Connection, visibility: Visibility) -> None:
        self.connection, self.visibility = connection, visibility
        self.evidence: dict[str, list[Entry]] = {}  # of the facts, relations and items that were worked out
        self._step = Step(LATEST, datetime.now(UTC))
        self._facts: dict[Subject, list[FactRow]] = {}
        self._is_hidden: dict[Subject, bool] = {}  # whether any claim on it is
        self._entities: dict[str, VisibleEntity | None] = {}

    @cached_property
    def _position(self) -> Position:
        return positions(self.connection, [self.visibility.space])[self.visibility.space]

    @cached_property
    def _state(self) -> VisibleState:
        return VisibleState(self.connection, self._position, self.visibility)

    @cached_property
    def _work(self) -> Workspace:
        return Workspace(self._position, self._state)

    def _rows(self, query: str, **more: object) -> list[tuple[str, ...]]:
        return self.connection.execute(query, self.visibility.parameters | more).fetchall()

    # Entities

    def cluster(self, entity_id: str) -> list[EntityRow]:
        """The stored rows of an entity's identities. Their names are not for showing."""
        return list(filter(None, map(self._work.entity, sorted(self._work.cluster(entity_id)))))

    def with_keys(self, keys: Collection[str], limit: int) -> list[str]:
        """Identities that a visible claim mentions, up to `limit` a key. The key itself may be a hidden name's."""
        # Thousands may share a name. If few claims could be visible, only those whom they mention are checked.
        query = f"""WITH possible AS (
                        SELECT claim_id FROM claims WHERE space = %(space)s AND chat IS NULL AND run IS NULL
                        UNION ALL SELECT claim_id FROM unnest(%(shared)s::text[] || %(unshared)s::text[]) AS s (chat),
                            LATERAL (SELECT claim_id FROM claims WHERE space = %(space)s AND chat = s.chat
                                     AND run IS NULL UNION ALL SELECT claim_id FROM claims
                                     WHERE space = %(space)s AND chat = s.chat AND run IS NOT NULL OFFSET 0) c
                        LIMIT {_FEW_CLAIMS})
                    SELECT DISTINCT entity_id FROM unnest(%(keys)s::text[]) AS s (key), LATERAL (
                        SELECT entity_id FROM (
                            SELECT entity_id FROM entity_keys WHERE space = %(space)s AND key = s.key
                            AND ((SELECT count(*) FROM possible) = {_FEW_CLAIMS} OR entity_id IN (
                                SELECT unnest((SELECT entities FROM placements
                                               WHERE space = %(space)s AND claim_id = possible.claim_id))
                                FROM possible)) OFFSET 0) k
                        WHERE EXISTS (
                            SELECT FROM {live_claims("entity_id = k.entity_id")} AND {self.visibility.claim} OFFSET 0)
                        LIMIT {limit}) found"""
        return [entity_id for (entity_id,) in self._rows(query, keys=list(keys))] if keys else []

    def entities(self, entity_ids: Iterable[str]) -> dict[str, VisibleEntity]:
        """By the id asked for. One that nothing visible names is left out."""
        self._work.load_entities(asked := set(entity_ids))
        roots = {entity_id: self._work.root(entity_id) for entity_id in asked if self._work.entity(entity_id)}
        if new := {root: self.cluster(root) for root in roots.values() if root not in self._entities}:
            claims = self._naming_claims([row for cluster in new.values() for row in cluster])
            for root, cluster in new.items():
                found = [claim for row in cluster for claim in claims[row.entity_id]]
                self._entities[root] = named(cluster, self._mentions(found, cluster))
        return {entity_id: entity for entity_id, root in roots.items() if (entity := self._entities[root])}

    def names(self, entity_ids: Collection[str]) -> dict[str, str]:
        found = self.entities(entity_ids)
        return {entity_id: found[entity_id].entity.name if entity_id in found else UNNAMED for entity_id in entity_ids}

    def _naming_claims(self, rows: Sequence[EntityRow]) -> dict[str, list[StoredClaim]]:
        claims = {row.entity_id: list(self._state.loaded.get(row.entity_id, ())) for row in rows}
        # Thousands of hidden claims may mention one employer, and the visible claim at hand has its name.
        further = [row.kind == PERSON or not claims[row.entity_id] for row in rows]
        wanted = "entity_id = s.id AND topic = t.topic"
        query = f"""SELECT s.id, found.* FROM unnest(%(ids)s::text[], %(further)s::bool[]) AS s (id, further),
                    LATERAL (SELECT '' AS topic UNION SELECT topic FROM mentions
                             WHERE s.further AND space = %(space)s AND entity_id = s.id) t,
                    LATERAL (SELECT {STORED_CLAIM} FROM {live_claims(wanted)} AND {self.visibility.claim}
                             LIMIT CASE WHEN t.topic > '' THEN {_NAMED_BY} END) found"""
        asked = self.visibility.parameters | {"ids": list(claims), "further": further}
        for entity_id, *row in self.connection.execute(query, asked):
            claims[entity_id].append(stored_claims_of(*row))
        return claims

    def _mentions(self, claims: Iterable[StoredClaim], cluster: Sequence[EntityRow]) -> list[tuple[Entry, Mention]]:
        """Without the operator's confirmations of a name that a chat had given: that chat may be hidden."""
        ids, ontology = {row.entity_id for row in cluster}, self._position.ontology
        mentions = list(mentions_in(claims, ids, ontology))
        if not any(is_naming(entry) for entry, _ in mentions):
            return mentions
        every = [
            (entry.seq, name)
            for entry, mention in mentions_in(self._state.mentioning(ids), ids, ontology)
            for name in (mention.name, *mention.aliases)
            if entry.origin.chat
        ]
        return [
            (entry, mention)
            for entry, mention in mentions
            if not (is_naming(entry) and any(seq < entry.seq and name == mention.name for seq, name in every))
        ]

    # Facts and relations

    def topics(self, roots: Collection[str]) -> list[Subject]:
        """Each predicate of facts and each relation type under which any claim mentions these entities."""
        self._work.load_entities(roots)
        query = """SELECT id, topic FROM unnest(%(ids)s::text[]) id, LATERAL (SELECT DISTINCT topic FROM mentions
                   WHERE space = %(space)s AND entity_id = id AND topic > '') t"""
        rows = (
            self._rows(query, ids=[identity for root in roots for identity in self._work.cluster(root)])
            if roots
            else ()
        )
        of_items = self._position.ontology.item_predicates
        return sorted({(self._work.root(entity_id), topic) for entity_id, topic in rows if topic not in of_items})

    def differing(self, subjects: Collection[Subject]) -> set[Subject]:
        """The timelines among these whose stored facts may differ from the visible ones. The others can be shown."""
        if not subjects:
            return set()
        work = self._work
        work.load_entities(root for root, _ in subjects)
        timelines = {(root, topic) for root, topic in subjects if topic not in work.ontology.relations}
        mirrored = {timeline for timeline in timelines if self._is_mirrored(timeline[1])}
        predicates = work.ontology.predicates
        bearing = {
            (root, topic): [(root, one) for one in (topic, *(predicates[topic].links if topic in predicates else ()))]
            for root, topic in timelines - mirrored
        }
        new = set().union(*bearing.values()).difference(self._is_hidden)
        asked = [(one, topic) for root, topic in new for one in work.cluster(root)]
        query = f"""SELECT id, topic FROM unnest(%(ids)s::text[], %(topics)s::text[]) AS s (id, topic) WHERE EXISTS (
                        SELECT FROM {live_claims("entity_id = s.id AND topic = s.topic")}
                        AND NOT {self.visibility.claim} OFFSET 0)"""
        rows = (
            self._rows(query, ids=[identity for identity, _ in asked], topics=[topic for _, topic in asked])
            if asked
            else ()
        )
        hidden = {(work.root(entity_id), topic) for entity_id, topic in rows}
        self._is_hidden |= {subject: subject in hidden for subject in new}
        return mirrored | {timeline for timeline, on in bearing.items() if any(map(self._is_hidden.get, on))}

    def _is_mirrored(self, topic: str) -> bool:
        predicate = self._position.ontology.predicates.get(topic)
        return bool(predicate and predicate.relation)

    def facts(self, subjects: Collection[Subject]) -> list[FactRow]:
        """The accepted facts of these timelines, each a root and a predicate."""
        if new := sorted(set(subjects) - self._facts.keys()):
            self._work.load_subjects(new)
            self._name_values(new)
        for root, predicate in new:
            list(SubjectFusion(self._work, self._step, root, predicate, None).decisions())
            evidence = self._by_target(root, predicate)
            rows = (row for row in self._work.facts_on(root, predicate) if row.status == "accepted")
            kept = [row for row in rows if not self._ends_a_hidden_value(row, evidence[row.fact_id])]
            self._facts[root, predicate] = kept
            self.evidence |= {row.fact_id: evidence[row.fact_id] for row in kept}
        return [row for subject in sorted(subjects) for row in self._facts[subject]]

    def _name_values(self, subjects: Collection[Subject]) -> None:
        """An employment whose claim does not name the employer takes the entity's name as its value."""
        work = self._work
        unnamed = {
            entity_id
            for root, topic in subjects
            for entry, placement in work.on_subject(root, topic)
            if isinstance(entry.claim, RelationClaim)
            for member, entity_id in zip(entry.claim.members, placement.entities, strict=False)
            if entity_id and not member.entity.name
        }
        for entity_id, name in self.names(unnamed).items():
            if row := work.entity(entity_id):
                work.entities[entity_id] = row.model_copy(update={"name": name})

    def _ends_a_hidden_value(self, row: FactRow, evidence: Sequence[Entry]) -> bool:
        """For "I quit", a model copies the employer from the memory, where it may be known from hidden words alone."""
        return row.version == self._step.version and all(
            entry.claim
            and getattr(entry.claim, "reading", None) is Reading.ENDED
            and (words(row.value).isdisjoint(words(entry.claim.quote)) if entry.claim.quote else entry.claim.inferred)
            for entry in evidence
        )

    def _by_target(self, root: str, topic: str) -> dict[str | None, list[Entry]]:
        evidence = defaultdict(list)
        for entry, placement in self._work.on_subject(root, topic):
            evidence[placement.target_id].append(entry)
        return evidence

    def relations(self, subjects: Collection[Subject]) -> list[RelationRow]:
        """The accepted relations of these entities under these topics, those that mirror a fact included."""
        work, found = self._work, dict[str, RelationRow]()
        mirrored = [subject for subject in subjects if self._is_mirrored(subject[1])]
        direct = [subject for subject in subjects if subject[1] in work.ontology.relations]
        work.load_subjects([*direct, *mirrored])
        for relation_type in sorted({topic for _, topic in direct}):
            roots = [root for root, topic in direct if topic == relation_type]
            list(settle_relations(work, self._step, relation_type, roots))
            for root in roots:
                evidence = self._by_target(root, relation_type)
                for row in work.relations_on(root, relation_type):
                    found[row.relation_id], self.evidence[row.relation_id] = row, evidence[row.relation_id]
        holders = {
            (work.root(holder), topic)
            for root, topic in mirrored
            for _, placement in work.on_subject(root, topic)
            for holder in placement.entities[:2]
            if holder and (work.root(holder) == root or work.entities[holder].kind == PERSON)
        }
        asked = {root for root, _ in mirrored}
        for fact in self.facts(holders):
            mirror = work.mirror(fact.fact_id)
            if mirror and mirror.status == "accepted" and not asked.isdisjoint((fact.entity_id, fact.value_entity_id)):
                found[mirror.relation_id] = mirror
        # Not by id, since hidden claims have a part in which id a row gets.
        return sorted(found.values(), key=lambda row: (row.relation_type, self._first_said(row)))

    def _first_said(self, row: RelationRow) -> list[tuple[datetime, str, int, str, str]]:
        return [entry.order for entry in self.evidence[row.fact_id or row.relation_id][:1]]

    def items(self, groups: Collection[str]) -> list[ItemRow]:
        """Every state of the items of these groups."""
        if not groups:
            return []
        work = self._work
        work.load_item_groups(groups)
        timelines = [line for group in groups for line in timelines_of(work, group, work.in_item_group(group))]
        for line in timelines:
            self.evidence[line.item_id] = [said.entry for state in line.states for said in state.evidence]
        return [row for line in timelines for row in rows_of(line)]


def memory_of(connection: Connection, space: str, viewer: str, writing_in: str | None = None) -> VisibleMemory:
    """What the person with this entity id may see. The connection must be in a snapshot."""
    return VisibleMemory(connection, visibility_of(connection, space, viewer, writing_in))
