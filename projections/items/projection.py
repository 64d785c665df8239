"""The projection `items`: the item rows that fusion's decisions carry."""

from collections.abc import Iterator
from importlib.resources import files

from sqlalchemy.dialects.postgresql import JSONB

from retold.projections.built_in import BuiltIn, in_schemas
from retold.projections.db import deletions
from retold.projections.db.database import Connection
from retold.projections.db.tables import BIG, FLAG, HASH, INT, NEWEST, REAL, TEXT, TIME, index, table
from retold.projections.db.writer import Write
from retold.schemas.events.decisions import DecisionMade
from retold.schemas.events.envelope import Event

_COLUMNS = {
    **dict.fromkeys(("item_id", "item_group", "entity_id"), HASH),
    **dict.fromkeys(("predicate", "text", "status", "date_precision", "key", "source", "ended"), TEXT),
    **dict.fromkeys(("date", "first_said_at", "last_said_at", "valid_from", "valid_until"), TIME),
    **dict.fromkeys(("properties", "parties"), JSONB()),
    **dict.fromkeys(("is_open", "retracted"), FLAG),
    **{"number": INT, "version": BIG, "confidence": REAL},
}
_ERASED = deletions.erased_row("item_id"), deletions.WIPED_BY_VERSION

states = table("item_states", "item_id number", NEWEST, erased=_ERASED, compared=True, **_COLUMNS)
index(states, "item_group")
index(states, "entity_id predicate last_said_at")
index(states, "entity_id date", "is_open AND valid_until IS NULL")
index(states, "status date", "valid_until IS NULL AND NOT retracted")
versions = table("item_versions", "item_id number version", erased=_ERASED, compared=True, known_from=TIME, **_COLUMNS)
index(versions, "entity_id")


class Items(BuiltIn):
    name, version, inline = "items", 2, True
    tables = (states, versions)
    events = (DecisionMade,)
    view_names = ("item_history", "items", "item_versions", "item_evidence")

    def rows(self, event: Event) -> Iterator[Write]:
        assert isinstance(event.data, DecisionMade)
        for row in event.data.rows.items:
            yield states, {"space": event.space, **vars(row)}
            yield versions, {"space": event.space, "known_from": event.time, **vars(row)}

    def create_views(self, connection: Connection, views: str, state: str) -> None:
        super().create_views(connection, views, state)
        function = files(__package__).joinpath("views", "items_as_of.sql").read_text("utf-8")
        connection.execute(in_schemas(function, views, state))
