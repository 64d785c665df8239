"""Confines analysts' logins by row-level security, which the views pass on by running with their caller's rights."""

import time
from collections.abc import Callable, Sequence

import psycopg
from psycopg import sql

from retold.projections.db.database import LOG, STATE, VIEWS, Connection, column, scalar
from retold.schemas.errors import Unavailable
from retold.schemas.topics import ALL_SPACES

_WITHOUT_TEXT: dict[str, tuple[str, ...]] = {
    "messages": ("text", "metadata", "attachments"),
    "fact_evidence": ("quote",),
    "relation_evidence": ("quote",),
    "item_evidence": ("quote",),
    **dict.fromkeys(("items", "item_history", "item_versions"), ("text",)),
    **dict.fromkeys(("entities", "entity_aliases", "entity_identifiers", "people", "chats", "reviews"), ()),
    **dict.fromkeys(("current_facts", "fact_history", "fact_versions", "disputed_facts", "fact_decisions"), ()),
    **dict.fromkeys(("entity_relations", "entity_relation_members", "runs", "model_usage"), ()),
}
"""The only views that a login without text may read, each with the columns withheld. Any other may quote a message."""


_PATIENCE, _EVICTING_FROM = 60, 5  # seconds

# Autovacuum gives way only to one who has waited for the deadlock timeout. No reader may be the victim of a deadlock,
# so a lock that readers could hold is awaited for less.
AWAIT_VACUUM = """SELECT set_config('lock_timeout', (setting::int + 500)::text, true)
                  FROM pg_settings WHERE name = 'deadlock_timeout'"""
AWAIT_BRIEFLY = "SET LOCAL lock_timeout = '100ms'"


def between_queries(connection: Connection, change: Callable[[], None], new: str = STATE) -> None:
    """Makes a change that needs the tables to itself, those of the schema `new` too, and keeps nobody behind a query.

    Writers may be held back meanwhile, so an analyst's query gets five seconds and is then ended.
    """
    began = time.monotonic()
    while (waited := time.monotonic() - began) < _PATIENCE:
        try:
            with connection.transaction():
                _keep_vacuum_off(connection, [STATE, new])
                connection.execute(AWAIT_BRIEFLY)
                return change()
        except psycopg.errors.LockNotAvailable:
            if waited >= _EVICTING_FROM:
                connection.execute(f"SELECT {LOG}.evict_analysts('relation')")
            time.sleep(0.1)
    raise Unavailable("a long query or a VACUUM holds the views, so they cannot be changed; end it and try again")


def _keep_vacuum_off(connection: Connection, schemas: list[str]) -> None:
    """By a lock that hinders no reader or writer. Its present tables come last, or it would move on to the next."""
    query = """SELECT c.oid::regclass::text FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
               WHERE nspname = ANY (%s) AND relkind = 'r' ORDER BY c.oid IN (
                   SELECT relation FROM pg_locks JOIN pg_stat_activity USING (pid)
                   WHERE usesysid IS NULL AND relation IS NOT NULL), c.oid"""
    if tables := column(connection, query, schemas):
        connection.execute(f"{AWAIT_VACUUM}; LOCK {', '.join(tables)} IN SHARE UPDATE EXCLUSIVE MODE")


def confine(connection: Connection, tables: Sequence[str], views: Sequence[str]) -> None:
    """Applies every grant to these tables and views. Rights come last, so that no step leaves a login unconfined."""
    connection.execute("LOCK analysts IN SHARE MODE")  # or a grant made meanwhile would miss the new tables
    analysts = connection.execute(
        f"SELECT name, spaces, with_text FROM {LOG}.analysts JOIN pg_roles ON rolname = name"
    ).fetchall()
    if not analysts:
        return
    for name in tables:
        table = sql.Identifier(STATE, name)
        # Nobody gains by the grant to all: without rights on the schema, a table is reached through a view alone.
        script = sql.SQL("""ALTER TABLE {0} ENABLE ROW LEVEL SECURITY; GRANT SELECT ON {0} TO PUBLIC;
                            DROP POLICY IF EXISTS "All others" ON {0};
                            CREATE POLICY "All others" ON {0} USING (true);""").format(table)
        for role, spaces, _ in analysts:
            script += sql.SQL("""DROP POLICY IF EXISTS {1} ON {0};
                                 CREATE POLICY {1} ON {0} AS RESTRICTIVE TO {1} USING ({2});
                              """).format(table, sql.Identifier(role), _in_spaces(spaces))
        connection.execute(script)
    for view in views:
        connection.execute(sql.SQL("ALTER VIEW {} SET (security_invoker)").format(sql.Identifier(VIEWS, view)))
    for role, _, with_text in analysts:
        if not scalar(connection, "SELECT pg_has_role(%s, 'USAGE')", role):  # which ending its sessions takes
            connection.execute(sql.SQL("GRANT {} TO CURRENT_USER").format(sql.Identifier(role)))
        _let_read(connection, sql.Identifier(role), views, with_text)


def _in_spaces(spaces: Sequence[str]) -> sql.Composed:
    """The second half admits no more rows, and is for the planner.

    With the first alone, Postgres multiplies its selectivity by that of a query's own condition on the space. It then
    expects one row in a whole space, and scans the space for each lookup. The OR keeps the policy out of lookups by
    key, and the repeats make a scan of the space look dearer than one.
    """
    if ALL_SPACES in spaces:
        return sql.SQL("true").format()
    return sql.SQL("space = ANY ({}::text[]) OR space = ANY ({}::text[])").format(list(spaces), [*spaces[:1]] * 5)


def _let_read(connection: Connection, role: sql.Identifier, views: Sequence[str], with_text: bool) -> None:
    script = sql.SQL("GRANT USAGE ON SCHEMA {0} TO {1};").format(sql.Identifier(VIEWS), role)
    for view in views:
        target = sql.Identifier(VIEWS, view)
        script += sql.SQL("REVOKE ALL ON {} FROM {};").format(target, role)
        if with_text or _WITHOUT_TEXT.get(view) == ():
            script += sql.SQL("GRANT SELECT ON {} TO {};").format(target, role)
        elif view in _WITHOUT_TEXT:
            query = "SELECT attname FROM pg_attribute WHERE attrelid = %s::regclass AND attnum > 0"
            shown = [name for name in column(connection, query, f"{VIEWS}.{view}") if name not in _WITHOUT_TEXT[view]]
            listed = sql.SQL(", ").join(map(sql.Identifier, shown))
            script += sql.SQL("GRANT SELECT ({}) ON {} TO {};").format(listed, target, role)
    connection.execute(script)


def forbid_advisory_locks(connection: Connection) -> None:
    """For all but superusers, so only for a database that is Retold's own."""
    for function in column(connection, "SELECT oid::regprocedure::text FROM pg_proc WHERE proname ~ '^pg_.*advisory'"):
        connection.execute(f"REVOKE EXECUTE ON FUNCTION {function} FROM PUBLIC")


def release(connection: Connection, role: str, tables: Sequence[str]) -> None:
    """Takes away all that `confine` gave, so that the role can be dropped."""
    name = sql.Identifier(role)
    revoking = "REVOKE ALL ON ALL TABLES IN SCHEMA {0} FROM {1}; REVOKE ALL ON SCHEMA {0} FROM {1}"
    connection.execute(sql.SQL(revoking).format(sql.Identifier(VIEWS), name))
    for table in tables:
        connection.execute(sql.SQL("DROP POLICY IF EXISTS {} ON {}").format(name, sql.Identifier(STATE, table)))
