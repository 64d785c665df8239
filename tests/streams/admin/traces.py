"""Looks for a word wherever Retold keeps anything, and lets a fake model read a tiny language."""

import re

from psycopg import sql

from retold.schemas.topics import Topic
from retold.streams.log.interface import scan
from tests.fakes.script import Answer, finding, nothing, record

MARKER = "Zorblat"


def in_tables(product, word=MARKER):
    """The tables, of any schema, that hold the word in any letter case."""
    with product.system.unchecked_store.database.connect() as connection:
        tables = connection.execute(
            "SELECT schemaname, tablename FROM pg_tables WHERE schemaname !~ '^(pg_|information_schema)'"
        ).fetchall()
        connection.execute("SET bytea_output = escape")
        query = sql.SQL("SELECT {} FROM {} t WHERE t::text ILIKE {}")
        parts = (query.format(".".join(table), sql.Identifier(*table), f"%{word}%") for table in tables)
        return sorted(name for (name,) in connection.execute(sql.SQL(" UNION ").join(parts)))


def in_topics(product, word=MARKER):
    log = product.system.store.log
    log.flush()
    records = (record for batch in scan(log, {}, log.ends(list(Topic))) for record in batch)
    return sorted({record.partition.topic.value for record in records if word.lower().encode() in record.body.lower()})


def traces(product, word=MARKER):
    """The tables that hold the word, and the lines of an export."""
    found = in_tables(product, word)
    exported = product.run("export", "-")
    assert exported.code == 0, exported.err
    return found + [line for line in exported.out.splitlines() if word.lower() in line.lower()]


def verified(product):
    outcome = product.run("verify")
    assert outcome.code == 0, outcome.out + outcome.err
    return True


def fact_id(product, value):
    return product.values("SELECT fact_id FROM fact_history WHERE value = %s", value)[0]


_SENTENCE = re.compile(r"(?:I|[Mm]y (wife|friend) (\w+)) (work|live)s? (?:at|in) (\w+)")


def reading(value=str, name=str, quote=str, skip=()):
    """Reads "I work at X" and "my wife Y lives in X". The arguments change how it words its claims."""

    def respond(asked):
        findings, people = [], []
        for message in asked.messages:
            for said in _SENTENCE.finditer(message.text):
                label, who, verb, what = said.groups()
                if what in skip:
                    continue
                entity, words = message.sender, {"message": message.ref, "quote": quote(said[0])}
                if who:
                    entity = f"n{len(people) + 1}"
                    tie = {"mentioned_as": label, "related_to": message.sender}
                    people.append({"ref": entity, "name": name(who), **tie, **words})
                fact = {"predicate": "company" if verb == "work" else "city", "value": value(what)}
                findings.append(finding("facts", who=entity, **fact, **words))
        return Answer([record(*findings, people=people)]) if findings and not asked.turn else nothing(asked)

    return respond
