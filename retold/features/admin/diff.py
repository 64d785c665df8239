"""What promoting a run would change. Fusion decides it as it would for real, and nothing is logged."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import Literal

from retold.agents.fusion.decide import decide
from retold.agents.fusion.standing import value_of
from retold.agents.fusion.state import Position, item_group_of
from retold.agents.memory import Quote
from retold.features.admin.runs import HISTORY
from retold.features.arguments import Key
from retold.features.operation import Call
from retold.projections.claims import run_plans
from retold.projections.db.database import Connection
from retold.projections.facts.claims import quotes_of_claims, stored_claims
from retold.projections.facts.fusion_state import StoredState, positions
from retold.projections.facts.profiles import date_text, manual_values
from retold.projections.facts.quotes import quotes_of
from retold.schemas.base import Frozen
from retold.schemas.claims import FactClaim, ItemClaim, RelationClaim
from retold.schemas.events.claims import RunPromoted
from retold.schemas.events.decisions import DecisionMade
from retold.schemas.events.envelope import Event
from retold.schemas.rows import EntityRow, FactRow, ItemRow, Placement, RelationRow, ReviewKind, ReviewRow
from retold.schemas.topics import Topic
from retold.streams.runtime.stage import catch_up
from retold.streams.stages.fusion import FUSION

Row = FactRow | RelationRow | ItemRow


class Side(Frozen):
    """A fact, a relation or an item as one run has it. An item's `value` is its text."""

    id: str
    space: str
    type: Literal["fact", "relation", "item"]
    about: str  # the entity's name, or the members'
    topic: str
    value: str | None = None
    valid_from: str | None = None
    valid_until: str | None = None
    disputed: bool = False
    status: str | None = None
    date: str | None = None
    quotes: tuple[Quote, ...] = ()

    @property
    def content(self) -> object:
        return self.about, self.value, self.valid_from, self.valid_until, self.disputed, self.status, self.date


class Change(Frozen):
    before: Side
    after: Side


class Disagreement(Frozen):
    """The run says what a person has ruled against. The person's word holds."""

    space: str
    reason: str
    about: str
    topic: str | None = None
    value: str | None = None
    quotes: tuple[Quote, ...] = ()


class Diff(Frozen):
    run: str
    added: list[Side]
    lost: list[Side]
    changed: list[Change]
    disagreements: list[Disagreement]
    unread: int  # messages that the run has yet to read, as promoting it first will
    unconfirmed: list[Side]  # what the live run has from those messages, and may be lost or changed too


@HISTORY.route("GET /runs/{run}/diff")
def diff_run(call: Call, run: Key) -> Diff:
    """Show the facts, relations and items that promoting a run would add, lose and change."""
    catch_up(call.system.store, FUSION)
    with call.system.database.snapshot() as connection:
        run = run_plans.id_of(connection, run, call.space_filter)
        stored = run_plans.stored(connection, run, call.space_filter)
        unread = {space: run_plans.unread(connection, space, started) for space, started in stored.items()}
        count = sum(map(len, unread.values()))
        result = Diff(run=run, added=[], lost=[], changed=[], disagreements=[], unread=count, unconfirmed=[])
        for space, position in sorted(positions(connection, stored).items()):
            if promotion := run_plans.promotion(connection, space, stored[space]):
                _Preview(connection, position, promotion).add_to(result, unread[space])
    return result


