"""`retold rebuild`, against plain COPY of the same rows into the same indexed tables."""

import time
from collections.abc import Iterator

from benchmarks import Baseline, Figure, Run
from benchmarks.rig import talk
from benchmarks.rig.model import fake_model
from benchmarks.rig.scratch import Scratch, scratch
from retold.cores import Cores
from retold.features.memory.ingest import IngestOptions, ingest
from retold.projections import catalog
from retold.projections.db.database import STATE
from retold.projections.registry import TABLES

# Each topic is repeated under the names of other spaces, which is many times quicker than ingesting as much.
_REPEAT = """
    INSERT INTO events
    SELECT topic, position + n * s.seq, convert_to(replace(replace(convert_from(body, 'utf8'),
               '"space":"0"', '"space":"' || n || '"'), '"stream":"', '"stream":"' || n), 'utf8')
    FROM events JOIN streams s USING (topic), generate_series(1, {copies} - 1) n WHERE s.stream = '' ORDER BY 1, 2;
    UPDATE streams SET seq = seq * {copies} WHERE stream = ''"""


def measure(run: Run) -> Iterator[Figure]:
    messages, copies = run.size(5_000, 500), run.size(66, 4)
    with fake_model() as model, scratch(None, **model.settings) as retold:
        ingest(
            retold.system,
            talk.arrivals(talk.chat(messages, "0", senders=[*map(talk.name, range(50))])),
            IngestOptions(),
        )
        retold.execute(_REPEAT.format(copies=copies))
        retold.execute("CHECKPOINT")
        events = retold.scalar("SELECT count(*) FROM events")
        done = retold.command("rebuild")
        retold.expect_facts(messages * copies)
        one = retold.command("rebuild", "--space", "1")
        retold.expect_facts(messages * copies)
        copy = Baseline("plain COPY", events / _seconds_of_copy(retold))
    what = f"Rebuild of {events:,} events"
    yield Figure(what, events / done.seconds, "events/s", at_least=0.45, baseline=copy, relative=True)
    yield Figure(
        f"{what}, peak memory of all processes, at most", done.megabytes * (1 + Cores.spare), "MB", at_most=1000
    )
    yield Figure(f"Rebuild of one of its {copies} spaces", one.seconds, "s", baseline=Baseline("all", done.seconds))


def _seconds_of_copy(retold: Scratch) -> float:
    """From files that are already written, in Postgres's text format."""
    files = {name: retold.folder / f"{name}.copy" for name in TABLES}
    with retold.system.database.connect() as connection, connection.cursor() as cursor:
        for name, path in files.items():
            with path.open("wb") as file, cursor.copy(f"COPY {STATE}.{name} TO STDOUT") as copy:
                file.writelines(copy)
        catalog.begin_next(connection, [*TABLES.values()])
        catalog.create_indexes(connection, TABLES.values())
        connection.execute("CHECKPOINT")
        began = time.perf_counter()
        for name, path in files.items():
            with path.open("rb") as file, cursor.copy(f"COPY {name} FROM STDIN") as copy:
                while block := file.read(1 << 20):
                    copy.write(block)
        return time.perf_counter() - began
