"""Fills a large space quickly: ingests a part of it, and copies its rows with other ids, names, times and words.

The copies go into the tables that reads use, with their indexes in place. They are not in the log.
"""

import random
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta
from functools import cache
from struct import pack

import numpy as np

from benchmarks.rig import talk
from retold.agents.fusion.keys import entity_keys
from retold.features.memory.ingest import IngestOptions, ingest
from retold.projections.db.database import Connection, column
from retold.projections.db.writer import write
from retold.projections.registry import TABLES
from retold.projections.search import index, vectors
from retold.projections.search.corpora import Corpus
from retold.schemas import ids
from retold.schemas.rows import EntityRow
from retold.system import System

SPACE = "default"
MESSAGES_A_PERSON, PEOPLE_A_CHAT = 100, 5

_DIMENSIONS = 384
_COPIED = (
    *("messages", "chat_senders", "claims", "placements", "evidence_versions", "mentions", "memberships", "reviews"),
    *("entities", "facts", "fact_versions", "relations", "relation_versions", "item_states", "item_versions"),
)
_CITIES = ("Oslo", "Riga", "Lisbon", "Berlin", "Madrid", "Vienna", "Prague")
_TELLING = (  # with the chance that a message says it
    (0.01, "I moved to {city}."),
    (0.005, "I work at {Word}."),
    (0.003, "My sister {first} lives in {city}."),
    (0.035, "I love {word}."),
    (0.025, "I'll send you the {word} report by Friday."),
    (0.025, "I'm going to visit the {word} museum next week."),
)
_VARYING = re.compile(
    r"""( \b[0-9a-f]{24}\b | \b[a-z][0-9a-f]{15}\b  # an id, and a scope
        | 201\d-\d\d-\d\d | chat\ \d+ | user\d+
        | \b(?i:[bdfgklmnprstvz])[aeiou][a-z][aeiou](?:n|[a-z][aeiou]nd)\b  # a made-up word or surname
        | filler\d+ )""",
    re.VERBOSE,
)
_NUMBERED = 1100  # more than a part's people and chats, and a multiple of the number of first names


def fill(system: System, messages: int, copies: int) -> None:
    """There is a person for each 100 messages, in a chat of five and in one of two."""
    with System(system.settings.model_copy(update={"embeddings": None})) as keywords_only:
        ingest(keywords_only, talk.arrivals(_said(messages)), IngestOptions())
    with system.database.connection() as connection, system.database.connection() as second:
        dumps = {table: _VARYING.split(_dump(connection, table)) for table in _COPIED}
        posted = connection.execute("SELECT source, chat, message_id FROM messages").fetchall()
        indexed = connection.execute("SELECT corpus, key FROM documents ORDER BY n").fetchall()
        with ThreadPoolExecutor(1) as aside:
            indexing = []
            for copy in range(1, copies):
                varied = _variation(copy, posted)
                with connection.transaction():
                    for table, pieces in dumps.items():
                        _load(connection, table, pieces, varied)
                indexing.append(aside.submit(_index, second, [(corpus, varied(key)) for corpus, key in indexed]))
            _add_keys(connection)
            for done in indexing:
                done.result()
        for corpus in Corpus:
            _add_vectors(connection, vectors.IndexPartition(SPACE, corpus, system.settings.embeddings or ""))
        connection.execute("VACUUM ANALYZE")  # as autovacuum would have


def person(number: int, copy: int) -> dict[str, str]:
    return {"id": f"user{number + copy * _NUMBERED}", "name": talk.name(number + copy * _NUMBERED)}


