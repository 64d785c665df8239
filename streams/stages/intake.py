"""The intake stage: validates, drops duplicates and what was erased, and logs the rest."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple
from zoneinfo import ZoneInfo

from retold.agents import intake
from retold.agents.inbound.cloud_events import attributes_in, structured
from retold.projections.claims.space_settings import settings_of
from retold.projections.queues.rechecks import gave_items
from retold.projections.receipts.known import KnownEvents
from retold.schemas import ids
from retold.schemas.claims import RelationClaim
from retold.schemas.errors import InvalidInput
from retold.schemas.events.claims import ClaimsMade, ItemsOutdated, SourceWithdrawn
from retold.schemas.events.dead_letters import as_text
from retold.schemas.events.envelope import MAX_STORED_BYTES, Draft, Event
from retold.schemas.events.messages import MessageDeleted, MessageEvent
from retold.schemas.events.payload import Payload
from retold.schemas.inbound import DEFAULT_SPACE, InboundEvent, Leniency
from retold.schemas.topics import Topic
from retold.schemas.tracing import traceparent_in
from retold.streams.log.embedded import delete_inbox_before
from retold.streams.log.interface import Record
from retold.streams.runtime.dead_letters import dead_letter
from retold.streams.runtime.isolation import isolate, reason_for
from retold.streams.runtime.stage import Stage
from retold.streams.runtime.store import Commit, Input, Store, fitting

if TYPE_CHECKING:
    from retold.agents.sources.mapping import Mapped

log = logging.getLogger(__name__)

_MAX_WARNINGS = 100
_SURELY_FITS = MAX_STORED_BYTES // 20  # escapes, defaults and numbers can make an event several times longer
_ANY_ID = ids.digest("")


class Arrival(NamedTuple):
    """An inbound event's bytes, and where they came from. With a `problem`, its reader has already refused it."""

    location: str
    body: bytes
    problem: str | None = None
    mapped: "Mapped | None" = None  # how a source made it, and of what
    traceparent: str | None = None  # from a header. The event's own wins
    since: float | None = None  # when it was published
    ends_batch: bool = False  # its reader goes on only once it is stored


class Status(StrEnum):
    ACCEPTED = "accepted"
    DUPLICATE = "duplicate"
    ERASED = "erased"
    REJECTED = "rejected"


class Admission(NamedTuple):
    status: Status
    space: str
    data: Payload | None = None
    reason: str | None = None
    warnings: tuple[str, ...] = ()


@dataclass(slots=True)
class _Candidate:
    arrival: Arrival
    space: str
    raw: dict[str, Any] = field(default_factory=dict)
    event: InboundEvent | None = None
    data: Payload | None = None
    problem: str | None = None
    warnings: tuple[str, ...] = ()
    traceparent: str | None = None

    @property
    def reason(self) -> str | None:
        mapped = self.arrival.mapped
        return mapped.explained(self.problem) if mapped and self.problem else self.problem


