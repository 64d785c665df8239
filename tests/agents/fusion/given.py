"""Runs the decider on claims, with no database, and reads the rows that its decisions carry."""

from datetime import UTC, datetime

from retold.agents.fusion.decide import decide
from retold.agents.fusion.state import Position, entries_of
from retold.schemas import ids
from retold.schemas.claims import FactClaim, Member, Mention, NameClaim, RelationClaim, Via
from retold.schemas.dates import Moment
from retold.schemas.events.claims import ClaimsMade, Origin
from retold.schemas.events.decisions import DecisionMade
from retold.schemas.events.envelope import Event
from retold.schemas.ontology import default_ontology
from retold.schemas.topics import Topic
from tests.events import when

SPACE, NOW = "space", datetime(2026, 1, 1, tzinfo=UTC)
ROLES = {"wife": ("marriage", "spouse"), "sister": ("siblinghood", "sibling"), "brother": ("siblinghood", "sibling")}


def sender(name, id_=None, **more):
    return Mention(id=id_ or name, name=name, **more)


ANN, BEN, CAT = sender("Ann Lee"), sender("Ben Ode"), sender("Cat Roy")


def named(name, **more):
    return Mention(name=name, **more)


def relative(of, label, name=None):
    relation_type, role = ROLES.get(label, (None, None))
    return Mention(name=name, via=Via(of=of, label=label, relation_type=relation_type, role=role))


def has(subject, predicate, value, reading="plain", **more):
    more = {"confidence": 0.8, "quote": f"{predicate} {value}"} | more
    return FactClaim(subject=subject, predicate=predicate, value=value, reading=reading, **more)


def related(relation_type, *members, reading="plain"):
    listed = tuple(Member(entity=entity, role=role, **(more[0] if more else {})) for entity, role, *more in members)
    return RelationClaim(relation_type=relation_type, members=listed, confidence=0.8, quote="q", reading=reading)


def says(speaker, at, *claims, chat="chat", message=None, **more):
    """A message in which the speaker is seen, and makes these claims."""
    message = message or f"{speaker.id} {at}"
    origin = Origin(
        source=ids.message_source(SPACE, chat, message),
        kind="extracted",
        said_at=when(at),
        run=more.pop("run", "initial"),
        chat=chat,
        message_id=message,
        speaker_id=ids.entity_id(SPACE, speaker.id),
        **more,
    )
    return ClaimsMade(origin=origin, claims=(NameClaim(subject=speaker), *claims))


def stated(at, claim, kind="imported"):
    name = f"{at} {getattr(claim, 'value', '')}"
    origin = Origin(source=ids.statement_source(SPACE, name), kind=kind, said_at=when(at), statement_id=name)
    return ClaimsMade(origin=origin, claims=(claim,))


class Fused:
    def __init__(self, *payloads):
        events = [
            Event(SPACE, ids.digest(SPACE, payload.model_dump_json()), Topic.CLAIMS, "", seq, NOW, payload)
            for seq, payload in enumerate(payloads, 1)
        ]
        self._entries = {entry.claim_id: entry for event in events for entry in entries_of(event)}
        position = Position(SPACE, 0, 0, ("initial",), default_ontology(), default_ontology())
        self.decisions = [d.data for d in decide(position, None, events, NOW) if isinstance(d.data, DecisionMade)]
        self.entities = self._latest("entities", "entity_id")
        self.facts = [row for row in self._latest("facts", "fact_id").values() if row.status != "retracted"]
        self.relations = [row for row in self._latest("relations", "relation_id").values() if row.status == "accepted"]
        states = {(row.item_id, row.number): row for decision in self.decisions for row in decision.rows.items}
        self.states = sorted(
            (row for row in states.values() if not row.retracted), key=lambda r: (r.valid_from, r.number)
        )
        self.reviews = sorted(r.kind for r in self._latest("reviews", "review_id").values() if r.status == "open")

    def _latest(self, table, key):
        return {getattr(row, key): row for decision in self.decisions for row in getattr(decision.rows, table)}

    def evidence(self, row):
        """The entries of the claims that support a fact."""
        placements = self._latest("placements", "claim_id").values()
        return [self._entries[p.claim_id] for p in placements if p.live and p.target_id == row.fact_id]

    @property
    def kinds(self):
        return [decision.kind for decision in self.decisions if decision.fact_id and decision.kind != "RESTATE"]

    @property
    def timeline(self):
        """(value, from, until) of each accepted fact, in time."""

        def date(at, precision):
            return at and str(Moment(at, precision))

        rows = sorted((r for r in self.facts if r.status == "accepted"), key=lambda r: (r.valid_from, r.value))
        return [(r.value, date(r.valid_from, r.from_precision), date(r.valid_until, r.until_precision)) for r in rows]

    @property
    def current(self):
        """(name, value) of each open fact."""
        rows = (row for row in self.facts if row.status == "accepted" and row.valid_until is None)
        return sorted((self.entities[row.entity_id].name, row.value) for row in rows)

    @property
    def people(self):
        shown = (row for row in self.entities.values() if row.merged_into is None and row.status != "gone")
        return sorted(row.name for row in shown if row.kind == "person")

    @property
    def members(self):
        """For each relation, who is still in it."""
        present = ([m for m in row.members if m.valid_until is None] for row in self.relations)
        return sorted(sorted(self.entities[member.entity_id].name for member in members) for members in present)
