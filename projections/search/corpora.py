"""What is searched: messages, facts, items and memories, each as documents."""

from collections.abc import Collection, Iterator
from enum import StrEnum
from hashlib import md5

from retold.agents.recall.metadata import Document
from retold.agents.recall.terms import lexicons
from retold.projections.db.database import Connection, arrays
from retold.schemas.work.memories import Memory

Key = tuple[str, str]
"""A space, and a message's source or the id of a fact, an item or a memory."""


class Corpus(StrEnum):
    MESSAGES = "messages"
    FACTS = "facts"
    ITEMS = "items"
    MEMORIES = "memories"


# An erasure changes a text, or frees its id for another, under the same revision.
_REVISION = """header_revision || ' ' || revision || CASE WHEN cleared IS NULL AND generation = 0 THEN ''
               ELSE md5(concat(generation, text, attachments)) END"""
_COLUMNS = {
    Corpus.MESSAGES: f"""space, source AS key, {_REVISION} AS mark,
                        concat_ws(' ', text, (SELECT string_agg(concat_ws(' ', a ->> 'name', a ->> 'description'), ' ')
                                              FROM jsonb_array_elements(attachments) a)),
                        sender_id, sent_at, chat, seq, '' FROM messages
                        WHERE deleted_at IS NULL AND header_revision IS NOT NULL
                        AND coalesce(cleared, '') <> 'expired'""",
    # A fact's or an item's metadata has its source for a chat.
    Corpus.FACTS: """space, fact_id AS key, md5(entity_id || source || value) AS mark,
                     replace(predicate, '_', ' ') || ': ' || value, entity_id, recorded_at, source, 0, predicate
                     FROM facts WHERE status = 'accepted'""",
    Corpus.ITEMS: """space, item_id AS key, md5(entity_id || source || text || coalesce(key, '')) AS mark,
                     concat_ws(' ', text, key), entity_id, first_said_at, source, 0, predicate
                     FROM item_states WHERE valid_until IS NULL AND NOT retracted""",
    # A memory's metadata has its level for an owner, and its workflow for a chat.
    Corpus.MEMORIES: """space, memory_id AS key, md5(level || array_to_string(tags, ' ') || content) AS mark,
                        content, level, created_at, coalesce(workflow_id, ''), 0, array_to_string(tags, ' ')
                        FROM memories WHERE status = 'active'""",
}


def indexable(corpus: Corpus) -> str:
    """A subquery of all that should be indexed, with at least `space`, `key` and `mark`."""
    return f"(SELECT {_COLUMNS[corpus]})"


def document_of(space: str, memory: Memory) -> Document:
    """What `documents` will give, once the memory is in its table."""
    tags = " ".join(memory.tags)
    mark = md5(f"{memory.level}{tags}{memory.content}".encode(), usedforsecurity=False).hexdigest()
    return Document(
        space, memory.id, mark, memory.content, memory.level, memory.created_at, memory.workflow_id or "", 0, tags
    )


def predicate_words(predicate: str) -> str:
    """The words in which people ask for it."""
    return " ".join(lexicon.predicates.get(predicate, "") for lexicon in lexicons())


def documents(connection: Connection, corpus: Corpus, keys: Collection[Key]) -> Iterator[Document]:
    query = f"""SELECT d.* FROM unnest(%b::text[], %b::text[]) AS s (space, key),
                LATERAL (SELECT * FROM {indexable(corpus)} d WHERE d.space = s.space AND d.key = s.key OFFSET 0) d"""
    for row in connection.execute(query, arrays(keys)).fetchall() if keys else ():
        space, key, mark, text, owner, time, chat, seq, more = row
        if corpus is Corpus.FACTS:
            more = predicate_words(more)
        elif corpus is Corpus.ITEMS:
            more = f"{more.replace('_', ' ')} {predicate_words(more)}"
        yield Document(space, key, mark, text, owner, time, chat, seq, more)
