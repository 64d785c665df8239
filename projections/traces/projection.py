"""The projection `traces`. Extraction reads messages from the tables, and finds their `traceparent` here."""

from collections.abc import Iterator, Sequence

from retold.projections.built_in import BuiltIn
from retold.projections.db import deletions
from retold.projections.db.database import Connection, arrays
from retold.projections.db.tables import BIG, HASH, TEXT, Wins, table
from retold.projections.db.writer import Write
from retold.schemas.events.envelope import Event
from retold.schemas.events.messages import MessageEvent

traces = table(
    "traces", "source", Wins("seq"), source=HASH, seq=BIG, traceparent=TEXT, erased=(deletions.tombstoned("source"),)
)


class Traces(BuiltIn):
    name, version, inline = "traces", 1, True
    tables = (traces,)
    events = (MessageEvent,)

    def rows(self, event: Event) -> Iterator[Write]:
        if event.traceparent and isinstance(event.data, MessageEvent):
            row = {"source": event.data.source, "seq": event.seq, "traceparent": event.traceparent}
            yield traces, {"space": event.space, **row}


def of_queued(connection: Connection, queued: Sequence[tuple[str, str]]) -> dict[str, tuple[float, str | None]]:
    """For each (space, source) that waits for the live run: since when, in Unix seconds, and in which trace."""
    query = """SELECT s.source, extract(epoch FROM noted_at)::float8,
                      (SELECT traceparent FROM traces t WHERE (t.space, t.source) = (s.space, s.source))
               FROM unnest(%b::text[], %b::text[]) AS s (space, source), LATERAL (SELECT noted_at FROM queue q
                   WHERE (q.space, q.source, q.run) = (s.space, s.source, '') OFFSET 0) q"""
    return (
        {source: (since, trace) for source, since, trace in connection.execute(query, arrays(queued))} if queued else {}
    )
