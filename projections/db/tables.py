"""How a built-in table is defined. Each is a function of the log, whatever order it is read in."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Double,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    text,
)
from sqlalchemy.dialects.postgresql import ARRAY

metadata = MetaData()

HASH, TEXT, TIME = Text(collation="C"), Text(), DateTime(timezone=True)
HASHES = TEXTS = ARRAY(Text)
INT, BIG, REAL, FLAG = Integer(), BigInteger(), Double[float](), Boolean()


@dataclass(frozen=True)
class Wins:
    """When two rows share a key, `columns` come from the one whose `by` is highest. None: all the others."""

    by: str
    columns: tuple[str, ...] | None = None
    lowest: bool = False


def table(name: str, key: str, /, *wins: Wins, erased: Sequence[str], compared: bool = True, **columns: Any) -> Table:
    """Every key starts with the space. With no `wins`, the first row stays.

    `erased` has the rules, from `deletions`, by which an erasure finds its rows. A table that is not `compared` is a
    lookup aid, in which the live one may keep entries that lead nowhere.
    """
    primary = ["space", *key.split()]
    ordered = {"space": TEXT} | {name: columns[name] for name in primary[1:]} | columns
    made = (Column(n, kind, primary_key=n in primary, autoincrement=False) for n, kind in ordered.items())
    return Table(name, metadata, *made, info={"wins": wins, "erased": erased, "compared": compared})


def index(table: Table, columns: str, where: str | None = None) -> None:
    """It is partial, so that Postgres can't take it for another index and scan the space, as it would in a small table.

    One that starts with a time is whole, since it also serves to order a space's rows.
    """
    names = columns.split()
    where = where or (None if isinstance(table.c[names[0]].type, DateTime) else f"{names[0]} IS NOT NULL")
    condition = text(where) if where else None
    Index("_".join([table.name, *names]), table.c.space, *(table.c[n] for n in names), postgresql_where=condition)


NEWEST = Wins("version")
