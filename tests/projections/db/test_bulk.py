"""Loading in bulk leaves the rows that commits would have left."""

import random
from datetime import UTC, datetime

import pytest

from retold.projections import catalog
from retold.projections.db import bulk
from retold.projections.db.writer import write
from retold.projections.registry import TABLES


def versions_of_a_row(table, chance, count):
    """Few keys and few versions, so that rows meet, tie, and lack what a contest goes by."""

    def value(column):
        n, kind = chance.randrange(2 if column.primary_key else 4), column.type.python_type
        if not (n or column.primary_key):
            return None
        choices = {
            str: f"ж{n}",
            int: n,
            float: n / 3,
            bool: n > 1,
            list: ("ж", None, f"{{{n}")[: 2 * n - 2],
            bytes: None,
        }
        return (choices | {datetime: datetime(2020 + n, 1, 1, tzinfo=UTC)}).get(kind, {"n": [n, "\\"]})

    return [(table, {str(column.name): value(column) for column in table.columns}) for _ in range(count)]


@pytest.mark.parametrize("load", [bulk.copy, bulk.insert])
@pytest.mark.long_after(1)
def test_rival_rows_are_merged_as_in_commits_whatever_order_the_batches_were_loaded_in(retold, load):
    chance, tables = random.Random(1), list(TABLES.values())
    batches = [[row for table in tables for row in versions_of_a_row(table, chance, 6)] for _ in range(5)]

    def copied(batch):
        return [(table, dict(row)) for table, row in batch]

    def rows():
        return {t.name: sorted(connection.execute(f"SELECT t::text FROM {t.name} t")) for t in tables}

    with retold.system.database.connect() as connection:
        catalog.begin_next(connection, tables)
        for batch in batches:
            write(connection, copied(batch))
        committed = rows()

        catalog.begin_next(connection, tables)
        bulk.drop_keys(connection, tables)
        loads = [load(connection, copied(batch)) for batch in reversed(batches)][::-1]
        for table in tables:
            bulk.add_key(connection, table, loads)

        assert rows() == committed
