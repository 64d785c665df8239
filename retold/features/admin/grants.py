"""Read-only Postgres logins for analysts."""

import re
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from urllib.parse import quote

import psycopg
from psycopg import sql

from retold.projections import catalog
from retold.projections.db import analysts
from retold.projections.db.database import VIEWS, Connection, Lock, first_line, scalar
from retold.projections.db.embedded import EmbeddedPostgres
from retold.schemas.base import Frozen
from retold.schemas.errors import Conflict, InvalidInput, Misconfigured, NotFound
from retold.system import System


class Grant(Frozen):
    name: str
    spaces: tuple[str, ...]
    with_text: bool


class Login(Grant):
    url: str
    host: str
    port: int
    database: str
    user: str
    password: str


@contextmanager
def _changing_roles(system: System) -> Iterator[Connection]:
    """A rebuild, which applies the grants to its new tables, is waited for."""
    with system.database.holding(Lock.REPLAY) as connection:
        try:
            yield connection
        except psycopg.errors.InsufficientPrivilege as error:
            raise Misconfigured(f"Postgres: {first_line(error)}; Retold's own login needs CREATEROLE") from None


def grant(system: System, name: str | None, spaces: Sequence[str], with_text: bool, port: int | None = None) -> Login:
    """Granting a name again replaces its spaces and its password."""
    name, password, settings = name or f"analyst_{secrets.token_hex(3)}", secrets.token_urlsafe(24), system.settings
    if not re.fullmatch(r"(?!pg_|public$|none$)[a-z][a-z0-9_]{0,62}", name):
        raise InvalidInput(f"{name!r} cannot name a login; use lower-case letters, digits and underscores")
    if settings.database_url and port:
        raise InvalidInput("a port can be chosen for the embedded database alone")
    with _changing_roles(system) as connection:
        role, info = sql.Identifier(name), connection.info
        host, own_port, database = info.host, info.port, info.dbname
        with connection.transaction():
            if not scalar(connection, "SELECT true FROM pg_roles WHERE rolname = %s", name):
                connection.execute(sql.SQL("CREATE ROLE {}").format(role))
            elif not scalar(connection, "SELECT true FROM analysts WHERE name = %s", name):
                raise Conflict(f"Postgres has a role {name!r} that `retold grant` did not make; choose another name")
            connection.execute("DELETE FROM analysts WHERE name = %s", (name,))
            connection.execute("INSERT INTO analysts VALUES (%s, %s, %s)", (name, list(spaces), with_text))
        analysts.between_queries(connection, lambda: analysts.confine(connection, *catalog.public(connection)))
        if not settings.database_url:
            analysts.forbid_advisory_locks(connection)
        verifier = connection.pgconn.encrypt_password(password.encode(), name.encode(), b"scram-sha-256").decode()
        script = f"""ALTER ROLE {{0}} LOGIN CONNECTION LIMIT 20 PASSWORD {{1}};
                     ALTER ROLE {{0}} SET search_path = {VIEWS};
                     ALTER ROLE {{0}} SET default_transaction_read_only = on;
                     ALTER ROLE {{0}} SET idle_in_transaction_session_timeout = '1min'"""
        connection.execute(sql.SQL(script).format(role, verifier))
    if not settings.database_url:
        host, own_port = "127.0.0.1", EmbeddedPostgres(settings.home, settings.cache).listen(port)
        system.database.close()  # the server may have restarted under the pool's connections
    where = f"[{host}]" if ":" in host else quote(host, "")
    return Login(
        **dict(Grant(name=name, spaces=tuple(spaces), with_text=with_text)),
        url=f"postgresql://{name}:{password}@{where}:{own_port}/{quote(database, '')}",
        host=host,
        port=own_port,
        database=database,
        user=name,
        password=password,
    )


def listed(system: System) -> list[Grant]:
    with system.database.connection() as connection:
        rows = connection.execute("SELECT to_json(a) FROM analysts a ORDER BY name")
        return [Grant.model_validate(body) for (body,) in rows]


def revoke(system: System, name: str) -> None:
    """Sessions that are open are ended. With the last login gone, embedded Postgres stops listening."""
    with _changing_roles(system) as connection:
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
    if not (system.settings.database_url or listed(system)):
        EmbeddedPostgres(system.settings.home, system.settings.cache).stop_listening()
        system.database.close()
