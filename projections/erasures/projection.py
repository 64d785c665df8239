"""The projection `erasures`. It holds only hashes, and is never erased itself."""

from collections.abc import Iterator

from retold.projections.built_in import BuiltIn, row_of
from retold.projections.db.tables import BIG, HASH, INT, NEWEST, TEXT, TIME, Wins, table
from retold.projections.db.writer import Write
from retold.schemas.events.claims import ErasureCompleted, ErasureRequested
from retold.schemas.events.decisions import RowsErased
from retold.schemas.events.envelope import Event

erasures = table(
    "erasures",
    "erasure_id",
    Wins("seq", ("target", "requested_at")),
    Wins("version", ()),
    Wins("completed_at", ("overwritten",)),
    erasure_id=HASH,
    seq=BIG,
    target=TEXT,
    requested_at=TIME,
    version=BIG,  # set once fusion has dropped a whole space's rows up to here
    completed_at=TIME,
    overwritten=INT,
    erased=(),
)
tombstones = table("tombstones", "identity erasure_id", identity=HASH, erasure_id=HASH, erased=())
blocklist = table("blocklist", "identity", Wins("until"), identity=HASH, until=TIME, erased=())
erased_rows = table("erased_rows", "erasure_id row_id", NEWEST, erasure_id=HASH, row_id=HASH, version=BIG, erased=())


class Erasures(BuiltIn):
    name, version, inline = "erasures", 1, True
    tables = (erasures, tombstones, blocklist, erased_rows)
    events = (ErasureRequested, ErasureCompleted, RowsErased)

    def rows(self, event: Event) -> Iterator[Write]:
        space, seq = event.space, event.seq
        match data := event.data:
            case ErasureRequested(erasure_id=erasure_id):
                yield (
                    erasures,
                    row_of(event, erasure_id=erasure_id, seq=seq, target=data.target, requested_at=event.time),
                )
                for identity in data.identities:
                    yield tombstones, {"space": space, "identity": identity, "erasure_id": erasure_id}
                for identity in data.barred:
                    yield blocklist, {"space": space, "identity": identity, "until": data.barred_until}
            case ErasureCompleted():
                yield erasures, row_of(event, completed_at=event.time, **vars(data))
            case RowsErased(erasure_id=erasure_id, version=version):
                if data.everything:
                    yield erasures, row_of(event, erasure_id=erasure_id, version=version)
                for row_id in data.row_ids:
                    yield erased_rows, row_of(event, erasure_id=erasure_id, row_id=row_id, version=version)