class Intake:
    """Live traffic and imports share this one path. It warns of each thing once."""

    def __init__(self, space: str = DEFAULT_SPACE, zone: ZoneInfo | None = None, *, any_space: bool = False) -> None:
        """`any_space`: its producers may write to all, so even a damaged event is kept in the space that it names."""
        self._space, self._zone, self._any_space = space, zone, any_space
        self._warned: set[str] = set()

    def admit(self, commit: Commit, arrivals: Sequence[Arrival], *, keep_rejected: bool = True) -> list[Admission]:
        candidates = [self._parse(arrival) for arrival in arrivals]
        commit.stage = commit.stage or "intake"
        commit.inputs += (Input(candidate.arrival.since, candidate.traceparent) for candidate in candidates)
        spaces = {candidate.space for candidate in candidates}
        commit.lock(spaces | {arrival.mapped.original.space for arrival in arrivals if arrival.mapped})
        settings = settings_of(commit.connection, spaces)
        for candidate in candidates:
            space, event = candidate.space, candidate.event
            try:
                candidate.data = data = intake.translate(event, settings[space].ontology) if event else None
                if data and len(candidate.arrival.body) > _SURELY_FITS:
                    fitting(Event(space, _ANY_ID, data.TOPIC, _ANY_ID, 2**62, commit.now, data))
            except InvalidInput as error:
                candidate.data, candidate.problem = None, str(error)

        known = KnownEvents(commit.connection)
        known.load([(candidate.space, candidate.data) for candidate in candidates if candidate.data])
        admissions = [self._admit(commit, known, candidate) for candidate in candidates]
        rejected = [candidate for candidate in candidates if candidate.problem and keep_rejected]
        letters = [self._letter(candidate)._replace(traceparent=candidate.traceparent) for candidate in rejected]
        known.load([(letter.space, letter.data) for letter in letters])
        commit.emit(*(letter for letter in letters if _enter(known, letter.space, letter.data) is Status.ACCEPTED))
        return admissions

    def store(
        self, store: Store, arrivals: Sequence[Arrival], also: Callable[[Commit, list[Admission]], None] | None = None
    ) -> list[Admission]:
        """Admits them in one commit, which `also` may add to. If that fails on one of them, it alone is rejected."""
        admissions: list[Admission] = []

        def attempt(part: Sequence[Arrival]) -> None:
            with store.commit(routine=True) as commit:
                commit.take_time()
                admitted = self.admit(commit, part)
                if also:
                    also(commit, admitted)
            admissions.extend(admitted)

        isolate(arrivals, attempt, lambda one, error: attempt([one._replace(problem=reason_for(error, "intake"))]))
        return admissions

    def _parse(self, arrival: Arrival) -> _Candidate:
        candidate, leniency = _Candidate(arrival, self._space, traceparent=arrival.traceparent), Leniency(self._zone)
        try:
            candidate.raw = intake.read_event(arrival.body)
            if "traceparent" in candidate.raw:
                candidate.traceparent = traceparent_in(candidate.raw.pop("traceparent"), arrival.traceparent)
            if not arrival.problem:
                candidate.event = intake.parse(candidate.raw, self._space, leniency)
                candidate.warnings = self._warnings(leniency)
        except InvalidInput as error:
            candidate.problem = str(error) if arrival.mapped else intake.refusal(arrival.body, error)
        candidate.problem = arrival.problem or candidate.problem
        named = candidate.event.space if candidate.event else intake.named_space(candidate.raw)
        if self._any_space and not candidate.raw:
            named = intake.space_in_damaged(arrival.body)
        candidate.space = named or self._space
        return candidate

    def _admit(self, commit: Commit, known: KnownEvents, candidate: _Candidate) -> Admission:
        space, data, mapped = candidate.space, candidate.data, candidate.arrival.mapped
        if data is None:
            return Admission(Status.REJECTED, space, reason=candidate.reason)
        status = _enter(known, space, data)
        if status is Status.REJECTED and mapped and mapped.is_history:
            status = Status.DUPLICATE
        if status is Status.REJECTED and _enter(known, space, _without_aliases(data)) is Status.DUPLICATE:
            status = Status.DUPLICATE
            candidate.warnings += ("a statement is stored without its aliases; send those under a new id",)
        if status is Status.REJECTED:
            candidate.problem = _contradiction(data)
        elif status is Status.ACCEPTED:
            identity, key, _ = data.receipts(space)[0]
            generation, draft = known.generation(identity), partial(Draft, space, traceparent=candidate.traceparent)
            commit.emit(draft(ids.digest(space, identity, key, *generation), known.to_store(space, data)))
            if isinstance(data, MessageDeleted):
                withdrawal = SourceWithdrawn(source=data.source, at=data.deleted_at)
                commit.emit(draft(ids.digest(space, identity, "withdrawn", *generation), withdrawal))
                if gave_items(commit.connection, space, data.source):  # later messages were read in their light
                    live = settings_of(commit.connection, [space])[space].chain[0]
                    outdated = ItemsOutdated(run=live, sources=(data.source,))
                    commit.emit(draft(ids.digest(space, identity, "outdated", *generation), outdated))
        return Admission(status, space, data, candidate.reason, candidate.warnings)

    def _letter(self, candidate: _Candidate) -> Draft:
        arrival, zone = candidate.arrival, self._zone.key if self._zone else None
        if arrival.mapped:  # the whole record, once however many of its events fail, for a mended mapping to read
            kept, reason = arrival.mapped.original, candidate.reason or ""
            stage, context = kept.source.stage, kept.kept_context()
            return dead_letter(
                kept.space, stage, kept.location, reason, kept.body, kept.subjects, zone=zone, context=context
            )
        subjects = intake.subjects_of(candidate.space, candidate.raw)
        return dead_letter(
            candidate.space, "intake", arrival.location, candidate.problem or "", arrival.body, subjects, zone=zone
        )

    def _warnings(self, leniency: Leniency) -> tuple[str, ...]:
        """What was assumed or ignored in one event."""
        warnings = []
        if leniency.assumed_utc:
            warnings.append("a time has no offset and was read as UTC; add one")
            if "" not in self._warned:
                self._warned.add("")
                log.warning("Some times have no offset and were read as UTC; add one, or give --tz or a source's tz")
        if unknown := leniency.unknown_fields:
            warnings.append(f"unknown fields were ignored: {_listed(unknown)}; put your own data in metadata")
            if (new := unknown - self._warned) and len(self._warned) < _MAX_WARNINGS:
                self._warned.update(new)
                log.warning("Unknown fields were ignored: %s; put your own data in metadata", _listed(new))
        return tuple(warnings)


