"""The projection `claims`. A source's claims outlast its erasure until fusion has found what they support."""

from collections.abc import Iterator, Sequence

from sqlalchemy.dialects.postgresql import JSON

from retold.agents.fusion.state import entries_of, holder_of, item_group_of
from retold.agents.redaction import Cut, item_left, origin_left
from retold.projections.built_in import BuiltIn, json_of, row_of
from retold.projections.db import deletions
from retold.projections.db.database import Connection
from retold.projections.db.tables import BIG, FLAG, HASH, INT, TEXT, TEXTS, TIME, Wins, index, table
from retold.projections.db.writer import Values, Write
from retold.projections.erasures.applied import cut_rows
from retold.projections.facts.fusion_state import ITEM_TYPES
from retold.schemas.claims import ItemClaim
from retold.schemas.events.claims import (
    ClaimsEvent,
    ItemsOutdated,
    ItemsRechecked,
    OntologyChanged,
    Origin,
    RunDeleted,
    RunNamed,
    RunPromoted,
    RunStarted,
    WindowFinished,
)
from retold.schemas.events.envelope import Event

readings = table(
    "readings",
    "source run revision",
    Wins("seq", ("failed", "seen_seq")),
    Wins("read_seq", ("extractor", "model", "used_items")),
    source=HASH,
    run=TEXT,
    revision=BIG,
    failed=FLAG,
    seq=BIG,
    seen_seq=BIG,
    read_seq=BIG,  # of the last reading that did not fail
    extractor=TEXT,
    model=TEXT,
    used_items=FLAG,
    erased=(deletions.tombstoned("source", "t.seq <= e.seq"), deletions.WIPED_BY_SEQ),
)
index(readings, "run", "failed")
windows = table(
    "windows",
    "window_id",
    window_id=HASH,
    run=TEXT,
    extractor=TEXT,
    model=TEXT,
    messages=INT,
    recorded_at=TIME,
    erased=(deletions.WIPED_BY_TIME,),
)
claims = table(
    "claims",
    "claim_id",
    claim_id=HASH,
    source=HASH,
    seq=BIG,
    type=TEXT,
    run=TEXT,
    chat=TEXT,
    sighting=HASH,
    origin=JSON(),
    item=JSON(),
    item_group=HASH,
    holder=HASH,  # of a claim that opens an item: its speaker, or whom a producer says it is about
    predicate=TEXT,  # of the same
    opened_at=TIME,  # of the same
    erased=(deletions.erased_row("claim_id", versioned=False), deletions.WIPED_BY_SEQ),
)
index(claims, "source")
index(claims, "chat seq", "run IS NOT NULL")
index(claims, "chat", "run IS NULL")
index(claims, "sighting", "sighting IS NOT NULL")
index(claims, "item_group")
index(claims, "holder predicate opened_at seq")
index(claims, "holder chat predicate opened_at seq")
index(claims, "chat predicate opened_at seq", "predicate IS NOT NULL")

outdated = table(
    "outdated",
    "run source",
    Wins("seq"),
    run=TEXT,
    source=HASH,
    seq=BIG,
    erased=(deletions.tombstoned("source", "t.seq <= e.seq"), deletions.WIPED_BY_SEQ),
)
index(outdated, "seq")
rechecks = table(
    "rechecks",
    "run",
    Wins("seq", ()),
    Wins("outdated_seq", ()),
    Wins("checked_seq", ()),
    run=TEXT,
    seq=BIG,
    outdated_seq=BIG,
    checked_seq=BIG,
    erased=(deletions.WIPED_BY_SEQ,),
)
RECHECK_IS_DUE = "outdated_seq > coalesce(checked_seq, 0)"
index(rechecks, "outdated_seq", RECHECK_IS_DUE)

