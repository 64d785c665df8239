"""Alembic migrations of the schema that holds the log, the offsets and the work in progress.

The read models need none: when their version changes, they are projected again from the log.
"""

from pathlib import Path

import psycopg

from retold.projections.db.database import EVICT_ANALYSTS, LOG, Database, Lock, first_line, scalar
from retold.schemas.errors import Misconfigured

FOLDER = Path(__file__).parent


def migrate(database: Database) -> None:
    revisions = sorted(path.name.split("_")[0] for path in FOLDER.glob("versions/[0-9]*.py"))
    with database.connection() as connection:
        known = scalar(connection, f"SELECT to_regclass('{LOG}.alembic_version') IS NOT NULL")
        current = scalar(connection, f"SELECT version_num FROM {LOG}.alembic_version") if known else None
    if current and current not in revisions:
        raise Misconfigured(f"a later Retold wrote this database (revision {current}); upgrade Retold")
    if current != revisions[-1]:
        _upgrade(database)


def _upgrade(database: Database) -> None:
    from alembic import command  # slow to import, and seldom needed
    from alembic.config import Config
    from sqlalchemy import NullPool, create_engine, exc

    def connect() -> object:
        connection = database.connect()
        connection.autocommit = False
        return connection

    config = Config()
    config.set_main_option("script_location", str(FOLDER).replace("%", "%%"))
    try:
        with create_engine("postgresql+psycopg://", creator=connect, poolclass=NullPool).begin() as connection:
            if connection.exec_driver_sql(f"SELECT to_regproc('{LOG}.evict_analysts')").scalar():
                connection.exec_driver_sql(f"SELECT {EVICT_ANALYSTS}")
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({Lock.MIGRATION:d}, 0)")
            connection.exec_driver_sql(f"CREATE SCHEMA IF NOT EXISTS {LOG}")
            config.attributes["connection"] = connection
            command.upgrade(config, "head")
    except exc.DBAPIError as error:
        cause = first_line(error.orig if isinstance(error.orig, psycopg.Error) else error)
        needs = "Retold needs the pgvector extension and the right to create schemas"
        raise Misconfigured(f"cannot set up the database: {cause}; {needs}") from None
