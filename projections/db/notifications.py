"""Postgres's NOTIFY, by which a commit wakes the stages of every process."""

from retold.projections.db.database import Connection

CHANNEL = "retold"


def notify(connection: Connection) -> None:
    connection.execute(f"NOTIFY {CHANNEL}")


def listen(connection: Connection) -> None:
    connection.execute(f"LISTEN {CHANNEL}")
