"""API keys, and what each may do. Only a key's hash is kept, outside the log."""

import hashlib
import logging
import os
import secrets
from datetime import datetime
from pathlib import Path
from weakref import WeakSet

from retold.features.operation import Access, Call, Scope, local
from retold.projections.db import api_keys
from retold.schemas import ids
from retold.schemas.base import Frozen
from retold.schemas.errors import NotFound, Unauthorized
from retold.schemas.events.envelope import Draft
from retold.schemas.events.work import KeysRequired
from retold.schemas.topics import ALL_SPACES
from retold.system import System

log = logging.getLogger(__name__)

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


@local
def create_key(call: Call, scope: str, name: str = "") -> NewKey:
    """Make a key for the call's space, or for all."""
    key_id = secrets.token_hex(4)
    key = f"retold_{key_id}_{secrets.token_urlsafe(32)}"
    _require(call.system, key_id)  # first, so that no key ever exists without it
    with call.system.database.transaction() as connection:
        row = api_keys.insert(connection, key_id, _hash(key), name, call.space_filter, Scope(scope).value)
    return NewKey(**row, key=key)


@local
def list_keys(call: Call) -> list[Key]:
    """List the keys, without their secrets."""
    with call.system.database.connection() as connection:
        return [Key(**row) for row in api_keys.listed(connection)]


@local
def revoke_key(call: Call, key_id: str) -> Key:
    """Revoke a key at once."""
    with call.system.database.transaction() as connection:
        if row := api_keys.revoke(connection, key_id):
            return Key(**row)
    raise NotFound(f"no key has the id {key_id!r}; see `retold keys list`")


def keep_required(system: System) -> None:
    """For a server's start. An earlier release, or another machine, may have made the keys."""
    if made := list_keys(Call(system, ALL_SPACES)):
        _require(system, made[0].key_id)


def _require(system: System, key_id: str) -> None:
    """Notes that there are keys where it outlasts Postgres: in the log, and in the home in case the log goes too."""
    with system.database.connection() as connection:
        logged = api_keys.state(connection).required
    if not logged:
        with system.store.commit([ALL_SPACES]) as commit:
            if not api_keys.state(commit.connection).required:
                commit.emit(Draft(ALL_SPACES, ids.digest(ALL_SPACES, "keys", key_id), KeysRequired(key_id=key_id)))
        system.store.log.flush()
    _had_keys.add(system)
    try:
        system.settings.home.mkdir(parents=True, exist_ok=True)
        _marker(system).touch()
    except OSError as error:
        if system.settings.kafka is None:
            cause = error.strerror
            log.warning("Cannot note in RETOLD_HOME that keys are required, should Postgres be lost: %s", cause)


def _marker(system: System) -> Path:
    """One home may be used with several databases."""
    if not system.settings.database_url:
        return system.settings.home / "keys-required"
    database = ids.digest(ALL_SPACES, *api_keys.location(system.database))
    return system.settings.home / f"keys-required-{database}"


def create(system: System, space: str | None, scope: Scope) -> NewKey:
    return create_key(Call(system, space or ALL_SPACES), scope)


def revoke(system: System, key_id: str) -> Key:
    return revoke_key(Call(system, ALL_SPACES), key_id)


def authenticate(system: System, key: str) -> Access:
    return _access(system, hash_=_hash(key))


def access_by_id(system: System, key_id: str | None) -> Access:
    """With no id: everything, until a key is made. Revoking the last opens nothing, nor does losing them all."""
    if key_id is not None:
        return _access(system, key_id=key_id)
    with system.database.connection(routine=True) as connection:
        if (state := api_keys.state(connection)).any_made:
            _had_keys.add(system)
            raise Unauthorized("this server needs a key; send it as `Authorization: Bearer KEY`")
        if system in _had_keys or os.path.lexists(_marker(system)) or state.required:
            raise Unauthorized("this server's keys were lost with its database; make one with `retold keys create`")
    return _WITHOUT_KEY


def _access(system: System, *, hash_: str | None = None, key_id: str | None = None) -> Access:
    with system.database.connection(routine=True) as connection:
        if (row := api_keys.valid(connection, hash_, key_id)) is None:
            raise Unauthorized("the key is unknown or revoked")
    _had_keys.add(system)
    return Access(Scope(row[0]), row[1], row[2], remote=True)
