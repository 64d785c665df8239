"""All projections: ours, and those that a user has named. Commits, workers, rebuilds and erasure go by this list."""

import logging
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pkgutil import resolve_name

from sqlalchemy import String, Table

from retold.projections.audit.projection import Audit
from retold.projections.built_in import BuiltIn
from retold.projections.claims.projection import Claims
from retold.projections.db.database import Connection
from retold.projections.erasures.projection import Erasures
from retold.projections.facts.projection import Facts
from retold.projections.items.projection import Items
from retold.projections.messages.projection import Messages
from retold.projections.projection import Projection
from retold.projections.receipts.projection import Receipts
from retold.projections.search.projection import Search
from retold.projections.summaries.projection import Summaries
from retold.projections.traces.projection import Traces
from retold.projections.usage.projection import Usage
from retold.projections.work.projection import Work
from retold.schemas.errors import Misconfigured
from retold.schemas.events.envelope import PAYLOADS, Event

log = logging.getLogger(__name__)

AUDIT = Audit()
BUILT_IN = (
    Receipts(),
    Messages(),
    Traces(),
    Claims(),
    Facts(),
    Items(),
    Erasures(),
    Usage(),
    Summaries(),
    Work(),
    AUDIT,
    Search(),
)
"""A projection comes after those whose views it reads, and after those whose tables its erasure reads."""

INLINE = tuple(projection for projection in BUILT_IN if projection.inline)
BEHIND = tuple(projection for projection in BUILT_IN if not projection.inline)
TABLES = {table.name: table for projection in BUILT_IN for table in projection.tables}
VIEW_NAMES = tuple(name for projection in BUILT_IN for name in projection.view_names)

ENTRY_POINTS = "retold.projections"
_NAME = re.compile(r"[a-z][a-z0-9_]{0,39}")


def tables_of(projections: Iterable[Projection]) -> list[Table]:
    return [table for projection in projections for table in projection.tables]


def project(connection: Connection, projections: Iterable[BuiltIn], events: Sequence[Event]) -> None:
    for projection in projections:
        if taken := projection.taken(events):
            projection.apply(connection, taken)


def erase(connection: Connection, space: str, erasure_ids: Sequence[str], only: Iterable[BuiltIn] = BUILT_IN) -> None:
    for projection in only:
        projection.erase(connection, space, erasure_ids)


@dataclass
class CustomProjections:
    """Those in `paths`, each `module:Class`, and those of installed packages. They are imported when first needed."""

    paths: Sequence[str] = ()
    failures: dict[str, str] = field(default_factory=dict)  # by path, why it could not be loaded

    @cached_property
    def loaded(self) -> dict[str, Projection]:
        from importlib.metadata import entry_points  # slow to import

        found: dict[str, Projection] = {}
        for path in dict.fromkeys([*self.paths, *(point.value for point in entry_points(group=ENTRY_POINTS))]):
            try:
                projection = _checked(resolve_name(path), found.values())
                found[projection.name] = projection
            except (Exception, SystemExit) as error:
                cause = error if isinstance(error, Misconfigured) else f"{type(error).__name__}: {error}"
                self.failures[path] = f"the projection {path} cannot be loaded: {cause}"
                log.warning("%s", self.failures[path])
        return found


def _checked(kind: object, others: Iterable[Projection]) -> Projection:
    def require(holds: object, otherwise: str) -> None:
        if not holds:
            raise Misconfigured(otherwise)

    if not (isinstance(kind, type) and issubclass(kind, Projection)):
        raise Misconfigured("it is no subclass of retold.Projection; name one as package.module:Class")
    new: Projection = kind()
    require(_NAME.fullmatch(new.name), "its name takes up to 40 lower-case letters, digits and underscores")
    require(type(new.version) is int and 0 < new.version < 2**31, "its version is a whole number from 1")
    require(not new.inline, "only Retold's own projections can be inline")
    require(new.tables and all(isinstance(table, Table) for table in new.tables), "`tables` lists SQLAlchemy tables")
    known = {payload.NAME for payload in PAYLOADS.values()}
    unknown = [event for event in new.events if isinstance(event, str) and event not in known]
    require(new.topics and not unknown, f"`events` lists types such as 'message.posted', and has {new.events!r:.200}")
    for table in new.tables:
        has_space = "space" in table.c and isinstance(table.c.space.type, String)
        require(has_space, f"the table {table.name} needs a text column `space`, by which erasure finds its rows")
        require(not table.schema, f"the table {table.name} names a schema; Retold chooses that")
    for name in (*(table.name for table in new.tables), *new.views):
        require(_NAME.fullmatch(name), f"{name!r} takes up to 40 lower-case letters, digits and underscores")
    taken = {
        *(projection.name for projection in BUILT_IN),
        *TABLES,
        *VIEW_NAMES,
        *(name for e in others for name in _names(e)),
    }
    require(not (both := taken & _names(new)), f"another projection has the name {min(both, default='')}")
    return new


def _names(projection: Projection) -> set[str]:
    return {projection.name, *projection.views, *(table.name for table in projection.tables)}
