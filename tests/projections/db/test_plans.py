"""Only routine work with few keys runs on reused plans."""

from retold.projections.db.database import scalar

MODE = "SELECT current_setting('plan_cache_mode') FROM unnest(%s::int[]) LIMIT 1"


def test_a_statement_with_many_keys_and_any_later_user_get_plans_of_their_own(retold):
    database = retold.system.database
    with database.connection(routine=True) as connection:
        assert scalar(connection, MODE, [1]) == "force_generic_plan"
        with connection.transaction(force_rollback=True):
            assert scalar(connection, MODE, [1] * 1000) == "auto"
    with database.connection() as same:
        assert same is connection
        assert scalar(same, MODE, [1]) == "auto"


def test_a_snapshot_leaves_its_connection_able_to_write(retold):
    query = "SELECT current_setting('transaction_isolation') || current_setting('transaction_read_only')"
    with retold.system.database.snapshot() as connection:
        assert scalar(connection, query) == "repeatable readon"
    with retold.system.database.transaction() as same:
        assert same is connection
        assert scalar(same, query) == "read committedoff"
