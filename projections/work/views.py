"""The public view of each kind of record, with comments from its model."""

from inspect import getdoc

from psycopg import sql
from sqlalchemy.dialects.postgresql import JSON

from retold.projections.work.columns import columns_of
from retold.schemas.work.kinds import KINDS

NAMES = tuple(kind.TABLE for kind in KINDS if kind.PUBLIC)
_PRIVATE = ("stream_id", "erased_with")
_SHARED = ("version", "created_at", "updated_at")


def script(views: str, state: str) -> sql.Composed:
    statements = []
    for kind in (each for each in KINDS if each.PUBLIC):
        columns = {name: column for name, column in columns_of(kind).items() if name not in _PRIVATE}
        # A view can be replaced in place only if new columns come last.
        names = list(dict.fromkeys([kind.KEY, *_SHARED, *columns]))
        listed = (f'"{name}"::jsonb' if isinstance(columns[name], JSON) else f'"{name}"' for name in names)
        view = f"{views}.{kind.TABLE}"
        select = f"SELECT space, {', '.join(listed)} FROM {state}.{kind.TABLE}"
        comments = {f"VIEW {view}": getdoc(kind), f"COLUMN {view}.space": "The memory that the row belongs to"}
        comments |= {f'COLUMN {view}."{name}"': kind.model_fields[name].description for name in names}
        statements.append(sql.SQL(f"CREATE OR REPLACE VIEW {view} AS {select}").format())
        statements += [sql.SQL(f"COMMENT ON {what} IS {{}}").format(text) for what, text in comments.items()]
    return sql.SQL(";").join(statements)
