"""What Retold's own projections share: rows that can be written again, and in any order."""

import tomllib
from collections.abc import Generator, Iterable, Mapping, Sequence
from functools import cached_property
from importlib.resources import files
from typing import Any, ClassVar

import orjson
from psycopg import sql
from pydantic import BaseModel

from retold.projections.db.database import STATE, VIEWS, Connection, column
from retold.projections.db.writer import Values, Write, write
from retold.projections.projection import Projection
from retold.schemas.events.envelope import Event


class BuiltIn(Projection):
    """So a replay needs no order across topics, and no record of what was delivered. Nothing is decided here."""

    view_names: ClassVar[Sequence[str]] = ()
    """Each has a file in `views/` beside the class, and comes after those that it reads."""

    derived: ClassVar[bool] = False
    """Whether its rows follow from other tables, and not from events."""

    def rows(self, event: Event) -> Iterable[Write]:
        return ()

    def apply(self, connection: Connection, events: Sequence[Event]) -> None:
        write(connection, (row for event in events for row in self.rows(event)))

    def parts(self, connection: Connection, space: str | None) -> Generator[tuple[Any, int], None, None]:
        """All that is derived, in parts that can be loaded at once, each with about how much is left after it."""
        yield from ()

    def rows_of_part(self, connection: Connection, part: Any) -> Iterable[Write]:
        return ()

    def underived(self, connection: Connection, space: str | None) -> Generator[tuple[Any, int], None, None]:
        """The same for what has changed since they were loaded, for `derive`."""
        yield from ()

    def derive(self, connection: Connection, part: Any) -> None:
        """Fills one part. Other processes may fill others meanwhile."""

    def erase(self, connection: Connection, space: str, erasure_ids: Sequence[str]) -> None:
        """Deletes what these erasures cover. It may run any number of times, live or after a replay."""
        for table in self.tables:
            for rule in table.info["erased"]:
                connection.execute(
                    f"DELETE FROM {table.name} t {rule}", {"space": space, "erasures": list(erasure_ids)}
                )

    @cached_property
    def views(self) -> Mapping[str, str]:
        """Whole statements, with their comments."""
        folder = files(self.__module__.rpartition(".")[0]) / "views"
        return {name: (folder / f"{name}.sql").read_text("utf-8") for name in self.view_names}

    def create_views(self, connection: Connection, views: str, state: str) -> None:
        """Replaces them in place, so that grants on them and an analyst's own views over them last."""
        comments = tomllib.loads(files(__package__).joinpath("columns.toml").read_text("utf-8"))
        for view, script in self.views.items():
            connection.execute(in_schemas(script, views, state))
            query = "SELECT attname FROM pg_attribute WHERE attrelid = %s::regclass"
            statements = (
                sql.SQL("COMMENT ON COLUMN {} IS {}").format(
                    sql.Identifier(views, view, name), comments.get(f"{view}.{name}") or comments[name]
                )
                for name in column(connection, query, f"{views}.{view}")
            )
            connection.execute(sql.SQL(";").join(statements))


def in_schemas(script: str, views: str, state: str) -> str:
    return script.replace(f"{STATE}.", f"{state}.").replace(f"{VIEWS}.", f"{views}.")


def row_of(event: Event, /, **values: object) -> Values:
    return {"space": event.space, "recorded_at": event.time, **values}


def json_of(model: BaseModel | None) -> orjson.Fragment | None:
    return orjson.Fragment(model.__pydantic_serializer__.to_json(model, exclude_none=True)) if model else None
