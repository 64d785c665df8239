"""Turns a replay's records into statements. It needs no database, so any process can do it."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from retold.projections.built_in import BuiltIn
from retold.projections.db.writer import Statement, statements
from retold.projections.registry import BUILT_IN
from retold.schemas.events.envelope import Event, decode
from retold.streams.admin.losses import Stamp, stamp_of
from retold.streams.log.interface import Record


class Decoded(NamedTuple):
    stamps: list[Stamp]
    statements: list[Statement]


def decode_batch(projections: Collection[str], records: Sequence[Record]) -> Decoded | None:
    """None if any record fails. The caller then meets the error again, and finds its event."""
    try:
        events = [decode(record.body, record.partition.topic) for record in records]
        chosen = [projection for projection in BUILT_IN if projection.name in projections]
        return Decoded(list(map(stamp_of, events)), statements_of(chosen, events))
    except Exception:
        return None


def statements_of(projections: Sequence[BuiltIn], events: Sequence[Event]) -> list[Statement]:
    rows = (row for projection in projections for event in projection.taken(events) for row in projection.rows(event))
    return list(statements(rows))
