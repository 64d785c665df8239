"""SQL for analysts: a read-only query by the operator, and read-only Postgres logins."""

import re
import secrets
from collections.abc import Sequence
from contextlib import AbstractContextManager
from urllib.parse import quote

from retold.features.operation import Call, local
from retold.projections.db import logins
from retold.projections.db.embedded import EmbeddedPostgres
from retold.projections.db.logins import Grant
from retold.projections.db.user_input import Table, read_only_query
from retold.schemas.errors import InvalidInput


class Login(Grant):
    url: str
    host: str
    port: int
    database: str
    user: str
    password: str


@local
def sql(call: Call, query: str) -> AbstractContextManager[Table]:
    """Run one read-only statement on the views, across all spaces."""
    return read_only_query(call.system.database, query)


@local
def grant(call: Call, name: str | None, spaces: Sequence[str], with_text: bool, port: int | None = None) -> Login:
    """Make a login. Granting a name again replaces its spaces and its password."""
    system, settings = call.system, call.system.settings
    name, password = name or f"analyst_{secrets.token_hex(3)}", secrets.token_urlsafe(24)
    if not re.fullmatch(r"(?!pg_|public$|none$)[a-z][a-z0-9_]{0,62}", name):
        raise InvalidInput(f"{name!r} cannot name a login; use lower-case letters, digits and underscores")
    if settings.database_url and port:
        raise InvalidInput("a port can be chosen for the embedded database alone")
    granted = Grant(name=name, spaces=tuple(spaces), with_text=with_text)
    host, own_port, database = logins.create(system.database, granted, password, embedded=not settings.database_url)
    if not settings.database_url:
        host, own_port = "127.0.0.1", EmbeddedPostgres(settings.home, settings.cache).listen(port)
        system.database.close()  # the server may have restarted under the pool's connections
    where = f"[{host}]" if ":" in host else quote(host, "")
    url = f"postgresql://{name}:{password}@{where}:{own_port}/{quote(database, '')}"
    return Login(**dict(granted), url=url, host=host, port=own_port, database=database, user=name, password=password)


@local
def list_logins(call: Call) -> list[Grant]:
    """List the logins, without their passwords."""
    return logins.listed(call.system.database)


@local
def revoke_login(call: Call, name: str) -> None:
    """Drop a login. With the last one gone, embedded Postgres stops listening."""
    system = call.system
    logins.drop(system.database, name)
    if not (system.settings.database_url or logins.listed(system.database)):
        EmbeddedPostgres(system.settings.home, system.settings.cache).stop_listening()
        system.database.close()
