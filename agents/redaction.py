"""What is left of an event once its space's erasures are applied.

Redaction and expiry are one mechanism. An erasure logs `Cut`s, which hold no words: only which strings of a message
or a record lose which spans, or that all its text goes. The same functions apply them to the log, exports and rows.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel

from retold.agents.fusion.producer_ids import with_producer_ids
from retold.agents.values import value_key
from retold.schemas import ids
from retold.schemas.claims import Claim, Mention
from retold.schemas.events.claims import (
    BLANK,
    Blanks,
    ClaimsMade,
    ErasureCompleted,
    ErasureRequested,
    Origin,
    RetentionChanged,
    VerdictGiven,
)
from retold.schemas.events.decisions import DecisionKind, DecisionMade, DecisionsEvent
from retold.schemas.events.envelope import Event
from retold.schemas.events.messages import MessageEdited, MessagePosted
from retold.schemas.events.payload import Erased, Payload
from retold.schemas.people import Named
from retold.schemas.rows import FactRow, ItemRow, MemberRow, Rows
from retold.schemas.topics import Topic
from retold.schemas.verdicts import Assignment, Rejection
from retold.schemas.work.record import Change, Record

T = TypeVar("T")
Model = TypeVar("Model", bound=BaseModel)

MESSAGE_WORDS = ("text", "attachments", "chat_title", "metadata")
"""The fields of a message that may name anyone, beside `mentions`. Its event and its row name them alike."""
_EXPIRED = {"text": "", "attachments": None}


class Cut(NamedTuple):
    """What one erasure takes from a message or a record, in its revisions or versions up to `through`."""

    through: int
    blanks: Blanks | None  # None: all the text has expired
    chain: Sequence[str] = ()  # the runs that were live, by which its claims stand from then on


def text_key(text: str) -> str:
    return ids.digest("", "text", text)[:16]


def mention_key(named: Named) -> str:
    return text_key(f"{named.id}\0{named.name}\0{named.handle}")


def wording_of(quote: str) -> str:
    """All that fusion needs of a quote: whether a speaker has used the same words before."""
    return text_key(value_key(quote))[:8]


def blanked(value: T, blanks: Blanks) -> T:
    """A blanked string has another hash, so doing it again changes nothing."""
    left: Any = value
    if isinstance(value, str):
        for start, end in reversed(blanks.get(text_key(value), ())):
            left = left[:start] + BLANK + left[end:]
    elif isinstance(value, BaseModel):
        left = _changed(value, {name: blanked(item, blanks) for name, item in vars(value).items()})
    elif isinstance(value, dict):
        left = {blanked(key, blanks): _json_blanked(item, blanks) for key, item in value.items()}
    elif isinstance(value, list):
        left = [_json_blanked(item, blanks) for item in value]
    elif isinstance(value, tuple):
        left = tuple(blanked(item, blanks) for item in value)
    return left  # type: ignore[no-any-return]


def _json_blanked(value: object, blanks: Blanks) -> object:
    return BLANK if type(value) is int and text_key(str(value)) in blanks else blanked(value, blanks)


def _changed(model: Model, values: Mapping[str, object]) -> Model:
    """The very same model if it has these values."""
    changes = {name: value for name, value in values.items() if getattr(model, name) != value}
    return model.model_copy(update=changes) if changes else model


def words_left(words: Mapping[str, Any], cut: Cut) -> dict[str, Any]:
    """Of some of a message's `MESSAGE_WORDS` and `mentions`."""
    if cut.blanks is None:
        return {name: _EXPIRED.get(name, value) for name, value in words.items()}
    left = {name: blanked(value, cut.blanks) for name, value in words.items()}
    if mentions := words.get("mentions"):
        left["mentions"] = tuple(one for one in mentions if mention_key(Named.model_validate(one)) not in cut.blanks)
    return left


def _message_left(space: str, message: MessagePosted | MessageEdited, cut: Cut) -> MessagePosted | MessageEdited:
    if ids.revision(message.edited_at) > cut.through:
        return message
    words = {name: value for name, value in vars(message).items() if name in (*MESSAGE_WORDS, "mentions")}
    content = message.content(space)
    is_expired = cut.blanks is None or message.expired
    marks = {"expired": content, "redacted": None} if is_expired else {"redacted": content}
    return _changed(message, words_left(words, cut) | marks)


def origin_left(origin: Origin, cut: Cut) -> Origin:
    is_read = origin.run and origin.revision <= cut.through
    return _changed(origin, {"pinned": origin.pinned or tuple(cut.chain)}) if is_read else origin


def item_left(item: Any, revision: int, cut: Cut) -> Any:
    """Of a claim, a verdict, or whatever else is stored for a source."""
    if isinstance(item, Rejection | Assignment) and cut.blanks:
        words = {name: blanked(getattr(item.anchor, name), cut.blanks) for name in ("value", "spared")}
        return _changed(item, {"anchor": _changed(item.anchor, words)})
    if not isinstance(item, Claim) or not item.quote or revision > cut.through:
        return item
    marks = {"wording": item.wording or wording_of(item.quote)}
    if cut.blanks is None:
        return _changed(item, {"quote": None, "inferred": _goes_beyond(item, item.quote.lower()) or None, **marks})
    quote = blanked(item.quote, cut.blanks)
    return item if quote == item.quote else _changed(item, {"quote": quote, **marks})


