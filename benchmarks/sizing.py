"""What a message costs in bytes and in CPU, and what is left of it once its text has expired."""

import time
from collections.abc import Iterator

from benchmarks import Figure, Run
from benchmarks.rig import talk
from benchmarks.rig.model import fake_model
from benchmarks.rig.scratch import Scratch, scratch
from benchmarks.scale import one_space
from retold.features.memory.ingest import IngestOptions, ingest
from retold.projections.db.database import STATE

_WAL = "SELECT pg_current_wal_lsn() - '0/0'"
_SIZES = {
    "The log": "SELECT sum(length(body)) FROM events",
    "Tables and indexes": f"""SELECT sum(pg_total_relation_size(oid)) FROM pg_class
                              WHERE relnamespace = '{STATE}'::regnamespace AND relkind = 'r'""",
}


def measure(run: Run) -> Iterator[Figure]:
    count = run.size(20_000, 500)
    with fake_model() as model, scratch(None, **model.settings) as retold:
        ingest(retold.system, talk.arrivals(talk.chat(1)), IngestOptions())
        arrivals, empty = list(talk.arrivals(one_space(count))), _sizes(retold)
        wal, began = retold.scalar(_WAL), time.process_time()
        ingest(retold.system, arrivals, IngestOptions())
        yield Figure("Retold's CPU", 1000 * (time.process_time() - began) / count, "ms a message")
        yield Figure("Write-ahead log", float(retold.scalar(_WAL) - wal) / count, "bytes a message")
        yield Figure("Events", retold.scalar("SELECT count(*) FROM events") / count, "a message")
        whole = _sizes(retold)
        expiry = retold.command("retention", "set", "--text-days", "1", "--space", "one")
        retold.expect_facts(count + 1)
        if retold.scalar("SELECT count(text) FROM retold.messages WHERE space = 'one'"):
            raise RuntimeError("some text has not expired")
        left = _sizes(retold)
    yield Figure("Expiring its text", 1000 * expiry.seconds / count, "ms a message")
    for what, sizes in (("", whole), (", once its text has expired", left)):
        for name, size in sizes.items():
            yield Figure(f"{name}{what}", (size - empty[name]) / count, "bytes a message")


def _sizes(retold: Scratch) -> dict[str, int]:
    """Without dead rows, whose room Postgres uses again."""
    retold.execute("VACUUM FULL")
    return {name: int(retold.scalar(query)) for name, query in _SIZES.items()}