runs = table(
    "runs",
    "run",
    run=TEXT,
    seq=BIG,
    extractor=TEXT,
    model=TEXT,
    chain=TEXTS,
    body=JSON(),
    recorded_at=TIME,
    erased=(deletions.WIPED_BY_SEQ,),
)
run_names = table("run_names", "run", Wins("seq"), run=TEXT, seq=BIG, name=TEXT, erased=(deletions.WIPED_BY_SEQ,))
deleted_runs = table("deleted_runs", "run", run=TEXT, seq=BIG, erased=(deletions.WIPED_BY_SEQ,))
promotions = table("promotions", "seq", seq=BIG, chain=TEXTS, recorded_at=TIME, erased=(deletions.WIPED_BY_SEQ,))
ontologies = table("ontologies", "seq", seq=BIG, inherited=FLAG, body=JSON(), erased=(deletions.WIPED_BY_SEQ,))


def _left(row: Values, cut: Cut) -> Values:
    origin = Origin.model_validate(row["origin"])
    item = row["item"] and ITEM_TYPES[row["type"]].model_validate(row["item"])
    pairs = {"origin": (origin, origin_left(origin, cut)), "item": (item, item_left(item, origin.revision, cut))}
    return {name: left for name, (whole, left) in pairs.items() if left is not whole}


class Claims(BuiltIn):
    name, version, inline = "claims", 6, True
    tables = (readings, windows, claims, outdated, rechecks, runs, run_names, deleted_runs, promotions, ontologies)
    events = (ClaimsEvent,)
    view_names = ("runs",)

    def rows(self, event: Event) -> Iterator[Write]:
        space, seq, data = event.space, event.seq, event.data
        for entry in entries_of(event):
            origin = entry.origin
            opening = entry.item if isinstance(entry.item, ItemClaim) and not entry.item.opened_in else None
            yield (
                claims,
                {
                    "space": space,
                    "claim_id": entry.claim_id,
                    "source": origin.source,
                    "seq": seq,
                    "type": getattr(entry.item, "type", "withdrawal" if entry.item else "nothing"),
                    "run": origin.run,
                    "chat": origin.chat,
                    "sighting": origin.sighting,
                    "origin": json_of(origin),
                    "item": json_of(entry.item),
                    "item_group": item_group_of(space, entry),
                    "holder": holder_of(space, entry),
                    "predicate": opening and opening.predicate,
                    "opened_at": opening and origin.said_at,
                },
            )
        match data:
            case WindowFinished():
                reader = {"run": data.run, "extractor": data.extractor, "model": data.model}
                first_read = sum(not read.again for read in data.messages)
                yield windows, row_of(event, window_id=event.id, messages=first_read, **reader)
                for read in data.messages:
                    reading = {"space": space, "run": data.run, "seq": seq, "seen_seq": data.seen_seq, **vars(read)}
                    yield readings, reading if read.failed else reading | reader | {"read_seq": seq}
            case ItemsOutdated():
                yield rechecks, {"space": space, "run": data.run, "seq": seq, "outdated_seq": seq}
                for source in data.sources:
                    yield outdated, {"space": space, "run": data.run, "source": source, "seq": seq}
            case ItemsRechecked():
                yield rechecks, {"space": space, "run": data.run, "seq": seq, "checked_seq": data.through_seq}
            case RunStarted():
                run = {"run": data.run, "extractor": data.extractor, "model": data.model, "chain": data.chain}
                yield runs, row_of(event, seq=seq, body=json_of(data), **run)
            case RunNamed():
                yield run_names, row_of(event, seq=seq, run=data.run, name=data.name)
            case RunDeleted():
                yield deleted_runs, row_of(event, seq=seq, run=data.run)
            case RunPromoted():
                yield promotions, row_of(event, seq=seq, chain=data.chain)
                if data.ontology:
                    yield ontologies, row_of(event, seq=seq, inherited=False, body=json_of(data.ontology))
            case OntologyChanged():
                yield ontologies, row_of(event, seq=seq, inherited=data.inherited, body=json_of(data.ontology))

    def erase(self, connection: Connection, space: str, erasure_ids: Sequence[str]) -> None:
        super().erase(connection, space, erasure_ids)
        cut_rows(connection, space, erasure_ids, claims, "source", _left, encoded=json_of)
