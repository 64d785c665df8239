"""The projection `audit`. No stage reads it back, so it runs behind the commit."""

from collections.abc import Iterator

from sqlalchemy.dialects.postgresql import JSONB

from retold.projections.built_in import BuiltIn, row_of
from retold.projections.db import deletions
from retold.projections.db.tables import BIG, HASH, HASHES, TEXT, TIME, Wins, index, table
from retold.projections.db.writer import Write
from retold.schemas.events.calls import ToolCalled, ToolEvent, ToolReturned
from retold.schemas.events.dead_letters import DeadLetterClosed, DeadLetterRecorded
from retold.schemas.events.decisions import DecisionKind, DecisionMade
from retold.schemas.events.envelope import Event

_UNAUDITED = (DecisionKind.IDENTIFY, DecisionKind.RESTATE)
_NEVER_RECORDED = f"{deletions.WHOLE_SPACE} AND recorded_at IS NULL"  # closed, and erased before that

decisions = table(
    "decisions",
    "decision_id",
    decision_id=HASH,
    seq=BIG,
    version=BIG,
    kind=TEXT,
    entity_id=HASH,
    predicate=TEXT,
    fact_id=HASH,
    relation_id=HASH,
    item_id=HASH,
    claim_id=HASH,
    reason=TEXT,
    decided_at=TIME,
    erased=(*map(deletions.erased_row, ("fact_id", "relation_id", "item_id")), deletions.WIPED_BY_VERSION),
)
index(decisions, "fact_id")
index(decisions, "entity_id")
index(decisions, "relation_id", "relation_id IS NOT NULL")

tool_calls = table(
    "tool_calls",
    "identity generation",  # a replay may meet an erased call beside the one that took its id
    Wins("called_at", ("tool", "arguments", "identities")),
    Wins("returned_at", ("result", "error")),
    Wins("recorded_at", (), lowest=True),
    identity=HASH,
    generation=BIG,
    session=TEXT,
    call_id=TEXT,
    tool=TEXT,
    arguments=JSONB(),
    identities=HASHES,
    called_at=TIME,
    result=JSONB(),
    error=TEXT,
    returned_at=TIME,
    recorded_at=TIME,
    erased=(
        deletions.tombstoned("identity", "t.generation < e.seq"),
        deletions.ANY_TOMBSTONED,
        deletions.WIPED_BY_TIME,
    ),
)
index(tool_calls, "session")

_LETTER = ("stage", "reason", "location", "payload", "original", "zone", "run", "context", "identities")
dead_letters = table(
    "dead_letters",
    "dead_letter_id",
    Wins("recorded_at", _LETTER),
    Wins("closed_at", ()),
    dead_letter_id=HASH,
    stage=TEXT,
    reason=TEXT,
    location=TEXT,
    payload=TEXT,
    original=TEXT,
    zone=TEXT,
    run=TEXT,
    context=TEXT,
    identities=HASHES,
    recorded_at=TIME,
    closed_at=TIME,
    erased=(deletions.ANY_TOMBSTONED, deletions.WIPED_BY_TIME, _NEVER_RECORDED),
)


class Audit(BuiltIn):
    name, version, inline = "audit", 3, False
    tables = (decisions, tool_calls, dead_letters)
    events = (DecisionMade, ToolEvent, DeadLetterRecorded, DeadLetterClosed)
    view_names = ("fact_decisions", "tool_calls", "dead_letters")

    def rows(self, event: Event) -> Iterator[Write]:
        space, data = event.space, event.data
        match data:
            case DecisionMade() if data.kind not in _UNAUDITED:
                audit = {name: value for name, value in vars(data).items() if name != "rows"}
                yield decisions, row_of(event, decision_id=event.id, seq=event.seq, decided_at=event.time, **audit)
            case ToolCalled() | ToolReturned():
                identity = data.identity(space)
                row = row_of(event, identity=identity, session=data.session, call_id=data.call_id)
                row["generation"] = data.generation or 0
                if isinstance(data, ToolCalled):
                    row |= {"tool": data.tool, "arguments": data.arguments, "called_at": data.at}
                    row["identities"] = data.subjects(space)
                if data.outcome:
                    row |= {"result": data.outcome.result, "error": data.outcome.error, "returned_at": data.outcome.at}
                yield tool_calls, row
            case DeadLetterRecorded():
                letter = {name: vars(data)[name] for name in _LETTER} | {"payload": data.text()}
                yield dead_letters, row_of(event, dead_letter_id=data.updates or event.id, **letter)
            case DeadLetterClosed():
                yield dead_letters, {"space": space, "dead_letter_id": data.dead_letter_id, "closed_at": event.time}
