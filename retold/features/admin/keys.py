"""API keys, and what each may do. Only a key's hash is kept, outside the log."""

import hashlib
import logging
import os
import secrets
from datetime import datetime
from pathlib import Path
from weakref import WeakSet

from psycopg.conninfo import conninfo_to_dict

from retold.features.operation import OPERATOR as OPERATOR
from retold.features.operation import Access as Access
from retold.features.operation import Scope as Scope
from retold.projections.db.database import scalar
from retold.schemas import ids
from retold.schemas.base import Frozen
from retold.schemas.errors import NotFound, Unauthorized
from retold.schemas.events.envelope import Draft
from retold.schemas.events.work import KeysRequired
from retold.schemas.topics import ALL_SPACES
from retold.system import System

log = logging.getLogger(__name__)

_COLUMNS = ("key_id", "name", "space", "scope", "created_at", "revoked_at")
_LOGGED = f"SELECT true FROM receipts WHERE space = '{ALL_SPACES}' AND identity = '{KeysRequired.NAME}'"
_had_keys = WeakSet[System]()


_WITHOUT_KEY = Access(Scope.ADMIN, remote=True)


class Key(Frozen):
    key_id: str
    name: str
    space: str | None
    scope: Scope
    created_at: datetime
    revoked_at: datetime | None


class NewKey(Key):
    key: str


def _hash(key: str) -> str:
    """A key has 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()


def _keys(system: System, statement: str, *parameters: object) -> list[Key]:
    with system.database.transaction() as connection:
        rows = connection.execute(statement.format(", ".join(_COLUMNS)), parameters).fetchall()
    return [Key.model_validate(dict(zip(_COLUMNS, row, strict=True))) for row in rows]


def create(system: System, space: str | None, scope: Scope, name: str = "") -> NewKey:
    key_id = secrets.token_hex(4)
    key = f"retold_{key_id}_{secrets.token_urlsafe(32)}"
    statement = "INSERT INTO api_keys (key_id, hash, name, space, scope) VALUES (%s, %s, %s, %s, %s) RETURNING {}"
    _require(system, key_id)  # first, so that no key ever exists without it
    return NewKey(**dict(_keys(system, statement, key_id, _hash(key), name, space, scope.value)[0]), key=key)


def keep_required(system: System) -> None:
    """For a server's start. An earlier release, or another machine, may have made the keys."""
    if made := listed(system):
        _require(system, made[0].key_id)


def _require(system: System, key_id: str) -> None:
    """Notes that there are keys where it outlasts Postgres: in the log, and in the home in case the log goes too."""
    with system.database.connection() as connection:
        logged = scalar(connection, _LOGGED)
    if not logged:
        with system.store.commit([ALL_SPACES]) as commit:
            if not scalar(commit.connection, _LOGGED):
                commit.emit(Draft(ALL_SPACES, ids.digest(ALL_SPACES, "keys", key_id), KeysRequired(key_id=key_id)))
        system.store.log.flush()
    _had_keys.add(system)
    try:
        system.settings.home.mkdir(parents=True, exist_ok=True)
        _marker(system).touch()
    except OSError as error:
        if system.settings.kafka is None:
            log.warning(
                "Cannot note in RETOLD_HOME that keys are required, should Postgres be lost: %s", error.strerror
            )


def _marker(system: System) -> Path:
    """One home may be used with several databases."""
    if not system.settings.database_url:
        return system.settings.home / "keys-required"
    address = conninfo_to_dict(system.database.address)
    database = ids.digest(ALL_SPACES, *(str(address.get(name, "")) for name in ("host", "port", "dbname")))
    return system.settings.home / f"keys-required-{database}"


def listed(system: System) -> list[Key]:
    return _keys(system, "SELECT {} FROM api_keys ORDER BY created_at")


def revoke(system: System, key_id: str) -> Key:
    statement = "UPDATE api_keys SET revoked_at = coalesce(revoked_at, now()) WHERE key_id = %s RETURNING {}"
    if not (found := _keys(system, statement, key_id)):
        raise NotFound(f"no key has the id {key_id!r}; see `retold keys list`")
    return found[0]


def authenticate(system: System, key: str) -> Access:
    return _access(system, "hash", _hash(key))


def access_by_id(system: System, key_id: str | None) -> Access:
    """With no id: everything, until a key is made. Revoking the last opens nothing, nor does losing them all."""
    if key_id is not None:
        return _access(system, "key_id", key_id)
    with system.database.connection() as connection:
        if scalar(connection, "SELECT true FROM api_keys LIMIT 1"):
            _had_keys.add(system)
            raise Unauthorized("this server needs a key; send it as `Authorization: Bearer KEY`")
        if system in _had_keys or os.path.lexists(_marker(system)) or scalar(connection, _LOGGED):
            raise Unauthorized("this server's keys were lost with its database; make one with `retold keys create`")
    return _WITHOUT_KEY


def _access(system: System, by: str, value: str) -> Access:
    with system.database.connection() as connection:
        query = f"SELECT scope, space, key_id FROM api_keys WHERE {by} = %s AND revoked_at IS NULL"
        if (row := connection.execute(query, (value,)).fetchone()) is None:
            raise Unauthorized("the key is unknown or revoked")
    _had_keys.add(system)
    return Access(Scope(row[0]), row[1], row[2], remote=True)
