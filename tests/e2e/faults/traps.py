"""Stops a worker at a chosen point of its work, from outside: with triggers and locks in its Postgres."""

from contextlib import closing, contextmanager

import psycopg

from retold.projections.db.database import Lock, scalar
from tests.product import eventually

_MOVED = "UPDATE ON retold_log.offsets {} FOR EACH ROW WHEN (NEW.stage = '%s' AND NEW.next > OLD.next)"
_WRITES = {
    "intake": _MOVED % "intake",
    "queueing": _MOVED % "extraction",
    "extraction": "DELETE ON retold_log.queue {} FOR EACH ROW",
    "fusion": _MOVED % "fusion",
    "projection": _MOVED % "projection",
    "relay": "DELETE ON retold_log.outbox {} FOR EACH ROW",  # Kafka has committed by then
}
STAGES = tuple(name for name in _WRITES if name != "relay")
_TRAP = 7  # the first half of an advisory lock's key, which Retold doesn't use


def _key(site, committing):
    return 2 * list(_WRITES).index(site) + committing


def install(url):
    """A trigger only waits for a lock, so it does nothing until `at_write` takes that lock."""
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"""CREATE FUNCTION public.trap() RETURNS trigger LANGUAGE plpgsql AS
            $$ BEGIN PERFORM pg_advisory_xact_lock_shared({_TRAP}, TG_ARGV[0]::int); RETURN NULL; END $$""")
        for site, write in _WRITES.items():
            for committing in (False, True):
                key, event = _key(site, committing), write.format("INITIALLY DEFERRED" if committing else "")
                connection.execute(f"CREATE CONSTRAINT TRIGGER t{key} AFTER {event} EXECUTE FUNCTION trap({key})")


def _blocked_by(watcher, holder, condition="true"):
    query = f"""SELECT pid, application_name, query FROM pg_stat_activity
                WHERE wait_event_type = 'Lock' AND %s = ANY (pg_blocking_pids(pid)) AND {condition}"""
    return watcher.execute(query, (holder.info.backend_pid,)).fetchone()


@contextmanager
def at_write(url, site, provoke, *, committing=False):
    """Yields the application name of a process that has done the site's work, and has not committed it.

    With `committing` it has sent COMMIT, which takes effect when the block ends, whatever became of the sender.
    """
    with closing(psycopg.connect(url, autocommit=True)) as holder:
        holder.execute("SELECT pg_advisory_lock(%s, %s)", (_TRAP, _key(site, committing)))
        provoke()
        with psycopg.connect(url, autocommit=True) as watcher:
            pid, name, _ = eventually(lambda: _blocked_by(watcher, holder), 300)
        yield name
        if site == "relay":  # its DELETE would commit by itself, so it is made one that never arrived
            holder.execute("SELECT pg_terminate_backend(%s, 60000)", (pid,))


@contextmanager
def in_kafka_transaction(url, provoke):
    """Yields the application name of a relay that has sent records, and has not committed them.

    Two sessions take turns to lock the outbox, which lets the relay on one statement at a time. It is caught
    when it asks for a second page.
    """
    relay = f"pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND classid = {Lock.RELAY:d} AND granted)"
    lock = b"BEGIN; LOCK retold_log.outbox"
    with (
        closing(psycopg.connect(url, autocommit=True)) as holder,
        closing(psycopg.connect(url, autocommit=True)) as follower,
        closing(psycopg.connect(url, autocommit=True)) as watcher,
    ):

        def is_queued():
            return scalar(watcher, "SELECT pg_blocking_pids(%s) <> '{}'", follower.info.backend_pid)

        holder.execute(lock)
        provoke()
        pages = 0
        while True:
            _, name, query = eventually(lambda: _blocked_by(watcher, holder, relay), 300)  # noqa: B023
            pages = pages + 1 if "(commit_id, n) >" in query else 0
            if pages == 2:
                break
            follower.pgconn.send_query(lock)
            eventually(is_queued)
            holder.execute("ROLLBACK")
            while follower.pgconn.get_result():
                pass
            holder, follower = follower, holder
        yield name
