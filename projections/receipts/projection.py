"""The projection `receipts`."""

from collections.abc import Iterator

from retold.projections.built_in import BuiltIn, row_of
from retold.projections.db import deletions
from retold.projections.db.tables import HASH, TEXT, TIME, Wins, table
from retold.projections.db.writer import Write
from retold.schemas.events.envelope import Event
from retold.schemas.events.payload import Payload

receipts = table(
    "receipts",
    "identity key",
    Wins("recorded_at"),
    identity=HASH,
    key=HASH,
    content=TEXT,
    recorded_at=TIME,
    erased=(deletions.tombstoned("identity", deletions.RECORDED_BEFORE), deletions.WIPED_BY_TIME),
)


class Receipts(BuiltIn):
    name, version, inline = "receipts", 2, True
    tables = (receipts,)
    events = (Payload,)

    def rows(self, event: Event) -> Iterator[Write]:
        for identity, key, content in event.data.receipts(event.space):
            yield receipts, row_of(event, identity=identity, key=key, content=content)
