"""Refuses a user's own Postgres that Retold cannot work on, before anything is set or written there."""

from collections.abc import Callable
from typing import Any

import psycopg

from retold.schemas.errors import Misconfigured

OLDEST_POSTGRES = 15  # for views that run with their caller's rights
OLDEST_PGVECTOR = "0.7.0"  # for halfvec

_Connection = psycopg.Connection[tuple[Any, ...]]
_FACTS = """SELECT pg_backend_pid(), current_setting('server_version_num')::int / 10000,
                   coalesce(installed_version, default_version), nspname, has_schema_privilege(n.oid, 'USAGE')
            FROM (SELECT) one LEFT JOIN pg_available_extensions ON name = 'vector'
            LEFT JOIN pg_extension ON extname = name LEFT JOIN pg_namespace n ON n.oid = extnamespace"""


def check_server(connection: _Connection, connect: Callable[[], _Connection]) -> None:
    [(process, postgres, pgvector, schema, usable)] = connection.execute(_FACTS).fetchall()
    if problem := version_problem(postgres, pgvector):
        raise Misconfigured(problem)
    if usable is False:
        raise Misconfigured(f"pgvector is in the schema {schema}; grant USAGE on that to Retold's login")
    if process != connection.info.backend_pid:  # a proxy greets its clients with a number of its own
        with connect() as other:
            if _share_sessions(connection, other):
                raise Misconfigured(
                    "RETOLD_DATABASE_URL leads to a transaction pooler, such as PgBouncer with pool_mode=transaction or"
                    " Supabase's port 6543, which loses Retold's locks and notifications;"
                    " connect directly, or pool by session"
                )


def version_problem(postgres: int, pgvector: str | None) -> str | None:
    if postgres < OLDEST_POSTGRES:
        return f"the server is Postgres {postgres}, and Retold needs {OLDEST_POSTGRES} or later; upgrade it"
    if pgvector is None:
        return f"the Postgres server has no pgvector extension; install {OLDEST_PGVECTOR} or later"
    if _numbers(pgvector) < _numbers(OLDEST_PGVECTOR):
        advice = "install a later one, and run ALTER EXTENSION vector UPDATE"
        return f"pgvector is {pgvector}, and Retold needs {OLDEST_PGVECTOR} or later; {advice}"
    return None


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")[:2] if part.isdecimal()]


def _share_sessions(*clients: _Connection) -> bool:
    """Pooled by session, each client has one server process to itself. Otherwise they swap, or have the same."""
    seen = [[client.execute("SELECT pg_backend_pid()").fetchall()[0] for client in clients] for _ in range(8)]
    return len(set(seen[0])) < len(clients) or any(processes != seen[0] for processes in seen)
