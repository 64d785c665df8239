"""Writes the log to JSON Lines, and appends such a file to a log with every id, `seq` and time as it was."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from typing import IO, Any

import orjson

from retold.projections import catalog
from retold.projections.claims.projection import ontologies
from retold.projections.claims.space_settings import settings_of
from retold.projections.commits import write_barrier
from retold.projections.db.database import Connection, Lock, has_rows, pages
from retold.projections.erasures.applied import Redactions
from retold.projections.erasures.progress import owe_overwriting
from retold.schemas import ids
from retold.schemas.base import Frozen
from retold.schemas.errors import Conflict, InvalidInput, NotFound
from retold.schemas.events.claims import ErasureRequested, OntologyChanged
from retold.schemas.events.envelope import Draft, Event, UnreadableEvent, decode, encode
from retold.schemas.events.payload import Erased
from retold.schemas.ontology import Ontology
from retold.schemas.topics import ALL_SPACES, PERMANENT
from retold.streams.admin.losses import Inventory, described, unaccepted
from retold.streams.admin.overwriting import finish_erasures
from retold.streams.admin.replay import ADVICE, replaying, summary_of
from retold.streams.log import sequences
from retold.streams.log.heads import logged_heads
from retold.streams.log.interface import scan
from retold.streams.log.sequences import Stream
from retold.streams.runtime.settle import Report, settle_decisions, unreported
from retold.streams.runtime.stage import catch_up, events_in
from retold.streams.runtime.store import Store
from retold.streams.stages import custom
from retold.streams.stages.intake import intake_stage

STARTED, FINISHED = "retold.export.started.v1", "retold.export.finished.v1"
_MAX_FIRST_LINE = 4 * 1024 * 1024  # the others may be as long as an event of 0.1.0, which had no limit


class Restored(Frozen):
    events: int
    already_there: int


class Exported(Frozen):
    events: int
    lost: list[str]  # what the log should have held, and so the export lacks


def export(store: Store, file: IO[bytes], space: str | None = None, report: Report = unreported) -> Exported:
    """The log as it stood at one instant, between a first line and a last that holds its checksum."""
    catch_up(store, intake_stage())
    finish_erasures(store)
    with store.database.holding(Lock.ERASURE) as connection:
        with write_barrier(connection):
            store.log.flush()
            ends, redactions = store.log.ends(PERMANENT), Redactions(connection)
            redactions.load()
            heads = logged_heads(connection)
        # One space's events leave out the ontology for all spaces, which it may depend on.
        ontology = settings_of(connection, [space])[space].ontology.model_dump(mode="json") if space else None
        checksum = hashlib.sha256(first := _frame(STARTED, {"space": space, "ontology": ontology}))
        file.write(first)
        seen, positions, count = Inventory(), dict.fromkeys(ends, 0), 0
        for records in scan(store.log, positions, ends):
            report("export", sum(max(0, end - positions[partition]) for partition, end in ends.items()))
            read = (seen.read(record) for record in records if record.offset < ends[record.partition])
            for event in redactions.left_of([e for e in read if e and seen.add(e) and space in (None, e.space)]):
                line = encode(event) + b"\n"
                checksum.update(line)
                file.write(line)
                count += 1
        lost = [letter for letter in unaccepted(connection, seen, heads) if space in (None, letter.space)]
    report("export", 0)
    if space and not count:
        raise NotFound(f"the log holds nothing of the space {space!r}")
    file.write(_frame(FINISHED, {"events": count, "sha256": checksum.hexdigest()}))
    return Exported(events=count, lost=[described(letter) for letter in lost])


def _frame(kind: str, data: dict[str, Any]) -> bytes:
    now = datetime.now(UTC)
    envelope = {"specversion": "1.0", "id": ids.digest(kind, now.isoformat()), "source": "retold/export"}
    return orjson.dumps(envelope | {"type": kind, "time": now, "data": data}) + b"\n"


class ExportFile:
    """Yields its events, and raises at the end if the file is not whole."""

    def __init__(self, file: IO[bytes], name: str) -> None:
        self._file, self._name = file, name
        first = self._line(_MAX_FIRST_LINE)
        self._checksum = hashlib.sha256(first)
        started = _data_of(first, STARTED)
        if started is None:
            raise InvalidInput(f"{name}:1: not a file from `retold export`; for inbound events, use `retold ingest`")
        self.space: str | None = started.get("space")
        self._ontology = started.get("ontology")

    @property
    def ontology(self) -> Ontology | None:
        """What a space of the file followed if it logged none of its own. Known once the file has been read."""
        return Ontology.model_validate(self._ontology) if self._ontology else None

    def _line(self, limit: int = -1) -> bytes:
        """As it was written, whatever an editor has done to line ends."""
        line = self._file.readline(limit)
        return line.removeprefix(b"\xef\xbb\xbf").rstrip(b"\r\n") + b"\n" if line else b""

    def __iter__(self) -> Iterator[Event]:
        number = 1
        while line := self._line():
            number += 1
            if b'"retold/export"' in line and (finished := _data_of(line, FINISHED)) is not None:
                if finished.get("sha256") != self._checksum.hexdigest() or self._file.read(4096).strip():
                    raise InvalidInput(f"{self._name}: its checksum is wrong, so it was changed; nothing was restored")
                return
            if line.strip():
                self._checksum.update(line)
                try:
                    event = decode(line)
                except UnreadableEvent:
                    raise InvalidInput(f"{self._name}:{number}: damaged or cut off; nothing was restored") from None
                if event.space == ALL_SPACES and isinstance(event.data, OntologyChanged):
                    self._ontology = event.data.ontology
                yield event
        raise InvalidInput(f"{self._name}: cut off after line {number}; export it again. Nothing was restored")


def _data_of(line: bytes, kind: str) -> dict[str, Any] | None:
    try:
        frame = orjson.loads(line)
        return dict(frame["data"]) if frame["type"] == kind else None
    except (ValueError, TypeError, KeyError):
        return None


def restore(store: Store, source: ExportFile, space: str | None = None, report: Report = unreported) -> Restored:
    """All or nothing. A space that is already here must have the same past, and gains only what it lacks."""
    with replaying(store, report) as replay, write_barrier(replay.connection):
        with store.commit(holds_barrier=True) as commit:
            restored = _append(store, commit.connection, (e for e in source if space in (None, e.space)))
            if restored.events:  # so that after a crash nothing runs on the old tables, and the next start rebuilds
                catalog.mark_stale(commit.connection)
        if restored.events:
            replay.read_most()
            replay.read_rest()
            replay.switch()
    replay.record_dead_letters()
    if space and not (restored.events or restored.already_there):
        raise NotFound(f"the file holds nothing of the space {space!r}")
    if restored.events and (alone := space or source.space) and (ontology := source.ontology):
        _keep_ontology(store, alone, ontology)
    settle_decisions(store)
    finish_erasures(store)
    custom.catch_up_all(store)
    return restored


def _keep_ontology(store: Store, space: str, ontology: Ontology) -> None:
    """A space that moves alone leaves behind the ontology for all spaces, so it is given a copy."""
    with store.commit([space]) as commit:
        has_own = has_rows(commit.connection, ontologies.name, space)
        if not has_own and settings_of(commit.connection, [space])[space].ontology != ontology:
            event_id = ids.digest(space, "ontology", commit.now.isoformat())
            commit.emit(Draft(space, event_id, OntologyChanged(ontology=ontology)))


def _append(store: Store, connection: Connection, events: Iterator[Event]) -> Restored:
    """What the log has lost is put back too."""
    redactions, present = Redactions(connection), Inventory()
    redactions.load()
    store.log.flush()
    for records in scan(store.log, {}, store.log.ends(PERMANENT)):
        for event in filter(None, map(present.read, records)):
            present.add(event)
    heads = logged_heads(connection)
    shared: dict[Stream, Event] = {}  # the last event of each stream that both have
    added = skipped = 0
    for batch in pages(((event, encode(event)) for event in events), lambda pair: len(pair[1])):
        new, reached = [], defaultdict[Stream, int](int)
        for (event, body), left in zip(batch, redactions.left_of([event for event, _ in batch]), strict=True):
            stream = event.topic, event.stream
            if event.seq > heads.get(stream, 0) or not present.has(stream, event.seq):
                present.add(event)
                present.mend(event, store.log.partition_of(*stream))
                new.append((left, body if left is event else encode(left)))
                reached[stream] = max(reached[stream], event.seq)
                if isinstance(event.data, ErasureRequested) and stream in heads:  # what it erases may be here already
                    owe_overwriting(connection, event.space)
            elif event.seq >= shared.get(stream, event).seq:
                shared[stream] = replace(event, data=Erased())
        if new:
            store.log.append(connection, new)
            sequences.raise_to(connection, reached)
        added, skipped = added + len(new), skipped + len(batch) - len(new)
    _check_same_past(store, shared)
    if added and (lost := [described(letter) for letter in unaccepted(connection, present, heads)]):
        raise Conflict(f"nothing was restored, since the log would still not be whole: {summary_of(lost)}. {ADVICE}")
    return Restored(events=added, already_there=skipped)


def _check_same_past(store: Store, shared: dict[Stream, Event]) -> None:
    for records in scan(store.log, {}, store.log.ends({topic for topic, _ in shared})) if shared else ():
        for ours in events_in(records, "restore", None):
            theirs = shared.get((ours.topic, ours.stream))
            if theirs and theirs.seq == ours.seq and (theirs.id, theirs.time) != (ours.id, ours.time):
                raise InvalidInput(
                    f"the space {ours.space!r} is already here, with another history; restore into a new RETOLD_HOME,"
                    " or a new database and topic prefix. Nothing was restored"
                )
