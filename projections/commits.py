"""The statements that frame a commit: the write barrier, the check of versions, and time limits."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import psycopg

from retold.projections.catalog import BEHIND_KEY, COMPARED_KEY, VERSIONS, outdated
from retold.projections.db.database import INCARNATION, LOG, Connection, Lock, lock_sql
from retold.schemas.errors import Unavailable
from retold.schemas.events.envelope import Draft

# A process that freezes inside a commit holds its locks no longer than this.
_BEGIN = f"""SET LOCAL idle_in_transaction_session_timeout = '30s';
             SELECT {lock_sql(Lock.WRITE_BARRIER, shared=True)};
             SELECT {VERSIONS}, EXISTS (SELECT FROM {LOG}.settings
                 WHERE key = '{BEHIND_KEY}' OR key = '{COMPARED_KEY}' AND value <> {INCARNATION})"""


def pass_barrier(connection: Connection) -> bool:
    """False if the database may lack events of the log."""
    try:
        versions, in_doubt = connection.execute(_BEGIN).set_result(-1).fetchall()[0]
    except (psycopg.errors.UndefinedTable, psycopg.errors.UndefinedFunction):
        versions, in_doubt = None, False
    if outdated(versions):
        raise Unavailable("the tables are missing or behind the log; run `retold rebuild`")
    return not in_doubt


def allow_long_pauses(connection: Connection) -> None:
    connection.execute("SET LOCAL idle_in_transaction_session_timeout = '15min'")


@contextmanager
def write_barrier(connection: Connection) -> Iterator[None]:
    """Waits for the commits that are under way, and holds back all others. Readers go on."""
    connection.execute(f"SELECT {lock_sql(Lock.WRITE_BARRIER, session=True)}")
    try:
        yield
    finally:
        if not connection.closed:
            connection.execute(f"SELECT pg_advisory_unlock({Lock.WRITE_BARRIER:d}, 0)")


def unrecorded(connection: Connection, letters: Iterable[Draft]) -> list[Draft]:
    """The dead letters that have been neither logged nor erased."""
    query = """SELECT FROM receipts WHERE space = %(space)s AND identity = %(identity)s AND key = %(key)s
               UNION ALL SELECT FROM tombstones WHERE space = %(space)s AND identity = %(identity)s"""

    def is_known(letter: Draft) -> bool:
        receipt = letter.data.receipts(letter.space)[0]
        return bool(connection.execute(query, {"space": letter.space, **receipt._asdict()}).rowcount)

    return [letter for letter in {letter.id: letter for letter in letters}.values() if not is_known(letter)]
