"""The projection `erasures`. It holds only hashes and numbers."""

from collections.abc import Iterator

from sqlalchemy.dialects.postgresql import JSONB

from retold.projections.built_in import BuiltIn, row_of
from retold.projections.db import deletions
from retold.projections.db.tables import BIG, FLAG, HASH, INT, NEWEST, TEXT, TEXTS, TIME, Wins, index, table
from retold.projections.db.writer import Write
from retold.schemas.events.claims import ErasureCompleted, ErasureRequested, RetentionChanged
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
    target=TEXT,  # the event's, or `text` where only text expires
    requested_at=TIME,
    version=BIG,  # set once fusion has dropped a whole space's rows up to here
    completed_at=TIME,
    overwritten=INT,
    erased=(),
)
tombstones = table(
    "tombstones",
    "identity erasure_id",
    identity=HASH,
    erasure_id=HASH,
    kind=TEXT,  # null: for good. `reusable` and `about` cover only what was logged before them
    seq=BIG,
    requested_at=TIME,
    erased=(),
)
index(tombstones, "erasure_id")
cuts = table(
    "cuts",
    "subject seq",
    subject=HASH,
    seq=BIG,
    erasure_id=HASH,
    through=BIG,
    blanks=JSONB(),
    chain=TEXTS,
    erased=(deletions.WIPED_BY_SEQ,),
)
index(cuts, "erasure_id")
retentions = table("retentions", "", Wins("seq"), seq=BIG, text_days=INT, drop_items=FLAG, erased=())
blocklist = table("blocklist", "identity", Wins("until"), identity=HASH, until=TIME, erased=())
erased_rows = table("erased_rows", "erasure_id row_id", NEWEST, erasure_id=HASH, row_id=HASH, version=BIG, erased=())


class Erasures(BuiltIn):
    name, version, inline = "erasures", 2, True
    tables = (erasures, tombstones, cuts, retentions, blocklist, erased_rows)
    events = (ErasureRequested, ErasureCompleted, RowsErased, RetentionChanged)

    def rows(self, event: Event) -> Iterator[Write]:
        space, seq = event.space, event.seq
        match data := event.data:
            case ErasureRequested(erasure_id=erasure_id):
                request = {"space": space, "erasure_id": erasure_id, "seq": seq, "requested_at": event.time}
                yield erasures, request | {"target": "text" if data.expired else data.target}
                for_good = (*data.identities, *data.fingerprints)
                for kind, identities in ((None, for_good), ("reusable", data.reusable), ("about", data.about)):
                    yield from ((tombstones, request | {"identity": key, "kind": kind}) for key in identities)
                for cut in (
                    *map(vars, data.redacted),
                    *({"subject": s, "through": r} for s, r in data.expired.items()),
                ):
                    yield cuts, request | cut | {"chain": data.chain}
                until = min(data.barred_until or event.time, event.time)  # 0.1.0 went by a date in the future too
                yield from ((blocklist, {"space": space, "identity": key, "until": until}) for key in data.barred)
            case RetentionChanged():
                yield retentions, {"space": space, "seq": seq, **vars(data)}
            case ErasureCompleted():
                yield erasures, row_of(event, completed_at=event.time, **vars(data))
            case RowsErased(erasure_id=erasure_id, version=version):
                if data.everything:
                    yield erasures, row_of(event, erasure_id=erasure_id, version=version)
                for row_id in data.row_ids:
                    yield erased_rows, row_of(event, erasure_id=erasure_id, row_id=row_id, version=version)
