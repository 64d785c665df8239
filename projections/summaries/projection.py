"""The projection `summaries`."""

from collections.abc import Iterator

from sqlalchemy.dialects.postgresql import JSONB

from retold.projections.built_in import BuiltIn, row_of
from retold.projections.db import deletions
from retold.projections.db.tables import BIG, HASH, TEXT, TIME, index, table
from retold.projections.db.writer import Write
from retold.schemas.events.envelope import Event
from retold.schemas.events.work import SummaryWritten

summaries = table(
    "summaries",
    "summary_id",
    summary_id=HASH,
    seq=BIG,
    kind=TEXT,
    subject=TEXT,
    text=TEXT,
    method=TEXT,
    model=TEXT,
    first_at=TIME,
    last_at=TIME,
    sources=JSONB(),
    recorded_at=TIME,
    erased=(deletions.tombstoned("summary_id"), deletions.WIPED_BY_TIME),
)
index(summaries, "kind subject first_at seq")


class Summaries(BuiltIn):
    name, version, inline = "summaries", 2, True
    tables = (summaries,)
    events = (SummaryWritten,)
    view_names = ("summaries",)

    def rows(self, event: Event) -> Iterator[Write]:
        yield summaries, row_of(event, seq=event.seq, **vars(event.data))
