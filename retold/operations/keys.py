"""API keys, and what each may do. Only a key's hash is kept, outside the log."""

import hashlib
import secrets
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from retold.projections.database import scalar
from retold.schemas.base import Frozen
from retold.schemas.errors import Forbidden, NotFound, Unauthorized
from retold.system import System

_COLUMNS = ("key_id", "name", "space", "scope", "created_at", "revoked_at")


class Scope(StrEnum):
    """Each includes those before it."""

    READ = "read"
    WRITE = "write"
    ADMIN = "admin"


@dataclass(frozen=True)
class Access:
    """No `space` means all of them. No `key_id` means the operator, or anyone local while no key exists."""

    scope: Scope
    space: str | None = None
    key_id: str | None = None

    def allows(self, scope: Scope) -> bool:
        return list(Scope).index(self.scope) >= list(Scope).index(scope)

    def check(self, space: str | None, scope: Scope) -> None:
        """No `space` asks for all of them."""
        if self.space is not None and space != self.space:
            raise Forbidden(f"this key is for the space {self.space!r} alone")
        if not self.allows(scope):
            raise Forbidden(f"this needs the {scope} scope, and the key has {self.scope}")


OPERATOR = Access(Scope.ADMIN)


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
    return NewKey(**dict(_keys(system, statement, key_id, _hash(key), name, space, scope.value)[0]), key=key)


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
    """With no id: everything, until a key is made. Revoked ones count, so revoking the last opens nothing."""
    if key_id is not None:
        return _access(system, "key_id", key_id)
    with system.database.connection() as connection:
        if scalar(connection, "SELECT true FROM api_keys LIMIT 1"):
            raise Unauthorized("this server needs a key; send it as `Authorization: Bearer KEY`")
    return OPERATOR


def _access(system: System, by: str, value: str) -> Access:
    with system.database.connection() as connection:
        query = f"SELECT scope, space, key_id FROM api_keys WHERE {by} = %s AND revoked_at IS NULL"
        if (row := connection.execute(query, (value,)).fetchone()) is None:
            raise Unauthorized("the key is unknown or revoked")
    return Access(Scope(row[0]), row[1], row[2])
