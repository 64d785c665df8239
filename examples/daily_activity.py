"""A projection of one's own: how many messages and words each person wrote each day.

export PYTHONPATH=examples RETOLD_PROJECTIONS=daily_activity:DailyActivity
retold demo && retold sql 'TABLE daily_activity'
"""

from collections.abc import Sequence
from typing import Any

from psycopg import Connection
from sqlalchemy import Column, Date, Integer, MetaData, Table, Text

from retold import Event, Projection

daily_activity = Table(
    "daily_activity",
    MetaData(),
    Column("space", Text, primary_key=True),
    Column("sender_id", Text, primary_key=True),
    Column("day", Date, primary_key=True),
    Column("name", Text),
    Column("messages", Integer),
    Column("words", Integer),
)


class DailyActivity(Projection):
    name = "daily_activity"
    version = 1
    tables = (daily_activity,)
    events = ("message.posted",)

    def apply(self, connection: Connection[Any], events: Sequence[Event]) -> None:
        rows = []
        for event in events:
            post: Any = event.data
            if post.sender.role == "user":  # `sent_at` keeps its offset, so this is the sender's own day
                rows.append(
                    (event.space, post.sender.id, post.sent_at.date(), post.sender.name, len(post.text.split()))
                )
        # Adding up is safe, since no event comes twice.
        connection.cursor().executemany(
            """INSERT INTO daily_activity AS known VALUES (%s, %s, %s, %s, 1, %s) ON CONFLICT (space, sender_id, day)
               DO UPDATE SET messages = known.messages + 1, words = known.words + excluded.words,
                             name = greatest(known.name, excluded.name)""",
            rows,
        )
