"""The intake stage: validates, drops duplicates and what was erased, and logs the rest."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from retold.agents import intake
from retold.projections.claims.space_settings import settings_of
from retold.projections.db.database import Connection, arrays
from retold.schemas import ids
from retold.schemas.errors import InvalidInput
from retold.schemas.events.claims import SourceWithdrawn
from retold.schemas.events.envelope import MAX_STORED_BYTES, Draft, Event
from retold.schemas.events.identities import Receipt, bars_on, identities_of, receipts_of
from retold.schemas.events.messages import MessageDeleted, MessageEvent
from retold.schemas.events.payload import Payload
from retold.schemas.inbound import DEFAULT_SPACE, InboundEvent, Leniency
from retold.schemas.topics import ALL_SPACES, Topic
from retold.streams.log.interface import Record
from retold.streams.runtime.dead_letters import dead_letter
from retold.streams.runtime.isolation import isolate, reason_for
from retold.streams.runtime.stage import Stage
from retold.streams.runtime.store import Commit, Store, fitting

log = logging.getLogger(__name__)

_MAX_WARNINGS = 100
_SURELY_FITS = (
    MAX_STORED_BYTES // 20
)  # escapes, defaults and numbers written out can make an event several times longer
_ANY_ID = ids.digest("")


class Arrival(NamedTuple):
    """An inbound event's bytes, and where they came from. With a `problem`, its reader has already refused it."""

    location: str
    body: bytes
    problem: str | None = None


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


class Intake:
    """Live traffic and imports share this one path. It warns of each thing once."""

    def __init__(self, space: str = DEFAULT_SPACE, zone: ZoneInfo | None = None) -> None:
        self._space, self._zone = space, zone
        self._warned: set[str] = set()

    def admit(self, commit: Commit, arrivals: Sequence[Arrival], *, keep_rejected: bool = True) -> list[Admission]:
        candidates = [self._parse(arrival) for arrival in arrivals]
        commit.lock(spaces := {each.space for each in candidates})
        settings = settings_of(commit.connection, spaces)
        for each in candidates:
            try:
                each.data = intake.translate(each.event, settings[each.space].ontology) if each.event else None
                if each.data and len(each.arrival.body) > _SURELY_FITS:
                    fitting(Event(each.space, _ANY_ID, each.data.TOPIC, _ANY_ID, 2**62, commit.now, each.data))
            except InvalidInput as error:
                each.data, each.problem = None, str(error)

        register = _Register(commit.connection)
        register.load([(each.space, each.data) for each in candidates if each.data])
        admissions = [self._admit(commit, register, each) for each in candidates]
        letters = [self._letter(each) for each in candidates if each.problem and keep_rejected]
        register.load([(letter.space, letter.data) for letter in letters])
        commit.emit(*(each for each in letters if register.enter(each.space, each.data) is Status.ACCEPTED))
        return admissions

    def store(
        self, store: Store, arrivals: Sequence[Arrival], also: Callable[[Commit, list[Admission]], None] | None = None
    ) -> list[Admission]:
        """Admits them in one commit, which `also` may add to. If that fails on one of them, it alone is rejected."""
        admissions: list[Admission] = []

        def attempt(part: Sequence[Arrival]) -> None:
            with store.commit() as commit:
                commit.take_time()
                admitted = self.admit(commit, part)
                if also:
                    also(commit, admitted)
            admissions.extend(admitted)

        isolate(arrivals, attempt, lambda one, error: attempt([one._replace(problem=reason_for(error, "intake"))]))
        return admissions

    def _parse(self, arrival: Arrival) -> _Candidate:
        candidate, leniency = _Candidate(arrival, self._space), Leniency(self._zone)
        try:
            candidate.raw = intake.read_json(arrival.body)
            if not arrival.problem:
                candidate.event = intake.parse(candidate.raw, self._space, leniency)
                candidate.warnings = self._warnings(leniency)
        except InvalidInput as error:
            candidate.problem = str(error)
        candidate.problem = arrival.problem or candidate.problem
        named = candidate.event.space if candidate.event else candidate.raw.get("space")
        if isinstance(named, str | int) and 0 < len(str(named)) <= 128 and named != ALL_SPACES:
            candidate.space = str(named)
        return candidate

    def _admit(self, commit: Commit, register: "_Register", candidate: _Candidate) -> Admission:
        space, data = candidate.space, candidate.data
        if data is None:
            return Admission(Status.REJECTED, space, reason=candidate.problem)
        status = register.enter(space, data)
        if status is Status.REJECTED:
            candidate.problem = _contradiction(data)
        elif status is Status.ACCEPTED:
            identity, key, _ = receipts_of(space, data)[0]
            commit.emit(Draft(space, ids.digest(space, identity, key), data))
            if isinstance(data, MessageDeleted):
                withdrawal = SourceWithdrawn(source=data.source, at=data.deleted_at)
                commit.emit(Draft(space, ids.digest(space, identity, "withdrawn"), withdrawal))
        return Admission(status, space, data, candidate.problem, candidate.warnings)

    def _letter(self, candidate: _Candidate) -> Draft:
        arrival, zone = candidate.arrival, self._zone.key if self._zone else None
        speaks_of = _speaks_of(candidate.space, candidate.raw)
        return dead_letter(
            candidate.space, "intake", arrival.location, candidate.problem or "", arrival.body, speaks_of, zone=zone
        )

    def _warnings(self, leniency: Leniency) -> tuple[str, ...]:
        """What was assumed or ignored in one event."""
        warnings = []
        if leniency.assumed_utc:
            warnings.append("a time has no offset and was read as UTC; add one")
            if "" not in self._warned:
                self._warned.add("")
                log.warning("Some times have no offset and were read as UTC; add one, or give --tz")
        if unknown := leniency.unknown_fields:
            warnings.append(f"unknown fields were ignored: {_listed(unknown)}; put your own data in metadata")
            if (new := unknown - self._warned) and len(self._warned) < _MAX_WARNINGS:
                self._warned.update(new)
                log.warning("Unknown fields were ignored: %s; put your own data in metadata", _listed(new))
        return tuple(warnings)