def _said(messages: int) -> Iterator[talk.Message]:
    """The word `filler` stands for other words in each copy."""
    chance, people = random.Random(1), messages // MESSAGES_A_PERSON
    for n in range(messages):
        if n % talk.SITTING == 0:
            size = chance.choice((2, PEOPLE_A_CHAT))
            first = chance.randrange(people // size) * size
        sender, text, luck = first + chance.randrange(size), f"filler{n}", chance.random()
        for share, sentence in _TELLING:
            if 0 <= luck < share:
                word, city = talk.words(chance, 1), chance.choice(_CITIES)
                relative = talk.name(chance.randrange(people)).split()[0]
                text = f"{sentence.format(word=word, Word=word.title(), city=city, first=relative)} {text}"
            luck -= share
        where = {"chat": f"chat {2 * first + (size == 2)}", "id": n, "sent_at": talk.sent_at(n)}
        yield where | {"sender": person(sender, 0), "text": text}


def _variation(copy: int, posted: Sequence[tuple[str, ...]]) -> Callable[[str], str]:
    """What each match of `_VARYING` becomes in this copy. Ids that reads work out are as ingest makes them."""
    chance = random.Random(copy)
    known: dict[str, str] = {}
    for number in range(_NUMBERED):
        old, new = person(number, 0), person(number, copy)
        known[f"chat {number}"] = f"chat {number + copy * _NUMBERED}"
        known[old["id"]] = new["id"]
        known[ids.entity_id(SPACE, old["id"])] = ids.entity_id(SPACE, new["id"])
        known[old["name"].split()[1]] = new["name"].split()[1]
    known |= {source: ids.message_source(SPACE, known[chat], message_id) for source, chat, message_id in posted}

    @cache
    def varied(token: str) -> str:
        if token in known:
            return known[token]
        if token.startswith("filler"):
            return talk.words(chance, chance.randint(3, 20))
        if "-" in token:
            return str(date.fromisoformat(token) + timedelta(weeks=4 * copy))
        if len(token) in (16, 24):
            return token[0] + ids.digest(token, copy)[: len(token) - 1]
        if len(token) == 5:
            return talk.words(chance, 1).title() if token.istitle() else talk.words(chance, 1)
        return token

    return varied


def _dump(connection: Connection, table: str) -> str:
    with connection.cursor().copy(f"COPY {table} TO STDOUT") as rows:
        return b"".join(rows).decode()


def _load(connection: Connection, table: str, pieces: Sequence[str], varied: Callable[[str], str]) -> None:
    copied = list(pieces)
    copied[1::2] = map(varied, pieces[1::2])
    with connection.cursor().copy(f"COPY {table} FROM STDIN") as rows:
        rows.write("".join(copied))


def _index(connection: Connection, texts: Sequence[tuple[str, str]]) -> None:
    with connection.transaction():
        index.refresh(connection, {one: [(SPACE, key) for corpus, key in texts if corpus == one] for one in Corpus})


def _add_keys(connection: Connection) -> None:
    entities = map(EntityRow.model_validate_json, column(connection, "SELECT to_json(e)::text FROM entities e"))
    rows = ({"space": SPACE, "key": key, "entity_id": one.entity_id} for one in entities for key in entity_keys(one))
    write(connection, ((TABLES["entity_keys"], row) for row in rows))


def _add_vectors(connection: Connection, partition: vectors.IndexPartition) -> None:
    """Random ones: a search takes as long whatever they mean."""
    texts = column(connection, "SELECT text_hash FROM documents WHERE corpus = %s ORDER BY n", partition.corpus.value)
    chance, sizes = np.random.default_rng(1), (pack(">i", _DIMENSIONS), pack(">hh", _DIMENSIONS, 0))
    with connection.cursor().copy("COPY vectors FROM STDIN (FORMAT binary)") as rows:
        rows.set_types(["int8", "int8", "text", "text", "bytea", "bytea"])  # the last two in their types' binary forms
        shelf = partition.id
        for text in dict.fromkeys(texts):
            vector = chance.standard_normal(_DIMENSIONS, np.float32) / _DIMENSIONS**0.5
            signs, halves = np.packbits(vector > 0).tobytes(), vector.astype(">f2").tobytes()
            rows.write_row((shelf, text, SPACE, partition.corpus.value, sizes[0] + signs, sizes[1] + halves))
    connection.execute(
        """INSERT INTO embedded SELECT space, corpus, %s, next_n FROM index_partitions WHERE corpus = %s""",
        (partition.model, partition.corpus.value),
    )