class _Preview:
    def __init__(self, connection: Connection, position: Position, promotion: RunPromoted) -> None:
        self._connection, self._space, self._run = connection, position.space, promotion.chain[0]
        self._state, now = StoredState(connection, position), datetime.now(UTC)
        event = Event(self._space, "preview", Topic.CLAIMS, "", position.through_seq + 1, now, promotion)
        rows = [d.data.rows for d in decide(position, self._state, [event], now) if isinstance(d.data, DecisionMade)]
        self._entities: dict[str, EntityRow] = {row.entity_id: row for changes in rows for row in changes.entities}
        self._placements: dict[str, Placement] = {row.claim_id: row for changes in rows for row in changes.placements}
        self._reviews: list[ReviewRow] = [row for changes in rows for row in changes.reviews if row.status == "open"]
        self._after: dict[str, Row] = {row.fact_id: row for changes in rows for row in changes.facts}
        self._after |= {row.relation_id: row for changes in rows for row in changes.relations}
        self._before: dict[str, Row] = dict(self._state.rows(list(self._after)))
        changed_items = [row for changes in rows for row in changes.items]
        stored_items = self._state.items({row.item_group for row in changed_items})
        standing = _latest([*stored_items, *changed_items])
        self._before |= _latest(stored_items)
        self._after |= {row.item_id: row.model_copy(update={"retracted": True}) for row in changed_items}
        self._after |= {item_id: row for item_id, row in standing.items() if item_id in self._after}

        self._old_quotes = quotes_of(connection, self._space, list(self._before))
        self._claim_quotes = quotes_of_claims(connection, self._space, list(self._placements))
        self._new_quotes: dict[str | None, list[Quote]] = defaultdict(list)
        for claim_id, quote in self._claim_quotes.items():
            self._new_quotes[self._placements[claim_id].target_id].append(quote)

    def _name(self, entity_id: str | None) -> str:
        if entity_id and entity_id not in self._entities:
            self._entities = {row.entity_id: row for row in self._state.entities([entity_id])} | self._entities
        return row.name if (row := self._entities.get(entity_id or "")) else "someone unclear"

    def _side(self, row_id: str, row: Row | None, quotes: dict[str, list[Quote]]) -> Side | None:
        if row is None or (row.retracted if isinstance(row, ItemRow) else row.status == "retracted"):
            return None
        if isinstance(row, ItemRow):
            return Side(
                id=row_id,
                space=self._space,
                type="item",
                about=self._name(row.entity_id),
                topic=row.predicate,
                value=row.text,
                status=row.status,
                date=date_text(row.date, row.date_precision),
                quotes=tuple(quotes.get(row_id, ())),
            )
        if isinstance(row, FactRow):
            return Side(
                id=row_id,
                space=self._space,
                type="fact",
                about=self._name(row.entity_id),
                topic=row.predicate,
                value=row.value,
                valid_from=date_text(row.valid_from, row.from_precision, row.from_offset),
                valid_until=date_text(row.valid_until, row.until_precision, row.until_offset),
                disputed=row.status == "disputed",
                quotes=tuple(quotes.get(row_id, ())),
            )
        ends = [str(member.end) for member in row.members if member.end]
        return Side(
            id=row_id,
            space=self._space,
            type="relation",
            about=", ".join(f"{self._name(member.entity_id)} ({member.role})" for member in row.members),
            topic=row.relation_type,
            valid_until=max(filter(None, ends), default=None),
            quotes=tuple(quotes.get(row.fact_id or row_id, ())),
        )

    def add_to(self, result: Diff, unread: Sequence[str]) -> None:
        new_quotes = self._old_quotes | {key: quotes for key, quotes in self._new_quotes.items() if key}
        added: list[Side] = []
        lost: dict[object, list[Side]] = defaultdict(list)
        for row_id, row in self._after.items():
            before = self._side(row_id, self._before.get(row_id), self._old_quotes)
            after = self._side(row_id, row, new_quotes)
            if before and after and before.content != after.content:
                result.changed.append(Change(before=before, after=after))
            elif after and not before:
                added.append(after)
            elif before and not after:
                lost[_evidence(before)].append(before)
        for after in added:  # another value from the same message is one fact that was read differently
            if after.type != "relation" and (earlier := lost.get(_evidence(after))):
                result.changed.append(Change(before=earlier.pop(0), after=after))
            else:
                result.added.append(after)
        # What rests on a message that the run owes a reading, be it a second one, may yet be found there.
        unconfirmed = self._resting_on(unread)
        result.lost.extend(side for sides in lost.values() for side in sides if side.id not in unconfirmed)
        result.disagreements.extend(self._disagreements(new_quotes))
        changed = {change.before.id for change in result.changed}
        result.unconfirmed.extend(side for side in unconfirmed.values() if side.id not in changed)

    def _resting_on(self, sources: Sequence[str]) -> dict[str, Side]:
        """The facts, relations and items that these messages are evidence for, by id."""
        filed = self._state.of_sources(sources)
        targets = {
            placement.target_id for _, placement in filed if placement and placement.live and placement.target_id
        }
        rows: dict[str, Row] = {**self._state.rows(targets), **{r.relation_id: r for r in self._state.mirrors(targets)}}
        items = self._state.items({group for entry, _ in filed if (group := item_group_of(self._space, entry))})
        rows |= {item_id: row for item_id, row in _latest(items).items() if item_id in targets}
        quotes = quotes_of(self._connection, self._space, list(rows))
        return {row_id: side for row_id in sorted(rows) if (side := self._side(row_id, rows[row_id], quotes))}

    def _disagreements(self, quotes: dict[str, list[Quote]]) -> Iterator[Disagreement]:
        space = self._space
        refused = [claim_id for claim_id, placement in self._placements.items() if not placement.live]
        for entry, stored in stored_claims(self._connection, space, refused):
            claim = entry.claim
            is_new = entry.origin.run == self._run and not (stored and stored.live)
            if is_new and isinstance(claim, FactClaim | RelationClaim | ItemClaim):
                placement = self._placements[entry.claim_id]
                yield Disagreement(
                    space=space,
                    reason="a person rejected this",
                    about=self._name(placement.entities[0]),
                    topic=placement.topic,
                    value=value_of(entry, placement.topic) or None,
                    quotes=tuple(filter(None, [self._claim_quotes.get(entry.claim_id)])),
                )
        for review in self._reviews:
            if review.kind is ReviewKind.UNPLACED_VERDICT and review.claim_id is None:
                reason = "a person merged this entity, and the run doesn't mention it"
                yield Disagreement(space=space, reason=reason, about=self._name(review.candidate_ids[0]))
        manual = manual_values(self._connection, space)
        for row_id, row in self._after.items():
            if isinstance(row, FactRow) and row.source == "extracted" and row_id not in self._before:
                overruled = row.status == "disputed" or row.valid_until
                if overruled and (value := manual.get((row.entity_id, row.predicate))):
                    yield Disagreement(
                        space=space,
                        reason=f"a person set it to {value}",
                        about=self._name(row.entity_id),
                        topic=row.predicate,
                        value=row.value,
                        quotes=tuple(quotes.get(row_id, ())),
                    )


def _latest(states: Iterable[ItemRow]) -> dict[str, ItemRow]:
    """Each item that stands, in its latest state. Of two rows for one state, the later counts."""
    newest = {(row.item_id, row.number): row for row in states}
    return {row.item_id: row for row in newest.values() if not (row.retracted or row.valid_until)}


def _evidence(side: Side) -> object:
    return side.about, side.topic, (side.quotes[0].chat, side.quotes[0].message_id) if side.quotes else side.id
