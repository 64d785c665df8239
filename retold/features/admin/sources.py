"""Lists the sources, and shows what their records would become."""

from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from typing import TYPE_CHECKING

from pydantic import JsonValue

from retold.agents.intake import json_in
from retold.agents.sources.mapping import Mapper
from retold.features.operation import Call, local
from retold.schemas.base import Frozen
from retold.schemas.errors import Misconfigured
from retold.streams.log.interface import Record, scan
from retold.streams.runtime.store import Commit, Store
from retold.streams.stages.intake import Intake, Status
from retold.streams.stages.sources import arrivals_of, context_of, is_before_start

if TYPE_CHECKING:
    from retold.streams.log.kafka.log import KafkaLog


class SourceSummary(Frozen):
    name: str
    topic: str | None
    format: str
    start: str


class CheckedEvent(Frozen):
    """What intake would make of it. One that was erased is not shown."""

    status: Status
    event: JsonValue
    reason: str | None


class CheckedRecord(Frozen):
    """It has no events if `where` leaves it out."""

    location: str
    events: list[CheckedEvent]


@local
def list_sources(call: Call) -> list[SourceSummary]:
    """List the sources that RETOLD_SOURCES defines."""
    sources = [mapper.source for mapper in call.system.sources().values()]
    return [SourceSummary(name=s.name, topic=s.topic, format=s.format, start=str(s.start)) for s in sources]


@local
def check_source(call: Call, name: str, limit: int) -> list[CheckedRecord]:
    """Show what the first records of a source's topic would become. Nothing is stored, and no offset moves."""
    mapper, store = call.system.source(name), call.system.store
    if store.log.name == "embedded" or not mapper.source.topic:
        lacking = "RETOLD_KAFKA is not set" if mapper.source.topic else "the source has no topic"
        raise Misconfigured(f"{lacking}; to try it on a file: retold ingest FILE --source {name} --dry-run")
    records = list(islice(_from_the_start(store, mapper, limit), limit))
    arrivals = [a for one in records for a in arrivals_of(mapper, one.location, one.body, context_of(one))]
    with store.database.transaction() as connection:  # no commit of the store's, so nothing is logged
        admissions = Intake(zone=mapper.source.zone).admit(Commit(connection), arrivals, keep_rejected=False)
    events: dict[str, list[CheckedEvent]] = {record.location: [] for record in records}
    for arrival, admission in zip(arrivals, admissions, strict=True):
        event = None if admission.status is Status.ERASED else json_in(arrival.body) or None
        checked = {"status": admission.status, "event": event, "reason": admission.reason}
        events[arrival.location].append(CheckedEvent.model_validate(checked))
    return [CheckedRecord(location=location, events=found) for location, found in events.items()]


def _from_the_start(store: Store, mapper: Mapper, limit: int) -> Iterator[Record]:
    """Or the latest records, if the source would begin after them all."""
    kafka: KafkaLog = store.log  # type: ignore[assignment]
    kafka.require(mapper.source.input)
    ends = kafka.ends([mapper.source.input])
    positions, start = kafka.starts(ends), mapper.source.start
    if found := kafka.positions_at(ends, start) if isinstance(start, datetime) else {}:
        positions = ends | found
    elif start != "beginning":
        positions = {partition: max(first, ends[partition] - limit) for partition, first in positions.items()}
    for records in scan(kafka, positions, ends, limit):
        yield from (record for record in records if not (found and is_before_start(mapper.source, record)))
