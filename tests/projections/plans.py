"""Fills the tables with copies of a small real memory, and counts what Postgres reads for a query."""

from retold.projections.registry import TABLES
from retold.projections.search.projection import Search
from retold.projections.work.projection import records
from retold.schemas import ids
from tests.events import chat, fact, relation, when

SPACE, CHAT, SESSION, WORK = (ids.digest(name) for name in ("space", "chat", "session", "work"))
"""They look like ids, so that each copy gets its own."""

_TALK = (
    "Ann Lee: I work at Alda",
    "Ben Ode: My wife Ida lives in Oslo",
    "Ann Lee: I live in Riga",
    "Ben Ode: I like chess",
    "Ann Lee: My birthday is 15 March",
    "Annie: I like sailing",
)


def seed(retold):
    """Gives every view a row."""
    events = [
        *chat(*_TALK, chat=CHAT),
        *(fact(name, name, "company", "Norvik") for name in ("Cat", "Dan")),
        fact(1, "Cat", "birthday", "1985-03-15"),
        fact(2, "Cat", "birthday", "1990-07-01", at="2024-02-01"),
        relation(3, "marriage", ("Cat", "spouse"), ("Dan", "spouse")),
        {"type": "tool.called", "session": SESSION, "id": "1", "tool": "search", "arguments": {}, "at": when(0)},
        {"type": "tool.called"},
    ]
    retold.run("ingest", retold.write({**event, "space": SPACE} for event in events))
    retold.json("merge", "Annie", "Ann Lee", "--space", SPACE)
    retold.json("consolidate")
    for table in (table for kind, table in records.items() if kind.PUBLIC):
        names = ["space", *(name for name in table.c.keys() if name.endswith("_id"))]  # noqa: SIM118
        values = [SPACE, *(WORK for _ in names[1:])]
        retold.sql(f"INSERT INTO retold_state.{table.name} ({', '.join(names)}) VALUES {tuple(values)}")
    retold.sql("INSERT INTO retold_state.model_calls (space, call_id) VALUES (%s, %s)", SPACE, WORK)
    for name in TABLES:
        retold.sql(f"ALTER TABLE retold_state.{name} SET (autovacuum_enabled = off)")
        retold.sql(f"CREATE TABLE public.seed_{name} AS SELECT to_json(t)::text AS body FROM retold_state.{name} t")


def copy(retold, count, *, shared):
    """Adds copies of the seed, each with ids of its own, apart from those that are `shared`.

    A table with few rows gets more copies, since Postgres rightly scans a small one.
    """
    body = r"regexp_replace(body, '([0-9a-f]{20})[0-9a-f]{4}', '\1' || lpad(to_hex(n), 4, '0'), 'g')"
    for item in shared:
        body = f"regexp_replace({body}, '{item[:20]}....', '{item}', 'g')"
    unread = (*(table.name for table in Search.tables), "receipts", "entity_keys", "mentions", "relation_versions")
    for name in TABLES.keys() - unread:
        few = retold.values(f"SELECT count(*) FROM public.seed_{name}") < [4]
        retold.sql(f"""INSERT INTO retold_state.{name}
                       SELECT made.* FROM generate_series(1, {4 * count if few else count}) n, public.seed_{name},
                                          json_populate_record(NULL::retold_state.{name}, ({body})::json) made
                       ON CONFLICT DO NOTHING""")


def reads(connection, query):
    """The rows that all steps of the plan gave or discarded, and the pages that it touched."""
    plan = connection.execute(f"EXPLAIN (ANALYZE, BUFFERS, TIMING OFF, FORMAT JSON) {query}").fetchone()[0][0]["Plan"]
    return round(_rows(plan)) + plan["Shared Hit Blocks"] + plan["Shared Read Blocks"]


def _rows(step):
    each_time = step["Actual Rows"] + sum(count for what, count in step.items() if what.startswith("Rows Removed"))
    return each_time * step["Actual Loops"] + sum(map(_rows, step.get("Plans", ())))
