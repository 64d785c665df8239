"""Notices a database that is behind its log, as after a restore from an older dump. It would give out a `seq` again."""

import logging
from typing import TYPE_CHECKING

from retold.projections.catalog import BEHIND_KEY, COMPARED_KEY
from retold.projections.db.database import INCARNATION, Connection, Database, arrays, column, scalar, set_setting
from retold.schemas.events.envelope import DamagedEvent, Event, UnreadableEvent, decode
from retold.schemas.topics import PERMANENT, Topic
from retold.streams.log.interface import Record, scan
from retold.streams.log.offsets import furthest, move_offsets
from retold.streams.log.sequences import Stream

if TYPE_CHECKING:
    from retold.streams.log.kafka.log import KafkaLog

log = logging.getLogger(__name__)

RELAY = "relay"
"""Under this name, the offsets say how far the log is known to hold only what this database has committed."""


def is_compared(connection: Connection) -> bool:
    return bool(scalar(connection, f"SELECT value = {INCARNATION} FROM settings WHERE key = %s", COMPARED_KEY))


def compare(kafka: "KafkaLog", database: Database) -> None:
    """Reads what lies past the last record that the database knows of, which is usually nothing."""
    with database.connection() as connection:
        incarnation, positions = scalar(connection, f"SELECT {INCARNATION}"), furthest(connection)
        unsent = set(column(connection, "SELECT event_id FROM outbox WHERE due <= now()"))
    ends, published, behind = kafka.ends(PERMANENT), set[str](), False
    unknown = {key: end for key, end in ends.items() if kafka.behind(key, positions.get(key, 0), end)}
    for records in scan(kafka, positions, unknown) if unknown else ():
        events = [event for event in map(_envelope, records) if event]
        published.update(unsent.intersection(event.id for event in events))
        with database.connection() as connection:  # read after the records, since a commit comes before its relay
            behind = behind or _lacks_any(connection, events)
        if behind and not unsent:
            break
    if behind:
        _skip_dropped_inbox(kafka, database)
    with database.transaction() as connection:
        if behind:
            set_setting(connection, BEHIND_KEY, "true")
            # Publishing these again would undo what has since erased them.
            connection.execute("DELETE FROM outbox WHERE event_id = ANY (%s) AND due <= now()", (list(published),))
        if unknown:
            move_offsets(connection, RELAY, unknown)
        if not is_compared(connection):
            set_setting(connection, COMPARED_KEY, incarnation)


def _envelope(record: Record) -> Event | None:
    try:
        return decode(record.body, record.partition.topic)
    except UnreadableEvent as error:
        return error.event if isinstance(error, DamagedEvent) else None


def _lacks_any(connection: Connection, events: list[Event]) -> bool:
    last: dict[Stream, int] = {}
    for event in events:
        last[event.topic, event.stream] = max(event.seq, last.get((event.topic, event.stream), 0))
    query = """SELECT FROM unnest(%b::text[], %b::text[], %b::bigint[]) AS logged (topic, stream, seq)
               LEFT JOIN streams known USING (topic, stream) WHERE logged.seq > coalesce(known.seq, 0) LIMIT 1"""
    asked = arrays((topic.value, stream, seq) for (topic, stream), seq in last.items())
    return bool(last and connection.execute(query, asked).rowcount)


def _skip_dropped_inbox(kafka: "KafkaLog", database: Database) -> None:
    """A new database cannot know how far the lost one had read, and retention drops read records every day."""
    with database.connection() as connection:
        if scalar(connection, "SELECT EXISTS (SELECT FROM streams)"):
            return
        starts = {partition: at for partition, at in kafka.starts(kafka.ends([Topic.INBOX])).items() if at}
        move_offsets(connection, "intake", starts)
    for partition, start in starts.items():
        log.warning("Inbox partition %d is read again from offset %d, its oldest record", partition.number, start)
