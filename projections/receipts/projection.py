"""The projection `receipts`."""

from collections.abc import Iterator

from retold.projections.built_in import BuiltIn, row_of
from retold.projections.db import deletions
from retold.projections.db.tables import HASH, TEXT, TIME, table
from retold.projections.db.writer import Write
from retold.schemas.events.envelope import Event
from retold.schemas.events.payload import Payload

receipts = table(
    "receipts",
    "identity key",
    identity=HASH,
    key=HASH,
    content=TEXT,
    recorded_at=TIME,
    erased=(deletions.tombstoned("identity"), deletions.WIPED_BY_TIME),
)


class Receipts(BuiltIn):
    name, version, inline = "receipts", 1, True
    tables = (receipts,)
    events = (Payload,)

    def rows(self, event: Event) -> Iterator[Write]:
        for identity, key, content in event.data.receipts(event.space):
            yield receipts, row_of(event, identity=identity, key=key, content=content)
