"""The table of API keys, which is outside the log."""

from typing import Any, NamedTuple

from psycopg.conninfo import conninfo_to_dict

from retold.projections.db.database import Connection, Database, column, scalar
from retold.schemas.events.work import KeysRequired
from retold.schemas.topics import ALL_SPACES

_KEY = "to_jsonb(api_keys) - 'hash'"


def insert(connection: Connection, key_id: str, hash_: str, name: str, space: str | None, scope: str) -> Any:
    query = f"INSERT INTO api_keys (key_id, hash, name, space, scope) VALUES (%s, %s, %s, %s, %s) RETURNING {_KEY}"
    return scalar(connection, query, key_id, hash_, name, space, scope)


def listed(connection: Connection) -> list[Any]:
    return column(connection, f"SELECT {_KEY} FROM api_keys ORDER BY created_at")


def revoke(connection: Connection, key_id: str) -> Any:
    query = f"UPDATE api_keys SET revoked_at = coalesce(revoked_at, now()) WHERE key_id = %s RETURNING {_KEY}"
    return scalar(connection, query, key_id)


def valid(connection: Connection, hash_: str | None, key_id: str | None) -> tuple[str, str | None, str] | None:
    """The scope, space and id of the key with this hash or this id, unless it is revoked."""
    query = "SELECT scope, space, key_id FROM api_keys WHERE (hash = %s OR key_id = %s) AND revoked_at IS NULL"
    return connection.execute(query, (hash_, key_id)).fetchone()


class State(NamedTuple):
    any_made: bool  # in this database
    required: bool  # by the log


def state(connection: Connection) -> State:
    query = "SELECT EXISTS (SELECT FROM api_keys), EXISTS (SELECT FROM receipts WHERE space = %s AND identity = %s)"
    return State(*connection.execute(query, (ALL_SPACES, KeysRequired.NAME)).fetchall()[0])


def location(database: Database) -> list[str]:
    """The host, port and name of the database that holds the keys."""
    address = conninfo_to_dict(database.address)
    return [str(address.get(name, "")) for name in ("host", "port", "dbname")]
