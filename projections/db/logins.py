"""Makes, lists and drops the Postgres roles of analysts."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psycopg
from psycopg import sql

from retold.projections import catalog
from retold.projections.db import analysts
from retold.projections.db.database import VIEWS, Connection, Database, Lock, first_line, scalar
from retold.schemas.base import Frozen
from retold.schemas.errors import Conflict, Misconfigured, NotFound


class Grant(Frozen):
    name: str
    spaces: tuple[str, ...]
    with_text: bool


@contextmanager
def _changing_roles(database: Database) -> Iterator[Connection]:
    """A rebuild, which applies the grants to its new tables, is waited for."""
    with database.holding(Lock.REPLAY) as connection:
        try:
            yield connection
        except psycopg.errors.InsufficientPrivilege as error:
            raise Misconfigured(f"Postgres: {first_line(error)}; Retold's own login needs CREATEROLE") from None


def create(database: Database, grant: Grant, password: str, *, embedded: bool) -> tuple[str, int, str]:
    """Returns the server's host and port, and the database's name."""
    name, role = grant.name, sql.Identifier(grant.name)
    with _changing_roles(database) as connection:
        with connection.transaction():
            if not scalar(connection, "SELECT true FROM pg_roles WHERE rolname = %s", name):
                connection.execute(sql.SQL("CREATE ROLE {}").format(role))
            elif not scalar(connection, "SELECT true FROM analysts WHERE name = %s", name):
                raise Conflict(f"Postgres has a role {name!r} that `retold grant` did not make; choose another name")
            connection.execute("DELETE FROM analysts WHERE name = %s", (name,))
            connection.execute("INSERT INTO analysts VALUES (%s, %s, %s)", (name, list(grant.spaces), grant.with_text))
        analysts.between_queries(connection, lambda: analysts.confine(connection, *catalog.public(connection)))
        if embedded:
            analysts.forbid_advisory_locks(connection)
        verifier = connection.pgconn.encrypt_password(password.encode(), name.encode(), b"scram-sha-256").decode()
        script = f"""ALTER ROLE {{0}} LOGIN CONNECTION LIMIT 20 PASSWORD {{1}};
                     ALTER ROLE {{0}} SET search_path = {VIEWS};
                     ALTER ROLE {{0}} SET default_transaction_read_only = on;
                     ALTER ROLE {{0}} SET idle_in_transaction_session_timeout = '1min'"""
        connection.execute(sql.SQL(script).format(role, verifier))
        return connection.info.host, connection.info.port, connection.info.dbname


def listed(database: Database) -> list[Grant]:
    with database.connection() as connection:
        rows = connection.execute("SELECT to_json(a) FROM analysts a ORDER BY name")
        return [Grant.model_validate(body) for (body,) in rows]


def drop(database: Database, name: str) -> None:
    """Sessions that are open are ended."""
    with _changing_roles(database) as connection:
        if not scalar(connection, "SELECT true FROM analysts WHERE name = %s", name):
            raise NotFound(f"no login is called {name!r}; see `retold grant --list`")
        if scalar(connection, "SELECT true FROM pg_roles WHERE rolname = %s", name):
            connection.execute(sql.SQL("ALTER ROLE {} NOLOGIN").format(sql.Identifier(name)))
            connection.execute(
                "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE usename = %s", (name,)
            )
            analysts.between_queries(
                connection, lambda: analysts.release(connection, name, catalog.public(connection)[0])
            )
            with suppress(psycopg.errors.DependentObjectsStillExist):  # its temporary tables, say; it cannot log in
                connection.execute(sql.SQL("DROP ROLE {}").format(sql.Identifier(name)))
        connection.execute("DELETE FROM analysts WHERE name = %s", (name,))
