"""Compares a live table or view with a replayed one."""

from typing import NamedTuple

from psycopg.sql import Literal

from retold.projections.catalog import NEXT_STATE
from retold.projections.db.database import STATE, Connection


class Difference(NamedTuple):
    relation: str
    only_live: int
    only_replayed: int


def hashes(relation: str, columns: str = "*") -> str:
    return f"SELECT md5(t::text)::uuid AS content FROM (SELECT {columns} FROM {relation}) t"


def compare(connection: Connection, name: str, live: str, replayed: str) -> Difference:
    """Given the queries for each side's `hashes`."""
    query = f"""
        SELECT coalesce(sum(balance) FILTER (WHERE balance > 0), 0),
               coalesce(-sum(balance) FILTER (WHERE balance < 0), 0)
        FROM (SELECT sum(side) AS balance FROM (
            SELECT content, 1 AS side FROM ({live}) l UNION ALL SELECT content, -1 FROM ({replayed}) r) both_sides
        GROUP BY content) balances"""
    return Difference(name, *map(int, connection.execute(query).fetchall()[0]))


def would_lose_rows(connection: Connection, tables: list[str], space: str | None) -> bool | None:
    """Whether a live table has a row that its replay lacks. None if there are no live tables.

    It goes by the columns that both have, since an earlier release may have made the live one.
    """
    query = """SELECT table_name, string_agg(quote_ident(column_name), ', ') FROM (
                   SELECT table_name, column_name FROM information_schema.columns
                   WHERE table_schema IN (%s, %s) AND table_name = ANY (%s) GROUP BY 1, 2 HAVING count(*) = 2) shared
               GROUP BY 1"""
    if not (shared := connection.execute(query, (STATE, NEXT_STATE, tables)).fetchall()):
        return None
    within = f" WHERE space = {Literal(space).as_string(connection)}" if space else ""
    return any(
        compare(connection, name, *(hashes(f"{at}.{name}{within}", columns) for at in (STATE, NEXT_STATE))).only_live
        for name, columns in shared
    )