def _listed(names: set[str]) -> str:
    return ", ".join(repr(name[:40]) for name in sorted(names)[:10])


def _enter(known: KnownEvents, space: str, data: Payload) -> Status:
    if known.is_erased(space, data):
        return Status.ERASED
    receipts = data.receipts(space)
    if any(known.receipts.get((identity, key), content) != content for identity, key, content in receipts):
        return Status.REJECTED
    if receipts[0][:2] in known.receipts:
        return Status.DUPLICATE
    known.note(receipts)
    return Status.ACCEPTED


def _without_aliases(data: Payload) -> Payload:
    """A statement as 0.1.0 stored it."""
    if not isinstance(data, ClaimsMade):
        return data
    bare: dict[str, Any] = {"aliases": ()}
    if isinstance(claim := data.claims[0], RelationClaim):
        members = (one.model_copy(update={"entity": one.entity.model_copy(update=bare)}) for one in claim.members)
        claim = claim.model_copy(update={"members": tuple(members)})
    else:
        claim = claim.model_copy(update={"subject": claim.subject.model_copy(update=bare)})
    return data.model_copy(update={"claims": (claim,)})


def _contradiction(data: Payload) -> str:
    if not isinstance(data, MessageEvent):
        return "this id is already known with other content; send it under a new id"
    known = f"message {data.id!r} of chat {data.chat!r} is already known with other text"
    if getattr(data, "edited_at", None):
        return f"{known} and the same edited_at; give each edit its own time"
    return f"{known}; add edited_at if this is an edit, or give it another id"


def _body(record: Record) -> bytes:
    """A CloudEvent in binary mode has its attributes in headers, which a dead letter would lose."""
    if not record.headers:
        return record.body
    return structured(attributes_in((name, as_text(value or b"")) for name, value in record.headers), record.body)


def intake_stage() -> Stage:
    shared = Intake(any_space=True)

    def apply(commit: Commit, records: Sequence[Record], problem: str | None = None) -> None:
        arrivals = [Arrival(one.location, _body(one), problem, None, one.traceparent, one.seconds) for one in records]
        admissions = shared.admit(commit, arrivals)
        for record, admission in zip(records, admissions, strict=True):
            if admission.status is Status.REJECTED:
                log.warning("%s: %s", record.location, admission.reason)
        delete_inbox_before(commit.connection, records[-1].offset + 1)  # on Kafka, it finds nothing

    return Stage("intake", (Topic.INBOX,), apply, lambda commit, record, reason: apply(commit, [record], reason))
