"""Projections as users might write them, sound and unsound."""

from sqlalchemy import Column, Integer, MetaData, Table, Text

from examples.daily_activity import DailyActivity
from retold import Projection


def table(name, *columns):
    return Table(name, MetaData(), Column("space", Text), *columns)


class Texts(Projection):
    name, tables, events = "texts", (table("texts", Column("text", Text, index=True)),), ("message.posted",)

    def apply(self, connection, events):
        for event in events:
            connection.execute("INSERT INTO texts VALUES (%s, %s)", (event.space, event.data.text))


class Fussy(Texts):
    def apply(self, connection, events):
        super().apply(connection, events)
        for event in events:
            if "secret" in event.data.text:
                raise KeyError(event.data.text)


class Lengths(Texts):
    version, tables = 2, (table("texts", Column("length", Integer)),)

    def apply(self, connection, events):
        for event in events:
            connection.execute("INSERT INTO texts VALUES (%s, %s)", (event.space, len(event.data.text)))


class BrokenLengths(Lengths):
    def apply(self, connection, events):
        connection.execute("INSERT INTO no_such_table VALUES (1)")


class NoSpace(Texts):
    tables = (Table("texts", MetaData(), Column("text", Text)),)


class Misspelt(Texts):
    events = ("message.psoted",)


class Clashing(Texts):
    tables = (table("facts"),)


class Inline(DailyActivity):
    inline = True