def _goes_beyond(value: object, quote: str) -> bool:
    """Whether a claim holds a value or a name that its quote lacks. Words are compared without their endings."""
    if isinstance(value, tuple):
        return any(_goes_beyond(part, quote) for part in value)
    if not isinstance(value, BaseModel):
        return False
    word = (None if value.id else value.name) if isinstance(value, Mention) else getattr(value, "value", None)
    lacks_it = word and word[: max(3, len(word) - 2)].lower() not in quote
    return bool(lacks_it) or any(_goes_beyond(part, quote) for part in vars(value).values())


def claims_left(space: str, made: ClaimsMade, cut: Cut) -> ClaimsMade:
    claims = tuple(item_left(claim, made.origin.revision, cut) for claim in made.claims)
    metadata = blanked(made.metadata, cut.blanks or {})
    return _changed(made, {"origin": origin_left(made.origin, cut), "claims": claims, "metadata": metadata})


@cache
def record_words(kind: type[Record]) -> tuple[str, ...]:
    """The fields that may name anyone: not its ids, numbers or choices."""
    return tuple(
        name
        for name, definition in kind.model_fields.items()
        if not name.endswith(("_id", "_ids")) and name not in (*Record.model_fields, kind.KEY)
        if definition.annotation not in (int, int | None) and "Literal" not in repr(definition.annotation)
    )


def record_left(record: Record, cut: Cut) -> Record:
    if not cut.blanks or record.version > cut.through:
        return record
    return _changed(record, {name: blanked(getattr(record, name), cut.blanks) for name in record_words(type(record))})


@dataclass(frozen=True)
class Wipe:
    """Where a whole space was last erased: in its claims, in its decisions, and in time."""

    seq: int
    version: int
    time: datetime


@dataclass(frozen=True)
class Redaction:
    identities: Mapping[str, datetime | None]  # each with the time up to which its events go; None for all
    rows: Mapping[str, int]  # each erased row's last erased version
    wipe: Wipe | None = None
    surviving: frozenset[str] = frozenset()  # the entities among `rows` that were stated again
    cuts: Mapping[str, Sequence[Cut]] = field(default_factory=dict)  # by subject, in order

    def apply(self, event: Event) -> Event:
        """The very same event if it holds nothing erased."""
        data = self._left(event)
        return event if data is event.data else replace(event, data=data)

    def _left(self, event: Event) -> Payload:
        data, wipe = event.data, self.wipe
        if isinstance(data, DecisionMade):
            return Erased() if wipe and data.version <= wipe.version else self._left_of_decision(event.space, data)
        if isinstance(data, Erased | ErasureRequested | ErasureCompleted | RetentionChanged | DecisionsEvent):
            return data  # these hold only hashes and numbers, and later replays need them
        if wipe and (event.seq <= wipe.seq if event.topic is Topic.CLAIMS else event.time <= wipe.time):
            return Erased()
        subjects = data.subjects(event.space)
        if any(event.time <= (self.identities[key] or event.time) for key in subjects if key in self.identities):
            return Erased()
        if isinstance(data, ClaimsMade):
            data = self._left_of_claims(event.id, data)
        elif isinstance(data, VerdictGiven) and event.id in self.rows:
            return Erased()
        for cut in self.cuts.get(subjects[0], ()) if subjects else ():
            match data:
                case MessagePosted() | MessageEdited():
                    data = _message_left(event.space, data, cut)
                case ClaimsMade():
                    data = claims_left(event.space, data, cut)
                case VerdictGiven():
                    data = _changed(data, {"verdict": item_left(data.verdict, 0, cut)})
                case Change():
                    data = _changed(data, {"record": record_left(data.record, cut)})
        return data

    def _left_of_claims(self, event_id: str, made: ClaimsMade) -> Payload:
        left = {n: claim for n, claim in made.numbered() if f"{event_id}.{n}" not in self.rows}
        if len(left) == len(made.claims):
            return made
        return _changed(made, {"claims": tuple(left.values()), "numbers": tuple(left)}) if left else Erased()

    def _stands(self, row_id: str | None, version: int) -> bool:
        return row_id is None or version > self.rows.get(row_id, -1)

    def _left_of_decision(self, space: str, decision: DecisionMade) -> Payload:
        def producer_id(row: FactRow | ItemRow | MemberRow) -> str | None:
            """Someone else's rows may have had an erased entity's id, while the two were merged."""
            identity = row.producer_id and ids.entity_id(space, row.producer_id)
            return row.producer_id if identity in self.surviving or stands(identity, decision.version) else None

        rows, stands = decision.rows, self._stands
        left = Rows(
            entities=tuple(row for row in rows.entities if stands(row.entity_id, row.version)),
            facts=tuple(row for row in rows.facts if stands(row.fact_id, row.version)),
            relations=tuple(row for row in rows.relations if stands(row.relation_id, row.version)),
            items=tuple(row for row in rows.items if stands(row.item_id, row.version)),
            reviews=tuple(row for row in rows.reviews if stands(row.review_id, row.version)),
            placements=tuple(row for row in rows.placements if stands(row.claim_id, row.version)),
        )
        if not left:
            return Erased()
        left = with_producer_ids(left, producer_id)
        if not stands(decision.fact_id or decision.relation_id or decision.item_id, decision.version):
            reason = "what is left of an erased decision"
            return DecisionMade(kind=DecisionKind.RESTATE, version=decision.version, reason=reason, rows=left)
        return decision if left == rows else decision.model_copy(update={"rows": left})