def _listed(names: set[str]) -> str:
    return ", ".join(repr(name[:40]) for name in sorted(names)[:10])


class _Register:
    """What has come in before, and what was erased. Its spaces are locked while it is in use."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._receipts: dict[tuple[str, str], str] = {}
        self._tombstones: set[str] = set()
        self._bars: dict[str, datetime] = {}

    def load(self, payloads: Sequence[tuple[str, Payload]]) -> None:
        def rows(table: str, columns: str, asked: set[tuple[str, str]]) -> list[tuple[Any, ...]]:
            query = f"""SELECT found.* FROM unnest(%b::text[], %b::text[]) AS s (space, identity), LATERAL (
                SELECT {columns} FROM {table} WHERE space = s.space AND identity = s.identity OFFSET 0) found"""
            return self._connection.execute(query, arrays(asked)).fetchall() if asked else []

        identities = {(space, each) for space, data in payloads for each in identities_of(space, data)}
        for identity, key, content in rows("receipts", "identity, key, content", identities):
            self._receipts[identity, key] = content
        spaces = list({space for space, _ in payloads})
        if spaces and self._connection.execute("SELECT FROM erasures WHERE space = ANY (%b)", (spaces,)).rowcount:
            self._tombstones.update(identity for (identity,) in rows("tombstones", "identity", identities))
            barrable = {(space, each) for space, data in payloads for each in bars_on(space, data)[0]}
            self._bars.update(rows("bars", "identity, until", barrable))

    def enter(self, space: str, data: Payload) -> Status:
        if self._is_erased(space, data):
            return Status.ERASED
        receipts: list[Receipt] = receipts_of(space, data)
        if any(self._receipts.get((identity, key), content) != content for identity, key, content in receipts):
            return Status.REJECTED
        if receipts[0][:2] in self._receipts:
            return Status.DUPLICATE
        self._receipts.update({(identity, key): content for identity, key, content in receipts})
        return Status.ACCEPTED

    def _is_erased(self, space: str, data: Payload) -> bool:
        if self._tombstones and not self._tombstones.isdisjoint(identities_of(space, data)):
            return True
        barrable, time = bars_on(space, data) if self._bars else ((), None)
        return time is not None and any(each in self._bars and time <= self._bars[each] for each in barrable)


def _contradiction(data: Payload) -> str:
    if not isinstance(data, MessageEvent):
        return "this id is already known with other content; send it under a new id"
    known = f"message {data.id!r} of chat {data.chat!r} is already known with other text"
    if getattr(data, "edited_at", None):
        return f"{known} and the same edited_at; give each edit its own time"
    return f"{known}; add edited_at if this is an edit, or give it another id"


def _speaks_of(space: str, raw: dict[str, Any]) -> list[str]:
    """As much of a bad event's identity as can be read, for erasure to find it by."""

    def text(value: object) -> str | None:
        value = (value.get("id") or value.get("name")) if isinstance(value, dict) else value
        return str(value) if isinstance(value, str | int) else None

    chat, own_id = text(raw.get("chat")), text(raw.get("id"))
    listed = raw["members"] if isinstance(raw.get("members"), list) else []
    members = [each.get("entity") for each in listed if isinstance(each, dict)]
    found = [ids.entity_id(space, each) for each in map(text, [raw.get("sender"), raw.get("entity"), *members]) if each]
    if chat:
        found.append(ids.chat_id(space, chat))
    if own_id:
        found.append(ids.message_source(space, chat, own_id) if chat else ids.statement_source(space, own_id))
    return found


def intake_stage() -> Stage:
    door = Intake()

    def apply(commit: Commit, records: Sequence[Record], problem: str | None = None) -> None:
        admissions = door.admit(commit, [Arrival(record.location, record.body, problem) for record in records])
        for record, admission in zip(records, admissions, strict=True):
            if admission.status is Status.REJECTED:
                log.warning("%s: %s", record.location, admission.reason)
        # The embedded inbox has no retention of its own. On Kafka this table is empty.
        query = "DELETE FROM events WHERE topic = %s AND position <= %s"
        commit.connection.execute(query, (Topic.INBOX.value, records[-1].offset))

    return Stage("intake", (Topic.INBOX,), apply, lambda commit, record, reason: apply(commit, [record], reason))
