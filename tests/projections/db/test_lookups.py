"""Tasks that run batched share their queries."""

from functools import partial

import pytest

from retold.projections.db.lookups import Lookup, Lookups

# Each row tells when the statement that read it began.
UP_TO = Lookup("top", "s.space || i, statement_timestamp()", "generate_series(1, s.top) i", lambda *row: row)


@pytest.fixture
def lookups(retold):
    with retold.system.database.connection() as connection:
        yield Lookups(connection)


def test_each_task_gets_its_own_rows_and_a_round_of_reads_is_one_query(lookups):
    def task(space, *tops):
        return [row for top in tops for row in lookups.get(UP_TO, [(space, top)])]

    found = lookups.run_batched([partial(task, "a", 2, 1), partial(task, "b"), partial(task, "c", 1, 0, 1)])

    assert [[name for name, _ in rows] for rows in found] == [["a1", "a2", "a1"], [], ["c1", "c1"]]
    assert len({began for rows in found for _, began in rows}) == 3


def test_an_error_in_one_task_ends_the_others_and_leaves_plain_reads_working(lookups):
    ended = []

    def waiting():
        try:
            lookups.get(UP_TO, [("a", 1)])
        finally:
            ended.append(True)

    with pytest.raises(ZeroDivisionError):
        lookups.run_batched([waiting, lambda: 1 / 0])

    assert ended == [True]
    assert [name for name, _ in lookups.get(UP_TO, [("b", 1)])] == ["b1"]
