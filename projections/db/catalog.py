"""Creates the read models beside the live ones, and switches to them at once."""

import tomllib
from importlib.resources import files

from psycopg import sql
from sqlalchemy.dialects import postgresql
from sqlalchemy.schema import CreateIndex, CreateTable

from retold.projections import tables
from retold.projections.db import analysts
from retold.projections.db.database import LOG, STATE, VIEWS, Connection, scalar, set_setting, setting
from retold.projections.work import views as work_views
from retold.schemas.errors import Misconfigured

NEXT_STATE, NEXT_VIEWS = "retold_next_state", "retold_next"
VERSION_KEY = "read_models"
BEHIND_KEY = "behind"  # set while the log has events that this database never saw
COMPARED_KEY = "compared"  # the incarnation of the database that was last compared with Kafka

_WRITTEN = (
    "entities",
    "entity_aliases",
    "entity_identifiers",
    "messages",
    "chats",
    "fact_history",
    "current_facts",
    "disputed_facts",
    "fact_versions",
    "fact_evidence",
    "fact_decisions",
    "entity_relations",
    "entity_relation_members",
    "relation_evidence",
    "reviews",
    "people",
    "summaries",
    "runs",
    "model_usage",
    "tool_calls",
    "dead_letters",
)
"""Each has a file in `views/`, and comes after those that it reads."""

VIEW_NAMES = (*_WRITTEN, *work_views.NAMES)


def are_current(connection: Connection) -> bool:
    version = setting(connection, VERSION_KEY)
    if version and int(version) > int(tables.VERSION):
        raise Misconfigured("a later Retold made this database's views; upgrade Retold")
    wanted = [*(f"{VIEWS}.{name}" for name in VIEW_NAMES), *(f"{STATE}.{name}" for name in tables.metadata.tables)]
    present = scalar(connection, "SELECT bool_and(to_regclass(name) IS NOT NULL) FROM unnest(%s::text[]) name", wanted)
    return version == tables.VERSION and bool(present) and not setting(connection, BEHIND_KEY)


def mark_stale(connection: Connection) -> None:
    set_setting(connection, VERSION_KEY, "0")


def begin_next(connection: Connection) -> None:
    """Makes empty tables, and points the connection at them."""
    drop_next(connection)
    connection.execute(f"CREATE SCHEMA {NEXT_STATE}; SET search_path = {NEXT_STATE}, {LOG}, public")
    connection.execute(_ddl([CreateTable(table) for table in tables.metadata.tables.values()]))
    # Statistics would call a newly imported space empty, and Postgres would then scan it for every lookup.
    connection.execute(";".join(f"ALTER TABLE {name} ALTER space SET STATISTICS 0" for name in tables.metadata.tables))


def index_next(connection: Connection) -> None:
    """Indexes are cheaper to make once the rows are in."""
    indexes = (index for table in tables.metadata.tables.values() for index in table.indexes)
    connection.execute(_ddl([CreateIndex(index) for index in indexes]))


def _ddl(statements: list[CreateTable] | list[CreateIndex]) -> str:
    dialect = postgresql.dialect()  # type: ignore[no-untyped-call]
    return ";".join(str(statement.compile(dialect=dialect)) for statement in statements)


def has_next(connection: Connection) -> bool:
    """Whether a replay is under way, or was killed and left its tables."""
    return bool(scalar(connection, "SELECT to_regnamespace(%s) IS NOT NULL", NEXT_STATE))


def drop_next(connection: Connection) -> None:
    connection.execute(f"DROP SCHEMA IF EXISTS {NEXT_VIEWS}, {NEXT_STATE} CASCADE")


def create_views(connection: Connection, views: str, state: str) -> None:
    """Replaces them in place, so that grants on them and an analyst's own views over them last."""
    folder = files(__package__) / "views"
    script = "".join((folder / f"{name}.sql").read_text("utf-8") for name in (*_WRITTEN, "facts_as_of"))
    connection.execute(f"CREATE SCHEMA IF NOT EXISTS {views}")
    connection.execute(script.replace(f"{STATE}.", f"{state}.").replace(f"{VIEWS}.", f"{views}."))
    glossary = tomllib.loads((folder / "columns.toml").read_text("utf-8"))
    columns = connection.execute(
        """SELECT table_name, column_name FROM information_schema.columns
           WHERE table_schema = %s AND table_name = ANY (%s)""",
        (views, list(_WRITTEN)),
    )
    comments = (
        sql.SQL("COMMENT ON COLUMN {} IS {}").format(
            sql.Identifier(views, view, name), glossary.get(f"{view}.{name}") or glossary[name]
        )
        for view, name in columns.fetchall()
    )
    connection.execute(sql.SQL(";").join(comments))
    connection.execute(work_views.script(views, state))


def switch(connection: Connection) -> None:
    """Makes the next tables the live ones. Must run in a transaction, and gives way to readers."""

    def rename() -> None:
        if scalar(connection, "SELECT to_regnamespace(%s) IS NOT NULL", STATE):
            connection.execute(f"ALTER SCHEMA {STATE} RENAME TO retold_old")
        connection.execute(f"ALTER SCHEMA {NEXT_STATE} RENAME TO {STATE}")
        create_views(connection, VIEWS, STATE)
        analysts.confine(connection, VIEW_NAMES)
        connection.execute("DROP SCHEMA IF EXISTS retold_old CASCADE")
        set_setting(connection, VERSION_KEY, tables.VERSION)
        connection.execute("DELETE FROM settings WHERE key = %s", (BEHIND_KEY,))
        connection.execute(f"SET search_path = {STATE}, {LOG}, public")

    analysts.between_queries(connection, rename)
