"""The projection `usage`. It is inline, since budgets read it back."""

from collections.abc import Iterator

from sqlalchemy import Index

from retold.projections.built_in import BuiltIn, row_of
from retold.projections.db import deletions
from retold.projections.db.tables import BIG, FLAG, HASH, REAL, TEXT, TIME, table
from retold.projections.db.writer import Write
from retold.schemas.events.calls import ModelCalled
from retold.schemas.events.envelope import Event

model_calls = table(
    "model_calls",
    "call_id",
    call_id=HASH,
    stage=TEXT,
    run=TEXT,
    provider=TEXT,
    model=TEXT,
    stop_reason=TEXT,
    batched=FLAG,
    input_tokens=BIG,
    output_tokens=BIG,
    cache_read_tokens=BIG,
    cache_write_tokens=BIG,
    cost=REAL,
    recorded_at=TIME,
    erased=(deletions.WIPED_BY_TIME,),
)
Index("model_calls_recorded_at", model_calls.c.recorded_at)


class Usage(BuiltIn):
    name, version, inline = "usage", 1, True
    tables = (model_calls,)
    events = (ModelCalled,)
    view_names = ("model_usage",)

    def rows(self, event: Event) -> Iterator[Write]:
        if isinstance(data := event.data, ModelCalled):
            yield model_calls, row_of(event, call_id=event.id, **vars(data), **vars(data.usage))
