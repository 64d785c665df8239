"""The stage of each source: it maps a team's own topic, and hands the events to intake."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING

import orjson

from retold.agents.sources.definition import Source
from retold.agents.sources.expressions import Context
from retold.agents.sources.mapping import Mapped, Mapper
from retold.agents.sources.originals import Original
from retold.projections.receipts.known import receipt_content
from retold.schemas import ids
from retold.schemas.errors import Misconfigured, Unavailable
from retold.schemas.events.dead_letters import as_text
from retold.schemas.events.envelope import Draft
from retold.schemas.events.work import SourceStarted
from retold.schemas.inbound import event_bytes
from retold.schemas.topics import ALL_SPACES
from retold.streams.log.interface import Partition, Positions, Record
from retold.streams.log.offsets import offsets
from retold.streams.runtime.stage import Stage, catch_up
from retold.streams.runtime.store import Commit, Store
from retold.streams.stages.intake import Arrival, Intake, Status

if TYPE_CHECKING:
    from retold.streams.log.kafka.log import KafkaLog

log = logging.getLogger(__name__)

_SCHEMA_HEADER = "__value_schema_id"


def arrivals_of(mapper: Mapper, location: str, body: bytes, context: Context) -> list[Arrival]:
    return [_arrival(mapped) for mapped in mapper.events(location, body, context)]


def _arrival(mapped: Mapped) -> Arrival:
    return Arrival(mapped.original.location, event_bytes(mapped.event), mapped.problem, mapped)


def context_of(record: Record) -> Context:
    headers = dict(record.headers)
    schema_id = headers.pop(_SCHEMA_HEADER, None)
    return Context(
        key=_readable(record.key) if record.key else None,
        headers={as_text(name.encode()): _readable(value) for name, value in headers.items() if value is not None},
        timestamp=record.timestamp if (record.timestamp or 0) > 0 else None,
        schema_id=schema_id[:100].hex() if schema_id else None,
    )


def _readable(raw: bytes) -> str:
    """Two binary keys must not become the same text, since a key may name a chat or a space."""
    return text if (text := as_text(raw)).encode() == raw else raw.hex()


def is_before_start(source: Source, record: Record) -> bool:
    """An offset cannot stand for a time that is still to come, or where timestamps are out of order."""
    return isinstance(source.start, datetime) and 0 < (record.timestamp or 0) < int(source.start.timestamp() * 1000)


def source_stages(store: Store) -> list[Stage]:
    """The embedded log has no topics to read."""
    if store.log.name == "embedded":
        return []
    return [_stage(store, mapper) for mapper in store.sources().values() if mapper.source.topic]


def _stage(store: Store, mapper: Mapper) -> Stage:
    source, intake = mapper.source, Intake(zone=mapper.source.zone)

    def admit(commit: Commit, arrivals: Sequence[Arrival]) -> None:
        for arrival, admission in zip(arrivals, intake.admit(commit, arrivals), strict=True):
            if admission.status is Status.REJECTED:
                log.warning("%s: %s", arrival.location, admission.reason)

    def apply(commit: Commit, records: Sequence[Record]) -> None:
        commit.take_time()
        arrivals = [
            arrival._replace(traceparent=record.traceparent, since=record.seconds)
            for record in records
            if not is_before_start(source, record)
            for arrival in arrivals_of(mapper, record.location, record.body, context_of(record))
        ]
        admit(commit, arrivals)

    def reject(commit: Commit, record: Record, reason: str) -> None:
        original = Original(source, record.location, context_of(record), record.body)
        admit(commit, [_arrival(Mapped(original, {}, {}, reason))])

    return Stage(source.stage, (source.input,), apply, reject, start=partial(_start, store, source))


def _start(store: Store, source: Source, commit: Commit) -> Positions:
    """Where "now" was is logged, or a database that is rebuilt from the log would skip what came meanwhile."""
    kafka: KafkaLog = store.log  # type: ignore[assignment]
    ends = kafka.ends([source.input])
    starts = kafka.starts(ends)
    if isinstance(source.start, datetime):
        return ends | kafka.positions_at(ends, source.start)
    if source.start == "beginning":
        return starts
    started = SourceStarted(
        source=source.name,
        topic_id=kafka.current_id(source.input) or "",
        offsets=tuple(end for _, end in sorted(ends.items())),
    )
    [(identity, key, _)] = started.receipts(ALL_SPACES)
    if (logged := receipt_content(commit.connection, ALL_SPACES, identity, key)) is None:
        commit.emit(Draft(ALL_SPACES, ids.digest(ALL_SPACES, identity, key), started))
        return ends
    return {Partition(source.input, number): offset for number, offset in enumerate(orjson.loads(logged))}


def catch_up_sources(store: Store) -> None:
    """Those that have started, and can be read just now."""
    with suppress(Misconfigured):
        for stage in source_stages(store):
            with store.database.connection() as connection:
                if not offsets(connection, stage.name):
                    continue
            try:
                catch_up(store, stage)
            except (Misconfigured, Unavailable) as error:
                log.warning("What %s has yet to read was not looked at: %s", stage.name, error)
