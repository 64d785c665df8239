"""Finds or makes the entity of each mention in a claim."""

from datetime import datetime
from functools import cached_property

from retold.agents import names
from retold.agents.fusion import entities, keys, reviews
from retold.agents.fusion.candidates import Candidates, likeness_to
from retold.agents.fusion.namesakes import MAX_SHARING, match_newcomer
from retold.agents.fusion.state import Entry, identity_of, mentions_of, predicate_of
from retold.agents.fusion.workspace import Workspace
from retold.schemas import ids
from retold.schemas.claims import PERSON, Claim, FactClaim, Mention, NameClaim, Reading, RelationClaim, Via
from retold.schemas.rows import EntityRow


class Resolution:
    """Resolves the claims of one reading of a source, in which equal mentions are one entity."""

    def __init__(self, work: Workspace, first: Entry, now: datetime) -> None:
        self._work, self._origin, self._now = work, first.origin, now
        self._resolved: dict[Mention, str] = {}
        self.doubts: tuple[str, ...] = ()  # who the last unclear mention might be

    @cached_property
    def _candidates(self) -> Candidates:
        return Candidates(self._work, self._origin)

    def resolve(self, entry: Entry, claim: Claim, assigned: str | None) -> tuple[str | None, ...]:
        """An entity for each of `mentions_of`, or None where it is unclear and no person has `assigned` one."""
        work = self._work
        self.doubts = ()
        mentions = mentions_of(claim, work.ontology)
        is_denial = isinstance(claim, FactClaim) and claim.reading is Reading.DENIED
        if is_denial and (value := mentions[1]) and not self._known(value, None):
            mentions[1] = None  # "I don't work for Kestrel" makes no firm
        found = [self._entity(mention, entry, slot) if mention else None for slot, mention in enumerate(mentions)]
        if assigned and work.entity(assigned):
            unclear = (slot for slot, mention in enumerate(mentions) if mention and not found[slot])
            if (slot := next(unclear, None)) is not None:
                found[slot] = assigned
                self._absorb(assigned, Mention(entity_id=assigned), entry, None)
        if isinstance(claim, RelationClaim):
            for entity_id in filter(None, found):
                row = work.entities[entity_id]
                if (related := entities.relate(row, claim, tuple(found))) is not row:
                    work.put_entity(related, "found in a relation")
            self._adopt_nameless(claim, found)
        return tuple(found)

    def _adopt_nameless(self, claim: RelationClaim, found: list[str | None]) -> None:
        """ "My wife" had no name, and now someone with an id turns out to be that wife."""
        work, kind = self._work, self._work.ontology.relations.get(claim.relation_type)
        if not (kind and kind.definite and len(claim.members) == 2 and claim.reading is Reading.PLAIN):
            return
        for member, own, other in zip(claim.members, found[:2], found[1::-1], strict=True):
            if not (member.entity.id and own and other and self._origin.kind == "extracted"):
                continue
            row = work.entities[own]
            gender = row.gender or names.gender_of_name(row.name)
            via = Via(of=Mention(entity_id=other), label="", relation_type=claim.relation_type, role=member.role)
            holders = self._candidates.by_relation(Mention(via=via, gender=gender), via, other)
            sure = gender is not None or (len(kind.roles), kind.max_members) == (1, 2)  # there is only one spouse
            nameless = sure and len(holders) == 1 and not holders[0].aliases
            if nameless and not reviews.kept_apart(work, holders[0].entity_id, own):
                entities.merge(work, holders[0].entity_id, own, "adopted by the one who holds that relation")

    def _entity(self, mention: Mention, entry: Entry, slot: int) -> str | None:
        if mention in self._resolved:
            return self._resolved[mention]
        if mention.unclear:
            self.doubts = tuple(
                dict.fromkeys(entity_id for one in mention.candidates for entity_id in self._possible(one))
            )
            return None
        anchor_id = self._entity(mention.via.of, entry, -1) if mention.via else None
        # A person's naming goes to the very identity that they named, whichever merged one the name fits.
        naming = entry.origin.kind == "manual" and isinstance(entry.item, NameClaim)
        named = self._work.entity(mention.entity_id) if naming and mention.entity_id else None
        known = [named.entity_id] if named else self._known(mention, anchor_id)
        if ruled := self._decided_earlier(mention, entry, slot, known):
            known = [ruled]
        if len(known) > 1:
            self.doubts = tuple(known)
            return None
        entity_id = known[0] if known else None
        met = entity_id is None
        if entity_id is None:
            ended = isinstance(entry.item, RelationClaim) and entry.item.reading in (Reading.ENDED, Reading.DENIED)
            if not (mention.name or mention.handle or (anchor_id and not ended)):
                return None
            entity_id = self._new_id(mention, entry)
        self._absorb(entity_id, mention, entry, anchor_id)
        if met and mention.name and mention.kind == PERSON:
            near = self._candidates.namesakes_present(mention.name, mention)
            lookalikes = near if mention.via else self._candidates.acquaintances(mention.name)
            if len(others := [row for row in lookalikes if row.entity_id != entity_id]) <= MAX_SHARING:
                for row in others:
                    reviews.ask_if_same(self._work, entity_id, row.entity_id, self._now)
        self._resolved[mention] = entity_id
        return entity_id

    def _possible(self, mention: Mention) -> list[str]:
        anchors = self._possible(mention.via.of) if mention.via else []
        return self._known(mention, anchors[0] if anchors else None)

    def _known(self, mention: Mention, anchor_id: str | None) -> list[str]:
        work = self._work
        given = identity_of(work.space, mention)
        if given and mention.id:
            return [given]
        if given and work.entity(given):
            return [self._own_identity(given, mention.name)]
        rows: list[EntityRow] = self._candidates.by_handle(mention.handle) if mention.handle else []
        if not rows and mention.kind != PERSON and mention.name:
            rows = self._candidates.things(mention.name, mention.kind)
        elif not rows and mention.via and anchor_id:
            rows = self._candidates.by_relation(mention, mention.via, anchor_id)
        elif not rows and mention.kind == PERSON:
            given_names = filter(None, (mention.name, *mention.aliases))
            rows = next(filter(None, (self._candidates.by_name(name, mention) for name in given_names)), [])
        return [row.entity_id for row in rows]

    def _own_identity(self, entity_id: str, name: str | None) -> str:
        """Of merged identities, the one that the name fits best: there the claim stays if they are parted."""
        cluster = sorted(self._work.cluster(entity_id))
        if not name or len(cluster) == 1:
            return entity_id
        return max(cluster, key=lambda member: (likeness_to(name, self._work.entities[member]), member == entity_id))

    def _decided_earlier(self, mention: Mention, entry: Entry, slot: int, known: list[str]) -> str | None:
        """Who this mention was in an earlier reading of the message, where a person's decision hangs on that.

        So a merge holds when another run words the name differently, and so does telling two people apart.
        """
        work, origin = self._work, entry.origin
        if origin.run is None or slot < 0 or entry.claim is None or mention.id:
            return None
        predicate = predicate_of(entry.claim, work.ontology)
        earlier = {
            placed.entities[slot]: other.origin.revision == origin.revision
            for other in work.of_source(origin.source)
            if (other.origin.run, other.origin.revision) != (origin.run, origin.revision)
            if (placed := work.placements.get(other.claim_id)) and placed.topic == predicate
            if slot < len(placed.entities)
        }
        rows = [row for entity_id in sorted(filter(None, earlier)) if (row := work.entity(entity_id))]
        named = [row for row in rows if mention.name and likeness_to(mention.name, row)]
        fitting = named or [row for row in rows if len(earlier) == 1 and earlier[row.entity_id]]
        if len(fitting) != 1 or fitting[0].producer_id or fitting[0].kind != mention.kind:
            return None
        row = fitting[0]
        if known:
            parted = named and any(reviews.kept_apart(work, row.entity_id, other_id) for other_id in known)
            return row.entity_id if parted else None
        decided = len(work.cluster(row.entity_id)) > 1 or (row.kind == PERSON and row.status == "active")
        return row.entity_id if decided and row.entity_id not in self._resolved.values() else None

    def _new_id(self, mention: Mention, entry: Entry) -> str:
        space = self._work.space
        if mention.kind != PERSON and mention.name:
            return ids.digest(space, "thing", mention.kind, names.thing_key(mention.name))
        return ids.digest(space, "mention", entry.claim_id, len(self._resolved))

    def _absorb(self, entity_id: str, mention: Mention, entry: Entry, anchor_id: str | None) -> None:
        work = self._work
        old = work.entity(entity_id) or entities.blank(entity_id, mention.kind)
        row = entities.absorb(work, old, mention, entry, anchor_id)
        if row is old:
            return
        work.put_entity(row, "first mentioned" if old.status == "gone" else "mentioned in a new way")
        if row.merged_into and row.status != old.status:
            work.to_recheck[row.root_id] = None
        chat = entry.origin.chat
        arrived = chat is not None and keys.scope(keys.PRESENT, chat) not in old.scopes
        if mention.id and (arrived or (row.aliases, row.handles) != (old.aliases, old.handles)):
            known = () if old.status == "gone" else old.aliases
            match_newcomer(work, row, set(row.aliases).difference(known), chat, self._now)
