"""What is searched: messages and facts, each as documents."""

from collections.abc import Collection, Iterator
from enum import StrEnum

from retold.agents.recall.cards import Document
from retold.agents.recall.terms import lexicons
from retold.projections.database import Connection, arrays

Key = tuple[str, str]
"""A space, and a message's source or a fact's id."""


class Corpus(StrEnum):
    MESSAGES = "messages"
    FACTS = "facts"


_COLUMNS = {
    Corpus.MESSAGES: """space, source AS key, header_revision || ' ' || revision AS mark, text, sender_id, sent_at,
                        chat, seq, '' FROM messages WHERE deleted_at IS NULL AND header_revision IS NOT NULL""",
    Corpus.FACTS: """space, fact_id AS key, md5(entity_id || value) AS mark, replace(predicate, '_',
        ' ') || ': ' || value,
                     entity_id, recorded_at, '', 0, predicate FROM facts WHERE status = 'accepted'""",
}


def standing(corpus: Corpus) -> str:
    """A subquery of all that should be indexed, with at least `space`, `key` and `mark`."""
    return f"(SELECT {_COLUMNS[corpus]})"


def documents(connection: Connection, corpus: Corpus, keys: Collection[Key]) -> Iterator[Document]:
    query = f"""SELECT d.* FROM unnest(%b::text[], %b::text[]) AS s (space, key),
                LATERAL (SELECT * FROM {standing(corpus)} d WHERE d.space = s.space AND d.key = s.key OFFSET 0) d"""
    for row in connection.execute(query, arrays(keys)).fetchall() if keys else ():
        space, key, mark, text, owner, time, chat, seq, predicate = row
        asked_as = " ".join(each.predicates.get(predicate, "") for each in lexicons()) if predicate else ""
        yield Document(space, key, mark, text, owner, time, chat, seq, asked_as)
